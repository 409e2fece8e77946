//! Turns definitions into stages for one device.

use std::any::Any;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use super::pattern::Pattern;
use super::signature::{self, Program};
use super::{Definition, KernelRow, Node, Operand, Segment, Work};
use crate::execution::{Stage, Stages};
use crate::fusion::Fuser;
use crate::kernel::{Kernel, ProgramText};
use crate::{Context, Result};

/// Equal expressions only share a number while no Rust statement stands between them.
fn twins(definition: &Definition) -> Vec<Option<usize>> {
    let mut first = HashMap::new();
    let twins = definition.nodes.iter().enumerate().map(|(number, node)| {
        let Work::Kernel { kernel, global, local, arguments } = node.work else { return None };
        let values = arguments.iter().map(|operand| match *operand {
            Operand::Buffer => None,
            Operand::Value(value) => Some((value, 0)),
            Operand::Local(element, count) => Some((count, element.size)),
        });
        let key = (kernel, global, local, node.uses, values.collect::<Vec<_>>());
        Some(*first.entry(key).or_insert(number)).filter(|&twin| twin != number)
    });
    twins.collect()
}

/// One graph, or one call of a subgraph, among the stages of a build.
#[derive(Debug)]
pub struct Part {
    pub(super) definition: &'static Definition,
    /// The labels of the calls that lead to it; empty for the graph that is launched.
    pub(super) path: String,
    pub(super) segments: Vec<Range<usize>>,
    /// By segment.
    pub(super) patterns: Vec<Option<Pattern>>,
    pub(super) stage_of_node: Vec<usize>,
    /// By node, an earlier one that launches the same kernel in the same way.
    pub(super) twins: Vec<Option<usize>>,
    /// By node.
    pub(super) callees: HashMap<usize, Part>,
    pub(super) constants: Box<dyn Any + Send + Sync>,
}

#[derive(Debug)]
pub struct Builder<'a> {
    context: &'a Context,
    stages: Vec<Stage>,
    programs: HashMap<Arc<ProgramText>, Program>,
    fuser: Fuser,
    rows: usize,
    path: String,
    /// Whether the stages of the current part read a caller's token.
    is_fenced: bool,
}

impl<'a> Builder<'a> {
    pub(super) fn new(context: &'a Context) -> Self {
        let (stages, programs, fuser, path) = Default::default();
        Self { context, stages, programs, fuser, rows: 0, path, is_fenced: false }
    }

    pub(super) fn finish(mut self, name: &str) -> Arc<Stages> {
        self.fuser.finish(self.context, &mut self.stages);
        Stages::new(name, self.stages)
    }

    /// `callee` builds the subgraph that a node calls.
    ///
    /// # Safety
    /// The macro made the definition, and its author has kept the promise of `unsafe kernels`.
    pub unsafe fn part(
        &mut self,
        definition: &'static Definition,
        constants: impl Any + Send + Sync,
        defines: &[(&str, String)],
        callee: &dyn Fn(usize, &mut Self) -> Result<Part>,
    ) -> Result<Part> {
        let prelude: String =
            defines.iter().map(|(name, value)| format!("#define {name} {value}\n")).collect();
        let programs = definition.programs.iter().map(|row| {
            Arc::new(ProgramText {
                name: row.name,
                prelude: prelude.clone(),
                text: row.text,
                options: row.options,
            })
        });
        let programs: Vec<_> = programs.collect();
        let mut kernels = vec![None; definition.kernels.len()];
        let (mut stages, mut callees) = (Vec::new(), HashMap::new());
        for (number, node) in definition.nodes.iter().enumerate() {
            let mut stage = self.stage(definition, node);
            match node.work {
                Work::Kernel { kernel, arguments, .. } => {
                    let row = &definition.kernels[kernel];
                    let built = self.kernel(&mut kernels[kernel], &programs[row.program], row);
                    let call = built.and_then(|kernel| {
                        signature::bind(kernel, node, arguments, definition.buffers)
                    });
                    stage.call = Some(call.map_err(|error| error.in_stage(&stage.label))?);
                }
                Work::Subgraph { fence, .. } => {
                    let outer = (mem::replace(&mut self.path, stage.label.clone()), self.is_fenced);
                    self.is_fenced |= fence.is_some();
                    callees.insert(number, callee(number, self)?);
                    (self.path, self.is_fenced) = outer;
                }
                _ => {}
            }
            stages.push(stage);
        }
        let (mut segments, mut patterns) = (Vec::new(), Vec::new());
        let mut stage_of_node = vec![0; stages.len()];
        for segment in definition.segments {
            let (plan, first) = (segment.plan(), self.stages.len());
            plan.steps
                .iter()
                .zip(first..)
                .for_each(|(step, stage)| stage_of_node[step.node] = stage);
            self.stages.extend(Stage::lay_out(&plan, |node| stages[node].clone()));
            segments.push(first..self.stages.len());
            let (steps, grouping) = definition.fusion(segment);
            self.fuser.add(self.context, first, &steps, &grouping.groups);
            // Fusing saves more than repeating, and decides anew at each pass.
            let may_repeat = segment.is_in_loop && grouping.groups.is_empty();
            patterns.push(if may_repeat { self.pattern(definition, segment)? } else { None });
        }
        let (path, constants) = (self.path.clone(), Box::new(constants));
        Ok(Part {
            definition,
            path,
            segments,
            patterns,
            stage_of_node,
            twins: twins(definition),
            callees,
            constants,
        })
    }

    fn pattern(&mut self, definition: &Definition, segment: &Segment) -> Result<Option<Pattern>> {
        let duplicate =
            |kernel: &Kernel| self.programs[&kernel.program].duplicate(self.context, kernel);
        Pattern::find(definition, segment, &mut self.stages, duplicate)
    }

    fn stage(&mut self, definition: &Definition, node: &Node) -> Stage {
        // A caller's buffers are on the device already.
        let is_moot = !self.path.is_empty() && matches!(node.work, Work::Upload | Work::Download);
        let fence = self.is_fenced.then_some((definition.buffers.len(), false));
        let uses = node.uses.iter().copied().filter(|_| !is_moot).chain(fence);
        let mut stage = Stage::new(node.label_in(&self.path), node.work.kind(), uses);
        if !is_moot && !matches!(node.work, Work::Fence | Work::Swap | Work::Subgraph { .. }) {
            stage.row = Some(self.rows);
            self.rows += 1;
        }
        stage
    }

    fn kernel(
        &mut self,
        known: &mut Option<Arc<Kernel>>,
        text: &Arc<ProgramText>,
        row: &KernelRow,
    ) -> Result<Arc<Kernel>> {
        if let Some(kernel) = known {
            return Ok(kernel.clone());
        }
        let program = match self.programs.entry(text.clone()) {
            Entry::Occupied(built) => built.into_mut(),
            Entry::Vacant(place) => place.insert(Program::new(self.context, text.clone())?),
        };
        Ok(known.insert(Arc::new(program.kernel(self.context, row)?)).clone())
    }
}
