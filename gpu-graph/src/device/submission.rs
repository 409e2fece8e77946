//! All that one submission binds a list to.

use index_vec::IndexSlice;

use super::{Binding, CommandId, CommandList, Event, Memory, Optimizer, Queue, Rows, Timing};
use crate::Stats;

/// A list with all that it takes to run it.
pub struct Submission<'a, 'm> {
    pub list: &'a CommandList,
    /// An empty buffer has none. Swaps may leave it in any order.
    pub memory: &'a mut IndexSlice<Binding, [Option<&'m Memory>]>,
    /// There may only be several where there is one queue.
    pub rows: Rows<'a>,
    /// One for each branch, or one for all.
    pub queues: &'a [&'a Queue],
    /// What commands of the first row must wait for beyond the list, in the order of the commands.
    pub waits: &'a [(CommandId, Event)],
    /// Where to count what is sent.
    pub stats: &'a mut Stats,
    /// Where to put each command's event, if they are to be timed.
    pub timings: Option<&'a mut Vec<Timing>>,
    pub optimizer: &'a mut dyn Optimizer<'m>,
}
