//! Has a step wait for its scratch while [admission](crate::schedule::admission) says so.

use std::time::Instant;

use gpu_graph_core::hazards::Access;

use super::{Dispatcher, Obstacle, Resolved};
use crate::Error;
use crate::compile::Slot;
use crate::device::Layout;
use crate::schedule::admission::{Line, Seat};
use crate::sync::lock;

impl Dispatcher<'_> {
    /// For a buffer that lacks memory.
    pub(super) fn await_admission(&mut self, at: &Resolved, slot: Slot) -> Result<(), Obstacle> {
        let (buffer, state) = self.buffer(at, slot);
        let is_scratch = !state.has_handle() && buffer.borrowed.is_none();
        if !is_scratch || !self.counts_with(buffer.layout.bytes) || self.shared.admission.is_empty()
        {
            return Ok(());
        }
        let (seat, now) = (self.seat(), self.now());
        let limit = &self.signal.executable().scratch_limit;
        match self.shared.admission.admits(seat, &mut lock(limit), now) {
            true => Ok(()),
            false => Err(self.stand_in_line(seat)),
        }
    }

    /// For scratch that the device has no room for.
    pub(super) fn await_room(&mut self, layout: Layout, error: Error) -> Obstacle {
        let (seat, shortfall, now) = (self.seat(), self.shared.pool.shortfall(layout), self.now());
        match self.counts_with(layout.bytes)
            && self.shared.admission.expects_room(seat, shortfall, now)
        {
            true => self.stand_in_line(seat),
            false => error.into(),
        }
    }

    fn counts_with(&self, more_bytes: usize) -> bool {
        self.job.ticket.counts_with(self.job.buffers.scratch_bytes() + more_bytes)
    }

    fn seat(&self) -> Seat<Line> {
        let (mut is_blocked, mut has_free_output) = (false, false);
        for claim in self.job.buffers.users_claims() {
            let is_allowed = self.shared.buffers[claim.buffer()].allows(claim, claim.access());
            is_blocked |= !is_allowed;
            has_free_output |= is_allowed && claim.access() == Access::Write;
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
