//! The graph's programs, and the kernel that each call means.

use std::collections::HashMap;
use std::rc::Rc;

use gpu_graph_core::opencl_c::{self, BufferEffect, Data, Form, Signature, Space};
use proc_macro2::Span;
use syn::Ident;
use typed_index_collections::TiVec;

use super::constants::Macros;
use super::diagnostics::{Diagnostics, suggest};
use super::leeway::Leeway;
use super::programs;
use crate::model::{Guard, Kernel, KernelId, KernelParameter, Program, ProgramId, Reliance};
use crate::syntax::{Argument, Graph, Kernels, Launch, Rust, Stage, StageKind};
use crate::tokens::name_of;

pub struct Catalogue<'a> {
    graph: &'a Graph,
    programs: TiVec<ProgramId, Program>,
    statements: TiVec<ProgramId, &'a Kernels>,
    /// Only those that are called.
    kernels: TiVec<KernelId, Kernel>,
    /// For each name, the programs that have it and its place in each.
    by_name: HashMap<String, Vec<(ProgramId, usize)>>,
    /// By program, name and number of arguments, and what the call relies on.
    rows: HashMap<(ProgramId, String, usize, Vec<Reliance>), KernelId>,
    leeway: Leeway<'a>,
}

pub struct Callee {
    pub kernel: KernelId,
    /// Missing if only the driver can tell whether the kernel exists.
    pub signature: Option<Rc<Signature>>,
}

/// Why a call has no kernel. It is empty if an earlier error may be the cause.
type Refusal = Option<(Span, String)>;

impl<'a> Catalogue<'a> {
    pub fn read(graph: &'a Graph, diagnostics: &mut Diagnostics) -> Self {
        let (programs, statements, kernels, by_name, rows) = Default::default();
        let (leeway, macros) = (Leeway::new(graph), Macros::known(graph));
        let mut catalogue = Self { graph, programs, statements, kernels, by_name, rows, leeway };
        for kernels in graph.programs() {
            if let Some(name) = kernels.name.as_ref().filter(|it| catalogue.named(it).is_some()) {
                diagnostics.error(name, format!("another program is called `{name}` already"));
            }
            match programs::read(kernels, &macros) {
                Ok(program) => catalogue.add(kernels, program),
                Err(message) => diagnostics.error(&kernels.origin.text().literal, message),
            }
        }
        catalogue
    }

    fn add(&mut self, statement: &'a Kernels, program: Program) {
        let id = self.programs.push_and_get_key(program);
        self.statements.push(statement);
        for (place, kernel) in self.programs[id].read.kernels.iter().enumerate() {
            self.by_name.entry(kernel.name.clone()).or_default().push((id, place));
        }
    }

    pub fn has(&self, kernel: &Ident) -> bool {
        self.by_name.contains_key(&name_of(kernel))
    }

    fn named(&self, name: &Ident) -> Option<ProgramId> {
        self.statements.position(|statement| statement.name.as_ref() == Some(name))
    }

    /// `a::b[i](x);` is plain Rust where the graph has neither such a program nor such a kernel.
    pub fn as_rust(&self, stage: &'a Stage) -> Option<&'a Rust> {
        let StageKind::Kernel(launch) = &stage.work else { return None };
        let has_program = self.graph.programs().any(|kernels| kernels.name == launch.program);
        launch.as_rust.as_ref().filter(|_| !has_program && !self.has(&launch.kernel))
    }

    pub fn enter_block(&mut self, guard: &Guard) {
        self.leeway.enter_block(guard);
    }

    pub fn leave_block(&mut self) {
        self.leeway.leave_block();
    }

    /// Reports why, if there is no such kernel.
    pub fn callee(&mut self, launch: &Launch, diagnostics: &mut Diagnostics) -> Option<Callee> {
        let found = self.find(launch).map_err(|refusal| {
            refusal.into_iter().for_each(|(span, message)| diagnostics.error_at(span, message));
        });
        let ((program, signature), count) = (found.ok()?, launch.arguments.len());
        let reliances = match self.statements[program].is_late() {
            true => reliances(launch, signature.as_ref()),
            false => Vec::new(),
        };
        let key = (program, name_of(&launch.kernel), count, reliances);
        let kernel = *self.rows.entry(key).or_insert_with_key(|(_, name, _, reliances)| {
            let row = row(program, &self.programs[program], name, count);
            self.kernels.push_and_get_key(Kernel { reliances: reliances.clone(), ..row })
        });
        Some(Callee { kernel, signature: signature.map(Rc::new) })
    }

    pub fn finish(self) -> (TiVec<ProgramId, Program>, TiVec<KernelId, Kernel>) {
        (self.programs, self.kernels)
    }

    /// The call's program, and the signature that it is checked against.
    fn find(&mut self, launch: &Launch) -> Result<(ProgramId, Option<Signature>), Refusal> {
        let (name, count) = (name_of(&launch.kernel), launch.arguments.len());
        let searched = self.searched(launch)?;
        let mut found = self.by_name.get(&name).cloned().unwrap_or_default();
        found.retain(|(program, _)| searched.contains(program));
        match found[..] {
            [] => self.find_unseen(launch, &searched),
            [(program, place)] => {
                let read = &self.programs[program].read;
                let actual = read.kernels[place].signature_for(count);
                match self.leeway.signature(self.statements[program], &name, count, actual) {
                    None if read.complete => {
                        Err(Some((launch.parentheses, wrong_count(&read.kernels[place], count))))
                    }
                    signature => Ok((program, signature)),
                }
            }
            _ => Err(Some((launch.kernel.span(), self.ambiguity(&name, &found)))),
        }
    }

    /// The program that the call names, or else all.
    fn searched(&self, launch: &Launch) -> Result<Vec<ProgramId>, Refusal> {
        let Some(name) = &launch.program else { return Ok(self.programs.keys().collect()) };
        let names = self.graph.programs().filter_map(|kernels| kernels.name.as_ref());
        let names: Vec<_> = names.map(name_of).collect();
        self.named(name).map(|program| vec![program]).ok_or_else(|| {
            let help = match &names[..] {
                [] => format!("\nhelp: name one, as in `unsafe kernels \"file.cl\" as {name};`"),
                names => suggest(&name_of(name), "programs", names.iter().map(String::as_str)),
            };
            let is_unreadable = names.contains(&name_of(name));
            (!is_unreadable).then(|| (name.span(), format!("there is no program `{name}`{help}")))
        })
    }

    /// For a kernel that the reader has not found.
    fn find_unseen(
        &mut self,
        launch: &Launch,
        searched: &[ProgramId],
    ) -> Result<(ProgramId, Option<Signature>), Refusal> {
        let (name, count) = (name_of(&launch.kernel), launch.arguments.len());
        for &program in searched {
            let guarded = self.leeway.signature(self.statements[program], &name, count, None);
            if guarded.is_some() {
                return Ok((program, guarded));
            }
        }
        if launch.program.is_none() && self.programs.len() < self.graph.programs().count() {
            return Err(None);
        }
        let mut unsure = searched.iter().filter(|&&program| !self.programs[program].read.complete);
        if let (Some(&program), None) = (unsure.next(), unsure.next()) {
            return Ok((program, None));
        }
        let kernels = searched.iter().flat_map(|&program| &self.programs[program].read.kernels);
        let mut help = suggest(&name, "kernels", kernels.map(|kernel| kernel.name.as_str()));
        if searched.is_empty() {
            help += "\nhelp: say where its source is, with `unsafe kernels \"file.cl\";`";
        } else if searched.iter().any(|&it| self.statements[it].late_source().is_some()) {
            help += "\nhelp: if the source has it, add its prototype to `declares`";
        }
        let place = launch.program.as_ref().map(|it| format!(" in `{it}`")).unwrap_or_default();
        Err(Some((launch.kernel.span(), format!("there is no kernel `{name}`{place}{help}"))))
    }

    fn ambiguity(&self, name: &str, found: &[(ProgramId, usize)]) -> String {
        let places = found.iter().map(|&(program, place)| {
            self.programs[program].read.kernels[place].signatures[0].location.to_string()
        });
        let places = places.collect::<Vec<_>>().join(" and at ");
        let programs = found.iter().filter_map(|&(it, _)| self.statements[it].name.as_ref());
        let calls: Vec<_> = programs.map(|program| format!("`{program}::{name}`")).collect();
        let help = match calls.len() {
            all if all == found.len() => format!("call {}", calls.join(" or ")),
            _ => format!(
                "name each program, as in `unsafe kernels .. as first;`, and call `first::{name}`"
            ),
        };
        format!("`{name}` is ambiguous: it is at {places}\nhelp: {help}")
    }
}

/// What `new` builds: the kernel as it is with the constants' own values.
fn row(id: ProgramId, program: &Program, name: &str, arguments: usize) -> Kernel {
    let kernel = program.read.kernels.iter().find(|kernel| kernel.name == name);
    match kernel.and_then(|kernel| Some((kernel, kernel.signature_for(arguments)?))) {
        Some((kernel, signature)) => Kernel {
            program: id,
            name: name.into(),
            parameters: signature.parameters.iter().map(parameter).collect(),
            body: kernel.body.clone(),
            outline: kernel.outline.clone(),
            reliances: Vec::new(),
        },
        None => unread(id, name.into(), arguments),
    }
}

fn reliances(launch: &Launch, signature: Option<&Signature>) -> Vec<Reliance> {
    let each = launch.arguments.iter().enumerate().map(|(position, argument)| {
        let is_read = signature.map(|it| &it.parameters[position]).is_some_and(|parameter| {
            matches!(parameter.form, Form::Pointer(Space::Global | Space::Constant) | Form::Image)
                && parameter.access == BufferEffect::Reads
        });
        // A `const` in a prototype binds the source, whatever one call says.
        let is_declared = signature.is_some_and(|signature| signature.is_prototype);
        match borrow(argument) {
            Some(false) => Reliance::Promise,
            Some(true) if !is_declared => Reliance::Nothing,
            _ if is_read => Reliance::Proof,
            _ => Reliance::Nothing,
        }
    });
    each.collect()
}

/// Whether it is passed with `&mut`, if it has `&` at all.
fn borrow(argument: &Argument) -> Option<bool> {
    if let Argument::Other(part) = argument { part.borrow } else { None }
}

fn parameter(read: &opencl_c::Parameter) -> KernelParameter {
    let opencl_c::Parameter { name, type_name, form, data, .. } = read.clone();
    KernelParameter { name, type_name, form, data }
}

/// A kernel that `new` will look for, and check.
fn unread(program: ProgramId, name: String, arguments: usize) -> Kernel {
    let (form, data) = (Form::Unknown, Data::Unknown { is_record: false });
    let unknown = KernelParameter { name: String::new(), type_name: String::new(), form, data };
    let parameters = vec![unknown; arguments];
    Kernel {
        program,
        name,
        parameters,
        body: Err("could not be read"),
        outline: Err("could not be read"),
        reliances: Vec::new(),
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
    // Signatures that differ only in what the body does read alike.
    let mut notes: Vec<_> = kernel.signatures.iter().map(describe).collect();
    notes.dedup();
    notes.iter().take(4).fold(first, |message, note| message + "\nnote: " + note)
}
