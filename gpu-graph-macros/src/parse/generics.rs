//! A graph's type parameters, and the instance of the graph for each choice of their types.

use proc_macro2::{Delimiter, Group, Spacing, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Ident, Path, Result, Token, bracketed, token};

use super::list;
use crate::syntax::{Graph, ListedType, TypeParameter};
use crate::tokens::{name_of, number_named, text_of};

/// Each is checked and compiled as a graph of its own.
const MOST_INSTANCES: usize = 128;

/// `<REAL in [f32, f64], ..>`, if that comes next.
pub fn parameters(input: ParseStream) -> Result<Vec<TypeParameter>> {
    let mut parameters = Vec::<TypeParameter>::new();
    if input.parse::<Option<Token![<]>>()?.is_none() {
        return Ok(parameters);
    }
    while input.parse::<Option<Token![>]>>()?.is_none() {
        let new = parameter(input)?;
        let refuse = |message: String| Err(Error::new(new.name.span(), message));
        if parameters.iter().any(|other| other.word() == new.word()) {
            return refuse(format!("`{}` is declared twice", new.name));
        }
        let count: usize = parameters.iter().chain([&new]).map(|it| it.types.len()).product();
        if count > MOST_INSTANCES {
            return refuse(format!(
                "this makes {count} combinations of types, and a graph can have {MOST_INSTANCES}; \
                 list fewer, or split the graph"
            ));
        }
        parameters.push(new);
        if !input.peek(Token![>]) {
            input.parse::<Token![,]>()?;
        }
    }
    Ok(parameters)
}

fn parameter(input: ParseStream) -> Result<TypeParameter> {
    if input.peek(Token![const]) {
        return Err(input.error("a number goes in the body, as `const N: u32;`, and then to `new`"));
    }
    let name: Ident = input.parse()?;
    let unlisted = || {
        let message = format!("list the types that it may be, as in `{name} in [f32, f64]`");
        Error::new(name.span(), message)
    };
    if !(input.peek(Token![in]) && input.peek2(token::Bracket)) {
        return Err(unlisted());
    }
    input.parse::<Token![in]>()?;
    let inside;
    bracketed!(inside in input);
    let types = list(&inside, listed_type)?;
    for (place, ty) in types.iter().enumerate() {
        if types[..place].iter().any(|earlier| earlier.number == ty.number) {
            let message = format!("`{}` is listed twice", text_of(&ty.path));
            return Err(Error::new_spanned(&ty.path, message));
        }
    }
    if types.is_empty() { Err(unlisted()) } else { Ok(TypeParameter { name, types, chosen: None }) }
}

fn listed_type(input: ParseStream) -> Result<ListedType> {
    let ty = syn::Type::parse(input)?;
    let path = syn::parse2::<Path>(ty.to_token_stream()).ok();
    let listed = path.and_then(|path| Some(ListedType { number: number_named(&path)?, path }));
    listed.ok_or_else(|| {
        let message = format!(
            "the kernels have no name for `{}`\n\
             help: list `i8` to `u64`, `f32`, `f64`, or `f16` and the vectors of `gpu_graph::types`, \
             by their own names",
            text_of(&ty)
        );
        Error::new_spanned(ty, message)
    })
}

/// For each parameter, a place in its list. The last parameter changes fastest.
pub fn choices(graph: &Graph) -> Vec<Vec<usize>> {
    graph.types.iter().fold(vec![Vec::new()], |starts, parameter| {
        let places = 0..parameter.types.len();
        let extend = |start: Vec<_>| places.clone().map(move |next| [&start[..], &[next]].concat());
        starts.into_iter().flat_map(extend).collect()
    })
}

/// The graph's tokens, with the chosen types in its heading and its body.
pub fn substituted(graph: &Graph, choice: &[usize]) -> TokenStream {
    let types = graph.types.iter().zip(choice);
    let types: Vec<_> = types.map(|(it, &place)| (name_of(&it.name), &it.types[place])).collect();
    let each = graph.tokens.clone().into_iter().map(|token| match token {
        TokenTree::Group(group) if group.delimiter() != Delimiter::Bracket => {
            substitute_in(&group, &types).unwrap_or(group).into()
        }
        other => other,
    });
    each.collect()
}

/// `None` if nothing changes, because a group that is rebuilt loses the spans of its brackets.
fn substitute_in(group: &Group, types: &[(String, &ListedType)]) -> Option<Group> {
    let (tokens, mut result) = (Vec::from_iter(group.stream()), TokenStream::new());
    let (mut has_changed, mut is_in_program) = (false, false);
    for (at, token) in tokens.iter().enumerate() {
        is_in_program = match &tokens[at..] {
            [TokenTree::Ident(a), TokenTree::Ident(b), ..] if a == "unsafe" && b == "kernels" => {
                true
            }
            [TokenTree::Punct(end), ..] if end.as_char() == ';' => false,
            _ => is_in_program,
        };
        let replacement = match token {
            // In source, `stringify!(REAL)` must give the macro and not Rust's name for the type.
            _ if is_in_program => None,
            TokenTree::Group(inner) => substitute_in(inner, types).map(Group::into_token_stream),
            TokenTree::Ident(word) if !leads_to_member(&tokens[..at]) => {
                let found = types.iter().find(|(name, _)| *name == name_of(word));
                found.map(|(_, ty)| located_at(&ty.path, word.span()))
            }
            _ => None,
        };
        has_changed |= replacement.is_some();
        result.extend(replacement.unwrap_or_else(|| token.clone().into()));
    }
    let mut rebuilt = Group::new(group.delimiter(), result);
    rebuilt.set_span(group.span());
    has_changed.then_some(rebuilt)
}

/// Whether they end with `.` or `::`.
fn leads_to_member(tokens: &[TokenTree]) -> bool {
    let [.., before, TokenTree::Punct(last)] = tokens else { return false };
    let is_doubled = matches!(before, TokenTree::Punct(first)
        if first.as_char() == last.as_char() && first.spacing() == Spacing::Joint);
    matches!((last.as_char(), is_doubled), ('.', false) | (':', true))
}

/// So that an error points at the use of the parameter, and not at its list.
fn located_at(path: &Path, place: Span) -> TokenStream {
    let moved = path.to_token_stream().into_iter().map(|mut token| {
        token.set_span(token.span().located_at(place));
        token
    });
    moved.collect()
}
