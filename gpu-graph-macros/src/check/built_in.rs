//! Checks fills, copies and swaps.

use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Expr, Ident, Lit, Type};

use super::context::{Checked, Context};
use super::parts;
use super::values::{is_float_literal, unknown_value};
use crate::model::{Bounds, BufferId, Meaning, TypeCheck, Use, Work};
use crate::syntax::{Array, Part};
use crate::tokens::{as_literal, is_integer, primitive, scalar_of, text_of};

/// The buffers of a built-in stage, each with its range.
pub fn check_parts<'a>(cx: &mut Context<'a>, all: &[&'a Part]) -> Option<Vec<(BufferId, Bounds)>> {
    let found: Vec<_> = all.iter().map(|part| parts::find(cx, part)).collect();
    for part in all.iter().filter(|part| part.is_cast) {
        cx.diagnostics.error(&part.written, "only a kernel or a subgraph takes a buffer `as _`");
    }
    let found = found
        .into_iter()
        .zip(all)
        .map(|(buffer, part)| buffer.map(|buffer| (buffer, parts::bounds(cx, part, buffer))));
    found.collect::<Vec<_>>().into_iter().collect()
}

pub fn fill<'a>(cx: &mut Context<'a>, part: &'a Part, value: &'a Expr) -> Checked<'a> {
    let (buffer, bounds) = check_parts(cx, &[part])?[0];
    cx.note_write(buffer, &part.base, "`fill` writes it", "");
    cx.refuse_buffer(value);
    let meaning =
        match (cx.buffers.get(buffer).array.map(|array| &array.element), as_literal(value)) {
            // Each pass checks a literal against the element of the pick, which may be an `f16`.
            (None, None)
                if !is_float_literal(value)
                    && let Some(pick) = cx.buffers.get(buffer).pick() =>
            {
                Meaning::Element(value, pick)
            }
            (None, _) => unknown_value(value),
            (Some(element), Some(Lit::Int(literal))) if literal.to_string() == "0" => {
                Meaning::Zero(element)
            }
            (Some(element), _)
                if scalar_of(element).is_some_and(|it| is_integer(it.rust_name())) =>
            {
                Meaning::Integer(value)
            }
            (Some(element), _)
                if is_float_literal(value)
                    && text_of(element).rsplit(' ').next() == Some("f16") =>
            {
                Meaning::Literal(value)
            }
            (Some(element), _) => Meaning::Typed(value, element.to_token_stream()),
        };
    Some((vec![Use::write(buffer)], Work::Fill(bounds, cx.script.add_expression(value, meaning))))
}

pub fn copy<'a>(cx: &mut Context<'a>, from: &'a Part, to: &'a Part) -> Checked<'a> {
    let [(source, from_bounds), (target, to_bounds)] = check_parts(cx, &[from, to])?[..] else {
        return None;
    };
    cx.note_read(source, &from.base);
    cx.note_write(target, &to.base, "`copy` writes it", "; the order is `copy(from, to)`");
    if let Some((first, second)) = cx.buffers.get(source).array.zip(cx.buffers.get(target).array) {
        if first.image.is_some() && second.image.is_some() {
            same_kind(cx, (&from.base, first), (&to.base, second));
        }
        same_element(cx, (&from.base, &first.element), (&to.base, &second.element));
    }
    if source == target && (from_bounds == [None; 2] || to_bounds == [None; 2]) {
        cx.diagnostics.error(&to.base, format!("this copies `{}` onto itself", text_of(&to.base)));
    }
    Some((vec![Use::read(source), Use::write(target)], Work::Copy(from_bounds, to_bounds)))
}

pub fn swap<'a>(cx: &mut Context<'a>, a: &'a Part, b: &'a Part) -> Checked<'a> {
    let [(x, _), (y, _)] = check_parts(cx, &[a, b])?[..] else { return None };
    let (a, b) = (&a.base, &b.base);
    if x == y {
        cx.diagnostics.error(b, format!("this swaps `{}` with itself", text_of(b)));
        return None;
    }
    let is_written = cx.buffers.is_written(x) || cx.buffers.is_written(y);
    for (buffer, place) in [(x, a), (y, b)] {
        cx.note_write(buffer, place, "`swap` changes it", "");
        cx.buffers.set_written(buffer, is_written);
    }
    if let Some((first, second)) = cx.buffers.get(x).array.zip(cx.buffers.get(y).array) {
        same_kind(cx, (a, first), (b, second));
        same_element(cx, (a, &first.element), (b, &second.element));
    }
    Some((vec![Use::write(x), Use::write(y)], Work::Swap))
}

/// Compares a result that has no size with the `let` that gives it one.
pub fn check_result_type<'a>(
    cx: &mut Context<'a>,
    result: BufferId,
    name: &Ident,
    array: &'a Array,
) {
    if let Some(declared) = cx.buffers.get(result).array {
        same_kind(cx, (name, declared), (name, array));
        same_element(cx, (name, &declared.element), (name, &array.element));
    }
}

fn same_kind(
    cx: &mut Context,
    (a, first): (&dyn ToTokens, &Array),
    (b, second): (&dyn ToTokens, &Array),
) {
    let kind = |array: &Array| array.image.map_or("a buffer".into(), |kind| format!("a {kind}"));
    if first.image != second.image {
        cx.diagnostics.error(
            b,
            format!(
                "`{}` is {}, but `{}` is {}",
                text_of(a),
                kind(first),
                text_of(b),
                kind(second)
            ),
        );
    }
}

fn same_element<'a>(
    cx: &mut Context<'a>,
    (a, first): (&dyn ToTokens, &'a Type),
    (b, second): (&dyn ToTokens, &'a Type),
) {
    let (x, y) = (text_of(first), text_of(second));
    if x != y && primitive(first).is_some() && primitive(second).is_some() {
        cx.diagnostics
            .error(b, format!("`{}` holds `{x}`, but `{}` holds `{y}`", text_of(a), text_of(b)));
    } else if x != y {
        cx.types.check(TypeCheck::Same { first, second, span: b.span() });
    }
}
