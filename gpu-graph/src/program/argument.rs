//! What a call can pass, and whether a parameter takes it.

use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use gpu_graph_core::hazards::Access;
use gpu_graph_core::opencl_c::{Element, Form, Space};

use crate::compile::Parameter;
use crate::record::Value;
use crate::region::Region;
use crate::schedule::Handle;
use crate::types::{Pixel, Sampler, scalar_of};
use crate::{Buffer, BufferSlice, BufferSliceMut, Image};

/// What [`Call::arg`](crate::Call::arg) takes.
///
/// | Parameter | Argument |
/// |---|---|
/// | `__global` or `__constant` pointer | `&Buffer<T>`, `&mut Buffer<T>`, [`BufferSlice`] or [`BufferSliceMut`] |
/// | An image | `&Image` or `&mut Image` |
/// | An integer type | Any integer that is in its range |
/// | `float`, `double`, `half` | `f32`, `f64`, [`f16`](struct@crate::types::f16) |
/// | A vector or a struct | Any [`Pod`] type of its size |
/// | `sampler_t` | A [`Sampler`] |
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take `{Self}`",
    note = "pass a buffer or an image as `&x` or `&mut x`; a value must be `Pod`, or a `Sampler`"
)]
pub trait Argument {
    #[doc(hidden)]
    fn into_given(self) -> Untyped;
}

/// An argument without its type. Nothing outside the crate can make one, which seals [`Argument`].
#[derive(Debug)]
pub struct Untyped(pub(super) ArgumentKind);

#[derive(Debug)]
pub(super) enum ArgumentKind {
    Memory(MemoryArgument),
    Null,
    Value(Value),
    /// With the number of elements.
    Local(Element, usize),
}

/// A buffer or an image.
#[derive(Debug)]
pub(super) struct MemoryArgument {
    pub handle: Arc<Handle>,
    pub access: Access,
    /// The bytes of a slice.
    pub part: Option<Range<usize>>,
    /// Missing if it is to be whatever the kernel points to.
    pub element: Option<Element>,
}

pub(super) fn element_of<T: Pod>() -> Element {
    Element { size: size_of::<T>(), scalar: scalar_of::<T>() }
}

fn memory<T: Pod>(handle: &Arc<Handle>, access: Access) -> Untyped {
    Untyped(ArgumentKind::Memory(MemoryArgument::whole::<T>(handle, access)))
}

fn part<T: Pod>(region: Region, access: Access) -> Untyped {
    let whole = MemoryArgument::whole::<T>(region.handle, access);
    Untyped(ArgumentKind::Memory(MemoryArgument { part: Some(region.bytes()), ..whole }))
}

impl MemoryArgument {
    fn whole<T: Pod>(handle: &Arc<Handle>, access: Access) -> Self {
        Self { handle: handle.clone(), access, part: None, element: Some(element_of::<T>()) }
    }

    pub fn bytes(&self) -> Range<usize> {
        self.part.clone().unwrap_or(0..self.handle.shape.bytes())
    }
}

impl<T: Pod> Argument for &Buffer<T> {
    fn into_given(self) -> Untyped {
        memory::<T>(&self.handle, Access::Read)
    }
}

impl<T: Pod> Argument for &mut Buffer<T> {
    fn into_given(self) -> Untyped {
        memory::<T>(&self.handle, Access::Write)
    }
}

impl<T: Pod> Argument for BufferSlice<'_, T> {
    fn into_given(self) -> Untyped {
        part::<T>(self.region, Access::Read)
    }
}

impl<T: Pod> Argument for BufferSliceMut<'_, T> {
    fn into_given(self) -> Untyped {
        part::<T>(self.region, Access::Write)
    }
}

impl<P: Pixel, const N: usize, A> Argument for &Image<P, N, A> {
    fn into_given(self) -> Untyped {
        memory::<P>(&self.handle, Access::Read)
    }
}

impl<P: Pixel, const N: usize, A> Argument for &mut Image<P, N, A> {
    fn into_given(self) -> Untyped {
        memory::<P>(&self.handle, Access::Write)
    }
}

impl Argument for Sampler {
    fn into_given(self) -> Untyped {
        Untyped(ArgumentKind::Value(Value::Sampler(self)))
    }
}

#[diagnostic::do_not_recommend]
impl<T: Pod> Argument for T {
    #[inline]
    fn into_given(self) -> Untyped {
        Untyped(ArgumentKind::Value(
            as_integer(&self).map_or_else(|| Value::data(self), Value::Integer),
        ))
    }
}

#[inline]
fn as_integer(value: &dyn Any) -> Option<i128> {
    macro_rules! any_of {
        ($($ty:ty)*) => { None$(.or_else(|| value.downcast_ref::<$ty>().map(|&it| it as i128)))* };
    }
    any_of!(i8 u8 i16 u16 i32 u32 i64 u64 isize usize)
}

impl ArgumentKind {
    /// Whether it is the right kind of argument, and of the right elements. Whether a value has the
    /// right type shows when it is encoded.
    #[inline]
    pub fn suits(&self, parameter: &Parameter) -> bool {
        let is_pointer = matches!(parameter.form, Form::Pointer(Space::Global | Space::Constant));
        match self {
            Self::Memory(MemoryArgument { handle, element, .. }) => match handle.shape.image {
                Some(image) => parameter.takes_image(image.kind),
                None => is_pointer && element.is_none_or(|element| element.fits(parameter.data)),
            },
            Self::Null => is_pointer,
            Self::Value(Value::Sampler(_)) => parameter.form == Form::Sampler,
            Self::Value(_) => parameter.form == Form::Value,
            Self::Local(element, _) => {
                parameter.form == Form::Pointer(Space::Local) && element.fits(parameter.data)
            }
        }
    }

    /// What to write instead, where that is likely to be the mistake.
    pub fn remedy(&self, parameter: &Parameter) -> &'static str {
        match (self, parameter.form) {
            (Self::Local(..), _) => "",
            (_, Form::Pointer(Space::Local)) => "; pass `__local` memory with `arg_local`",
            (Self::Memory(memory), Form::Pointer(_)) if memory.handle.shape.image.is_none() => {
                "; `arg_untyped` passes its bytes as they are"
            }
            _ => "",
        }
    }
}

impl fmt::Display for ArgumentKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory(MemoryArgument { handle, element, .. }) => {
                match (handle.shape.image, element) {
                    (Some(image), _) => write!(f, "a {}", image.kind),
                    (None, Some(element)) => write!(f, "a buffer of {element}"),
                    (None, None) => f.write_str("a buffer"),
                }
            }
            Self::Null => f.write_str("null"),
            Self::Value(value) => write!(f, "{value:?}"),
            Self::Local(element, _) => write!(f, "`__local` memory of {element}"),
        }
    }
}
