//! The README and the pages of `docs` hang together, and all their Rust code is tested.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

#[derive(Default)]
struct Page {
    path: PathBuf,
    anchors: BTreeSet<String>,
    links: Vec<String>,
    has_rust: bool,
}

impl Page {
    fn read(path: PathBuf) -> Self {
        let text = fs::read_to_string(&path).unwrap();
        let (mut page, mut words) = (Self { path, ..Self::default() }, String::new());
        for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Heading { .. }) => words.clear(),
                Event::Text(text) | Event::Code(text) => words += &text,
                Event::End(TagEnd::Heading(_)) => _ = page.anchors.insert(anchor(&words)),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.extend((!dest_url.contains("://")).then(|| dest_url.into_string()));
                }
                // To rustdoc, code that names no language is Rust.
                Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => page.has_rust = true,
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                    page.has_rust |= language.is_empty() || language.starts_with("rust");
                }
                _ => {}
            }
        }
        page
    }

    /// The file that one of its links leads to, if there is one.
    fn target(&self, link: &str) -> Option<PathBuf> {
        match link.split('#').next()? {
            "" => Some(self.path.clone()),
            path => self.path.parent()?.join(path).canonicalize().ok(),
        }
    }

    fn name(&self) -> &str {
        self.path.file_name().unwrap().to_str().unwrap()
    }
}

/// As forges and rustdoc make it.
fn anchor(heading: &str) -> String {
    let is_kept = |c: char| c.is_alphanumeric() || "-_ ".contains(c);
    heading.to_lowercase().replace(|c| !is_kept(c), "").replace(' ', "-")
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").canonicalize().unwrap()
}

/// The README is the first.
fn pages() -> Vec<Page> {
    let files = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = files.filter(|path| path.extension().is_some_and(|it| it == "md"));
    [root().join("README.md")].into_iter().chain(pages).map(Page::read).collect()
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    let (pages, mut broken) = (pages(), Vec::new());
    for page in &pages {
        for link in &page.links {
            let resolves = page.target(link).is_some_and(|path| match link.split_once('#') {
                Some((_, it)) => pages.iter().any(|to| to.path == path && to.anchors.contains(it)),
                None => true,
            });
            broken.extend((!resolves).then(|| format!("{}: {link}", page.name())));
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_leads_to_every_page() {
    let pages = pages();
    let (readme, rest) = pages.split_first().unwrap();
    let linked: Vec<_> = readme.links.iter().filter_map(|link| readme.target(link)).collect();
    let missing: Vec<_> =
        rest.iter().filter(|page| !linked.contains(&page.path)).map(Page::name).collect();
    assert!(missing.is_empty(), "add these to the README's table: {missing:?}");
}

#[test]
fn every_page_with_rust_code_is_a_doctest() {
    let (pages, list) = (pages(), fs::read_to_string(root().join("docs/doctests.rs")).unwrap());
    let is_listed = |name: &&str| list.split(['"', '/']).any(|word| word == *name);
    let with_rust = pages.iter().filter(|page| page.has_rust).map(Page::name);
    let missing: Vec<_> = with_rust.filter(|name| !is_listed(name)).collect();
    assert!(missing.is_empty(), "add these to docs/doctests.rs: {missing:?}");
}
