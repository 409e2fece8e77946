//! What a definition says with no device: its dependencies, and what can be fused.

use std::collections::HashMap;

use gpu_graph_core::dag::{self, Block, BufferUse, Builder, Kind, Reason};
use gpu_graph_core::fusion::{self, FusionStep, Grouping, Launch, SizeKey};
use gpu_graph_core::wrapping::Outline;

use super::overlaps::{Overlaps, Passed};
use super::{BufferRole, Definition, Expression, Node, Operand, Segment, Work};
use crate::Dag;
use crate::dag::FusionReport;

impl Work {
    pub(super) fn kind(&self) -> Kind {
        match self {
            Self::Kernel { .. } | Self::Raw(..) => Kind::Kernel,
            Self::Upload => Kind::Upload,
            Self::Download => Kind::Download,
            Self::Gate(_) | Self::Fence => Kind::Event,
            Self::Fill(..) => Kind::Fill,
            Self::Copy(..) => Kind::Copy,
            Self::Swap => Kind::Swap,
            Self::Host(..) => Kind::Host,
            Self::Subgraph { .. } => Kind::Subgraph,
        }
    }
}

impl Node {
    pub(super) fn label_in(&self, path: &str) -> String {
        if path.is_empty() { self.label.into() } else { format!("{path}/{}", self.label) }
    }
}

/// Numbers the sizes of launches. Equal expressions only share a number of their own while no Rust
/// statement stands between them, so this goes by their text.
#[derive(Default)]
pub(super) struct SizeKeys(HashMap<Vec<&'static str>, usize>);

impl SizeKeys {
    pub fn of(
        &mut self,
        graph: &Definition,
        global: &[Expression],
        local: &[Expression],
    ) -> SizeKey {
        let mut key = |sizes: &[Expression]| {
            let (texts, next) = (sizes.iter().map(|&size| graph.expressions[size]), self.0.len());
            *self.0.entry(texts.collect()).or_insert(next)
        };
        let local = (!local.is_empty()).then(|| key(local));
        SizeKey { dimensions: global.len(), global: key(global), local }
    }
}

/// Lays a graph and its subgraphs out as one.
#[derive(Default)]
struct Outliner {
    builder: Builder,
    fusion: FusionReport,
    buffer_names: Vec<&'static str>,
    blocks: usize,
}

impl Definition {
    pub fn dag(&'static self) -> Dag {
        let mut outliner = Outliner::default();
        outliner.add(self, "", &[], &[]);
        let dag = outliner.builder.finish().expect("the macro refuses cycles");
        Dag::new(self.name, dag, outliner.fusion)
    }

    fn fusion(
        &self,
        segment: &Segment,
        overlaps: &Overlaps,
    ) -> (Vec<FusionStep<'static>>, Grouping) {
        let mut sizes = SizeKeys::default();
        let steps = segment.steps.iter().map(|&(node, predecessors)| FusionStep {
            label: self.nodes[node].label,
            node,
            predecessors: predecessors.to_vec(),
            buffers: self.nodes[node].uses.iter().map(|&(buffer, _)| buffer).collect(),
            work: self.fusible_work(node, predecessors, &mut sizes, overlaps),
        });
        let steps: Vec<_> = steps.collect();
        let grouping =
            fusion::group(&steps, |buffer| segment.private.binary_search(&buffer).is_ok());
        (steps, grouping)
    }

    fn fusible_work(
        &self,
        number: usize,
        predecessors: &[usize],
        sizes: &mut SizeKeys,
        overlaps: &Overlaps,
    ) -> fusion::Work<'static> {
        let node = &self.nodes[number];
        let (kernel, size, arguments) = match node.work {
            Work::Kernel { kernel, global, local, arguments, .. } => {
                (&self.kernels[kernel], sizes.of(self, global, local), arguments)
            }
            Work::Upload => return fusion::Work::Upload,
            Work::Fill(..) if predecessors.is_empty() => return fusion::Work::Fill,
            _ => return fusion::Work::Other,
        };
        let (manner, mut uses) = (overlaps.manner(number), node.uses.iter());
        let arguments =
            arguments.iter().filter_map(|operand| match *operand {
                Operand::Buffer { .. } => uses.next().map(|&(id, writes)| {
                    fusion::Operand::Buffer { id, name: self.buffers[id].name, writes }
                }),
                Operand::Null => Some(fusion::Operand::Value(0)),
                Operand::Value(key) | Operand::Local(_, key) => {
                    Some(fusion::Operand::Value(key as u64))
                }
            });
        fusion::Work::Kernel(Launch {
            is_restricted: manner.has_distinct_buffers
                && kernel.outline.is_ok_and(Outline::restricts_all),
            program: kernel.program,
            // All programs of a graph have its constants.
            settings: [self.programs[kernel.program].options, ""],
            body: manner.stands_apart.map_or(kernel.body, Err),
            size,
            arguments: arguments.collect(),
        })
    }
}

impl Outliner {
    /// `passed` holds the caller's buffers by argument. Returns the nodes that were added.
    fn add(
        &mut self,
        definition: &'static Definition,
        path: &str,
        outer: &[Block],
        passed: &[Vec<usize>],
    ) -> Vec<usize> {
        let buffers = definition.buffers.iter().map(|row| {
            match row.place().and_then(|place| passed.get(place)) {
                _ if matches!(row.role, BufferRole::Token | BufferRole::Pick(_)) => Vec::new(),
                Some(callers) if !callers.is_empty() => callers.clone(),
                _ => {
                    self.buffer_names.push(row.name);
                    vec![self.buffer_names.len() - 1]
                }
            }
        });
        let mut buffers: Vec<_> = buffers.collect();
        // A pick is drawn as all that it may be, and so a group as one buffer.
        for (number, row) in definition.buffers.iter().enumerate() {
            let among = row.pick().into_iter().flat_map(|pick| pick.among);
            let drawn: Vec<_> = among.flat_map(|&buffer| buffers[buffer].clone()).collect();
            buffers[number].extend(drawn);
        }
        let first_block = self.blocks;
        self.blocks += definition.blocks.len();
        let mut added = Vec::new();
        for node in definition.nodes {
            let own = node
                .blocks
                .iter()
                .map(|&id| Block { id: first_block + id, heading: definition.blocks[id].into() });
            let (label, mut blocks) =
                (node.label_in(path), outer.iter().cloned().chain(own).collect::<Vec<_>>());
            added.push(match node.work {
                Work::Fence => Vec::new(),
                Work::Upload | Work::Download if !path.is_empty() => Vec::new(),
                Work::Subgraph { definition, arguments, .. } => {
                    blocks.push(Block {
                        id: self.blocks,
                        heading: format!("{} = {}", node.label, definition().name),
                    });
                    self.blocks += 1;
                    let passed: Vec<_> = arguments
                        .iter()
                        .map(|it| it.map_or(Vec::new(), |it| buffers[it].clone()))
                        .collect();
                    self.add(definition(), &label, &blocks, &passed)
                }
                _ => {
                    let accesses = node.uses.iter().flat_map(|&(buffer, writes)| {
                        let names = &self.buffer_names;
                        buffers[buffer].iter().map(move |&buffer| BufferUse {
                            buffer,
                            name: names[buffer],
                            writes,
                        })
                    });
                    vec![
                        self.builder
                            .add(dag::Node { label, kind: node.work.kind(), blocks }, accesses),
                    ]
                }
            });
        }
        for (node, later) in definition.nodes.iter().zip(&added) {
            for &earlier in node.after.iter().flat_map(|&earlier| &added[earlier]) {
                later.iter().for_each(|&later| self.builder.link(earlier, later, Reason::After));
            }
        }
        let overlaps = Overlaps::new(definition, Passed::default());
        for segment in definition.segments {
            let (steps, grouping) = definition.fusion(segment, &overlaps);
            let label = |step: usize| definition.nodes[steps[step].node].label_in(path);
            self.fusion.add(&grouping, label, |buffer| definition.buffers[buffer].name.into());
        }
        added.concat()
    }
}
