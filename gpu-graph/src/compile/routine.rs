//! What a graph is compiled to.

use std::ops::Range;

use gpu_graph_core::hazards::Access;
use index_vec::IndexVec;
use smallvec::SmallVec;

use super::fuse::Choice;
use super::{
    ExtraId, HostStage, LabelId, Labels, LoweredSegment, PlannedList, SegmentBuffer, SegmentId,
    Slot,
};
use crate::device::{Cell, Word, WorkSize};
use crate::index::indices;

indices! {
    StepId,
}

#[derive(Debug)]
pub struct Compiled {
    pub name: String,
    pub labels: Labels,
    pub routines: IndexVec<SegmentId, Routine>,
    /// Whether fusion was switched on.
    pub(super) may_fuse: bool,
}

/// A compiled segment. A pass through it takes a buffer for each slot, a row, and its extras.
#[derive(Debug)]
pub struct Routine {
    /// What it was compiled from, for a capture to compile again as a part of something larger.
    pub source: LoweredSegment,
    /// The buffers of the source that each slot stands for, one after the other.
    pub slots: IndexVec<Slot, Vec<SegmentBuffer>>,
    /// In words.
    pub row_width: usize,
    /// How many commands and host stages a pass has.
    pub weight: usize,
    /// Whether a pass has anything for the host to do once it is submitted.
    pub involves_host: bool,
    pub steps: IndexVec<StepId, Step>,
    /// The steps that make up a pass, in order. All others are their parts.
    pub outermost: Range<StepId>,
    pub(super) choices: Vec<Choice>,
}

/// What the scheduler sends, holds or skips as one, if it can.
#[derive(Debug)]
pub struct Step {
    /// For a list, that of its first command.
    pub label: LabelId,
    pub task: StepKind,
    /// Each slot once.
    pub accesses: SmallVec<[(Slot, Access); 4]>,
    /// Smaller steps that do the same: a list's commands, or a fused launch's stages. They go in
    /// its place when only some of them can.
    pub parts: Range<StepId>,
    /// Whether work on another lane is likely to wait for it.
    pub is_awaited: bool,
    /// The sizes of its fused launches.
    pub(super) fused: SmallVec<[Cell<WorkSize>; 2]>,
}

#[derive(Debug)]
pub enum StepKind {
    List(Box<PlannedList>),
    Host(HostStage<Slot>),
    Gate(ExtraId),
    ClearError,
}

impl Routine {
    /// Completes a row that has the source's cells. Returns whether every step can go whole.
    #[inline]
    pub fn choose_kernels(&self, row: &mut [Word]) -> bool {
        self.choices.iter().fold(true, |all, choice| choice.make(row) & all)
    }

    /// Whether several passes over the same buffers can go as one.
    #[inline]
    pub fn is_one_list(&self) -> bool {
        let Range { start, end } = self.outermost;
        start + 1 == end && matches!(self.steps[start].task, StepKind::List(_))
    }

    #[inline]
    pub fn outermost(&self) -> impl Iterator<Item = StepId> + use<> {
        each(&self.outermost)
    }

    /// The step that a list's command stands for.
    pub fn launches(&self, list: StepId) -> impl Iterator<Item = StepId> + use<> {
        let step = &self.steps[list];
        match &step.task {
            StepKind::List(own) if own.commands.commands.len() > 1 => each(&step.parts),
            _ => each(&(list..list + 1)),
        }
    }
}

impl Step {
    #[inline]
    pub fn parts(&self) -> impl Iterator<Item = StepId> + use<> {
        each(&self.parts)
    }

    #[inline]
    pub fn has_parts(&self) -> bool {
        !self.parts.is_empty()
    }

    /// Whether its fused kernels are right for a pass with this row.
    #[inline]
    pub fn suits(&self, row: &[Word]) -> bool {
        self.fused.iter().all(|&size| Choice::allows(size, row))
    }
}

#[inline]
fn each(steps: &Range<StepId>) -> std::iter::Map<Range<usize>, fn(usize) -> StepId> {
    (steps.start.index()..steps.end.index()).map(StepId::new)
}
