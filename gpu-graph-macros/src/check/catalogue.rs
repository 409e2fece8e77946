//! Reads the graph's OpenCL C, and finds kernels in it.

use std::collections::HashMap;
use std::env;
use std::path::PathBuf;
use std::rc::Rc;

use gpu_graph_core::opencl_c::{self, Constant, Data, Form, Location, Request, Signature, Source};
use syn::Ident;
use typed_index_collections::TiVec;

use super::constants;
use super::diagnostics::{Diagnostics, suggest};
use crate::model::{Kernel, KernelId, Parameter, Program, ProgramId};
use crate::syntax::{Graph, Kernels, Launch, Statement};
use crate::tokens::name_of;

#[derive(Default)]
pub struct Catalogue {
    programs: TiVec<ProgramId, Program>,
    /// Only those that are called.
    kernels: TiVec<KernelId, Kernel>,
    /// For each name, the programs that have it and its place in each.
    by_name: HashMap<String, Vec<(ProgramId, usize)>>,
    /// By name and number of arguments.
    callees: HashMap<(String, usize), Callee>,
    has_unreadable_program: bool,
}

#[derive(Clone)]
pub struct Callee {
    pub kernel: KernelId,
    /// Missing if only the driver can tell whether the kernel exists.
    pub signature: Option<Rc<Signature>>,
}

impl Catalogue {
    pub fn read(graph: &Graph, diagnostics: &mut Diagnostics) -> Self {
        let (mut catalogue, constants) = (Self::default(), constants::for_reader(graph));
        for statement in &graph.body {
            let Statement::Kernels(kernels) = statement else { continue };
            match read(kernels, &constants) {
                Ok(program) => catalogue.add(program),
                Err(message) => {
                    diagnostics.error(&kernels.source, message);
                    catalogue.has_unreadable_program = true;
                }
            }
        }
        catalogue
    }

    fn add(&mut self, program: Program) {
        let id = self.programs.push_and_get_key(program);
        for (place, kernel) in self.programs[id].read.kernels.iter().enumerate() {
            self.by_name.entry(kernel.name.clone()).or_default().push((id, place));
        }
    }

    pub fn has(&self, kernel: &Ident) -> bool {
        self.by_name.contains_key(&name_of(kernel))
    }

    /// Reports why, if there is no such kernel.
    pub fn callee(&mut self, launch: &Launch, diagnostics: &mut Diagnostics) -> Option<Callee> {
        let key = (name_of(&launch.kernel), launch.arguments.len());
        if !self.callees.contains_key(&key) {
            let (kernel, signature) = self.find(launch, diagnostics)?;
            let kernel = self.kernels.push_and_get_key(kernel);
            self.callees.insert(key.clone(), Callee { kernel, signature: signature.map(Rc::new) });
        }
        self.callees.get(&key).cloned()
    }

    pub fn finish(self) -> (TiVec<ProgramId, Program>, TiVec<KernelId, Kernel>) {
        (self.programs, self.kernels)
    }

    fn find(
        &self,
        launch: &Launch,
        diagnostics: &mut Diagnostics,
    ) -> Option<(Kernel, Option<Signature>)> {
        let (name, count, programs) =
            (name_of(&launch.kernel), launch.arguments.len(), &self.programs);
        let mut unsure = programs.iter_enumerated().filter(|(_, program)| !program.read.complete);
        let found = self.by_name.get(&name).map_or(&[][..], Vec::as_slice);
        let (span, message) = match (found, unsure.next(), unsure.next()) {
            (&[(program, place)], ..) => {
                let kernel = &programs[program].read.kernels[place];
                if let Some(signature) = kernel.signature_for(count) {
                    let parameters = signature.parameters.iter().map(parameter).collect();
                    return Some((
                        Kernel {
                            program,
                            name,
                            parameters,
                            body: kernel.body.clone(),
                            outline: kernel.outline.clone(),
                        },
                        Some(signature),
                    ));
                }
                if !programs[program].read.complete {
                    return Some((unread(program, name, count), None));
                }
                (launch.parentheses, wrong_count(kernel, count))
            }
            ([], ..) if self.has_unreadable_program => return None,
            ([], Some((program, _)), None) => return Some((unread(program, name, count), None)),
            ([], ..) if programs.is_empty() => {
                let help = "say where its source is, with `unsafe kernels \"file.cl\";`";
                (launch.kernel.span(), format!("there is no kernel `{name}`\nhelp: {help}"))
            }
            ([], ..) => {
                let help = suggest(&name, "kernels", self.by_name.keys().map(String::as_str));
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
        diagnostics.error_at(span, message);
        None
    }
}

fn parameter(read: &opencl_c::Parameter) -> Parameter {
    let opencl_c::Parameter { name, type_name, form, data, .. } = read.clone();
    Parameter { name, type_name, form, data }
}

/// A kernel that `new` will look for, and check.
fn unread(program: ProgramId, name: String, arguments: usize) -> Kernel {
    let (form, data) = (Form::Unknown, Data::Unknown { is_record: false });
    let unknown = Parameter { name: String::new(), type_name: String::new(), form, data };
    let parameters = vec![unknown; arguments];
    Kernel {
        program,
        name,
        parameters,
        body: Err("could not be read"),
        outline: Err("could not be read"),
    }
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
