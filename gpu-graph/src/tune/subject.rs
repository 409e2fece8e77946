//! A kernel as tuning sees it: all about it that never changes.

use std::sync::Arc;
use std::time::Duration;

use gpu_graph_core::wrapping::{Fence, Outline, Sight};

use super::freedom::Freedom;
use crate::build::Source;
use crate::device::{Api, Device, DeviceKind, Kernel};

/// What a graph knows about the stages that call a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Usage {
    /// Whether no buffer that they write is also another of their arguments.
    pub has_distinct_buffers: bool,
    /// Whether they may run in one launch with other stages.
    pub may_merge: bool,
}

/// A kernel that wrappers can call.
#[derive(Debug)]
pub struct Wrappable {
    pub name: String,
    pub parameter_names: Vec<String>,
    pub outline: Outline,
    pub source: Arc<Source>,
    /// For a fused kernel, its text, which goes after the source.
    pub generated: String,
}

#[derive(Debug)]
pub struct Subject {
    pub kernel: Arc<Wrappable>,
    /// What `new` has built: a guarded wrapper if the kernel [is blind](Self::is_blind), else itself.
    pub first: Kernel,
    pub usage: Usage,
    pub freedom: Freedom,
    /// The most work-items that the device can count.
    pub most_items: u64,
    /// For tests: it tries all that it may, however small the launch, and never settles.
    pub is_exhaustive: bool,
}

impl Subject {
    #[inline]
    pub fn device(&self) -> &dyn Device {
        self.kernel.source.workshop.device()
    }

    #[inline]
    pub fn is_blind(&self) -> bool {
        self.kernel.outline.conduct.sight == Sight::Blind
    }

    pub fn is_on_cpu(&self) -> bool {
        self.device().info().kind == DeviceKind::Cpu
    }

    /// The most work-items in a group that the library chooses. A CPU has all their private arrays
    /// on one thread's stack.
    pub fn largest_group(&self) -> usize {
        const STACK_BYTES: usize = 256 << 10;
        let private_bytes = self.kernel.outline.conduct.private_bytes.max(1);
        let most = if self.is_on_cpu() { (STACK_BYTES / private_bytes).max(1) } else { usize::MAX };
        most.min(self.first.max_group_size)
    }

    /// About what a launch of a kernel that does nothing is measured at.
    pub fn launch_time(&self) -> Duration {
        Duration::from_micros(match self.device().api() {
            _ if self.is_on_cpu() => 20,
            Api::Cuda => 7,
            Api::OpenCl => 6,
        })
    }

    /// What a kernel is measured at that takes as long as the host needs to launch the next.
    pub fn brief_time(&self) -> Duration {
        match self.device().api() {
            Api::OpenCl if !self.is_on_cpu() => 2 * self.launch_time(),
            _ => self.launch_time(),
        }
    }

    /// Whether it is worth timing a launch that has no other way to go, to know that it is brief.
    pub fn may_come_early(&self) -> bool {
        self.device().api() == Api::Cuda && self.kernel.outline.conduct.has_loops
    }

    /// Whether a launch of many groups can lead a tape, and gains by it.
    pub fn may_lead(&self) -> bool {
        match self.device().limits().fence {
            _ if self.kernel.outline.conduct.may_wait_for_a_group() => false,
            None => false,
            // A node of a CUDA Graph costs less than the handover.
            Some(Fence::Ptx) => self.device().api() == Api::OpenCl,
            // Groups of one work-item are slow, but let tests run with no GPU.
            Some(Fence::Clang) => self.is_exhaustive,
        }
    }

    /// A brief kernel with loops may be given more work later, so it is timed again after so many.
    pub fn launches_between_checks(&self) -> u32 {
        match self.device().api() {
            // A check cuts a CUDA Graph, and up to 256 launches then go one by one.
            Api::Cuda => 32_768,
            Api::OpenCl => 1024,
        }
    }

    /// The least that such launches take one after another, if the first is measured at `first`.
    pub fn time_apart(&self, first: Duration, launches: u32) -> Duration {
        let each = match self.device().api() {
            // They are nodes of a graph.
            Api::Cuda => Duration::from_micros(1),
            // The quickest hosts take half as long for a launch as it is measured at.
            Api::OpenCl => self.launch_time() / 2,
        };
        first.max(self.launch_time()) + each * launches
    }
}
