//! A graph's name, parameters and results.

use gpu_graph_core::opencl_c::ImageKind;
use proc_macro2::TokenStream;
use syn::buffer::Cursor;
use syn::parse::ParseStream;
use syn::{
    Attribute, Error, GenericArgument, Ident, PathArguments, Result, Token, Type, braced,
    bracketed, parenthesized, token,
};

use super::{expect_end, generics, keyword, list, list_until_semicolon, statement};
use crate::syntax::{Array, Content, Graph, Output, Parameter, Passing};
use crate::tokens::{bare_type, primitive};

pub fn graph(input: ParseStream, errors: &mut Vec<Error>) -> Result<Graph> {
    let start = input.cursor();
    let attributes = input.call(Attribute::parse_outer)?;
    let (visibility, unsafety) = (input.parse()?, input.parse()?);
    if !input.peek(keyword::graph) {
        return Err(input.error("expected `graph Name(parameters) -> (results) { stages }`"));
    }
    input.parse::<keyword::graph>()?;
    let (name, types) = (input.parse()?, generics::parameters(input)?);
    let inside;
    parenthesized!(inside in input);
    let parameters = list(&inside, parameter)?;
    let mut results = Vec::new();
    if input.parse::<Option<Token![->]>>()?.is_some() {
        if !input.peek(token::Paren) {
            return Err(input.error("results have names: write `-> (name: [T; n])`"));
        }
        let inside;
        parenthesized!(inside in input);
        results = list(&inside, output)?;
    }
    let inside;
    braced!(inside in input);
    let body = statement::block(&inside, errors);
    let tokens = between(start, input.cursor());
    Ok(Graph { attributes, visibility, unsafety, name, types, parameters, results, body, tokens })
}

fn between<'a>(mut start: Cursor<'a>, end: Cursor<'a>) -> TokenStream {
    let next = || {
        let (token, rest) = start.token_tree().filter(|_| start < end)?;
        start = rest;
        Some(token)
    };
    std::iter::from_fn(next).collect()
}

fn parameter(input: ParseStream) -> Result<Parameter> {
    input.call(Attribute::parse_outer)?;
    let (mutability, name): (Option<Token![mut]>, Ident) = (input.parse()?, input.parse()?);
    input.parse::<Token![:]>()?;
    let ahead = input.fork();
    if ahead.parse::<Token![&]>().is_ok() {
        let borrow: Option<Token![mut]> = ahead.parse()?;
        if starts_array(&ahead) {
            if let Some(borrow) = borrow {
                let message = "a graph cannot write to a host slice, since it outlives the borrow; \
                               declare a result, or take `&mut Buffer<T>`";
                return Err(Error::new_spanned(borrow, message));
            }
            input.parse::<Token![&]>()?;
            return Ok(Parameter { name, passing: Passing::Slice(array(input)?) });
        }
    }
    let ty: Type = input.parse()?;
    let (target, borrow) = match bare_type(&ty) {
        Type::Reference(borrow) => (&*borrow.elem, Some(borrow)),
        owned => (owned, None),
    };
    let of = |element, image| Array { element, image, sizes: Vec::new() };
    let is_mut = borrow.is_some_and(|borrow| borrow.mutability.is_some());
    let passing = match (last_segment(target), borrow) {
        (Some((kind, Some(element))), None) if kind == "HostBuffer" => {
            Passing::HostBuffer { array: of(element, None), ty }
        }
        (Some((kind, Some(element))), _) if kind == "Buffer" || image_type(&kind).is_some() => {
            if borrow.is_none() {
                return Err(Error::new_spanned(
                    ty,
                    format!("borrow it: `&{kind}<T>` or `&mut {kind}<T>`"),
                ));
            }
            Passing::Resident { array: of(element, image_type(&kind)), ty, is_mut }
        }
        (Some((kind, None)), Some(_)) if kind == "Event" => Passing::Event(ty),
        (_, Some(borrow)) if borrow.lifetime.is_none() => {
            let message = "a run outlives the call, so it can only borrow a slice, a `Buffer`, an \
                           image or an `Event`; pass this by value";
            return Err(Error::new_spanned(ty, message));
        }
        _ => Passing::Value { ty, mutability },
    };
    Ok(Parameter { name, passing })
}

fn image_type(name: &str) -> Option<ImageKind> {
    ImageKind::ALL.into_iter().find(|kind| format!("{kind:?}") == name)
}

fn image_keyword(word: &Ident) -> Option<ImageKind> {
    ImageKind::ALL.into_iter().find(|kind| word == kind.keyword())
}

/// A path's last name, with its first type argument.
fn last_segment(ty: &Type) -> Option<(String, Option<Type>)> {
    let Type::Path(path) = bare_type(ty) else { return None };
    let last = path.path.segments.last()?;
    let argument = match &last.arguments {
        PathArguments::AngleBracketed(arguments) => match arguments.args.first() {
            Some(GenericArgument::Type(element)) => Some(element.clone()),
            _ => None,
        },
        _ => None,
    };
    Some((last.ident.to_string(), argument))
}

fn output(input: ParseStream) -> Result<Output> {
    let (attributes, name) = (input.call(Attribute::parse_outer)?, input.parse()?);
    input.parse::<Token![:]>()?;
    let content = if starts_array(input) {
        Content::Array(array(input)?)
    } else {
        // Parentheses keep a Rust array from being a buffer.
        Content::Value(match input.parse()? {
            Type::Paren(inside) => *inside.elem,
            ty => ty,
        })
    };
    Ok(Output { attributes, name, content })
}

pub fn starts_array(input: ParseStream) -> bool {
    let is_image = input.cursor().ident().is_some_and(|(word, _)| image_keyword(&word).is_some());
    input.peek(token::Bracket) || (is_image && input.peek2(token::Bracket))
}

pub fn array(input: ParseStream) -> Result<Array> {
    let image = input.parse::<Option<Ident>>()?.as_ref().and_then(image_keyword);
    let inside;
    let brackets = bracketed!(inside in input);
    let (element, semicolon): (Type, Option<Token![;]>) = (inside.parse()?, inside.parse()?);
    if primitive(&element).is_some_and(|name| name == "bool") {
        return Err(Error::new_spanned(element, "OpenCL gives `bool` no size in memory; use `u8`"));
    }
    let sizes = if semicolon.is_some() { list_until_semicolon(&inside)? } else { Vec::new() };
    expect_end(&inside)?;
    if semicolon.is_some() && sizes.len() != image.map_or(1, |kind| kind.sizes().len()) {
        return Err(Error::new(brackets.span.join(), how_to_size(image)));
    }
    Ok(Array { element, image, sizes })
}

fn how_to_size(image: Option<ImageKind>) -> String {
    let Some(kind) = image else {
        return "a buffer has one size, as in `[T; w * h]`; an image is `image2d[P; w, h]`".into();
    };
    let count = ["one size", "two sizes", "three sizes"][kind.sizes().len() - 1];
    format!("a {kind} has {count}: `{}[P; {}]`", kind.keyword(), kind.sizes().join(", "))
}
