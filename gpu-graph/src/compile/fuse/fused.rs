//! A group of stages, and what has been built for it.

use std::sync::Arc;

use gpu_graph_core::fusion::{FusedKernel, Origin};

use crate::compile::{Kernel, KernelCall, Segment, SegmentBuffer, Work};
use crate::device::{self, Argument};

/// Stages of one segment, and the kernels that do their work.
#[derive(Debug)]
pub struct Fused {
    /// Their places in the segment, in order.
    pub members: Vec<usize>,
    /// Scratch that needs no memory unless they run apart.
    pub in_registers: Vec<SegmentBuffer>,
    pub(super) source: FusedKernel,
    /// The kernel of each member.
    pub(super) originals: Vec<Arc<Kernel>>,
    /// The plain one, and perhaps a wide one, with several items to each work-item.
    pub(super) kernels: Vec<Arc<device::Kernel>>,
}

pub fn call_of(segment: &Segment, place: usize) -> &KernelCall {
    match &segment.stages[place].work {
        Work::Kernel(call) => call,
        _ => unreachable!("only kernel stages are fused"),
    }
}

pub fn argument_of(segment: &Segment, origin: Origin) -> Argument<SegmentBuffer> {
    call_of(segment, origin.step).arguments[origin.argument]
}
