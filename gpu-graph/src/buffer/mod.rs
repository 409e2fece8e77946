//! Typed device memory.

mod image;
mod slice;

use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::Arc;

use bytemuck::Pod;

pub use image::{Image, Image1d, Image1dArray, Image1dBuffer, Image2d, Image2dArray, Image3d};
pub use slice::{BufferSlice, BufferSliceMut};

#[cfg(doc)]
use crate::ErrorKind::*;
use crate::command::LoneCommand;
use crate::device::Shape;
use crate::region::Region;
use crate::runtime::Runtime;
use crate::schedule::Handle;
use crate::{HostBuffer, Result, Run};

/// Device memory that holds `len` elements of `T`, from [`upload`](crate::Context::upload) or
/// [`zeros`](crate::Context::zeros).
///
/// Its methods take effect in order with launches, as if each ran to its end when called. Only
/// [`to_vec`](Self::to_vec) and [`read_into`](Self::read_into) block. It may be dropped at any time:
/// work in flight keeps the memory.
///
/// If a run that should have written it fails, it is *poisoned*: using it is an error until
/// something replaces all of it, or until [`clear_error`](Self::clear_error).
///
/// ```
/// # let ctx = gpu_graph::Context::open()?;
/// let mut x = ctx.zeros::<u32>(3)?;
/// x.write(&[1, 2, 3])?;
/// let copy = x.try_clone()?;
/// x.fill(7)?;
/// assert_eq!(x.to_vec()?, [7, 7, 7]);
/// assert_eq!(copy.to_vec()?, [1, 2, 3]);
/// # Ok::<(), gpu_graph::Error>(())
/// ```
pub struct Buffer<T> {
    pub(crate) handle: Arc<Handle>,
    pub(crate) runtime: Arc<Runtime>,
    element: PhantomData<fn() -> T>,
}

impl<T: Pod> Buffer<T> {
    pub(crate) fn new(runtime: &Arc<Runtime>, handle: Arc<Handle>) -> Self {
        Self { handle, runtime: runtime.clone(), element: PhantomData }
    }

    pub(crate) fn whole(&self) -> Region<'_> {
        Region::whole(&self.handle)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.handle.shape.len()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Some of its elements, to read.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`] if the range does not lie within the buffer.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<BufferSlice<'_, T>> {
        self.whole().part(range).map(BufferSlice::new)
    }

    /// Some of its elements, to write.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`] if the range does not lie within the buffer.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<BufferSliceMut<'_, T>> {
        self.whole().part(range).map(BufferSliceMut::new)
    }

    /// Waits for earlier writes and returns the contents.
    ///
    /// # Errors
    ///
    /// [`Poisoned`] if a run that should have written the buffer failed.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.whole().to_vec()
    }

    /// Starts to download the contents, to wait for or `.await`.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`] if the host has no room for the download. The run reports all else, such as
    /// [`Poisoned`].
    pub fn read(&self) -> Result<Run<HostBuffer<T>>> {
        self.whole().read()
    }

    /// Waits for earlier writes and copies the contents to `out`.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`] if the lengths differ, or [`Poisoned`] as for [`to_vec`](Self::to_vec).
    /// After any error, `out` is unchanged.
    pub fn read_into(&self, out: &mut [T]) -> Result<()> {
        self.whole().read_into(out)
    }

    /// Replaces the contents with a slice of the same length, which it copies before it returns.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`] if the lengths differ. A failure that is only known later poisons the
    /// buffer.
    pub fn write(&mut self, data: &[T]) -> Result<()> {
        self.whole().write(data)
    }

    /// Sets every element.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`] or [`Driver`], if the device refuses at once. A failure that is only known
    /// later poisons the buffer.
    pub fn fill(&mut self, value: T) -> Result<()> {
        self.whole().fill(value)
    }

    /// Replaces the contents with those of a buffer of the same length.
    ///
    /// `from` may belong to another context. The data then passes through the host.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`] if the lengths differ, or [`Poisoned`] if `from` is of this context and
    /// known to be poisoned. Any other failure of `from` poisons this buffer.
    pub fn copy_from(&mut self, from: &Self) -> Result<()> {
        self.whole().copy_from(from.whole())
    }

    /// A new buffer with the same contents, which are copied on the device.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`] if the device is full, or [`Poisoned`] if the buffer is known to be
    /// poisoned. A failure that is only known later poisons the new one.
    pub fn try_clone(&self) -> Result<Self> {
        let mut clone =
            Self::new(&self.runtime, Handle::new(&self.handle.engine, self.handle.shape));
        clone.copy_from(self).map(|()| clone)
    }

    /// The same bytes as elements of `U`. Nothing is copied, and earlier work stays in order.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`] if the bytes are no whole number of `U`s. The buffer is dropped then.
    pub fn cast<U: Pod>(self) -> Result<Buffer<U>> {
        let shape = Shape::of_bytes::<U>(self.handle.shape.bytes())?;
        Ok(Buffer::new(&self.runtime, self.handle.reshaped(shape)))
    }

    /// Accepts whatever the buffer holds after the runs launched so far, even if they fail.
    pub fn clear_error(&mut self) {
        LoneCommand::clear_error(&self.handle).start(&self.handle.engine);
    }

    /// The `cl_mem`, or null if the buffer is empty. It may be larger than the elements.
    ///
    /// The library does not know what other code does with it, so order that work yourself, with
    /// [`Context::synchronize`](crate::Context::synchronize) or through events. The handle stands
    /// for this buffer until that is dropped, or passed to a graph that `swap`s it. An
    /// [adopted](crate::Context::buffer_from_raw) buffer keeps its handle for good. It is null through
    /// CUDA, where a `cuda` stage gets the address. A buffer that nothing has used yet gets its memory
    /// here. That blocks until the device has cleared it, and gives null if the device is full.
    pub fn as_raw(&self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.handle.foreign())
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>({})", std::any::type_name::<T>(), self.handle.shape)
    }
}
