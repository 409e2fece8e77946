//! From an owned [`LoweredGraph`] to the command lists that run it.
//!
//! The macro's tables, a capture and a single command all become a graph of straight-line
//! [`LoweredSegment`]s. Each segment goes through the same passes, once, and comes out as a [`Routine`]:
//!
//! 1. [`order`] derives the edges from the stages' accesses, and sorts the stages breadth first;
//! 2. [`fuse`] finds the stages that can be one kernel, and builds those kernels;
//! 3. [`share`] gives scratch buffers whose lives cannot overlap one slot;
//! 4. [`steps`] cuts what is left into lists, which end where the host has work to do;
//! 5. [`list`] works out, for each list, where it meets the work around it.
//!
//! A routine prints as a listing, which is how the passes are tested.

mod explain;
mod fuse;
mod graph;
mod kernel;
mod limits;
mod list;
mod listing;
mod order;
mod program;
mod reading;
mod routine;
mod share;
mod signature;
mod steps;
#[cfg(test)]
mod tests;
mod views;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use graph::{
    BufferInfo, ExtraId, HostPart, HostStage, KernelCall, Label, LabelId, Labels, LoweredGraph,
    LoweredSegment, SegmentBuffer, SegmentId, Stage, StageKind, StaticSize, Use,
};
pub use kernel::{KnownKernel, Parameter};
pub use limits::KernelLimits;
pub use list::PlannedList;
pub use program::{Builds, Programs, Request};
pub use reading::Reading;
pub use routine::{Compiled, Routine, Step, StepId, StepKind};
pub use share::Slot;
pub use signature::Expected;
pub use views::{TAKES_A_VIEW, alignment_of};

use crate::build::Workshop;
use crate::device::Device;
use crate::tune::Tuners;
use fuse::Fused;
use order::Ordered;

/// What a context compiles with.
#[derive(Debug)]
pub struct Compiler {
    pub workshop: Arc<Workshop>,
    pub tuners: Tuners,
    /// If not, every kernel runs exactly as it is written, whatever `fuses` says.
    optimizes: bool,
    fuses: AtomicBool,
}

impl Compiler {
    pub fn new(workshop: Arc<Workshop>, optimizes: bool, fuses: bool) -> Self {
        Self { workshop, tuners: Tuners::default(), optimizes, fuses: fuses.into() }
    }

    pub fn device(&self) -> &dyn Device {
        self.workshop.device()
    }

    /// Whether several stages may become one launch.
    fn merges(&self) -> bool {
        self.optimizes && self.fuses.load(Relaxed)
    }

    pub fn set_fusion(&self, enabled: bool) {
        self.fuses.store(enabled, Relaxed);
    }

    /// It cannot fail: what does not work out runs as it was written.
    pub fn compile(&self, graph: LoweredGraph) -> Compiled {
        compile(graph, self.merges().then_some(&self.tuners))
    }
}

/// Compiles a graph that has nothing to fuse. One with no kernels suits every device.
pub fn compile_unfused(graph: LoweredGraph) -> Compiled {
    compile(graph, None)
}

/// Without tuners for fused kernels, nothing is fused.
fn compile(
    LoweredGraph { name, mut labels, segments }: LoweredGraph,
    tuners: Option<&Tuners>,
) -> Compiled {
    let ordered: Vec<_> = segments.into_iter().map(Ordered::new).collect();
    let fused = match tuners {
        Some(tuners) => fuse::build(tuners, &ordered, &labels),
        None => ordered.iter().map(|_| Vec::new()).collect(),
    };
    let routine = |(ordered, fused): (Ordered, Vec<Fused>)| {
        let slots = share::assign_slots(&ordered, &fused);
        steps::cut(ordered, &fused, slots, &mut labels)
    };
    let routines = ordered.into_iter().zip(fused).map(routine).collect();
    Compiled { name, labels, routines, may_fuse: tuners.is_some() }
}

/// What fusion finds in a segment, whether or not it is switched on. Its steps are named by label.
pub fn explain_fusion(
    segment: &LoweredSegment,
    labels: &Labels,
) -> (gpu_graph_core::fusion::Grouping, Vec<LabelId>) {
    let ordered = Ordered::new(segment.clone());
    let stages = ordered.segment.stages.iter().map(|stage| stage.label).collect();
    (fuse::group(&ordered, labels).1, stages)
}
