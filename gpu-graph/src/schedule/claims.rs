//! Every buffer of a context, and who may use it next.
//!
//! A job claims all the user's buffers at once, when it starts, so claims cannot form a cycle. A
//! claim is a ticket, which allows an access once the earlier claims have ended theirs that
//! conflict with it. Ended only means *submitted*; the buffer's points do the rest.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

use gpu_graph_core::hazards::{Access, Hazards};
use slab::Slab;

use super::ready::JobId;
use crate::Error;
use crate::device::Memory;
use crate::points::Points;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferId(usize);

#[derive(Debug, Default)]
pub struct BufferState {
    /// Taken when a command first needs it.
    pub memory: Option<Box<Memory>>,
    /// When the commands that were submitted for it end.
    pub commands: Hazards<Points>,
    /// Why a write that should have happened did not.
    pub poison: Option<Error>,
    has_handle: bool,
    issued: Tally,
    ended: Tally,
    blocked: VecDeque<(Claim, JobId)>,
}

/// Counts claims. Each counts as a reader until it is released.
#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    readers: u64,
    writers: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Claim {
    buffer: BufferId,
    /// The most that it may still do.
    access: Access,
    earlier: Tally,
}

impl Claim {
    #[inline]
    pub fn buffer(&self) -> BufferId {
        self.buffer
    }

    #[inline]
    pub fn access(&self) -> Access {
        self.access
    }

    /// Whether `later` must wait for this claim.
    pub fn blocks(&self, later: &Self) -> bool {
        self.buffer == later.buffer
            && self.earlier.readers < later.earlier.readers
            && self.access.conflicts_with(later.access)
    }
}

impl BufferState {
    #[inline]
    pub fn allows(&self, claim: &Claim, access: Access) -> bool {
        let open = [
            (Access::Read, self.ended.readers < claim.earlier.readers),
            (Access::Write, self.ended.writers < claim.earlier.writers),
        ];
        !open.into_iter().any(|(theirs, is_open)| is_open && theirs.conflicts_with(access))
    }

    /// Whether the user can still start work on it.
    pub fn has_handle(&self) -> bool {
        self.has_handle
    }

    /// Adds the points that an access must wait for.
    #[inline]
    pub fn add_waits(&self, access: Access, to: &mut Points) {
        self.commands.ahead_of(access).for_each(|(_, points)| to.merge(points));
    }

    #[inline]
    fn wake_unblocked(&mut self, mut wake: impl FnMut(JobId)) {
        while let Some(&(claim, job)) = self.blocked.front()
            && self.allows(&claim, Access::Read)
        {
            wake(job);
            if !self.allows(&claim, claim.access) {
                break;
            }
            self.blocked.pop_front();
        }
    }
}

#[derive(Debug, Default)]
pub struct Buffers(Slab<BufferState>);

impl Buffers {
    pub fn create(&mut self, has_handle: bool) -> BufferId {
        BufferId(self.0.insert(BufferState { has_handle, ..BufferState::default() }))
    }

    #[inline]
    pub fn claim(&mut self, buffer: BufferId, access: Access, job: JobId) -> Claim {
        let state = &mut self[buffer];
        let claim = Claim { buffer, access, earlier: state.issued };
        state.issued.readers += 1;
        state.issued.writers += u64::from(access == Access::Write);
        if !state.allows(&claim, access) {
            state.blocked.push_back((claim, job));
        }
        claim
    }

    /// Lets later readers in, if the claim kept them out.
    #[inline]
    pub fn end_writes(&mut self, claim: &mut Claim, wake: impl FnMut(JobId)) {
        let state = &mut self[claim.buffer];
        debug_assert!(state.allows(claim, claim.access), "claims end in their order");
        if std::mem::replace(&mut claim.access, Access::Read) == Access::Write {
            state.ended.writers += 1;
            state.wake_unblocked(wake);
        }
    }

    /// Ends a claim, and returns the buffer if nothing else can use it.
    #[inline]
    pub fn release(&mut self, claim: Claim, wake: impl FnMut(JobId)) -> Option<BufferState> {
        debug_assert_eq!(claim.access, Access::Read, "its writes end first");
        let state = &mut self[claim.buffer];
        state.ended.readers += 1;
        state.wake_unblocked(wake);
        self.remove_if_unused(claim.buffer)
    }

    /// Notes that the user's handle is gone, and returns the buffer if no job needs it.
    pub fn abandon(&mut self, buffer: BufferId) -> Option<BufferState> {
        self[buffer].has_handle = false;
        self.remove_if_unused(buffer)
    }

    #[inline]
    fn remove_if_unused(&mut self, buffer: BufferId) -> Option<BufferState> {
        let state = &self[buffer];
        let is_unused = !state.has_handle && state.ended.readers == state.issued.readers;
        is_unused.then(|| self.0.remove(buffer.0))
    }

    #[inline]
    pub fn swap_memory(&mut self, a: BufferId, b: BufferId) {
        if let Some((a, b)) = self.0.get2_mut(a.0, b.0) {
            std::mem::swap(&mut a.memory, &mut b.memory);
        }
    }

    /// Gives a buffer whose handle is gone, and that jobs still use, another one.
    pub fn revive(&mut self, buffer: BufferId) {
        self[buffer].has_handle = true;
    }

    pub fn iter(&self) -> impl Iterator<Item = (BufferId, &BufferState)> {
        self.0.iter().map(|(id, state)| (BufferId(id), state))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut BufferState> {
        self.0.iter_mut().map(|(_, state)| state)
    }
}

impl Index<BufferId> for Buffers {
    type Output = BufferState;

    #[inline]
    fn index(&self, buffer: BufferId) -> &BufferState {
        &self.0[buffer.0]
    }
}

impl IndexMut<BufferId> for Buffers {
    #[inline]
    fn index_mut(&mut self, buffer: BufferId) -> &mut BufferState {
        &mut self.0[buffer.0]
    }
}
