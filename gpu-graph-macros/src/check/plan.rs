//! Turns `after`s into dependencies, and plans each segment.

use std::cmp::Ordering;
use std::collections::HashMap;

use gpu_graph_core::dag::{self, BufferUse, Builder, Cycle, Reason};
use gpu_graph_core::plan::Plan;
use syn::Ident;
use typed_index_collections::{TiVec, ti_vec};

use super::diagnostics::Diagnostics;
use super::labels::Wait;
use crate::model::{Buffer, BufferId, Model, NodeId, Role, SegmentId, Use, Work};

/// An `after` within one segment, between places in its nodes.
#[derive(Clone, Copy)]
struct AfterEdge<'a> {
    from: usize,
    to: usize,
    name: &'a Ident,
}

pub fn plan(model: &mut Model, waits: &[Wait], diagnostics: &mut Diagnostics) {
    for (segment, links) in link(model, waits, diagnostics).into_iter_enumerated() {
        let nodes = &model.segments[segment].nodes;
        let mut builder = builder_of(model, nodes.iter().copied(), |buffer| vec![buffer]);
        links.iter().for_each(|link| builder.link(link.from, link.to, Reason::After));
        match builder.finish() {
            Ok(dag) => model.segments[segment].plan = Some(Plan::new(&dag)),
            Err(cycles) => {
                let label = |place: usize| model.nodes[nodes[place]].label.as_str();
                cycles.iter().for_each(|cycle| report_cycle(cycle, label, &links, diagnostics));
            }
        }
    }
    model.outline = outline(model).unwrap_or_default();
}

/// Returns the links within each segment. Between segments, a token carries the order.
fn link<'w>(
    model: &mut Model,
    waits: &[Wait<'w>],
    diagnostics: &mut Diagnostics,
) -> TiVec<SegmentId, Vec<AfterEdge<'w>>> {
    let places = model.segments.iter_enumerated().flat_map(|(id, segment)| {
        segment.nodes.iter().enumerate().map(move |(place, &node)| (node, (id, place)))
    });
    let places: HashMap<_, _> = places.collect();
    let (mut links, mut tokens) = (ti_vec![Vec::new(); model.segments.len()], HashMap::new());
    for &Wait { name, waiter, awaited } in waits {
        let ((theirs, from), (ours, to)) = (places[&awaited.exit], places[&waiter.entry]);
        match theirs.cmp(&ours) {
            Ordering::Equal => links[ours].push(AfterEdge { from, to, name }),
            Ordering::Less => {
                let token = *tokens.entry(awaited.exit).or_insert_with(|| {
                    let token = model.buffers.push_and_get_key(Buffer::token());
                    model.nodes[awaited.exit].uses.push(Use::write(token));
                    token
                });
                model.nodes[waiter.entry].uses.push(Use::read(token));
            }
            Ordering::Greater => {
                diagnostics.error(name, format!(
                    "`after` cannot name the later stage `{name}` across a loop, a branch, a subgraph or a \
                     value that is read back\nhelp: move that stage up"
                ));
                continue;
            }
        }
        model.nodes[waiter.node].after.push(awaited.node);
    }
    links
}

/// A use of a buffer counts as one of each that it `stands_for`.
fn builder_of(
    model: &Model,
    nodes: impl Iterator<Item = NodeId>,
    stands_for: impl Fn(BufferId) -> Vec<BufferId>,
) -> Builder {
    let mut builder = Builder::default();
    for node in nodes.map(|node| &model.nodes[node]) {
        let uses = node
            .uses
            .iter()
            .flat_map(|used| stands_for(used.buffer).into_iter().map(|it| (it, used.writes)));
        let accesses = uses.map(|(buffer, writes)| BufferUse {
            buffer: buffer.into(),
            name: &model.buffers[buffer].name,
            writes,
        });
        // Only drawings look at the kind.
        builder.add(dag::Node::new(&node.label, dag::Kind::Kernel), accesses);
    }
    builder
}

fn report_cycle<'m>(
    cycle: &Cycle,
    label: impl Fn(usize) -> &'m str,
    links: &[AfterEdge],
    diagnostics: &mut Diagnostics,
) {
    let (start, next, _) = cycle.edges[0];
    let (mut path, mut notes) = (label(start).to_string(), String::new());
    for (earlier, later, reason) in &cycle.edges {
        path += &format!(" -> {}", label(*later));
        notes += &format!("\nnote: {}", reason.explain(label(*earlier), label(*later)));
    }
    let closing = links.iter().find(|link| (link.from, link.to) == (start, next));
    let message = format!("these stages wait for one another: {path}{notes}");
    diagnostics.error(closing.map(|link| link.name), message);
}

/// For the graph's documentation. `None` if there is a cycle.
fn outline(model: &Model) -> Option<Vec<(String, Vec<String>)>> {
    let mut builder =
        builder_of(model, model.nodes.keys(), |buffer| match model.buffers[buffer].role {
            Role::Token => Vec::new(),
            Role::Pick(pick) => model.picks[pick].among.clone(),
            _ => vec![buffer],
        });
    for (later, node) in model.nodes.iter().enumerate() {
        node.after.iter().for_each(|&earlier| builder.link(earlier.into(), later, Reason::After));
    }
    let mut steps = Plan::new(&builder.finish().ok()?).steps;
    let node = |place: usize| &model.nodes[NodeId::from(place)];
    let labels: Vec<_> = steps.iter().map(|step| &node(step.node).label).collect();
    steps.retain(|step| !matches!(node(step.node).work, Work::Fence));
    steps.sort_by_key(|step| step.node);
    let rows = steps.iter().map(|step| {
        let earlier = step.predecessors().map(|earlier| labels[earlier].clone());
        (node(step.node).label.clone(), earlier.collect())
    });
    Some(rows.collect())
}
