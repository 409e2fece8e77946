//! What is fixed about a step, however often it runs.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use gpu_graph_core::dag::Kind;
use gpu_graph_core::fusion::ITEMS_PER_WIDE_ITEM;
use gpu_graph_core::plan::Plan;
use smallvec::SmallVec;

use super::pace::Pace;
use crate::driver::WorkSize;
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
    /// Most stages are in the middle of a plan, and need no bookkeeping for their buffers.
    pub(super) has_entry: bool,
    pub(super) has_exit: bool,
    /// Whether a stage on another lane waits for it.
    pub(super) signals: bool,
    lane: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Use {
    /// The buffer's number in the stage's own graph.
    pub buffer: usize,
    pub writes: bool,
    /// Whether the plan's edges may not order it after earlier passes and jobs.
    pub is_entry: bool,
    /// Whether later passes and jobs may have to wait for it in particular.
    pub is_exit: bool,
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
    /// The op's global size, as a `u32`.
    Items,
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
    /// The same for large sizes, with several items to each work-item.
    pub wide: Option<Call>,
    /// Values that the kernel takes once, and that must therefore be equal.
    pub merged: Vec<[ValueAt; 2]>,
}

impl Fusion {
    /// The kernel that suits the members' size, and its own size.
    pub fn choose(&self, size: WorkSize) -> Option<(&Call, WorkSize)> {
        /// Below this, a large GPU would run short of work-items.
        const LEAST_WIDE_SIZE: usize = 1 << 22;
        /// Leaves a driver that chooses the group size a good choice.
        const ROUND_SIZE: usize = 256;
        let (items, group) = (size.global[0], size.local.map(|local| local[0]));
        let fits = |call: &&Call| group.is_none_or(|group| group <= call.kernel.max_group_size);
        // Past this, a kernel's `int` index would not be its global id.
        i32::try_from(items).ok()?;
        let Some(wide) = self.wide.as_ref().filter(|_| items >= LEAST_WIDE_SIZE).filter(fits)
        else {
            return Some(&self.call).filter(fits).map(|call| (call, size));
        };
        let items =
            items.div_ceil(ITEMS_PER_WIDE_ITEM).next_multiple_of(group.unwrap_or(ROUND_SIZE));
        Some((wide, WorkSize { global: [items, 1, 1], ..size }))
    }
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
        let uses = uses.into_iter().map(|(buffer, writes)| Use {
            buffer,
            writes,
            is_entry: true,
            is_exit: true,
        });
        Self {
            label: label.into(),
            kind,
            row: None,
            uses: uses.collect(),
            call: None,
            fusion: None,
            predecessors: SmallVec::new(),
            has_entry: true,
            has_exit: true,
            signals: false,
            lane: 0,
        }
    }

    /// The stages of a plan's nodes, in its order and with its edges.
    pub fn lay_out(plan: &Plan, mut stage_of: impl FnMut(usize) -> Self) -> Vec<Self> {
        let stages = plan.steps.iter().enumerate().map(|(position, step)| Self {
            predecessors: step.predecessors().map(|earlier| position - earlier).collect(),
            signals: step.signals,
            lane: step.lane,
            ..stage_of(step.node)
        });
        let mut stages: Vec<_> = stages.collect();
        mark_first_uses(stages.iter_mut(), |usage| &mut usage.is_entry);
        mark_first_uses(stages.iter_mut().rev(), |usage| &mut usage.is_exit);
        for stage in &mut stages {
            stage.has_entry = stage.uses.iter().any(|usage| usage.is_entry);
            stage.has_exit = stage.uses.iter().any(|usage| usage.is_exit);
        }
        stages
    }
}

/// Marks the uses that no use before them stands in for. Any write does, since the plan orders it
/// with every other use; and a read does for a read on its own lane.
fn mark_first_uses<'a>(
    stages: impl Iterator<Item = &'a mut Stage>,
    mark: fn(&mut Use) -> &mut bool,
) {
    let (mut written, mut read) = (HashSet::new(), HashSet::new());
    for stage in stages {
        for usage in &mut stage.uses {
            let is_new = usage.writes || read.insert((usage.buffer, stage.lane));
            *mark(usage) = is_new && !written.contains(&usage.buffer);
        }
        written.extend(stage.uses.iter().filter(|usage| usage.writes).map(|usage| usage.buffer));
    }
}
