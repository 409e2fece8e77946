//! Checks a kernel's call against its signature.

use gpu_graph_core::opencl_c::{BufferEffect, Data, Form, Signature, Space};
use syn::{Expr, Ident, Type};

use super::catalogue::{Catalogue, describe};
use super::constants::known_integer;
use super::context::{Checked, Context};
use super::parts;
use super::slot::Slot;
use super::values::{check_element, expect_elements, typed_value, unknown_value};
use crate::model::{BufferId, Demand, Operand, Use, Work};
use crate::syntax::{Argument, Launch, Part, Whole};
use crate::tokens::text_of;

pub fn launch<'a>(
    cx: &mut Context<'a>,
    catalogue: &mut Catalogue,
    launch: &'a Launch,
) -> Checked<'a> {
    let Some(callee) = catalogue.callee(launch, &mut cx.diagnostics) else {
        cx.diagnostics.assume_writes();
        return None;
    };
    let signature = callee.signature.as_deref();
    let slot = |position: usize| {
        signature.map(|it| Slot { signature: it, parameter: &it.parameters[position] })
    };
    let buffers = launch.arguments.iter().enumerate().map(|(position, argument)| match argument {
        Argument::Other(part) if is_buffer(cx, part, slot(position)) => Some(parts::find(cx, part)),
        _ => None,
    });
    let buffers: Vec<_> = buffers.collect();
    let mut origin: Vec<_> =
        launch.origin.iter().map(|it| it.as_ref().map(|it| cx.size(it))).collect();
    if origin.iter().all(Option::is_none) {
        origin.clear();
    }
    let (global, local) = (cx.sizes(&launch.global), cx.sizes(&launch.local));
    signature.into_iter().for_each(|signature| check_group(cx, launch, signature));
    let (mut uses, mut reads) = (Vec::new(), Vec::new());
    let arguments = launch.arguments.iter().zip(buffers).enumerate().map(|(position, pair)| {
        let (slot, part, buffer) = match pair {
            (Argument::Local { keyword, element, count }, _) => {
                return local_memory(cx, keyword, element, count, slot(position));
            }
            (Argument::Other(part), None) => return no_buffer(cx, part, slot(position)),
            (Argument::Other(_), Some(None)) => return Operand::Null,
            (Argument::Other(part), Some(Some(buffer))) => (slot(position), part, buffer),
        };
        let bounds = parts::bounds(cx, part, buffer);
        let fits = slot.is_none_or(|slot| check_argument(cx, buffer, part, slot));
        let is_plain = part.borrow.is_none() && !part.has_range() && cx.pick(buffer).is_none();
        if fits && is_plain && slot.is_some_and(|slot| is_needless(cx, buffer, slot)) {
            return Operand::Null;
        }
        let writes = !fits || is_write(cx, buffer, &part.base, part.borrow, slot);
        if !fits {
            cx.diagnostics.assume_writes();
        }
        uses.push(Use { buffer, writes });
        reads.extend((!writes).then_some((buffer, &part.base)));
        let may_load = slot.is_none_or(|slot| slot.parameter.may_load);
        if writes && may_load && part.has_range() {
            // It starts at zero then, which takes a life of its own.
            cx.buffers.pin(buffer);
        }
        Operand::Buffer { may_load, bounds, is_cast: is_cast(part) }
    });
    let arguments = arguments.collect();
    // Reads come last, so that a kernel may read what it writes through another parameter.
    reads.into_iter().for_each(|(buffer, place)| cx.note_read(buffer, place));
    Some((uses, Work::Kernel { kernel: callee.kernel, origin, global, local, arguments }))
}

/// A member of a group may be a value too. Where the parameter does not tell, a borrow does.
fn is_buffer(cx: &Context, part: &Part, slot: Option<Slot>) -> bool {
    let is_wanted = match slot.map_or(Form::Unknown, |slot| slot.parameter.form) {
        Form::Pointer(Space::Global | Space::Constant) | Form::Image => true,
        Form::Unknown => part.borrow.is_some() || part.has_range() || part.is_cast,
        Form::Pointer(Space::Local) | Form::Value | Form::Sampler => false,
    };
    let is_compound = !part.whole.inner().is_empty();
    parts::is_named_buffer(cx, part)
        || (is_wanted && (is_compound || parts::may_be_buffer(cx, part)))
}

/// Whether any of its arms is.
fn is_cast(part: &Part) -> bool {
    part.is_cast || part.whole.inner().iter().any(is_cast)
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
            check_element(
                cx,
                element,
                "this holds",
                syn::spanned::Spanned::span(element),
                slot,
                "",
            );
        }
        None | Some((_, Form::Unknown)) => {}
        Some((slot, _)) => cx.diagnostics.error(keyword, slot.mismatch("this is `__local` memory")),
    }
    Operand::Local(element, cx.size(count))
}

/// Whether it is the right kind of argument at all.
fn check_argument(cx: &mut Context, buffer: BufferId, part: &Part, slot: Slot) -> bool {
    match slot.parameter.form {
        Form::Pointer(_) => {
            cx.demand(buffer, Demand::Buffer, &part.base);
            if cx.pick(buffer).is_some() && !part.is_cast && slot.parameter.data.size().is_some() {
                let demand = Demand::Element(expect_elements(cx, slot));
                cx.demand(buffer, demand, &part.base);
            }
        }
        Form::Image => cx.demand(buffer, Demand::Image, &part.base),
        Form::Value | Form::Sampler | Form::Unknown => {}
    }
    check_names(cx, part, false, slot)
}

/// Checks each buffer that the part, or an arm of it, names.
fn check_names(cx: &mut Context, part: &Part, is_cast: bool, slot: Slot) -> bool {
    let is_cast = is_cast || part.is_cast;
    match &part.whole {
        Whole::Name(name) if let Some(buffer) = cx.scopes.buffer(name) => {
            check_buffer(cx, buffer, name, is_cast, slot)
        }
        other => other.inner().iter().all(|arm| check_names(cx, arm, is_cast, slot)),
    }
}

fn check_buffer(
    cx: &mut Context,
    buffer: BufferId,
    name: &Ident,
    is_cast: bool,
    slot: Slot,
) -> bool {
    let Some(array) = cx.buffers.get(buffer).array else { return true };
    let type_name = &slot.parameter.type_name;
    let problem = match (slot.parameter.form, array.image) {
        (Form::Unknown, _) => return true,
        (Form::Pointer(Space::Global | Space::Constant), None) => {
            if !is_cast {
                let help = format!("\nhelp: to pass its bytes as they are, write `{name} as _`");
                check_element(
                    cx,
                    &array.element,
                    &format!("`{name}` holds"),
                    name.span(),
                    slot,
                    &help,
                );
            }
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
    place: &Expr,
    borrow: Option<bool>,
    slot: Option<Slot>,
) -> bool {
    let name = text_of(place);
    let kernel = slot.map_or("the kernel".into(), |slot| format!("`{}`", slot.signature.name));
    let note = slot.map(|slot| format!("\nnote: {}", describe(slot.signature))).unwrap_or_default();
    let trust = format!(", or pass `&{name}` if you know that it is only read");
    let (how, remedy) = match (borrow, slot.map(|slot| &slot.parameter.access)) {
        (Some(false), Some(BufferEffect::Writes(at))) => {
            cx.diagnostics.error(
                place,
                format!(
                    "`&{name}` says that it is only read, but {kernel} writes it at {at}{note}"
                ),
            );
            cx.diagnostics.assume_writes();
            return true;
        }
        (Some(false), _) | (None, Some(BufferEffect::Reads)) => return false,
        (Some(true), _) => ("it is passed as `&mut`".into(), ""),
        (None, Some(BufferEffect::Writes(at))) => (format!("{kernel} writes it at {at}{note}"), ""),
        (None, Some(BufferEffect::MayWrite(_)))
            if slot.is_some_and(|it| it.signature.is_prototype) =>
        {
            (
                format!("{kernel} may write it, as its prototype does not say `const`{note}"),
                ", or make the pointer `const` in `declares`",
            )
        }
        (None, Some(BufferEffect::MayWrite(at))) => {
            (format!("{kernel} may write it, as the pointer escapes at {at}{note}"), &*trust)
        }
        (None, None) => ("the kernel could not be read, so it may write it".into(), &*trust),
    };
    cx.note_write(buffer, place, &how, remedy);
    true
}

/// For an argument that names no buffer.
fn no_buffer<'a>(cx: &mut Context<'a>, part: &'a Part, slot: Option<Slot>) -> Operand<'a> {
    let (expr, form) = (&part.written, slot.map_or(Form::Unknown, |slot| slot.parameter.form));
    let problem = match (form, &part.whole) {
        (Form::Pointer(Space::Local), _) => "this is a value\nhelp: pass `local[T; n]`".into(),
        (Form::Pointer(_) | Form::Unknown, Whole::Null) => return Operand::Null,
        (Form::Image, Whole::Null) => {
            "OpenCL has no null image\nhelp: pass one of a single pixel".into()
        }
        (Form::Pointer(_) | Form::Image, Whole::Name(name)) if cx.scopes.lookup(name).is_none() => {
            cx.buffer(name);
            return Operand::Null;
        }
        (Form::Pointer(_) | Form::Image, Whole::Name(name)) => cx.why_no_buffer(name),
        (Form::Pointer(_) | Form::Image, _) => {
            format!("this is no buffer or image\nhelp: {}", parts::why_not(cx, &part.base))
        }
        _ => {
            let meaning = match slot {
                Some(slot) => typed_value(cx, expr, slot),
                None => unknown_value(expr),
            };
            return Operand::Value(cx.script.add_expression(expr, meaning));
        }
    };
    cx.diagnostics.assume_writes();
    cx.diagnostics.error(expr, slot.map(|slot| slot.mismatch(&problem)).unwrap_or_default());
    Operand::Null
}
