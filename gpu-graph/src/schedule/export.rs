//! Gives foreign code the handle of a buffer's memory.

use super::BufferId;
use super::resources::Resources;
use crate::Result;
use crate::device::{Layout, QueueClass};
use crate::points::Points;

/// A buffer that no step has used yet gets its memory now.
pub fn memory_handle(buffer: BufferId, layout: Layout, shared: &mut Resources) -> Result<usize> {
    let Resources { buffers, lanes, pool, .. } = shared;
    if let Some(memory) = &buffers[buffer].memory {
        return Ok(memory.handle);
    }
    // Idle memory of the pool's may still be in use, and foreign code cannot wait for that.
    let lane = lanes.choose(QueueClass::default(), &Points::default(), &[])?;
    let memory = pool.allocate(layout, lanes, lane).or_else(|error| match pool.trim() {
        true => pool.allocate(layout, lanes, lane),
        false => Err(error),
    })?;
    // Nor can it wait for the command that clears new memory.
    lanes.drain(lane);
    Ok(buffers[buffer].memory.insert(memory).handle)
}
