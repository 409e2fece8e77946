//! Buffers as the Rust code of a body sees them.
//!
//! The macro cannot follow such code. So what it gets is nothing that a subgraph takes, and no
//! buffer reaches one without being ordered.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use crate::Image;
use crate::device::Shape;
use crate::types::Layered;

pub struct Sizes<T: ?Sized> {
    pub(super) shape: Shape,
    element: PhantomData<fn(&T)>,
}

impl<T: ?Sized> Sizes<T> {
    #[inline]
    pub(super) fn new(shape: Shape) -> Self {
        Self { shape, element: PhantomData }
    }

    pub fn len(&self) -> usize {
        self.shape.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<P, const N: usize, A> Sizes<Image<P, N, A>> {
    pub fn width(&self) -> usize {
        self.shape.layer()[0]
    }

    pub fn height(&self) -> usize {
        self.shape.layer()[1]
    }

    pub fn depth(&self) -> usize {
        self.shape.layer()[2]
    }
}

impl<P, const N: usize> Sizes<Image<P, N, Layered>> {
    pub fn layers(&self) -> usize {
        self.shape.extent()[N - 1]
    }
}

impl<T: ?Sized> Clone for Sizes<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Sizes<T> {}

impl<T: ?Sized> fmt::Debug for Sizes<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on the device", self.shape)
    }
}

/// What the name of a parameter, a result or scratch is.
pub struct BufferName<T: ?Sized> {
    pub(super) sizes: Sizes<T>,
    /// Its number in the graph's definition.
    pub(super) buffer: usize,
}

impl<T: ?Sized> BufferName<T> {
    /// An assignment that no lint calls unused.
    pub fn update(&mut self, resized: Self) {
        *self = resized;
    }
}

impl<T: ?Sized> Deref for BufferName<T> {
    type Target = Sizes<T>;

    #[inline]
    fn deref(&self) -> &Sizes<T> {
        &self.sizes
    }
}

impl<T: ?Sized> Clone for BufferName<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for BufferName<T> {}

impl<T: ?Sized> fmt::Debug for BufferName<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sizes.fmt(f)
    }
}
