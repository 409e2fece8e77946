//! Lays a graph out on lanes.
//!
//! A lane is an in-order queue, so an edge inside one is free, and only an edge between two needs
//! an event. The planner drops edges that others imply, covers the graph with chains, gives each
//! chain a lane, and orders the steps breadth first so that all lanes start early. NVIDIA's driver
//! overlaps nothing on an out-of-order queue, which is why there are lanes at all.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::dag::Dag;

/// One node's place in a [`Plan`]. Other steps are named by their position in the plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// The node's number in the graph.
    pub node: usize,
    /// Its lane. Each step of a lane depends on all earlier ones.
    pub lane: usize,
    /// The step on the same lane that it directly depends on.
    pub follows: Option<usize>,
    /// Its wait list: the steps on other lanes that it directly depends on.
    pub waits: Vec<usize>,
    /// Whether it is on some wait list, and so needs an event.
    pub signals: bool,
}

impl Step {
    /// Every step that this one directly depends on.
    pub fn predecessors(&self) -> impl Iterator<Item = usize> {
        self.follows.iter().chain(&self.waits).copied()
    }
}

/// The steps of a graph, in the order in which to submit them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    /// Each step comes after all that it depends on.
    pub steps: Vec<Step>,
    /// The last step of each lane.
    pub tails: Vec<usize>,
}

/// For each lane, the latest step on it that a step depends on or is. Lanes are chains, so this
/// answers "is that an ancestor?" in space that grows with the graph's width, not its length.
type Clock = BTreeMap<usize, usize>;

/// Says which steps of a [`Plan`] depend on which.
#[derive(Debug)]
pub struct Ancestry {
    /// Each step's lane and clock.
    steps: Vec<(usize, Clock)>,
}

impl Ancestry {
    /// Whether `later` depends on `earlier`, directly or through other steps.
    pub fn follows(&self, later: usize, earlier: usize) -> bool {
        let latest = self.steps[later].1.get(&self.steps[earlier].0);
        later != earlier && latest.is_some_and(|&latest| latest >= earlier)
    }
}

impl Plan {
    /// Plans a graph.
    pub fn new(dag: &Dag) -> Self {
        let nodes = 0..dag.nodes().len();
        let predecessors: Vec<_> = nodes.map(|node| dag.predecessors(node).collect()).collect();
        Self::with_order(&predecessors, dag.topological()).0
    }

    /// Plans nodes that each depend only on earlier ones, given each one's predecessors.
    pub fn of_sorted(predecessors: &[Vec<usize>]) -> (Self, Ancestry) {
        Self::with_order(predecessors, 0..predecessors.len())
    }

    fn with_order(
        predecessors: &[Vec<usize>],
        topological: impl Iterator<Item = usize>,
    ) -> (Self, Ancestry) {
        let order = breadth_first(predecessors, topological);
        let mut plan = Self { steps: Vec::with_capacity(order.len()), tails: Vec::new() };
        let mut positions = vec![0; order.len()];
        let mut clocks: Vec<Clock> = Vec::with_capacity(order.len());
        for (position, node) in order.into_iter().enumerate() {
            positions[node] = position;
            let earlier = predecessors[node].iter().map(|&node| positions[node]).collect();
            let (direct, mut clock) = plan.reduce(earlier, &clocks);
            let lane = plan.choose_lane(&direct, &clock);
            clock.insert(lane, position);
            clocks.push(clock);
            plan.push(node, lane, &direct);
        }
        let steps = plan.steps.iter().map(|step| step.lane).zip(clocks).collect();
        (plan, Ancestry { steps })
    }

    /// Drops the predecessors that another one implies, and merges the clocks of the rest.
    fn reduce(&self, mut predecessors: Vec<usize>, clocks: &[Clock]) -> (Vec<usize>, Clock) {
        predecessors.sort_unstable_by_key(|&step| Reverse(step));
        let mut clock = Clock::new();
        predecessors.retain(|&step| {
            let implied = clock.get(&self.steps[step].lane).is_some_and(|&latest| latest >= step);
            if !implied {
                for (&lane, &latest) in &clocks[step] {
                    let known = clock.entry(lane).or_default();
                    *known = latest.max(*known);
                }
            }
            !implied
        });
        predecessors.reverse();
        (predecessors, clock)
    }

    /// Continues a predecessor's lane if possible, else any lane whose work is all behind this
    /// step, else opens a new one.
    fn choose_lane(&self, direct: &[usize], clock: &Clock) -> usize {
        let direct = direct.iter().map(|&step| (self.steps[step].lane, step));
        let mut ancestors = direct.chain(clock.iter().map(|(&lane, &step)| (lane, step)));
        let finished = ancestors.find(|&(lane, step)| self.tails[lane] == step);
        finished.map_or(self.tails.len(), |(lane, _)| lane)
    }

    fn push(&mut self, node: usize, lane: usize, direct: &[usize]) {
        let mut step = Step { node, lane, follows: None, waits: Vec::new(), signals: false };
        for &earlier in direct {
            if self.steps[earlier].lane == lane {
                step.follows = Some(earlier);
            } else {
                self.steps[earlier].signals = true;
                step.waits.push(earlier);
            }
        }
        self.tails.resize(self.tails.len().max(lane + 1), 0);
        self.tails[lane] = self.steps.len();
        self.steps.push(step);
    }
}

/// Nodes by the length of the longest path to them, then in program order.
fn breadth_first(
    predecessors: &[Vec<usize>],
    topological: impl Iterator<Item = usize>,
) -> Vec<usize> {
    let mut depths = vec![0; predecessors.len()];
    for node in topological {
        depths[node] =
            predecessors[node].iter().map(|&before| depths[before] + 1).max().unwrap_or(0);
    }
    let mut order: Vec<_> = (0..depths.len()).collect();
    order.sort_by_key(|&node| depths[node]);
    order
}
