//! What the OpenCL C reader makes of valid, unusual and broken sources.

mod accesses;
mod barriers;
mod devices;
mod files;
mod fusion;
mod limits;
mod loads;
mod mutations;
mod outlines;
mod preprocessor;
mod signatures;
mod unseen;

use std::path::Path;

use gpu_graph_core::opencl_c::{
    self, BufferEffect, Constant, Data, Error, Form, Location, Program, Request, Signature, Source,
    Space,
};

fn try_read(source: &str, options: &str, constants: &[Constant]) -> Result<Program, Error> {
    let start = Location { file: "test.cl".into(), line: 1 };
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    opencl_c::read(&Request { source: Source::Inline(source, &start), root, options, constants })
}

fn read(source: &str) -> Program {
    try_read(source, "", &[]).unwrap_or_else(|error| panic!("{error}\nin: {source}"))
}

/// Each kernel as `name(parameters)`, with what holds on every device.
fn summary(program: &Program) -> String {
    let kernels = program.kernels.iter().map(|kernel| {
        let count = kernel.signatures[0].parameters.len();
        describe(&kernel.signature_for(count).unwrap())
    });
    kernels.collect::<Vec<_>>().join(" ")
}

fn describe(signature: &Signature) -> String {
    let parameters = signature.parameters.iter().map(|parameter| {
        let access = match parameter.access {
            BufferEffect::Reads => "reads",
            BufferEffect::MayWrite(_) => "doubt",
            BufferEffect::Writes(_) => "writes",
        };
        let data = match parameter.data {
            Data::Number(number) => number.to_string(),
            Data::Record(size) => format!("{size} bytes"),
            Data::Any => "any".into(),
            Data::Unknown { .. } => "?".into(),
        };
        match parameter.form {
            Form::Value => data,
            Form::Pointer(Space::Local) => format!("local {data}"),
            Form::Pointer(_) => format!("{access} {data}"),
            Form::Image => format!("{access} image"),
            Form::Sampler => "sampler".into(),
            Form::Unknown => "unknown".into(),
        }
    });
    format!("{}({})", signature.name, parameters.collect::<Vec<_>>().join(", "))
}

#[track_caller]
fn assert_reads(source: &str, expected: &str) {
    assert_eq!(summary(&read(source)), expected, "in: {source}");
}
