//! A buffer that an expression picks in each pass: a member of a group, or one of a choice.

use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};
use gpu_graph_core::opencl_c::{Element, Scalar};

use super::value::{Picked, Referent};
use super::{Fault, HostArguments, Integer, Member, Value};
use crate::Image;
use crate::types::Numeric;

impl Picked {
    pub const NULL: Self = Self { source: Referent::Null, range: None };

    #[inline]
    pub fn named(buffer: usize) -> Self {
        Self { source: Referent::Named(buffer), range: None }
    }

    #[inline]
    pub fn member<T: Contents + ?Sized>(
        member: Option<&Member<T>>,
        scalar: Option<Scalar>,
    ) -> Self {
        let source = member.map_or(Referent::Null, |member| Referent::Member {
            buffer: member.reads.buffer(),
            start: member.reads.start,
            len: member.len(),
            element: Element { size: size_of::<T::Element>(), scalar },
            is_writable: member.is_writable,
        });
        Self { source, range: None }
    }

    #[inline]
    pub fn view(self, start: impl Integer, end: Option<impl Integer>) -> Result<Self, Fault> {
        let end = end.map(Integer::exact).transpose()?.map(|end| end.0);
        Ok(Self { range: Some((start.exact()?.0, end)), ..self })
    }
}

impl Value {
    #[inline]
    pub fn picked(picked: Picked) -> Self {
        Self::Buffer(Box::new(picked))
    }
}

/// What can stand where a stage wants a buffer.
#[diagnostic::on_unimplemented(
    message = "this is no buffer or image",
    label = "this is `{Self}`",
    note = "index a list, as in `ws[l]`, and name a struct's field, as in `m.weights`"
)]
pub trait AsMember {
    type Contents: Contents + ?Sized;

    fn as_member(&self) -> Option<&Member<Self::Contents>>;
}

#[diagnostic::do_not_recommend]
impl<T: Contents + ?Sized> AsMember for Member<T> {
    type Contents = T;

    #[inline]
    fn as_member(&self) -> Option<&Self> {
        Some(self)
    }
}

#[diagnostic::do_not_recommend]
impl<M: AsMember> AsMember for Option<M> {
    type Contents = M::Contents;

    #[inline]
    fn as_member(&self) -> Option<&Member<M::Contents>> {
        self.as_ref()?.as_member()
    }
}

#[diagnostic::do_not_recommend]
impl<M: AsMember> AsMember for &M {
    type Contents = M::Contents;

    #[inline]
    fn as_member(&self) -> Option<&Member<M::Contents>> {
        M::as_member(self)
    }
}

/// A field that has its member and does not refer to one. Two of different names are then distinct.
#[diagnostic::on_unimplemented(
    message = "this is no buffer or image of a struct that derives `Buffers`",
    label = "this is `{Self}`",
    note = "if it refers to one, give it a name with `let`, and pass that"
)]
pub trait OwnsMember: AsMember {}

#[diagnostic::do_not_recommend]
impl<T: Contents + ?Sized> OwnsMember for Member<T> {}

#[diagnostic::do_not_recommend]
impl<T: Contents + ?Sized> OwnsMember for Option<Member<T>> {}

#[inline]
pub fn own_member<M: OwnsMember>(field: &M) -> Option<&Member<M::Contents>> {
    field.as_member()
}

/// `[T]` or an [`Image`].
pub trait Contents {
    type Element: Pod;
}

impl<T: Pod> Contents for [T] {
    type Element = T;
}

impl<P: Pod, const N: usize, A> Contents for Image<P, N, A> {
    type Element = P;
}

#[diagnostic::on_unimplemented(message = "this is an image, but a buffer is needed here")]
pub trait OfBuffer {}

#[diagnostic::do_not_recommend]
impl<T> OfBuffer for [T] {}

#[diagnostic::on_unimplemented(message = "this is a buffer, but the kernel takes an image")]
pub trait OfImage {}

#[diagnostic::do_not_recommend]
impl<P, const N: usize, A> OfImage for Image<P, N, A> {}

pub fn expect_buffer<T: OfBuffer + ?Sized>(_: Option<&Member<T>>) {}

pub fn expect_image<T: OfImage + ?Sized>(_: Option<&Member<T>>) {}

/// The element of a member, which only rustc knows. `lane` and `scalar` are the inherent methods
/// where those exist, and [`NoNumber`]'s otherwise.
#[derive(Clone, Copy, Debug)]
pub struct Holds<E>(PhantomData<fn() -> E>);

impl<E: Pod> Holds<E> {
    pub const ANY: Self = Self(PhantomData);

    #[inline]
    pub fn of<T: Contents<Element = E> + ?Sized>(_: Option<&Member<T>>) -> Self {
        Self::ANY
    }

    #[inline]
    pub fn value(self, value: E) -> Value {
        Value::data(value)
    }

    pub fn slice<'a>(self, lent: &mut HostArguments<'a>) -> &'a mut [E] {
        lent.slice()
    }
}

impl<E: Numeric> Holds<E> {
    #[inline]
    pub fn lane(&self) -> E::Lane {
        Zeroable::zeroed()
    }

    #[inline]
    pub fn scalar(&self) -> Option<Scalar> {
        Some(E::SCALAR)
    }
}

/// Stands for the lane of an element that is not made of numbers.
#[derive(Debug)]
pub struct Record;

pub trait NoNumber {
    #[inline]
    fn lane(&self) -> Record {
        Record
    }

    #[inline]
    fn scalar(&self) -> Option<Scalar> {
        None
    }
}

impl<E> NoNumber for Holds<E> {}
