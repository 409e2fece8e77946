//! What a program is built from.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use gpu_graph_core::wrapping::Surround;

use super::{Key, Supplier, Workshop};
use crate::Result;
use crate::device::Program;

/// A program as the reader has left it. The macro's tables have theirs as static strings.
#[derive(Clone, Copy, Debug, Default)]
#[doc(hidden)]
pub struct ProgramText<S = &'static str> {
    /// Its file, for messages.
    pub name: S,
    pub text: S,
    pub options: S,
    /// What turns its kernels into guarded wrappers, where they cannot see their groups.
    pub guards: S,
    /// The kernels that a wrapper could call, with blanks between them.
    pub wrappable: S,
    /// Whether it may have variables, so that each `new` needs a copy of its own.
    pub has_state: bool,
}

impl<S> ProgramText<S> {
    pub(crate) fn map<'a, T>(&'a self, convert: impl Fn(&'a S) -> T) -> ProgramText<T> {
        let Self { name, text, options, guards, wrappable, has_state } = self;
        let [name, text, options, guards, wrappable] =
            [name, text, options, guards, wrappable].map(convert);
        ProgramText { name, text, options, guards, wrappable, has_state: *has_state }
    }
}

/// A program with a graph's constants, for one device.
pub struct Source {
    pub text: ProgramText<String>,
    /// The constants, as `#define`s.
    pub prelude: String,
    pub workshop: Arc<Workshop>,
    pub key: Key,
}

impl Source {
    pub fn new(text: ProgramText<&str>, prelude: String, workshop: Arc<Workshop>) -> Self {
        // Two graphs may have read one text differently, if only one knew its constants.
        let parts = [text.options, &prelude, text.text, text.guards, text.wrappable];
        let key = parts.into_iter().fold(workshop.key().and([text.has_state.into()]), Key::and);
        Self { text: text.map(|&part| part.into()), prelude, workshop, key }
    }

    pub fn build(&self, surround: &Surround) -> Result<Program> {
        self.build_from(
            surround,
            if self.text.has_state { Supplier::NotShared } else { Supplier::Anywhere },
        )
    }

    pub fn build_from(
        &self,
        Surround { before, after }: &Surround,
        origin: Supplier,
    ) -> Result<Program> {
        // Oclgrind cannot run what inlining makes of a `restrict` parameter.
        let drops_restrict = !before.is_empty() && self.workshop.device().limits().is_simulator;
        let first = if drops_restrict { "#define restrict\n#define __restrict\n" } else { "" };
        let text = [first, before, &self.prelude, &self.text.text, after].concat();
        self.workshop.build(&text, &self.text.options, origin).map_err(|error| {
            error.leads_to(error.kind(), format_args!("could not build {}", self.text.name))
        })
    }
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for Source {}

impl Hash for Source {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.text.name).finish()
    }
}
