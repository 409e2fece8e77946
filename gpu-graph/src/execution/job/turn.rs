//! A job's turn on its stream.

use std::sync::{Arc, Mutex};

use super::Job;
use crate::execution::BufferId;
use crate::execution::scheduler::Resources;
use crate::sync::lock;
use crate::{Error, ErrorKind, Priority};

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

impl Job {
    pub(super) fn begin(&mut self, shared: &mut Resources) {
        let Some((claim, turn)) = self.stream.as_ref().filter(|_| !self.has_begun) else { return };
        let token = &mut shared.buffers[claim.buffer];
        if !token.allows(claim, true) {
            return;
        }
        self.has_begun = true;
        self.starts_after = token.written.clone();
        shared.lanes.watch(&self.starts_after, self.id);
        if let Some(unreported) = &turn.synchronizes {
            let mut unreported = lock(unreported);
            *unreported = unreported.take().or(token.poison.take());
            self.error = self.error.take().or(unreported.clone());
        } else if let Some(cause) = &token.poison {
            let effect = "the stream skips all work until it is synchronised, because of a failure";
            self.fail(cause.spreads_to(ErrorKind::Poisoned, effect));
            self.is_stopped = true;
        }
    }

    pub(super) fn end_turn(&mut self, shared: &mut Resources) {
        let Some((mut claim, turn)) = self.stream.take_if(|_| self.has_begun) else { return };
        let token = &mut shared.buffers[claim.buffer];
        self.batches.iter().for_each(|batch| token.written.merge(&batch.tracking.points));
        if turn.synchronizes.is_none() && token.poison.is_none() {
            token.poison = self.error.as_ref().map(Error::without_source);
        }
        shared.buffers.end_writes(&mut claim, |job| shared.ready.push(job));
        shared.buffers.release(claim, |job| shared.ready.push(job));
    }
}
