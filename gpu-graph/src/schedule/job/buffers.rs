//! The buffers that a job uses, and when it is done with each.

use std::mem;
use std::ops::Index;
use std::sync::Arc;

use gpu_graph_core::hazards::{Access, Hazards};
use index_vec::IndexVec;

use super::holds::{HeldItems, Rank};
use super::verdict::Ending;
use crate::Error;
use crate::device::Layout;
use crate::memory::HostBlock;
use crate::schedule::claims::{Buffers, Claim};
use crate::schedule::ready::JobId;
use crate::schedule::resources::Resources;
use crate::schedule::{BufferId, Claimed, Declaration, End, JobBufferId};

#[derive(Debug)]
pub struct JobBuffer {
    pub name: &'static str,
    pub layout: Layout,
    pub claim: Claim,
    /// Host memory for the device to work in directly. Commands may use it after the buffer's end.
    pub borrowed: Option<Arc<HostBlock>>,
    skipped: Hazards<bool>,
    life: Life,
    /// Whether the job was launched with it.
    is_users: bool,
    /// Whether it is among the job's [`scratch_bytes`](JobBuffers::scratch_bytes).
    is_counted: bool,
    /// The job's code ended before it had reached them all.
    owes_writes: bool,
    /// Whether it is among those to [review](JobBuffers::review).
    is_under_review: bool,
}

/// What the job may still ask of a buffer, beyond the steps that are held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Life {
    Open,
    OnlyRead,
    Closed,
    Released,
    /// The body may declare another buffer with its number.
    Offered,
}

#[derive(Debug, Default)]
pub struct JobBuffers {
    all: IndexVec<JobBufferId, JobBuffer>,
    /// How many the job was launched with. Scratch may have taken their numbers since.
    claimed: usize,
    unreleased: usize,
    scratch_bytes: usize,
    /// Most jobs never hold a step.
    holds: Option<Box<HeldItems>>,
    /// Those of which the job may be able to hand more on than when it last looked.
    under_review: Vec<JobBufferId>,
    has_code_ended: bool,
}

impl JobBuffer {
    fn new(name: &'static str, layout: Layout, claim: Claim) -> Self {
        Self {
            name,
            layout,
            claim,
            borrowed: None,
            skipped: Hazards::default(),
            life: Life::Open,
            is_users: false,
            is_counted: false,
            owes_writes: false,
            is_under_review: false,
        }
    }

    #[inline]
    pub fn id(&self) -> BufferId {
        debug_assert!(self.life < Life::Released, "its number may be another buffer's by now");
        self.claim.buffer()
    }

    #[inline]
    pub fn is_behind_a_skip(&self, access: Access) -> bool {
        self.skipped.obstruct(access)
    }
}

impl JobBuffers {
    /// The user's buffers take the first numbers.
    #[inline]
    pub fn claim(&mut self, claims: &[Claimed], job: JobId, buffers: &mut Buffers) {
        debug_assert!(self.all.is_empty());
        for Claimed { name, handle, access } in claims {
            let claim = buffers.claim(handle.id(), *access, job);
            self.all.push(JobBuffer {
                is_users: true,
                ..JobBuffer::new(name, handle.shape.layout(), claim)
            });
        }
        (self.claimed, self.unreleased) = (claims.len(), claims.len());
    }

    /// For another job, unless it is too large to keep.
    #[inline]
    pub fn emptied(mut self) -> Option<Self> {
        const MOST_SPARE: usize = 64;
        self.all.clear();
        (self.all.raw.capacity() <= MOST_SPARE).then(|| Self { all: self.all, ..Self::default() })
    }

    pub fn declare(
        &mut self,
        id: JobBufferId,
        declared: Declaration,
        job: JobId,
        buffers: &mut Buffers,
    ) {
        let Declaration { name, layout, borrowed, handle } = declared;
        let own = handle.unwrap_or_else(|| buffers.create(false));
        let claim = buffers.claim(own, Access::Write, job);
        let buffer = JobBuffer { borrowed, ..JobBuffer::new(name, layout, claim) };
        match self.all.get_mut(id) {
            Some(old) => {
                debug_assert_eq!(old.life, Life::Offered);
                *old = buffer;
            }
            None => {
                let next = self.all.push(buffer);
                debug_assert_eq!(id, next);
            }
        }
        self.unreleased += 1;
    }

    /// The memory that it has taken from the pool, and will give back.
    #[inline]
    pub fn scratch_bytes(&self) -> usize {
        self.scratch_bytes
    }

    pub fn count_as_scratch(&mut self, id: JobBufferId) {
        // A `swap` may leave it without memory again.
        if !mem::replace(&mut self.all[id].is_counted, true) {
            self.scratch_bytes += self.all[id].layout.bytes;
        }
    }

    pub fn holds(&mut self) -> &mut HeldItems {
        self.holds.get_or_insert_default()
    }

    #[inline]
    pub fn holds_if_any(&mut self) -> Option<&mut HeldItems> {
        self.holds.as_deref_mut()
    }

    /// The first held item that an access conflicts with.
    #[inline]
    pub fn first_hold_against(&self, id: JobBufferId, access: Access) -> Option<Rank> {
        self.holds.as_ref()?.first_against(id, access)
    }

    /// Some of a held item that has this access has been sent or skipped.
    pub fn note_progress(&mut self, rank: Rank, id: JobBufferId, access: Access) {
        self.holds().wake_behind(rank, id, access);
        self.review(id);
    }

    /// Has the buffer settled again after the next scan.
    fn review(&mut self, id: JobBufferId) {
        if !mem::replace(&mut self.all[id].is_under_review, true) {
            self.under_review.push(id);
        }
    }

    pub fn note_skip(&mut self, id: JobBufferId, access: Access) {
        self.all[id].skipped.record(access, &true);
    }

    /// Every step before this end has been sent, skipped or held.
    #[inline]
    pub fn note_end(&mut self, end: End, cause: Option<&Error>, shared: &mut Resources) {
        let (id, life) = match end {
            End::OfWrites(id) => (id, Life::OnlyRead),
            End::OfUses(id) => (id, Life::Closed),
        };
        self.all[id].life = self.all[id].life.max(life);
        self.settle(id, cause, shared);
    }

    /// Comes after a scan. Once the job's code has ended, so has every buffer's life.
    #[inline]
    pub fn settle_all(
        &mut self,
        ending: Option<Ending>,
        cause: Option<&Error>,
        shared: &mut Resources,
    ) {
        if self.all_released() {
            return;
        }
        if !self.under_review.is_empty() {
            for id in mem::take(&mut self.under_review) {
                self.all[id].is_under_review = false;
                self.settle(id, cause, shared);
            }
        }
        if ending.is_some() && !mem::replace(&mut self.has_code_ended, true) {
            for id in self.all.indices() {
                let buffer = &mut self.all[id];
                buffer.owes_writes = ending == Some(Ending::Early) && buffer.life == Life::Open;
                buffer.life = buffer.life.max(Life::Closed);
                self.settle(id, cause, shared);
            }
        }
    }

    /// Hands on as much of a claim as the job is done with. A claim that was never used still
    /// waits for its turn, so that poison arrives in launch order.
    #[inline]
    fn settle(&mut self, id: JobBufferId, cause: Option<&Error>, shared: &mut Resources) {
        let is_held = |access| self.first_hold_against(id, access).is_some();
        if !matches!(self.all[id].life, Life::OnlyRead | Life::Closed) || is_held(Access::Read) {
            return;
        }
        let is_still_read = is_held(Access::Write);
        let buffer = &mut self.all[id];
        let state = &mut shared.buffers[buffer.claim.buffer()];
        if !state.allows(&buffer.claim, buffer.claim.access()) {
            return self.review(id);
        }
        if buffer.claim.access() == Access::Write
            && (*buffer.skipped.writer() || buffer.owes_writes)
        {
            state.poison = state.poison.take().or_else(|| cause.map(Error::without_source));
        }
        shared.buffers.end_writes(&mut buffer.claim, |job| shared.ready.push(job));
        if buffer.life == Life::Closed && !is_still_read {
            if let Some(state) = shared.buffers.release(buffer.claim, |job| shared.ready.push(job))
            {
                shared.pool.put_back(state);
            }
            buffer.life = Life::Released;
            self.unreleased -= 1;
            self.scratch_bytes -= if buffer.is_counted { buffer.layout.bytes } else { 0 };
        }
    }

    /// Adds the numbers that the body may use again. One that borrows host memory keeps that.
    pub fn take_freed(&mut self, to: &mut Vec<JobBufferId>) {
        for (id, buffer) in self.all.iter_mut_enumerated() {
            if buffer.life == Life::Released && buffer.borrowed.is_none() {
                buffer.life = Life::Offered;
                to.push(id);
            }
        }
    }

    #[inline]
    pub fn all_released(&self) -> bool {
        self.unreleased == 0
    }

    pub fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.all.iter().filter(|buffer| buffer.life < Life::Released).map(|buffer| &buffer.claim)
    }

    /// Those on the buffers that it was launched with.
    pub fn users_claims(&self) -> impl Iterator<Item = &Claim> {
        let first = self.all.iter().take(self.claimed);
        first.filter(|it| it.is_users && it.life < Life::Released).map(|buffer| &buffer.claim)
    }
}

impl Index<JobBufferId> for JobBuffers {
    type Output = JobBuffer;

    #[inline]
    fn index(&self, id: JobBufferId) -> &JobBuffer {
        &self.all[id]
    }
}
