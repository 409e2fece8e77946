//! Typed images.

use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

#[cfg(doc)]
use crate::ErrorKind::*;
use crate::command::LoneCommand;
use crate::region::Region;
use crate::runtime::Runtime;
use crate::schedule::Handle;
use crate::types::{Buffered, Layered, Pixel, Single};
use crate::{HostBuffer, Result, Run};

/// An image with `N` sizes on the device, from [`image`](crate::Context::image),
/// [`image_array`](crate::Context::image_array) or [`image_buffer`](crate::Context::image_buffer).
///
/// On the host its pixels lie row after row and layer after layer, with no padding.
/// It is ordered and poisoned as a
/// [`Buffer`](crate::Buffer) is.
///
/// ```
/// # let ctx = gpu_graph::Context::open()?;
/// let mut image: gpu_graph::Image2d<[u8; 4]> = ctx.image([2, 1])?;
/// image.write(&[[255, 0, 0, 255], [0, 0, 255, 255]])?;
/// assert_eq!(image.size(), [2, 1]);
/// assert_eq!(image.to_vec()?[1], [0, 0, 255, 255]);
/// # Ok::<(), gpu_graph::Error>(())
/// ```
pub struct Image<P, const N: usize, A = Single> {
    pub(crate) handle: Arc<Handle>,
    pub(crate) runtime: Arc<Runtime>,
    pixel: PhantomData<fn() -> (P, A)>,
}

/// What an `image1d_t` parameter takes.
pub type Image1d<P> = Image<P, 1>;
/// What an `image1d_buffer_t` parameter takes.
pub type Image1dBuffer<P> = Image<P, 1, Buffered>;
/// What an `image1d_array_t` parameter takes.
pub type Image1dArray<P> = Image<P, 2, Layered>;
/// What an `image2d_t` parameter takes.
pub type Image2d<P> = Image<P, 2>;
/// What an `image2d_array_t` parameter takes.
pub type Image2dArray<P> = Image<P, 3, Layered>;
/// What an `image3d_t` parameter takes.
pub type Image3d<P> = Image<P, 3>;

impl<P: Pixel, const N: usize, A> Image<P, N, A> {
    pub(crate) fn new(runtime: &Arc<Runtime>, handle: Arc<Handle>) -> Self {
        Self { handle, runtime: runtime.clone(), pixel: PhantomData }
    }

    pub(crate) fn whole(&self) -> Region<'_> {
        Region::whole(&self.handle)
    }

    /// The number of pixels.
    pub fn len(&self) -> usize {
        self.handle.shape.len()
    }

    /// Whether it has no pixels.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The sizes that it was made with: the width first, and the layers of an array last.
    pub fn size(&self) -> [usize; N] {
        std::array::from_fn(|axis| self.handle.shape.extent()[axis])
    }

    /// Waits for earlier writes and returns the pixels.
    ///
    /// # Errors
    ///
    /// [`Poisoned`] if a run that should have written the image failed.
    pub fn to_vec(&self) -> Result<Vec<P>> {
        self.whole().to_vec()
    }

    /// Starts to download the pixels, to wait for or `.await`.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`] if the host has no room for the download. The run reports all else, such as
    /// [`Poisoned`].
    pub fn read(&self) -> Result<Run<HostBuffer<P>>> {
        self.whole().read()
    }

    /// Waits for earlier writes and copies the pixels to `out`.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`] if the lengths differ, or [`Poisoned`] as for [`to_vec`](Self::to_vec).
    /// After any error, `out` is unchanged.
    pub fn read_into(&self, out: &mut [P]) -> Result<()> {
        self.whole().read_into(out)
    }

    /// Replaces all pixels, which it copies before it returns.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`] if the lengths differ. A failure that is only known later poisons the
    /// image.
    pub fn write(&mut self, pixels: &[P]) -> Result<()> {
        self.whole().write(pixels)
    }

    /// Sets every pixel.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`] or [`Driver`], if the device refuses at once. A failure that is only known
    /// later poisons the image.
    pub fn fill(&mut self, pixel: P) -> Result<()> {
        self.whole().fill(pixel)
    }

    /// Replaces all pixels with those of another image, which may belong to another context.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`] if the sizes differ, or [`Poisoned`] if `from` is of this context and
    /// known to be poisoned. Any other failure of `from` poisons this image.
    pub fn copy_from(&mut self, from: &Self) -> Result<()> {
        self.whole().copy_from(from.whole())
    }

    /// A new image with the same pixels, which are copied on the device.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`] if the device is full, or [`Poisoned`] if the image is known to be poisoned.
    /// A failure that is only known later poisons the new one.
    pub fn try_clone(&self) -> Result<Self> {
        let mut clone =
            Self::new(&self.runtime, Handle::new(&self.handle.engine, self.handle.shape));
        clone.copy_from(self).map(|()| clone)
    }

    /// Accepts whatever the image holds after the runs launched so far, even if they fail.
    pub fn clear_error(&mut self) {
        LoneCommand::clear_error(&self.handle).start(&self.handle.engine);
    }

    /// The `cl_mem`, on the terms of [`Buffer::as_raw`](crate::Buffer::as_raw).
    pub fn as_raw(&self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.handle.foreign())
    }
}

impl<P, const N: usize, A> fmt::Debug for Image<P, N, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Image<{}>({})", std::any::type_name::<P>(), self.handle.shape)
    }
}
