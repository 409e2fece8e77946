//! The statement `unsafe kernels`.

use proc_macro2::{TokenStream, TokenTree};
use syn::parse::ParseStream;
use syn::{Error, Expr, Ident, Result, Token};

use super::keyword;
use super::text::text;
use crate::syntax::{Kernels, Origin};
use crate::tokens::as_name;

pub fn kernels(input: ParseStream) -> Result<Kernels> {
    let (unsafety, _): (_, keyword::kernels) = (input.parse()?, input.parse()?);
    let origin = origin(input)?;
    let (mut options, mut late_options) = (None, None);
    if input.parse::<Option<keyword::options>>()?.is_some() {
        let first = operand(input)?;
        late_options = as_name(&first).cloned();
        if late_options.is_none() {
            options = Some(text(&first)?);
            if input.parse::<Option<Token![,]>>()?.is_some() {
                late_options = Some(constant(input, "FLAGS")?);
            }
        }
    }
    let name = input.parse::<Option<Token![as]>>()?.map(|_| input.parse()).transpose()?;
    if input.peek(keyword::options) || input.peek(keyword::declares) || input.peek(Token![,]) {
        return Err(input.error(
            "the parts go in this order: `\"a.cl\"`, `inline \"..\"` or `runtime SOURCE declares \"..\"`; \
             then `options \"..\", FLAGS`; then `as name`",
        ));
    }
    Ok(Kernels { unsafety, origin, options, late_options, name })
}

fn origin(input: ParseStream) -> Result<Origin> {
    if input.parse::<Option<keyword::runtime>>()?.is_some() {
        let source = constant(input, "SOURCE")?;
        if input.parse::<Option<keyword::declares>>()?.is_none() {
            let message = format!(
                "calls are checked against prototypes: write \
                 `runtime {source} declares \"kernel void k(global const float *x, global float *y);\"`"
            );
            return Err(Error::new(source.span(), message));
        }
        return Ok(Origin::Runtime { source, prototypes: text(&operand(input)?)? });
    }
    let (is_inline, source) =
        (input.parse::<Option<keyword::inline>>()?.is_some(), operand(input)?);
    if let Some(name) = as_name(&source) {
        let message = format!(
            "expected a string; for source that is made at run time, write `runtime {name} declares \"..\"`"
        );
        return Err(Error::new(name.span(), message));
    }
    match text(&source)? {
        text if is_inline => Ok(Origin::Inline(text)),
        text if text.file.is_none() => Ok(Origin::File(text)),
        _ => {
            Err(Error::new_spanned(source, "this is source, not a path: write `inline` before it"))
        }
    }
}

/// The name of a text constant. `example` is one for the message.
fn constant(input: ParseStream, example: &str) -> Result<Ident> {
    let expr = operand(input)?;
    as_name(&expr).cloned().ok_or_else(|| {
        let message =
            format!("expected the name of a text constant, such as `const {example}: &str;`");
        Error::new_spanned(expr, message)
    })
}

/// An expression that ends at the statement's next word. Rust would read on through `as`.
fn operand(input: ParseStream) -> Result<Expr> {
    let is_over = || {
        let is_word = input.peek(keyword::options) || input.peek(keyword::declares);
        let is_sign = input.peek(Token![as]) || input.peek(Token![,]) || input.peek(Token![;]);
        is_word || is_sign || input.is_empty()
    };
    if is_over() {
        return Err(input.error("expected a string"));
    }
    let mut tokens = TokenStream::new();
    while !is_over() {
        tokens.extend([input.parse::<TokenTree>()?]);
    }
    syn::parse2(tokens)
}
