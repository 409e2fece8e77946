//! The dependency graph of a list of stages.

mod builder;
mod dot;

use std::fmt;

use petgraph::Direction::Incoming;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, EdgeRef, Visitable, Walker};

pub use builder::{BufferUse, Builder, Cycle};
pub use dot::Remark;

/// What a node does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Launches a kernel.
    Kernel,
    /// Moves data from the host to the device.
    Upload,
    /// Moves data from the device to the host.
    Download,
    /// Sets elements to one value.
    Fill,
    /// Copies elements on the device.
    Copy,
    /// Exchanges two buffers.
    Swap,
    /// Runs Rust code.
    Host,
    /// Waits for something outside the graph.
    Event,
    /// Runs another graph.
    Subgraph,
}

/// A stage, transfer or event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// The name in profiles, errors and pictures; unique in its graph.
    pub label: String,
    /// What it does.
    pub kind: Kind,
    /// The loops and branches around it, outermost first.
    pub blocks: Vec<Block>,
}

impl Node {
    /// A node outside any loop or branch.
    pub fn new(label: impl Into<String>, kind: Kind) -> Self {
        Self { label: label.into(), kind, blocks: Vec::new() }
    }
}

/// A loop or a branch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    /// Tells blocks with one heading apart.
    pub id: usize,
    /// Its first line, such as `for step in 0..steps`.
    pub heading: String,
}

/// Why one node waits for another. Data edges carry the buffer's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The later node reads what the earlier one writes.
    ReadAfterWrite(String),
    /// The later node overwrites what the earlier one reads.
    WriteAfterRead(String),
    /// Both write the buffer.
    WriteAfterWrite(String),
    /// The author said so.
    After,
}

impl Reason {
    /// One sentence that says why `later` waits for `earlier`.
    pub fn explain(&self, earlier: &str, later: &str) -> String {
        match self {
            Self::ReadAfterWrite(x) => format!("`{later}` reads `{x}`, which `{earlier}` writes"),
            Self::WriteAfterRead(x) => format!("`{later}` writes `{x}`, which `{earlier}` reads"),
            Self::WriteAfterWrite(x) => format!("`{later}` writes `{x}` after `{earlier}` does"),
            Self::After => format!("`{later}` is declared `after {earlier}`"),
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ReadAfterWrite(x) | Self::WriteAfterWrite(x) => f.write_str(x),
            Self::WriteAfterRead(x) => write!(f, "overwrites {x}"),
            Self::After => f.write_str("after"),
        }
    }
}

/// An acyclic graph whose nodes are numbered in the order they were added.
#[derive(Clone, Debug)]
pub struct Dag {
    /// Edges point from the earlier node to the one that waits for it.
    graph: DiGraph<Node, Reason>,
    topological: Vec<NodeIndex>,
}

impl Dag {
    /// The nodes, by number.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = &Node> {
        self.graph.raw_nodes().iter().map(|node| &node.weight)
    }

    /// Every edge, as the earlier node, the later node and the reason.
    pub fn edges(&self) -> impl Iterator<Item = (usize, usize, &Reason)> {
        let edges = self.graph.edge_references();
        edges.map(|edge| (edge.source().index(), edge.target().index(), edge.weight()))
    }

    /// Whether `later` waits for `earlier`, directly or through other nodes. A name also stands for
    /// the labels that start with it and a slash.
    pub fn depends_on(&self, later: &str, earlier: &str) -> bool {
        let is_named = |node: NodeIndex, name| {
            let rest = self.graph[node].label.strip_prefix(name);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let starts = self.graph.node_indices().filter(|&node| is_named(node, earlier));
        let successors = starts.flat_map(|node| self.graph.neighbors(node)).collect();
        let search = Dfs::from_parts(successors, self.graph.visit_map());
        later != earlier && search.iter(&self.graph).any(|node| is_named(node, later))
    }

    pub(crate) fn predecessors(&self, node: usize) -> impl Iterator<Item = usize> {
        self.graph.neighbors_directed(NodeIndex::new(node), Incoming).map(NodeIndex::index)
    }

    pub(crate) fn topological(&self) -> impl Iterator<Item = usize> {
        self.topological.iter().map(|node| node.index())
    }
}
