//! Reads the graph's OpenCL C, and finds kernels in it.

use std::collections::HashMap;
use std::env;
use std::path::PathBuf;

use gpu_graph_core::opencl_c::{self, Constant, Data, Form, Location, Request, Signature, Source};
use syn::Ident;

use super::{Checker, constants, suggest};
use crate::model::{Kernel, Program};
use crate::syntax::{Kernels, Launch, Statement};
use crate::tokens::name_of;

#[derive(Default)]
pub struct Library {
    /// For each name, the programs that have it and its place in each.
    by_name: HashMap<String, Vec<(usize, usize)>>,
    /// By name and number of arguments.
    called: HashMap<(String, usize), Callee>,
    has_unreadable_program: bool,
}

#[derive(Clone)]
pub struct Callee {
    pub kernel: usize,
    /// Missing if only the driver can tell whether the kernel exists.
    pub signature: Option<std::rc::Rc<Signature>>,
}

impl Checker<'_> {
    pub(super) fn read_programs(&mut self) {
        let constants = constants::for_reader(self.graph);
        for statement in &self.graph.body {
            let Statement::Kernels(kernels) = statement else { continue };
            match read(kernels, &constants) {
                Ok(program) => {
                    for (place, kernel) in program.read.kernels.iter().enumerate() {
                        let found = self.library.by_name.entry(kernel.name.clone()).or_default();
                        found.push((self.model.programs.len(), place));
                    }
                    self.model.programs.push(program);
                }
                Err(message) => {
                    self.error(&kernels.source, message);
                    self.library.has_unreadable_program = true;
                }
            }
        }
    }

    pub(super) fn is_kernel(&self, name: &Ident) -> bool {
        self.library.by_name.contains_key(&name_of(name))
    }

    /// Reports why, if there is no such kernel.
    pub(super) fn callee(&mut self, launch: &Launch) -> Option<Callee> {
        let key = (name_of(&launch.kernel), launch.arguments.len());
        if !self.library.called.contains_key(&key) {
            let (kernel, signature) = self.find_kernel(launch)?;
            let callee =
                Callee { kernel: self.model.kernels.len(), signature: signature.map(Into::into) };
            self.model.kernels.push(kernel);
            self.library.called.insert(key.clone(), callee);
        }
        self.library.called.get(&key).cloned()
    }

    fn find_kernel(&mut self, launch: &Launch) -> Option<(Kernel, Option<Signature>)> {
        let (name, count, programs) =
            (name_of(&launch.kernel), launch.arguments.len(), &self.model.programs);
        let mut unsure = programs.iter().enumerate().filter(|(_, program)| !program.read.complete);
        let found = self.library.by_name.get(&name).map_or(&[][..], Vec::as_slice);
        let (span, message) = match (found, unsure.next(), unsure.next()) {
            (&[(program, place)], ..) => {
                let kernel = &programs[program].read.kernels[place];
                if let Some(signature) = kernel.signature_for(count) {
                    let parameters =
                        signature.parameters.iter().map(|p| (p.form, p.data)).collect();
                    return Some((
                        Kernel { program, name, parameters, body: kernel.body.clone() },
                        Some(signature),
                    ));
                }
                if !programs[program].read.complete {
                    return Some((unread(program, name, count), None));
                }
                (launch.parentheses, wrong_count(kernel, count))
            }
            ([], ..) if self.library.has_unreadable_program => return None,
            ([], Some((program, _)), None) => return Some((unread(program, name, count), None)),
            ([], ..) if programs.is_empty() => {
                let help = "say where its source is, with `unsafe kernels \"file.cl\";`";
                (launch.kernel.span(), format!("there is no kernel `{name}`\nhelp: {help}"))
            }
            ([], ..) => {
                let help =
                    suggest(&name, "kernels", self.library.by_name.keys().map(String::as_str));
                (launch.kernel.span(), format!("there is no kernel `{name}`{help}"))
            }
            (several, ..) => {
                let places = several.iter().map(|&(program, place)| {
                    programs[program].read.kernels[place].signatures[0].location.to_string()
                });
                let places = places.collect::<Vec<_>>().join(" and at ");
                let help = format!("rename one, for example with `options \"-D {name}=other\"`");
                (
                    launch.kernel.span(),
                    format!("`{name}` is ambiguous: it is at {places}\nhelp: {help}"),
                )
            }
        };
        self.error_at(span, message);
        None
    }
}

/// A kernel that `new` will look for, and check.
fn unread(program: usize, name: String, arguments: usize) -> Kernel {
    let parameters = vec![(Form::Unknown, Data::Unknown { is_record: false }); arguments];
    Kernel { program, name, parameters, body: Err("could not be read") }
}

pub fn describe(signature: &Signature) -> String {
    format!("{}: {signature}", signature.location)
}

fn wrong_count(kernel: &opencl_c::Kernel, given: usize) -> String {
    let mut counts: Vec<_> = kernel.signatures.iter().map(|s| s.parameters.len()).collect();
    counts.sort_unstable();
    counts.dedup();
    let plural = if counts == [1] { "" } else { "s" };
    let counts = counts.iter().map(usize::to_string).collect::<Vec<_>>().join(" or ");
    let first =
        format!("`{}` takes {counts} argument{plural}, but this call has {given}", kernel.name);
    kernel
        .signatures
        .iter()
        .take(4)
        .fold(first, |message, signature| message + "\nnote: " + &describe(signature))
}

fn read(kernels: &Kernels, constants: &[Constant]) -> Result<Program, String> {
    let root = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let expand = |text: String| match env::var("OUT_DIR") {
        Ok(folder) => Ok(text.replace("$OUT_DIR", &folder)),
        Err(_) if text.contains("$OUT_DIR") => {
            Err("`$OUT_DIR` is only set for a crate with a build script")
        }
        Err(_) => Ok(text),
    };
    let options = expand(kernels.options.as_ref().map(syn::LitStr::value).unwrap_or_default())?;
    let (text, span) = (kernels.source.value(), kernels.source.span());
    let start = Location { file: span.file(), line: span.start().line as u32 };
    let path;
    let (name, source) = if kernels.is_inline {
        (format!("the kernels at {start}"), Source::Inline(&text, &start))
    } else {
        path = PathBuf::from(expand(text.replace('\\', "/"))?);
        (text.clone(), Source::File(&path))
    };
    let read = opencl_c::read(&Request { source, root: &root, options: &options, constants });
    Ok(Program { name, read: read.map_err(|error| error.to_string())? })
}
