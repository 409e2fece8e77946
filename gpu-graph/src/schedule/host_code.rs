//! The closure of a host stage, its arguments, and how far it has come.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;
use std::{fmt, ptr, slice};

use bytemuck::Pod;

use crate::error::Foreign;
use crate::memory::HostBlock;
use crate::points::{LaneId, Points};
use crate::profile::Iteration;
use crate::{Error, ErrorKind, Result};

/// A closure that a captured graph can run again.
pub trait HostCode: Send {
    fn run(self: Box<Self>, arguments: &mut HostArguments) -> Result<(), Foreign>;
    fn duplicate(&self) -> Box<dyn HostCode>;
}

impl<F: FnOnce(&mut HostArguments) -> Result<(), Foreign> + Clone + Send + 'static> HostCode for F {
    fn run(self: Box<Self>, arguments: &mut HostArguments) -> Result<(), Foreign> {
        self(arguments)
    }

    fn duplicate(&self) -> Box<dyn HostCode> {
        Box::new(self.clone())
    }
}

/// What a stage's code works on, in the order of its arguments.
#[doc(hidden)]
#[derive(Debug)]
pub struct HostArguments<'a> {
    blocks: slice::IterMut<'a, HostBlock>,
    /// The queue, and then the buffers.
    handles: slice::Iter<'a, usize>,
}

impl<'a> HostArguments<'a> {
    pub fn slice<T: Pod>(&mut self) -> &'a mut [T] {
        self.blocks.next().map_or(&mut [], |block| bytemuck::cast_slice_mut(block.bytes_mut()))
    }

    /// A `CUdeviceptr`.
    pub fn address(&mut self) -> u64 {
        self.handles.next().map_or(0, |&address| address as u64)
    }

    pub fn handle(&mut self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.handles.next().copied().unwrap_or(0))
    }
}

/// Runs the code, and turns its error or its panic into ours.
pub(super) fn run(
    code: Box<dyn HostCode>,
    blocks: &mut [HostBlock],
    handles: &[usize],
) -> Result<()> {
    crate::sync::debug_assert_unlocked();
    let mut arguments = HostArguments { blocks: blocks.iter_mut(), handles: handles.iter() };
    let ran = catch_unwind(AssertUnwindSafe(|| {
        code.run(&mut arguments).map_err(|cause| Error::from_user(ErrorKind::Host, cause))
    }));
    ran.unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
}

/// One run of a host stage.
pub struct HostWork {
    /// Until it runs.
    pub(super) code: Option<Box<dyn HostCode>>,
    pub(super) phase: HostPhase,
    /// Whether the graph's body waits for it.
    pub is_read_back: bool,
}

#[derive(Debug)]
pub enum HostPhase {
    New,
    /// Another thread has it, to pin its memory or to run its code.
    Away,
    Pinned(StageResources, Result<()>),
    /// Its code may run once the points have passed.
    Fetching(StageResources, Points),
    /// With when it was queued, started and ended.
    Ran(StageResources, Result<()>, [Instant; 3]),
}

/// What a stage has while it is under way.
#[derive(Debug, Default)]
pub struct StageResources {
    /// One for each part. Once it has run, only for those that it writes.
    pub blocks: Vec<HostBlock>,
    /// What it counts for in [`Staging`](super::staging::Staging).
    pub admitted: usize,
    /// That of a raw stage.
    pub lane: Option<LaneId>,
    pub node: Option<Iteration>,
}

impl HostWork {
    pub fn new(code: Box<dyn HostCode>) -> Box<Self> {
        Box::new(Self { code: Some(code), phase: HostPhase::New, is_read_back: false })
    }
}

/// Only work that has not started is ever cloned.
impl Clone for HostWork {
    fn clone(&self) -> Self {
        debug_assert!(matches!(self.phase, HostPhase::New));
        Self {
            code: self.code.as_ref().map(|code| code.duplicate()),
            phase: HostPhase::New,
            ..*self
        }
    }
}

impl fmt::Debug for HostWork {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostWork").field("phase", &self.phase).finish_non_exhaustive()
    }
}
