//! What is fixed about a step, however often it runs.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use gpu_graph_core::dag::Kind;
use gpu_graph_core::plan::Plan;
use smallvec::SmallVec;

use super::pace::Pace;
use crate::kernel::Kernel;

/// The stages of a graph and of its subgraphs. Those of one plan stand together, in its order, as
/// do the ops of one pass through it; so both find their neighbours by distance.
#[derive(Debug)]
pub struct Stages {
    /// Empty for the library's own one-step jobs.
    pub graph: String,
    pub all: Vec<Stage>,
    /// Missing where no plan has a second lane.
    pub(super) pace: Option<Mutex<Pace>>,
}

#[derive(Clone, Debug)]
pub struct Stage {
    pub label: String,
    pub kind: Kind,
    /// Its row in a profile. A stage that only passes ordering on has none.
    pub row: Option<usize>,
    pub uses: SmallVec<[Use; 4]>,
    pub call: Option<Call>,
    pub fusion: Option<Arc<Fusion>>,
    /// How far back its direct predecessors stand, the one on its own lane first.
    pub predecessors: SmallVec<[usize; 2]>,
    /// Whether a stage on another lane waits for it.
    pub(super) signals: bool,
    pub(super) ends_lane: bool,
    lane: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Use {
    /// The buffer's number in the stage's own graph.
    pub buffer: usize,
    pub writes: bool,
    /// No earlier stage of the plan writes the buffer, so the plan's edges are not enough.
    pub is_entry: bool,
}

/// A kernel, and where its arguments are.
#[derive(Clone, Debug)]
pub struct Call {
    pub kernel: Arc<Kernel>,
    pub arguments: Vec<Argument>,
}

/// `member` is the distance to the op that holds the argument, which is 0 unless the call is fused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    Memory {
        member: usize,
        use_index: usize,
    },
    Value(ValueAt),
    /// The value is a `usize`, the size in bytes.
    Local(ValueAt),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueAt {
    pub member: usize,
    /// Counted from the op's first value.
    pub bytes: Range<usize>,
}

/// One kernel that can stand in for a stage and some that follow it.
#[derive(Debug)]
pub struct Fusion {
    /// The distance to each, in order, starting with 0.
    pub members: Vec<usize>,
    pub call: Call,
    /// Values that the kernel takes once, and that must therefore be equal.
    pub merged: Vec<[ValueAt; 2]>,
}

impl Stages {
    pub fn new(graph: impl Into<String>, all: Vec<Stage>) -> Arc<Self> {
        let pace = all.iter().any(|stage| stage.lane > 0).then(Mutex::default);
        Arc::new(Self { graph: graph.into(), all, pace })
    }
}

impl Stage {
    /// A stage that is a whole plan by itself. `uses` are buffers, and whether it writes each.
    pub fn new(
        label: impl Into<String>,
        kind: Kind,
        uses: impl IntoIterator<Item = (usize, bool)>,
    ) -> Self {
        let uses = uses.into_iter().map(|(buffer, writes)| Use { buffer, writes, is_entry: true });
        Self {
            label: label.into(),
            kind,
            row: None,
            uses: uses.collect(),
            call: None,
            fusion: None,
            predecessors: SmallVec::new(),
            signals: false,
            ends_lane: true,
            lane: 0,
        }
    }

    /// The stages of a plan's nodes, in its order and with its edges.
    pub fn lay_out(plan: &Plan, mut stage_of: impl FnMut(usize) -> Self) -> Vec<Self> {
        let mut written = HashSet::new();
        let stages = plan.steps.iter().enumerate().map(|(position, step)| {
            let mut stage = stage_of(step.node);
            stage.uses.iter_mut().for_each(|u| u.is_entry = !written.contains(&u.buffer));
            written.extend(stage.uses.iter().filter(|u| u.writes).map(|u| u.buffer));
            Self {
                predecessors: step.predecessors().map(|earlier| position - earlier).collect(),
                signals: step.signals,
                ends_lane: plan.tails[step.lane] == position,
                lane: step.lane,
                ..stage
            }
        });
        stages.collect()
    }
}
