//! Builds the kernels that one `new` needs, behind guards where that is allowed.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use gpu_graph_core::fusion::StaticBody;
use gpu_graph_core::wrapping::{Sight, StaticOutline, Surround};

use super::signature::{Expected, Signatures};
use super::{Compiler, Kernel};
use crate::Result;
use crate::build::{Origin, Source};
use crate::device::Program;
use crate::tune::Call;

/// A program as the macro has read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(hidden)]
pub struct Text {
    /// Its file, for messages.
    pub name: &'static str,
    pub text: &'static str,
    pub options: &'static str,
    /// What turns its kernels into guarded wrappers, where they cannot see their groups.
    pub guards: &'static str,
    /// The kernels that a wrapper could call, with blanks between them.
    pub wrappable: &'static str,
    /// Whether it may have variables, so that each `new` needs a copy of its own.
    pub has_state: bool,
}

/// A kernel that some stages call.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub program: &'static Text,
    /// The graph's constants, as `#define`s.
    pub prelude: &'a str,
    pub name: &'static str,
    pub parameters: &'a [Expected],
    pub body: Result<&'static StaticBody, &'static str>,
    pub outline: Result<&'static StaticOutline, &'static str>,
    /// Whether no buffer that they write is also another of their arguments.
    pub has_distinct_buffers: bool,
}

#[derive(Debug)]
pub struct Programs<'a> {
    compiler: &'a Compiler,
    all: HashMap<(&'static Text, String), Builds>,
}

/// Of one program with one set of constants.
#[derive(Debug)]
struct Builds {
    source: Arc<Source>,
    for_fusion: Arc<super::Source>,
    signatures: Signatures,
    made: HashMap<Form, Program>,
    /// A phrase about each of its kernels, if they must run as they are written.
    obstacle: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Form {
    AsWritten,
    Guarded { restricts: bool },
}

impl<'a> Programs<'a> {
    pub fn new(compiler: &'a Compiler) -> Self {
        Self { compiler, all: HashMap::new() }
    }

    pub fn kernel(&mut self, request: Request) -> Result<Kernel> {
        let (compiler, Request { program: text, name, body, .. }) = (self.compiler, request);
        let builds = self.all.entry((text, request.prelude.into()));
        let builds = builds.or_insert_with(|| Builds::new(compiler, text, request.prelude));
        let is_blind = request.outline.is_ok_and(|outline| outline.conduct.sight == Sight::Blind);
        let (program, form) = builds.program(text, request.has_distinct_buffers || !is_blind)?;
        let is_guarded = is_blind && form != Form::AsWritten;
        let mut found = builds.signatures.kernel(&program, name, is_guarded, request.parameters);
        if found.is_err() && program.is_loaded {
            let program = builds.source.build(&form.surround(text), Origin::Compiler)?;
            found = builds.signatures.kernel(&program, name, is_guarded, request.parameters);
            builds.made.insert(form, program);
        }
        let (mut built, parameters) = found?;
        let outline = builds.obstacle.map_or(request.outline, Err);
        if let Ok(outline) = outline {
            let call = Call {
                has_distinct_buffers: request.has_distinct_buffers,
                may_merge: compiler.merges(),
            };
            let names = parameters.iter().map(|parameter| parameter.name.clone()).collect();
            built = compiler.tuners.tuned(&builds.source, (name, outline), names, built, call);
        }
        let (source, untuned_because) =
            (builds.for_fusion.clone(), outline.err().unwrap_or_default());
        Ok(Kernel {
            name: name.into(),
            built: Arc::new(built),
            parameters,
            source,
            body,
            untuned_because,
        })
    }
}

impl Builds {
    fn new(compiler: &Compiler, program: &Text, prelude: &str) -> Self {
        let Text { name, text, options, wrappable, .. } = *program;
        let for_fusion = Arc::new(super::Source { name, prelude: prelude.into(), text, options });
        let (text, workshop) = ([prelude, text].concat(), compiler.workshop.clone());
        let source = Arc::new(Source { name, text, options, wrappable, workshop });
        let obstacle = match (compiler.optimizes, program.has_state) {
            (false, _) => Some("is in a context that does not optimise"),
            (_, true) => Some(
                "is in a program that may have variables, of which a second build would have its own",
            ),
            _ => None,
        };
        Self {
            signatures: Signatures::new(source.clone()),
            source,
            for_fusion,
            made: HashMap::new(),
            obstacle,
        }
    }

    /// The guards only take the place of kernels, so they add no build, and little time to this one.
    fn program(&mut self, text: &Text, restricts: bool) -> Result<(Program, Form)> {
        if self.obstacle.is_none() && !text.guards.is_empty() {
            match self.build(text, Form::Guarded { restricts }) {
                Ok(built) => return Ok(built),
                Err(error) => {
                    tracing::debug!(%error, "wrappers did not build, so kernels run as they are written")
                }
            }
            self.obstacle = Some("is in a program whose wrappers this driver did not build");
        }
        self.build(text, Form::AsWritten)
    }

    fn build(&mut self, text: &Text, form: Form) -> Result<(Program, Form)> {
        let origin = if text.has_state { Origin::NotShared } else { Origin::Anywhere };
        let program = match self.made.entry(form) {
            Entry::Occupied(made) => made.into_mut(),
            Entry::Vacant(place) => place.insert(self.source.build(&form.surround(text), origin)?),
        };
        Ok((program.clone(), form))
    }
}

impl Form {
    fn surround(self, text: &Text) -> Surround {
        match self {
            Self::AsWritten => Surround::default(),
            Self::Guarded { restricts } => Surround::guarding(text.guards, restricts),
        }
    }
}
