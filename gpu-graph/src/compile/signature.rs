//! Settles, with the device's help, what the macro could not know about a kernel's parameters.

use std::collections::HashMap;
use std::sync::Arc;

use gpu_graph_core::opencl_c::{Data, Form, Number, Scalar, is_built_in_function};
use gpu_graph_core::wrapping::{Surround, guarded_name};
use smallvec::smallvec;

use super::Parameter;
use crate::build::Source;
use crate::device::{
    Action, Binding, Cell, Declared, Device, Kernel, KernelArgument, KernelLaunch, LaunchVariant,
    Layout, Program, QueueClass, Transfer, WorkSize,
};
use crate::{Error, ErrorKind, Result};

/// The kernels of one program, and the types that had to be measured on the device.
#[derive(Clone, Debug)]
pub struct Signatures {
    source: Arc<Source>,
    measured: HashMap<String, Data>,
}

/// A parameter as the reader found it: what holds on every device.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Expected<S = &'static str> {
    /// This and the type's name are empty where they depend on the device.
    pub name: S,
    pub type_name: S,
    pub form: Form,
    pub data: Data,
}

fn mismatch(message: String) -> Error {
    Error::new(ErrorKind::Build, message)
}

impl Signatures {
    pub fn new(source: Arc<Source>) -> Self {
        Self { source, measured: HashMap::new() }
    }

    /// The kernel `name` of a program, or its guarded wrapper, with the kernel's own parameters.
    pub fn kernel(
        &mut self,
        program: &Program,
        name: &str,
        is_guarded: bool,
        expected: &[Expected<&str>],
    ) -> Result<(Kernel, Vec<Parameter>)> {
        let workshop = self.source.workshop.clone();
        let (device, entry) =
            (workshop.device(), if is_guarded { guarded_name(name) } else { name.into() });
        let built = device.kernel(program, &entry)?.ok_or_else(|| self.missing(name))?;
        let (declared, count) =
            (device.parameters(&built)?, built.parameter_count - usize::from(is_guarded));
        if count != expected.len() {
            let theirs = declared.map_or(format!("has {count}"), |all| {
                let all: Vec<_> =
                    all[..count].iter().map(|p| format!("{} {}", p.type_name, p.name)).collect();
                format!("is `{name}({})`", all.join(", "))
            });
            let count = expected.len();
            return Err(mismatch(format!(
                "the call has {count} arguments, but on this device the kernel {theirs}"
            )));
        }
        let mut declared = declared.into_iter().flatten();
        let parameters = expected.iter().map(|expected| {
            let mut declared = declared.next().map_or_else(|| expected.as_declared(name), Ok)?;
            if is_guarded {
                declared.name = expected.name.into();
            }
            self.settle(device, declared, expected)
        });
        Ok((built, parameters.collect::<Result<_>>()?))
    }

    pub fn missing(&self, name: &str) -> Error {
        let cause = match is_built_in_function(name) {
            true => {
                ", because a built-in function has that name and the driver renames it; rename the kernel"
            }
            false => "",
        };
        mismatch(format!("on this device, {} has no kernel `{name}`{cause}", self.source.text.name))
    }

    fn settle(
        &mut self,
        device: &dyn Device,
        declared: Declared,
        expected: &Expected<&str>,
    ) -> Result<Parameter> {
        let Declared { name, type_name, space, is_image } = declared;
        let form = match space {
            _ if is_image => Form::Image,
            _ if expected.form == Form::Sampler || type_name == "sampler_t" => Form::Sampler,
            Some(space) => Form::Pointer(space),
            None => Form::Value,
        };
        let target = type_name.trim_end_matches(['*', ' ']);
        let data = match (Number::named(target), expected.data) {
            _ if matches!(form, Form::Image | Form::Sampler) || target == "void" => Data::Any,
            (Some(number), _) => Data::Number(number),
            (None, Data::Unknown { is_record }) => match self.measure(device, target, is_record) {
                // A pointer's target may be incomplete; a value's size must be known.
                Err(error) if form != Form::Value && error.kind() == ErrorKind::Build => Data::Any,
                measured => measured?,
            },
            (None, data) => data,
        };
        Ok(Parameter { name, type_name, form, data, may_load: true })
    }

    /// Drivers name a typedef without resolving it, so a small kernel looks at it instead.
    fn measure(&mut self, device: &dyn Device, type_name: &str, is_record: bool) -> Result<Data> {
        if let Some(&data) = self.measured.get(type_name) {
            return Ok(data);
        }
        let program = |facts: &str| {
            let kernel = format!(
                "__kernel void gpu_graph_probe(__global uint *out) {{\n\
                 typedef {type_name} T; out[0] = sizeof(T); {facts} }}\n"
            );
            self.source.build(&Surround { before: String::new(), after: kernel })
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
        let [size, lanes, is_float, is_signed] = run_probe(device, &built?)?.map(|n| n as usize);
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

impl Expected<&str> {
    /// Stands in for the device's account, where it gives none.
    fn as_declared(&self, kernel: &str) -> Result<Declared> {
        let is_measurable =
            !self.type_name.is_empty() || !matches!(self.data, Data::Unknown { .. });
        if self.form == Form::Unknown || !is_measurable {
            return Err(mismatch(format!(
                "the parameters of `{kernel}` depend on the device, and its driver does not \
                 describe them; settle the conditions around them with `options` or a `const`"
            )));
        }
        let space = if let Form::Pointer(space) = self.form { Some(space) } else { None };
        let type_name = format!("{}{}", self.type_name, if space.is_some() { "*" } else { "" });
        Ok(Declared {
            name: self.name.into(),
            type_name,
            space,
            is_image: self.form == Form::Image,
        })
    }
}

fn run_probe(device: &dyn Device, program: &Program) -> Result<[u32; 4]> {
    const BYTES: usize = size_of::<[u32; 4]>();
    let missing = || mismatch("the driver dropped a kernel that it built".into());
    let kernel = Arc::new(device.kernel(program, "gpu_graph_probe")?.ok_or_else(missing)?);
    let queue = device.create_queue(QueueClass::default())?;
    let memory = device.allocate(Layout { image: None, bytes: BYTES }, &queue)?;
    // SAFETY: the kernel writes at most the four numbers that the buffer holds, and `facts` outlives
    // the download.
    let submit =
        |action, row: &[_]| unsafe { device.submit_one(action, row, Some(&memory), &queue) };
    let (out, mut row) = (Binding::new(0), [0; size_of::<WorkSize>()]);
    Cell::FIRST.set(&mut row, WorkSize { global: [1; 3], dimensions: 1, ..WorkSize::default() });
    let variants =
        smallvec![LaunchVariant { kernel, arguments: [KernelArgument::Memory(out)].into() }];
    submit(Action::Launch(KernelLaunch { variants, size: Cell::FIRST, fused_stages: 0 }), &row)?;

    // If the wait fails, the download may still come, so its memory must then stay for good.
    let mut facts = std::mem::ManuallyDrop::new(Box::new([0; 4]));
    let transfer = Transfer::new(facts.as_mut_ptr().cast(), 0, BYTES);
    submit(Action::Download(out, Cell::FIRST), &transfer.into_row())?;
    device.finish(&queue)?;
    Ok(*std::mem::ManuallyDrop::into_inner(facts))
}
