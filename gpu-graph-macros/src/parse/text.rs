//! Strings that the macro needs, and the macros that may make them.
//!
//! rustc expands a macro in the input only after this one has run, so the few that make strings are
//! carried out here.

use std::path::{self, Path};
use std::{env, fs};

use proc_macro2::Span;
use quote::ToTokens;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, ExprLit, Lit, LitStr, Macro, Result};

use super::list;
use crate::syntax::{Input, Text};
use crate::tokens::bare;

pub fn text(expr: &Expr) -> Result<Text> {
    let mut inputs = Vec::new();
    let (literal, is_one_file) = match bare(expr) {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => (text.clone(), false),
        Expr::Macro(call) => {
            let (value, span) = (evaluate(expr, &mut inputs)?, call.mac.delimiter.span().join());
            (LitStr::new(&value, span), name(&call.mac) == "include_str")
        }
        _ => return Err(Error::new_spanned(expr, "expected a string")),
    };
    let file = match inputs.last() {
        Some(Input::File { name, .. }) if is_one_file => Some(name.clone()),
        _ => None,
    };
    Ok(Text { literal, file, inputs })
}

fn name(call: &Macro) -> String {
    call.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default()
}

fn evaluate(expr: &Expr, inputs: &mut Vec<Input>) -> Result<String> {
    let unknown = || {
        let message = "expected a literal, `concat!`, `stringify!`, `include_str!` or `env!`";
        Error::new_spanned(expr, message)
    };
    let call = match bare(expr) {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => return Ok(text.value()),
        Expr::Lit(number) => return Ok(number.to_token_stream().to_string()),
        Expr::Macro(call) => &call.mac,
        _ => return Err(unknown()),
    };
    let mut arguments = || -> Result<Vec<String>> {
        let parts = call.parse_body_with(|input: ParseStream| list(input, Expr::parse))?;
        parts.iter().map(|part| evaluate(part, inputs)).collect()
    };
    let (value, input) = match name(call).as_str() {
        "stringify" => return Ok(call.tokens.to_string()),
        "concat" => return Ok(arguments()?.concat()),
        "include_str" => include(&arguments()?, call.bang_token.span),
        "env" => variable(&arguments()?),
        _ => return Err(unknown()),
    }
    .map_err(|message| Error::new_spanned(call, message))?;
    inputs.push(input);
    Ok(value)
}

/// A relative path starts from the folder of the Rust file that has the call.
fn include(arguments: &[String], call: Span) -> std::result::Result<(String, Input), String> {
    let [relative] = arguments else { return Err("`include_str!` takes one path".into()) };
    let caller = call.local_file().unwrap_or_default();
    let path = caller.parent().unwrap_or(Path::new("")).join(relative);
    let name = path.to_string_lossy().replace('\\', "/");
    let unreadable = |error| format!("cannot read `{name}`: {error}");
    let text = fs::read_to_string(&path).map_err(unreadable)?;
    let path = path::absolute(&path).map_err(unreadable)?;
    Ok((text, Input::File { name, path }))
}

fn variable(arguments: &[String]) -> std::result::Result<(String, Input), String> {
    let ([name] | [name, _]) = arguments else {
        return Err("`env!` takes a variable's name, and perhaps a message".into());
    };
    let value = env::var(name).map_err(|error| {
        arguments.get(1).cloned().unwrap_or(format!("cannot use `{name}` at compile time: {error}"))
    })?;
    Ok((value, Input::Variable(name.clone())))
}
