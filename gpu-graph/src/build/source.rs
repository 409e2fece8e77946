//! What a program is built from.

use std::fmt;
use std::sync::Arc;

use gpu_graph_core::wrapping::Surround;

use super::{Key, Origin, Workshop};
use crate::Result;
use crate::device::Program;

pub struct Source {
    /// Its file, for messages.
    pub name: &'static str,
    /// With the graph's constants in front, as `#define`s.
    pub text: String,
    pub options: &'static str,
    /// The kernels that a wrapper could call, with blanks between them.
    pub wrappable: &'static str,
    pub workshop: Arc<Workshop>,
}

impl Source {
    /// For what depends on the program, and on the device.
    pub fn key(&self) -> Key {
        self.workshop.key().and(self.options).and(&self.text)
    }

    pub fn build(&self, Surround { before, after }: &Surround, origin: Origin) -> Result<Program> {
        let text = [before, &self.text, after].map(String::as_str).concat();
        self.workshop.build(&text, self.options, origin).map_err(|error| {
            error.leads_to(error.kind(), format_args!("could not build {}", self.name))
        })
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.name).finish()
    }
}
