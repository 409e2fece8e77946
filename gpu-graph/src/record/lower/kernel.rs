//! Lowers a kernel stage, and checks its arguments against the kernel that this device has built.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use gpu_graph_core::dag::Kind;
use gpu_graph_core::hazards::Access;
use gpu_graph_core::opencl_c::{Data, Form, Space};

use super::segment::SegmentLowering;
use super::slot_rules::add_clear;
use crate::compile::{
    self, KernelCall, KnownKernel, Label, LabelId, Parameter, SegmentBuffer, Stage, StaticSize, Use,
};
use crate::device::{Action, Bytes, Cell, Filling, KernelArgument, WorkSize};
use crate::record::bind::{ArgumentBind, Bind};
use crate::record::built::ShapeId;
use crate::record::outline::SizeKeys;
use crate::record::value::IntegerType;
use crate::record::{BufferRow, Expression, Node, Operand, Work};
use crate::{Error, ErrorKind, Result};

/// Where the ids start and end, and the local size.
type SizeExpressions =
    (&'static [Option<Expression>], &'static [Expression], &'static [Expression]);
/// A kernel's largest and required group, against which its sizes are checked.
type GroupLimits = (usize, Option<[usize; 3]>);

/// The cells of a segment's row that stages can share, so that each is bound once.
#[derive(Default)]
pub struct Cells {
    sizes: HashMap<(SizeExpressions, GroupLimits), Cell<WorkSize>>,
    size_keys: SizeKeys,
    measures: HashMap<ShapeId, Cell<usize>>,
    values: HashMap<(Expression, Form, Data), Bytes>,
    /// A value is bound for each size, since some of them may be zero.
    bound: HashSet<(Cell<WorkSize>, Bytes)>,
}

impl SegmentLowering<'_> {
    /// `stage` has its label and its uses. Returns it after any stages that prepare for it.
    pub(super) fn launch(
        &mut self,
        node: &Node,
        kernel: &Arc<KnownKernel>,
        mut stage: Stage,
    ) -> Result<Vec<Stage>> {
        let Work::Kernel { global, origin, local, arguments: operands, .. } = node.work else {
            unreachable!("it has a kernel")
        };
        let (label, size) = (Some(stage.label), self.size((origin, global, local), kernel, &stage));
        let (mut uses, mut arguments, mut locals, mut stages) =
            (0.., Vec::new(), Vec::new(), Vec::new());
        for (position, (&operand, parameter)) in operands.iter().zip(&kernel.parameters).enumerate()
        {
            let (argument, bind) = match (operand, parameter.form) {
                (Operand::Value(expression), Form::Value | Form::Sampler) => {
                    let cell = self.value_cell(expression, parameter);
                    let is_new = self.cells.bound.insert((size, cell));
                    let bind = match IntegerType::of(parameter.data) {
                        Some(integer) => ArgumentBind::Integer(expression, cell, integer),
                        None => ArgumentBind::Value(expression, cell),
                    };
                    (KernelArgument::Value(cell), is_new.then_some(bind))
                }
                (Operand::Local(element, count), Form::Pointer(Space::Local))
                    if element.fits(parameter.data) =>
                {
                    let cell = *locals.push_mut(self.segment.row.cell());
                    (
                        KernelArgument::Local(cell),
                        Some(ArgumentBind::Local(element.size, count, cell)),
                    )
                }
                (Operand::Null, Form::Pointer(Space::Global | Space::Constant)) => {
                    (KernelArgument::Null, None)
                }
                (Operand::Buffer { may_load, bounds, is_cast }, form) => {
                    let place = uses.next().unwrap_or_default();
                    let (buffer, writes) = node.uses[place];
                    let row = &self.part.definition.buffers[buffer];
                    check_buffer(row, is_cast, kernel, parameter)?;
                    if row.pick().is_some() {
                        let bind = ArgumentBind::Picked { buffer: buffer.into(), is_cast };
                        self.bind(
                            Bind::Argument { size, kernel: kernel.clone(), position, bind },
                            label,
                        );
                    }
                    stage.uses[place].may_load |= may_load && parameter.may_load;
                    let is_view = bounds != [None; 2] || self.overlaps.is_view(buffer);
                    if is_view && writes && stage.uses[place].may_load {
                        self.start_at_zero(buffer, stage.label);
                    }
                    let is_also_written = node
                        .uses
                        .iter()
                        .any(|&(other, writes)| writes && self.overlaps.may_be_same(buffer, other));
                    if form == Form::Image && !writes && is_also_written {
                        stages.push(self.read_from_a_copy(buffer, &mut stage, place));
                    }
                    let own = stage.uses[place].buffer;
                    if kernel.needs_span(position) {
                        let (buffer, to) = (buffer.into(), self.segment.row.cell());
                        (
                            KernelArgument::View(own, to),
                            Some(ArgumentBind::View { buffer, bounds, writes, to }),
                        )
                    } else {
                        let has_limit =
                            matches!(form, Form::Image | Form::Pointer(Space::Constant));
                        (
                            self.memory(buffer, own),
                            has_limit.then_some(ArgumentBind::Fits(buffer.into())),
                        )
                    }
                }
                (Operand::Value(_), _) => return Err(mismatch(kernel, parameter, "a value")),
                (Operand::Null, _) => return Err(mismatch(kernel, parameter, "a buffer")),
                (Operand::Local(element, _), _) => {
                    return Err(mismatch(
                        kernel,
                        parameter,
                        &format!("`__local` memory of {element}"),
                    ));
                }
            };
            arguments.push(argument);
            if let Some(bind) = bind {
                self.bind(Bind::Argument { size, kernel: kernel.clone(), position, bind }, label);
            }
        }
        let own = kernel.built.own_local_memory;
        if !locals.is_empty() || own > self.device.info().local_memory {
            self.bind(Bind::LocalTotal { size, own, arguments: locals }, label);
        }
        stages.extend(self.clear_what_it_adds_into(node, &stage));
        let size_key = self.cells.size_keys.of(self.part.definition, global, local);
        let call = KernelCall {
            kernel: kernel.clone(),
            size,
            size_key,
            arguments: kernel.arguments(arguments),
        };
        stages.push(Stage { work: compile::StageKind::Kernel(call), ..stage });
        Ok(stages)
    }

    fn size(
        &mut self,
        sizes @ (origin, global, local): SizeExpressions,
        kernel: &Arc<KnownKernel>,
        stage: &Stage,
    ) -> Cell<WorkSize> {
        let key = (sizes, (kernel.built.max_group_size, kernel.built.required_group));
        if let Some(&known) = self.cells.sizes.get(&key) {
            return known;
        }
        let to = self.segment.row.cell();
        self.cells.sizes.insert(key, to);
        self.bind(
            Bind::Size { global, origin, local, kernel: kernel.clone(), to },
            Some(stage.label),
        );
        to
    }

    /// `buffer` is the definition's number for `own`.
    fn memory(&mut self, buffer: usize, own: SegmentBuffer) -> KernelArgument<SegmentBuffer> {
        if !matches!(self.segment.buffers[own].private, Some(StaticSize::Buffer(_))) {
            return KernelArgument::Memory(own);
        }
        let shape = self.part.buffers[buffer].shape;
        let bytes = self.cells.measures.get(&shape).copied().unwrap_or_else(|| {
            let cell = self.segment.row.cell();
            self.bind(Bind::Measure(buffer.into(), cell), None);
            cell
        });
        self.cells.measures.insert(shape, bytes);
        KernelArgument::Shared(own, bytes)
    }

    /// Writes are known by whole buffer, so the first may not be the one that covers this view.
    fn start_at_zero(&mut self, buffer: usize, stage: LabelId) {
        let variable =
            self.part.buffers[buffer].variable.expect("the macro has kept it from being private");
        self.all.variables[variable].starts_at_zero = true;
        self.all.clear = self.all.clear.or_else(|| Some(add_clear(stage, self.all)));
    }

    fn value_cell(&mut self, expression: Expression, parameter: &Parameter) -> Bytes {
        let len = match parameter.form {
            Form::Sampler => size_of::<usize>(),
            _ => parameter.data.size().unwrap_or(0),
        };
        let key = (expression, parameter.form, parameter.data);
        *self.cells.values.entry(key).or_insert_with(|| self.segment.row.bytes(len))
    }

    /// Returns a fill for each private buffer that the stage loads before anything has written it.
    /// The fills wait for the stage's inputs, and so can have the memory of earlier scratch.
    pub(super) fn clear_what_it_adds_into(&mut self, node: &Node, stage: &Stage) -> Vec<Stage> {
        let is_new = |this: &Self, buffer: SegmentBuffer| {
            this.segment.buffers[buffer].private.is_some() && !this.written.contains(&buffer)
        };
        let mut cleared: Vec<_> = node
            .uses
            .iter()
            .zip(&stage.uses)
            .filter(|(_, usage)| {
                usage.access == Access::Write
                    && is_new(self, usage.buffer)
                    && stage.use_of(usage.buffer).is_some_and(|all| all.may_load)
            })
            .map(|(&(buffer, _), usage)| (buffer, usage.buffer))
            .collect();
        cleared.sort_unstable();
        cleared.dedup();
        let inputs = stage.uses.iter().filter(|usage| !is_new(self, usage.buffer));
        let inputs: Vec<_> = inputs.map(|usage| Use::reads(usage.buffer)).collect();
        let fills = cleared.into_iter().map(|(buffer, own)| {
            let cell = self.segment.row.cell();
            self.segment.row.bytes(Filling::zeros(0).len());
            self.bind(Bind::Clear(buffer.into(), cell), Some(stage.label));
            let uses = inputs.iter().copied().chain([Use::overwrites(own)]);
            self.helper(stage, Kind::Fill, uses, Action::Fill(own, cell))
        });
        fills.collect()
    }

    pub(super) fn helper(
        &mut self,
        of: &Stage,
        kind: Kind,
        uses: impl IntoIterator<Item = Use>,
        action: Action<SegmentBuffer>,
    ) -> Stage {
        let labels = &mut self.all.graph.labels;
        let label = labels.push(Label::helper(&labels[of.label], kind));
        Stage { label, uses: uses.into_iter().collect(), work: compile::StageKind::Command(action) }
    }

    /// OpenCL leaves it undefined what a kernel reads from an image that it also writes. So the use
    /// at `place` becomes one of a copy, and this returns the stage that makes that.
    fn read_from_a_copy(&mut self, image: usize, stage: &mut Stage, place: usize) -> Stage {
        let (name, shape) =
            (self.part.definition.buffers[image].name, self.part.buffers[image].shape);
        let (original, cell) = (stage.uses[place].buffer, self.segment.row.cell());
        let copy = self.add_private(name, StaticSize::Image(shape.index()), Some(shape));
        stage.uses[place] = Use { buffer: copy, access: Access::Read, may_load: true };
        self.bind(Bind::Duplicate(image.into(), cell), Some(stage.label));
        let uses = [Use::reads(original), Use::overwrites(copy)];
        self.helper(stage, Kind::Copy, uses, Action::Copy(original, copy, cell))
    }
}

fn check_buffer(
    row: &BufferRow,
    is_cast: bool,
    kernel: &KnownKernel,
    parameter: &Parameter,
) -> Result<()> {
    let BufferRow { name, element, image, .. } = *row;
    let is_pointer = matches!(parameter.form, Form::Pointer(Space::Global | Space::Constant));
    let fits = match image {
        // Each pass checks the rest.
        _ if row.pick().is_some() => is_pointer || parameter.form == Form::Image,
        None => is_pointer && (is_cast || element.fits(parameter.data)),
        Some((_, kind)) => parameter.takes_image(kind),
    };
    match image {
        _ if fits => Ok(()),
        Some((_, kind)) => Err(mismatch(kernel, parameter, &format!("`{name}`, a {kind}"))),
        None if row.pick().is_some() => Err(mismatch(kernel, parameter, &format!("`{name}`"))),
        None => Err(mismatch(kernel, parameter, &format!("`{name}`, a buffer of {element}"))),
    }
}

fn mismatch(kernel: &KnownKernel, parameter: &Parameter, given: &str) -> Error {
    let (name, data) = (&kernel.name, parameter.data);
    let message =
        format!("on this device `{name}` takes {parameter} ({data}), but it is given {given}");
    Error::new(ErrorKind::Build, message)
}
