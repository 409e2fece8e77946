//! A compiled graph, with what its launches have learnt.

use std::sync::{Arc, Mutex};

use index_vec::{IndexVec, index_vec};

use super::admission::ScratchLimit;
use super::pace::Pace;
use crate::compile::{Compiled, Routine, SegmentId, StepId, StepKind};

#[derive(Debug)]
pub struct Executable {
    pub compiled: Compiled,
    /// Missing where no two commands could overlap.
    pub(super) pace: Option<Mutex<Pace>>,
    pub(super) scratch_limit: Mutex<ScratchLimit>,
    /// Each step's place in the order of its pass. Its parts come right after it.
    pub(super) step_order: IndexVec<SegmentId, IndexVec<StepId, u32>>,
}

impl Executable {
    pub fn new(compiled: Compiled) -> Arc<Self> {
        let steps = compiled.routines.iter().flat_map(|r| r.outermost().map(|step| &r.steps[step]));
        let branches = steps.map(|step| match &step.task {
            StepKind::List(list) if list.last_on_device.is_some() => list.branches.len(),
            _ => 0,
        });
        let may_overlap = branches.sum::<usize>() > 1 && !compiled.name.is_empty();
        let step_order = compiled.routines.iter().map(order_of_steps).collect();
        let pace = may_overlap.then(Mutex::default);
        Arc::new(Self { compiled, pace, scratch_limit: Mutex::default(), step_order })
    }

    /// Tells it from any other, for as long as it has a job.
    #[inline]
    pub(super) fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

fn order_of_steps(routine: &Routine) -> IndexVec<StepId, u32> {
    fn visit(routine: &Routine, step: StepId, next: &mut u32, order: &mut IndexVec<StepId, u32>) {
        order[step] = *next;
        *next += 1;
        routine.steps[step].parts().for_each(|part| visit(routine, part, next, order));
    }
    let (mut next, mut order) = (0, index_vec![0; routine.steps.len()]);
    routine.outermost().for_each(|step| visit(routine, step, &mut next, &mut order));
    order
}
