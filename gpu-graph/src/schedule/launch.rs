//! All that it takes to start a job.

use std::sync::{Arc, Mutex};

use super::pace::Pace;
use super::{Batch, BufferId, Progress};
use crate::Error;
use crate::compile::{Compiled, Task};
use crate::device::Priority;
use crate::profile::Profiler;

/// A compiled graph, with what its launches have learnt.
#[derive(Debug)]
pub struct Executable {
    pub compiled: Compiled,
    /// Missing where no two commands could overlap.
    pub(super) pace: Option<Mutex<Pace>>,
}

#[derive(Debug)]
pub struct Launch {
    pub executable: Arc<Executable>,
    pub batch: Box<Batch>,
    pub progress: Progress,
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

impl Executable {
    pub fn new(compiled: Compiled) -> Arc<Self> {
        let steps = compiled.routines.iter().flat_map(|r| r.outermost().map(|step| &r.steps[step]));
        let branches = steps.map(|step| match &step.task {
            Task::List(list) if list.last_on_device.is_some() => list.branches.len(),
            _ => 0,
        });
        let may_overlap = branches.sum::<usize>() > 1 && !compiled.name.is_empty();
        Arc::new(Self { compiled, pace: may_overlap.then(Mutex::default) })
    }
}

impl Launch {
    pub fn new(executable: Arc<Executable>, batch: Box<Batch>, progress: Progress) -> Self {
        Self { executable, batch, progress, stream: None, profiler: None, is_awaited: false }
    }
}
