//! Gives a buffer memory when a step first needs it.

use gpu_graph_core::hazards::Access;

use super::{Dispatcher, Obstacle, Resolved};
use crate::compile::Slot;
use crate::device::{Layout, Memory};
use crate::points::{LaneId, Points};
use crate::schedule::pool::Advice;
use crate::schedule::resources::Resources;
use crate::{Error, ErrorKind};

impl Dispatcher<'_> {
    #[inline]
    pub(super) fn lacks_memory(&self, at: &Resolved, slot: Slot) -> bool {
        let (buffer, state) = self.buffer(at, slot);
        state.memory.is_none() && buffer.layout.bytes > 0
    }

    /// The first use will be on `lane`, and follow `after`. Whatever must come before any use of
    /// the memory counts as a write of the buffer.
    pub(super) fn provide(
        &mut self,
        at: &Resolved,
        slot: Slot,
        lane: LaneId,
        after: &Points,
    ) -> Result<(), Obstacle> {
        let (buffer, state) = self.buffer(at, slot);
        let (memory, mut ready_at) = match &buffer.borrowed {
            Some(block) => {
                let device = self.shared.lanes.device();
                // SAFETY: the job keeps the block until its commands have ended, and only then can
                // anyone else reach it.
                let memory = unsafe { device.borrow_host_memory(block.start(), block.len()) }?;
                (Box::new(memory), Points::default())
            }
            None => {
                let (name, layout) = (buffer.name, buffer.layout);
                // The user may ask for a new buffer's handle at once, so only scratch waits.
                let taken = match state.has_handle() {
                    true => self.take_from_pool(layout, lane, after, false),
                    false => self.take_scratch((at, slot), lane, after),
                };
                taken.map_err(|obstacle| self.explain(obstacle, name, layout))?
            }
        };
        let state = self.state_mut(at, slot);
        state.add_waits(Access::Write, &mut ready_at);
        state.commands.record(Access::Write, &ready_at);
        state.memory = Some(memory);
        Ok(())
    }

    fn take_scratch(
        &mut self,
        (at, slot): (&Resolved, Slot),
        lane: LaneId,
        after: &Points,
    ) -> Result<(Box<Memory>, Points), Obstacle> {
        self.await_admission(at, slot)?;
        let (buffer, layout) = (self.job_buffer(at, slot), self.buffer(at, slot).0.layout);
        match self.take_from_pool(layout, lane, after, true) {
            Err(Obstacle::Failed(error)) if error.kind() == ErrorKind::OutOfMemory => {
                Err(self.await_room(layout, error))
            }
            taken => taken.inspect(|_| self.job.buffers.count_as_scratch(buffer)),
        }
    }

    pub(super) fn take_from_pool(
        &mut self,
        layout: Layout,
        lane: LaneId,
        after: &Points,
        may_wait: bool,
    ) -> Result<(Box<Memory>, Points), Obstacle> {
        let Resources { lanes, pool, .. } = &mut *self.shared;
        let anyway = || after.iter().chain([lanes.tail(lane)]);
        let costs_no_wait =
            |busy: &Points| busy.iter().all(|p| anyway().any(|q| lanes.implies(q, p)));
        match pool.advise(layout, lanes, costs_no_wait) {
            Advice::Reuse(memory, busy_until) => return Ok((memory, busy_until)),
            Advice::Wait(points) if may_wait => return Err(self.wait_for(&points)),
            Advice::Wait(_) | Advice::Allocate => {}
        }
        loop {
            match pool.allocate(layout, lanes, lane) {
                Ok(memory) => return Ok((memory, lanes.tail(lane).into())),
                Err(error) if error.kind() != ErrorKind::OutOfMemory => return Err(error.into()),
                Err(_) if pool.trim() => {}
                Err(error) if lanes.have_passed(pool.released_at()) => return Err(error.into()),
                Err(_) => {
                    let points = pool.released_at().clone();
                    return Err(self.wait_for(&points));
                }
            }
        }
    }

    /// Has the job look again once the points have passed.
    pub(super) fn wait_for(&mut self, points: &Points) -> Obstacle {
        points.iter().for_each(|point| _ = self.shared.lanes.mark(point));
        self.shared.lanes.request_flush();
        self.shared.lanes.watch(points, self.job.id);
        self.job.attendance.need_polling(&mut self.shared.effects);
        Obstacle::Waiting
    }

    pub(super) fn explain(&self, obstacle: Obstacle, name: &str, layout: Layout) -> Obstacle {
        match obstacle {
            Obstacle::Failed(cause) if cause.kind() == ErrorKind::OutOfMemory => {
                Obstacle::Failed(self.out_of_memory(&cause, name, layout.bytes))
            }
            other => other,
        }
    }

    fn out_of_memory(&self, cause: &Error, name: &str, bytes: usize) -> Error {
        let purpose = if name.is_empty() { String::new() } else { format!(" for `{name}`") };
        let held = self.shared.pool.add_to(Default::default()).device_bytes;
        let total = self.shared.lanes.device().info().total_memory;
        let effect = format_args!(
            "could not allocate {bytes} bytes{purpose} while this context holds {held} of the \
             device's {total}; drop some buffers or split the work"
        );
        cause.leads_to(ErrorKind::OutOfMemory, effect)
    }
}
