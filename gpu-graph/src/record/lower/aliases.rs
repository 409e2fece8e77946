//! Keeps a segment right where two of its names may stand for one buffer.

use gpu_graph_core::dag::{self, Builder, Kind, Reason};
use gpu_graph_core::hazards::Access;
use gpu_graph_core::plan::Plan;

use super::draft::SegmentDraft;
use crate::compile::{Stage, StageKind, Use};
use crate::device::Action;
use crate::record::bind::Bind;
use crate::record::overlaps::Overlaps;
use crate::record::{Node, Segment};
use crate::{Error, ErrorKind, Result};

pub struct Aliases<'a> {
    overlaps: &'a Overlaps,
    /// The pairs of the segment's buffers that may be one, and are written.
    hazards: &'a [[usize; 2]],
}

impl<'a> Aliases<'a> {
    pub fn new(overlaps: &'a Overlaps, table: &Segment) -> Self {
        let first = table.steps.first();
        Self { overlaps, hazards: first.map_or(&[], |&(node, _)| overlaps.hazards_around(node)) }
    }

    /// Gives each such pair a token, which a stage uses as it uses either name. `steps` has the stages
    /// of each step of the macro's plan. That may have put one before another that it must now follow,
    /// so they are planned again, from the order of the text.
    pub fn order(
        &self,
        draft: &mut SegmentDraft,
        table: &Segment,
        mut steps: Vec<Vec<Stage>>,
    ) -> Result<Vec<Stage>> {
        let (definition, plan) = (draft.part().definition, table.steps);
        if self.hazards.is_empty() {
            return Ok(steps.concat());
        }
        let tokens: Vec<_> = self.hazards.iter().map(|_| draft.add_token()).collect();
        let mut in_text: Vec<_> = (0..plan.len()).collect();
        in_text.sort_by_key(|&step| plan[step].0);
        let (mut builder, mut numbers) = (Builder::default(), vec![0; plan.len()]);
        for &step in &in_text {
            let (node, mut accesses) = (&definition.nodes[plan[step].0], Vec::new());
            for (pair, &token) in self.hazards.iter().zip(&tokens) {
                let uses = node.uses.iter().filter(|(buffer, _)| pair.contains(buffer));
                let Some(writes) = uses.map(|&(_, writes)| writes).max() else { continue };
                let usage = Use { buffer: token, access: Access::new(writes), may_load: !writes };
                steps[step].iter_mut().for_each(|stage| stage.uses.push(usage));
                let name = definition.buffers[pair[0]].name;
                accesses.push(dag::BufferUse { buffer: token.index(), name, writes });
            }
            numbers[step] = builder.add(dag::Node::new(node.label, Kind::Kernel), accesses);
        }
        for (later, (_, predecessors)) in plan.iter().enumerate() {
            for &earlier in *predecessors {
                builder.link(numbers[earlier], numbers[later], Reason::After);
            }
        }
        let dag = builder.finish().map_err(|cycles| {
            let path = &draft.part().path;
 let label = |number: usize| definition.nodes[plan[in_text[number]].0].label_in(path);
            let stages: Vec<_> = cycles[0].edges.iter().map(|edge| label(edge.0)).collect();
            let message = format!(
                "`{}` wait for one another, because an `after` names a later stage and two of their \
                 buffers may be the same; move that stage up",
                stages.join("`, `")
            );
            Error::new(ErrorKind::Build, message)
        })?;
        let ordered = Plan::new(&dag).steps.into_iter();
        Ok(ordered.flat_map(|step| std::mem::take(&mut steps[in_text[step.node]])).collect())
    }

    /// Whether a `swap` cannot exchange memory: a view has none of its own, and another name for the
    /// same buffer would keep the old.
    pub fn must_copy_to_swap(&self, node: &Node) -> bool {
        node.uses[..2].iter().any(|&(buffer, _)| self.may_have_another_name(buffer))
    }

    pub fn may_have_another_name(&self, buffer: usize) -> bool {
        self.overlaps.is_view(buffer) || self.hazards.as_flattened().contains(&buffer)
    }

    pub fn may_be_same(&self, a: usize, b: usize) -> bool {
        self.overlaps.may_be_same(a, b)
    }

    pub fn first_view(&self, node: &Node) -> Option<usize> {
        node.uses.iter().map(|&(buffer, _)| buffer).find(|&buffer| self.overlaps.is_view(buffer))
    }
}

pub fn swap_by_copies(draft: &mut SegmentDraft, node: &Node, mut stage: Stage) -> Vec<Stage> {
    let ([first, second], [a, b]) =
        ([0, 1].map(|n| node.uses[n].0), [0, 1].map(|n| stage.uses[n].buffer));
    let aside = draft.add_scratch_like(first);
    let cells = [(); 3].map(|()| draft.row().cell());
    draft.bind(Bind::SwapByCopies([first.into(), second.into()], cells), Some(stage.label));
    let mut copy = |from, to, cell| {
        // Copies cannot pass on that scratch is unwritten, so that is set to zero first.
        let uses = [Use::reads(from), Use { may_load: to != aside, ..Use::overwrites(to) }];
        draft.helper(&stage, Kind::Copy, uses, Action::Copy(from, to, cell))
    };
    let copies = [copy(a, aside, cells[0]), copy(b, a, cells[1])];
    stage.uses[1].may_load = true;
    stage.uses.push(Use::reads(aside));
    stage.work = StageKind::Command(Action::Copy(aside, b, cells[2]));
    copies.into_iter().chain([stage]).collect()
}
