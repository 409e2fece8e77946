//! Labels, `after`, and the plan of each segment.

use std::collections::{HashMap, HashSet};

use gpu_graph_core::dag::{self, Access, Builder, Cycle, Reason};
use gpu_graph_core::plan::Plan;
use syn::Ident;

use super::{Checker, suggest};
use crate::model::{self, Node, Role};
use crate::syntax::{Stage, Work};
use crate::tokens::name_of;

#[derive(Default)]
pub struct Labels<'a> {
    explicit: HashSet<String>,
    awaited: HashSet<String>,
    /// How often each word has served as a label.
    counts: HashMap<String, usize>,
    /// Each label's node, and the node that ends it.
    nodes: HashMap<String, [usize; 2]>,
    /// Each `after`, with its stage's node and the node that starts it.
    waits: Vec<(&'a Ident, [usize; 2])>,
}

impl Labels<'_> {
    pub fn survey(&mut self, stage: &Stage) {
        self.explicit.extend(stage.label.as_ref().map(name_of));
        self.awaited.extend(stage.after.iter().map(name_of));
    }

    pub fn is_awaited(&self, label: &str) -> bool {
        self.awaited.contains(label)
    }
}

impl<'a> Checker<'a> {
    pub(super) fn label(&mut self, stage: &Stage) -> String {
        let word = match (&stage.label, &stage.work) {
            (Some(label), _) => return name_of(label),
            (_, Work::Kernel(launch)) => name_of(&launch.kernel),
            (_, Work::Fill(..)) => "fill".into(),
            (_, Work::Copy(..)) => "copy".into(),
            (_, Work::Swap(..)) => "swap".into(),
            (_, Work::Raw { .. }) => "raw".into(),
            (_, Work::Host { target, .. }) => {
                target.as_ref().and_then(|t| t.name.as_ref()).map_or("host".into(), name_of)
            }
            (_, Work::Subgraph { path, .. }) => {
                path.segments.last().map(|last| name_of(&last.ident)).unwrap_or_default()
            }
        };
        let is_taken =
            self.labels.explicit.contains(&word) || self.labels.nodes.contains_key(&word);
        let count = self.labels.counts.entry(word.clone()).or_insert(usize::from(is_taken));
        *count += 1;
        if *count == 1 { word } else { format!("{word}#{count}") }
    }

    pub(super) fn add_label(&mut self, event: &Ident, node: usize) {
        self.labels.nodes.insert(name_of(event), [node; 2]);
    }

    pub(super) fn add_stage(&mut self, stage: &'a Stage, node: usize, [entry, exit]: [usize; 2]) {
        let label = self.model.nodes[node].label.clone();
        if let (Some(_), Some(name)) = (self.labels.nodes.insert(label, [node, exit]), &stage.label)
        {
            self.error(name, format!("another stage or an event is called `{name}` already"));
        }
        self.labels.waits.extend(stage.after.iter().map(|name| (name, [node, entry])));
    }

    pub(super) fn plan(&mut self) {
        let mut places = HashMap::new();
        for (number, segment) in self.model.segments.iter().enumerate() {
            places.extend(
                segment.nodes.iter().enumerate().map(|(place, &node)| (node, (number, place))),
            );
        }
        let mut links = vec![Vec::new(); self.model.segments.len()];
        let mut tokens = HashMap::new();
        for (name, [node, entry]) in std::mem::take(&mut self.labels.waits) {
            let Some([awaited, exit]) = self.awaited(name, node) else { continue };
            let ((theirs, from), (ours, to)) = (places[&exit], places[&entry]);
            if theirs == ours {
                links[ours].push((from, to, name));
            } else if theirs < ours {
                let token = *tokens.entry(exit).or_insert_with(|| {
                    let token = self.add_token();
                    self.model.nodes[exit].uses.push((token, true));
                    token
                });
                self.model.nodes[entry].uses.push((token, false));
            } else {
                self.error(name, format!(
                    "`after` cannot name the later stage `{name}` across a loop, a branch, a subgraph or a \
                     value that is read back\nhelp: move that stage up"
                ));
                continue;
            }
            self.model.nodes[node].after.push(awaited);
        }
        for (segment, links) in links.iter().enumerate() {
            self.plan_segment(segment, links);
        }
        self.outline();
    }

    fn awaited(&mut self, name: &Ident, waiter: usize) -> Option<[usize; 2]> {
        let message = match self.labels.nodes.get(&name_of(name)) {
            Some(&[node, _]) if node == waiter => format!("`{name}` cannot come after itself"),
            Some(&nodes) => return Some(nodes),
            None if self.find_buffer(name).is_some() => {
                format!(
                    "`{name}` is a buffer; `after` takes stages and events, and data orders itself"
                )
            }
            None => {
                let labels = self
                    .labels
                    .nodes
                    .keys()
                    .map(String::as_str)
                    .filter(|label| !label.contains('#'));
                format!(
                    "there is no stage or event `{name}`{}",
                    suggest(&name_of(name), "labels", labels)
                )
            }
        };
        self.error(name, message);
        None
    }

    fn add_to(&self, builder: &mut Builder, node: &Node, with_tokens: bool) -> usize {
        let buffers = &self.model.buffers;
        let uses = node
            .uses
            .iter()
            .filter(|&&(buffer, _)| with_tokens || buffers[buffer].role != Role::Token);
        let accesses =
            uses.map(|&(buffer, writes)| Access { buffer, name: &buffers[buffer].name, writes });
        // Only drawings look at the kind.
        builder.add(dag::Node::new(&node.label, dag::Kind::Kernel), accesses)
    }

    fn plan_segment(&mut self, segment: usize, links: &[(usize, usize, &Ident)]) {
        let (mut builder, nodes) = (Builder::default(), self.model.segments[segment].nodes.clone());
        nodes.iter().for_each(|&node| _ = self.add_to(&mut builder, &self.model.nodes[node], true));
        links.iter().for_each(|&(from, to, _)| builder.link(from, to, Reason::After));
        match builder.finish() {
            Ok(dag) => self.model.segments[segment].plan = Some(Plan::new(&dag)),
            Err(cycles) => cycles.iter().for_each(|cycle| self.report_cycle(cycle, &nodes, links)),
        }
    }

    fn report_cycle(&mut self, cycle: &Cycle, nodes: &[usize], links: &[(usize, usize, &Ident)]) {
        let label = |place: usize| self.model.nodes[nodes[place]].label.as_str();
        let (start, next, _) = cycle.edges[0];
        let path = cycle
            .edges
            .iter()
            .fold(label(start).to_string(), |path, edge| path + " -> " + label(edge.1));
        let reasons = cycle
            .edges
            .iter()
            .map(|(a, b, reason)| format!("\nnote: {}", reason.explain(label(*a), label(*b))));
        let message =
            format!("these stages wait for one another: {path}{}", reasons.collect::<String>());
        let closing = links.iter().find(|&&(from, to, _)| (from, to) == (start, next));
        self.error(closing.map(|link| link.2), message);
    }

    /// For the graph's documentation.
    fn outline(&mut self) {
        let (mut builder, nodes) = (Builder::default(), &self.model.nodes);
        nodes.iter().for_each(|node| _ = self.add_to(&mut builder, node, false));
        for (later, node) in nodes.iter().enumerate() {
            node.after.iter().for_each(|&earlier| builder.link(earlier, later, Reason::After));
        }
        let Ok(dag) = builder.finish() else { return };
        let mut steps: Vec<_> = Plan::new(&dag).steps;
        let labels: Vec<_> = steps.iter().map(|step| &nodes[step.node].label).collect();
        steps.retain(|step| !matches!(nodes[step.node].work, model::Work::Fence));
        steps.sort_by_key(|step| step.node);
        let rows = steps.iter().map(|step| {
            (
                nodes[step.node].label.clone(),
                step.predecessors().map(|earlier| labels[earlier].clone()).collect(),
            )
        });
        self.model.outline = rows.collect();
    }
}
