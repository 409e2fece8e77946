//! The dependencies of a captured graph, and what is fused in it.

use std::collections::HashMap;

use gpu_graph_core::dag::{self, Reason};
use gpu_graph_core::hazards::{Access, Hazards};

use crate::Dag;
use crate::compile::{self, Compiled, Use};
use crate::dag::FusionReport;

/// The stages, in the order of the calls.
pub fn dag(compiled: &Compiled) -> Dag {
    let (labels, mut report) = (&compiled.labels, FusionReport::default());
    let mut builder = dag::Builder::default();
    // Segments know a buffer by different numbers, but by one name.
    let (mut numbers, mut tokens) = (HashMap::new(), HashMap::<_, Hazards<Vec<usize>>>::new());
    for segment in compiled.routines.iter().map(|routine| &routine.source) {
        let mut stages: Vec<_> =
            segment.stages.iter().filter(|stage| !labels[stage.label].is_helper).collect();
        stages.sort_by_key(|stage| stage.label);
        for stage in stages {
            let name = |usage: &Use| segment.buffers[usage.buffer].name.as_str();
            let (orders, data): (Vec<_>, Vec<_>) =
                stage.uses.iter().partition(|usage| name(usage).starts_with(super::TOKEN));
            let accesses = data.into_iter().map(|usage| {
                let next = numbers.len();
                let buffer = *numbers.entry(name(usage)).or_insert(next);
                dag::BufferUse { buffer, name: name(usage), writes: usage.access == Access::Write }
            });
            let label = &labels[stage.label];
            let node = builder.add(dag::Node::new(&label.name, label.kind), accesses);
            for usage in orders {
                let hazards = tokens.entry(name(usage)).or_default();
                for &earlier in hazards.ahead_of(usage.access).flat_map(|(_, users)| users) {
                    builder.link(earlier, node, Reason::After);
                }
                hazards.record(usage.access, &vec![node]);
            }
        }
        let (grouping, steps) = compile::explain_fusion(segment, labels);
        report.add(
            &grouping,
            |step| labels[steps[step]].name.clone(),
            |id| segment.buffers[id].name.clone(),
        );
    }
    Dag::new(&compiled.name, builder.finish().expect("every edge points to a later node"), report)
}
