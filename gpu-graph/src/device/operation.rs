//! Commands with their bindings and cells looked up, and their way to a device.

use std::time::Instant;

use index_vec::IndexSlice;

use super::{
    Binding, Event, Kernel, KernelArgument, Memory, Position, Queue, Refusal, Timing, Word,
    WorkSize,
};
use crate::{Result, Stats};

pub type Table<'m> = IndexSlice<Binding, [Option<&'m Memory>]>;

/// No size is zero.
#[derive(Clone, Copy, Debug)]
pub enum Operation<'a> {
    Launch(&'a BoundLaunch<'a, 'a>),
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
    /// Brings the host memory that a buffer borrows up to date.
    Publish {
        memory: &'a Memory,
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
    /// Only waits.
    Marker,
}

#[derive(Clone, Copy, Debug)]
pub struct BoundLaunch<'a, 'm> {
    pub kernel: &'a Kernel,
    pub size: &'a WorkSize,
    pub arguments: &'a [KernelArgument],
    pub memory: &'a Table<'m>,
    pub row: &'a [Word],
    /// A value for one more parameter, unless it is empty.
    pub last_argument: &'a [u8],
    /// How many stages it does the work of, if it is fused, and else zero.
    pub fused_stages: u32,
    /// Whether it is known to take no longer than a launch costs.
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    pub is_brief: bool,
}

impl BoundLaunch<'_, '_> {
    #[inline(always)]
    pub fn has_views(&self) -> bool {
        self.arguments.iter().any(|argument| matches!(argument, KernelArgument::View(..)))
    }
}

/// A byte offset in a buffer, or a whole image.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    pub memory: &'a Memory,
    pub offset: usize,
}

/// Where an operation goes, and for which command.
#[derive(Clone, Copy, Debug)]
pub struct Destination<'a> {
    pub position: Position,
    pub queue: &'a Queue,
    pub waits: &'a [&'a Event],
    /// Whether it is to have an event.
    pub signals: bool,
}

/// A device that takes one operation at a time.
pub trait Enqueue {
    /// Returns the event, if one is asked for. A launch that is refused is not in the queue.
    fn enqueue(&mut self, operation: Operation, to: Destination) -> Result<Option<Event>>;

    /// The same, with an event that has the operation's [times](super::Device::times).
    #[inline]
    fn enqueue_timed(&mut self, operation: Operation, to: Destination) -> Result<Option<Event>> {
        self.enqueue(operation, Destination { signals: true, ..to })
    }
}

/// Finds the kernel that follows a launch on its queue, if one does at once.
pub type Next<'a> = &'a dyn Fn() -> Option<&'a Kernel>;

/// Stands between a list and the device. It may send a launch in another form that computes the
/// same, or keep launches back to send them as one.
pub trait Optimizer<'m> {
    /// For a kernel that has a [`tuner`](Kernel::tuner).
    fn launch(
        &mut self,
        launch: &BoundLaunch<'_, 'm>,
        next: Next,
        to: Destination,
        sender: &mut Sender,
    ) -> Result<Option<Event>, Refusal>;

    /// Sends what it has kept back. That only happens where all commands have one `queue`.
    fn release(&mut self, queue: &Queue, sender: &mut Sender) -> Result<(), Refusal>;

    /// Whether it has nothing to learn from the same launches for a while, so that they may be sent
    /// again without it.
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    fn has_settled(&self) -> bool {
        true
    }
}

/// Enqueues operations, counts them, and keeps their events for a profile.
pub struct Sender<'a> {
    pub(super) device: &'a mut dyn Enqueue,
    pub stats: &'a mut Stats,
    pub(super) timings: Option<&'a mut Vec<Timing>>,
}

impl Sender<'_> {
    /// It does the work of the commands from `first` up to the destination's. If it `is_watched`,
    /// it gets an event for the caller's own use.
    #[inline(always)]
    pub fn send(
        &mut self,
        operation: Operation,
        first: Position,
        to: Destination,
        is_watched: bool,
    ) -> Result<Option<Event>, Refusal> {
        let is_timed = self.timings.is_some() && !matches!(operation, Operation::Marker);
        let (sent, is_counted) = (is_timed.then(Instant::now), to.signals || is_timed);
        let from_first = Destination { position: first, ..to };
        let event = match is_timed || is_watched {
            true => self.device.enqueue_timed(operation, from_first),
            false => self.device.enqueue(operation, from_first),
        };
        let event = event.map_err(|error| Refusal { position: first, error })?;
        let bytes = self.count(operation);
        self.stats.events += u64::from(is_counted);
        if let (Some(sent), Some(timings), Some(event)) = (sent, &mut self.timings, &event) {
            timings.push(Timing { first, last: to.position, sent, event: event.clone(), bytes });
        }
        Ok(event)
    }

    /// Returns the bytes that it moves.
    #[inline(always)]
    fn count(&mut self, operation: Operation) -> usize {
        let stats = &mut *self.stats;
        stats.commands += u64::from(!matches!(operation, Operation::Marker));
        match operation {
            Operation::Marker => 0,
            Operation::Launch(launch) => {
                stats.kernels += 1;
                stats.fused_stages += u64::from(launch.fused_stages);
                0
            }
            Operation::Write { bytes, .. } => {
                stats.bytes_uploaded += bytes as u64;
                bytes
            }
            Operation::Read { bytes, .. } => {
                stats.bytes_downloaded += bytes as u64;
                bytes
            }
            Operation::Publish { bytes, .. }
            | Operation::Copy { bytes, .. }
            | Operation::Fill { bytes, .. } => bytes,
        }
    }
}
