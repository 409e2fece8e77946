//! One device, and all that runs on it.

mod builder;

use std::ffi::c_void;
use std::sync::{Arc, Mutex};
use std::{fmt, ptr};

use bytemuck::Pod;
use gpu_graph_core::opencl_c::ImageKind;

pub use builder::ContextBuilder;

#[cfg(doc)]
use crate::ErrorKind::*;
use crate::compile::Compiler;
use crate::device::opencl::{self, OpenCl};
use crate::device::{Device, Shape};
use crate::runtime::Runtime;
use crate::schedule::{Engine, Handle, Signal};
use crate::sync::lock;
use crate::types::{Layered, Pixel};
use crate::{
    Api, Buffer, DeviceInfo, Event, HostBuffer, Image, Image1dBuffer, Priority, Program, Result,
    Run, Stats, Stream, Trigger,
};

/// One OpenCL device, with its queues, memory pools and streams.
///
/// A clone is another handle to the same context. Dropping one never blocks: everything is released
/// once the last handle, graph, buffer and run are gone and the device has finished.
///
/// ```
/// use gpu_graph::Context;
///
/// for device in Context::devices()? {
///     println!("{}: {device}", device.id);
/// }
/// let ctx = Context::open()?;
/// let x = ctx.upload(&[1, 2, 3])?;
/// assert_eq!(x.context(), ctx);
/// # Ok::<(), gpu_graph::Error>(())
/// ```
#[derive(Clone)]
pub struct Context(pub(crate) Arc<Runtime>);

impl Context {
    /// Every device of every installed driver, by id. One that its driver cannot describe is left
    /// out.
    ///
    /// # Errors
    ///
    /// [`NoLoader`] if OpenCL is not installed, or [`NoDriver`] if no driver has a device.
    pub fn devices() -> Result<Vec<DeviceInfo>> {
        Ok(opencl::discover()?
            .into_iter()
            .flatten()
            .map(|device| device.description.info)
            .collect())
    }

    /// Opens the device that `GPU_GRAPH_DEVICE` names, by id or by a part of its name or its
    /// driver's. Without that, opens the best GPU (one with its own memory, then the one with the
    /// most compute units), or else another device. One that is not available comes last.
    ///
    /// # Errors
    ///
    /// As for [`ContextBuilder::open`].
    pub fn open() -> Result<Self> {
        Self::builder().open()
    }

    /// Opens the device with this id; 0 is the first.
    ///
    /// # Errors
    ///
    /// As for [`ContextBuilder::open`].
    pub fn new(id: usize) -> Result<Self> {
        Self::builder().device(id).open()
    }

    /// Opens a context with other settings than the environment gives.
    pub fn builder() -> ContextBuilder {
        ContextBuilder::default()
    }

    /// Works in a `cl_context` that other code has made, on one of its devices. The library takes a
    /// reference of its own, and makes its own queues.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`] if a handle is null, the device is not one of the context's, or one of
    /// the library's environment variables makes no sense.
    ///
    /// # Safety
    ///
    /// `context` must be a valid `cl_context` and `device` a valid `cl_device_id`, or null.
    pub unsafe fn from_raw(context: *mut c_void, device: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::builder().adopt(context, device) }
    }

    pub(crate) fn around(engine: Arc<Engine>, compiler: Compiler) -> Self {
        Self(Arc::new(Runtime { engine, compiler, streams: Mutex::default() }))
    }

    /// The device.
    pub fn info(&self) -> &DeviceInfo {
        self.device().info()
    }

    /// The driver that runs its kernels.
    pub fn api(&self) -> Api {
        self.device().api()
    }

    /// What the context has done so far.
    pub fn stats(&self) -> Stats {
        let stats = self.engine().with(|scheduler| scheduler.stats());
        lock(&self.0.streams).add_to(Stats { builds: self.0.compiler.workshop.builds(), ..stats })
    }

    /// Whether graphs that are built or captured from now on may make one launch of several
    /// stages, by fusing them or in a resident group. They may by default, unless `GPU_GRAPH_FUSE` is
    /// 0 or the context does not [optimise](ContextBuilder::optimize).
    pub fn set_fusion(&self, enabled: bool) {
        self.0.compiler.set_fusion(enabled);
    }

    /// Gives back the device memory and the pinned host memory that the context keeps for later
    /// launches. It does not wait: what work in flight still uses stays, or goes when that ends.
    pub fn trim(&self) {
        self.engine().with(|scheduler| scheduler.trim());
        self.engine().host_pool.trim();
        self.engine().device().trim();
    }

    /// Blocks until all work that was started before has ended, on every stream and on none.
    ///
    /// It does not report that work's failures: each goes to its own run, stream and buffers.
    ///
    /// # Errors
    ///
    /// [`Deadlock`] in a host stage or a callback of this context, which would wait for itself.
    pub fn synchronize(&self) -> Result<()> {
        self.synchronize_async().wait()
    }

    /// [`synchronize`](Self::synchronize), to `.await`.
    #[must_use = "nothing waits unless the run is awaited"]
    pub fn synchronize_async(&self) -> Run<()> {
        Run::of(Signal::after_all_jobs(self.engine()))
    }

    /// A buffer that holds a copy of `data`.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`] if the device is full, or the buffer is beyond its
    /// [`max_allocation`](DeviceInfo::max_allocation).
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        let mut buffer =
            Buffer::new(&self.0, self.allocate(Shape::buffer(data.len(), size_of::<T>())?)?);
        buffer.write(data).map(|()| buffer)
    }

    /// A buffer of `len` elements whose bytes are zero.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`] if the device is full, or the buffer is beyond its
    /// [`max_allocation`](DeviceInfo::max_allocation).
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = Buffer::new(&self.0, self.allocate(Shape::buffer(len, size_of::<T>())?)?);
        buffer.fill(T::zeroed()).map(|()| buffer)
    }

    /// A buffer whose memory is a `cl_mem` that other code has made. The library takes a reference of
    /// its own until the buffer and its work are gone.
    ///
    /// The contents always stay in that `cl_mem`. So a `swap` of the buffer copies, where it otherwise
    /// costs nothing.
    ///
    /// # Errors
    ///
    /// - [`InvalidArgument`] if it is null, an image, of another `cl_context` or no whole number of
    ///   `T`s. Also if it shares a byte with another buffer of this context: a `cl_mem` can only be
    ///   adopted once at a time, and sub-buffers only where they do not overlap.
    /// - [`Unsupported`] through CUDA.
    ///
    /// # Safety
    ///
    /// - `buffer` must be a valid `cl_mem`, or null.
    /// - Other code, another `Context` too, must not write it while the library uses it, nor read it
    ///   while the library writes it. Finish the one's work before the other's starts, or order them
    ///   with [events](Self::import_event). A blocking `clEnqueueWriteBuffer` may return before its
    ///   write has finished.
    /// - Kernels must keep to its `CL_MEM_READ_ONLY` or `CL_MEM_WRITE_ONLY`.
    /// - With `CL_MEM_USE_HOST_PTR`, that memory must outlive the library's work, and be no other
    ///   buffer's.
    pub unsafe fn buffer_from_raw<T: Pod>(&self, buffer: *mut c_void) -> Result<Buffer<T>> {
        // SAFETY: the caller's promise.
        let memory = unsafe { OpenCl::of(self.device())?.adopt_buffer(buffer) }?;
        let shape = Shape::of_bytes::<T>(memory.layout.bytes)?;
        Ok(Buffer::new(&self.0, Handle::adopt(self.engine(), shape, memory)?))
    }

    /// An image of `[width]`, `[width, height]` or `[width, height, depth]` pixels that are zero.
    ///
    /// # Errors
    ///
    /// [`Unsupported`] if the device has no such format or size, or no images, as through CUDA.
    /// [`OutOfMemory`] if it has no room.
    pub fn image<P: Pixel, const N: usize>(&self, size: [usize; N]) -> Result<Image<P, N>> {
        const { assert!(matches!(N, 1..=3), "an image has one to three dimensions") };
        self.blank_image([ImageKind::Image1d, ImageKind::Image2d, ImageKind::Image3d][N - 1], size)
    }

    /// An array of images, of `[width, layers]` or `[width, height, layers]` pixels that are zero.
    ///
    /// # Errors
    ///
    /// As for [`image`](Self::image).
    pub fn image_array<P: Pixel, const N: usize>(
        &self,
        size: [usize; N],
    ) -> Result<Image<P, N, Layered>> {
        const { assert!(N == 2 || N == 3, "an array has one or two dimensions, and then its layers") };
        self.blank_image([ImageKind::Image1dArray, ImageKind::Image2dArray][N - 2], size)
    }

    /// A 1D image in a buffer of its own, of `width` pixels that are zero.
    ///
    /// # Errors
    ///
    /// As for [`image`](Self::image).
    pub fn image_buffer<P: Pixel>(&self, width: usize) -> Result<Image1dBuffer<P>> {
        self.blank_image(ImageKind::Image1dBuffer, [width])
    }

    /// Pinned host memory for `len` elements whose bytes are zero.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`] if the host has no room, or the size is beyond the device's
    /// [`max_allocation`](DeviceInfo::max_allocation).
    pub fn host_buffer<T: Pod>(&self, len: usize) -> Result<HostBuffer<T>> {
        let shape = Shape::buffer(len, size_of::<T>())?;
        self.device().check(&shape)?;
        let mut block = self.engine().host_pool.take(shape.bytes())?;
        block.bytes_mut().fill(0);
        // SAFETY: the block has that size and no other owner.
        Ok(unsafe { HostBuffer::new(Arc::new(block), len) })
    }

    /// Reads and builds OpenCL C that is only known at run time, with OpenCL's build options.
    ///
    /// Headers are found from the working directory, and in the folders of `-I`.
    ///
    /// # Errors
    ///
    /// [`Build`], with the compiler's log, if the source or the options are wrong.
    ///
    /// # Safety
    ///
    /// Source and options are code for the driver's compiler, which runs in this process and may read
    /// any file. They must come from someone who is trusted to run code here.
    pub unsafe fn program(&self, source: &str, options: &str) -> Result<Program> {
        Program::new(&self.0, source, options)
    }

    /// An open event, and the trigger that ends it.
    ///
    /// # Errors
    ///
    /// None at present, since the event needs nothing of the driver.
    pub fn user_event(&self) -> Result<(Trigger, Event)> {
        let signal = Signal::open(self.engine());
        Ok((Trigger(signal.clone()), Event(signal)))
    }

    /// An event that ends when a `cl_event` does. The library takes a reference of its own, and
    /// polls the event, so that may belong to any OpenCL context.
    ///
    /// # Errors
    ///
    /// [`Unsupported`] through CUDA, or [`Driver`] if the driver refuses the handle.
    ///
    /// # Safety
    ///
    /// `event` must be a valid `cl_event`.
    pub unsafe fn import_event(&self, event: *mut c_void) -> Result<Event> {
        // SAFETY: the caller's promise.
        let event = unsafe { OpenCl::of(self.device())?.import_event(event) }?;
        let signal = Signal::open(self.engine());
        self.engine().with(|scheduler| scheduler.end_with(&signal, event));
        Ok(Event(signal))
    }

    /// A stream from the pool.
    ///
    /// # Errors
    ///
    /// [`StreamLimit`] if [all streams](Self::set_stream_limit) are in use.
    pub fn stream(&self) -> Result<Stream> {
        Stream::new(&self.0, None, Priority::Normal)
    }

    /// A stream with a name, for errors and `tracing`, and a priority.
    ///
    /// # Errors
    ///
    /// [`StreamLimit`] if [all streams](Self::set_stream_limit) are in use.
    pub fn stream_with(&self, name: impl Into<String>, priority: Priority) -> Result<Stream> {
        Stream::new(&self.0, Some(name.into()), priority)
    }

    /// How many streams may be in use at once; 32 by default.
    pub fn set_stream_limit(&self, limit: usize) {
        lock(&self.0.streams).limit = limit;
    }

    /// Whether the device itself honours a [`Priority`]: through CUDA, or `cl_khr_priority_hints`.
    pub fn priorities_supported(&self) -> bool {
        self.device().limits().priority_hints
    }

    /// The `cl_context`, valid while this handle lives. It is null through CUDA.
    pub fn as_raw(&self) -> *mut c_void {
        OpenCl::of(self.device()).map_or(ptr::null_mut(), OpenCl::raw_context)
    }

    /// The `cl_device_id`. It is null through CUDA.
    pub fn raw_device(&self) -> *mut c_void {
        OpenCl::of(self.device()).map_or(ptr::null_mut(), OpenCl::raw_device)
    }

    fn engine(&self) -> &Arc<Engine> {
        &self.0.engine
    }

    fn device(&self) -> &dyn Device {
        self.engine().device()
    }

    fn blank_image<P: Pixel, const N: usize, A>(
        &self,
        kind: ImageKind,
        size: [usize; N],
    ) -> Result<Image<P, N, A>> {
        let mut image = Image::new(&self.0, self.allocate(Shape::of_pixels::<P>(kind, &size)?)?);
        image.fill(P::zeroed()).map(|()| image)
    }

    fn allocate(&self, shape: Shape) -> Result<Arc<Handle>> {
        self.device().check(&shape).map(|()| Handle::new(self.engine(), shape))
    }
}

impl<T> Buffer<T> {
    /// The context that it belongs to.
    pub fn context(&self) -> Context {
        Context(self.runtime.clone())
    }
}

impl<P, const N: usize, A> Image<P, N, A> {
    /// The context that it belongs to.
    pub fn context(&self) -> Context {
        Context(self.runtime.clone())
    }
}

/// For tests and benchmarks: blocks until the builds in the background have ended.
#[doc(hidden)]
pub fn finish_builds(context: &Context) {
    context.0.compiler.workshop.finish();
}

/// For tests: later graphs try every variant that is allowed, over and over.
#[doc(hidden)]
pub fn try_everything(context: &Context) {
    context.0.compiler.tuners.try_everything();
}

/// Two are equal if they are handles to the same context.
impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Context {}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Context").field(&self.info().name).finish()
    }
}
