//! Parts of buffers.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

#[cfg(doc)]
use crate::ErrorKind::*;
use crate::region::Region;
use crate::{HostBuffer, Result, Run};

/// Elements of a [`Buffer`](crate::Buffer) to read, from [`slice`](crate::Buffer::slice).
///
/// Only those elements move, but order and poison are those of the whole buffer.
///
/// ```
/// # let ctx = gpu_graph::Context::open()?;
/// let x = ctx.upload(&[1, 2, 3, 4])?;
/// assert_eq!(x.slice(1..3)?.to_vec()?, [2, 3]);
/// # Ok::<(), gpu_graph::Error>(())
/// ```
pub struct BufferSlice<'a, T> {
    pub(crate) region: Region<'a>,
    element: PhantomData<fn() -> T>,
}

/// Elements of a [`Buffer`](crate::Buffer) to write, from [`slice_mut`](crate::Buffer::slice_mut).
///
/// Only those elements change, but order and poison are those of the whole buffer. So a part of a
/// poisoned buffer cannot be written.
///
/// ```
/// # let ctx = gpu_graph::Context::open()?;
/// let (mut x, y) = (ctx.zeros(4)?, ctx.upload(&[1, 2, 3])?);
/// x.slice_mut(2..)?.copy_from(&y.slice(..2)?)?;
/// assert_eq!(x.to_vec()?, [0, 0, 1, 2]);
/// # Ok::<(), gpu_graph::Error>(())
/// ```
pub struct BufferSliceMut<'a, T> {
    pub(crate) region: Region<'a>,
    element: PhantomData<fn() -> T>,
}

impl<'a, T: Pod> BufferSlice<'a, T> {
    pub(super) fn new(region: Region<'a>) -> Self {
        Self { region, element: PhantomData }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.region.len()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Waits for earlier writes and returns the elements.
    ///
    /// # Errors
    ///
    /// [`Poisoned`] if a run that should have written the buffer failed.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.region.to_vec()
    }

    /// Starts to download the elements, to wait for or `.await`.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`] if the host has no room for the download. The run reports all else, such as
    /// [`Poisoned`].
    pub fn read(&self) -> Result<Run<HostBuffer<T>>> {
        self.region.read()
    }

    /// Waits for earlier writes and copies the elements to `out`.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`] if the lengths differ, or [`Poisoned`] as for [`to_vec`](Self::to_vec).
    /// After any error, `out` is unchanged.
    pub fn read_into(&self, out: &mut [T]) -> Result<()> {
        self.region.read_into(out)
    }
}

impl<'a, T: Pod> BufferSliceMut<'a, T> {
    pub(super) fn new(region: Region<'a>) -> Self {
        Self { region, element: PhantomData }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.region.len()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Replaces the elements with `data`, which it copies before it returns.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`] if the lengths differ, or [`Poisoned`] if the buffer is known to be
    /// poisoned. A failure that is only known later poisons the whole buffer.
    pub fn write(&mut self, data: &[T]) -> Result<()> {
        self.region.write(data)
    }

    /// Sets every element.
    ///
    /// # Errors
    ///
    /// [`Poisoned`] if the buffer is known to be poisoned. A failure that is only known later
    /// poisons the whole buffer.
    pub fn fill(&mut self, value: T) -> Result<()> {
        self.region.fill(value)
    }

    /// Replaces the elements with those of another buffer, which may belong to another context.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`] if the lengths differ, or [`Poisoned`] if a buffer of this context is
    /// known to be poisoned. Any other failure of `from` poisons the whole buffer.
    pub fn copy_from(&mut self, from: &BufferSlice<'_, T>) -> Result<()> {
        self.region.copy_from(from.region)
    }
}

impl<T> Clone for BufferSlice<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for BufferSlice<'_, T> {}

impl<T> fmt::Debug for BufferSlice<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BufferSlice<{}>({})", type_name::<T>(), self.region)
    }
}

impl<T> fmt::Debug for BufferSliceMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BufferSliceMut<{}>({})", type_name::<T>(), self.region)
    }
}
