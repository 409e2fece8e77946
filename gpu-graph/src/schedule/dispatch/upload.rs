//! Uploads a slice while the launch is still copying it to pinned memory.
//!
//! A list that uploads such a slice waits. Meanwhile, whatever has been copied goes ahead as a
//! *piece*, and is taken off the upload's cell. When the copy ends, the list goes like any other,
//! and its own command moves what is left.

use super::{Dispatcher, Obstacle, Resolved};
use crate::compile::{Slot, StepKind};
use crate::device::{Action, Cell, Transfer};

impl Dispatcher<'_> {
    /// For a list that nothing else stands in the way of.
    #[inline]
    pub(super) fn await_slices(&mut self, at: &Resolved) -> Result<(), Obstacle> {
        let is_copied = self.flight.batch.host_memory.iter().all(|block| block.missing() == 0);
        if is_copied { Ok(()) } else { self.send_pieces(at) }
    }

    #[inline(never)]
    fn send_pieces(&mut self, at: &Resolved) -> Result<(), Obstacle> {
        let mut outcome = Ok(());
        for step in at.routine.launches(at.item.step) {
            let at = self.resolve(at.item.part(step));
            let StepKind::List(list) = &at.step.task else {
                unreachable!("a command is a list of one")
            };
            let Action::Upload(to, cell) = list.commands.commands[0].action else { continue };
            let left = *cell.get(self.row(&at));
            let missing = self.missing_of(left);
            if missing > 0 {
                self.send_piece(&at, list.bindings[to].0, cell, left.bytes - missing)?;
                outcome = Err(Obstacle::Waiting);
            }
        }
        outcome
    }

    /// A slice's upload reaches to the end of its block.
    fn missing_of(&self, upload: Transfer) -> usize {
        let mut blocks = self.flight.batch.host_memory.iter();
        let block = blocks.find(|it| upload.host.wrapping_sub(it.start().addr()) < it.len());
        block.map_or(0, |block| block.missing())
    }

    fn send_piece(
        &mut self,
        at: &Resolved,
        slot: Slot,
        cell: Cell<Transfer>,
        bytes: usize,
    ) -> Result<(), Obstacle> {
        // An image only goes whole, and a buffer that borrows the block needs no upload.
        let buffer = self.buffer(at, slot).0;
        if bytes == 0 || buffer.layout.image.is_some() || buffer.borrowed.is_some() {
            return Ok(());
        }
        let after = self.waits_of(at);
        let lane = self.job.routing.lane(&mut self.shared.lanes, &after, &[])?;
        if self.lacks_memory(at, slot) {
            self.provide(at, slot, lane, &after)?;
        }
        let (left, after) = (*cell.get(self.row(at)), self.waits_of(at));
        let sent = self.send_upload(at, (slot, Transfer { bytes, ..left }), lane, &after, None);
        let end = self.shared.lanes.tail(lane).into();
        sent.inspect_err(|_| self.book_failed(at, &end))?;
        self.book(at, &end);
        self.shared.lanes.request_flush();
        let (host, offset) = (left.host + bytes, left.offset + bytes);
        let row = self.flight.batch.row_mut(&at.passes, at.item.first_row);
        cell.set(row, Transfer { host, offset, bytes: left.bytes - bytes });
        Ok(())
    }
}
