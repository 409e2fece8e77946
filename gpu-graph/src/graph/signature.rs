//! Settles, with the driver's help, what the macro could not know about a kernel's parameters.

use std::collections::HashMap;
use std::sync::Arc;

use gpu_graph_core::opencl_c::{Data, Form, Number, Scalar, Space};

use super::{BufferRow, KernelRow, Node, Operand};
use crate::driver::{self, Command, Declared, Memory, Place, Queue, WorkSize};
use crate::execution::{Argument, Call, ValueAt};
use crate::kernel::{Kernel, Parameter, ProgramText};
use crate::{Context, Error, ErrorKind, Priority, Result};

/// A built program, with the types that had to be measured on the device.
#[derive(Debug)]
pub struct Program {
    text: Arc<ProgramText>,
    built: driver::Program,
    measured: HashMap<String, Data>,
}

fn mismatch(message: String) -> Error {
    Error::new(ErrorKind::Build, message)
}

impl Program {
    pub fn new(context: &Context, text: Arc<ProgramText>) -> Result<Self> {
        Ok(Self { built: text.build(context, "")?, text, measured: HashMap::new() })
    }

    pub fn kernel(&mut self, context: &Context, row: &KernelRow) -> Result<Kernel> {
        let (name, handle) = (row.name, self.handle(context, row.name)?);
        let declared = handle.parameters()?;
        if declared.len() != row.parameters.len() {
            let all: Vec<_> =
                declared.iter().map(|p| format!("{} {}", p.type_name, p.name)).collect();
            return Err(mismatch(format!(
                "the call has {} arguments, but on this device the kernel is `{name}({})`",
                row.parameters.len(),
                all.join(", ")
            )));
        }
        let parameters = declared.into_iter().zip(row.parameters);
        let parameters = parameters.map(|(declared, &known)| self.settle(context, declared, known));
        let parameters = parameters.collect::<Result<_>>()?;
        Ok(Kernel {
            parameters,
            body: row.body,
            ..Kernel::new(context, name, handle, self.text.clone())
        })
    }

    /// Another object for one of its kernels, which keeps arguments of its own.
    pub fn duplicate(&self, context: &Context, kernel: &Kernel) -> Result<Kernel> {
        Ok(Kernel::new(
            context,
            &kernel.name,
            self.handle(context, &kernel.name)?,
            self.text.clone(),
        ))
    }

    fn handle(&self, context: &Context, name: &str) -> Result<driver::Kernel> {
        let missing =
            || mismatch(format!("on this device, {} has no kernel `{name}`", self.text.name));
        self.built.kernel(context.driver(), name)?.ok_or_else(missing)
    }

    fn settle(
        &mut self,
        context: &Context,
        declared: Declared,
        known: (Form, Data),
    ) -> Result<Parameter> {
        let Declared { name, type_name, space, is_image } = declared;
        let form = match space {
            _ if is_image => Form::Image,
            _ if known.0 == Form::Sampler || type_name == "sampler_t" => Form::Sampler,
            Some(space) => Form::Pointer(space),
            None => Form::Value,
        };
        let target = type_name.trim_end_matches(['*', ' ']);
        let data = match (Number::named(target), known.1) {
            _ if matches!(form, Form::Image | Form::Sampler) || target == "void" => Data::Any,
            (Some(number), _) => Data::Number(number),
            (None, Data::Unknown { is_record }) => match self.measure(context, target, is_record) {
                // A pointer's target may be incomplete; a value's size must be known.
                Err(error) if form != Form::Value && error.kind() == ErrorKind::Build => Data::Any,
                measured => measured?,
            },
            (None, data) => data,
        };
        Ok(Parameter { name, type_name, form, data })
    }

    /// Drivers name a typedef without resolving it, so a small kernel looks at it instead.
    fn measure(&mut self, context: &Context, type_name: &str, is_record: bool) -> Result<Data> {
        if let Some(&data) = self.measured.get(type_name) {
            return Ok(data);
        }
        let program = |facts: &str| {
            let kernel = format!(
                "__kernel void gpu_graph_probe(__global uint *out) {{\n\
                 typedef {type_name} T; out[0] = sizeof(T); {facts} }}\n"
            );
            self.text.build(context, &kernel)
        };
        const ONLY_SIZE: &str = "out[1] = out[2] = out[3] = 0;";
        // This builds for scalars and vectors; anything else only has a size.
        let number = "union { T t; uchar b[sizeof(T)]; } half_of_one = { (T)1 / (T)2 }, \
                      sign = { (T)((T)0 - (T)1) < (T)0 ? (T)1 : (T)0 }; \
                      out[1] = vec_step(T); out[2] = 0; out[3] = 0; \
                      for (uint i = 0; i < sizeof(T) / vec_step(T); i++) \
                      { out[2] |= half_of_one.b[i]; out[3] |= sign.b[i]; }";
        let built = match program(if is_record { ONLY_SIZE } else { number }) {
            Err(error) if error.kind() == ErrorKind::Build && !is_record => program(ONLY_SIZE),
            built => built,
        };
        let [size, lanes, is_float, is_signed] = run_probe(context, &built?)?.map(|n| n as usize);
        let scalar = Scalar::all().find(|scalar| {
            scalar.size() * lanes == size
                && scalar.is_float() == (is_float != 0)
                && scalar.is_unsigned() == (is_signed == 0)
        });
        let number = scalar.map(|scalar| Data::Number(Number { scalar, lanes: lanes as u8 }));
        let data = number.unwrap_or(Data::Record(size));
        self.measured.insert(type_name.into(), data);
        Ok(data)
    }
}

fn run_probe(context: &Context, program: &driver::Program) -> Result<[u32; 4]> {
    const BYTES: usize = size_of::<[u32; 4]>();
    let driver = context.driver();
    let missing = || mismatch("the driver dropped a kernel that it built".into());
    let mut kernel = program.kernel(driver, "gpu_graph_probe")?.ok_or_else(missing)?;
    let (queue, memory) =
        (Queue::new(driver, false, Priority::Normal)?, Memory::buffer(driver, BYTES)?);
    kernel.set_memory(0, Some(&memory))?;
    let size = WorkSize { dimensions: 1, global: [1; 3], local: None };
    // SAFETY: the kernel writes at most the four numbers that the buffer holds.
    unsafe { queue.enqueue(Command::Kernel(&kernel, &size), &[], false) }?;
    let mut facts = [0; 4];
    queue.read_now(Place { memory: &memory, offset: 0 }, bytemuck::cast_slice_mut(&mut facts))?;
    Ok(facts)
}

/// Checks a node's arguments against this device's kernel, and lays their values out.
pub fn bind(
    kernel: Arc<Kernel>,
    node: &Node,
    operands: &[Operand],
    buffers: &[BufferRow],
) -> Result<Call> {
    let (mut uses, mut offset) = (node.uses.iter().enumerate(), 0);
    let mut next_value = |size: usize| {
        offset += size;
        ValueAt { member: 0, bytes: offset - size..offset }
    };
    let arguments = operands.iter().zip(&kernel.parameters).map(|(operand, parameter)| {
        let given = match (*operand, parameter.form) {
            (Operand::Value(_), Form::Sampler) => {
                return Ok(Argument::Value(next_value(size_of::<usize>())));
            }
            (Operand::Value(_), Form::Value) => {
                return Ok(Argument::Value(next_value(parameter.data.size().unwrap_or(0))));
            }
            (Operand::Local(element, _), Form::Pointer(Space::Local))
                if element.fits(parameter.data) =>
            {
                return Ok(Argument::Local(next_value(size_of::<usize>())));
            }
            (Operand::Value(_), _) => "a value".into(),
            (Operand::Local(element, _), _) => format!("`__local` memory of {element}"),
            (Operand::Buffer, form) => {
                let (use_index, &(buffer, _)) =
                    uses.next().expect("each buffer argument has a use");
                let BufferRow { name, element, image, .. } = buffers[buffer];
                let fits = match (image, form) {
                    (None, Form::Pointer(space)) => {
                        space != Space::Local && element.fits(parameter.data)
                    }
                    (Some((_, dimensions)), Form::Image) => {
                        let built_in =
                            parameter.type_name.split(' ').find(|word| word.starts_with("image"));
                        let is_image_type =
                            |word: &&str| word.ends_with("_t") && word.get(6..7) == Some("d");
                        built_in
                            .filter(is_image_type)
                            .is_none_or(|word| word == format!("image{dimensions}d_t"))
                    }
                    _ => false,
                };
                match image {
                    _ if fits => return Ok(Argument::Memory { member: 0, use_index }),
                    Some((_, dimensions)) => format!("`{name}`, a {dimensions}D image"),
                    None => format!("`{name}`, a buffer of {element}"),
                }
            }
        };
        let (name, data) = (&kernel.name, parameter.data);
        Err(mismatch(format!(
            "on this device `{name}` takes {parameter} ({data}), but it is given {given}"
        )))
    });
    Ok(Call { arguments: arguments.collect::<Result<_>>()?, kernel })
}
