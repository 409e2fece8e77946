//! What a built kernel allows, as its users see it.

use std::collections::BTreeSet;

use super::{Compiled, KnownKernel, StageKind};
use crate::{Error, Result};

/// What a kernel allows and uses on one device, from
/// [`DeclaredGraph::kernel`](crate::DeclaredGraph::kernel) or [`Kernel::limits`](crate::Kernel::limits).
/// [`DeviceInfo`](crate::DeviceInfo) has the device's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelLimits {
    max_group_size: usize,
    preferred_group_multiple: usize,
    required_group: Option<[usize; 3]>,
    local_memory: u64,
    private_memory: u64,
}

impl KernelLimits {
    /// The most work-items in a group that the driver promises to run.
    ///
    /// NVIDIA's says 256 of every kernel. A larger local size is still tried there, up to the
    /// device's limit, and the launch fails if the kernel has too many registers for it.
    pub fn max_group_size(&self) -> usize {
        self.max_group_size
    }

    /// A group runs best with a multiple of this many work-items: the warp or wavefront on a GPU.
    pub fn preferred_group_multiple(&self) -> usize {
        self.preferred_group_multiple
    }

    /// Its `reqd_work_group_size`.
    pub fn required_group(&self) -> Option<[usize; 3]> {
        self.required_group
    }

    /// The bytes of `__local` memory that a group uses besides its arguments.
    pub fn local_memory(&self) -> u64 {
        self.local_memory
    }

    /// The bytes of private memory that the driver counts for a work-item.
    pub fn private_memory(&self) -> u64 {
        self.private_memory
    }

    /// What holds for two builds.
    fn and(self, other: Self) -> Self {
        Self {
            max_group_size: self.max_group_size.min(other.max_group_size),
            preferred_group_multiple: self
                .preferred_group_multiple
                .max(other.preferred_group_multiple),
            required_group: self.required_group.filter(|&ours| Some(ours) == other.required_group),
            local_memory: self.local_memory.max(other.local_memory),
            private_memory: self.private_memory.max(other.private_memory),
        }
    }
}

impl KnownKernel {
    /// They are those of its first build, wrapped or not. A launch that suits no faster build falls
    /// back on that one.
    pub fn limits(&self) -> KernelLimits {
        let built = &self.built;
        let required = built.required_group.map(|group| group.iter().product());
        KernelLimits {
            max_group_size: required.unwrap_or(built.stated_group_size),
            preferred_group_multiple: built.preferred_group_multiple.max(1),
            required_group: built.required_group,
            local_memory: built.own_local_memory,
            private_memory: built.private_memory,
        }
    }
}

impl Compiled {
    /// The limits that hold for every build of the kernel `name`, or else for the stage of that name.
    pub fn limits_of(&self, name: &str) -> Result<KernelLimits> {
        let stages = self.routines.iter().flat_map(|routine| &routine.source.stages);
        let calls = stages.filter_map(|stage| match &stage.work {
            StageKind::Kernel(call) => Some((&self.labels[stage.label].name, &call.kernel)),
            _ => None,
        });
        let builds = calls.clone().filter(|(_, kernel)| kernel.name == name);
        let of_stage = || Some(calls.clone().find(|(label, _)| *label == name)?.1.limits());
        let found = builds.map(|(_, kernel)| kernel.limits()).reduce(KernelLimits::and);
        found.or_else(of_stage).ok_or_else(|| {
            let names: BTreeSet<_> = calls.map(|(_, it)| format!("`{}`", it.name)).collect();
            let names = Vec::from_iter(names).join(", ");
            let names = if names.is_empty() { "no kernel" } else { &names };
            Error::invalid(format!("there is no kernel or kernel stage `{name}`; it calls {names}"))
                .in_graph(&self.name)
        })
    }
}
