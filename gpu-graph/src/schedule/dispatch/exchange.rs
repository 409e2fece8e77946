//! Swaps two buffers of which one is adopted.
//!
//! Any other swap exchanges memory. Foreign code knows adopted memory by its handle, so that stays
//! with its buffer, and the contents move instead.

use std::sync::LazyLock;

use gpu_graph_core::hazards::Access;
use index_vec::IndexSlice;

use super::list::Crossings;
use super::{Dispatcher, Obstacle, Resolved};
use crate::compile::{PlannedList, Slot};
use crate::device::{Action, Binding, Cell, CommandId, CommandList, Copying, Rows};
use crate::points::Points;
use crate::schedule::claims::BufferState;
use crate::schedule::lanes::LaneSubmission;

/// Exchanges the contents of its first two bindings by way of the third.
static EXCHANGE: LazyLock<CommandList> = LazyLock::new(|| {
    let [a, b, spare] = [0, 1, 2].map(Binding::new);
    let copies = [(a, spare), (b, a), (spare, b)];
    CommandList::in_order(copies.map(|(from, to)| Action::Copy(from, to, Cell::FIRST)))
});

impl Dispatcher<'_> {
    #[inline]
    pub(super) fn swaps_adopted_memory(&self, at: &Resolved, list: &PlannedList) -> bool {
        let memory = |&slot: &Slot| self.buffer(at, slot).1.memory.as_deref();
        list.swaps.iter().flatten().filter_map(memory).any(|memory| memory.adopted.is_some())
    }

    /// For a list that does so. Returns how many rows are dealt with.
    #[cold]
    pub(super) fn exchange(
        &mut self,
        at: &Resolved,
        list: &PlannedList,
    ) -> Result<usize, Obstacle> {
        if at.step.has_parts() {
            return Err(Obstacle::Divided);
        }
        let (slots, after) = (list.swaps[0], self.waits_of(at));
        let lane = self.job.routing.lane(&mut self.shared.lanes, &after, &[])?;
        for slot in slots {
            if self.lacks_memory(at, slot) {
                self.provide(at, slot, lane, &after)?;
            }
        }
        // Scratch may have room to spare.
        let [a, b] = slots.map(|slot| self.buffer(at, slot).0);
        let (layout, ids) = (a.layout.min(b.layout), [a.id(), b.id()]);
        let taken = self.take_from_pool(layout, lane, &after, false);
        let (spare, mut after) = taken.map_err(|cause| self.explain(cause, "swap", layout))?;
        after.merge(&self.waits_of(at));

        let mut crossings = Crossings::default();
        crossings.add(&self.shared.lanes, CommandId::new(0), lane, &after);
        let sent = {
            let [a, b] = ids.map(|id| self.shared.buffers[id].memory.as_deref());
            let mut memory = [a, b, Some(&*spare)];
            let row = Copying { from: 0, to: 0, bytes: layout.bytes }.into_row();
            let submission = LaneSubmission {
                list: &EXCHANGE,
                memory: IndexSlice::from_slice_mut(&mut memory),
                rows: Rows::one(&row),
                lanes: &[lane],
                crossings: &crossings.0,
                timings: None,
                may_merge: false,
            };
            // SAFETY: all three have at least that many bytes, and no host memory takes part.
            unsafe { self.shared.lanes.submit(submission) }
        };
        let end = Points::from(self.shared.lanes.tail(lane));
        self.flight.points.merge(&end);
        self.flight.last_sent = Some(at.step.label);

        let mut ended = BufferState::default();
        ended.memory = Some(spare);
        after.merge(&end);
        ended.commands.record(Access::Write, &after);
        self.shared.pool.put_back(ended);

        sent.map_err(|refusal| refusal.error).inspect_err(|_| self.book_failed(at, &end))?;
        self.book(at, &end);
        self.profile(at);
        Ok(1)
    }
}
