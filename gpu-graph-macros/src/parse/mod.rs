//! Tokens to [`syntax`](crate::syntax). A bad statement is reported and skipped, so that the rest
//! are still read.

mod control;
mod fragments;
mod generics;
mod header;
mod kernels;
mod part;
mod stage;
mod statement;
mod text;

use proc_macro2::{Span, TokenStream, TokenTree};
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Error, Result, Token};

use crate::syntax::Graph;

/// Parsing recurses, on the compiler's stack.
const NESTING: usize = 96;

mod keyword {
    syn::custom_keyword!(after);
    syn::custom_keyword!(declares);
    syn::custom_keyword!(graph);
    syn::custom_keyword!(host);
    syn::custom_keyword!(inline);
    syn::custom_keyword!(kernels);
    syn::custom_keyword!(local);
    syn::custom_keyword!(options);
    syn::custom_keyword!(raw);
    syn::custom_keyword!(cuda);
    syn::custom_keyword!(require);
    syn::custom_keyword!(runtime);
    syn::custom_keyword!(stage);
}

/// Each graph whose heading could be read, with the errors in its body; then any other error.
pub fn graphs(tokens: TokenStream) -> (Vec<(Graph, Vec<Error>)>, Option<Error>) {
    let mut graphs = Vec::new();
    if let Some(span) = too_deep(tokens.clone(), 0) {
        return (graphs, Some(Error::new(span, format!("brackets nest more than {NESTING} deep"))));
    }
    let parser = |input: ParseStream| {
        loop {
            let mut errors = Vec::new();
            graphs.push((header::graph(input, &mut errors)?, errors));
            if input.is_empty() {
                return Ok(());
            }
        }
    };
    let error = parser.parse2(fragments::keep_grouping(tokens)).err();
    (graphs, error)
}

/// A generic graph for each choice of its types, with the errors in its body.
pub fn instances(graph: &Graph) -> Result<Vec<(Graph, Vec<Error>)>> {
    let each = generics::choices(graph).into_iter().map(|choice| {
        let mut errors = Vec::new();
        let parser = |input: ParseStream| header::graph(input, &mut errors);
        let mut instance = parser.parse2(generics::substituted(graph, &choice))?;
        instance.types.iter_mut().zip(choice).for_each(|(it, place)| it.chosen = Some(place));
        Ok((instance, errors))
    });
    each.collect()
}

fn too_deep(tokens: TokenStream, depth: usize) -> Option<Span> {
    tokens.into_iter().find_map(|token| match token {
        TokenTree::Group(group) if depth == NESTING => Some(group.span_open()),
        TokenTree::Group(group) => too_deep(group.stream(), depth + 1),
        _ => None,
    })
}

/// Items between commas, to the end of the input.
fn list<T>(input: ParseStream, item: fn(ParseStream) -> Result<T>) -> Result<Vec<T>> {
    Ok(Punctuated::<T, Token![,]>::parse_terminated_with(input, item)?.into_iter().collect())
}

/// Items between commas, up to a semicolon or the end of the input.
fn list_until_semicolon<T: Parse>(input: ParseStream) -> Result<Vec<T>> {
    let mut items = Vec::new();
    while !(input.is_empty() || input.peek(Token![;])) {
        items.push(input.parse()?);
        if !(input.is_empty() || input.peek(Token![;])) {
            input.parse::<Token![,]>()?;
        }
    }
    Ok(items)
}

fn expect_end(input: ParseStream) -> Result<()> {
    if input.is_empty() { Ok(()) } else { Err(input.error("unexpected token")) }
}
