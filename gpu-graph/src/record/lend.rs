//! What a graph passes to a subgraph for a view, and for a member or a part of a group.

use bytemuck::Pod;

use super::{Fault, Integer, List, Member, Reads, Writes};
use crate::Error;
use crate::compile::alignment_of;
use crate::device::Shape;

/// A group that a subgraph may write.
#[derive(Debug)]
pub struct Exclusive<'a, M>(pub &'a M);

#[diagnostic::on_unimplemented(
    message = "a subgraph can only borrow buffers, images, and lists and structs of them",
    label = "this is `{Self}`",
    note = "pass a value without `&`"
)]
pub trait Lend<'a> {
    type Reads;
    type Writes;

    fn reads(&'a self) -> Self::Reads;

    fn writes(&'a self) -> Result<Self::Writes, Fault>;
}

#[diagnostic::do_not_recommend]
impl<T: ?Sized> Lend<'_> for Member<T> {
    type Reads = Reads<T>;
    type Writes = Writes<T>;

    #[inline]
    fn reads(&self) -> Reads<T> {
        **self
    }

    #[inline]
    fn writes(&self) -> Result<Writes<T>, Fault> {
        self.is_writable.then_some(Writes(**self)).ok_or_else(|| Fault(read_only()))
    }
}

#[diagnostic::do_not_recommend]
impl<'a, M: Lend<'a>> Lend<'a> for Option<M> {
    type Reads = Option<M::Reads>;
    type Writes = Option<M::Writes>;

    fn reads(&'a self) -> Self::Reads {
        self.as_ref().map(M::reads)
    }

    fn writes(&'a self) -> Result<Self::Writes, Fault> {
        self.as_ref().map(M::writes).transpose()
    }
}

#[diagnostic::do_not_recommend]
impl<'a, M: Lend<'a>> Lend<'_> for &'a M {
    type Reads = M::Reads;
    type Writes = M::Writes;

    fn reads(&self) -> M::Reads {
        M::reads(self)
    }

    fn writes(&self) -> Result<M::Writes, Fault> {
        M::writes(self)
    }
}

/// Each member is checked where it is written. The mirror of a struct does the same.
#[diagnostic::do_not_recommend]
impl<'a, M: 'a> Lend<'a> for List<M> {
    type Reads = &'a Self;
    type Writes = Exclusive<'a, Self>;

    fn reads(&'a self) -> &'a Self {
        self
    }

    fn writes(&'a self) -> Result<Self::Writes, Fault> {
        Ok(Exclusive(self))
    }
}

pub(super) fn read_only() -> Error {
    Error::invalid("it belongs to a read-only parameter, but is written; declare that `&mut`")
}

impl<T: Pod> Reads<[T]> {
    pub fn view(self, start: impl Integer, end: Option<impl Integer>) -> Result<Self, Fault> {
        let end = end.map(Integer::exact).transpose()?.map(|end| end.0);
        let range = self.shape.range(start.exact()?.0, end, "the buffer")?;
        let start = self.start + self.shape.bytes_of(&range).start;
        Ok(Self { start, ..Self::new(self.given, Shape::buffer(range.len(), size_of::<T>())?) })
    }

    /// The same bytes as other elements.
    pub fn cast<U: Pod>(self) -> Result<Reads<[U]>, Fault> {
        let (start, bytes, size) = (self.start, self.shape.bytes(), size_of::<U>());
        let (name, alignment) = (std::any::type_name::<U>(), alignment_of(size));
        let problem = match bytes.checked_div(size).filter(|len| len * size == bytes) {
            None => format!("its {bytes} bytes are no whole number of `{name}`"),
            Some(_) if !start.is_multiple_of(alignment) => {
                format!("it starts at byte {start}, but `{name}` needs a multiple of {alignment}")
            }
            Some(len) => {
                return Ok(Reads { start, ..Reads::new(self.given, Shape::buffer(len, size)?) });
            }
        };
        Err(Fault(Error::invalid(problem)))
    }
}

impl<T: Pod> Writes<[T]> {
    pub fn view(self, start: impl Integer, end: Option<impl Integer>) -> Result<Self, Fault> {
        self.0.view(start, end).map(Self)
    }

    pub fn cast<U: Pod>(self) -> Result<Writes<[U]>, Fault> {
        self.0.cast().map(Writes)
    }
}
