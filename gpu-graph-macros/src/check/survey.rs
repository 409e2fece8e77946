//! What the walk needs to know before it gets there: labels, and the names that Rust code uses.

use std::collections::HashSet;

use syn::{Expr, Ident};

use crate::syntax::{Argument, Content, Graph, Stage, Statement, Work};
use crate::tokens::{as_borrowed_name, mentions, name_of};

#[derive(Default)]
pub struct Survey {
    mentioned: HashSet<String>,
    explicit_labels: HashSet<String>,
    awaited_labels: HashSet<String>,
}

impl Survey {
    pub fn of(graph: &Graph) -> Self {
        let mut survey = Self::default();
        let results = graph.results.iter().filter_map(|result| match &result.content {
            Content::Array(array) => Some(array),
            Content::Value(_) => None,
        });
        let arrays = graph.parameters.iter().filter_map(|p| p.passing.array()).chain(results);
        arrays.for_each(|array| survey.expressions(&array.sizes));
        survey.statements(&graph.body);
        survey
    }

    /// Whether the graph's Rust code may use the name.
    pub fn is_mentioned(&self, name: &Ident) -> bool {
        self.mentioned.contains(&name_of(name))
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
                Statement::Rust(rust) => self.mentioned.extend(mentions(&rust.tokens)),
                Statement::Stage(stage) => self.stage(stage),
                Statement::Control(branches) => branches.iter().for_each(|branch| {
                    self.mentioned.extend(mentions(&branch.heading));
                    self.statements(&branch.body);
                }),
            }
        }
    }

    fn stage(&mut self, stage: &Stage) {
        self.explicit_labels.extend(stage.label.as_ref().map(name_of));
        self.awaited_labels.extend(stage.after.iter().map(name_of));
        let parts: Vec<_> = match &stage.work {
            Work::Kernel(launch) => {
                let arguments = launch.arguments.iter().map(|argument| match argument {
                    Argument::Local { count: expr, .. } | Argument::Other(expr) => expr,
                });
                return self
                    .expressions(launch.global.iter().chain(&launch.local).chain(arguments));
            }
            Work::Subgraph { arguments, .. } => return self.expressions(arguments),
            Work::Swap(..) => return,
            Work::Fill(part, value) => {
                self.expressions([value]);
                vec![part]
            }
            Work::Copy(from, to) => vec![from, to],
            Work::Host { parts, code, .. } | Work::Raw { parts, code, .. } => {
                let is_part =
                    |name: &String| parts.iter().any(|part| name_of(&part.buffer) == *name);
                self.mentioned.extend(mentions(code).filter(|name| !is_part(name)));
                parts.iter().collect()
            }
        };
        self.expressions(parts.iter().flat_map(|part| part.start.iter().chain(&part.end)));
    }

    /// A bare name is a value or an argument, never a buffer's length.
    fn expressions<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) {
        let compound = exprs.into_iter().filter(|expr| as_borrowed_name(expr).is_none());
        self.mentioned.extend(compound.flat_map(mentions));
    }
}
