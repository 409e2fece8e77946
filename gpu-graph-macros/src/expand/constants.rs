//! A graph's constants, as Rust code sees them.

use std::collections::HashSet;

use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use syn::Ident;

use crate::syntax::{Const, Graph};
use crate::tokens::{identity, leaves, mentions, name_of};

/// The constants that are only known in `new`: its parameters, and what is computed from them.
/// Each comes after those that it needs.
pub fn late(graph: &Graph) -> Vec<&Const> {
    let (mut late, mut others): (Vec<_>, Vec<_>) =
        graph.constants().partition(|constant| constant.value.is_none());
    while let Some(next) = others.iter().position(|constant| needs_any(constant, &late)) {
        late.push(others.remove(next));
    }
    let mut ordered = Vec::new();
    while !late.is_empty() {
        // rustc reports a cycle.
        let next = late.iter().position(|constant| !needs_any(constant, &late));
        ordered.push(late.remove(next.unwrap_or(0)));
    }
    ordered
}

/// Those of them that launches can use. Text is only borrowed for the time of `new`.
pub fn stored(graph: &Graph) -> Vec<&Const> {
    late(graph).into_iter().filter(|constant| !constant.is_text()).collect()
}

fn needs_any(constant: &Const, others: &[&Const]) -> bool {
    let needed: HashSet<_> = mentions(&constant.value).collect();
    others.iter().any(|other| needed.contains(&name_of(&other.name)))
}

pub fn items(graph: &Graph) -> TokenStream {
    items_of(graph, graph.constants())
}

/// Those that mean the same in every instance of a generic graph, for its heading.
pub fn untyped_items(graph: &Graph) -> TokenStream {
    let mut typed: HashSet<_> = graph.types.iter().map(|it| name_of(&it.name)).collect();
    let mut untyped: Vec<_> = graph.constants().collect();
    let is_typed = |Const { ty, value, .. }: &Const, typed: &HashSet<_>| {
        value.is_some() && mentions(ty).chain(mentions(value)).any(|name| typed.contains(&name))
    };
    while let Some(next) = untyped.iter().position(|constant| is_typed(constant, &typed)) {
        typed.insert(name_of(&untyped.remove(next).name));
    }
    items_of(graph, untyped)
}

fn items_of<'a>(graph: &Graph, constants: impl IntoIterator<Item = &'a Const>) -> TokenStream {
    let late = late(graph);
    let items = constants.into_iter().map(|constant @ Const { name, ty, value }| {
        if !late.iter().any(|&other| std::ptr::eq(other, constant)) {
            return quote!(const #name: #ty = #value;);
        }
        // A late constant is a variable, which may shadow a function but not a constant of the
        // user's with the same name. Code that cannot see the variable must not find the function.
        if is_hidden_somewhere(name, graph) { quote!() } else { quote!(fn #name() {}) }
    });
    items.collect()
}

/// Whether the graph uses the name where `macro_rules!` hides a variable of that name.
fn is_hidden_somewhere(name: &Ident, graph: &Graph) -> bool {
    let tokens: Vec<_> = leaves(graph.tokens.clone()).collect();
    tokens.windows(3).any(|window| {
        let [before, last, TokenTree::Ident(used)] = window else { return false };
        used == name && identity(used) != identity(name) && !leads_to_member(before, last)
    })
}

fn leads_to_member(before: &TokenTree, last: &TokenTree) -> bool {
    let (before, last) = (before.to_string(), last.to_string());
    (last == "." && before != ".") || (last == ":" && before == ":")
}
