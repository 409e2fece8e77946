//! One device, and all that runs on it.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::{env, fmt};

use bytemuck::Pod;

use crate::driver::{self, Device, Memory};
use crate::execution::{Engine, Signal};
use crate::memory::{Handle, ImageShape, Shape};
use crate::stream::StreamPool;
use crate::sync::lock;
use crate::types::{Format, Pixel};
use crate::{
    Buffer, DeviceInfo, DeviceKind, Error, ErrorKind, Event, HostBuffer, Image, Priority, Result,
    Run, Stats, Stream, Trigger,
};

/// One OpenCL device, with its queues, memory pools and streams.
///
/// A clone is another handle to the same context. Dropping one never blocks: everything is released
/// once the last handle, graph, buffer and run are gone and the device has finished.
#[derive(Clone)]
pub struct Context(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub engine: Arc<Engine>,
    pub streams: Mutex<StreamPool>,
    pub fuses: AtomicBool,
    /// For 2D and 3D.
    image_formats: [OnceLock<Vec<Format>>; 2],
}

impl Context {
    /// Every device of every installed driver, by id.
    pub fn devices() -> Result<Vec<DeviceInfo>> {
        Ok(Device::all()?.into_iter().map(|device| device.info).collect())
    }

    /// Opens the device that `GPU_GRAPH_DEVICE` names, by id or by a part of its name or its
    /// driver's. Without that, opens the best GPU (one with its own memory, then the one with the
    /// most compute units), or else another device.
    pub fn open() -> Result<Self> {
        let devices = Device::all()?;
        let wanted = env::var_os("GPU_GRAPH_DEVICE").unwrap_or_default();
        let wanted = wanted.to_string_lossy();
        let chosen = choose(&devices, wanted.trim());
        Self::on(
            chosen.ok_or_else(|| unknown(&devices, format_args!("GPU_GRAPH_DEVICE={wanted}")))?,
        )
    }

    /// Opens the device with this id; 0 is the first.
    pub fn new(id: usize) -> Result<Self> {
        let devices = Device::all()?;
        Self::on(devices.get(id).ok_or_else(|| unknown(&devices, format_args!("the id {id}")))?)
    }

    fn on(device: &Device) -> Result<Self> {
        crate::profile::open_trace()?;
        let fuses = match env::var_os("GPU_GRAPH_FUSE").unwrap_or_default().to_str() {
            Some("" | "1") => true,
            Some("0") => false,
            _ => return Err(Error::invalid("GPU_GRAPH_FUSE must be 0 or 1")),
        };
        tracing::debug!(device = %device.info, "opening a context");
        Ok(Self(Arc::new(Shared {
            engine: Engine::new(device.clone())?,
            streams: Mutex::default(),
            fuses: fuses.into(),
            image_formats: Default::default(),
        })))
    }

    /// The device.
    pub fn info(&self) -> &DeviceInfo {
        &self.driver().device.info
    }

    /// What the context has done so far.
    pub fn stats(&self) -> Stats {
        let stats = self.engine().with(|scheduler| scheduler.stats());
        lock(&self.0.streams).add_to(stats)
    }

    /// Whether graphs that are built or captured from now on may fuse element-wise stages. They
    /// may by default, unless `GPU_GRAPH_FUSE` is 0.
    pub fn set_fusion(&self, enabled: bool) {
        self.0.fuses.store(enabled, Relaxed);
    }

    /// Blocks until all work that was started before has ended, on every stream and on none.
    ///
    /// It does not report that work's failures: each goes to its own run, stream and buffers.
    pub fn synchronize(&self) -> Result<()> {
        self.synchronize_async().wait()
    }

    /// [`synchronize`](Self::synchronize), to `.await`.
    #[must_use = "nothing waits unless the run is awaited"]
    pub fn synchronize_async(&self) -> Run<()> {
        Run::of(Signal::after_all_jobs(self.engine()))
    }

    /// A buffer that holds a copy of `data`.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        let mut buffer = Buffer::new(self.allocate(Shape::buffer(data.len(), size_of::<T>())?)?);
        buffer.write(data).map(|()| buffer)
    }

    /// A buffer of `len` elements whose bytes are zero.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = Buffer::new(self.allocate(Shape::buffer(len, size_of::<T>())?)?);
        buffer.fill(T::zeroed()).map(|()| buffer)
    }

    /// An image of `[width, height]` or `[width, height, depth]` pixels that are zero.
    pub fn image<P: Pixel, const N: usize>(&self, size: [usize; N]) -> Result<Image<P, N>> {
        const { assert!(N == 2 || N == 3, "an image has two or three dimensions") };
        let mut image = Image::new(self.allocate(Shape::of_pixels::<P>(&size)?)?);
        image.fill(P::zeroed()).map(|()| image)
    }

    /// Pinned host memory for `len` elements whose bytes are zero.
    pub fn host_buffer<T: Pod>(&self, len: usize) -> Result<HostBuffer<T>> {
        let shape = Shape::buffer(len, size_of::<T>())?;
        self.check(shape)?;
        let mut block = self.engine().host_pool.take(shape.bytes())?;
        block.bytes_mut().fill(0);
        // SAFETY: the block has that size and no other owner.
        Ok(unsafe { HostBuffer::new(Arc::new(block), len) })
    }

    /// An open event, and the trigger that ends it.
    pub fn user_event(&self) -> Result<(Trigger, Event)> {
        let signal = Signal::open(self.engine());
        Ok((Trigger(signal.clone()), Event(signal)))
    }

    /// An event that ends when a `cl_event` does. The library takes a reference of its own, and
    /// polls the event, so that may belong to any OpenCL context.
    ///
    /// # Safety
    /// `event` must be a valid `cl_event`.
    pub unsafe fn import_event(&self, event: *mut c_void) -> Result<Event> {
        // SAFETY: the caller's promise.
        let event = unsafe { driver::Event::retain(event) }?;
        event.flush_queue()?;
        let signal = Signal::open(self.engine());
        self.engine().with(|scheduler| scheduler.end_with(&signal, event));
        Ok(Event(signal))
    }

    /// A stream from the pool, or [`ErrorKind::StreamLimit`] if all are in use.
    pub fn stream(&self) -> Result<Stream> {
        Stream::new(self, None, Priority::Normal)
    }

    /// A stream with a name, for errors and `tracing`, and a priority.
    pub fn stream_with(&self, name: impl Into<String>, priority: Priority) -> Result<Stream> {
        Stream::new(self, Some(name.into()), priority)
    }

    /// How many streams may be in use at once; 32 by default.
    pub fn set_stream_limit(&self, limit: usize) {
        lock(&self.0.streams).limit = limit;
    }

    /// Whether the device itself honours a [`Priority`], through `cl_khr_priority_hints`.
    pub fn priorities_supported(&self) -> bool {
        self.driver().device.limits.priority_hints
    }

    /// The `cl_context`, valid while this handle lives.
    pub fn as_raw(&self) -> *mut c_void {
        self.driver().raw()
    }

    /// The `cl_device_id`.
    pub fn raw_device(&self) -> *mut c_void {
        self.driver().device.raw()
    }

    pub(crate) fn engine(&self) -> &Arc<Engine> {
        &self.0.engine
    }

    pub(crate) fn driver(&self) -> &Arc<driver::Context> {
        &self.0.engine.driver
    }

    fn allocate(&self, shape: Shape) -> Result<Arc<Handle>> {
        self.check(shape).map(|()| Handle::new(self.engine(), shape))
    }

    /// Whether the device could hold this at all.
    pub(crate) fn check(&self, shape: Shape) -> Result<()> {
        let (bytes, limit) = (shape.bytes(), self.info().max_allocation);
        if bytes as u64 > limit {
            let message = format!(
                "{shape} take {bytes} bytes, but the device allocates at most {limit} at once; \
                 split the data"
            );
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        shape.image.map_or(Ok(()), |image| self.check_image(image))
    }

    fn check_image(&self, image: ImageShape) -> Result<()> {
        let unsupported = |message| Err(Error::new(ErrorKind::Unsupported, message));
        let (name, kind) = (&self.info().name, usize::from(image.is_3d));
        let Some(extent) = self.driver().device.limits.image_extents.map(|all| all[kind]) else {
            return unsupported(format!("{name} has no images"));
        };
        if image.extent.iter().zip(extent).any(|(&size, limit)| size > limit) {
            let largest = ImageShape { extent, ..image };
            return unsupported(format!("an image of {image} exceeds the device's {largest}"));
        }
        let known = &self.0.image_formats[kind];
        let formats = match known.get() {
            Some(formats) => formats,
            None => {
                let formats = Memory::image_formats(self.driver(), image.is_3d)?;
                known.get_or_init(|| formats)
            }
        };
        if formats.contains(&image.format) {
            return Ok(());
        }
        let formats: Vec<_> = formats.iter().map(Format::to_string).collect();
        unsupported(format!(
            "{name} has no images of `{}`; it has {}",
            image.format,
            formats.join(", ")
        ))
    }
}

fn choose<'a>(devices: &'a [Device], wanted: &str) -> Option<&'a Device> {
    if let Some(device) = wanted.parse().ok().and_then(|id: usize| devices.get(id)) {
        return Some(device);
    }
    // A small number is a wrong id, but a long one may be a model's.
    if wanted.len() < 3 && wanted.parse::<usize>().is_ok() {
        return None;
    }
    let wanted = wanted.to_lowercase();
    let matches = devices.iter().filter(|Device { info, .. }| {
        [&info.name, &info.platform].iter().any(|name| name.to_lowercase().contains(&wanted))
    });
    matches.rev().max_by_key(|Device { info, limits, .. }| {
        (info.kind == DeviceKind::Gpu, !limits.shares_host_memory, info.compute_units)
    })
}

fn unknown(devices: &[Device], wanted: fmt::Arguments) -> Error {
    let list: Vec<_> = devices.iter().map(|d| format!("{}: {}", d.info.id, d.info)).collect();
    let message = format!("no OpenCL device matches {wanted}; the devices are {}", list.join("; "));
    Error::new(ErrorKind::UnknownDevice, message)
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Context").field(&self.info().name).finish()
    }
}
