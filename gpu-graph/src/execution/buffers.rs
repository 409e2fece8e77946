//! Every buffer of a context, and who may use it next.
//!
//! A job claims all its shared buffers at once, when it starts, so claims cannot form a cycle. A
//! claim is a ticket: it may read once every earlier claim has ended its writes, and write once
//! every earlier claim is released. Both only mean *submitted*; the buffer's points do the rest.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

use slab::Slab;

use super::device_pool::Storage;
use super::job::JobId;
use super::points::Points;
use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferId(usize);

#[derive(Debug, Default)]
pub struct BufferState {
    /// Taken when a command first needs it.
    pub storage: Option<Box<Storage>>,
    pub written: Points,
    pub read_since: Points,
    /// Why a write that should have happened did not.
    pub poison: Option<Error>,
    /// Whether the user can still start work on it.
    has_handle: bool,
    issued: Counts,
    ended: Counts,
    blocked: VecDeque<(Claim, JobId)>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    claims: u64,
    writers: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub buffer: BufferId,
    /// Whether it has yet to end its writes.
    pub writes: bool,
    earlier: Counts,
}

impl Claim {
    /// Whether `later` must wait for this claim.
    pub fn blocks(&self, later: &Self) -> bool {
        self.buffer == later.buffer
            && self.earlier.claims < later.earlier.claims
            && (self.writes || later.writes)
    }
}

impl BufferState {
    #[inline]
    pub fn allows(&self, claim: &Claim, write: bool) -> bool {
        match write {
            true => self.ended.claims >= claim.earlier.claims,
            false => self.ended.writers >= claim.earlier.writers,
        }
    }

    fn wake_unblocked(&mut self, mut wake: impl FnMut(JobId)) {
        while let Some(&(claim, job)) = self.blocked.front().filter(|(c, _)| self.allows(c, false))
        {
            wake(job);
            if !self.allows(&claim, claim.writes) {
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

    pub fn claim(&mut self, buffer: BufferId, writes: bool, job: JobId) -> Claim {
        let state = &mut self[buffer];
        let claim = Claim { buffer, writes, earlier: state.issued };
        state.issued.claims += 1;
        state.issued.writers += u64::from(writes);
        if !state.allows(&claim, writes) {
            state.blocked.push_back((claim, job));
        }
        claim
    }

    /// Lets later readers in. The claim must be allowed to write.
    pub fn end_writes(&mut self, claim: &mut Claim, wake: impl FnMut(JobId)) {
        claim.writes = false;
        let state = &mut self[claim.buffer];
        state.ended.writers += 1;
        state.wake_unblocked(wake);
    }

    /// Ends a claim that has ended its writes, and returns the buffer if nothing else can use it.
    pub fn release(&mut self, claim: Claim, wake: impl FnMut(JobId)) -> Option<BufferState> {
        let state = &mut self[claim.buffer];
        state.ended.claims += 1;
        state.wake_unblocked(wake);
        self.remove_if_unused(claim.buffer)
    }

    /// Notes that the user's handle is gone, and returns the buffer if no job needs it.
    pub fn abandon(&mut self, buffer: BufferId) -> Option<BufferState> {
        self[buffer].has_handle = false;
        self.remove_if_unused(buffer)
    }

    fn remove_if_unused(&mut self, buffer: BufferId) -> Option<BufferState> {
        let state = &self[buffer];
        let is_unused = !state.has_handle && state.ended.claims == state.issued.claims;
        is_unused.then(|| self.0.remove(buffer.0))
    }

    pub fn swap_storage(&mut self, a: BufferId, b: BufferId) {
        if let Some((a, b)) = self.0.get2_mut(a.0, b.0) {
            std::mem::swap(&mut a.storage, &mut b.storage);
        }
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
