//! A graph's name, parameters and results.

use gpu_graph_core::opencl_c::ImageKind;
use proc_macro2::TokenStream;
use syn::buffer::Cursor;
use syn::parse::ParseStream;
use syn::{Attribute, Error, Ident, Result, Token, Type, braced, bracketed, parenthesized, token};

use super::{expect_end, generics, keyword, list, list_until_semicolon, statement};
use crate::nest::Nest;
use crate::syntax::{Array, Content, Graph, Output, Parameter, Passing, Statement};
use crate::tokens::{bare_type, last_segment, primitive};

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
    settle_results(&mut results, &body);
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
        let is_list = ahead.fork().parse().is_ok_and(|ty| is_list(&ty, borrow.is_some()));
        if starts_array(&ahead) && !is_list {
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
    Ok(Parameter { name, passing: passing(ty, mutability)? })
}

fn passing(ty: Type, mutability: Option<Token![mut]>) -> Result<Passing> {
    let optional =
        last_segment(&ty).filter(|(kind, _)| kind == "Option").and_then(|(_, inner)| inner);
    let (target, borrow) = match bare_type(optional.unwrap_or(&ty)) {
        Type::Reference(borrow) => (&*borrow.elem, Some(borrow)),
        owned => (owned, None),
    };
    let is_mut = borrow.is_some_and(|borrow| borrow.mutability.is_some());
    let (is_optional, is_brief) =
        (optional.is_some(), borrow.is_some_and(|it| it.lifetime.is_none()));
    let problem = match (last_segment(target), resident(target)) {
        // Any other may be a type of the user's own.
        (Some((kind, _)), Some(_)) if borrow.is_none() && !is_optional && matches!(&*kind, "Buffer" | "Image2d" | "Image3d") => {
            format!("borrow it: `&{kind}<T>` or `&mut {kind}<T>`")
        }
        _ if is_optional && !is_brief => return Ok(Passing::Value { ty, mutability }),
        (_, Some(array)) if is_optional => return Ok(Passing::Optional { ty, array, is_mut }),
        (_, Some(array)) if borrow.is_some() => return Ok(Passing::Resident { ty, array, is_mut }),
        _ if is_optional => "only a `Buffer` or an image can be optional and borrowed".into(),
        (Some((kind, Some(element))), _) if kind == "HostBuffer" && borrow.is_none() => {
            let array = Array { element: element.clone(), image: None, sizes: Vec::new() };
            return Ok(Passing::HostBuffer { ty, array });
        }
        (Some((kind, None)), _) if kind == "Event" && borrow.is_some() => return Ok(Passing::Event(ty)),
        _ if !is_brief => return Ok(Passing::Value { ty, mutability }),
        _ if matches!(bare_type(Nest::of(target).leaf()), Type::Reference(_)) => {
            "a list holds its buffers, and no references: take `&[Buffer<T>]`".into()
        }
        _ if may_hold_buffers(target) => return Ok(Passing::Group { target: target.clone(), ty, is_mut }),
        _ => "a run outlives the call, so it can only borrow a slice, an `Event`, a `Buffer`, an image, \
              or a list or a struct of those two; pass this by value"
            .into(),
    };
    Err(Error::new_spanned(ty, problem))
}

fn image_type(name: &str) -> Option<ImageKind> {
    ImageKind::ALL.into_iter().find(|kind| format!("{kind:?}") == name)
}

fn image_keyword(word: &Ident) -> Option<ImageKind> {
    ImageKind::ALL.into_iter().find(|kind| word == kind.keyword())
}

/// What a `Buffer` or an image holds.
fn resident(ty: &Type) -> Option<Array> {
    let (kind, element) = last_segment(ty)?;
    let image = if kind == "Buffer" { None } else { Some(image_type(&kind)?) };
    Some(Array { element: element?.clone(), image, sizes: Vec::new() })
}

/// Whether a borrowed slice or array is of buffers, and not of data to upload, which is read-only.
fn is_list(ty: &Type, is_mut: bool) -> bool {
    let leaf = Nest::of(ty).leaf();
    let target = if let Type::Reference(borrow) = bare_type(leaf) { &borrow.elem } else { leaf };
    resident(target).is_some() || (is_mut && may_hold_buffers(ty))
}

fn may_hold_buffers(ty: &Type) -> bool {
    let leaf = Nest::of(ty).leaf();
    let is_known_value =
        |kind: &str| matches!(kind, "Vec" | "Option" | "Box" | "String" | "str" | "HostBuffer");
    primitive(leaf).is_none() && last_segment(leaf).is_some_and(|(kind, _)| !is_known_value(&kind))
}

/// A result of a buffer's type is that scratch, if there is one of its name. Otherwise it is a value
/// like any other.
fn settle_results(results: &mut [Output], body: &[Statement]) {
    for Output { name, content, .. } in results {
        let is_scratch =
            body.iter().any(|it| matches!(it, Statement::Scratch(own, _) if own == name));
        if let (Content::Value(ty), true) = (&*content, is_scratch)
            && let Some(array) = resident(ty)
        {
            *content = Content::Resident(ty.clone(), array);
        }
    }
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
