//! The crate's modules, and the files of each, stand in layers, so that they can be read from the
//! bottom up.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};

/// The only imports that may close a cycle, from the first module to the second.
const KNOTS: &[(&str, &str)] = &[
    // The engine owns the jobs that hold these, and each may outlive all else of its context.
    ("schedule::handle", "schedule::engine"),
    ("schedule::signal", "schedule::engine"),
];

/// A path, split at each `::`. That of the crate's root is empty.
type Names = Vec<String>;

/// What one file says.
#[derive(Default)]
struct Module {
    /// The files that it declares, in their order.
    children: Vec<String>,
    /// The names of its own items.
    items: BTreeSet<String>,
    /// The paths in its code and in its private `use`s.
    imports: Vec<Names>,
    /// The paths in its `pub use`s. Passing a name on is no use of it.
    exports: Vec<Names>,
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(name) if name == word)
}

fn is_mark(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}

/// The path that the tokens start with, or each of them if it has braces.
fn paths(tokens: &[TokenTree]) -> Vec<Names> {
    match tokens {
        [TokenTree::Group(group), ..] => {
            let inner: Vec<_> = group.stream().into_iter().collect();
            inner.split(|token| is_mark(token, ',')).flat_map(paths).collect()
        }
        [first, a, b, rest @ ..] if is_mark(a, ':') && is_mark(b, ':') => {
            paths(rest).into_iter().map(|rest| [vec![first.to_string()], rest].concat()).collect()
        }
        [only, ..] => vec![vec![only.to_string()]],
        [] => Vec::new(),
    }
}

impl Module {
    fn read(&mut self, tokens: TokenStream) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        for (place, token) in tokens.iter().enumerate() {
            let before = |steps| place.checked_sub(steps).map(|place| &tokens[place]);
            let follows = |steps, word| before(steps).is_some_and(|token| is_word(token, word));
            let continues_a_path =
                [1, 2].map(before).iter().all(|t| t.is_some_and(|t| is_mark(t, ':')));
            let kinds = ["struct", "enum", "trait", "type", "fn", "const", "static"];
            match token {
                _ if continues_a_path => {}
                // Tests may use anything.
                TokenTree::Group(_) if follows(2, "mod") && follows(1, "tests") => {}
                TokenTree::Group(group) => self.read(group.stream()),
                TokenTree::Ident(name) if follows(1, "mod") && is_mark(&tokens[place + 1], ';') => {
                    self.children.push(name.to_string());
                }
                TokenTree::Ident(name) if kinds.iter().any(|kind| follows(1, kind)) => {
                    self.items.insert(name.to_string());
                }
                TokenTree::Ident(_) => {
                    let is_public = follows(1, "use") && (follows(2, "pub") || follows(3, "pub"));
                    let list = if is_public { &mut self.exports } else { &mut self.imports };
                    list.extend(paths(&tokens[place..]).into_iter().filter(|path| path.len() > 1));
                }
                _ => {}
            }
        }
    }
}

struct Crate(BTreeMap<Names, Module>);

impl Crate {
    fn read() -> Self {
        let (mut modules, mut unread) = (BTreeMap::new(), vec![Names::new()]);
        while let Some(name) = unread.pop() {
            let stem = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(name.join("/"));
            let files = [stem.join("lib.rs"), stem.join("mod.rs"), stem.with_extension("rs")];
            let text = files.iter().find_map(|file| fs::read_to_string(file).ok()).unwrap();
            let mut module = Module::default();
            module.read(text.parse().unwrap());
            unread.extend(module.children.iter().map(|child| inside(&name, child)));
            modules.insert(name, module);
        }
        Self(modules)
    }

    /// The module that defines what a path in `from` names, unless that is another crate's.
    fn home(&self, from: &[String], path: &[String]) -> Option<Names> {
        let is_ours = ["crate", "super", "self"].contains(&&*path[0]);
        (is_ours || self.0[from].children.contains(&path[0])).then(|| self.follow(from, path))?
    }

    fn follow(&self, from: &[String], path: &[String]) -> Option<Names> {
        let ([first, rest @ ..], module) = (path, &self.0[from]) else {
            return Some(from.to_vec());
        };
        match first.as_str() {
            "crate" => self.follow(&[], rest),
            "super" => self.follow(&from[..from.len() - 1], rest),
            "self" => self.follow(from, rest),
            _ if module.children.contains(first) => self.follow(&inside(from, first), rest),
            _ => {
                let ending =
                    |last| module.exports.iter().filter(move |path| path.last().unwrap() == last);
                let mut globs = ending("*").filter_map(|glob| self.home(from, glob));
                match ending(first).next() {
                    Some(export) => self.home(from, export),
                    None => globs
                        .find(|glob| self.0[glob].items.contains(first))
                        .or(Some(from.to_vec())),
                }
            }
        }
    }

    /// Each module with another that it takes something from.
    fn imports(&self) -> BTreeSet<(Names, Names)> {
        let of_each = self.0.iter().flat_map(|(name, module)| {
            let homes = module.imports.iter().filter_map(|path| self.home(name, path));
            homes.map(|home| (name.clone(), home))
        });
        let imports: BTreeSet<_> = of_each.filter(|(from, to)| from != to).collect();
        assert!(imports.len() > 2 * self.0.len(), "it found only {} imports", imports.len());
        imports
    }
}

fn inside(module: &[String], child: &str) -> Names {
    [module, &[child.to_string()]].concat()
}

/// The edges that lie on some cycle.
fn on_cycles(edges: &BTreeSet<(String, String)>) -> Vec<String> {
    let leads_to = |start: &String, goal: &String| {
        let (mut seen, mut open) = (BTreeSet::new(), vec![start]);
        while let Some(next) = open.pop() {
            let onward = edges.iter().filter(|(from, _)| from == next).map(|(_, to)| to);
            open.extend(onward.filter(|&to| seen.insert(to)));
        }
        seen.contains(goal)
    };
    let cyclic = edges.iter().filter(|(from, to)| leads_to(to, from));
    cyclic.map(|(from, to)| format!("{from} imports {to}")).collect()
}

#[test]
fn a_module_only_imports_those_that_stand_before_it() {
    let all = Crate::read();
    let layers = &all.0[&Names::new()].children;
    let layer_of = |module: &Names| layers.iter().position(|name| Some(name) == module.first());
    let exports = all.0.iter().filter(|(name, _)| !name.is_empty()).flat_map(|(name, module)| {
        module.exports.iter().filter_map(|path| Some((name.clone(), all.home(name, path)?)))
    });
    let upward =
        all.imports().into_iter().chain(exports).filter(|(from, to)| layer_of(from) < layer_of(to));
    assert_eq!(upward.collect::<Vec<_>>(), []);
}

#[test]
fn the_files_of_a_module_form_no_cycle() {
    let imports = Crate::read().imports().into_iter();
    let edges = imports.map(|(from, to)| (from.join("::"), to.join("::")));
    let cyclic = on_cycles(&edges.filter(|(from, to)| !KNOTS.contains(&(from, to))).collect());
    assert!(cyclic.is_empty(), "move what these share to a file below them: {cyclic:#?}");
}
