//! The statements of a graph's body.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::ParseStream;
use syn::parse::discouraged::Speculative;
use syn::{Attribute, Error, Expr, Ident, Pat, PatType, Result, Stmt, Token, token};

use super::header::{array, starts_array};
use super::kernels::kernels;
use super::{control, keyword, stage};
use crate::syntax::{Array, Const, List, Rust, Statement, Target};
use crate::tokens::{bare, bindings, is_capitalised};

pub fn block(input: ParseStream, errors: &mut Vec<Error>) -> Vec<Statement> {
    let mut statements = Vec::new();
    while !input.is_empty() {
        if input.parse::<Option<Token![;]>>().is_ok_and(|stray| stray.is_some()) {
            continue;
        }
        let attempt = input.fork();
        match statement(&attempt, errors) {
            Ok(statement) => {
                statements.push(statement);
                input.advance_to(&attempt);
            }
            Err(error) => {
                errors.push(error);
                skip_statement(input);
            }
        }
    }
    statements
}

fn skip_statement(input: ParseStream) {
    let ends_with_block = control::starts(input);
    while let Ok(token) = input.parse() {
        match token {
            _ if is_semicolon(&token) => break,
            TokenTree::Group(group)
                if group.delimiter() == Delimiter::Brace
                    && ends_with_block
                    && !input.peek(Token![else]) =>
            {
                break;
            }
            _ => {}
        }
    }
}

fn is_semicolon(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == ';')
}

fn statement(input: ParseStream, errors: &mut Vec<Error>) -> Result<Statement> {
    let attributes = input.call(Attribute::parse_outer)?;
    if let Some(attribute) = attributes.iter().find(|attribute| !attribute.path().is_ident("doc")) {
        let message =
            "a statement takes no attributes; `allow`, `warn`, `deny` and `cfg` go on the graph";
        return Err(Error::new_spanned(attribute, message));
    }
    if control::starts(input) {
        return control::control(input, errors);
    }
    let statement = if input.peek(keyword::kernels) && !stage::starts(input) {
        return Err(input.error(
            "write `unsafe kernels`: it is your promise that they stay within their buffers",
        ));
    } else if input.peek(Token![unsafe]) && input.peek2(keyword::kernels) {
        Statement::Kernels(kernels(input)?)
    } else if input.parse::<Option<Token![const]>>()?.is_some() {
        let name = input.parse()?;
        input.parse::<Token![:]>()?;
        let (ty, equals): (_, Option<Token![=]>) = (input.parse()?, input.parse()?);
        Statement::Const(Const { name, ty, value: equals.map(|_| input.parse()).transpose()? })
    } else if input.peek(keyword::require) && !stage::starts(input) {
        input.parse::<keyword::require>()?;
        Statement::Require(input.parse()?)
    } else if let Some(scratch) = scratch(input)? {
        scratch
    } else if let Some(target) = read_back_target(input) {
        Statement::Stage(stage::stage(input, Some(target))?)
    } else if stage::starts(input) {
        Statement::Stage(stage::stage(input, None)?)
    } else {
        return rust(input).map(Statement::Rust);
    };
    // As in Rust, the last statement of a block may go without.
    if !input.is_empty() {
        input.parse::<Token![;]>()?;
    }
    Ok(statement)
}

/// `let name: [T; n]`, with no value.
fn scratch(input: ParseStream) -> Result<Option<Statement>> {
    let ahead = input.fork();
    let start = || {
        ahead.parse::<Token![let]>()?;
        ahead.parse::<Option<Token![mut]>>()?;
        ahead.parse::<Ident>().and_then(|name| ahead.parse::<Token![:]>().map(|_| name))
    };
    let Some(name) = start().ok().filter(|_| starts_array(&ahead)) else { return Ok(None) };
    if ahead.peek(token::Bracket) && ahead.peek2(Token![=]) {
        return Ok(None);
    }
    let (array, repetition) = match entries(&ahead)? {
        Some((entry, heading, binds)) => (entry, Some((heading, binds))),
        None => (array(&ahead)?, None),
    };
    if array.sizes.is_empty() {
        return Err(Error::new(name.span(), format!("`{name}` needs a size, as in `[T; n]`")));
    }
    input.advance_to(&ahead);
    Ok(Some(match repetition {
        Some((heading, binds)) => Statement::List(List { name, entry: array, heading, binds }),
        None => Statement::Scratch(name, array),
    }))
}

/// `[[T; n] for pattern in items]`, as the entry, the loop's heading and its pattern.
fn entries(input: ParseStream) -> Result<Option<(Array, TokenStream, Pat)>> {
    let inside = input.cursor().group(Delimiter::Bracket).map(|(inside, ..)| inside.token_stream());
    if !inside.into_iter().flatten().take(3).skip(1).any(|token| token.to_string() == "for") {
        return Ok(None);
    }
    let inside;
    syn::bracketed!(inside in input);
    if !starts_array(&inside) {
        return Err(inside.error("each entry is a buffer, as in `[[T; n] for l in 0..count]`"));
    }
    let (entry, keyword): (_, Token![for]) = (array(&inside)?, inside.parse()?);
    let pattern = Pat::parse_multi_with_leading_vert(&inside)?;
    let (within, items): (Token![in], _) =
        (inside.parse()?, Expr::parse_without_eager_brace(&inside)?);
    super::expect_end(&inside)?;
    Ok(Some((entry, quote!(#keyword #pattern #within #items), pattern)))
}

/// The `let v =`, `v =` or `v +=` in front of `host(..)`.
fn read_back_target(input: ParseStream) -> Option<Target> {
    let ahead = input.fork();
    let target = if let Ok(keyword) = ahead.parse::<Token![let]>() {
        let mut pattern = Pat::parse_single(&ahead).ok()?;
        if let Ok(colon_token) = ahead.parse() {
            let (pat, ty) = (Box::new(pattern), ahead.parse().ok()?);
            pattern = Pat::Type(PatType { attrs: Vec::new(), pat, colon_token, ty });
        }
        let equals: Token![=] = ahead.parse().ok()?;
        let name = bindings(&pattern).first().map(|&(name, _)| name.clone());
        Target { tokens: quote!(#keyword #pattern #equals), name, binds: Some(pattern) }
    } else {
        let name: Ident = ahead.parse().ok()?;
        let mut tokens = name.to_token_stream();
        while let Ok(TokenTree::Punct(punct)) = ahead.parse() {
            tokens.extend([TokenTree::Punct(punct.clone())]);
            if punct.spacing() == Spacing::Alone {
                break;
            }
        }
        let statement = syn::parse2::<Expr>(quote!(#tokens 0)).ok()?;
        let assigns = matches!(statement, Expr::Assign(_) | Expr::Binary(_))
            && tokens.to_string().ends_with('=');
        assigns.then_some(Target { tokens, name: Some(name), binds: None })?
    };
    (ahead.peek(keyword::host) && ahead.peek2(token::Paren)).then(|| {
        input.advance_to(&ahead);
        target
    })
}

pub fn rust(input: ParseStream) -> Result<Rust> {
    let (ahead, rest) = (input.fork(), input.fork());
    let statement = match ahead.parse::<Expr>() {
        Ok(last) if ahead.is_empty() => {
            input.advance_to(&ahead);
            Stmt::Expr(last, Some(Default::default()))
        }
        _ => input.parse().or_else(|error| {
            let rest =
                std::iter::from_fn(|| rest.parse().ok().filter(|token| !is_semicolon(token)));
            stage::refuse_read_back_in(rest.collect()).and(Err(error))
        })?,
    };
    let (binds, call) = match &statement {
        Stmt::Local(local) => {
            (Some(local.pat.clone()), local.init.as_ref().and_then(|init| as_call(&init.expr)))
        }
        Stmt::Expr(Expr::Return(early), _) => {
            let message = "a graph cannot `return`; use `if` or `break`, or `?` for an error";
            return Err(Error::new_spanned(early, message));
        }
        Stmt::Expr(expr, _) => (None, as_call(expr)),
        _ => (None, None),
    };
    let uses_value = matches!(statement, Stmt::Local(_) | Stmt::Expr(Expr::Assign(_), _));
    Ok(Rust { tokens: statement.to_token_stream(), binds, call, uses_value })
}

fn as_call(expr: &Expr) -> Option<(Ident, Vec<Expr>)> {
    match bare(expr) {
        Expr::Assign(assignment) => as_call(&assignment.right),
        Expr::Call(call) => {
            let Expr::Path(callee) = bare(&call.func) else { return None };
            let name = &callee.path.segments.last()?.ident;
            let may_be_stage = callee.path.segments.len() == 1 || is_capitalised(name);
            may_be_stage.then(|| (name.clone(), call.args.iter().cloned().collect()))
        }
        _ => None,
    }
}
