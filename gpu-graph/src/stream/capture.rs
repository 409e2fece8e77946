//! Gathers launches into one graph, and plans it as the macro would.

use std::collections::HashMap;
use std::mem;

use gpu_graph_core::dag::{Access, Builder, Node, Reason};
use gpu_graph_core::plan::Plan;

use super::CapturedGraph;
use crate::execution::{
    Action, Batch, BufferId, Declaration, Launch, Op, Progress, Stage, Stages, Until,
};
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
                Action::Fill { element, .. } => *element = element.start + shift..element.end + shift,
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

    pub fn instantiate(mut self, context: &Context, name: &str) -> Result<CapturedGraph> {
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
        let stages = Stage::lay_out(&plan, |node| self.stages[node].clone());
        let mut ops = mem::take(&mut self.batch.ops);
        let planned = plan.steps.iter().enumerate();
        self.batch.ops =
            planned.map(|(stage, step)| Op { stage, ..mem::take(&mut ops[step.node]) }).collect();
        let dag = crate::Dag::new(name, dag, Vec::new());
        Ok(CapturedGraph::new(context, Stages::new(name, stages), self.batch, dag))
    }
}
