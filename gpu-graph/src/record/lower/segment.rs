//! Lowers one segment of a definition.

use std::collections::{HashMap, HashSet};

use gpu_graph_core::hazards::Access;
use smallvec::SmallVec;

use super::kernel::Cells;
use super::slot_rules::{BufferScope, DraftSlotRules};
use super::{Lowered, Prepared};
use crate::compile::{self, BufferInfo, ExtraId, LabelId, SegmentBuffer, Stage, StaticSize, Use};
use crate::device::{Action, Device};
use crate::record::bind::{Bind, BufferNumber, MOST_PICKED_FILL_BYTES, StagedBind};
use crate::record::built::{Part, ShapeId, Variable, VariableId};
use crate::record::overlaps::Overlaps;
use crate::record::{BufferRole, Expression, Instruction, Node, Segment, Work};
use crate::{Error, ErrorKind, Result};

pub struct SegmentLowering<'a> {
    pub(super) all: &'a mut Lowered,
    pub(super) part: &'a mut Part,
    pub(super) table: &'static Segment,
    pub(super) overlaps: &'a Overlaps,
    /// The pairs of its buffers that may be one, and are written.
    pub(super) hazards: &'a [[usize; 2]],
    nodes: &'a [Prepared],
    fences: &'a [VariableId],
    pub(super) device: &'a dyn Device,
    pub(super) segment: compile::LoweredSegment,
    draft: DraftSlotRules,
    pub(super) cells: Cells,
    /// By the definition's buffer.
    buffers: HashMap<usize, SegmentBuffer>,
    /// By the text of a size and the size of an element.
    size_classes: HashMap<(&'static str, usize), usize>,
    /// By the stages so far, in the order of the text.
    pub(super) written: HashSet<SegmentBuffer>,
    extras: usize,
}

impl<'a> SegmentLowering<'a> {
    pub(super) fn new(
        all: &'a mut Lowered,
        part: &'a mut Part,
        table: &'static Segment,
        overlaps: &'a Overlaps,
        nodes: &'a [Prepared],
        fences: &'a [VariableId],
        device: &'a dyn Device,
    ) -> Self {
        let (segment, draft, cells, buffers, size_classes, written, extras) = Default::default();
        Self {
            all,
            part,
            table,
            overlaps,
            hazards: table.steps.first().map_or(&[], |&(node, _)| overlaps.hazards_around(node)),
            nodes,
            fences,
            device,
            segment,
            draft,
            cells,
            buffers,
            size_classes,
            written,
            extras,
        }
    }

    /// Binds follow the text, and stages the macro's plan, which has `after` in it.
    pub fn run(mut self) -> Result<()> {
        let definition = self.part.definition;
        let (mut stages, mut shapes) = (HashMap::new(), HashSet::new());
        for instruction in &definition.instructions[self.table.instructions.clone()] {
            self.part.first_binds.push(self.part.binds.len());
            match *instruction {
                Instruction::Require(condition) => self.bind(Bind::Require(condition), None),
                Instruction::Declare(buffer, sizes) => {
                    self.note_size(buffer, sizes);
                    if shapes.insert(self.part.buffers[buffer].shape) {
                        self.bind(Bind::Declare(buffer.into(), sizes), None);
                    }
                }
                Instruction::Stage(node) => {
                    let lowered = self.stage(node)?;
                    let writes = lowered
                        .iter()
                        .flat_map(|stage| &stage.uses)
                        .filter(|usage| usage.access == Access::Write);
                    self.written.extend(writes.map(|usage| usage.buffer));
                    stages.insert(node, lowered);
                }
            }
        }
        let planned =
            self.table.steps.iter().map(|(node, _)| stages.remove(node).unwrap_or_default());
        self.add_in_order(planned.collect())?;
        self.finish();
        Ok(())
    }

    pub(super) fn bind(&mut self, bind: Bind, stage: Option<LabelId>) {
        self.part.binds.push(StagedBind { bind, stage });
    }

    /// The segment's number for one of the definition's buffers.
    pub(super) fn buffer(&mut self, buffer: usize) -> SegmentBuffer {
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

    fn note_size(&mut self, buffer: usize, sizes: &[Expression]) {
        let (row, keys) = (&self.part.definition.buffers[buffer], self.part.buffers[buffer]);
        if keys.variable.is_none() {
            let class = match (row.image, sizes) {
                (None, &[len]) => {
                    let (key, next) = (
                        (self.part.definition.expressions[len], row.element.size),
                        self.size_classes.len(),
                    );
                    StaticSize::Buffer(*self.size_classes.entry(key).or_insert(next))
                }
                _ => StaticSize::Image(keys.shape.index()),
            };
            let added = self.add_private(row.name, class, Some(keys.shape));
            self.buffers.insert(buffer, added);
        }
    }

    pub(super) fn add_private(
        &mut self,
        name: &'static str,
        class: StaticSize,
        shape: Option<ShapeId>,
    ) -> SegmentBuffer {
        self.add_buffer(
            name,
            Some(class),
            BufferScope::Private { shape, about: Variable { name, ..Variable::default() } },
        )
    }

    fn add_buffer(
        &mut self,
        name: &str,
        private: Option<StaticSize>,
        scope: BufferScope,
    ) -> SegmentBuffer {
        self.draft.scopes.push(scope);
        self.segment.buffers.push(BufferInfo { name: name.into(), private })
    }

    /// The node's own stage comes last, after any that prepare for it.
    fn stage(&mut self, number: usize) -> Result<Vec<Stage>> {
        let (node, Prepared { label, kernel }) =
            (&self.part.definition.nodes[number], &self.nodes[number]);
        if node.is_needless_in(self.part) {
            return Ok(Vec::new());
        }
        node.uses.iter().for_each(|&(buffer, _)| self.pick(buffer, *label));
        let uses = node.uses.iter().map(|&(buffer, writes)| Use {
            buffer: self.buffer(buffer),
            access: Access::new(writes),
            may_load: !writes,
        });
        let mut stage = Stage {
            label: *label,
            uses: uses.collect(),
            work: compile::StageKind::Command(Action::Nothing),
        };
        let lowered = match (kernel, &node.work) {
            (Some(kernel), _) => self.launch(node, kernel, stage),
            (_, Work::Swap) if self.must_copy_to_swap(node) => Ok(self.swap_by_copies(node, stage)),
            (_, Work::Raw(..)) if let Some(view) = self.first_view(node) => Err(Error::new(
                ErrorKind::Build,
                format!("a raw stage takes whole buffers, but `{view}` is a view here"),
            )),
            (_, &Work::Host(ranges, code)) => Ok(self.host(node, stage, ranges, code)),
            (_, &Work::Raw(_, buffers, code)) => Ok(vec![self.raw(node, stage, buffers, code)]),
            _ => {
                stage.work = self.work(node, &stage);
                Ok(vec![stage])
            }
        };
        lowered.map_err(|error| error.in_stage(&self.all.graph.labels[*label].name))
    }

    /// Binds a buffer if it is a pick, and this stage is the first to use it.
    fn pick(&mut self, buffer: usize, stage: LabelId) {
        let pick = self.part.definition.buffers[buffer].pick();
        if let Some(expression) = pick.and_then(|pick| pick.expression)
            && !self.buffers.contains_key(&buffer)
        {
            self.buffer(buffer);
            self.bind(Bind::Pick(buffer.into(), expression), Some(stage));
        }
    }

    fn first_view(&self, node: &Node) -> Option<&'static str> {
        let &(view, _) = node.uses.iter().find(|&&(buffer, _)| self.overlaps.is_view(buffer))?;
        Some(self.part.definition.buffers[view].name)
    }

    fn work(&mut self, node: &Node, stage: &Stage) -> compile::StageKind {
        let (in_table, in_segment) =
            (|n: usize| BufferNumber::new(node.uses[n].0), |n: usize| stage.uses[n].buffer);
        let row = &mut self.segment.row;
        let (bind, action) = match node.work {
            Work::Upload => {
                let cell = row.cell();
                (Bind::Transfer(in_table(0), cell), Action::Upload(in_segment(0), cell))
            }
            Work::Download => {
                let cell = row.cell();
                (Bind::Transfer(in_table(0), cell), Action::Download(in_segment(0), cell))
            }
            Work::Fill(bounds, value) => {
                let cell = row.cell();
                let about = &self.part.definition.buffers[in_table(0).index()];
                row.bytes(about.pick().map_or(about.element.size, |_| MOST_PICKED_FILL_BYTES));
                (
                    Bind::Fill { to: (in_table(0), bounds), value, cell },
                    Action::Fill(in_segment(0), cell),
                )
            }
            Work::Copy(from, to) => {
                let (from, to, cell) = ((in_table(0), from), (in_table(1), to), row.cell());
                (Bind::Copy { from, to, cell }, Action::Copy(in_segment(0), in_segment(1), cell))
            }
            Work::Swap => {
                (Bind::Swap(in_table(0), in_table(1)), Action::Swap(in_segment(0), in_segment(1)))
            }
            Work::Gate(event) => {
                return compile::StageKind::Gate(self.extra(Bind::Event(event), stage.label));
            }
            Work::Fence => return compile::StageKind::Command(Action::Nothing),
            Work::Kernel { .. } | Work::Subgraph { .. } | Work::Host(..) | Work::Raw(..) => {
                unreachable!("it is lowered elsewhere")
            }
        };
        self.bind(bind, Some(stage.label));
        compile::StageKind::Command(action)
    }

    pub(super) fn extra(&mut self, bind: Bind, stage: LabelId) -> ExtraId {
        self.bind(bind, Some(stage));
        self.extras += 1;
        ExtraId::new(self.extras - 1)
    }

    /// `steps` has the stages of each step of the plan. An edge that their uses do not explain is
    /// an `after`, and gets a token.
    fn add_in_order(&mut self, mut steps: Vec<Vec<Stage>>) -> Result<()> {
        let mut tokens = HashMap::new();
        for (later, &(_, predecessors)) in self.table.steps.iter().enumerate() {
            for &earlier in predecessors {
                let (Some(theirs), Some(ours)) = (steps[earlier].last(), steps[later].last())
                else {
                    continue;
                };
                let conflicts = |usage: &Use| {
                    ours.use_of(usage.buffer).is_some_and(|u| u.access.conflicts_with(usage.access))
                };
                if !theirs.uses.iter().any(conflicts) {
                    let token = *tokens.entry(earlier).or_insert_with(|| {
                        let token = self.add_private("after", StaticSize::Empty, None);
                        steps[earlier]
                            .last_mut()
                            .into_iter()
                            .for_each(|s| s.uses.push(Use::overwrites(token)));
                        token
                    });
                    steps[later].iter_mut().for_each(|stage| stage.uses.push(Use::reads(token)));
                }
            }
        }
        self.segment.stages = self.order_aliases(steps)?;
        if !self.segment.stages.is_empty() {
            let fences = self.fences;
            let fence = |&variable: &VariableId| {
                Use::reads(self.add_buffer(
                    "after",
                    None,
                    BufferScope::Named { variable, is_written: true },
                ))
            };
            let fences: SmallVec<[_; 2]> = fences.iter().map(fence).collect();
            self.segment
                .stages
                .iter_mut()
                .for_each(|stage| stage.uses.extend(fences.iter().copied()));
        }
        Ok(())
    }

    fn finish(self) {
        let Self { all, part, table, segment, mut draft, .. } = self;
        let variables = |buffers: &[usize]| -> Vec<_> {
            buffers.iter().filter_map(|&b| part.buffers[b].variable).collect()
        };
        draft.closes = variables(table.closes);
        draft.seals = if part.path.is_empty() { variables(table.seals) } else { Vec::new() };
        draft.study(&segment, all);
        all.drafts.push(draft);
        part.segments.push(all.graph.segments.push(segment));
    }
}
