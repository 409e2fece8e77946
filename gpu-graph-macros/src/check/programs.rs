//! Reads the program of one `unsafe kernels`, as far as it is there at compile time.

use std::env;
use std::path::PathBuf;

use gpu_graph_core::opencl_c::{self, Location, Request, Source, Unseen};

use super::constants::Macros;
use crate::model::Program;
use crate::syntax::{Kernels, Origin};
use crate::tokens::name_of;

pub fn read(kernels: &Kernels, macros: &Macros) -> Result<Program, String> {
    let root = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let options = kernels.options.as_ref().map(|options| options.literal.value());
    let options = with_out_dir(options.unwrap_or_default())?;
    let (given, path) = (kernels.origin.text(), &mut PathBuf::new());
    let (text, span) = (given.literal.value(), given.literal.span());
    let start = match &given.file {
        Some(file) => Location { file: file.clone(), line: 1 },
        None => Location { file: span.file(), line: span.start().line as u32 },
    };
    let (name, source) = match &kernels.origin {
        Origin::File(_) => {
            *path = with_out_dir(text.replace('\\', "/"))?.into();
            (text.clone(), Source::File(path))
        }
        Origin::Inline(_) => {
            let name = given.file.clone().unwrap_or_else(|| format!("the kernels at {start}"));
            (name, Source::Inline(&text, &start))
        }
        Origin::Runtime { source, .. } => (name_of(source), Source::Inline(&text, &start)),
    };
    let unseen = Unseen {
        optional_constants: &macros.optional,
        options: kernels.late_options.is_some(),
        bodies: kernels.late_source().is_some(),
    };
    let request = Request { source, root: &root, options: &options, constants: &macros.all };
    let mut read = opencl_c::read_in_part(&request, unseen).map_err(|error| error.to_string())?;
    // The prototypes are not built, and the real source still needs all the options.
    if unseen.bodies {
        (read.text, read.options) = (String::new(), options);
    }
    Ok(Program { name, read })
}

fn with_out_dir(text: String) -> Result<String, &'static str> {
    match env::var("OUT_DIR") {
        Ok(folder) => Ok(text.replace("$OUT_DIR", &folder)),
        Err(_) if text.contains("$OUT_DIR") => {
            Err("`$OUT_DIR` is only set for a crate with a build script")
        }
        Err(_) => Ok(text),
    }
}
