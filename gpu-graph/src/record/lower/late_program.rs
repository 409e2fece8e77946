//! A program whose source or options only `new` has.
//!
//! The macro has checked and ordered the calls by prototypes, or by the text without those options.
//! Here the real text is read, and must bear that out. All else about its kernels comes from this
//! reading, so they are wrapped and fused like any other.

use std::error::Error as _;

use gpu_graph_core::opencl_c::{
    self, BufferEffect, Data, Form, Location, Signature, Space, original_location,
};

use crate::build::ProgramText;
use crate::compile::{Expected, KnownKernel, Programs, Reading};
use crate::record::overlaps::Manner;
use crate::record::{KernelRow, LateText, Reliance, Settings};
use crate::{Error, ErrorKind, Result};

const PROMISE: &str = "pass it with `&` if you know that it is only read";

pub struct LateProgram {
    reading: Reading,
    /// The text that the macro has embedded, unless it only had prototypes.
    embedded: Option<&'static str>,
}

impl LateProgram {
    pub fn read(program: &ProgramText, text: &LateText, settings: &Settings) -> Result<Self> {
        let options = [program.options, text.options.unwrap_or_default()].join(" ");
        let (name, defines) = (program.name, settings.defines());
        let mut reading = match text.source {
            Some(source) => Reading::new(name, source, &options, &defines),
            None => Reading::of_embedded(name, program.text, &options, &defines),
        }?;
        reading.prelude = settings.prelude();
        Ok(Self { reading, embedded: text.source.is_none().then_some(program.text) })
    }

    pub fn kernel(
        &self,
        all: &mut Programs,
        row: &KernelRow,
        manner: &Manner,
    ) -> Result<KnownKernel> {
        let (name, count) = (row.name, row.parameters.len());
        // The driver's own errors come first: a kernel with a typo may look like any mismatch.
        let built = self
            .reading
            .request(name, count, manner.has_distinct_buffers, |it| manner.build(all, it));
        let signature = self.reading.signature(name, count);
        let mut kernel =
            built.map_err(|error| self.explain_absence(row, &error).unwrap_or(error))?;
        let problem = match &signature {
            Some(signature) => self.contradiction(row, signature),
            None => row.reliances.iter().position(|&it| it == Reliance::Proof).map(|position| {
                let parameter = &kernel.parameters[position];
                format!("`{name}` could not be read, so it may write {parameter}; {PROMISE}")
            }),
        };
        if let Some(problem) = problem {
            return Err(Error::new(ErrorKind::Build, problem));
        }
        let read = signature.iter().flat_map(|signature| &signature.parameters);
        kernel
            .parameters
            .iter_mut()
            .zip(read)
            .for_each(|(ours, read)| ours.may_load = read.may_load);
        Ok(kernel)
    }

    /// Better words than the driver's, where the text builds but has no kernel for the call.
    fn explain_absence(&self, row: &KernelRow, error: &Error) -> Option<Error> {
        let (name, count, program) = (row.name, row.parameters.len(), self.reading.text().name);
        // A build that fails has the driver's log as its source.
        let has_built = error.kind() == ErrorKind::Build && error.source().is_none();
        if !has_built || !self.reading.is_complete {
            return None;
        }
        let message = match self.reading.kernel(name) {
            Some(kernel) if kernel.signature_for(count).is_some() => return None,
            Some(kernel) => {
                let first = &kernel.signatures[0];
                let basis = if self.embedded.is_some() { "the call" } else { "its prototype" };
                let (at, has) = (self.locate(&first.location), first.parameters.len());
                format!("{at}: `{first}` has {has} parameters, but {basis} has {count}")
            }
            None => {
                let names = self.reading.kernels.iter().map(|it| format!("`{}`", it.name));
                let names = names.reduce(|all, next| all + ", " + &next);
                format!(
                    "{program} has no kernel `{name}`; it has {}",
                    names.unwrap_or("none".into())
                )
            }
        };
        Some(Error::new(ErrorKind::Build, message))
    }

    /// The first thing that the macro has relied on, and that the real kernel does not keep to.
    fn contradiction(&self, row: &KernelRow, signature: &Signature) -> Option<String> {
        let name = row.name;
        let basis =
            if self.embedded.is_some() { "without these options it" } else { "its prototype" };
        let mut parameters = signature.parameters.iter().zip(row.parameters).zip(row.reliances);
        parameters.find_map(|((real, expected), &reliance)| {
            let declared = &real.declaration;
            if !agrees(real, expected) {
                let at = self.locate(&signature.location);
                let theirs = describe(expected.form, expected.data, expected.type_name);
                let ours = describe(real.form, real.data, &real.type_name);
                return Some(format!(
                    "{at}: `{declared}` of `{name}` is {ours}, but {basis} has {theirs} there"
                ));
            }
            let (at, deed, remedy) = match (&real.access, reliance) {
                (BufferEffect::Writes(at), Reliance::Proof | Reliance::Promise) => {
                    (at, "writes", String::new())
                }
                (BufferEffect::MayWrite(at), Reliance::Proof) => {
                    (at, "may write", format!(", or {PROMISE}"))
                }
                _ => return None,
            };
            let claim = match (reliance, self.embedded) {
                (Reliance::Promise, _) => "the call passes it with `&`; leave that out",
                (_, None) => "its prototype says that it is only read; change the prototype",
                (_, Some(_)) => "it is only read without these options; pass it with `&mut`",
            };
            Some(format!("{}: `{name}` {deed} `{declared}`, but {claim}{remedy}", self.locate(at)))
        })
    }

    fn locate(&self, at: &Location) -> Location {
        let embedded = self.embedded.filter(|_| at.file == self.reading.text().name);
        embedded.and_then(|text| original_location(text, at.line)).unwrap_or_else(|| at.clone())
    }
}

/// What only the device knows is left to the checks that every call gets.
fn agrees(real: &opencl_c::Parameter, expected: &Expected) -> bool {
    let is_buffer = |form| matches!(form, Form::Pointer(Space::Global | Space::Constant));
    let forms = [real.form, expected.form];
    let is_known = real.data.size().is_some() && expected.data.size().is_some();
    (real.form == expected.form
        || forms.contains(&Form::Unknown)
        || forms.into_iter().all(is_buffer))
        && (real.data == expected.data || !is_known)
}

fn describe(form: Form, data: Data, type_name: &str) -> String {
    let data = match data {
        Data::Number(number) => format!("`{number}`"),
        Data::Record(size) => format!("`{type_name}` of {size} bytes"),
        _ => format!("`{type_name}`"),
    };
    match form {
        Form::Pointer(Space::Local) => format!("`__local` memory of {data}"),
        Form::Pointer(_) => format!("a buffer of {data}"),
        Form::Value | Form::Image | Form::Sampler | Form::Unknown => format!("one {data}"),
    }
}
