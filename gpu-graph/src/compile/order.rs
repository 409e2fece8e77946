//! Derives a segment's edges from its stages' accesses, and sorts the stages by them.

use gpu_graph_core::hazards::Hazards;
use gpu_graph_core::plan::{Ancestry, Plan};
use index_vec::IndexVec;

use super::{LoweredSegment, SegmentBuffer};

/// A segment whose stages stand in the order of its plan, so that one number names both.
#[derive(Debug)]
pub struct Ordered {
    pub segment: LoweredSegment,
    pub plan: Plan,
    pub ancestry: Ancestry,
}

impl Ordered {
    pub fn new(mut segment: LoweredSegment) -> Self {
        let (plan, ancestry) = Plan::of_sorted(&predecessors(&segment));
        let mut stages: Vec<_> = segment.stages.into_iter().map(Some).collect();
        segment.stages = plan.steps.iter().filter_map(|step| stages[step.node].take()).collect();
        debug_assert_eq!(segment.stages.len(), stages.len(), "a plan has each stage once");
        Self { segment, plan, ancestry }
    }
}

fn predecessors(segment: &LoweredSegment) -> Vec<Vec<usize>> {
    let mut hazards: IndexVec<SegmentBuffer, Hazards<Vec<usize>>> =
        segment.buffers.iter().map(|_| Hazards::default()).collect();
    let each = segment.stages.iter().enumerate().map(|(place, stage)| {
        let ahead =
            stage.uses.iter().flat_map(|usage| hazards[usage.buffer].ahead_of(usage.access));
        let earlier = ahead.flat_map(|(_, users)| users).copied().collect();
        let this = vec![place];
        stage.uses.iter().for_each(|usage| hazards[usage.buffer].record(usage.access, &this));
        earlier
    });
    each.collect()
}
