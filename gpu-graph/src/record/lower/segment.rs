//! Lowers one segment of a definition.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use gpu_graph_core::hazards::Access;
use smallvec::SmallVec;

use super::aliases::{self, Aliases};
use super::draft::SegmentDraft;
use super::host;
use super::kernel::KernelLowering;
use crate::compile::{KnownKernel, LabelId, Stage, StageKind, Use};
use crate::device::{Action, DeviceInfo};
use crate::record::bind::{Bind, BufferNumber, MOST_PICKED_FILL_BYTES};
use crate::record::built::VariableId;
use crate::record::overlaps::Overlaps;
use crate::record::{Instruction, Node, Segment, Work};
use crate::{Error, ErrorKind, Result};

/// A node, with what this build has made for it.
pub struct Prepared {
    pub label: LabelId,
    pub kernel: Option<Arc<KnownKernel>>,
}

pub struct SegmentLowering<'a> {
    draft: SegmentDraft<'a>,
    table: &'static Segment,
    aliases: Aliases<'a>,
    kernels: KernelLowering<'a>,
}

impl<'a> SegmentLowering<'a> {
    pub fn new(
        draft: SegmentDraft<'a>,
        table: &'static Segment,
        overlaps: &'a Overlaps,
        device: &DeviceInfo,
    ) -> Self {
        let kernels = KernelLowering::new(overlaps, device);
        Self { draft, table, aliases: Aliases::new(overlaps, table), kernels }
    }

    /// Binds follow the text, and stages the macro's plan, which has `after` in it. Every stage
    /// reads the `fences`.
    pub fn run(mut self, nodes: &[Prepared], fences: &[VariableId]) -> Result<()> {
        let definition = self.draft.part().definition;
        let (mut stages, mut shapes) = (HashMap::new(), HashSet::new());
        for instruction in &definition.instructions[self.table.instructions.clone()] {
            self.draft.begin_instruction();
            match *instruction {
                Instruction::Require(condition) => self.draft.bind(Bind::Require(condition), None),
                Instruction::Declare(buffer, sizes) => {
                    self.draft.declare(buffer, sizes);
                    if shapes.insert(self.draft.part().buffers[buffer].shape) {
                        self.draft.bind(Bind::Declare(buffer.into(), sizes), None);
                    }
                }
                Instruction::Stage(number) => {
                    let node = &definition.nodes[number];
                    let lowered = self
                        .stage(node, &nodes[number])
                        .map_err(|error| error.in_stage(&node.label_in(&self.draft.part().path)))?;
                    self.draft.note_writes(&lowered);
                    stages.insert(number, lowered);
                }
            }
        }
        let planned =
            self.table.steps.iter().map(|(node, _)| stages.remove(node).unwrap_or_default());
        let mut steps: Vec<_> = planned.collect();
        self.keep_afters(&mut steps);
        let mut stages = self.aliases.order(&mut self.draft, self.table, steps)?;
        self.keep_fences(fences, &mut stages);
        self.draft.finish(self.table, stages);
        Ok(())
    }

    /// The node's own stage comes last, after any that prepare for it.
    fn stage(&mut self, node: &Node, prepared: &Prepared) -> Result<Vec<Stage>> {
        if self.draft.part().leaves_out(node) {
            return Ok(Vec::new());
        }
        let label = prepared.label;
        node.uses.iter().for_each(|&(buffer, _)| self.pick(buffer, label));
        let (draft, aliases) = (&mut self.draft, &self.aliases);
        let uses = node.uses.iter().map(|&(buffer, writes)| Use {
            buffer: draft.buffer(buffer),
            access: Access::new(writes),
            may_load: !writes,
        });
        let stage =
            Stage { label, uses: uses.collect(), work: StageKind::Command(Action::Nothing) };
        match (&prepared.kernel, &node.work) {
            (Some(kernel), _) => self.kernels.lower(draft, node, kernel, stage),
            (_, Work::Swap) if aliases.must_copy_to_swap(node) => {
                Ok(aliases::swap_by_copies(draft, node, stage))
            }
            (_, Work::Raw(..)) if let Some(view) = aliases.first_view(node) => {
                let view = draft.part().definition.buffers[view].name;
                let message =
                    format!("a raw stage takes whole buffers, but `{view}` is a view here");
                Err(Error::new(ErrorKind::Build, message))
            }
            (_, &Work::Host(ranges, code)) => {
                Ok(host::lower(draft, aliases, node, stage, ranges, code))
            }
            (_, &Work::Raw(_, buffers, code)) => {
                Ok(vec![host::lower_raw(draft, node, stage, buffers, code)])
            }
            _ => Ok(vec![Stage { work: self.built_in(node, &stage), ..stage }]),
        }
    }

    /// Binds a buffer if it is a pick, and this stage is the first to use it.
    fn pick(&mut self, buffer: usize, stage: LabelId) {
        let pick = self.draft.part().definition.buffers[buffer].pick();
        if let Some(expression) = pick.and_then(|pick| pick.expression)
            && !self.draft.has_buffer(buffer)
        {
            self.draft.buffer(buffer);
            self.draft.bind(Bind::Pick(buffer.into(), expression), Some(stage));
        }
    }

    /// The work of a node that has no code of the user's.
    fn built_in(&mut self, node: &Node, stage: &Stage) -> StageKind {
        let (in_table, in_segment) =
            (|n: usize| BufferNumber::new(node.uses[n].0), |n: usize| stage.uses[n].buffer);
        let (definition, row) = (self.draft.part().definition, self.draft.row());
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
                let (cell, about) = (row.cell(), &definition.buffers[in_table(0).index()]);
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
                return StageKind::Gate(self.draft.bind_extra(Bind::Event(event), stage.label));
            }
            Work::Fence => return StageKind::Command(Action::Nothing),
            Work::Kernel { .. } | Work::Subgraph { .. } | Work::Host(..) | Work::Raw(..) => {
                unreachable!("it is lowered elsewhere")
            }
        };
        self.draft.bind(bind, Some(stage.label));
        StageKind::Command(action)
    }

    /// `steps` has the stages of each step of the plan. An edge that their uses do not explain is
    /// an `after`, and gets a token.
    fn keep_afters(&mut self, steps: &mut [Vec<Stage>]) {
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
                        let token = self.draft.add_token();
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
    }

    fn keep_fences(&mut self, fences: &[VariableId], stages: &mut [Stage]) {
        if !stages.is_empty() {
            let fences = fences.iter().map(|&fence| Use::reads(self.draft.add_fence(fence)));
            let fences: SmallVec<[_; 2]> = fences.collect();
            stages.iter_mut().for_each(|stage| stage.uses.extend(fences.iter().copied()));
        }
    }
}
