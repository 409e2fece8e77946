//! Typed device memory.

mod image;

use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;

pub use image::{Image, Image2d, Image3d};

use crate::command::{self, Command};
use crate::schedule::Handle;
use crate::{HostBuffer, Result, Run};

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
        command::to_vec(&self.handle)
    }

    /// Starts to download the contents, to wait for or `.await`.
    pub fn read(&self) -> Result<Run<HostBuffer<T>>> {
        command::read(&self.handle, |command| Ok(command.start(&self.handle.engine)))
    }

    /// Replaces the contents with a slice of the same length, which it copies before it returns.
    pub fn write(&mut self, data: &[T]) -> Result<()> {
        Command::write(&self.handle, data)?.apply(&self.handle.engine)
    }

    /// Sets every element.
    pub fn fill(&mut self, value: T) -> Result<()> {
        Command::fill(&self.handle, value).apply(&self.handle.engine)
    }

    /// Replaces the contents with those of a buffer of the same length.
    ///
    /// `from` may belong to another context. The data then passes through the host, and a failure
    /// on the way poisons this buffer.
    pub fn copy_from(&mut self, from: &Self) -> Result<()> {
        let copy = Command::copy(&from.handle, &self.handle)?;
        if Arc::ptr_eq(&self.handle.engine, &from.handle.engine) {
            copy.apply(&self.handle.engine)
        } else {
            command::copy_across(&from.handle, &self.handle)
        }
    }

    /// Accepts whatever the buffer holds after the runs launched so far, even if they fail.
    pub fn clear_error(&mut self) {
        Command::clear_error(&self.handle).start(&self.handle.engine);
    }

    /// The `cl_mem`, or null if the buffer is empty. It may be larger than the elements.
    ///
    /// The library does not know what other code does with it, so order that work yourself, with
    /// [`Context::synchronize`](crate::Context::synchronize) or through events. The handle stands
    /// for this buffer until that is dropped, or passed to a graph that `swap`s it.
    pub fn as_raw(&self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.handle.foreign())
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>({})", std::any::type_name::<T>(), self.handle.shape)
    }
}
