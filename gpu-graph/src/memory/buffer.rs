//! Typed device memory.

use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;

use super::{Handle, HostBuffer};
use crate::{Result, Run};

/// Device memory that holds `len` elements of `T`, from [`upload`](crate::Context::upload) or
/// [`zeros`](crate::Context::zeros).
///
/// Its methods take effect in order with launches, as if each ran to its end when called. Only
/// [`to_vec`](Self::to_vec) blocks. It may be dropped at any time: work in flight keeps the memory.
///
/// If a run that should have written it fails, it is *poisoned*: using it is an error until
/// something replaces all of it, or until [`clear_error`](Self::clear_error).
pub struct Buffer<T> {
    pub(crate) handle: Arc<Handle>,
    element: PhantomData<fn() -> T>,
}

impl<T: Pod> Buffer<T> {
    pub(crate) fn new(handle: Arc<Handle>) -> Self {
        Self { handle, element: PhantomData }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.handle.shape.len()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Waits for earlier writes and returns the contents.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.handle.to_vec()
    }

    /// Starts to download the contents, to wait for or `.await`.
    pub fn read(&self) -> Result<Run<HostBuffer<T>>> {
        self.handle.read(|step| step.start(&self.handle.engine, None))
    }

    /// Replaces the contents with a slice of the same length, which it copies before it returns.
    pub fn write(&mut self, data: &[T]) -> Result<()> {
        self.handle.apply(self.handle.write(data)?)
    }

    /// Sets every element.
    pub fn fill(&mut self, value: T) -> Result<()> {
        self.handle.apply(self.handle.fill(value))
    }

    /// Replaces the contents with those of a buffer of the same length.
    ///
    /// `from` may belong to another context. The data then passes through the host, and a failure
    /// on the way poisons this buffer.
    pub fn copy_from(&mut self, from: &Self) -> Result<()> {
        let step = self.handle.copy_from(&from.handle)?;
        if Arc::ptr_eq(&self.handle.engine, &from.handle.engine) {
            self.handle.apply(step)
        } else {
            crate::step::copy_across(&from.handle, &self.handle)
        }
    }

    /// Accepts whatever the buffer holds after the runs launched so far, even if they fail.
    pub fn clear_error(&mut self) {
        self.handle.clear_error();
    }

    /// The `cl_mem`, or null if the buffer is empty. It may be larger than the elements.
    ///
    /// The library does not know what other code does with it, so order that work yourself, with
    /// [`Context::synchronize`](crate::Context::synchronize) or through events. The handle stands
    /// for this buffer until that is dropped, or passed to a graph that `swap`s it.
    pub fn as_raw(&self) -> *mut c_void {
        self.handle.raw()
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>({})", std::any::type_name::<T>(), self.handle.shape)
    }
}
