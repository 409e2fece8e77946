//! Kernel calls, built-in stages and subgraph calls.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::{
    Error, Expr, Ident, Path, PathArguments, Result, Token, bracketed, parenthesized, parse_quote,
    token,
};

use super::part::{bounds, part};
use super::{expect_end, keyword, list, list_until_semicolon, statement};
use crate::syntax::{Argument, Launch, Part, Raw, Stage, StageKind, Target};
use crate::tokens::{as_name, bare, is_capitalised, names_before, number_named, text_of};

pub fn starts(input: ParseStream) -> bool {
    let is_labelled = input.peek(keyword::stage) && input.peek2(Ident);
    let is_unsafe = input.peek(Token![unsafe]) && !input.peek2(token::Brace);
    let ahead = input.fork();
    // Rust code has no reason to call a capitalised name and drop the value.
    let is_call = path_with_constants(&ahead).is_ok_and(|(path, _)| {
        let is_built_in = path.get_ident().is_some_and(|name| is_built_in(&name.to_string()));
        (is_built_in || path.segments.last().is_some_and(|last| is_capitalised(&last.ident)))
            && ahead.peek(token::Paren)
            && !(ahead.peek2(Token![?]) || ahead.peek2(Token![.]))
    });
    let is_raw = starts_raw(input) && input.peek3(token::Brace);
    is_labelled || is_unsafe || is_call || is_raw || starts_kernel(input)
}

/// `raw(..)` or `cuda(..)`.
fn starts_raw(input: ParseStream) -> bool {
    (input.peek(keyword::raw) || input.peek(keyword::cuda)) && input.peek2(token::Paren)
}

fn is_built_in(name: &str) -> bool {
    matches!(name, "fill" | "copy" | "swap" | "host")
}

fn starts_kernel(input: ParseStream) -> bool {
    let is_plain = input.peek(Ident) && input.peek2(token::Bracket) && input.peek3(token::Paren);
    is_plain || starts_qualified_kernel(input)
}

/// `fast::k[..](..)`, and nothing that goes on as a Rust expression.
fn starts_qualified_kernel(input: ParseStream) -> bool {
    let ahead = input.fork();
    let has_program = ahead.parse::<Ident>().is_ok() && ahead.parse::<Token![::]>().is_ok();
    let is_call = ahead.peek(Ident) && ahead.peek2(token::Bracket) && ahead.peek3(token::Paren);
    has_program
        && is_call
        && (0..3).all(|_| ahead.parse::<TokenTree>().is_ok())
        && (ahead.is_empty() || ahead.peek(Token![;]) || ahead.peek(keyword::after))
}

pub fn refuse_read_back_in(expression: TokenStream) -> Result<()> {
    let message =
        "`host` is a statement of its own; read the value first, with `let v = host(..) { .. };`";
    let mut calls =
        names_before(expression, [Delimiter::Parenthesis, Delimiter::Brace]).into_iter();
    calls.find(|name| name == "host").map_or(Ok(()), |host| Err(Error::new(host.span(), message)))
}

pub fn stage(input: ParseStream, target: Option<Target>) -> Result<Stage> {
    let mut label = None;
    if input.peek(keyword::stage) && input.peek2(Ident) {
        input.parse::<keyword::stage>()?;
        label = Some(input.parse()?);
        input.parse::<Token![=]>()?;
    }
    let unsafety: Option<Token![unsafe]> = input.parse()?;
    let span = input.span();
    let work = match unsafety {
        Some(unsafety)
            if input.peek(keyword::raw) || (starts_raw(input) && input.peek3(token::Brace)) =>
        {
            raw(input, unsafety)?
        }
        None if starts_raw(input) && (input.peek(keyword::raw) || input.peek3(token::Brace)) => {
            let word: Ident = input.parse()?;
            let message =
                format!("write `unsafe {word}(..)`: the library cannot check what its code does");
            return Err(Error::new(word.span(), message));
        }
        None if input.peek(Ident) && input.peek2(token::Bracket) => {
            StageKind::Kernel(launch(input)?)
        }
        None if starts_qualified_kernel(input) => {
            let as_rust = statement::rust(&input.fork()).ok().filter(|_| label.is_none());
            let (program, _): (_, Token![::]) = (Some(input.parse()?), input.parse()?);
            StageKind::Kernel(Launch { program, as_rust, ..launch(input)? })
        }
        None if input
            .fork()
            .call(Ident::parse_any)
            .is_ok_and(|name| is_built_in(&name.to_string())) =>
        {
            built_in(input, target)?
        }
        _ => {
            let (path, constants) = path_with_constants(input)?;
            if path.get_ident().is_some_and(|name| !is_capitalised(name)) {
                let name = path.to_token_stream();
                let message = format!("a kernel needs its global size, as in `{name}[n](..)`");
                return Err(Error::new(span, message));
            }
            let inside;
            parenthesized!(inside in input);
            StageKind::Subgraph {
                unsafety,
                path,
                constants,
                arguments: list(&inside, Expr::parse)?.iter().map(part).collect(),
            }
        }
    };
    let mut after = Vec::new();
    if input.parse::<Option<keyword::after>>()?.is_some() {
        after.push(input.parse()?);
        while input.parse::<Option<Token![,]>>()?.is_some() && input.peek(Ident) {
            after.push(input.parse()?);
        }
    }
    Ok(Stage { label, work, after, span })
}

/// `path::Other::<f32, 16, N>`, as the path with its types, and the arguments of `new`.
fn path_with_constants(input: ParseStream) -> Result<(Path, Vec<TokenStream>)> {
    let mut path: Path = input.parse()?;
    let arguments = path.segments.last_mut().map(|last| std::mem::take(&mut last.arguments));
    let constants = match arguments {
        Some(PathArguments::AngleBracketed(list)) => {
            let mut types: Vec<_> = list.args.iter().map(ToTokens::to_token_stream).collect();
            let is_type = |tokens: &&TokenStream| {
                syn::parse2((*tokens).clone()).is_ok_and(|path| number_named(&path).is_some())
            };
            let constants = types.split_off(types.iter().take_while(is_type).count());
            if let Some(last) = path.segments.last_mut().filter(|_| !types.is_empty()) {
                last.arguments = PathArguments::AngleBracketed(parse_quote!(::<#(#types),*>));
            }
            constants
        }
        _ => Vec::new(),
    };
    Ok((path, constants))
}

fn launch(input: ParseStream) -> Result<Launch> {
    let (kernel, sizes, inside);
    kernel = input.parse()?;
    let brackets = bracketed!(sizes in input).span.join();
    let global: Vec<Expr> = list_until_semicolon(&sizes)?;
    let (origin, global): (Vec<_>, Vec<_>) = global.into_iter().map(ids).collect::<Result<_>>()?;
    let has_local = sizes.parse::<Option<Token![;]>>()?.is_some();
    let local = list_until_semicolon(&sizes)?;
    expect_end(&sizes)?;
    if !(1..=3).contains(&global.len()) {
        return Err(Error::new(brackets, "a kernel runs over one, two or three global sizes"));
    }
    if has_local && local.len() != global.len() {
        let (global, local) = (global.len(), local.len());
        let message =
            format!("each global size needs a local one, but this has {global} and {local}");
        return Err(Error::new(brackets, message));
    }
    let parentheses = parenthesized!(inside in input).span.join();
    Ok(Launch {
        program: None,
        as_rust: None,
        kernel,
        origin,
        global,
        local,
        arguments: list(&inside, argument)?,
        parentheses,
    })
}

/// `a..b` or `n`, as where the ids start unless that is zero, and where they end.
fn ids(size: Expr) -> Result<(Option<Expr>, Expr)> {
    let Expr::Range(range) = bare(&size) else { return Ok((None, size)) };
    let [start, end] = bounds(range);
    let end =
        end.ok_or_else(|| Error::new_spanned(range, "a range of ids needs an end, as in `1..n`"))?;
    Ok((start.filter(|start| text_of(start) != "0"), end))
}

fn argument(input: ParseStream) -> Result<Argument> {
    // `local[i]` may be an element of the user's own array.
    let next = input.cursor().ident().and_then(|(_, rest)| rest.group(Delimiter::Bracket));
    let mut indexed = next.into_iter().flat_map(|(inside, ..)| inside.token_stream());
    if !(input.peek(keyword::local) && indexed.any(|token| token.to_string() == ";")) {
        return input.parse().map(|expr| Argument::Other(part(&expr)));
    }
    let (keyword, inside);
    keyword = input.parse()?;
    bracketed!(inside in input);
    let (element, _, count): (_, Token![;], _) =
        (inside.parse()?, inside.parse()?, inside.parse()?);
    expect_end(&inside).map(|()| Argument::Local { keyword, element, count })
}

fn built_in(input: ParseStream, target: Option<Target>) -> Result<StageKind> {
    let (name, inside): (Ident, _);
    name = input.parse()?;
    let span = parenthesized!(inside in input).span.join();
    let arguments = list(&inside, Expr::parse)?;
    let whole = |expr| match part(expr) {
        part if part.has_range() => Err(Error::new_spanned(expr, "`swap` exchanges whole buffers")),
        part => Ok(part),
    };
    match (name.to_string().as_str(), &arguments[..]) {
        ("fill", [buffer, value]) => Ok(StageKind::Fill(part(buffer), value.clone())),
        ("fill", _) => Err(Error::new(span, "expected `fill(buffer, value)`")),
        ("copy", [from, to]) => Ok(StageKind::Copy(part(from), part(to))),
        ("copy", _) => Err(Error::new(span, "expected `copy(from, to)`")),
        ("swap", [a, b]) => Ok(StageKind::Swap(whole(a)?, whole(b)?)),
        ("swap", _) => Err(Error::new(span, "expected `swap(a, b)`")),
        _ => {
            Ok(StageKind::Host { parts: borrowed_parts(&arguments)?, code: input.parse()?, target })
        }
    }
}

fn raw(input: ParseStream, unsafety: Token![unsafe]) -> Result<StageKind> {
    let inside;
    let is_cuda = input.parse::<Ident>()? == "cuda";
    let span = parenthesized!(inside in input).span.join();
    let arguments = list(&inside, Expr::parse)?;
    let queue = arguments.first().and_then(as_name).cloned();
    let message = match is_cuda {
        true => "name the stream first, as in `cuda(stream, &x, &mut y)`",
        false => "name the queue first, as in `raw(queue, &x, &mut y)`",
    };
    let queue = queue.ok_or_else(|| Error::new(span, message))?;
    let raw = Raw { unsafety, queue, is_cuda };
    Ok(StageKind::Raw { raw, parts: borrowed_parts(&arguments[1..])?, code: input.parse()? })
}

fn borrowed_parts(arguments: &[Expr]) -> Result<Vec<Part>> {
    let each = arguments.iter().map(|expr| match part(expr) {
        part if part.borrow.is_some() => Ok(part),
        _ => Err(Error::new(expr.span(), "say how the code uses this: `&x` or `&mut x`")),
    });
    each.collect()
}
