//! Builds the kernels that one `new` needs, behind guards where that is allowed.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use gpu_graph_core::fusion::Body;
use gpu_graph_core::wrapping::{Outline, Sight, Surround};

use super::signature::{Expected, Signatures};
use super::{Compiler, KnownKernel, Parameter};
use crate::Result;
use crate::build::{Key, ProgramText, Source, Supplier};
use crate::device::{self, Program};
use crate::tune::{Usage, Wrappable};

/// A kernel that some stages call.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub program: &'a ProgramText<&'a str>,
    /// The graph's constants, as `#define`s.
    pub prelude: &'a str,
    pub name: &'a str,
    pub parameters: &'a [Expected<&'a str>],
    pub body: Result<&'a Body, &'static str>,
    pub outline: Result<&'a Outline, &'static str>,
    /// Whether no buffer that they write is also another of their arguments.
    pub has_distinct_buffers: bool,
}

#[derive(Debug)]
pub struct Programs<'a> {
    compiler: &'a Compiler,
    all: HashMap<Key, Builds>,
}

/// Of one program with one set of constants. A clone shares those that are made so far.
#[derive(Clone, Debug)]
pub struct Builds {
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

    pub fn compiler(&self) -> &'a Compiler {
        self.compiler
    }

    pub fn kernel(&mut self, request: Request) -> Result<KnownKernel> {
        let compiler = self.compiler;
        let source =
            Source::new(*request.program, request.prelude.into(), compiler.workshop.clone());
        let builds = self.all.entry(source.key).or_insert_with(|| Builds::new(source, compiler));
        builds.kernel(compiler, request)
    }
}

impl Builds {
    pub fn new(source: Source, compiler: &Compiler) -> Self {
        let obstacle = match (compiler.optimizes, source.text.has_state) {
            (false, _) => Some("is in a context that does not optimise"),
            (_, true) => Some(
                "is in a program that may have variables, of which a second build would have its own",
            ),
            _ => None,
        };
        let source = Arc::new(source);
        Self { signatures: Signatures::new(source.clone()), source, made: HashMap::new(), obstacle }
    }

    /// Makes the build that most requests need, so that a fault in the source shows now.
    pub fn prepare(&mut self) -> Result<()> {
        let has_state = self.source.text.has_state;
        self.with_best(true, |builds, wrapping| {
            // A binary may have to be built again for a later kernel, with other variables then.
            let supplier = if has_state { Supplier::Compiler } else { Supplier::Anywhere };
            let program = builds.source.build_from(&wrapping.surround(&builds.source), supplier)?;
            builds.made.insert(wrapping, program);
            Ok(())
        })
    }

    /// How many parameters a kernel has on this device, for when the reader cannot tell.
    pub fn count_parameters(&mut self, name: &str) -> Result<usize> {
        let program = self.program(Wrapping::AsWritten)?.clone();
        let kernel = self.source.workshop.device().kernel(&program, name)?;
        Ok(kernel.ok_or_else(|| self.signatures.missing(name))?.parameter_count)
    }

    /// The request is for this program.
    pub fn kernel(&mut self, compiler: &Compiler, request: Request) -> Result<KnownKernel> {
        let Request { name, body, has_distinct_buffers, .. } = request;
        let is_blind = request.outline.is_ok_and(|outline| outline.conduct.sight == Sight::Blind);
        let (mut built, parameters) =
            self.with_best(has_distinct_buffers || !is_blind, |builds, wrapping| {
                builds.kernel_in(wrapping, &request, is_blind && wrapping != Wrapping::AsWritten)
            })?;
        let (source, outline) = (self.source.clone(), self.obstacle.map_or(request.outline, Err));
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
        Ok(KnownKernel {
            name: name.into(),
            built: Arc::new(built),
            parameters,
            source,
            body: body.cloned(),
            outline: outline.cloned(),
            is_restricted,
            views: Default::default(),
        })
    }

    /// Tries `attempt` with guards where they are allowed, and then without. The guards only take
    /// the place of kernels, so they add no build, and little time to this one.
    fn with_best<T>(
        &mut self,
        restricts: bool,
        mut attempt: impl FnMut(&mut Self, Wrapping) -> Result<T>,
    ) -> Result<T> {
        if self.obstacle.is_none() && !self.source.text.guards.is_empty() {
            match attempt(self, Wrapping::Guarded { restricts }) {
                Ok(found) => return Ok(found),
                Err(error) => {
                    tracing::debug!(%error, "wrappers did not build, so kernels run as they are written")
                }
            }
            self.obstacle = Some("is in a program whose wrappers this driver did not build");
        }
        attempt(self, Wrapping::AsWritten)
    }

    fn program(&mut self, wrapping: Wrapping) -> Result<&Program> {
        Ok(match self.made.entry(wrapping) {
            Entry::Occupied(made) => made.into_mut(),
            Entry::Vacant(place) => {
                place.insert(self.source.build(&wrapping.surround(&self.source))?)
            }
        })
    }

    fn kernel_in(
        &mut self,
        wrapping: Wrapping,
        request: &Request,
        is_guarded: bool,
    ) -> Result<(device::Kernel, Vec<Parameter>)> {
        let program = self.program(wrapping)?.clone();
        let mut look_in = |program: &_| {
            self.signatures.kernel(program, request.name, is_guarded, request.parameters)
        };
        look_in(&program).or_else(|error| {
            program.is_loaded.then_some(()).ok_or(error)?;
            let rebuilt =
                self.source.build_from(&wrapping.surround(&self.source), Supplier::Compiler)?;
            self.made.insert(wrapping, rebuilt.clone());
            look_in(&rebuilt)
        })
    }
}

impl Wrapping {
    fn surround(self, source: &Source) -> Surround {
        match self {
            Self::AsWritten => Surround::default(),
            Self::Guarded { restricts } => Surround::guarding(&source.text.guards, restricts),
        }
    }
}
