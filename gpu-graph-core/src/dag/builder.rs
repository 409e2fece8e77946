//! Derives edges from accesses.

use std::collections::{HashMap, HashSet};

use petgraph::algo::{astar, kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use super::{Dag, Node, Reason};
use crate::hazards::Access::{Read, Write};
use crate::hazards::{self, Hazards};

/// One node's use of one buffer.
#[derive(Clone, Copy, Debug)]
pub struct BufferUse<'a> {
    /// Identifies the buffer.
    pub buffer: usize,
    /// Names it in explanations.
    pub name: &'a str,
    /// Whether the node may change it.
    pub writes: bool,
}

/// Nodes that wait for one another.
#[derive(Debug, PartialEq, Eq)]
pub struct Cycle {
    /// Each edge as the earlier node, the later node and the reason. The first is the `after` that
    /// closes the cycle, and each of the others starts where the one before it ends.
    pub edges: Vec<(usize, usize, Reason)>,
}

/// Builds a [`Dag`] from nodes in program order.
#[derive(Debug, Default)]
pub struct Builder {
    graph: DiGraph<Node, Reason>,
    hazards: HashMap<usize, Hazards<Vec<usize>>>,
    linked: HashSet<(usize, usize)>,
}

impl Builder {
    /// Adds a node after all earlier ones and returns its number.
    pub fn add<'a>(
        &mut self,
        node: Node,
        accesses: impl IntoIterator<Item = BufferUse<'a>>,
    ) -> usize {
        let node = self.graph.add_node(node).index();
        for BufferUse { buffer, name, writes } in accesses {
            let access = hazards::Access::new(writes);
            let mut hazards = self.hazards.remove(&buffer).unwrap_or_default();
            // Readers follow the writer, so where there are any, an edge from it would add nothing.
            let nearest = hazards.ahead_of(access).filter(|(_, users)| !users.is_empty()).last();
            if let Some((theirs, users)) = nearest {
                let reason = match (theirs, access) {
                    (Write, Read) => Reason::ReadAfterWrite,
                    (Write, Write) => Reason::WriteAfterWrite,
                    (Read, _) => Reason::WriteAfterRead,
                };
                users.iter().for_each(|&earlier| self.link(earlier, node, reason(name.into())));
            }
            hazards.record(access, &vec![node]);
            self.hazards.insert(buffer, hazards);
        }
        node
    }

    /// Makes `later` wait for `earlier`. A node does not wait for itself, and the first reason
    /// given for an edge stands.
    pub fn link(&mut self, earlier: usize, later: usize, reason: Reason) {
        if earlier != later && self.linked.insert((earlier, later)) {
            self.graph.add_edge(NodeIndex::new(earlier), NodeIndex::new(later), reason);
        }
    }

    /// The graph, or one shortest cycle from each knot in it.
    pub fn finish(self) -> Result<Dag, Vec<Cycle>> {
        match toposort(&self.graph, None) {
            Ok(topological) => Ok(Dag { graph: self.graph, topological }),
            Err(_) => {
                let knots = kosaraju_scc(&self.graph);
                Err(knots.iter().filter_map(|knot| self.cycle_in(knot)).collect())
            }
        }
    }

    fn cycle_in(&self, knot: &[NodeIndex]) -> Option<Cycle> {
        // Data edges point down the text, so every cycle has an `after` that points up.
        let members: HashSet<_> = knot.iter().collect();
        let edges = knot.iter().flat_map(|&node| self.graph.edges(node));
        let upward = edges
            .filter(|edge| edge.target() < edge.source() && members.contains(&edge.target()))
            .min_by_key(|edge| edge.id())?;
        let (_, path) =
            astar(&self.graph, upward.target(), |node| node == upward.source(), |_| 1, |_| 0)?;
        let path: Vec<_> = [upward.source()].into_iter().chain(path).collect();
        let edges = path.windows(2).map(|pair| {
            let reason = &self.graph[self.graph.find_edge(pair[0], pair[1])?];
            Some((pair[0].index(), pair[1].index(), reason.clone()))
        });
        Some(Cycle { edges: edges.collect::<Option<_>>()? })
    }
}
