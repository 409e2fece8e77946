//! Gives foreign code the handle of a buffer's memory.

use gpu_graph_core::hazards::Access;

use super::BufferId;
use super::resources::Resources;
use crate::Result;
use crate::device::{Layout, QueueClass};
use crate::points::Points;

#[derive(Debug, Default)]
pub struct Exports {
    /// When all the memory that was allocated for foreign code has been cleared. That code cannot
    /// wait for this, so it gets no handle sooner.
    cleared_at: Points,
}

impl Exports {
    /// `None` means not yet. A buffer that no step has used gets its memory now.
    pub fn handle(
        &mut self,
        buffer: BufferId,
        layout: Layout,
        Resources { buffers, lanes, pool, .. }: &mut Resources,
    ) -> Result<Option<usize>> {
        let state = &mut buffers[buffer];
        if state.memory.is_none() {
            // The pool's idle memory may still be in use, so it is new.
            let lane = lanes.choose(QueueClass::default(), &Points::default(), &[])?;
            let memory = pool.allocate(layout, lanes, lane).or_else(|error| match pool.trim() {
                true => pool.allocate(layout, lanes, lane),
                false => Err(error),
            })?;
            self.cleared_at.add(lanes.tail(lane));
            let mut ready_at = Points::from(lanes.tail(lane));
            state.add_waits(Access::Write, &mut ready_at);
            state.commands.record(Access::Write, &ready_at);
            state.memory = Some(memory);
        }
        let memory = state.memory.as_ref().filter(|_| lanes.have_passed(&self.cleared_at));
        Ok(memory.map(|memory| memory.handle))
    }
}
