//! Resolves names, checks every call against its kernel, and plans the stages.
//!
//! One walk through the text builds the [`Model`]. An error is noted and the walk goes on, with
//! whatever it spoils assumed to be right, so that one mistake gives one message.

mod buffers;
mod built_in;
mod call;
mod constants;
mod emit;
mod order;
mod programs;
mod scope;
mod statements;
mod switches;
mod values;

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use proc_macro2::Span;
use quote::ToTokens;
use syn::Error;

use crate::model::Model;
use crate::syntax::Graph;

struct Checker<'a> {
    graph: &'a Graph,
    model: Model<'a>,
    errors: Vec<Error>,
    /// Innermost last.
    scopes: Vec<scope::Scope<'a>>,
    /// By buffer.
    lives: Vec<buffers::Life<'a>>,
    cursor: emit::Cursor,
    labels: order::Labels<'a>,
    library: programs::Library,
    /// Every name that the graph's Rust code may use.
    mentioned: HashSet<String>,
    expectations: HashMap<crate::model::Expectation, usize>,
    checked_types: HashSet<String>,
    has_unknown_writes: bool,
}

pub fn check(graph: &Graph) -> Result<Model<'_>, Vec<Error>> {
    let mut checker = Checker {
        graph,
        model: Model::default(),
        errors: Vec::new(),
        scopes: vec![scope::Scope::default()],
        lives: Vec::new(),
        cursor: emit::Cursor::default(),
        labels: order::Labels::default(),
        library: programs::Library::default(),
        mentioned: HashSet::new(),
        expectations: HashMap::new(),
        checked_types: HashSet::new(),
        has_unknown_writes: false,
    };
    checker.read_programs();
    checker.model.warnings = switches::warnings(graph, &checker.model.programs);
    checker.survey();
    checker.prologue();
    checker.statements(&graph.body);
    checker.epilogue();
    checker.end_lives();
    checker.plan();
    checker.errors.sort_by_key(|error| error.span().start());
    if checker.errors.is_empty() { Ok(checker.model) } else { Err(checker.errors) }
}

impl Checker<'_> {
    fn error(&mut self, tokens: impl ToTokens, message: impl Display) {
        self.errors.push(Error::new_spanned(tokens, message));
    }

    fn error_at(&mut self, span: Span, message: impl Display) {
        self.errors.push(Error::new(span, message));
    }
}

/// "; did you mean `x`?", or else the choices if they are few.
fn suggest<'n>(name: &str, what: &str, known: impl IntoIterator<Item = &'n str>) -> String {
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
