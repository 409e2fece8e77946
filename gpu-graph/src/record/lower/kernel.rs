//! Lowers a kernel stage, and checks its arguments against the kernel that this device has built.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use gpu_graph_core::dag::Kind;
use gpu_graph_core::hazards::Access;
use gpu_graph_core::opencl_c::{Data, Form, Space};

use super::draft::SegmentDraft;
use crate::compile::{self, KernelCall, KnownKernel, Parameter, SegmentBuffer, Stage, Use};
use crate::device::{Action, Bytes, Cell, DeviceInfo, KernelArgument, WorkSize};
use crate::record::bind::{ArgumentBind, Bind};
use crate::record::built::ShapeId;
use crate::record::outline::SizeKeys;
use crate::record::overlaps::Overlaps;
use crate::record::value::IntegerType;
use crate::record::{BufferRow, Expression, Node, Operand, Work};
use crate::{Error, ErrorKind, Result};

/// Where the ids start and end, and the local size.
type SizeExpressions =
    (&'static [Option<Expression>], &'static [Expression], &'static [Expression]);
/// A kernel's largest and required group, against which its sizes are checked.
type GroupLimits = (usize, Option<[usize; 3]>);

/// It knows the cells of a segment's row that its kernels can share, so that each is bound once.
pub struct KernelLowering<'a> {
    overlaps: &'a Overlaps,
    local_memory: u64,
    sizes: HashMap<(SizeExpressions, GroupLimits), Cell<WorkSize>>,
    size_keys: SizeKeys,
    measures: HashMap<ShapeId, Cell<usize>>,
    values: HashMap<(Expression, Form, Data), Bytes>,
    /// A value is bound for each size, since some of them may be zero.
    bound: HashSet<(Cell<WorkSize>, Bytes)>,
}

impl<'a> KernelLowering<'a> {
    pub fn new(overlaps: &'a Overlaps, device: &DeviceInfo) -> Self {
        let (sizes, size_keys, measures, values, bound) = Default::default();
        Self {
            overlaps,
            local_memory: device.local_memory,
            sizes,
            size_keys,
            measures,
            values,
            bound,
        }
    }

    /// `stage` has its label and its uses. Returns it after any stages that prepare for it.
    pub fn lower(
        &mut self,
        draft: &mut SegmentDraft,
        node: &Node,
        kernel: &Arc<KnownKernel>,
        mut stage: Stage,
    ) -> Result<Vec<Stage>> {
        let Work::Kernel { global, origin, local, arguments: operands, .. } = node.work else {
            unreachable!("it has a kernel")
        };
        let (label, size) =
            (Some(stage.label), self.size(draft, (origin, global, local), kernel, &stage));
        let (mut uses, mut arguments, mut locals, mut stages) =
            (0.., Vec::new(), Vec::new(), Vec::new());
        for (position, (&operand, parameter)) in operands.iter().zip(&kernel.parameters).enumerate()
        {
            let (argument, bind) = match (operand, parameter.form) {
                (Operand::Value(expression), Form::Value | Form::Sampler) => {
                    let cell = self.value_cell(draft, expression, parameter);
                    let is_new = self.bound.insert((size, cell));
                    let bind = match IntegerType::of(parameter.data) {
                        Some(integer) => ArgumentBind::Integer(expression, cell, integer),
                        None => ArgumentBind::Value(expression, cell),
                    };
                    (KernelArgument::Value(cell), is_new.then_some(bind))
                }
                (Operand::Local(element, count), Form::Pointer(Space::Local))
                    if element.fits(parameter.data) =>
                {
                    let cell = *locals.push_mut(draft.row().cell());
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
                    let row = &draft.part().definition.buffers[buffer];
                    check_buffer(row, is_cast, kernel, parameter)?;
                    if row.pick().is_some() {
                        let bind = ArgumentBind::Picked { buffer: buffer.into(), is_cast };
                        draft.bind(
                            Bind::Argument { size, kernel: kernel.clone(), position, bind },
                            label,
                        );
                    }
                    stage.uses[place].may_load |= may_load && parameter.may_load;
                    let is_view = bounds != [None; 2] || self.overlaps.is_view(buffer);
                    // Writes are known by whole buffer, so the first may not cover this view.
                    if is_view && writes && stage.uses[place].may_load {
                        draft.start_at_zero(buffer, stage.label);
                    }
                    let is_also_written = node
                        .uses
                        .iter()
                        .any(|&(other, writes)| writes && self.overlaps.may_be_same(buffer, other));
                    if form == Form::Image && !writes && is_also_written {
                        stages.push(read_from_a_copy(draft, buffer, &mut stage, place));
                    }
                    let own = stage.uses[place].buffer;
                    if kernel.needs_span(position) {
                        let (buffer, to) = (buffer.into(), draft.row().cell());
                        (
                            KernelArgument::View(own, to),
                            Some(ArgumentBind::View { buffer, bounds, writes, to }),
                        )
                    } else {
                        let has_limit =
                            matches!(form, Form::Image | Form::Pointer(Space::Constant));
                        (
                            self.memory(draft, buffer, own),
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
                draft.bind(Bind::Argument { size, kernel: kernel.clone(), position, bind }, label);
            }
        }
        let own = kernel.built.own_local_memory;
        if !locals.is_empty() || own > self.local_memory {
            draft.bind(Bind::LocalTotal { size, own, arguments: locals }, label);
        }
        stages.extend(draft.clear_what_it_adds_into(node, &stage));
        let size_key = self.size_keys.of(draft.part().definition, global, local);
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
        draft: &mut SegmentDraft,
        sizes @ (origin, global, local): SizeExpressions,
        kernel: &Arc<KnownKernel>,
        stage: &Stage,
    ) -> Cell<WorkSize> {
        let key = (sizes, (kernel.built.max_group_size, kernel.built.required_group));
        if let Some(&known) = self.sizes.get(&key) {
            return known;
        }
        let to = draft.row().cell();
        self.sizes.insert(key, to);
        draft.bind(
            Bind::Size { global, origin, local, kernel: kernel.clone(), to },
            Some(stage.label),
        );
        to
    }

    /// `buffer` is the definition's number for `own`.
    fn memory(
        &mut self,
        draft: &mut SegmentDraft,
        buffer: usize,
        own: SegmentBuffer,
    ) -> KernelArgument<SegmentBuffer> {
        if !draft.may_share_a_slot(own) {
            return KernelArgument::Memory(own);
        }
        let shape = draft.part().buffers[buffer].shape;
        let bytes = self.measures.get(&shape).copied().unwrap_or_else(|| {
            let cell = draft.row().cell();
            draft.bind(Bind::Measure(buffer.into(), cell), None);
            cell
        });
        self.measures.insert(shape, bytes);
        KernelArgument::Shared(own, bytes)
    }

    fn value_cell(
        &mut self,
        draft: &mut SegmentDraft,
        expression: Expression,
        parameter: &Parameter,
    ) -> Bytes {
        let len = match parameter.form {
            Form::Sampler => size_of::<usize>(),
            _ => parameter.data.size().unwrap_or(0),
        };
        let key = (expression, parameter.form, parameter.data);
        *self.values.entry(key).or_insert_with(|| draft.row().bytes(len))
    }
}

/// OpenCL leaves it undefined what a kernel reads from an image that it also writes. So the use
/// at `place` becomes one of a copy, and this returns the stage that makes that.
fn read_from_a_copy(
    draft: &mut SegmentDraft,
    image: usize,
    stage: &mut Stage,
    place: usize,
) -> Stage {
    let (original, cell) = (stage.uses[place].buffer, draft.row().cell());
    let copy = draft.add_scratch_like(image);
    stage.uses[place] = Use { buffer: copy, access: Access::Read, may_load: true };
    draft.bind(Bind::Duplicate(image.into(), cell), Some(stage.label));
    let uses = [Use::reads(original), Use::overwrites(copy)];
    draft.helper(stage, Kind::Copy, uses, Action::Copy(original, copy, cell))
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
