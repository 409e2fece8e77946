//! The labels of stages and events, and the `after`s that name them.

use std::collections::HashMap;

use syn::Ident;

use super::diagnostics::{Diagnostics, suggest};
use super::scopes::Scopes;
use super::survey::Survey;
use crate::model::NodeId;
use crate::syntax::{Stage, StageKind};
use crate::tokens::name_of;

/// The nodes of a labelled stage. They differ only for a subgraph's call, which no segment runs.
#[derive(Clone, Copy)]
pub struct Labelled {
    pub node: NodeId,
    /// What waits for the stage's own `after`s.
    pub entry: NodeId,
    /// What other stages wait for.
    pub exit: NodeId,
}

impl From<NodeId> for Labelled {
    fn from(node: NodeId) -> Self {
        Self { node, entry: node, exit: node }
    }
}

/// One name of an `after`.
pub struct Wait<'a> {
    pub name: &'a Ident,
    pub waiter: Labelled,
    pub awaited: Labelled,
}

#[derive(Default)]
pub struct Labels<'a> {
    stages: HashMap<String, Labelled>,
    /// How often each word has served as a label.
    counts: HashMap<String, usize>,
    /// They are resolved last, since one may name a later stage.
    afters: Vec<(&'a Ident, Labelled)>,
}

impl<'a> Labels<'a> {
    pub fn choose(&mut self, stage: &Stage, survey: &Survey) -> String {
        let word = match (&stage.label, &stage.work) {
            (Some(label), _) => return name_of(label),
            (_, StageKind::Kernel(launch)) => {
                let path: Vec<_> =
                    launch.program.iter().chain([&launch.kernel]).map(name_of).collect();
                path.join("::")
            }
            (_, StageKind::Fill(..)) => "fill".into(),
            (_, StageKind::Copy(..)) => "copy".into(),
            (_, StageKind::Swap(..)) => "swap".into(),
            (_, StageKind::Raw { raw, .. }) => if raw.is_cuda { "cuda" } else { "raw" }.into(),
            (_, StageKind::Host { target, .. }) => {
                target.as_ref().and_then(|t| t.name.as_ref()).map_or("host".into(), name_of)
            }
            (_, StageKind::Subgraph { path, .. }) => {
                path.segments.last().map(|last| name_of(&last.ident)).unwrap_or_default()
            }
        };
        let is_taken = survey.is_explicit(&word) || self.stages.contains_key(&word);
        let count = self.counts.entry(word.clone()).or_insert(usize::from(is_taken));
        *count += 1;
        if *count == 1 { word } else { format!("{word}#{count}") }
    }

    pub fn add_event(&mut self, event: &Ident, node: NodeId) {
        self.stages.insert(name_of(event), node.into());
    }

    pub fn add_stage(
        &mut self,
        stage: &'a Stage,
        label: String,
        nodes: Labelled,
        diagnostics: &mut Diagnostics,
    ) {
        if let (Some(_), Some(name)) = (self.stages.insert(label, nodes), &stage.label) {
            diagnostics
                .error(name, format!("another stage or an event is called `{name}` already"));
        }
        self.afters.extend(stage.after.iter().map(|name| (name, nodes)));
    }

    pub fn resolve(self, scopes: &Scopes, diagnostics: &mut Diagnostics) -> Vec<Wait<'a>> {
        let waits = self.afters.iter().filter_map(|&(name, waiter)| {
            let message = match self.stages.get(&name_of(name)) {
                Some(&awaited) if awaited.node != waiter.node => {
                    return Some(Wait { name, waiter, awaited });
                }
                Some(_) => format!("`{name}` cannot come after itself"),
                None if scopes.buffer(name).is_some() => format!(
                    "`{name}` is a buffer; `after` takes stages and events, and data orders itself"
                ),
                None => {
                    let labels = self.stages.keys().filter(|label| !label.contains(['#', ':']));
                    let help = suggest(&name_of(name), "labels", labels.map(String::as_str));
                    format!("there is no stage or event `{name}`{help}")
                }
            };
            diagnostics.error(name, message);
            None
        });
        waits.collect()
    }
}
