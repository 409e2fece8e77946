//! The buffers that a job uses, and when it is done with each.

use std::mem;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use super::buffers::Claim;
use super::device_pool::Pass;
use super::job::JobId;
use super::scheduler::Resources;
use super::{Batch, Stages};
use crate::Error;
use crate::memory::{HostBlock, Shape};

/// Reads and writes that something is true of.
#[derive(Clone, Copy, Debug, Default)]
pub struct Accesses<T> {
    read: T,
    write: T,
}

impl<T: Copy + PartialEq> Accesses<T> {
    #[inline]
    pub fn note(&mut self, writes: bool, mark: T) {
        *if writes { &mut self.write } else { &mut self.read } = mark;
    }

    /// Whether a later access depends on one that was noted with this mark.
    #[inline]
    pub fn conflict(&self, writes: bool, mark: T) -> bool {
        self.write == mark || (writes && self.read == mark)
    }
}

#[derive(Debug)]
pub struct Slot {
    pub name: &'static str,
    pub shape: Shape,
    pub claim: Claim,
    pub backing: Option<Arc<HostBlock>>,
    /// Marked with the number of the scan that found them held.
    pub held: Accesses<u64>,
    pub skipped: Accesses<bool>,
    pub last_user: Option<Pass>,
    /// Only exits count.
    uses_left: usize,
    writes_left: usize,
    /// The program ended before it reached them.
    writes_missing: bool,
    sealed: bool,
    closed: bool,
    released: bool,
}

#[derive(Debug, Default)]
pub struct Slots {
    all: Vec<Slot>,
    unreleased: usize,
    /// For the program to use again.
    freed: Vec<usize>,
    /// Host memory that commands may use after its slot is released.
    lent: Vec<Arc<HostBlock>>,
}

impl Slots {
    pub fn register(&mut self, batch: &Batch, stages: &Stages, job: JobId, shared: &mut Resources) {
        self.all.reserve(batch.declared.len().saturating_sub(self.freed.len()));
        for (index, declared) in &batch.declared {
            let own = declared.shared.as_ref().map(|handle| handle.id());
            let buffer = own.unwrap_or_else(|| shared.buffers.create(false));
            self.lent.extend(declared.backing.clone());
            let slot = Slot {
                name: declared.name,
                shape: declared.shape,
                claim: shared.buffers.claim(buffer, declared.may_write, job),
                backing: declared.backing.clone(),
                held: Accesses::default(),
                skipped: Accesses::default(),
                last_user: None,
                uses_left: 0,
                writes_left: 0,
                writes_missing: false,
                sealed: false,
                closed: false,
                released: false,
            };
            match self.all.get_mut(*index) {
                Some(old) => *old = slot,
                None => self.all.push(slot),
            }
            self.unreleased += 1;
        }
        for op in &batch.ops {
            let stage = &stages.all[op.stage];
            let uses = if stage.has_exit { batch.slots_of(op, stage) } else { &[] };
            for (usage, &slot) in stage.uses.iter().zip(uses).filter(|(usage, _)| usage.is_exit) {
                self[slot].uses_left += 1;
                self[slot].writes_left += usize::from(usage.writes);
            }
        }
        batch.sealed.iter().for_each(|&slot| self[slot].sealed = true);
        batch.closed.iter().for_each(|&slot| (self[slot].sealed, self[slot].closed) = (true, true));
    }

    /// The program has ended. If it ended early, the writes that it still owed are missing.
    pub fn close_all(&mut self, early: bool) {
        for slot in &mut self.all {
            slot.writes_missing |= early && !slot.sealed;
            (slot.sealed, slot.closed) = (true, true);
        }
    }

    /// Counts one of a plan's exits as submitted or skipped.
    #[inline]
    pub fn count(&mut self, index: usize, writes: bool, cause: Option<&Error>, to: &mut Resources) {
        let slot = &mut self[index];
        slot.uses_left -= 1;
        slot.writes_left -= usize::from(writes);
        if slot.writes_left == 0 && slot.sealed {
            self.settle(index, cause, to);
        }
    }

    pub fn settle_all(&mut self, cause: Option<&Error>, to: &mut Resources) {
        (0..self.all.len()).for_each(|index| self.settle(index, cause, to));
    }

    /// Hands on as much of a claim as the job is done with. A claim that was never used still
    /// waits for its turn, so that poison arrives in launch order.
    fn settle(&mut self, index: usize, cause: Option<&Error>, to: &mut Resources) {
        let slot = &mut self.all[index];
        if slot.released || !slot.sealed || slot.writes_left > 0 {
            return;
        }
        let buffer = &mut to.buffers[slot.claim.buffer];
        if !buffer.allows(&slot.claim, slot.claim.writes) {
            return;
        }
        if slot.claim.writes {
            if slot.skipped.write || slot.writes_missing {
                buffer.poison = buffer.poison.take().or_else(|| cause.map(Error::without_source));
            }
            to.buffers.end_writes(&mut slot.claim, |job| to.ready.push(job));
        }
        if slot.closed && slot.uses_left == 0 {
            if let Some(buffer) = to.buffers.release(slot.claim, |job| to.ready.push(job)) {
                to.pool.put_back(buffer, slot.last_user);
            }
            slot.released = true;
            self.unreleased -= 1;
            self.freed.push(index);
        }
    }

    pub fn take_freed(&mut self) -> Vec<usize> {
        mem::take(&mut self.freed)
    }

    pub fn all_released(&self) -> bool {
        self.unreleased == 0
    }

    pub fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.all.iter().filter(|slot| !slot.released).map(|slot| &slot.claim)
    }
}

impl Index<usize> for Slots {
    type Output = Slot;

    #[inline]
    fn index(&self, index: usize) -> &Slot {
        &self.all[index]
    }
}

impl IndexMut<usize> for Slots {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut Slot {
        &mut self.all[index]
    }
}
