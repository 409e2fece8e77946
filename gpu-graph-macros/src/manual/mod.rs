//! Turns the manual into modules of `gpu-graph`, which only rustdoc sees.
//!
//! The pages are written for a forge, so their links are paths. Here those become rustdoc's links,
//! and the examples and kernels that they lead to become listings.

mod links;

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

/// A copy of the crate that lacks the pages says so, and does not fail its user's `cargo doc`.
pub fn module() -> TokenStream {
    with_pages().unwrap_or_else(|cause| {
        let text =
            format!("The manual could not be read: {cause}. The repository has it in `docs`.");
        quote!(#[doc = #text] pub mod manual {})
    })
}

fn with_pages() -> io::Result<TokenStream> {
    let root = root();
    let (pages, listings) = (files_in(&root, "docs")?, ["examples", "kernels"]);
    let pages = pages.iter().filter(|path| path.ends_with(".md")).map(|path| {
        let (name, text) = (format_ident!("r#{}", module_name(path)), page(&root, path)?);
        Ok(quote!(#[doc = #text] pub mod #name {}))
    });
    let pages: TokenStream = pages.collect::<io::Result<_>>()?;
    let listings: TokenStream =
        listings.iter().map(|path| listing(&root, path)).collect::<io::Result<_>>()?;
    let front = page(&root, "README.md")?;
    Ok(quote! {
        #[doc = #front]
        pub mod manual {
            #pages

            /// The example programs, and the kernels that they and the pages use.
            pub mod files { #listings }
        }
    })
}

/// The folder that has `README.md` and `docs`. The links in the crate's `manual` folder put copies
/// into its package. A checkout may lack links, as on Windows, but it has the originals.
fn root() -> PathBuf {
    let package = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    package.join(if package.join("manual/docs").is_dir() { "manual" } else { ".." })
}

/// The paths from the root of what a folder holds, as far as the package has it too.
fn files_in(root: &Path, folder: &str) -> io::Result<Vec<String>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(root.join(folder))? {
        paths.push(format!("{folder}/{}", entry?.file_name().display()));
    }
    paths.retain(|path| !is_in_another_crate(root, path));
    paths.sort();
    Ok(paths)
}

/// Cargo leaves those out of a package.
fn is_in_another_crate(root: &Path, path: &str) -> bool {
    let mut folders = Path::new(path).ancestors().filter(|it| !it.as_os_str().is_empty());
    folders.any(|folder| root.join(folder).join("Cargo.toml").exists())
}

fn page(root: &Path, path: &str) -> io::Result<String> {
    let text = fs::read_to_string(root.join(path))?;
    links::rewrite(&text, path, |target| destination(root, target))
}

/// Where rustdoc has the file or folder at this path, if anywhere.
fn destination(root: &Path, path: &str) -> io::Result<Option<String>> {
    let parts: Vec<_> = path.split('/').collect();
    let module = match parts[..] {
        _ if is_in_another_crate(root, path) => return Ok(None),
        // In a package, that is how another crate's folder looks.
        ["examples", name, ..] if !root.join("examples").join(name).exists() => return Ok(None),
        ["README.md"] => "crate::manual".into(),
        ["docs", picture] if picture.ends_with(".svg") => {
            return Ok(Some(links::embedded_svg(&fs::read(root.join(path))?)));
        }
        ["docs", page] if page.ends_with(".md") => format!("crate::manual::{}", module_name(page)),
        ["examples" | "kernels", ..] => {
            let names: Vec<_> = parts.iter().map(|part| module_name(part)).collect();
            format!("crate::manual::files::{}", names.join("::"))
        }
        _ => return Ok(None),
    };
    Ok(Some(format!("mod@{module}")))
}

/// A module that shows a file of code, or has one for each that a folder holds.
fn listing(root: &Path, path: &str) -> io::Result<TokenStream> {
    let (name, title) = (format_ident!("r#{}", module_name(path)), format!("`{path}`"));
    if root.join(path).is_dir() {
        let inner = files_in(root, path)?.into_iter().map(|path| listing(root, &path));
        let inner: TokenStream = inner.collect::<io::Result<_>>()?;
        return Ok(quote!(#[doc = #title] pub mod #name { #inner }));
    }
    let language = match Path::new(path).extension().and_then(|it| it.to_str()) {
        Some("rs") => "rust",
        Some("cl") => "c",
        _ => return Ok(TokenStream::new()),
    };
    let code = fs::read_to_string(root.join(path))?;
    let text = format!("{title}\n\n````{language}\n{code}````");
    Ok(quote!(#[doc = #text] pub mod #name {}))
}

/// `docs/opencl-c.md` is `opencl_c`.
fn module_name(path: &str) -> String {
    let stem = Path::new(path).file_stem().unwrap_or_default();
    stem.to_string_lossy().replace('-', "_")
}
