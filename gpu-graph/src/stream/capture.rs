//! Gathers launches into one graph, and plans it as the macro would.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::mem;
use std::sync::Arc;

use gpu_graph_core::dag::{Access, Builder, Node, Reason};
use gpu_graph_core::fusion;
use gpu_graph_core::plan::Plan;

use super::CapturedGraph;
use crate::dag::FusionReport;
use crate::execution::{
    Action, Argument, Batch, BufferId, Call, Declaration, Launch, Op, Progress, Stage, Stages,
    Until, Use,
};
use crate::fusion::Fuser;
use crate::{Context, Error, ErrorKind, Result};

/// A captured loop is unrolled, so this is what stops an endless one.
pub const MOST_CAPTURED_STEPS: usize = 1 << 20;

/// The ops are in the order of the calls, and each has a stage of its own.
#[derive(Debug, Default)]
pub struct Capture {
    batch: Batch,
    stages: Vec<Stage>,
    slots_of_shared: HashMap<BufferId, usize>,
    buffer_names: Vec<String>,
    label_counts: HashMap<String, usize>,
}

impl Capture {
    pub fn append(&mut self, launch: &Launch) -> Result<()> {
        let Launch { stages, batch, .. } = launch;
        let has_results = batch.ops.iter().any(|op| matches!(op.action, Action::Download(_)));
        let obstacle = match launch.progress {
            Progress::Suspended(_, Until::Ran(_)) => "it reads a value back to decide what follows",
            Progress::Suspended(_, Until::Room) => "its loops run for over a million steps",
            _ if has_results => "nobody could receive its results; write to a `&mut Buffer`",
            _ => "",
        };
        if !obstacle.is_empty() {
            let message = format!("cannot be captured, because {obstacle}");
            return Err(Error::new(ErrorKind::Capture, message).in_graph(&stages.graph));
        }
        let slots: HashMap<_, _> =
            batch.declared.iter().map(|(slot, declared)| (*slot, self.declare(declared))).collect();
        let shift = self.batch.values.len();
        self.batch.values.extend(&batch.values);
        for op in &batch.ops {
            let mut stage = stages.all[op.stage].clone();
            stage.label = self.unique(&stages.graph, &stage.label);
            stage.row = stage.row.map(|_| self.stages.len());
            stage.fusion = None;
            let first_slot = self.batch.slots.len();
            self.batch.slots.extend(batch.slots_of(op, &stage).iter().map(|slot| slots[slot]));
            for (usage, &slot) in stage.uses.iter_mut().zip(&self.batch.slots[first_slot..]) {
                usage.buffer = slot;
            }
            let mut action = op.action.clone();
            match &mut action {
                Action::Kernel { first_value, .. } => *first_value += shift,
                Action::Fill { element, .. } => {
                    *element = element.start + shift..element.end + shift
                }
                _ => {}
            }
            self.batch.ops.push(Op { first_slot, action, ..Op::default() });
            self.stages.push(stage);
        }
        Ok(())
    }

    fn declare(&mut self, declared: &Declaration) -> usize {
        let next = self.batch.declared.len();
        let known = declared.shared.as_ref().map(|handle| self.slots_of_shared.entry(handle.id()));
        let slot = known.map_or(next, |entry| *entry.or_insert(next));
        if slot == next {
            // Replays overlap, so they cannot all work in one block of host memory.
            self.batch.declared.push((slot, Declaration { backing: None, ..declared.clone() }));
            self.buffer_names.push(format!("buffer {slot}"));
        }
        self.batch.declared[slot].1.may_write |= declared.may_write;
        slot
    }

    fn unique(&mut self, graph: &str, label: &str) -> String {
        let label = if graph.is_empty() { label.into() } else { format!("{graph}/{label}") };
        let count = self.label_counts.entry(label.clone()).or_default();
        *count += 1;
        if *count == 1 { label } else { format!("{label}#{count}") }
    }

    pub fn instantiate(mut self, context: &Context, name: &str) -> CapturedGraph {
        let mut builder = Builder::default();
        for stage in &self.stages {
            let accesses = stage.uses.iter().map(|usage| Access {
                buffer: usage.buffer,
                name: &self.buffer_names[usage.buffer],
                writes: usage.writes,
            });
            let node = builder.add(Node::new(&stage.label, stage.kind), accesses);
            // These keep each graph's own `after` edges.
            for distance in &stage.predecessors {
                builder.link(node - distance, node, Reason::After);
            }
        }
        let dag = builder.finish().expect("every edge points to a later node");
        let plan = Plan::new(&dag);
        let mut stages = Stage::lay_out(&plan, |node| self.stages[node].clone());
        let mut ops = mem::take(&mut self.batch.ops);
        let planned = plan.steps.iter().enumerate();
        self.batch.ops =
            planned.map(|(stage, step)| Op { stage, ..mem::take(&mut ops[step.node]) }).collect();
        let report = self.fuse(context, &plan, &mut stages);
        let dag = crate::Dag::new(name, dag, report);
        CapturedGraph::new(context, Stages::new(name, stages), self.batch, dag)
    }

    /// The batch is in the plan's order by now.
    fn fuse(&self, context: &Context, plan: &Plan, stages: &mut [Stage]) -> FusionReport {
        let steps = plan.steps.iter().enumerate().map(|(index, step)| fusion::Step {
            label: &self.stages[step.node].label,
            node: step.node,
            predecessors: step.predecessors().collect(),
            buffers: self.stages[step.node].uses.iter().map(|usage| usage.buffer).collect(),
            work: match self.fusible_work(index, &self.stages[step.node]) {
                // An upload over a buffer that earlier stages use is no mere input.
                fusion::Work::Upload if step.predecessors().next().is_some() => fusion::Work::Other,
                work => work,
            },
        });
        let steps: Vec<_> = steps.collect();
        let grouping = fusion::group(&steps, |slot| self.batch.declared[slot].1.shared.is_none());
        let (mut fuser, mut report) = (Fuser::default(), FusionReport::default());
        fuser.add(context, 0, &steps, &grouping.groups);
        fuser.finish(context, stages);
        report.add(
            &grouping,
            |step| steps[step].label.into(),
            |slot| self.buffer_names[slot].clone(),
        );
        report
    }

    fn fusible_work(&self, index: usize, stage: &Stage) -> fusion::Work<'_> {
        let (size, Call { kernel, arguments }) = match (&self.batch.ops[index].action, &stage.call)
        {
            (Action::Kernel { size, .. }, Some(call)) => (size, call),
            (Action::Upload(_), _) => return fusion::Work::Upload,
            _ => return fusion::Work::Other,
        };
        let arguments = arguments.iter().map(|argument| match argument {
            &Argument::Memory { use_index, .. } => {
                let Use { buffer: id, writes, .. } = stage.uses[use_index];
                fusion::Operand::Buffer { id, name: &self.buffer_names[id], writes }
            }
            Argument::Items => unreachable!("only a fused kernel has one"),
            Argument::Value(at) | Argument::Local(at) => {
                let hasher = BuildHasherDefault::<DefaultHasher>::default();
                fusion::Operand::Value(hasher.hash_one(self.batch.value(index, at)))
            }
        });
        fusion::Work::Kernel(fusion::Launch {
            program: Arc::as_ptr(&kernel.program).addr(),
            body: kernel.body,
            range: (size.dimensions == 1).then(|| format!("{size:?}")),
            arguments: arguments.collect(),
        })
    }
}
