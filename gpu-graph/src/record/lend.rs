//! What a graph passes to a subgraph for a view, and for a member or a part of a group.

use bytemuck::Pod;

use super::{BufferName, Fault, Frame, Integer, List, Member, Reads, Writes};
use crate::Error;
use crate::compile::alignment_of;
use crate::device::Shape;

/// A group that a subgraph reads. A plain reference would let one pass that the macro has not seen.
#[derive(Debug)]
pub struct Borrowed<'a, M: ?Sized>(pub &'a M);

/// A group that a subgraph may write.
#[derive(Debug)]
pub struct BorrowedMut<'a, M: ?Sized>(pub &'a M);

/// A variable that is passed without `&`. `lent` is the inherent method if it refers into a group,
/// and `renamed` if it is another name for a buffer. Otherwise they are [`MereValue`]'s.
#[derive(Debug)]
pub struct Bare<T>(pub T);

impl<'a, M: Lend<'a> + ?Sized> Bare<&'a M> {
    pub fn lent(self) -> M::Reads {
        self.0.reads()
    }
}

impl<T: ?Sized> Bare<BufferName<T>> {
    /// The macro has ordered the subgraph with the buffers in `among`, and keeps them alive.
    pub fn renamed(self, frame: &Frame, among: &[usize]) -> Result<Reads<T>, Fault> {
        let buffer = self.0.buffer;
        among
            .contains(&buffer)
            .then(|| frame.reads(buffer))
            .ok_or_else(|| frame.out_of_reach(buffer))
    }
}

pub trait MereValue<T>: Sized {
    fn lent(self) -> T;

    #[inline]
    fn renamed(self, _: &Frame, _: &[usize]) -> Result<T, Fault> {
        Ok(self.lent())
    }
}

impl<T> MereValue<T> for Bare<T> {
    #[inline]
    fn lent(self) -> T {
        self.0
    }
}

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
        self.reads
    }

    #[inline]
    fn writes(&self) -> Result<Writes<T>, Fault> {
        self.is_writable.then_some(Writes(self.reads)).ok_or_else(|| Fault(read_only()))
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
impl<'a, M: Lend<'a> + ?Sized> Lend<'_> for &'a M {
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
macro_rules! lists {
    ($($list:ty $(, $len:ident)?;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'a, M: Lend<'a> + 'a $(, const $len: usize)?> Lend<'a> for $list {
            type Reads = Borrowed<'a, List<M>>;
            type Writes = BorrowedMut<'a, List<M>>;

            fn reads(&'a self) -> Self::Reads {
                Borrowed(List::of(self))
            }

            fn writes(&'a self) -> Result<Self::Writes, Fault> {
                Ok(BorrowedMut(List::of(self)))
            }
        }
    )*};
}

lists!(List<M>; Box<List<M>>; [M]; [M; N], N;);

impl<M> Borrowed<'_, List<M>> {
    pub fn view(self, start: impl Integer, end: Option<impl Integer>) -> Result<Self, Fault> {
        let end = end.map(Integer::exact).transpose()?.map(|end| end.0);
        let range = Shape::buffer(self.0.len(), 0)?.range(start.exact()?.0, end, "the list")?;
        Ok(Self(List::of(&self.0[range])))
    }
}

impl<M> BorrowedMut<'_, List<M>> {
    pub fn view(self, start: impl Integer, end: Option<impl Integer>) -> Result<Self, Fault> {
        Borrowed(self.0).view(start, end).map(|part| Self(part.0))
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

/// A view of a missing buffer is missing too.
pub trait Optional: Sized {
    type As<U>;

    fn view(self, start: impl Integer, end: Option<impl Integer>) -> Result<Self, Fault>;

    fn cast<U: Pod>(self) -> Result<Option<Self::As<U>>, Fault>;
}

macro_rules! optional {
    ($($access:ident)*) => {$(
        impl<T: Pod> Optional for Option<$access<[T]>> {
            type As<U> = $access<[U]>;

            fn view(self, start: impl Integer, end: Option<impl Integer>) -> Result<Self, Fault> {
                self.map(|buffer| buffer.view(start, end)).transpose()
            }

            fn cast<U: Pod>(self) -> Result<Option<$access<[U]>>, Fault> {
                self.map($access::cast).transpose()
            }
        }
    )*};
}

optional!(Reads Writes);
