//! Has a step wait for its scratch while [admission](crate::schedule::admission) says so.

use std::time::Instant;

use gpu_graph_core::hazards::Access;

use super::{Dispatcher, Obstacle, Resolved};
use crate::Error;
use crate::compile::Slot;
use crate::schedule::admission::{Line, Seat};

impl Dispatcher<'_> {
    /// For a buffer that lacks memory.
    pub(super) fn await_admission(&mut self, at: &Resolved, slot: Slot) -> Result<(), Obstacle> {
        let (buffer, state) = self.buffer(at, slot);
        let is_scratch = !state.has_handle() && buffer.borrowed.is_none();
        let counts =
            self.job.ticket.counts_with(self.job.buffers.scratch_bytes() + buffer.layout.bytes);
        if !is_scratch || !counts || self.shared.admission.is_empty() {
            return Ok(());
        }
        let (seat, now) = (self.seat(), self.now());
        match self.shared.admission.admits(seat, &self.signal.executable().doublings, now) {
            true => Ok(()),
            false => Err(self.stand_in_line(seat)),
        }
    }

    /// For scratch that the device has no room for.
    pub(super) fn await_room(&mut self, bytes: usize, error: Error) -> Obstacle {
        let (seat, now) = (self.seat(), self.now());
        match self.shared.admission.expects_room(seat, bytes, now) {
            true => self.stand_in_line(seat),
            false => error.into(),
        }
    }

    fn seat(&self) -> Seat<Line> {
        let (mut is_blocked, mut has_free_output) = (false, false);
        for claim in self.job.buffers.users_claims() {
            let state = &self.shared.buffers[claim.buffer()];
            let is_allowed = state.allows(claim, claim.access());
            is_blocked |= !is_allowed;
            has_free_output |= is_allowed && claim.access() == Access::Write && state.has_handle();
        }
        let kind = if is_blocked && !has_free_output { Line::Behind } else { Line::Free };
        Seat { graph: self.signal.executable().address(), kind, job: self.job.id }
    }

    fn now(&self) -> Instant {
        self.shared.lanes.device().now()
    }

    fn stand_in_line(&mut self, seat: Seat<Line>) -> Obstacle {
        self.job.ticket.note_refusal(seat.kind);
        Obstacle::Waiting
    }
}
