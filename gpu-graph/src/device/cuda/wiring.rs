//! The edges of a recording's graph, and which of its launches may come early.

use index_vec::IndexVec;
use smallvec::SmallVec;

use super::recording::{Node, Recording};
use crate::device::{Branch, CommandId, CommandList};

/// A launch that comes early takes its place on the device while it waits. That gains 1.4 times up to
/// this many groups of 256 for each multiprocessor, and loses on grids of four times as many.
const MOST_EARLY_GROUPS: usize = 4;
const MOST_EARLY_ITEMS: usize = MOST_EARLY_GROUPS * 256;

/// Places in a recording.
pub type Nodes = SmallVec<[u32; 4]>;

/// What cannot change in a graph, besides its kernels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wiring {
    /// Each node follows the one before. It says which run as their twins: one twin after another
    /// is launched early.
    Chain(Vec<bool>),
    /// The nodes that each follows.
    Branches(Vec<Nodes>),
}

impl Wiring {
    pub fn chain(recording: &Recording, multiprocessors: usize) -> Self {
        let gains = |Node { function, grid, .. }: &Node| {
            let groups = grid.group_count();
            // A kernel with a loop may be long. Its groups must then not crowd one multiprocessor,
            // which they may where the waiting groups of later launches fill the others.
            let most_groups = match function.entry.has_loops {
                true => multiprocessors / 2,
                false => multiprocessors * MOST_EARLY_GROUPS,
            };
            function.twin.is_some()
                && groups <= most_groups
                && groups * grid.group_size() <= multiprocessors * MOST_EARLY_ITEMS
        };
        Self::Chain(recording.nodes().iter().map(gains).collect())
    }

    /// For nodes from one row of `list`. Its commands before them are in the stream already.
    pub fn branches(recording: &Recording, list: &CommandList) -> Self {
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
            while recording.nodes().get(edges.len()).is_some_and(|node| node.command == id) {
                edges.push(std::mem::replace(tail, Nodes::from_elem(edges.len() as u32, 1)));
            }
            ends.push(tail.clone());
        }
        debug_assert_eq!(edges.len(), recording.nodes().len(), "they are in the list's order");
        Self::Branches(edges)
    }

    pub fn is_twin(&self, node: usize) -> bool {
        matches!(self, Self::Chain(twins) if twins[node])
    }

    /// Whether a node is launched before the one that it follows has ended.
    pub fn is_early(&self, node: usize) -> bool {
        node > 0 && self.is_twin(node) && self.is_twin(node - 1)
    }

    pub fn before(&self, node: usize) -> Nodes {
        match self {
            Self::Chain(_) => (node as u32).checked_sub(1).into_iter().collect(),
            Self::Branches(edges) => edges[node].clone(),
        }
    }
}
