//! Makes a buffer of memory that foreign code has made.
//!
//! Order, `restrict` and fusion all take two buffers to be two pieces of memory. So no byte may
//! belong to two buffers, and memory that would break this is refused.

use gpu_graph_core::hazards::Access;

use super::BufferId;
use super::resources::Resources;
use crate::device::Memory;
use crate::{Error, Result};

const OURS: &str = "the `cl_mem` is memory of this context's own, or a part of that; \
                    use its `Buffer`, or a `slice` of it";
const TWICE: &str = "the `cl_mem`, or one that overlaps it, is adopted already; use that `Buffer`, \
                     or drop it and every capture or call that holds it";
const IN_FLIGHT: &str = "the `cl_mem` overlaps another that work in flight still uses; \
                         `synchronize` first";

pub fn adopt(memory: Memory, shared: &mut Resources) -> Result<BufferId> {
    if shared.pool.free_memory().any(|free| free.overlaps(&memory)) {
        return Err(Error::invalid(OURS));
    }
    let mut buffers = shared.buffers.iter().filter_map(|(id, state)| {
        Some((id, state.has_handle(), state.memory.as_ref().filter(|it| it.overlaps(&memory))?))
    });
    let dropped = match buffers.next() {
        None => None,
        Some((_, _, other)) if other.adopted.is_none() => return Err(Error::invalid(OURS)),
        Some((_, true, _)) => return Err(Error::invalid(TWICE)),
        Some((id, false, other)) if other.handle == memory.handle => Some(id),
        Some(_) => return Err(Error::invalid(IN_FLIGHT)),
    };
    drop(buffers);
    if let Some(id) = dropped {
        shared.buffers.revive(id);
        return Ok(id);
    }
    let id = shared.buffers.create(true);
    // An earlier buffer of this memory is forgotten once its commands are submitted.
    shared.buffers[id].commands.record(Access::Write, &shared.lanes.tails());
    shared.buffers[id].memory = Some(Box::new(memory));
    Ok(id)
}
