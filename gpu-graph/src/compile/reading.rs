//! Reads source that is only known at run time, as the macro reads all other.

use std::path::Path;

use gpu_graph_core::opencl_c::{
    self, Constant, Data, Form, Location, Signature, original_location,
};
use gpu_graph_core::wrapping;

use super::program::Request;
use super::signature::Expected;
use crate::build::ProgramText;
use crate::{Error, ErrorKind, Result};

const UNREAD: &str = "could not be read";

/// All that the macro's tables would say about a program.
#[derive(Debug)]
pub struct Reading {
    text: ProgramText<String>,
    /// The constants, as `#define`s.
    pub prelude: String,
    pub kernels: Vec<opencl_c::Kernel>,
    /// If not, the driver may find other kernels and other signatures than those.
    pub is_complete: bool,
}

impl Reading {
    /// `name` stands for a file's in messages. `defines` are macros with their spellings, which the
    /// source must not define itself. It reads the headers that the source includes, from the
    /// working directory and from the folders of `-I`.
    pub fn new(
        name: &str,
        source: &str,
        options: &str,
        defines: &[(&str, String)],
    ) -> Result<Self> {
        Self::read(name, source, options, defines).map_err(|error| unreadable(name, &error))
    }

    /// The same for a text that the macro has embedded. An error names the line that it came from.
    pub fn of_embedded(
        name: &str,
        text: &str,
        options: &str,
        defines: &[(&str, String)],
    ) -> Result<Self> {
        Self::read(name, text, options, defines).map_err(|mut error| {
            let within = error.location.as_ref().filter(|at| at.file == name);
            error.location =
                within.and_then(|at| original_location(text, at.line)).or(error.location);
            unreadable(name, &error)
        })
    }

    fn read(
        name: &str,
        source: &str,
        options: &str,
        defines: &[(&str, String)],
    ) -> Result<Self, opencl_c::Error> {
        // Whether one is an integer only matters while its value is unknown.
        let constants = defines.iter().map(|(name, value)| Constant {
            name: (*name).into(),
            value: Some(value.clone()),
            is_integer: false,
        });
        let constants: Vec<_> = constants.collect();
        let start = Location { file: name.into(), line: 1 };
        let (source, root) = (opencl_c::Source::Inline(source, &start), Path::new(""));
        let request = opencl_c::Request { source, root, options, constants: &constants };
        let read = opencl_c::read(&request)?;
        let wrappable = read.outlines().map(|(name, _)| name).collect::<Vec<_>>().join(" ");
        let guards = wrapping::guarded(read.outlines());
        let opencl_c::Program { text, options, kernels, complete, has_state, .. } = read;
        Ok(Self {
            text: ProgramText { name: name.into(), text, options, guards, wrappable, has_state },
            prelude: defines.iter().map(|(name, it)| format!("#define {name} {it}\n")).collect(),
            kernels,
            is_complete: complete,
        })
    }

    pub fn text(&self) -> ProgramText<&str> {
        self.text.map(String::as_str)
    }

    pub fn kernel(&self, name: &str) -> Option<&opencl_c::Kernel> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }

    /// What a call with this many arguments is checked against, if the reader has found that.
    pub fn signature(&self, name: &str, arguments: usize) -> Option<Signature> {
        self.kernel(name)?.signature_for(arguments)
    }

    /// Hands `build` the request for a kernel that is called with this many arguments. Without a
    /// [signature](Self::signature), it leaves everything to the driver.
    pub fn request<T>(
        &self,
        name: &str,
        arguments: usize,
        has_distinct_buffers: bool,
        build: impl FnOnce(Request) -> T,
    ) -> T {
        let signature = self.signature(name, arguments);
        let (parameters, body, outline) = match (self.kernel(name), &signature) {
            (Some(kernel), Some(signature)) => (
                signature.parameters.iter().map(expected).collect(),
                kernel.body.as_ref().map_err(|&reason| reason),
                kernel.outline.as_ref().map_err(|&reason| reason),
            ),
            _ => (vec![UNKNOWN; arguments], Err(UNREAD), Err(UNREAD)),
        };
        let (program, prelude, parameters) = (&self.text(), &*self.prelude, &*parameters);
        build(Request { program, prelude, name, parameters, body, outline, has_distinct_buffers })
    }
}

fn unreadable(name: &str, error: &opencl_c::Error) -> Error {
    Error::new(ErrorKind::Build, format!("could not read {name}: {error}"))
}

const UNKNOWN: Expected = Expected {
    name: "",
    type_name: "",
    form: Form::Unknown,
    data: Data::Unknown { is_record: false },
};

fn expected(parameter: &opencl_c::Parameter) -> Expected<&str> {
    let opencl_c::Parameter { name, type_name, form, data, .. } = parameter;
    Expected { name, type_name, form: *form, data: *data }
}
