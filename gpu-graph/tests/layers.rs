//! The crate's top-level modules stand in layers, so that they can be read from the bottom up.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};

fn tokens_of(file: &Path) -> Vec<TokenTree> {
    let text = fs::read_to_string(file).unwrap();
    text.parse::<TokenStream>().unwrap().into_iter().collect()
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(name) if name == word)
}

fn is_mark(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}

/// The first name of a path, or of each path in braces.
fn heads(token: &TokenTree) -> Vec<String> {
    let TokenTree::Group(group) = token else { return vec![token.to_string()] };
    let tokens: Vec<_> = group.stream().into_iter().collect();
    tokens.split(|token| is_mark(token, ',')).filter_map(<[_]>::first).flat_map(heads).collect()
}

/// Adds the names that paths take from the crate's root, which is `depth` modules up.
fn add_imports(tokens: &[TokenTree], depth: usize, to: &mut BTreeSet<String>) {
    for (place, token) in tokens.iter().enumerate() {
        let supers =
            tokens[place..].iter().step_by(3).take_while(|it| is_word(it, "super")).count();
        let steps = if is_word(token, "crate") {
            1
        } else if supers == depth {
            depth
        } else {
            0
        };
        if steps > 0 && tokens.get(place + 1).is_some_and(|next| is_mark(next, ':')) {
            to.extend(heads(&tokens[place + 3 * steps]));
        }
        if let TokenTree::Group(group) = token {
            let is_module = place >= 2 && is_word(&tokens[place - 2], "mod");
            let inner: Vec<_> = group.stream().into_iter().collect();
            add_imports(&inner, depth + usize::from(is_module), to);
        }
    }
}

/// A module's files, each with how deep it lies.
fn files(module: &Path, depth: usize) -> Vec<(PathBuf, usize)> {
    let inner = fs::read_dir(module).into_iter().flatten().map(|entry| entry.unwrap().path());
    let inner: BTreeSet<_> = inner.map(|path| path.with_extension("")).collect();
    let own = Some((module.with_extension("rs"), depth)).filter(|(file, _)| file.exists());
    let below =
        inner.iter().flat_map(|path| files(path, depth + usize::from(!path.ends_with("mod"))));
    own.into_iter().chain(below).collect()
}

#[test]
fn a_module_only_imports_those_that_stand_before_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (root, mut modules, mut homes) =
        (tokens_of(&source.join("lib.rs")), Vec::new(), HashMap::new());
    for item in root.split(|token| is_mark(token, ';')) {
        match item {
            [.., keyword, name] if is_word(keyword, "mod") => modules.push(name.to_string()),
            [.., keyword, module, _, _, names] if is_word(keyword, "use") => {
                homes.extend(heads(names).into_iter().map(|name| (name, module.to_string())));
            }
            _ => {}
        }
    }
    let layer_of =
        |name: &String| modules.iter().position(|module| module == homes.get(name).unwrap_or(name));
    let (mut upward, mut downward) = (Vec::new(), 0);
    for (layer, module) in modules.iter().enumerate() {
        for (file, depth) in files(&source.join(module), 1) {
            let mut imports = BTreeSet::new();
            add_imports(&tokens_of(&file), depth, &mut imports);
            for name in imports {
                match layer_of(&name) {
                    Some(other) if other <= layer => downward += 1,
                    _ => upward.push(format!("{} imports `{name}`", file.display())),
                }
            }
        }
    }
    assert_eq!(upward, [""; 0]);
    assert!(downward > 10 * modules.len(), "it found only {downward} imports");
}
