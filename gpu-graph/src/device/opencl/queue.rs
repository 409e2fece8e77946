//! Puts operations into in-order command queues.

use std::ptr;
use std::sync::Arc;

use cl3::memory::{CL_FALSE, CL_MAP_READ};
use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CL_QUEUE_PROPERTIES};

use super::api::{Failure, Raw, call, create, handle, raw};
use super::event::EventHandle;
use super::fill_pattern::FillPattern;
use super::vigil::Vigil;
use crate::device::operation::Place;
use crate::device::{ImageShape, Memory, Priority, QueueClass, WorkSize};

handle!(QueueHandle, clReleaseCommandQueue);

/// NVIDIA's `clEnqueueFillBuffer` can hang from 2 GiB on, and misses offsets beyond 4 GiB.
const FILL_REACH: usize = 1 << 30;
const ORIGIN: *const usize = [0usize; 3].as_ptr();

pub fn create(context: Raw, device: Raw, class: QueueClass) -> Result<QueueHandle, Failure> {
    const CL_QUEUE_PRIORITY_KHR: u64 = 0x1096;
    let flags = if class.is_timed { CL_QUEUE_PROFILING_ENABLE } else { 0 };
    let hint = match class.priority {
        Priority::Normal => {
            return create!(clCreateCommandQueue(context, device, flags)).map(QueueHandle);
        }
        Priority::High => 1 << 0,
        Priority::Low => 1 << 2,
    };
    let properties = [CL_QUEUE_PROPERTIES.into(), flags, CL_QUEUE_PRIORITY_KHR, hint, 0];
    create!(clCreateCommandQueueWithProperties(context, device, properties.as_ptr()))
        .map(QueueHandle)
}

/// Where one operation goes. It may take several calls: the first gets the wait list, and the last
/// gives the event. None blocks. After a failure, a part of the operation may be in the queue.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub queue: Raw,
    pub waits: &'a [Raw],
    pub signals: bool,
    pub vigil: Option<&'a Vigil>,
}

/// The event, if the target asks for one.
pub type Enqueued = Result<Option<Arc<EventHandle>>, Failure>;

macro_rules! enqueue {
    ($target:ident.$name:ident($($argument:expr),*)) => {
        $target.with(|count, list, event| call!($name($target.queue, $($argument,)* count, list, event)))
    };
}

impl Target<'_> {
    /// `call` takes the last three arguments of every enqueue.
    #[inline(always)]
    fn with(self, call: impl FnOnce(u32, *const Raw, *mut Raw) -> Result<(), Failure>) -> Enqueued {
        let list = if self.waits.is_empty() { ptr::null() } else { self.waits.as_ptr() };
        if !self.signals && self.vigil.is_none_or(|vigil| !vigil.is_thorough) {
            return call(self.waits.len() as u32, list, ptr::null_mut()).map(|()| None);
        }
        let mut event = ptr::null_mut();
        call(self.waits.len() as u32, list, &raw mut event)?;
        let event = Arc::new(EventHandle(event));
        self.vigil.into_iter().for_each(|vigil| vigil.watch(self.queue, event.clone()));
        Ok(self.signals.then_some(event))
    }

    /// For the first, the middle and the last of several calls that act as one.
    pub fn split(self) -> [Self; 3] {
        let middle = Self { waits: &[], signals: false, ..self };
        [Self { waits: self.waits, ..middle }, middle, Self { signals: self.signals, ..middle }]
    }

    /// # Safety
    /// The kernel has live arguments that keep it in bounds.
    #[inline(always)]
    pub unsafe fn launch(
        self,
        kernel: Raw,
        size: &WorkSize,
        local: Option<[usize; 3]>,
    ) -> Enqueued {
        let (dimensions, global) = (size.dimensions as u32, size.global.as_ptr());
        let origin = if size.starts_at_zero() { ptr::null() } else { size.origin.as_ptr() };
        let local = local.as_ref().map_or(ptr::null(), |local| local.as_ptr());
        enqueue!(self.clEnqueueNDRangeKernel(kernel, dimensions, origin, global, local))
    }

    pub fn marker(self) -> Enqueued {
        enqueue!(self.clEnqueueBarrierWithWaitList())
    }

    /// # Safety
    /// The host memory stays valid, and unchanged, until the command ends.
    pub unsafe fn write(self, from: *const u8, to: Place, bytes: usize) -> Enqueued {
        let (memory, from) = (object(to), from.cast());
        match extent(to) {
            Some(all) => {
                enqueue!(self.clEnqueueWriteImage(memory, CL_FALSE, ORIGIN, all, 0, 0, from))
            }
            None => enqueue!(self.clEnqueueWriteBuffer(memory, CL_FALSE, to.offset, bytes, from)),
        }
    }

    /// # Safety
    /// The host memory stays valid, and unused, until the command ends.
    pub unsafe fn read(self, from: Place, to: *mut u8, bytes: usize) -> Enqueued {
        let (memory, to) = (object(from), to.cast());
        match extent(from) {
            Some(all) => enqueue!(self.clEnqueueReadImage(memory, CL_FALSE, ORIGIN, all, 0, 0, to)),
            None => enqueue!(self.clEnqueueReadBuffer(memory, CL_FALSE, from.offset, bytes, to)),
        }
    }

    pub fn copy(self, from: Place, to: Place, bytes: usize) -> Enqueued {
        let (a, b) = (object(from), object(to));
        match (extent(from), extent(to)) {
            (None, None) => enqueue!(self.clEnqueueCopyBuffer(a, b, from.offset, to.offset, bytes)),
            (None, Some(all)) => {
                enqueue!(self.clEnqueueCopyBufferToImage(a, b, from.offset, ORIGIN, all))
            }
            (Some(all), None) => {
                enqueue!(self.clEnqueueCopyImageToBuffer(a, b, ORIGIN, all, to.offset))
            }
            (Some(all), Some(_)) => enqueue!(self.clEnqueueCopyImage(a, b, ORIGIN, ORIGIN, all)),
        }
    }

    /// Between two images, each with the origin of the region in it.
    pub fn copy_region(
        self,
        (from, from_origin): (Place, [usize; 3]),
        (to, to_origin): (Place, [usize; 3]),
        extent: [usize; 3],
    ) -> Enqueued {
        let [from_origin, to_origin, extent] =
            [&from_origin, &to_origin, &extent].map(|it| it.as_ptr());
        enqueue!(self.clEnqueueCopyImage(object(from), object(to), from_origin, to_origin, extent))
    }

    /// # Safety
    /// `element` stays valid, and unchanged, until the command ends.
    pub unsafe fn fill(
        self,
        to: Place,
        bytes: usize,
        element: &[u8],
        preferred_pattern: Option<usize>,
    ) -> Enqueued {
        let memory = object(to);
        if let Some(image) = image(to) {
            let colour = image.format.fill_colour(element);
            let (colour, all) = (colour.as_ptr().cast(), image.extent.as_ptr());
            return enqueue!(self.clEnqueueFillImage(memory, colour, ORIGIN, all));
        }
        // What the driver cannot fill is copied from the start of the range, which it can.
        let reach = FILL_REACH.saturating_sub(to.offset) / element.len() * element.len();
        let [first, middle, last] = self.split();
        let pattern = FillPattern::new(element, [to.offset, bytes.min(reach)], preferred_pattern);
        let mut filled = match pattern.filter(|_| reach > 0) {
            // SAFETY: the caller's promise.
            None => unsafe { first.write(element.as_ptr(), to, element.len()) }
                .map(|_| element.len())?,
            Some(pattern) => {
                let (start, size) = (pattern.bytes().as_ptr().cast(), pattern.bytes().len());
                let fill = |target: Self, bytes| {
                    enqueue!(target.clEnqueueFillBuffer(memory, start, size, to.offset, bytes))
                };
                if bytes <= reach {
                    return fill(self, bytes);
                }
                fill(first, reach).map(|_| reach)?
            }
        };
        while filled < bytes {
            let count = filled.min(bytes - filled);
            middle.copy(to, Place { offset: to.offset + filled, ..to }, count)?;
            filled += count;
        }
        last.marker()
    }

    /// Mapping a buffer brings the host memory that it borrows up to date.
    pub fn publish(self, memory: &Memory, bytes: usize) -> Enqueued {
        let ([first, _, last], memory, mut mapped) = (self.split(), raw(memory.handle), None);
        first.with(|count, list, event| {
            let (queue, flags) = (self.queue, CL_MAP_READ);
            create!(clEnqueueMapBuffer(
                queue, memory, CL_FALSE, flags, 0, bytes, count, list, event
            ))
            .map(|start| mapped = Some(start))
        })?;
        enqueue!(last.clEnqueueUnmapMemObject(memory, mapped.unwrap_or(ptr::null_mut())))
    }
}

/// A 1D image buffer is moved and filled as the buffer behind it, since PoCL crashes on the image.
fn object(place: Place) -> Raw {
    raw(place.memory.buffer.unwrap_or(place.memory.handle))
}

/// Set if its [`object`] is an image.
fn image(place: Place<'_>) -> Option<&ImageShape> {
    place.memory.layout.image.as_ref().filter(|_| place.memory.buffer.is_none())
}

fn extent(place: Place) -> Option<*const usize> {
    image(place).map(|image| image.extent.as_ptr())
}
