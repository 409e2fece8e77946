//! A graph's shape, for looking at.

use std::collections::{HashMap, HashSet};

use gpu_graph_core::dag::{self, Remark};
use gpu_graph_core::fusion::Grouping;

use crate::Profile;

/// The stages of a graph and the dependencies between them. It needs no device.
///
/// Transfers are named `upload x` and `download y`, an event by its parameter, and a subgraph's
/// stages `call/stage`. A loop's body stands once, without the edges from one pass to the next.
///
/// ```
/// gpu_graph::gpu_graph! {
///     graph Twins() -> (a: [u32; 4], b: [u32; 4]) {
///         stage first = fill(a, 1);
///         stage second = copy(a, b);
///     }
/// }
///
/// assert!(Twins::dag().depends_on("second", "first"));
/// println!("{}", Twins::dag().to_dot());
/// ```
#[derive(Clone, Debug)]
pub struct Dag {
    name: String,
    graph: dag::Dag,
    fusion: FusionReport,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct FusionReport {
    groups: Vec<Vec<String>>,
    lines: Vec<String>,
}

impl FusionReport {
    pub fn add(
        &mut self,
        grouping: &Grouping,
        label: impl Fn(usize) -> String,
        buffer: impl Fn(usize) -> String,
    ) {
        let list = |names: &[String]| format!("`{}`", names.join("`, `"));
        for group in &grouping.groups {
            let members: Vec<_> = group.members.iter().map(|&step| label(step)).collect();
            let registers: Vec<_> = group.in_registers.iter().map(|&id| buffer(id)).collect();
            self.lines.push(match registers[..] {
                [] => format!("{} run as one kernel", list(&members)),
                _ => format!(
                    "{} run as one kernel, with {} in registers",
                    list(&members),
                    list(&registers)
                ),
            });
            self.groups.push(members);
        }
        self.lines.extend(grouping.refusals.iter().map(|refusal| {
            let [earlier, later] = refusal.steps.map(&label);
            format!("`{earlier}` and `{later}` run apart, because {}", refusal.reason)
        }));
    }
}

impl Dag {
    pub(crate) fn new(name: &str, graph: dag::Dag, fusion: FusionReport) -> Self {
        Self { name: name.into(), graph, fusion }
    }

    /// Every stage, in the order of the text.
    pub fn stages(&self) -> impl Iterator<Item = &str> {
        self.graph.nodes().map(|node| node.label.as_str())
    }

    /// Whether `later` waits for `earlier`, directly or through other stages. The label of a
    /// subgraph's call stands for any of its stages. No stage depends on an unknown name.
    pub fn depends_on(&self, later: &str, earlier: &str) -> bool {
        self.graph.depends_on(later, earlier)
    }

    /// The groups of stages that run as one kernel, where fusion is on.
    pub fn fused(&self) -> &[Vec<String>] {
        &self.fusion.groups
    }

    /// A line for each fused group, and one for each kernel that is not fused with its neighbour,
    /// with the reason.
    pub fn explain_fusion(&self) -> String {
        self.fusion.lines.join("\n")
    }

    /// The graph in Graphviz's DOT language. Each edge has its buffer or reason, each kind of stage
    /// its shape, and each loop, branch and subgraph a frame.
    pub fn to_dot(&self) -> String {
        self.graph.to_dot(&self.name, |_| Remark::default())
    }

    /// The same, with each stage's time from a profile, and the critical path in bold red.
    pub fn to_dot_with(&self, profile: &Profile) -> String {
        let path = profile.critical_path().unwrap_or_default();
        let places: HashMap<_, _> = {
            let mut seen = HashSet::new();
            // A host stage's transfers have rows of their own, but no nodes.
            let rows = path.iter().filter_map(|name| profile.stage(name));
            let stages = rows.flat_map(|row| &row.stages).map(String::as_str);
            stages.filter(|&name| seen.insert(name)).zip(0..).collect()
        };
        self.graph.to_dot(&self.name, |node| Remark {
            text: profile
                .stage(&node.label)
                .and_then(|stage| stage.duration)
                .map(crate::profile::time),
            place_on_path: places.get(node.label.as_str()).copied(),
        })
    }
}
