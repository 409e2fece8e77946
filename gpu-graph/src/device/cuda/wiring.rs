//! The edges of a recording's graph, and which of its launches may come early.

use index_vec::IndexVec;
use smallvec::SmallVec;

use super::recording::{GridNode, Recording};
use crate::device::{Branch, CommandId, CommandList};

/// A launch that comes early takes its place on the device while it waits. That gains 1.4 times up to
/// this many groups of 256 for each multiprocessor, and loses on grids of four times as many.
const MOST_EARLY_GROUPS: usize = 4;
/// Behind a kernel with a loop, only one launch waits at a time.
const MOST_EARLY_GROUPS_WITH_LOOPS: usize = 6;

/// Places in a recording.
pub type Nodes = SmallVec<[u32; 4]>;

/// What cannot change in a graph, besides its kernels.
#[derive(Clone, Debug)]
pub struct Wiring {
    /// Which nodes run as their twins.
    pub twins: Vec<bool>,
    /// The nodes that each follows.
    pub edges: Vec<Nodes>,
}

/// The nodes that gain from coming early, where so many branches share the multiprocessors.
pub fn twins(recording: &Recording, multiprocessors: usize, branches: usize) -> Vec<bool> {
    let multiprocessors = multiprocessors / branches;
    let gains = |GridNode { function, grid, is_brief, .. }: &GridNode| {
        let most =
            if function.entry.has_loops { MOST_EARLY_GROUPS_WITH_LOOPS } else { MOST_EARLY_GROUPS };
        // A kernel with a loop may be long, unless it was timed. Its groups must then not crowd one
        // multiprocessor, which they may where those of the launch before it fill the others.
        let most_groups = match function.entry.has_loops {
            true if branches > 1 => 0,
            true if !is_brief => multiprocessors / 2,
            _ => multiprocessors * most,
        };
        function.twin.is_some()
            && grid.group_count() <= most_groups
            && grid.group_count() * grid.group_size() <= multiprocessors * most * 256
    };
    recording.nodes().iter().map(gains).collect()
}

/// Edges by which each node follows the one before.
pub fn chain(recording: &Recording) -> Vec<Nodes> {
    let places = 0..recording.nodes().len() as u32;
    places.map(|node| node.checked_sub(1).into_iter().collect()).collect()
}

/// Edges for nodes from one row of `list`. Its commands before them are in the stream already.
pub fn branches(recording: &Recording, list: &CommandList) -> Vec<Nodes> {
    // The nodes that are the last of each branch, and of each command. A command with no node
    // passes on those that it follows.
    let mut tails = IndexVec::<Branch, Nodes>::new();
    let mut ends = IndexVec::<CommandId, Nodes>::with_capacity(list.commands.len());
    let mut edges = Vec::with_capacity(recording.nodes().len());
    for (id, command) in list.commands.iter_enumerated() {
        tails.resize(tails.len().max(command.branch.index() + 1), Nodes::new());
        let tail = &mut tails[command.branch];
        tail.extend(command.waits.iter().flat_map(|&other| ends[other].iter().copied()));
        tail.sort_unstable();
        tail.dedup();
        while recording.nodes().get(edges.len()).is_some_and(|node| node.position.command == id) {
            edges.push(std::mem::replace(tail, Nodes::from_elem(edges.len() as u32, 1)));
        }
        ends.push(tail.clone());
    }
    debug_assert_eq!(edges.len(), recording.nodes().len(), "they are in the list's order");
    edges
}

impl Wiring {
    /// Which nodes are launched before the one that they follow has ended. Both must be twins, and
    /// no branch may start or end between them.
    pub fn early_nodes(&self) -> Vec<bool> {
        let mut followers = vec![0; self.edges.len()];
        self.edges.iter().flatten().for_each(|&node| followers[node as usize] += 1);
        let is_early = |(edges, &is_twin): (&Nodes, &bool)| match edges[..] {
            [before] => is_twin && self.twins[before as usize] && followers[before as usize] == 1,
            _ => false,
        };
        self.edges.iter().zip(&self.twins).map(is_early).collect()
    }
}
