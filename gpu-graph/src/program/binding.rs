//! Checks a call's arguments and sizes, and makes a batch of them.

use std::fmt::Display;

use gpu_graph_core::hazards::Access;
use gpu_graph_core::opencl_c::{self, Form};

use super::argument::{ArgumentKind, MemoryArgument};
use super::built::BuiltKernel;
use super::pattern::{ArgumentPattern, CompiledCall, Pattern};
use crate::compile::{KnownKernel, Parameter, SegmentBuffer};
use crate::device::{Device, KernelArgument, Span, Word, WorkSize};
use crate::record::Value;
use crate::schedule::{Batch, Claimed, JobBufferId, Launch, Progress};
use crate::{Error, Result};

/// Each with its number of dimensions.
#[derive(Debug, Default)]
pub struct CallSizes {
    pub global: Option<([usize; 3], usize)>,
    pub local: Option<([usize; 3], usize)>,
    pub offset: Option<([usize; 3], usize)>,
}

pub fn bind(
    kernel: &BuiltKernel,
    operands: &[ArgumentKind],
    sizes: &CallSizes,
) -> Result<Launch<'static>> {
    check_count(kernel, operands.len())?;
    let (mut batch, device) = (Batch::new(), kernel.program.runtime.engine.device());
    let mut pattern = Pattern::default();
    for (position, operand) in operands.iter().enumerate() {
        pattern.0.push(pass(kernel, position, operand, &mut batch)?);
    }
    let stage = kernel.stage(pattern)?;
    let routine = &stage.executable.compiled.routines[CompiledCall::SEGMENT];
    batch.words.resize(routine.row_width, 0);
    let size = sizes.check(&stage.kernel, device)?;
    if !size.is_empty() {
        check_copies(&stage.kernel, operands, device)?;
    }
    stage.size.set(&mut batch.words, size);
    encode(&stage, operands, device, &mut batch.words)?;
    batch.buffers.extend(routine.slots.iter().map(|owners| JobBufferId::new(owners[0].index())));
    let batch = batch.with_only_pass(CompiledCall::SEGMENT);
    Ok(Launch::new(stage.executable.clone(), batch, Progress::finished()))
}

fn check_count(kernel: &BuiltKernel, given: usize) -> Result<()> {
    let parameters = &kernel.usual.parameters;
    if parameters.len() == given {
        return Ok(());
    }
    let all: Vec<_> = parameters.iter().map(Parameter::to_string).collect();
    let (count, plural) = (all.len(), if all.len() == 1 { "" } else { "s" });
    Err(Error::invalid(format!(
        "the kernel takes {count} argument{plural} ({}), but the call has {given}",
        all.join(", ")
    )))
}

/// Checks what kind of argument it is, and claims it if it is memory.
fn pass(
    kernel: &BuiltKernel,
    position: usize,
    operand: &ArgumentKind,
    batch: &mut Batch,
) -> Result<ArgumentPattern> {
    let parameter = &kernel.usual.parameters[position];
    if !operand.suits(parameter) {
        return Err(mismatch(position, parameter, operand, operand.remedy(parameter)));
    }
    Ok(match operand {
        ArgumentKind::Memory(memory) => {
            check_memory(kernel, position, memory)?;
            let buffer = claim(position, parameter, memory, batch)?;
            ArgumentPattern::Memory {
                buffer,
                access: memory.access,
                is_view: memory.part.is_some(),
            }
        }
        ArgumentKind::Null => ArgumentPattern::Null,
        ArgumentKind::Value(_) => ArgumentPattern::Value,
        ArgumentKind::Local(..) => ArgumentPattern::Local,
    })
}

fn check_memory(kernel: &BuiltKernel, position: usize, memory: &MemoryArgument) -> Result<()> {
    let (engine, parameter) = (&kernel.program.runtime.engine, &kernel.usual.parameters[position]);
    engine.check_owns(&memory.handle.engine, format_args!("the argument for {parameter}"))?;
    let read = kernel.signature.as_ref().map(|signature| &signature.parameters[position].access);
    if let (Access::Read, Some(opencl_c::BufferEffect::Writes(at))) = (memory.access, read) {
        let problem = format_args!("is borrowed to be read, but {at} writes it; borrow it mutably");
        return Err(wrong(position, parameter, problem));
    }
    let bytes = memory.bytes();
    let misaligned = || parameter.objects_to_start(bytes.start).filter(|_| !bytes.is_empty());
    let objection = parameter.objects_to(bytes.len(), engine.device().limits()).or_else(misaligned);
    objection.map_or(Ok(()), |problem| Err(wrong(position, parameter, problem)))
}

/// A buffer that is passed several times has one claim, and one number.
fn claim(
    position: usize,
    parameter: &Parameter,
    MemoryArgument { handle, access, .. }: &MemoryArgument,
    batch: &mut Batch,
) -> Result<SegmentBuffer> {
    let Some(number) = batch.claims.iter().position(|it| it.handle.id() == handle.id()) else {
        batch.claims.push(Claimed { name: "", handle: handle.clone(), access: *access });
        return Ok(SegmentBuffer::new(batch.claims.len() - 1));
    };
    let claimed = &mut batch.claims[number];
    if parameter.form == Form::Image && claimed.access != *access {
        let problem = "is an image that the call both reads and writes, which OpenCL leaves \
                       undefined; read from a copy, made with `try_clone`";
        return Err(wrong(position, parameter, problem));
    }
    claimed.access = claimed.access.max(*access);
    Ok(SegmentBuffer::new(number))
}

/// The device would refuse these slices too, but only as a failed stage, which poisons its buffers.
fn check_copies(
    kernel: &KnownKernel,
    operands: &[ArgumentKind],
    device: &dyn Device,
) -> Result<()> {
    let views = operands.iter().enumerate().filter_map(|(position, operand)| match operand {
        ArgumentKind::Memory(memory) if kernel.may_copy_view(position) => Some((position, memory)),
        _ => None,
    });
    for (position, view) in views.clone() {
        let start = view.bytes().start;
        if !start.is_multiple_of(device.limits().sub_buffer_alignment)
            && let Some((other, _)) = views.clone().find(|(_, other)| clash(view, other))
        {
            let problem = format_args!(
                "starts at byte {start}, where this kernel can only have a copy, but it overlaps \
                 argument {} and one of them is written; end the slices so that they do not overlap",
                other + 1
            );
            return Err(wrong(position, &kernel.parameters[position], problem));
        }
    }
    Ok(())
}

/// Equal slices do not clash, because they share one copy.
fn clash(a: &MemoryArgument, b: &MemoryArgument) -> bool {
    let (ours, theirs) = (a.bytes(), b.bytes());
    a.handle.id() == b.handle.id()
        && a.access.conflicts_with(b.access)
        && ours != theirs
        && ours.start.max(theirs.start) < ours.end.min(theirs.end)
}

fn encode(
    stage: &CompiledCall,
    operands: &[ArgumentKind],
    device: &dyn Device,
    row: &mut [Word],
) -> Result<()> {
    let mut local_bytes = stage.kernel.built.own_local_memory;
    for (position, pair) in operands.iter().zip(&stage.arguments).enumerate() {
        let parameter = &stage.kernel.parameters[position];
        match pair {
            (&ArgumentKind::Value(Value::Sampler(sampler)), KernelArgument::Value(cell)) => {
                cell.get_mut(row).copy_from_slice(&device.sampler(sampler)?.to_ne_bytes());
            }
            (ArgumentKind::Value(value), KernelArgument::Value(cell)) => {
                value
                    .encode(parameter.data, cell.get_mut(row))
                    .map_err(|problem| mismatch(position, parameter, problem, ""))?;
            }
            (ArgumentKind::Memory(memory), KernelArgument::View(_, cell)) => {
                cell.set(row, Span::new(memory.bytes(), memory.access == Access::Write));
            }
            (ArgumentKind::Local(element, len), KernelArgument::Local(cell)) => {
                let bytes = element.size.saturating_mul(*len);
                if bytes == 0 {
                    return Err(wrong(position, parameter, "is `__local` memory that is empty"));
                }
                cell.set(row, bytes);
                local_bytes = local_bytes.saturating_add(bytes as u64);
            }
            _ => {}
        }
    }
    device.check_local_memory(local_bytes)
}

impl CallSizes {
    fn check(&self, kernel: &KnownKernel, device: &dyn Device) -> Result<WorkSize> {
        let missing = || Error::invalid("the call has no global size; give it one with `global`");
        let (global, dimensions) = self.global.ok_or_else(missing)?;
        for (name, sizes) in [("local size", self.local), ("offset", self.offset)] {
            if let Some((_, count)) = sizes.filter(|&(_, count)| count != dimensions) {
                return Err(Error::invalid(format!(
                    "the {name} has {count} dimensions, but the global size has {dimensions}"
                )));
            }
        }
        let origin = self.offset.map(|(origin, _)| origin).unwrap_or_default();
        let mut size = WorkSize { global, dimensions, origin, ..WorkSize::default() };
        if !size.is_empty() {
            let group = self.local.map(|(local, _)| local).or(kernel.built.required_group);
            size.local = group.unwrap_or_default();
            kernel.check(&size, group, device.limits())?;
        }
        Ok(size)
    }
}

#[cold]
fn mismatch(position: usize, parameter: &Parameter, given: impl Display, remedy: &str) -> Error {
    let (number, data) = (position + 1, parameter.data);
    let data = data.size().map(|_| format!(" ({data})")).unwrap_or_default();
    Error::invalid(format!(
        "argument {number} is {given}, but the kernel takes {parameter}{data}{remedy}"
    ))
}

#[cold]
fn wrong(position: usize, parameter: &Parameter, problem: impl Display) -> Error {
    Error::invalid(format!("argument {}, for {parameter}, {problem}", position + 1))
}
