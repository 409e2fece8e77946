//! Typed images.

use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::command::{self, Command};
use crate::schedule::Handle;
use crate::types::Pixel;
use crate::{HostBuffer, Result, Run};

/// An image of `N` dimensions on the device, from [`Context::image`](crate::Context::image).
///
/// On the host its pixels lie row after row, with no padding. It is ordered and poisoned as a
/// [`Buffer`](crate::Buffer) is.
pub struct Image<P, const N: usize> {
    pub(crate) handle: Arc<Handle>,
    pixel: PhantomData<fn() -> P>,
}

/// What an `image2d_t` parameter takes.
pub type Image2d<P> = Image<P, 2>;
/// What an `image3d_t` parameter takes.
pub type Image3d<P> = Image<P, 3>;

impl<P: Pixel, const N: usize> Image<P, N> {
    pub(crate) fn new(handle: Arc<Handle>) -> Self {
        Self { handle, pixel: PhantomData }
    }

    /// The width, the height and, in 3D, the depth.
    pub fn size(&self) -> [usize; N] {
        std::array::from_fn(|axis| self.handle.shape.extent()[axis])
    }

    /// Waits for earlier writes and returns the pixels.
    pub fn to_vec(&self) -> Result<Vec<P>> {
        command::to_vec(&self.handle)
    }

    /// Starts to download the pixels, to wait for or `.await`.
    pub fn read(&self) -> Result<Run<HostBuffer<P>>> {
        command::read(&self.handle, |command| Ok(command.start(&self.handle.engine)))
    }

    /// Replaces all pixels, which it copies before it returns.
    pub fn write(&mut self, pixels: &[P]) -> Result<()> {
        Command::write(&self.handle, pixels)?.apply(&self.handle.engine)
    }

    /// Sets every pixel.
    pub fn fill(&mut self, pixel: P) -> Result<()> {
        Command::fill(&self.handle, pixel).apply(&self.handle.engine)
    }

    /// Accepts whatever the image holds after the runs launched so far, even if they fail.
    pub fn clear_error(&mut self) {
        Command::clear_error(&self.handle).start(&self.handle.engine);
    }

    /// The `cl_mem`, on the terms of [`Buffer::as_raw`](crate::Buffer::as_raw).
    pub fn as_raw(&self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.handle.foreign())
    }
}

impl<P, const N: usize> fmt::Debug for Image<P, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Image<{}>({})", std::any::type_name::<P>(), self.handle.shape)
    }
}
