//! Macros that the host may or may not define: optional constants, and those of unseen options.
//!
//! Each becomes a condition when the program first tests it, and so gets a configuration.

use super::super::driver_macros::may_be_on_a_driver;
use super::super::lexer::Token;
use super::Preprocessor;

/// The macro that the embedded text defines if the host has defined `name`.
pub(in super::super) fn given_marker(name: &str) -> String {
    format!("GPU_GRAPH_GIVEN_{name}")
}

fn condition(name: &str) -> String {
    format!("defined({})", given_marker(name))
}

impl Preprocessor<'_, '_> {
    /// Whether the host defines it in this configuration, if the host has that choice.
    pub(super) fn is_given(&mut self, name: &Token) -> Option<bool> {
        // Reserved names tell compilers apart, as `__cplusplus` does.
        let may_be_an_option = self.unseen.options
            && self.is_defined_everywhere(name).is_none()
            && !may_be_on_a_driver(name.text)
            && !name.text.starts_with("__");
        if may_be_an_option { Some(self.settle_given(name)) } else { self.is_optional_given(name) }
    }

    /// The same for optional constants alone.
    pub(super) fn is_optional_given(&mut self, name: &Token) -> Option<bool> {
        let is_open = self.is_optional(name.text) && self.macros.is_defined(name).is_none();
        is_open.then(|| self.settle_given(name))
    }

    pub(super) fn is_optional(&self, name: &str) -> bool {
        self.unseen.optional_constants.iter().any(|optional| optional == name)
    }

    /// Then the program may give it a default.
    pub(super) fn is_assumed_not_given(&self, name: &str) -> bool {
        self.assumptions.truth(&condition(name)) == Some(false)
    }

    fn settle_given(&mut self, name: &Token) -> bool {
        self.findings.maybe_given.insert(self.files.lexer.name(name.symbol));
        self.assumptions.settle(condition(name.text))
    }
}
