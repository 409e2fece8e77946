//! Checks a kernel's call against its signature.

use gpu_graph_core::opencl_c::{Access, Data, Element, Form, Parameter, Signature, Space};
use proc_macro2::Span;
use quote::ToTokens;
use syn::{Expr, Ident, Type};

use super::Checker;
use super::constants::known_integer;
use super::programs::describe;
use crate::model::{Meaning, Operand, TypeCheck, Work};
use crate::syntax::{Argument, Launch};
use crate::tokens::{as_borrowed_name, scalar_of, text_of};

/// One parameter of the kernel that is called.
#[derive(Clone, Copy)]
pub struct Slot<'s> {
    pub signature: &'s Signature,
    pub parameter: &'s Parameter,
}

impl Slot<'_> {
    pub fn takes(&self) -> String {
        let position =
            self.signature.parameters.iter().position(|p| std::ptr::eq(p, self.parameter));
        let (kernel, declaration) = (&self.signature.name, &self.parameter.declaration);
        format!("argument {} of `{kernel}` is `{declaration}`", position.unwrap_or(0) + 1)
    }

    pub fn mismatch(&self, problem: &str) -> String {
        format!("{}, but {problem}\nnote: {}", self.takes(), describe(self.signature))
    }
}

impl<'a> Checker<'a> {
    /// Returns the stage's uses and its work, unless the kernel cannot be found.
    pub(super) fn launch(&mut self, launch: &'a Launch) -> Option<(Vec<(usize, bool)>, Work<'a>)> {
        let callee = self.callee(launch);
        self.has_unknown_writes |= callee.is_none();
        let (callee, global, local) =
            (callee?, self.sizes(&launch.global), self.sizes(&launch.local));
        let signature = callee.signature.as_deref();
        signature.into_iter().for_each(|signature| self.check_group(launch, signature));
        let (mut uses, mut reads) = (Vec::new(), Vec::new());
        let arguments = launch.arguments.iter().enumerate().map(|(position, argument)| {
            let slot = signature
                .map(|signature| Slot { signature, parameter: &signature.parameters[position] });
            let expr = match argument {
                Argument::Local { keyword, element, count } => {
                    return self.local(keyword, element, count, slot);
                }
                Argument::Other(expr) => expr,
            };
            let borrowed = as_borrowed_name(expr);
            let Some((buffer, (name, borrow))) =
                borrowed.and_then(|(name, _)| self.find_buffer(name)).zip(borrowed)
            else {
                return Operand::Value(self.value(expr, slot));
            };
            let fits = slot.is_none_or(|slot| self.check_buffer(buffer, name, slot));
            let writes = !fits || self.writes(buffer, name, borrow, slot);
            self.has_unknown_writes |= !fits;
            uses.push((buffer, writes));
            reads.extend((!writes).then_some((buffer, name)));
            Operand::Buffer
        });
        let arguments = arguments.collect();
        // Reads come last, so that a kernel may read what it writes through another parameter.
        reads.into_iter().for_each(|(buffer, name)| self.note_read(buffer, name));
        Some((uses, Work::Kernel { kernel: callee.kernel, global, local, arguments }))
    }

    fn check_group(&mut self, launch: &Launch, signature: &Signature) {
        let Some(required) = signature.required_group else { return };
        let given = |axis: usize| match launch.local.get(axis) {
            Some(size) => known_integer(self.graph, size),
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
            self.error(quote::quote!(#(#sizes)*), message);
        }
    }

    fn local(
        &mut self,
        keyword: &Ident,
        element: &'a Type,
        count: &'a Expr,
        slot: Option<Slot>,
    ) -> Operand<'a> {
        match slot.map(|slot| (slot, slot.parameter.form)) {
            Some((slot, Form::Pointer(Space::Local))) => {
                self.check_element(
                    element,
                    "this holds",
                    syn::spanned::Spanned::span(element),
                    slot,
                );
            }
            None | Some((_, Form::Unknown)) => {}
            Some((slot, _)) => self.error(keyword, slot.mismatch("this is `__local` memory")),
        }
        Operand::Local(element, self.size(count))
    }

    /// Whether it is the right kind of argument at all.
    fn check_buffer(&mut self, buffer: usize, name: &Ident, slot: Slot) -> bool {
        let Some(array) = self.model.buffers[buffer].array else { return true };
        let type_name = &slot.parameter.type_name;
        let problem = match (slot.parameter.form, array.dimensions) {
            (Form::Unknown, _) => return true,
            (Form::Pointer(Space::Global | Space::Constant), 1) => {
                self.check_element(&array.element, &format!("`{name}` holds"), name.span(), slot);
                return true;
            }
            (Form::Pointer(Space::Local), _) => {
                format!("`{name}` is in global memory\nhelp: pass `local[T; n]`")
            }
            (Form::Value, 1) if matches!(slot.parameter.data, Data::Number(n) if !n.scalar.is_float()) =>
            {
                format!("`{name}` is a buffer\nhelp: its length is `{name}.len()`")
            }
            (_, 1) => format!("`{name}` is a buffer"),
            (Form::Image, n)
                if !type_name.ends_with("_t")
                    || !type_name.starts_with("image")
                    || *type_name == format!("image{n}d_t") =>
            {
                return true;
            }
            (_, dimensions) => format!("`{name}` is a {dimensions}D image"),
        };
        self.error(name, slot.mismatch(&problem));
        false
    }

    /// `subject` leads up to the type, as in "`x` holds".
    pub(super) fn check_element(&mut self, ty: &'a Type, subject: &str, span: Span, slot: Slot) {
        let (data, text) = (slot.parameter.data, text_of(ty));
        let Some(size) = data.size() else { return };
        let meaning = match data {
            Data::Number(number) if number.to_string() != slot.parameter.type_name => {
                format!(", of `{number}`")
            }
            Data::Record(_) => format!(", of {size} bytes on the device"),
            _ => String::new(),
        };
        let (takes, signature) = (slot.takes(), describe(slot.signature));
        let message = format!("{takes}{meaning}, but {subject} `{text}`");
        match scalar_of(ty) {
            Some(scalar) if Element { size: scalar.size(), scalar: Some(scalar) }.fits(data) => {}
            Some(_) => self.error_at(span, format!("{message}\nnote: {signature}")),
            None if self.checked_types.insert(format!("{text} {data:?}")) => {
                self.model.type_checks.push(TypeCheck::Fits { ty, data, message, signature, span });
            }
            None => {}
        }
    }

    /// `borrow` is the author's override: whether it is `&mut`.
    fn writes(
        &mut self,
        buffer: usize,
        name: &Ident,
        borrow: Option<bool>,
        slot: Option<Slot>,
    ) -> bool {
        let kernel = slot.map_or("the kernel".into(), |slot| format!("`{}`", slot.signature.name));
        let note =
            slot.map(|slot| format!("\nnote: {}", describe(slot.signature))).unwrap_or_default();
        let trust = format!(", or pass `&{name}` if you know that it is only read");
        let (how, remedy) = match (borrow, slot.map(|slot| &slot.parameter.access)) {
            (Some(false), Some(Access::Writes(at))) => {
                self.error(
                    name,
                    format!(
                        "`&{name}` says that it is only read, but {kernel} writes it at {at}{note}"
                    ),
                );
                self.lives[buffer].is_written = true;
                return true;
            }
            (Some(false), _) | (None, Some(Access::Reads)) => return false,
            (Some(true), _) => ("it is passed as `&mut`".into(), ""),
            (None, Some(Access::Writes(at))) => (format!("{kernel} writes it at {at}{note}"), ""),
            (None, Some(Access::MayWrite(at))) => {
                (format!("{kernel} may write it, as the pointer escapes at {at}{note}"), &*trust)
            }
            (None, None) => ("the kernel could not be read, so it may write it".into(), &*trust),
        };
        self.note_write(buffer, name, &how, remedy);
        true
    }

    fn value(&mut self, expr: &'a Expr, slot: Option<Slot>) -> usize {
        let problem = match (slot.map(|slot| slot.parameter.form), as_borrowed_name(expr)) {
            (Some(Form::Pointer(Space::Local)), _) => {
                "this is a value\nhelp: pass `local[T; n]`".into()
            }
            (Some(Form::Pointer(_) | Form::Image), Some((name, _)))
                if self.lookup(name).is_none() =>
            {
                self.buffer(name);
                return 0;
            }
            (Some(Form::Pointer(_) | Form::Image), Some((name, _))) => self.why_no_buffer(name),
            (Some(Form::Pointer(_) | Form::Image), None) => {
                "this is not the name of a whole buffer or image".into()
            }
            _ => {
                let meaning = match slot {
                    Some(slot) => self.typed_value(expr, slot),
                    None => self.unknown_value(expr),
                };
                return self.expression(expr, meaning);
            }
        };
        self.has_unknown_writes = true;
        self.error(
            expr.to_token_stream(),
            slot.map(|slot| slot.mismatch(&problem)).unwrap_or_default(),
        );
        self.expression(expr, Meaning::Unknown(expr))
    }
}
