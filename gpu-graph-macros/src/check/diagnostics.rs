//! The errors of one graph.

use std::fmt::Display;

use proc_macro2::Span;
use quote::ToTokens;
use syn::Error;

#[derive(Default)]
pub struct Diagnostics {
    errors: Vec<Error>,
    has_unknown_writes: bool,
}

impl Diagnostics {
    pub fn error(&mut self, tokens: impl ToTokens, message: impl Display) {
        self.errors.push(Error::new_spanned(tokens, message));
    }

    pub fn error_at(&mut self, span: Span, message: impl Display) {
        self.errors.push(Error::new(span, message));
    }

    /// Notes that a statement with an error may have been meant to write any buffer.
    pub fn assume_writes(&mut self) {
        self.has_unknown_writes = true;
    }

    /// Whether a buffer that seems unwritten is so for certain.
    pub fn knows_all_writes(&self) -> bool {
        !self.has_unknown_writes
    }

    /// The errors are in the order of the text.
    pub fn finish(mut self) -> Result<(), Vec<Error>> {
        debug_assert!(
            self.knows_all_writes() || !self.errors.is_empty(),
            "only errors hide writes"
        );
        self.errors.sort_by_key(|error| error.span().start());
        if self.errors.is_empty() { Ok(()) } else { Err(self.errors) }
    }
}

/// "; did you mean `x`?", or else the choices if they are few.
pub fn suggest<'n>(name: &str, what: &str, known: impl IntoIterator<Item = &'n str>) -> String {
    const MOST_LISTED: usize = 8;
    let mut known: Vec<_> = known.into_iter().collect();
    known.sort_unstable();
    known.dedup();
    let distance = |other: &str| strsim::osa_distance(&name.to_lowercase(), &other.to_lowercase());
    match known.iter().min_by_key(|other| distance(other)) {
        Some(near) if distance(near) <= name.len().div_ceil(3) && distance(near) < name.len() => {
            format!("; did you mean `{near}`?")
        }
        Some(_) if known.len() <= MOST_LISTED => {
            format!("; the {what} are `{}`", known.join("`, `"))
        }
        _ => String::new(),
    }
}
