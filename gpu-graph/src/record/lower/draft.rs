//! A segment that is being written: its buffers, the cells of its row, and the binds that fill them.

use std::collections::{HashMap, HashSet};

use gpu_graph_core::dag::Kind;
use gpu_graph_core::hazards::Access;

use super::lowered::Lowered;
use super::slot_rules::{BufferScope, DraftSlotRules};
use crate::compile::{
    BufferInfo, ExtraId, LabelId, LoweredSegment, SegmentBuffer, Stage, StageKind, StaticSize, Use,
};
use crate::device::{Action, Filling, RowLayout};
use crate::record::bind::{Bind, StagedBind};
use crate::record::built::{Part, ShapeId, Variable, VariableId};
use crate::record::{BufferRole, Expression, Node, Segment};

/// A `usize` here is the definition's number for a buffer, and a [`SegmentBuffer`] the segment's.
pub struct SegmentDraft<'a> {
    all: &'a mut Lowered,
    part: &'a mut Part,
    segment: LoweredSegment,
    rules: DraftSlotRules,
    buffers: HashMap<usize, SegmentBuffer>,
    /// By the text of a size and the size of an element.
    size_classes: HashMap<(&'static str, usize), usize>,
    /// By the stages so far, in the order of the text.
    written: HashSet<SegmentBuffer>,
    extras: usize,
}

impl<'a> SegmentDraft<'a> {
    pub fn new(all: &'a mut Lowered, part: &'a mut Part) -> Self {
        let (segment, rules, buffers, size_classes, written, extras) = Default::default();
        Self { all, part, segment, rules, buffers, size_classes, written, extras }
    }

    pub fn part(&self) -> &Part {
        self.part
    }

    pub fn row(&mut self) -> &mut RowLayout {
        &mut self.segment.row
    }

    /// The binds from here on belong to the definition's next instruction.
    pub fn begin_instruction(&mut self) {
        self.part.first_binds.push(self.part.binds.len());
    }

    pub fn bind(&mut self, bind: Bind, stage: Option<LabelId>) {
        self.part.binds.push(StagedBind { bind, stage });
    }

    /// Binds code or an event, which has no place in a row.
    pub fn bind_extra(&mut self, bind: Bind, stage: LabelId) -> ExtraId {
        self.bind(bind, Some(stage));
        self.extras += 1;
        ExtraId::new(self.extras - 1)
    }

    pub fn has_buffer(&self, buffer: usize) -> bool {
        self.buffers.contains_key(&buffer)
    }

    /// Adds it if it is new to the segment.
    pub fn buffer(&mut self, buffer: usize) -> SegmentBuffer {
        if let Some(&known) = self.buffers.get(&buffer) {
            return known;
        }
        let (row, keys) = (&self.part.definition.buffers[buffer], self.part.buffers[buffer]);
        let variable = keys.variable.expect("private buffers are added where they are declared");
        // A subgraph may be given scratch that its caller has not written.
        let is_written = matches!(row.role, BufferRole::Parameter(_)) && self.part.path.is_empty();
        let scope = BufferScope::Named {
            variable,
            is_written: is_written || row.role == BufferRole::Token,
        };
        let added = self.add_buffer(row.name, None, scope);
        self.buffers.insert(buffer, added);
        added
    }

    /// Adds scratch if it is private to the segment. Any other is added when a stage uses it.
    pub fn declare(&mut self, buffer: usize, sizes: &[Expression]) {
        let (row, keys) = (&self.part.definition.buffers[buffer], self.part.buffers[buffer]);
        if keys.variable.is_some() {
            return;
        }
        let class = match (row.image, sizes) {
            (None, &[len]) => {
                let key = (self.part.definition.expressions[len], row.element.size);
                let next = self.size_classes.len();
                StaticSize::Buffer(*self.size_classes.entry(key).or_insert(next))
            }
            _ => StaticSize::Image(keys.shape.index()),
        };
        let added = self.add_private(row.name, class, Some(keys.shape));
        self.buffers.insert(buffer, added);
    }

    /// Adds scratch with a buffer's name and shape.
    pub fn add_scratch_like(&mut self, buffer: usize) -> SegmentBuffer {
        let (name, shape) =
            (self.part.definition.buffers[buffer].name, self.part.buffers[buffer].shape);
        self.add_private(name, StaticSize::Image(shape.index()), Some(shape))
    }

    /// Adds a token that carries an order within the segment.
    pub fn add_token(&mut self) -> SegmentBuffer {
        self.add_private("after", StaticSize::Empty, None)
    }

    /// Adds the token of a call that leads to this part.
    pub fn add_fence(&mut self, variable: VariableId) -> SegmentBuffer {
        self.add_buffer("after", None, BufferScope::Named { variable, is_written: true })
    }

    fn add_private(
        &mut self,
        name: &'static str,
        class: StaticSize,
        shape: Option<ShapeId>,
    ) -> SegmentBuffer {
        let about = Variable { name, ..Variable::default() };
        self.add_buffer(name, Some(class), BufferScope::Private { shape, about })
    }

    fn add_buffer(
        &mut self,
        name: &str,
        private: Option<StaticSize>,
        scope: BufferScope,
    ) -> SegmentBuffer {
        self.rules.add_buffer(scope);
        self.segment.buffers.push(BufferInfo { name: name.into(), private })
    }

    /// Whether it may get the slot of larger scratch.
    pub fn may_share_a_slot(&self, buffer: SegmentBuffer) -> bool {
        matches!(self.segment.buffers[buffer].private, Some(StaticSize::Buffer(_)))
    }

    /// Has a buffer cleared before its first write, whatever that is.
    pub fn start_at_zero(&mut self, buffer: usize, stage: LabelId) {
        let variable =
            self.part.buffers[buffer].variable.expect("the macro has kept it from being private");
        self.all.variables[variable].starts_at_zero = true;
        self.all.clear = self.all.clear.or_else(|| Some(self.all.add_clear(stage)));
    }

    pub fn note_writes(&mut self, stages: &[Stage]) {
        let uses = stages.iter().flat_map(|stage| &stage.uses);
        let writes = uses.filter(|usage| usage.access == Access::Write);
        self.written.extend(writes.map(|usage| usage.buffer));
    }

    fn is_unwritten_scratch(&self, buffer: SegmentBuffer) -> bool {
        self.segment.buffers[buffer].private.is_some() && !self.written.contains(&buffer)
    }

    /// Returns a fill for each private buffer that the stage loads before anything has written it.
    /// The fills wait for the stage's inputs, and so can have the memory of earlier scratch.
    pub fn clear_what_it_adds_into(&mut self, node: &Node, stage: &Stage) -> Vec<Stage> {
        let mut cleared: Vec<_> = node
            .uses
            .iter()
            .zip(&stage.uses)
            .filter(|(_, usage)| {
                usage.access == Access::Write
                    && self.is_unwritten_scratch(usage.buffer)
                    && stage.use_of(usage.buffer).is_some_and(|all| all.may_load)
            })
            .map(|(&(buffer, _), usage)| (buffer, usage.buffer))
            .collect();
        cleared.sort_unstable();
        cleared.dedup();
        let inputs = stage.uses.iter().filter(|usage| !self.is_unwritten_scratch(usage.buffer));
        let inputs: Vec<_> = inputs.map(|usage| Use::reads(usage.buffer)).collect();
        let fills = cleared.into_iter().map(|(buffer, own)| {
            let cell = self.row().cell();
            self.row().bytes(Filling::zeros(0).len());
            self.bind(Bind::Clear(buffer.into(), cell), Some(stage.label));
            let uses = inputs.iter().copied().chain([Use::overwrites(own)]);
            self.helper(stage, Kind::Fill, uses, Action::Fill(own, cell))
        });
        fills.collect()
    }

    /// A command that prepares for a stage.
    pub fn helper(
        &mut self,
        of: &Stage,
        kind: Kind,
        uses: impl IntoIterator<Item = Use>,
        action: Action<SegmentBuffer>,
    ) -> Stage {
        let label = self.all.add_helper_label(of.label, kind);
        Stage { label, uses: uses.into_iter().collect(), work: StageKind::Command(action) }
    }

    /// Adds the segment to the graph, with its stages in the order in which they are to go.
    pub fn finish(self, table: &Segment, stages: Vec<Stage>) {
        let Self { all, part, segment, mut rules, .. } = self;
        let variables = |buffers: &[usize]| -> Vec<_> {
            buffers.iter().filter_map(|&buffer| part.buffers[buffer].variable).collect()
        };
        let seals = if part.path.is_empty() { variables(table.seals) } else { Vec::new() };
        rules.set_ends(seals, variables(table.closes));
        for stage in &stages {
            rules.note_uses(stage, &mut all.variables);
            rules.follow_contents(stage, || all.add_clear(stage.label));
        }
        let first = table.steps.first().map(|&(node, _)| &part.definition.nodes[node]);
        let runs_once = first.is_some_and(|node| !part.may_repeat(node));
        part.segments.push(all.add_segment(LoweredSegment { stages, runs_once, ..segment }, rules));
    }
}
