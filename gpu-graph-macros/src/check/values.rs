//! Compares the type of an argument, or of its elements, with that of a kernel's parameter.
//!
//! Where the macro can see an argument's type it reports a mismatch itself, together with the
//! graph's other errors. Elsewhere it leaves an expectation for rustc.

use gpu_graph_core::opencl_c::{Data, Element, Form, Number, Scalar};
use proc_macro2::Span;
use quote::{ToTokens, format_ident};
use syn::spanned::Spanned;
use syn::{Expr, Lit, Type};

use super::catalogue::describe;
use super::context::Context;
use super::scopes::Named;
use super::slot::Slot;
use crate::model::{Expectation, ExpectationId, Meaning, Takes, TypeCheck};
use crate::tokens::{as_literal, as_name, bare, is_integer, primitive, scalar_of, text_of};

const ANY_INTEGER: &str = "{integer}";
const ANY_FLOAT: &str = "{float}";

pub fn unknown_value(expr: &Expr) -> Meaning<'_> {
    if is_float_literal(expr) { Meaning::Literal(expr) } else { Meaning::Unknown(expr) }
}

pub fn typed_value<'a>(cx: &mut Context<'a>, expr: &'a Expr, slot: Slot) -> Meaning<'a> {
    let takes = match (slot.parameter.form, slot.parameter.data) {
        (Form::Sampler, _) => Takes::Type("Sampler".into(), None),
        (_, Data::Number(Number { scalar: Scalar::Half, lanes: 1 })) if is_float_literal(expr) => {
            return Meaning::Literal(expr);
        }
        (_, Data::Number(Number { scalar, lanes: 1 })) if scalar.is_float() => {
            Takes::Type(scalar.rust_name().into(), None)
        }
        (_, Data::Number(Number { lanes: 1, .. })) => Takes::Integer,
        (_, Data::Number(number)) => {
            let name = number.to_string();
            let array =
                (number.lanes != 3).then(|| (number.scalar.rust_name().into(), number.lanes));
            Takes::Type(name[..1].to_uppercase() + &name[1..], array)
        }
        (_, Data::Record(size)) => Takes::Bytes(size),
        (_, Data::Any | Data::Unknown { .. }) => return unknown_value(expr),
    };
    match (&takes, visible_type(cx, expr)) {
        (Takes::Integer, Some(name)) if is_integer(&name) || name == ANY_INTEGER => {
            return Meaning::Integer(expr);
        }
        (Takes::Integer, None) if matches!(bare(expr), Expr::Binary(_)) => {
            return Meaning::Integer(expr);
        }
        (Takes::Type(wanted, _), Some(name))
            if *wanted == name || (name == ANY_FLOAT && matches!(&**wanted, "f32" | "f64")) =>
        {
            return Meaning::Typed(expr, format_ident!("{wanted}").into_token_stream());
        }
        (_, Some(name)) => cx.diagnostics.error(expr, slot.mismatch(&wrong_type(&takes, &name))),
        (Takes::Bytes(_), None) => {
            if let Some(ty) = declared_type(cx, expr) {
                check_element(cx, ty, "this is", expr.span(), slot, "");
            }
        }
        (_, None) => {}
    }
    let expectation =
        Expectation { takes, message: slot.takes(), signature: describe(slot.signature) };
    Meaning::Expected(expr, cx.types.expect(expectation))
}

/// `subject` leads up to the type, as in "`x` holds", and `help` ends the message.
pub fn check_element<'a>(
    cx: &mut Context<'a>,
    ty: &'a Type,
    subject: &str,
    span: Span,
    slot: Slot,
    help: &str,
) {
    let (data, text) = (slot.parameter.data, text_of(ty));
    if data.size().is_none() {
        return;
    }
    let signature = describe(slot.signature) + help;
    let message = format!("{}, but {subject} `{text}`", takes_elements(slot));
    match scalar_of(ty) {
        Some(scalar) if Element { size: scalar.size(), scalar: Some(scalar) }.fits(data) => {}
        Some(_) => cx.diagnostics.error_at(span, format!("{message}\nnote: {signature}")),
        None => {
            cx.types.check(TypeCheck::Fits { ty, data, message, signature, span });
        }
    }
}

/// For a member of a group.
pub fn expect_elements(cx: &mut Context, slot: Slot) -> ExpectationId {
    let signature = describe(slot.signature) + "\nhelp: to pass its bytes as they are, add `as _`";
    let takes = Takes::Elements(slot.parameter.data);
    cx.types.expect(Expectation { takes, message: takes_elements(slot), signature })
}

fn takes_elements(slot: Slot) -> String {
    let meaning = match slot.parameter.data {
        Data::Number(number) if number.to_string() != slot.parameter.type_name => {
            format!(", of `{number}`")
        }
        Data::Record(size) => format!(", of {size} bytes on the device"),
        _ => String::new(),
    };
    slot.takes() + &meaning
}

fn declared_type<'a>(cx: &Context<'a>, expr: &'a Expr) -> Option<&'a Type> {
    if let Expr::Cast(cast) = bare(expr) {
        return Some(&cast.ty);
    }
    match cx.scopes.lookup(as_name(expr)?)? {
        Named::Value(_, ty) => ty,
        Named::Constant(ty) => Some(ty),
        Named::Buffer(_) | Named::Group(_) | Named::Event => None,
    }
}

/// The primitive type that an expression plainly has.
fn visible_type<'a>(cx: &Context<'a>, expr: &'a Expr) -> Option<String> {
    let (suffix, otherwise) = match as_literal(expr) {
        Some(Lit::Int(literal)) => (literal.suffix(), ANY_INTEGER),
        Some(Lit::Float(literal)) => (literal.suffix(), ANY_FLOAT),
        Some(Lit::Bool(_)) => ("", "bool"),
        _ => return primitive(declared_type(cx, expr)?),
    };
    Some(if suffix.is_empty() { otherwise } else { suffix }.into())
}

fn wrong_type(takes: &Takes, given: &str) -> String {
    let given_text = match given {
        ANY_INTEGER => "an integer".into(),
        ANY_FLOAT => "a floating-point number".into(),
        name => format!("of type `{name}`"),
    };
    let help = match takes {
        Takes::Type(wanted, _)
            if given == ANY_INTEGER && matches!(&**wanted, "f16" | "f32" | "f64") =>
        {
            "write it with a decimal point".into()
        }
        Takes::Type(wanted, _) if matches!(&**wanted, "f32" | "f64") => {
            format!("convert it with `as {wanted}`")
        }
        Takes::Type(wanted, _) => format!("pass a `gpu_graph::types::{wanted}`"),
        Takes::Integer => "pass any integer".into(),
        Takes::Bytes(size) => format!("pass a `Pod` struct of {size} bytes"),
        Takes::Elements(_) => "pass a buffer".into(),
    };
    format!("this is {given_text}\nhelp: {help}")
}

pub fn is_float_literal(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Binary(binary) => is_float_literal(&binary.left) && is_float_literal(&binary.right),
        other => {
            matches!(as_literal(other), Some(Lit::Float(literal)) if literal.suffix().is_empty())
        }
    }
}
