//! All that it takes to start a job.

use std::sync::{Arc, Mutex};

use super::{Batch, BufferId, Executable, Progress};
use crate::Error;
use crate::device::Priority;
use crate::memory::Slices;
use crate::profile::Profiler;

#[derive(Debug)]
pub struct Launch<'a> {
    pub executable: Arc<Executable>,
    pub batch: Box<Batch>,
    pub progress: Progress,
    /// What some of the batch's host memory is to be filled with.
    pub slices: Slices<'a>,
    pub stream: Option<StreamTurn>,
    pub profiler: Option<Box<Profiler>>,
    /// The caller goes straight on to wait for it.
    pub is_awaited: bool,
}

/// A stream is an empty buffer that each of its jobs writes.
#[derive(Debug)]
pub struct StreamTurn {
    pub token: BufferId,
    pub priority: Priority,
    /// Set if the job reports the stream's failure and lets it go on, instead of being skipped.
    pub synchronizes: Option<Unreported>,
}

/// A stream's failure that no caller has seen yet. A wait that is given up must not swallow it.
pub type Unreported = Arc<Mutex<Option<Error>>>;

impl Launch<'_> {
    pub fn new(executable: Arc<Executable>, batch: Box<Batch>, progress: Progress) -> Self {
        let (slices, stream, profiler, is_awaited) = Default::default();
        Self { executable, batch, progress, slices, stream, profiler, is_awaited }
    }
}
