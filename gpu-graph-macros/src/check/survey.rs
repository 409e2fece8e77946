//! What the walk needs to know before it gets there: labels, and the names that Rust code uses.

use std::collections::HashSet;

use proc_macro2::TokenStream;
use syn::{Expr, Ident};

use crate::syntax::{Argument, Graph, Part, Stage, StageKind, Statement, Whole};
use crate::tokens::{as_borrowed_name, leaves, mentions, name_of};

const BUFFER_METHODS: [&str; 7] =
    ["len", "is_empty", "width", "height", "depth", "layers", "resize"];

#[derive(Default)]
pub struct Survey {
    stored: HashSet<String>,
    mentioned: HashSet<String>,
    resized: HashSet<String>,
    explicit_labels: HashSet<String>,
    awaited_labels: HashSet<String>,
}

impl Survey {
    pub fn of(graph: &Graph) -> Self {
        let mut survey = Self::default();
        let results = graph.results.iter().filter_map(|result| result.content.array());
        let arrays = graph.parameters.iter().filter_map(|p| p.passing.array()).chain(results);
        arrays.for_each(|array| survey.expressions(&array.sizes));
        survey.statements(&graph.body);
        survey
    }

    /// Whether the graph's Rust code may use the name.
    pub fn is_mentioned(&self, name: &Ident) -> bool {
        self.mentioned.contains(&name_of(name))
    }

    /// Whether Rust code may do more with a buffer of that name than call its methods.
    pub fn may_be_stored(&self, name: &str) -> bool {
        self.stored.contains(name)
    }

    pub fn may_be_resized(&self, name: &Ident) -> bool {
        self.resized.contains(&name_of(name))
    }

    /// Whether a `stage` gives this label.
    pub fn is_explicit(&self, label: &str) -> bool {
        self.explicit_labels.contains(label)
    }

    /// Whether an `after` names this label.
    pub fn is_awaited(&self, label: &str) -> bool {
        self.awaited_labels.contains(label)
    }

    fn statements(&mut self, statements: &[Statement]) {
        for statement in statements {
            match statement {
                Statement::Kernels(_) | Statement::Const(_) => {}
                Statement::Require(condition) => self.mentioned.extend(mentions(condition)),
                Statement::Scratch(_, array) => self.expressions(&array.sizes),
                Statement::List(list) => {
                    self.mentioned.extend(mentions(&list.heading));
                    self.expressions(&list.entry.sizes);
                }
                Statement::Rust(rust) => {
                    self.resized
                        .extend(rust.as_resize().into_iter().flat_map(|(name, _)| mentions(name)));
                    self.rust(&rust.tokens);
                }
                Statement::Stage(stage) => self.stage(stage),
                Statement::Control(branches) => branches.iter().for_each(|branch| {
                    self.rust(&branch.heading);
                    self.statements(&branch.body);
                }),
            }
        }
    }

    fn rust(&mut self, tokens: &TokenStream) {
        self.mentioned.extend(mentions(tokens));
        let words = leaves(tokens.clone()).map(|leaf| leaf.to_string().replace("r#", ""));
        let words = Vec::from_iter(words);
        let is_receiver = |at: usize| matches!(&words[at + 1..], [dot, method, ..] if dot == "." && BUFFER_METHODS.contains(&&**method));
        self.stored
            .extend((0..words.len()).filter(|&at| !is_receiver(at)).map(|at| words[at].clone()));
    }

    fn stage(&mut self, stage: &Stage) {
        self.explicit_labels.extend(stage.label.as_ref().map(name_of));
        self.awaited_labels.extend(stage.after.iter().map(name_of));
        match &stage.work {
            StageKind::Kernel(launch) => {
                self.expressions(
                    launch.origin.iter().flatten().chain(&launch.global).chain(&launch.local),
                );
                launch.arguments.iter().for_each(|argument| match argument {
                    Argument::Local { count, .. } => self.expressions([count]),
                    Argument::Other(part) => self.parts([part]),
                });
            }
            StageKind::Subgraph { arguments, .. } => {
                let choices = arguments.iter().filter(|part| part.is_plain_choice());
                self.expressions(choices.map(|part| &part.written));
                self.parts(arguments);
            }
            StageKind::Fill(part, value) => {
                self.expressions([value]);
                self.parts([part]);
            }
            StageKind::Copy(a, b) | StageKind::Swap(a, b) => self.parts([a, b]),
            StageKind::Host { parts, code, .. } | StageKind::Raw { parts, code, .. } => {
                let is_part = |name: &String| {
                    parts.iter().filter_map(Part::name).any(|it| name_of(it) == *name)
                };
                self.mentioned.extend(mentions(code).filter(|name| !is_part(name)));
                self.parts(parts);
            }
        }
    }

    fn parts<'p>(&mut self, parts: impl IntoIterator<Item = &'p Part>) {
        for part in parts {
            self.expressions(part.start.iter().chain(&part.end));
            match &part.whole {
                Whole::Other => self.expressions([&part.base]),
                Whole::Choice(condition, _) => self.expressions([condition]),
                Whole::Name(_) | Whole::Null | Whole::Some(_) => {}
            }
            self.parts(part.whole.inner());
        }
    }

    /// A bare name is a value or an argument, never a buffer's length.
    fn expressions<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) {
        let compound = exprs.into_iter().filter(|expr| as_borrowed_name(expr).is_none());
        self.mentioned.extend(compound.flat_map(mentions));
    }
}
