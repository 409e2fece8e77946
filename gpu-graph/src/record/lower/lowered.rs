//! What all the parts of a graph add to while they are lowered.

use gpu_graph_core::dag::Kind;
use index_vec::IndexVec;

use super::slot_rules::{BufferScope, DraftSlotRules};
use crate::compile::{
    Label, LabelId, LoweredGraph, LoweredSegment, SegmentId, Stage, StageKind, Use,
};
use crate::device::{Action, Cell};
use crate::record::built::{Variable, VariableId, WrittenFields};

#[derive(Debug, Default)]
pub struct Lowered {
    pub graph: LoweredGraph,
    pub drafts: IndexVec<SegmentId, DraftSlotRules>,
    pub variables: IndexVec<VariableId, Variable>,
    pub clear: Option<SegmentId>,
    pub written_fields: WrittenFields,
    pub shapes: usize,
    pub expressions: usize,
}

impl Lowered {
    pub fn add_segment(&mut self, segment: LoweredSegment, rules: DraftSlotRules) -> SegmentId {
        self.drafts.push(rules);
        self.graph.segments.push(segment)
    }

    /// Adds a segment that fills its one buffer, on behalf of a stage.
    pub fn add_clear(&mut self, stage: LabelId) -> SegmentId {
        let (mut segment, mut rules) = (LoweredSegment::default(), DraftSlotRules::default());
        let buffer = segment.add_buffer("");
        // The frame fills its slot itself.
        rules.add_buffer(BufferScope::Private { shape: None, about: Variable::default() });
        segment.stages.push(Stage {
            label: self.add_helper_label(stage, Kind::Fill),
            uses: [Use::overwrites(buffer)].into_iter().collect(),
            work: StageKind::Command(Action::Fill(buffer, Cell::FIRST)),
        });
        self.add_segment(segment, rules)
    }

    /// For a command that prepares for a stage.
    pub fn add_helper_label(&mut self, stage: LabelId, kind: Kind) -> LabelId {
        let helper = Label::helper(&self.graph.labels[stage], kind);
        self.graph.labels.push(helper)
    }
}
