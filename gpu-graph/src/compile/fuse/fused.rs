//! A group of stages, and what has been built for it.

use std::sync::Arc;

use gpu_graph_core::fusion::{FusedKernel, Origin};

use crate::compile::{KernelCall, KnownKernel, LoweredSegment, SegmentBuffer, StageKind};
use crate::device::{self, KernelArgument};

/// Stages of one segment, and the kernels that do their work.
#[derive(Debug)]
pub struct Fused {
    /// Their places in the segment, in order.
    pub members: Vec<usize>,
    /// Scratch that needs no memory unless they run apart.
    pub in_registers: Vec<SegmentBuffer>,
    pub(super) source: FusedKernel,
    /// The kernel of each member.
    pub(super) originals: Vec<Arc<KnownKernel>>,
    /// The plain one, and perhaps a wide one, with several items to each work-item.
    pub(super) kernels: Vec<Arc<device::Kernel>>,
}

pub fn call_of(segment: &LoweredSegment, place: usize) -> &KernelCall {
    match &segment.stages[place].work {
        StageKind::Kernel(call) => call,
        _ => unreachable!("only kernel stages are fused"),
    }
}

pub fn argument_of(segment: &LoweredSegment, origin: Origin) -> KernelArgument<SegmentBuffer> {
    call_of(segment, origin.step).arguments[origin.argument]
}
