//! Rewrites integer arithmetic so that it mixes types and never wraps.
//!
//! Each operand becomes an `Exact`, on which every operator returns a `Result`. Anything that is
//! not listed here, such as a call or an index, is one operand and stays ordinary Rust.

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote};
use syn::{BinOp, Expr, ExprLit, Lit, UnOp};

use crate::tokens::{bare, is_integer, primitive};

/// What is known about the operands.
#[derive(Clone, Copy)]
enum Operands {
    Integers,
    Any,
}

/// For an expression that must be an integer.
pub fn integer(expr: &Expr) -> TokenStream {
    rewrite(expr, Operands::Integers)
}

/// For one of any type.
pub fn any(expr: &Expr) -> TokenStream {
    rewrite(expr, Operands::Any)
}

pub fn condition(expr: &Expr) -> TokenStream {
    use BinOp::{And, Eq, Ge, Gt, Le, Lt, Ne, Or};
    match bare(expr) {
        Expr::Binary(binary) => {
            let sides = [&binary.left, &binary.right];
            let [left, right] = match binary.op {
                And(_) | Or(_) => sides.map(|side| condition(side)).map(|side| quote!((#side))),
                Eq(_) | Ne(_) | Lt(_) | Le(_) | Gt(_) | Ge(_) => {
                    sides.map(|side| operand(side, Operands::Any))
                }
                _ => return binary.to_token_stream(),
            };
            let operator = binary.op;
            quote!(#left #operator #right)
        }
        Expr::Unary(unary) if matches!(unary.op, UnOp::Not(_)) => {
            let inner = condition(&unary.expr);
            quote!(!(#inner))
        }
        other => other.to_token_stream(),
    }
}

fn operand(expr: &Expr, operands: Operands) -> TokenStream {
    let inner = rewrite(expr, operands);
    match operands {
        _ if exact_literal(expr).is_some() => inner,
        Operands::Integers => quote!(__g::Integer::exact(#inner)?),
        Operands::Any => quote!(__g::Lift::of(&(#inner)).lift()?),
    }
}

fn exact_literal(expr: &Expr) -> Option<Literal> {
    match bare(expr) {
        Expr::Lit(ExprLit { lit: Lit::Int(literal), .. }) if literal.suffix().is_empty() => {
            literal.base10_parse().ok().map(Literal::i128_unsuffixed)
        }
        _ => None,
    }
}

fn is_arithmetic(expr: &Expr) -> bool {
    use BinOp::{Add, BitAnd, BitOr, BitXor, Div, Mul, Rem, Shl, Shr, Sub};
    match bare(expr) {
        Expr::Binary(binary) => matches!(
            binary.op,
            Add(_)
                | Sub(_)
                | Mul(_)
                | Div(_)
                | Rem(_)
                | Shl(_)
                | Shr(_)
                | BitAnd(_)
                | BitOr(_)
                | BitXor(_)
        ),
        Expr::MethodCall(call) => matches!(
            (call.method.to_string().as_str(), call.args.len()),
            ("next_multiple_of" | "div_ceil" | "pow" | "min" | "max", 1) | ("next_power_of_two", 0)
        ),
        _ => false,
    }
}

fn rewrite(expr: &Expr, operands: Operands) -> TokenStream {
    if let Some(literal) = exact_literal(expr) {
        return quote!(__g::Exact(#literal));
    }
    match bare(expr) {
        Expr::Binary(binary) if is_arithmetic(expr) => {
            let (left, right, operator) =
                (operand(&binary.left, operands), operand(&binary.right, operands), binary.op);
            quote!(#left #operator #right)
        }
        Expr::MethodCall(call) if is_arithmetic(expr) => {
            let (receiver, method) = (operand(&call.receiver, operands), &call.method);
            let arguments = call.args.iter().map(|argument| operand(argument, operands));
            quote!(#receiver.#method(#(#arguments),*))
        }
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
            let inner = operand(&unary.expr, operands);
            quote!(-#inner)
        }
        Expr::Cast(cast)
            if is_arithmetic(&cast.expr)
                && primitive(&cast.ty).is_some_and(|ty| is_integer(&ty)) =>
        {
            let (inner, ty) = (operand(&cast.expr, Operands::Any), &cast.ty);
            quote!((#inner.narrow::<#ty>()? as #ty))
        }
        other => other.to_token_stream(),
    }
}
