//! Builds the kernels that one `new` needs, behind guards where that is allowed.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use gpu_graph_core::fusion::StaticBody;
use gpu_graph_core::wrapping::{Outline, Sight, Surround};

use super::signature::{Expected, Signatures};
use super::{Compiler, Kernel, Parameter};
use crate::Result;
use crate::build::{Key, ProgramText, Source, Supplier};
use crate::device::{self, Program};
use crate::tune::{Usage, Wrappable};

/// A kernel that some stages call.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub program: &'static ProgramText,
    /// The graph's constants, as `#define`s.
    pub prelude: &'a str,
    pub name: &'static str,
    pub parameters: &'a [Expected],
    pub body: Result<&'static StaticBody, &'static str>,
    pub outline: Result<&'static Outline, &'static str>,
    /// Whether no buffer that they write is also another of their arguments.
    pub has_distinct_buffers: bool,
}

#[derive(Debug)]
pub struct Programs<'a> {
    compiler: &'a Compiler,
    all: HashMap<Key, Builds>,
}

/// Of one program with one set of constants.
#[derive(Debug)]
struct Builds {
    source: Arc<Source>,
    signatures: Signatures,
    made: HashMap<Wrapping, Program>,
    /// A phrase about each of its kernels, if they must run as they are written.
    obstacle: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Wrapping {
    AsWritten,
    Guarded { restricts: bool },
}

impl<'a> Programs<'a> {
    pub fn new(compiler: &'a Compiler) -> Self {
        Self { compiler, all: HashMap::new() }
    }

    pub fn kernel(&mut self, request: Request) -> Result<Kernel> {
        let (compiler, Request { name, body, has_distinct_buffers, .. }) = (self.compiler, request);
        let source =
            Source::new(*request.program, request.prelude.into(), compiler.workshop.clone());
        let builds =
            self.all.entry(source.key).or_insert_with(|| Builds::new(source, compiler.optimizes));
        let is_blind = request.outline.is_ok_and(|outline| outline.conduct.sight == Sight::Blind);
        let (mut built, parameters) = builds.kernel(&request, is_blind)?;
        let (source, outline) =
            (builds.source.clone(), builds.obstacle.map_or(request.outline, Err));
        let is_restricted = has_distinct_buffers && outline.is_ok_and(Outline::restricts_all);
        if let Ok(outline) = outline {
            let usage = Usage { has_distinct_buffers, may_merge: compiler.merges() };
            let parameter_names =
                parameters.iter().map(|parameter| parameter.name.clone()).collect();
            let (name, outline, generated) = (name.into(), outline.clone(), String::new());
            let wrappable =
                Wrappable { name, parameter_names, outline, source: source.clone(), generated };
            built = compiler.tuners.tuned(wrappable, built, usage);
        }
        Ok(Kernel {
            name: name.into(),
            built: Arc::new(built),
            parameters,
            source,
            body,
            outline,
            is_restricted,
        })
    }
}

impl Builds {
    fn new(source: Source, optimizes: bool) -> Self {
        let obstacle = match (optimizes, source.text.has_state) {
            (false, _) => Some("is in a context that does not optimise"),
            (_, true) => Some(
                "is in a program that may have variables, of which a second build would have its own",
            ),
            _ => None,
        };
        let source = Arc::new(source);
        Self { signatures: Signatures::new(source.clone()), source, made: HashMap::new(), obstacle }
    }

    /// The guards only take the place of kernels, so they add no build, and little time to this one.
    fn kernel(
        &mut self,
        request: &Request,
        is_blind: bool,
    ) -> Result<(device::Kernel, Vec<Parameter>)> {
        if self.obstacle.is_none() && !self.source.text.guards.is_empty() {
            let restricts = request.has_distinct_buffers || !is_blind;
            match self.kernel_in(Wrapping::Guarded { restricts }, request, is_blind) {
                Ok(found) => return Ok(found),
                Err(error) => {
                    tracing::debug!(%error, "wrappers did not build, so kernels run as they are written")
                }
            }
            self.obstacle = Some("is in a program whose wrappers this driver did not build");
        }
        self.kernel_in(Wrapping::AsWritten, request, false)
    }

    fn kernel_in(
        &mut self,
        wrapping: Wrapping,
        request: &Request,
        is_guarded: bool,
    ) -> Result<(device::Kernel, Vec<Parameter>)> {
        let program = match self.made.entry(wrapping) {
            Entry::Occupied(made) => made.into_mut(),
            Entry::Vacant(place) => {
                place.insert(self.source.build(&wrapping.surround(&self.source))?)
            }
        };
        let mut look_in = |program: &_| {
            self.signatures.kernel(program, request.name, is_guarded, request.parameters)
        };
        look_in(program).or_else(|error| {
            program.is_loaded.then_some(()).ok_or(error)?;
            *program =
                self.source.build_from(&wrapping.surround(&self.source), Supplier::Compiler)?;
            look_in(program)
        })
    }
}

impl Wrapping {
    fn surround(self, source: &Source) -> Surround {
        match self {
            Self::AsWritten => Surround::default(),
            Self::Guarded { restricts } => Surround::guarding(source.text.guards, restricts),
        }
    }
}
