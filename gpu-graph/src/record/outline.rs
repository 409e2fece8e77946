//! What a definition says with no device: its dependencies, and what can be fused.

use gpu_graph_core::dag::{self, Access, Block, Builder, Kind, Reason};
use gpu_graph_core::fusion::{self, Grouping, Launch, Step};

use super::{BufferRole, Definition, Node, Operand, Segment, Work};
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

    fn fusion(&self, segment: &Segment) -> (Vec<Step<'static>>, Grouping) {
        let steps = segment.steps.iter().map(|&(node, predecessors)| Step {
            label: self.nodes[node].label,
            node,
            predecessors: predecessors.to_vec(),
            buffers: self.nodes[node].uses.iter().map(|&(buffer, _)| buffer).collect(),
            work: self.fusible_work(&self.nodes[node]),
        });
        let steps: Vec<_> = steps.collect();
        let grouping =
            fusion::group(&steps, |buffer| segment.private.binary_search(&buffer).is_ok());
        (steps, grouping)
    }

    fn fusible_work(&self, node: &Node) -> fusion::Work<'static> {
        let Work::Kernel { kernel, global, local, arguments } = node.work else {
            return if let Work::Upload = node.work {
                fusion::Work::Upload
            } else {
                fusion::Work::Other
            };
        };
        let mut uses = node.uses.iter();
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
        let sizes: Vec<_> =
            global.iter().chain(local).map(|&size| self.expressions[size]).collect();
        fusion::Work::Kernel(Launch {
            program: self.kernels[kernel].program,
            body: self.kernels[kernel].body,
            range: (global.len() == 1).then(|| sizes.join(";")),
            arguments: arguments.collect(),
        })
    }
}

impl Outliner {
    /// `passed` holds the caller's buffers by argument. Returns the nodes that were added.
    fn add(
        &mut self,
        definition: &Definition,
        path: &str,
        outer: &[Block],
        passed: &[Option<usize>],
    ) -> Vec<usize> {
        let buffers = definition.buffers.iter().map(|row| {
            let callers = match row.role {
                BufferRole::Parameter(place) | BufferRole::Result(place) => {
                    passed.get(place).copied().flatten()
                }
                BufferRole::Scratch => None,
                BufferRole::Token => return None,
            };
            callers.or_else(|| {
                self.buffer_names.push(row.name);
                Some(self.buffer_names.len() - 1)
            })
        });
        let buffers: Vec<_> = buffers.collect();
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
                    let passed: Vec<_> = arguments.iter().map(|&buffer| buffers[buffer?]).collect();
                    self.add(definition(), &label, &blocks, &passed)
                }
                _ => {
                    let accesses = node.uses.iter().filter_map(|&(buffer, writes)| {
                        buffers[buffer].map(|buffer| Access {
                            buffer,
                            name: self.buffer_names[buffer],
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
        for segment in definition.segments {
            let (steps, grouping) = definition.fusion(segment);
            let label = |step: usize| definition.nodes[steps[step].node].label_in(path);
            self.fusion.add(&grouping, label, |buffer| definition.buffers[buffer].name.into());
        }
        added.concat()
    }
}
