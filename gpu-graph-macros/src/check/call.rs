//! Checks a kernel's call against its signature.

use gpu_graph_core::opencl_c::{Access, Data, Form, Signature, Space};
use quote::ToTokens;
use syn::{Expr, Ident, Type};

use super::catalogue::{Catalogue, describe};
use super::constants::known_integer;
use super::context::{Checked, Context};
use super::slot::Slot;
use super::values::{check_element, typed_value, unknown_value};
use crate::model::{BufferId, ExpressionId, Meaning, Operand, Use, Work};
use crate::syntax::{Argument, Launch};
use crate::tokens::as_borrowed_name;

pub fn launch<'a>(
    cx: &mut Context<'a>,
    catalogue: &mut Catalogue,
    launch: &'a Launch,
) -> Checked<'a> {
    let Some(callee) = catalogue.callee(launch, &mut cx.diagnostics) else {
        cx.diagnostics.assume_writes();
        return None;
    };
    let (global, local) = (cx.sizes(&launch.global), cx.sizes(&launch.local));
    let signature = callee.signature.as_deref();
    signature.into_iter().for_each(|signature| check_group(cx, launch, signature));
    let (mut uses, mut reads) = (Vec::new(), Vec::new());
    let arguments = launch.arguments.iter().enumerate().map(|(position, argument)| {
        let slot = signature
            .map(|signature| Slot { signature, parameter: &signature.parameters[position] });
        let expr = match argument {
            Argument::Local { keyword, element, count } => {
                return local_memory(cx, keyword, element, count, slot);
            }
            Argument::Other(expr) => expr,
        };
        let borrowed = as_borrowed_name(expr);
        let Some((buffer, (name, borrow))) =
            borrowed.and_then(|(name, _)| cx.scopes.buffer(name)).zip(borrowed)
        else {
            return Operand::Value(value(cx, expr, slot));
        };
        let fits = slot.is_none_or(|slot| check_buffer(cx, buffer, name, slot));
        if fits && borrow.is_none() && slot.is_some_and(|slot| is_needless(cx, buffer, slot)) {
            return Operand::Null;
        }
        let writes = !fits || is_write(cx, buffer, name, borrow, slot);
        if !fits {
            cx.diagnostics.assume_writes();
        }
        uses.push(Use { buffer, writes });
        reads.extend((!writes).then_some((buffer, name)));
        Operand::Buffer { may_load: slot.is_none_or(|slot| slot.parameter.may_load) }
    });
    let arguments = arguments.collect();
    // Reads come last, so that a kernel may read what it writes through another parameter.
    reads.into_iter().for_each(|(buffer, name)| cx.note_read(buffer, name));
    Some((uses, Work::Kernel { kernel: callee.kernel, global, local, arguments }))
}

fn check_group(cx: &mut Context, launch: &Launch, signature: &Signature) {
    let Some(required) = signature.required_group else { return };
    let given = |axis: usize| match launch.local.get(axis) {
        Some(size) => known_integer(cx.graph, size),
        None => (axis >= launch.global.len()).then_some(1),
    };
    if (0..3).any(|axis| given(axis).is_some_and(|size| size != required[axis] as i64)) {
        let sizes = if launch.local.is_empty() { &launch.global } else { &launch.local };
        let ([x, y, z], name) = (required, &signature.name);
        let help = if required[launch.global.len()..].iter().all(|&size| size == 1) {
            "leave the local size out, and that one is used"
        } else {
            "give it a global size for each of those dimensions"
        };
        let message = format!(
            "this contradicts the `reqd_work_group_size({x}, {y}, {z})` of `{name}`\nnote: {}\nhelp: {help}",
            describe(signature)
        );
        cx.diagnostics.error(quote::quote!(#(#sizes)*), message);
    }
}

fn local_memory<'a>(
    cx: &mut Context<'a>,
    keyword: &Ident,
    element: &'a Type,
    count: &'a Expr,
    slot: Option<Slot>,
) -> Operand<'a> {
    match slot.map(|slot| (slot, slot.parameter.form)) {
        Some((slot, Form::Pointer(Space::Local))) => {
            check_element(cx, element, "this holds", syn::spanned::Spanned::span(element), slot);
        }
        None | Some((_, Form::Unknown)) => {}
        Some((slot, _)) => cx.diagnostics.error(keyword, slot.mismatch("this is `__local` memory")),
    }
    Operand::Local(element, cx.size(count))
}

/// Whether it is the right kind of argument at all.
fn check_buffer(cx: &mut Context, buffer: BufferId, name: &Ident, slot: Slot) -> bool {
    let Some(array) = cx.buffers.get(buffer).array else { return true };
    let type_name = &slot.parameter.type_name;
    let problem = match (slot.parameter.form, array.image) {
        (Form::Unknown, _) => return true,
        (Form::Pointer(Space::Global | Space::Constant), None) => {
            check_element(cx, &array.element, &format!("`{name}` holds"), name.span(), slot);
            return true;
        }
        (Form::Pointer(Space::Local), _) => {
            format!("`{name}` is in global memory\nhelp: pass `local[T; n]`")
        }
        (Form::Value, None) if matches!(slot.parameter.data, Data::Number(n) if !n.scalar.is_float()) =>
        {
            format!("`{name}` is a buffer\nhelp: its length is `{name}.len()`")
        }
        (_, None) => format!("`{name}` is a buffer"),
        (Form::Image, Some(kind)) if kind.suits(type_name) => return true,
        (_, Some(kind)) => format!("`{name}` is a {kind}"),
    };
    cx.diagnostics.error(name, slot.mismatch(&problem));
    false
}

/// Whether the kernel would do the same without the buffer, so that it needs no edge.
fn is_needless(cx: &Context, buffer: BufferId, slot: Slot) -> bool {
    let is_pointer = matches!(slot.parameter.form, Form::Pointer(Space::Global | Space::Constant));
    is_pointer && (slot.parameter.is_unused || cx.buffers.is_always_empty(buffer))
}

/// `borrow` is the author's override: whether it is `&mut`.
fn is_write(
    cx: &mut Context,
    buffer: BufferId,
    name: &Ident,
    borrow: Option<bool>,
    slot: Option<Slot>,
) -> bool {
    let kernel = slot.map_or("the kernel".into(), |slot| format!("`{}`", slot.signature.name));
    let note = slot.map(|slot| format!("\nnote: {}", describe(slot.signature))).unwrap_or_default();
    let trust = format!(", or pass `&{name}` if you know that it is only read");
    let (how, remedy) = match (borrow, slot.map(|slot| &slot.parameter.access)) {
        (Some(false), Some(Access::Writes(at))) => {
            cx.diagnostics.error(
                name,
                format!(
                    "`&{name}` says that it is only read, but {kernel} writes it at {at}{note}"
                ),
            );
            cx.buffers.set_written(buffer, true);
            return true;
        }
        (Some(false), _) | (None, Some(Access::Reads)) => return false,
        (Some(true), _) => ("it is passed as `&mut`".into(), ""),
        (None, Some(Access::Writes(at))) => (format!("{kernel} writes it at {at}{note}"), ""),
        (None, Some(Access::MayWrite(_))) if slot.is_some_and(|it| it.signature.is_prototype) => (
            format!("{kernel} may write it, as its prototype does not say `const`{note}"),
            ", or make the pointer `const` in `declares`",
        ),
        (None, Some(Access::MayWrite(at))) => {
            (format!("{kernel} may write it, as the pointer escapes at {at}{note}"), &*trust)
        }
        (None, None) => ("the kernel could not be read, so it may write it".into(), &*trust),
    };
    cx.note_write(buffer, name, &how, remedy);
    true
}

fn value<'a>(cx: &mut Context<'a>, expr: &'a Expr, slot: Option<Slot>) -> ExpressionId {
    let problem = match (slot.map(|slot| slot.parameter.form), as_borrowed_name(expr)) {
        (Some(Form::Pointer(Space::Local)), _) => {
            "this is a value\nhelp: pass `local[T; n]`".into()
        }
        (Some(Form::Pointer(_) | Form::Image), Some((name, _)))
            if cx.scopes.lookup(name).is_none() =>
        {
            cx.buffer(name);
            return cx.script.add_expression(expr, Meaning::Unknown(expr));
        }
        (Some(Form::Pointer(_) | Form::Image), Some((name, _))) => cx.why_no_buffer(name),
        (Some(Form::Pointer(_) | Form::Image), None) => {
            "this is not the name of a whole buffer or image".into()
        }
        _ => {
            let meaning = match slot {
                Some(slot) => typed_value(cx, expr, slot),
                None => unknown_value(expr),
            };
            return cx.script.add_expression(expr, meaning);
        }
    };
    cx.diagnostics.assume_writes();
    cx.diagnostics.error(
        expr.to_token_stream(),
        slot.map(|slot| slot.mismatch(&problem)).unwrap_or_default(),
    );
    cx.script.add_expression(expr, Meaning::Unknown(expr))
}
