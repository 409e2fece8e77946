//! Lists and structs of buffers, as a body sees them.
//!
//! A run outlives the borrow that it was launched with. So a launch claims every buffer of such a
//! *group*, and gives the body a *mirror*: the same fields and entries, with a [`Member`] for each
//! buffer and a clone of each value. The user's own expressions then find their way through that.

use std::fmt;
use std::ops::{Deref, Index, Range, RangeFrom, RangeFull, RangeInclusive, RangeTo};

use bytemuck::Pod;

use super::built::WrittenFields;
use super::{Fault, Integer, Reads, Recorder, Sizes, Writes};
use crate::types::Pixel;
use crate::{Buffer, Error, Image, Result};

/// What a field of a group may be, once `Vec`s, arrays and `Option`s are taken off.
#[diagnostic::on_unimplemented(
    message = "a graph cannot take a struct that holds `{Self}`",
    note = "a field is a `Buffer`, an image, a struct that derives `Buffers`, a value that is \
            `Clone + Send + Sync + 'static`, or a `Vec`, an array or an `Option` of those"
)]
pub trait Field {
    type Mirror: Send + Sync + 'static;

    /// `name` is what errors call its buffers.
    fn mirror(&self, name: &'static str, claims: &mut Claims) -> Result<Self::Mirror>;
}

pub const fn expect_field<T: Field>() {}

/// A field that is no mere value.
#[diagnostic::on_unimplemented(
    message = "a run outlives the call, so a graph cannot borrow `{Self}`",
    note = "pass it by value, or add `#[derive(gpu_graph::Buffers)]` if it holds buffers"
)]
pub trait Group: Field {}

/// Claims the buffers of one parameter.
#[derive(Debug)]
pub struct Claims<'a> {
    pub recorder: &'a mut Recorder,
    /// What the graph may write, unless the parameter is read-only.
    pub written: Option<&'a WrittenFields>,
}

impl Claims<'_> {
    /// A member that no stage can write is only claimed to be read, so no failure poisons it.
    #[inline]
    fn writes(&self, name: &str) -> bool {
        self.written.is_some_and(|written| written.include(name))
    }

    pub fn group<G: Group>(&mut self, name: &'static str, group: &G) -> Result<G::Mirror> {
        group.mirror(name, self)
    }

    pub fn list<T, M>(
        &mut self,
        entries: &[T],
        mut mirror: impl FnMut(&mut Self, &T) -> Result<M>,
    ) -> Result<Box<List<M>>> {
        let mut list = Vec::with_capacity(entries.len());
        for entry in entries {
            list.push(mirror(self, entry)?);
        }
        // SAFETY: a list is a transparent wrapper of its slice.
        Ok(unsafe { Box::from_raw(Box::into_raw(list.into_boxed_slice()) as *mut List<M>) })
    }

    pub fn array<T, M, const N: usize>(
        &mut self,
        entries: &[T; N],
        mut mirror: impl FnMut(&mut Self, &T) -> Result<M>,
    ) -> Result<[M; N]> {
        let mirrors =
            entries.iter().map(|entry| mirror(self, entry)).collect::<Result<Vec<_>>>()?;
        Ok(mirrors.try_into().unwrap_or_else(|_| unreachable!("there is one for each")))
    }

    pub fn boxed<T: ?Sized, M>(
        &mut self,
        value: &impl Deref<Target = T>,
        mirror: impl FnOnce(&mut Self, &T) -> Result<M>,
    ) -> Result<M> {
        mirror(self, value)
    }

    pub fn option<T, M>(
        &mut self,
        value: &Option<T>,
        mirror: impl FnOnce(&mut Self, &T) -> Result<M>,
    ) -> Result<Option<M>> {
        value.as_ref().map(|value| mirror(self, value)).transpose()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Clone + Send + Sync + 'static> Field for T {
    type Mirror = Self;

    fn mirror(&self, _: &'static str, _: &mut Claims) -> Result<Self> {
        Ok(self.clone())
    }
}

impl<T: Pod> Field for Buffer<T> {
    type Mirror = Member<[T]>;

    #[inline]
    fn mirror(&self, name: &'static str, claims: &mut Claims) -> Result<Self::Mirror> {
        let writes = claims.writes(name);
        Ok(Member::new(claims.recorder.buffer(name, self, writes)?, writes))
    }
}

impl<P: Pixel, const N: usize, A: 'static> Field for Image<P, N, A> {
    type Mirror = Member<Self>;

    fn mirror(&self, name: &'static str, claims: &mut Claims) -> Result<Self::Mirror> {
        let writes = claims.writes(name);
        Ok(Member::new(claims.recorder.image(name, self, writes)?, writes))
    }
}

#[diagnostic::do_not_recommend]
impl<T: Pod> Group for Buffer<T> {}

#[diagnostic::do_not_recommend]
impl<P: Pixel, const N: usize, A: 'static> Group for Image<P, N, A> {}

/// A buffer in a mirror. It cannot be cloned, so two fields never stand for one that is written.
pub struct Member<T: ?Sized> {
    pub(super) reads: Reads<T>,
    pub(super) is_writable: bool,
}

impl<T: ?Sized> Member<T> {
    #[inline]
    pub(super) fn new(reads: Reads<T>, is_writable: bool) -> Self {
        Self { reads, is_writable }
    }
}

impl<T: ?Sized> From<Reads<T>> for Member<T> {
    fn from(reads: Reads<T>) -> Self {
        Self::new(reads, false)
    }
}

impl<T: ?Sized> From<Writes<T>> for Member<T> {
    fn from(Writes(reads): Writes<T>) -> Self {
        Self::new(reads, true)
    }
}

impl<T: ?Sized> Deref for Member<T> {
    type Target = Sizes<T>;

    #[inline]
    fn deref(&self) -> &Sizes<T> {
        &self.reads
    }
}

impl<T: ?Sized> fmt::Debug for Member<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.reads.fmt(f)
    }
}

/// The mirror of a slice or a `Vec`. Any integer indexes it.
#[derive(Debug)]
#[repr(transparent)]
pub struct List<M>([M]);

impl<M> List<M> {
    #[inline]
    pub fn of(entries: &[M]) -> &Self {
        // SAFETY: it is a transparent wrapper of its slice.
        unsafe { &*(std::ptr::from_ref(entries) as *const Self) }
    }

    /// A stage may write a member through any reference to it.
    pub fn iter_mut(&self) -> std::slice::Iter<'_, M> {
        self.0.iter()
    }
}

/// Something in a group that is about to be indexed. `check` is the inherent method for a list or an
/// array, and [`NoList`]'s otherwise.
#[derive(Debug)]
pub struct Indexed<'a, T: ?Sized>(pub &'a T);

macro_rules! checked {
    ($($list:ty $(, $len:ident)?;)*) => {$(
        impl<M $(, const $len: usize)?> Indexed<'_, $list> {
            #[inline]
            pub fn check(&self, index: impl Integer) -> Result<(), Fault> {
                entry(&self.0[..], index).map(drop)
            }
        }
    )*};
}

checked!(&List<M>; Box<List<M>>; [M; N], N;);

pub trait NoList {
    #[inline]
    fn check<I>(&self, _: I) -> Result<(), Fault> {
        Ok(())
    }
}

impl<T: ?Sized> NoList for Indexed<'_, T> {}

/// `list[index]`, with an error in place of a panic.
#[inline]
pub fn entry<M>(list: &[M], index: impl Integer) -> Result<&M, Fault> {
    let (index, len) = (index.exact()?.0, list.len());
    usize::try_from(index).ok().and_then(|index| list.get(index)).ok_or_else(|| {
        Fault(Error::invalid(format!("the index is {index}, but the list has a length of {len}")))
    })
}

impl<M> Deref for List<M> {
    type Target = [M];

    #[inline]
    fn deref(&self) -> &[M] {
        &self.0
    }
}

impl<M, I: Integer> Index<I> for List<M> {
    type Output = M;

    /// A stage has checked its indices by now. Other Rust code panics as it does for a slice.
    #[inline]
    #[track_caller]
    fn index(&self, index: I) -> &M {
        match entry(self, index) {
            Ok(found) => found,
            Err(Fault(error)) => panic!("{error}"),
        }
    }
}

macro_rules! ranges {
    ($($range:ty),*) => {$(
        impl<M> Index<$range> for List<M> {
            type Output = [M];

            fn index(&self, range: $range) -> &[M] {
                &self.0[range]
            }
        }
    )*};
}

ranges!(Range<usize>, RangeFrom<usize>, RangeTo<usize>, RangeInclusive<usize>, RangeFull);

impl<'a, M> IntoIterator for &'a List<M> {
    type Item = &'a M;
    type IntoIter = std::slice::Iter<'a, M>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

impl<'a, M> IntoIterator for &'a Box<List<M>> {
    type Item = &'a M;
    type IntoIter = std::slice::Iter<'a, M>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

/// A list's name is a reference already, but `for level in &levels` should work too.
impl<'a, M> IntoIterator for &&'a List<M> {
    type Item = &'a M;
    type IntoIter = std::slice::Iter<'a, M>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}
