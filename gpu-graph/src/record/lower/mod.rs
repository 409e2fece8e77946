//! Lowers definitions to one owned graph, and to the binds that fill its rows.

mod aliases;
mod draft;
mod host;
mod kernel;
mod late_program;
mod lowered;
mod programs;
mod segment;
mod slot_rules;

use std::any::Any;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem;
use std::sync::Arc;

use super::bind::{Bind, StagedBind};
use super::built::{Built, LedgerKeys, Part, ShapeId, Variable, VariableId};
use super::overlaps::{Overlaps, Passed};
use super::{BufferRole, Definition, Instruction, Node, Segment, Settings, Work};
use crate::compile::{Compiler, KnownKernel, Label, LoweredGraph, Programs};
use crate::schedule::Executable;
use crate::{Api, Error, ErrorKind, Result};
use draft::SegmentDraft;
use lowered::Lowered;
use programs::PartPrograms;
use segment::{Prepared, SegmentLowering};

#[derive(Debug)]
pub struct Builder<'a> {
    compiler: &'a Compiler,
    programs: Programs<'a>,
    lowered: Lowered,
    /// The calls that lead to the part that is being built.
    path: String,
    /// Whether any of those is in a loop.
    is_in_loop: bool,
    /// The tokens of the calls that take part in `after`. Every stage of the part reads them.
    fences: Vec<VariableId>,
    /// By the last of them.
    passed: Passed,
}

impl<'a> Builder<'a> {
    /// `root` builds the graph's own part.
    pub(crate) fn build(
        compiler: &'a Compiler,
        name: &str,
        root: impl FnOnce(&mut Self) -> Result<Part>,
    ) -> Result<Built> {
        let (programs, (lowered, path, is_in_loop, fences, passed)) =
            (Programs::new(compiler), Default::default());
        let mut builder = Self { compiler, programs, lowered, path, is_in_loop, fences, passed };
        let root = root(&mut builder)?;
        let Lowered { graph, drafts, mut variables, clear, written_fields, shapes, expressions } =
            builder.lowered;
        let compiled = compiler.compile(LoweredGraph { name: name.into(), ..graph });
        let slot_rules = drafts.into_iter().zip(&compiled.routines);
        let slot_rules =
            slot_rules.map(|(draft, routine)| draft.finish(routine, &mut variables)).collect();
        Ok(Built {
            executable: Executable::new(compiled),
            root,
            slot_rules,
            variables,
            clear,
            written_fields,
            shapes,
            expressions,
        })
    }

    /// `callee` builds the subgraph that a node calls.
    ///
    /// # Safety
    /// The macro made the definition, and its author has kept the promise of `unsafe kernels`.
    pub unsafe fn part(
        &mut self,
        definition: &'static Definition,
        constants: impl Any + Send + Sync,
        settings: &Settings,
        callee: &dyn Fn(usize, &mut Self) -> Result<Part>,
    ) -> Result<Part> {
        let mut part = self.lay_out(definition, Box::new(constants));
        let mut programs = PartPrograms::new(definition, settings, self.compiler.device().info());
        let overlaps = Overlaps::new(definition, mem::take(&mut self.passed));
        let (mut kernels, mut nodes) = (HashMap::<_, Arc<KnownKernel>>::new(), Vec::new());
        for (number, node) in definition.nodes.iter().enumerate() {
            let (name, mut kernel) = (node.label_in(&self.path), None);
            let is_ruled_out = settings.rules_out(node);
            match node.work {
                Work::Subgraph { definition, .. } if is_ruled_out => {
                    self.list_unbuilt(definition(), &name)
                }
                _ if is_ruled_out => {}
                Work::Kernel { kernel: row, .. } => {
                    let key = (row, overlaps.manner(number));
                    kernel = kernels.get(&key).cloned();
                    if kernel.is_none() {
                        let built = programs
                            .kernel(&mut self.programs, row, &key.1)
                            .map_err(|error| error.in_stage(&name))?;
                        kernels.insert(key, kernel.insert(Arc::new(built)).clone());
                    }
                }
                Work::Raw(api, ..) => self.check_api(api).map_err(|error| error.in_stage(&name))?,
                Work::Subgraph { arguments, .. } => {
                    self.passed = overlaps.passing(node, arguments);
                    let called =
                        self.call(&part, node, name.clone(), |builder| callee(number, builder))?;
                    part.callees.insert(number, called);
                }
                _ => {}
            }
            let is_silent = matches!(node.work, Work::Fence | Work::Swap | Work::Subgraph { .. });
            let is_listed = !is_silent && !part.leaves_out(node);
            let label =
                self.lowered.graph.labels.push(Label::new(name, node.work.kind(), is_listed));
            nodes.push(Prepared { label, kernel });
        }
        for segment in definition.segments {
            if segment.steps.iter().any(|&(node, _)| settings.rules_out(&definition.nodes[node])) {
                self.leave_out(segment, &mut part);
                continue;
            }
            let draft = SegmentDraft::new(&mut self.lowered, &mut part);
            SegmentLowering::new(draft, segment, &overlaps, self.compiler.device().info())
                .run(&nodes, &self.fences)?;
        }
        self.pass_on_from_picks(&part);
        part.first_binds.push(part.binds.len());
        debug_assert_eq!(part.first_binds.len(), definition.instructions.len() + 1);
        Ok(part)
    }

    /// A profile has a row for each stage of a subgraph, even of one that no launch can reach.
    fn list_unbuilt(&mut self, definition: &Definition, path: &str) {
        for node in definition.nodes {
            match node.work {
                Work::Subgraph { definition, .. } => {
                    self.list_unbuilt(definition(), &node.label_in(path))
                }
                Work::Fence | Work::Swap | Work::Upload | Work::Download => {}
                _ => {
                    _ = self.lowered.graph.labels.push(Label::new(
                        node.label_in(path),
                        node.work.kind(),
                        true,
                    ))
                }
            }
        }
    }

    /// For a stage whose code takes the handles of `wanted`.
    fn check_api(&self, wanted: Api) -> Result<()> {
        let api = self.compiler.device().api();
        if api == wanted {
            return Ok(());
        }
        let message = format!(
            "its code takes {wanted}'s handles, but the context runs through {api}; use {wanted}"
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// Keeps the place of a segment that no launch can reach.
    fn leave_out(&mut self, segment: &Segment, part: &mut Part) {
        for _ in segment.instructions.clone() {
            part.first_binds.push(part.binds.len());
            part.binds.push(StagedBind { bind: Bind::RuledOut, stage: None });
        }
        part.segments.push(self.lowered.add_segment(Default::default(), Default::default()));
    }

    /// Gives the definition's buffers and expressions their places among a launch's.
    fn lay_out(
        &mut self,
        definition: &'static Definition,
        constants: Box<dyn Any + Send + Sync>,
    ) -> Part {
        let Lowered { variables, shapes, expressions, .. } = &mut self.lowered;
        let private: HashSet<_> =
            definition.segments.iter().flat_map(|segment| segment.private).collect();
        let sizes = definition.instructions.iter().filter_map(|instruction| match *instruction {
            Instruction::Declare(buffer, sizes) => Some((buffer, sizes)),
            _ => None,
        });
        let (sizes, mut alike): (HashMap<_, _>, _) = (sizes.collect(), HashMap::new());
        let (first_variable, mut tokens) = (variables.len(), Vec::new());
        let buffers = definition.buffers.iter().enumerate().map(|(buffer, row)| {
            let mut new_shape = || ShapeId::new(mem::replace(shapes, *shapes + 1));
            if private.contains(&buffer) {
                let shape = *alike
                    .entry((sizes[&buffer], row.element.size, row.image))
                    .or_insert_with(new_shape);
                return LedgerKeys { variable: None, shape };
            }
            let variable = variables.push(Variable {
                name: row.name,
                is_result: matches!(row.role, BufferRole::Result(_)),
                ..Variable::default()
            });
            tokens.extend((row.role == BufferRole::Token).then_some(variable));
            LedgerKeys { variable: Some(variable), shape: new_shape() }
        });
        Part {
            buffers: buffers.collect(),
            variables: first_variable..variables.len(),
            first_expression: mem::replace(
                expressions,
                *expressions + definition.expressions.len(),
            ),
            path: self.path.clone(),
            is_in_loop: self.is_in_loop,
            segments: Vec::new(),
            binds: Vec::new(),
            first_binds: Vec::new(),
            callees: BTreeMap::new(),
            definition,
            tokens,
            constants,
        }
    }

    /// What is done with a pick may be done with any buffer that it picks among.
    fn pass_on_from_picks(&mut self, part: &Part) {
        let variables = &mut self.lowered.variables;
        for (row, keys) in part.definition.buffers.iter().zip(&part.buffers) {
            let (Some(pick), Some(own)) = (row.pick(), keys.variable) else { continue };
            if pick.is_written {
                self.lowered.written_fields.add(pick.fields);
            }
            let about = variables[own];
            let among = pick.among.iter().filter_map(|&buffer| part.buffers[buffer].variable);
            among.for_each(|variable| variables[variable].include(about));
        }
    }

    /// Builds the subgraph that a node calls, and notes what it does with the caller's buffers.
    fn call(
        &mut self,
        caller: &Part,
        node: &Node,
        label: String,
        build: impl FnOnce(&mut Self) -> Result<Part>,
    ) -> Result<Part> {
        let Work::Subgraph { arguments, fence, .. } = node.work else {
            unreachable!("it is a call")
        };
        let (path, fences) = (mem::replace(&mut self.path, label), self.fences.len());
        self.fences.extend(fence.and_then(|token| caller.buffers[token].variable));
        self.is_in_loop = caller.may_repeat(node);
        let callee = build(self)?;
        (self.path, self.is_in_loop) = (path, caller.is_in_loop);
        self.fences.truncate(fences);
        for (row, place) in callee.definition.buffers.iter().zip(&callee.buffers) {
            let Some(argument) = row.place() else { continue };
            let passed = arguments.get(argument).copied().flatten();
            if let Some((ours, theirs)) =
                passed.and_then(|b| caller.buffers[b].variable).zip(place.variable)
            {
                let theirs = self.lowered.variables[theirs];
                self.lowered.variables[ours].include(theirs);
            }
        }
        Ok(callee)
    }
}
