//! Checks fills, copies and swaps.

use quote::ToTokens;
use syn::{Expr, Ident, Lit, Type};

use super::context::{Checked, Context};
use super::values::is_float_literal;
use crate::model::{Bounds, BufferId, Meaning, TypeCheck, Use, Work};
use crate::syntax::{Array, Part};
use crate::tokens::{as_literal, is_integer, primitive, scalar_of, text_of};

fn buffer_and_array<'a>(cx: &mut Context<'a>, name: &Ident) -> Option<(BufferId, &'a Array)> {
    let buffer = cx.buffer(name)?;
    Some((buffer, cx.buffers.get(buffer).array?))
}

pub fn check_part<'a>(
    cx: &mut Context<'a>,
    part: &'a Part,
) -> Option<(BufferId, &'a Array, Bounds)> {
    let (buffer, array) = buffer_and_array(cx, &part.buffer)?;
    let bounds = [&part.start, &part.end].map(|bound| bound.as_ref().map(|bound| cx.size(bound)));
    if array.image.is_some() && bounds != [None; 2] {
        cx.diagnostics
            .error(&part.buffer, format!("`{}` is an image, which has no ranges", part.buffer));
    }
    Some((buffer, array, bounds))
}

pub fn fill<'a>(cx: &mut Context<'a>, part: &'a Part, value: &'a Expr) -> Checked<'a> {
    let (buffer, Array { element, .. }, bounds) = check_part(cx, part)?;
    cx.note_write(buffer, &part.buffer, "`fill` writes it", "");
    cx.refuse_buffer(value);
    let meaning = match as_literal(value) {
        Some(Lit::Int(literal)) if literal.to_string() == "0" => Meaning::Zero(element),
        _ if scalar_of(element).is_some_and(|scalar| is_integer(scalar.rust_name())) => {
            Meaning::Integer(value)
        }
        _ if is_float_literal(value) && text_of(element).rsplit(' ').next() == Some("f16") => {
            Meaning::Literal(value)
        }
        _ => Meaning::Typed(value, element.to_token_stream()),
    };
    Some((vec![Use::write(buffer)], Work::Fill(bounds, cx.script.add_expression(value, meaning))))
}

pub fn copy<'a>(cx: &mut Context<'a>, from: &'a Part, to: &'a Part) -> Checked<'a> {
    let (source, target) = (check_part(cx, from), check_part(cx, to));
    let ((source, first, from_bounds), (target, second, to_bounds)) = source.zip(target)?;
    cx.note_read(source, &from.buffer);
    cx.note_write(target, &to.buffer, "`copy` writes it", "; the order is `copy(from, to)`");
    if first.image.is_some() && second.image.is_some() {
        same_kind(cx, (&from.buffer, first), (&to.buffer, second));
    }
    same_element(cx, (&from.buffer, &first.element), (&to.buffer, &second.element));
    if source == target && (from_bounds == [None; 2] || to_bounds == [None; 2]) {
        cx.diagnostics.error(&to.buffer, format!("this copies `{}` onto itself", to.buffer));
    }
    Some((vec![Use::read(source), Use::write(target)], Work::Copy(from_bounds, to_bounds)))
}

pub fn swap<'a>(cx: &mut Context<'a>, a: &'a Ident, b: &'a Ident) -> Checked<'a> {
    let (first, second) = (buffer_and_array(cx, a), buffer_and_array(cx, b));
    let ((x, first), (y, second)) = first.zip(second)?;
    if x == y {
        cx.diagnostics.error(b, format!("this swaps `{b}` with itself"));
        return None;
    }
    let is_written = cx.buffers.is_written(x) || cx.buffers.is_written(y);
    for (buffer, name) in [(x, a), (y, b)] {
        cx.note_write(buffer, name, "`swap` changes it", "");
        cx.buffers.set_written(buffer, is_written);
    }
    same_kind(cx, (a, first), (b, second));
    same_element(cx, (a, &first.element), (b, &second.element));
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

fn same_kind(cx: &mut Context, (a, first): (&Ident, &Array), (b, second): (&Ident, &Array)) {
    let kind = |array: &Array| array.image.map_or("a buffer".into(), |kind| format!("a {kind}"));
    if first.image != second.image {
        cx.diagnostics.error(b, format!("`{a}` is {}, but `{b}` is {}", kind(first), kind(second)));
    }
}

fn same_element<'a>(
    cx: &mut Context<'a>,
    (a, first): (&Ident, &'a Type),
    (b, second): (&Ident, &'a Type),
) {
    let (x, y) = (text_of(first), text_of(second));
    if x != y && primitive(first).is_some() && primitive(second).is_some() {
        cx.diagnostics.error(b, format!("`{a}` holds `{x}`, but `{b}` holds `{y}`"));
    } else if x != y {
        cx.types.check(TypeCheck::Same { first, second, span: b.span() });
    }
}
