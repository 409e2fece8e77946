//! Work whose sizes and values are known, ready for the scheduler.

use std::ops::Range;
use std::sync::Arc;

use super::points::Points;
use super::{HostWork, Repeat, Signal, Stage, ValueAt};
use crate::driver::WorkSize;
use crate::memory::{Handle, HostBlock, Shape};

/// Counts the ops of a job from its first.
pub type OpId = u64;

/// One or more passes through plans, in flat arrays. It owns the host memory that its commands
/// use, and lives until the device is done with them.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub ops: Vec<Op>,
    /// For each use of each op, the job's slot for that buffer.
    pub slots: Vec<usize>,
    /// Kernel arguments and fill values.
    pub values: Vec<u8>,
    pub declared: Vec<(usize, Declaration)>,
    /// Slots that no later batch writes.
    pub sealed: Vec<usize>,
    /// Slots that no later batch uses.
    pub closed: Vec<usize>,
    /// The launches that its [`Repeat`]s stand for.
    pub repeated_kernels: usize,
    pub tracking: Tracking,
}

/// How far the scheduler has come with a batch.
#[derive(Clone, Debug, Default)]
pub struct Tracking {
    pub(super) first_id: OpId,
    pub(super) first_unsettled: usize,
    /// Covers every command that was enqueued for it.
    pub(super) points: Points,
    pub(super) is_watched: bool,
}

/// Puts a buffer in a slot.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub name: &'static str,
    pub shape: Shape,
    /// The user's buffer. Without one, it is scratch.
    pub shared: Option<Arc<Handle>>,
    pub may_write: bool,
    /// Host memory for the device to work in directly.
    pub backing: Option<Arc<HostBlock>>,
}

impl Declaration {
    pub fn token() -> Self {
        Self { name: "", shape: Shape::default(), shared: None, may_write: true, backing: None }
    }

    pub fn shared(name: &'static str, handle: &Arc<Handle>, may_write: bool) -> Self {
        Self { name, shape: handle.shape, shared: Some(handle.clone()), may_write, backing: None }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Op {
    pub stage: usize,
    /// The first op of its pass.
    pub pass: usize,
    pub first_slot: usize,
    pub action: Action,
    pub state: State,
}

/// What an op does with its first uses. Any further uses only order it. Ranges are in bytes.
#[derive(Clone, Debug, Default)]
pub enum Action {
    #[default]
    Nothing,
    Kernel {
        size: WorkSize,
        first_value: usize,
    },
    Upload(Arc<HostBlock>),
    Download(Arc<HostBlock>),
    Fill {
        to: Range<usize>,
        element: Range<usize>,
    },
    Copy {
        from: usize,
        to: Range<usize>,
    },
    Swap,
    Repeat(Box<Repeat>),
    /// Accepts the contents of a poisoned buffer.
    Absolve,
    Gate(Arc<Signal>),
    Host(Box<HostWork>),
}

#[derive(Clone, Debug, Default)]
pub enum State {
    #[default]
    Waiting,
    /// A gate or host stage that has begun and keeps its own progress.
    Started,
    /// Whatever waits for these points follows it.
    Submitted(Points),
    Skipped,
}

impl Op {
    /// A kernel's global size in its first dimension.
    pub(super) fn items(&self) -> usize {
        if let Action::Kernel { size, .. } = self.action { size.global[0] } else { 0 }
    }

    pub(super) fn is_settled(&self) -> bool {
        matches!(self.state, State::Submitted(_) | State::Skipped)
    }
}

impl Batch {
    /// A measure of its work, in which a repeat counts for each of its kernels.
    #[inline]
    pub fn steps(&self) -> usize {
        self.ops.len() + self.repeated_kernels
    }

    #[inline]
    pub fn slots_of(&self, op: &Op, stage: &Stage) -> &[usize] {
        &self.slots[op.first_slot..][..stage.uses.len()]
    }

    /// An argument of the kernel that the op at `index` launches.
    #[inline]
    pub fn value(&self, index: usize, at: &ValueAt) -> &[u8] {
        match self.ops[index + at.member].action {
            Action::Kernel { first_value, .. } => &self.values[first_value..][at.bytes.clone()],
            _ => &[],
        }
    }

    /// The last op, if it is one.
    #[inline]
    pub fn last_repeat(&mut self) -> Option<&mut Repeat> {
        let Action::Repeat(repeat) = &mut self.ops.last_mut()?.action else { return None };
        Some(repeat)
    }

    pub(super) fn is_settled(&self) -> bool {
        self.tracking.first_unsettled == self.ops.len()
    }

    pub fn id_of(&self, index: usize) -> OpId {
        self.tracking.first_id + index as OpId
    }

    pub(super) fn op_mut(&mut self, id: OpId) -> Option<&mut Op> {
        self.ops.get_mut(usize::try_from(id.checked_sub(self.tracking.first_id)?).ok()?)
    }
}
