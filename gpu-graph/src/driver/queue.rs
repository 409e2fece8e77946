//! In-order command queues.

use std::ptr;

use cl3::memory::{CL_FALSE, CL_MAP_READ, CL_TRUE};
use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CL_QUEUE_PROPERTIES};

use super::{Context, Event, Failure, Kernel, Memory, Raw};
use crate::Priority;

handle!(Queue, clReleaseCommandQueue);

/// The work-items of one launch. Sizes beyond `dimensions` are 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WorkSize {
    pub dimensions: u32,
    pub global: [usize; 3],
    pub local: Option<[usize; 3]>,
}

/// A byte offset in a buffer, or a whole image.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    pub memory: &'a Memory,
    pub offset: usize,
}

/// Something for a queue to do. No count of bytes is zero.
#[derive(Clone, Copy, Debug)]
pub enum Command<'a> {
    Kernel(&'a Kernel, &'a WorkSize),
    Write {
        from: *const u8,
        to: Place<'a>,
        bytes: usize,
    },
    Read {
        from: Place<'a>,
        to: *mut u8,
        bytes: usize,
    },
    Copy {
        from: Place<'a>,
        to: Place<'a>,
        bytes: usize,
    },
    /// `element` is one element of a buffer, or one pixel of an image.
    Fill {
        to: Place<'a>,
        bytes: usize,
        element: &'a [u8],
    },
    /// Brings the host memory behind [`Memory::over`] up to date.
    Publish(&'a Memory, usize),
    /// Ends when the wait list and all earlier commands have.
    Marker,
}

/// The last three arguments of every enqueue.
#[derive(Clone, Copy)]
struct Order<'a> {
    waits: &'a [Raw],
    event: *mut Raw,
}

impl Order<'_> {
    const NONE: Self = Self { waits: &[], event: ptr::null_mut() };

    fn list(self) -> *const Raw {
        if self.waits.is_empty() { ptr::null() } else { self.waits.as_ptr() }
    }

    /// For the first and the last of several calls that act as one.
    fn split(self) -> (Self, Self) {
        (Self { event: ptr::null_mut(), ..self }, Self { waits: &[], ..self })
    }
}

macro_rules! enqueue {
    ($queue:ident.$name:ident($($argument:expr),*), $order:expr) => {{
        let order = $order;
        call!($name($queue.0, $($argument,)* order.waits.len() as u32, order.list(), order.event))
    }};
}

/// NVIDIA's `clEnqueueFillBuffer` can hang from 2 GiB on, and misses offsets beyond 4 GiB.
const FILL_REACH: usize = 1 << 30;
const ORIGIN: *const usize = [0usize; 3].as_ptr();

impl Queue {
    /// A priority other than the normal one needs `cl_khr_priority_hints`.
    pub fn new(context: &Context, profiled: bool, priority: Priority) -> Result<Self, Failure> {
        const CL_QUEUE_PRIORITY_KHR: u64 = 0x1096;
        let (raw, device) = (context.raw(), context.device.raw());
        let flags = if profiled { CL_QUEUE_PROFILING_ENABLE } else { 0 };
        let hint = match priority {
            Priority::Normal => return create!(clCreateCommandQueue(raw, device, flags)).map(Self),
            Priority::High => 1 << 0,
            Priority::Low => 1 << 2,
        };
        let properties = [CL_QUEUE_PROPERTIES.into(), flags, CL_QUEUE_PRIORITY_KHR, hint, 0];
        create!(clCreateCommandQueueWithProperties(raw, device, properties.as_ptr())).map(Self)
    }

    pub fn raw(&self) -> Raw {
        self.0
    }

    pub fn flush(&self) -> Result<(), Failure> {
        call!(clFlush(self.0))
    }

    pub fn finish(&self) -> Result<(), Failure> {
        call!(clFinish(self.0))
    }

    /// Waits for the queue, and reads.
    pub fn read_now(&self, from: Place, to: &mut [u8]) -> Result<(), Failure> {
        let (raw, bytes, to) = (from.memory.raw(), to.len(), to.as_mut_ptr().cast());
        enqueue!(self.clEnqueueReadBuffer(raw, CL_TRUE, from.offset, bytes, to), Order::NONE)
    }

    /// Enqueues a command without blocking, and returns its event if `signal` asks for one. After
    /// a failure, a part of the command may be in the queue.
    ///
    /// # Safety
    /// `waits` are live events. Host memory that the command names stays valid, and free of
    /// conflicting accesses, until it ends. A kernel's arguments are live, and it stays in bounds.
    #[inline(always)]
    pub unsafe fn enqueue(
        &self,
        command: Command,
        waits: &[Raw],
        signal: bool,
    ) -> Result<Option<Event>, Failure> {
        let mut event = ptr::null_mut();
        let order = Order { waits, event: if signal { &raw mut event } else { ptr::null_mut() } };
        match command {
            Command::Kernel(kernel, size) => {
                let global = size.global.as_ptr();
                let local = size.local.as_ref().map_or(ptr::null(), |local| local.as_ptr());
                enqueue!(
                    self.clEnqueueNDRangeKernel(
                        kernel.raw(),
                        size.dimensions,
                        ptr::null(),
                        global,
                        local
                    ),
                    order
                )
            }
            Command::Write { from, to, bytes } => self.write(from, to, bytes, order),
            Command::Read { from, to, bytes } => self.read(from, to, bytes, order),
            Command::Copy { from, to, bytes } => self.copy(from, to, bytes, order),
            Command::Fill { to, bytes, element } => self.fill(to, bytes, element, order),
            Command::Publish(memory, bytes) => self.publish(memory, bytes, order),
            Command::Marker => enqueue!(self.clEnqueueBarrierWithWaitList(), order),
        }?;
        Ok(signal.then(|| Event::own(event)))
    }

    fn write(&self, from: *const u8, to: Place, bytes: usize, order: Order) -> Result<(), Failure> {
        let (raw, from) = (to.memory.raw(), from.cast());
        match to.memory.image.as_ref().map(|image| image.extent.as_ptr()) {
            Some(all) => enqueue!(
                self.clEnqueueWriteImage(raw, CL_FALSE, ORIGIN, all, 0, 0, from as *mut _),
                order
            ),
            None => {
                enqueue!(self.clEnqueueWriteBuffer(raw, CL_FALSE, to.offset, bytes, from), order)
            }
        }
    }

    fn read(&self, from: Place, to: *mut u8, bytes: usize, order: Order) -> Result<(), Failure> {
        let (raw, to) = (from.memory.raw(), to.cast());
        match from.memory.image.as_ref().map(|image| image.extent.as_ptr()) {
            Some(all) => {
                enqueue!(self.clEnqueueReadImage(raw, CL_FALSE, ORIGIN, all, 0, 0, to), order)
            }
            None => {
                enqueue!(self.clEnqueueReadBuffer(raw, CL_FALSE, from.offset, bytes, to), order)
            }
        }
    }

    fn copy(&self, from: Place, to: Place, bytes: usize, order: Order) -> Result<(), Failure> {
        let (a, b) = (from.memory.raw(), to.memory.raw());
        let extent = |place: Place| place.memory.image.as_ref().map(|image| image.extent.as_ptr());
        match (extent(from), extent(to)) {
            (None, None) => {
                enqueue!(self.clEnqueueCopyBuffer(a, b, from.offset, to.offset, bytes), order)
            }
            (None, Some(all)) => {
                enqueue!(self.clEnqueueCopyBufferToImage(a, b, from.offset, ORIGIN, all), order)
            }
            (Some(all), None) => {
                enqueue!(self.clEnqueueCopyImageToBuffer(a, b, ORIGIN, all, to.offset), order)
            }
            (Some(all), Some(_)) => {
                enqueue!(self.clEnqueueCopyImage(a, b, ORIGIN, ORIGIN, all), order)
            }
        }
    }

    fn fill(&self, to: Place, bytes: usize, element: &[u8], order: Order) -> Result<(), Failure> {
        let raw = to.memory.raw();
        if let Some(image) = &to.memory.image {
            let colour = image.format.fill_colour(element);
            let (colour, all) = (colour.as_ptr().cast(), image.extent.as_ptr());
            return enqueue!(self.clEnqueueFillImage(raw, colour, ORIGIN, all), order);
        }
        // What the driver cannot fill is copied from the start of the range, which it can.
        let reach = FILL_REACH.saturating_sub(to.offset) / element.len() * element.len();
        let (first, last) = order.split();
        let mut filled = match repeating_pattern(element).filter(|_| reach > 0) {
            None => {
                self.write(element.as_ptr(), to, element.len(), first).map(|()| element.len())?
            }
            Some(pattern) => {
                let (start, size) = (pattern.as_ptr().cast(), pattern.len());
                let fill = |bytes, order: Order| {
                    enqueue!(self.clEnqueueFillBuffer(raw, start, size, to.offset, bytes), order)
                };
                if bytes <= reach {
                    return fill(bytes, order);
                }
                fill(reach, first).map(|()| reach)?
            }
        };
        while filled < bytes {
            let count = filled.min(bytes - filled);
            self.copy(to, Place { offset: to.offset + filled, ..to }, count, Order::NONE)?;
            filled += count;
        }
        enqueue!(self.clEnqueueBarrierWithWaitList(), last)
    }

    fn publish(&self, memory: &Memory, bytes: usize, order: Order) -> Result<(), Failure> {
        let (raw, (first, last)) = (memory.raw(), order.split());
        let (count, list) = (first.waits.len() as u32, first.list());
        let mapped = create!(clEnqueueMapBuffer(
            self.0,
            raw,
            CL_FALSE,
            CL_MAP_READ,
            0,
            bytes,
            count,
            list,
            first.event
        ))?;
        enqueue!(self.clEnqueueUnmapMemObject(raw, mapped), last)
    }
}

/// The longest start of `element` that it repeats and that `clEnqueueFillBuffer` accepts.
fn repeating_pattern(element: &[u8]) -> Option<&[u8]> {
    let size = 1 << element.len().trailing_zeros().min(7);
    let pattern = element.get(..size)?;
    element.chunks(size).all(|chunk| chunk == pattern).then_some(pattern)
}
