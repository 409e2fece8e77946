//! What the library needs of a device, and the devices that provide it.
//!
//! # The contract
//!
//! **Objects.** A device makes programs, kernels, memory, queues and events. Each is released when
//! it is dropped, from any thread. Commands that were submitted keep what they use alive, except
//! host memory, which the caller must keep until they have ended.
//!
//! **Order.** A queue runs its commands one at a time, in the order of submission. Between queues
//! there is no order but that of a list's own edges and of a submission's waits. Nothing need start
//! until its queue, and every queue that it waits for, has been [flushed](Device::flush).
//!
//! **Completion.** The host learns of progress only by polling events. Once [`Device::status`]
//! gives [`Status::Complete`] for a [mark](Device::mark), every earlier command of that queue has
//! succeeded, and all that it wrote to host memory is visible.
//!
//! **Failure.** A command that the device refuses is reported at once, by [`Device::submit`]. One
//! that fails or hangs later is reported by `status` or `finish`, of any queue, no later than the
//! completion of whatever followed it. All that was in flight is then suspect.
//!
//! **Threads.** Every method may be called from any thread. Only [`Device::build`], [`Device::load`],
//! [`Device::binary`], [`Device::pin`] and [`Device::finish`] may block, as may [`Device::allocate`]
//! on a device that is full. None calls the user's code.

mod api;
#[cfg(feature = "cuda")]
pub mod cuda;
mod info;
mod list;
#[cfg(feature = "__mock")]
#[doc(hidden)]
pub mod mock;
mod objects;
pub mod opencl;
mod operation;
mod replay;
mod row;
mod shape;
mod solo;
mod submission;

use std::any::Any;
use std::fmt::Debug;
use std::panic::RefUnwindSafe;
use std::time::Instant;

use gpu_graph_core::opencl_c::ImageKind;

pub use api::Api;
pub use info::{Contraction, Description, DeviceInfo, DeviceKind, Limits, Priority, QueueClass};
pub use list::{
    Action, Binding, Branch, Command, CommandId, CommandList, KernelArgument, KernelLaunch,
    LaunchVariant, Position, Refusal, Timing,
};
pub use objects::{Declared, Event, Kernel, Memory, Origin, Pinned, Program, Queue, Status};
pub use operation::{BoundLaunch, Destination, Next, Operation, Optimizer, Sender};
pub use row::{Bytes, Cell, Copying, Filling, RowLayout, Rows, Span, Transfer, Word, WorkSize};
pub use shape::{ImageShape, Layout, Shape};
pub use submission::Submission;

use crate::types::{Format, Sampler};
use crate::{Error, Result};

/// One device, opened. The [module](self) states the contract.
pub trait Device: Any + Debug + RefUnwindSafe + Send + Sync {
    fn description(&self) -> &Description;

    fn api(&self) -> Api {
        Api::OpenCl
    }

    /// Compiles OpenCL C. An error holds the compiler's log.
    fn build(&self, text: &str, options: &str) -> Result<Program>;

    /// What [`load`](Self::load) takes, if the device gives it.
    fn binary(&self, program: &Program) -> Option<Vec<u8>>;

    /// A program that this very device and driver have built before, with these options.
    fn load(&self, binary: &[u8], options: &str) -> Result<Program>;

    /// `None` if the program has no kernel of that name.
    fn kernel(&self, program: &Program, name: &str) -> Result<Option<Kernel>>;

    /// `None` if the device does not tell.
    fn parameters(&self, kernel: &Kernel) -> Result<Option<Vec<Declared>>>;

    /// The value to pass for a sampler. It is valid as long as the device is open.
    fn sampler(&self, sampler: Sampler) -> Result<usize>;

    /// Those of the library's formats that kernels can both read and write.
    fn image_formats(&self, kind: ImageKind) -> Result<&[Format]>;

    /// New memory, which a command on `queue` sets to zero. A full device gives
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory), here and not at some later use.
    fn allocate(&self, layout: Layout, queue: &Queue) -> Result<Memory>;

    /// A buffer whose storage is host memory, for a device that
    /// [shares that](Limits::shares_host_memory).
    ///
    /// # Safety
    /// The memory outlives every command on the buffer, and nothing else uses it until they end.
    unsafe fn borrow_host_memory(&self, start: *mut u8, bytes: usize) -> Result<Memory>;

    /// Host memory that transfers reach faster, if the device has any to give.
    fn pin(&self, bytes: usize) -> Option<Pinned>;

    /// Gives back any memory that it keeps for its own purposes.
    fn trim(&self) {}

    fn create_queue(&self, class: QueueClass) -> Result<Queue>;

    /// Whether the list's branches run side by side even if all have the same queue, which then
    /// saves the events between them. It is asked before each submission that has several.
    fn overlaps_branches(&self, _: &CommandList) -> bool {
        false
    }

    /// Counts the times that work has gone a slower way than it will once it has repeated.
    fn warm_ups(&self) -> u64 {
        0
    }

    /// Queues a list's commands once for each row, without waiting for any. Launches of kernels
    /// that have a tuner go through the submission's [`Optimizer`].
    ///
    /// # Safety
    /// All objects are this device's. Each range lies inside its memory, and each kernel's
    /// arguments fit its parameters and keep it in bounds. Host memory that a row names stays
    /// valid, and free of conflicting accesses, until its command has ended.
    unsafe fn submit(&self, submission: Submission) -> Result<(), Refusal>;

    /// Readies this thread for foreign code that uses the device's handles, until the result is
    /// dropped.
    fn admit_foreign_code(&self) -> Option<Box<dyn Any>> {
        None
    }

    /// An event that ends when all that the queue has so far has ended.
    fn mark(&self, queue: &Queue) -> Result<Event>;

    fn flush(&self, queue: &Queue) -> Result<()>;

    /// Blocks until the queue is empty. It is the last resort, for when events fail.
    fn finish(&self, queue: &Queue) -> Result<()>;

    fn status(&self, event: &Event) -> Result<Status>;

    /// Whether a command has ended, well or badly. Unlike [`status`](Self::status), it takes no
    /// failure away from whoever asks next.
    fn has_ended(&self, event: &Event) -> bool;

    /// When a timed command that has ended was queued, submitted, started and ended, in the
    /// device's own nanoseconds.
    fn times(&self, event: &Event) -> [Option<u64>; 4];

    /// The clock that scheduling decisions go by. A simulated device has its own.
    fn now(&self) -> Instant {
        Instant::now()
    }
}

impl dyn Device {
    #[inline]
    pub fn info(&self) -> &DeviceInfo {
        &self.description().info
    }

    #[inline]
    pub fn limits(&self) -> &Limits {
        &self.description().limits
    }

    /// For all that one work-group of a launch has. Some drivers abort on too much.
    #[inline]
    pub fn check_local_memory(&self, bytes: u64) -> Result<()> {
        let limit = self.info().local_memory;
        if bytes <= limit {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "it needs {bytes} bytes of `__local` memory, but the device has {limit}"
        )))
    }
}
