//! What a device is, and what it can do.

use std::fmt;

use gpu_graph_core::opencl_c::ImageKind;
use gpu_graph_core::wrapping::Fence;

/// What a device is and how much it holds. Prints as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// What [`Context::new`](crate::Context::new) takes.
    pub id: usize,
    /// The driver's name for it.
    pub name: String,
    /// Its class.
    pub kind: DeviceKind,
    /// The driver's name for itself.
    pub platform: String,
    /// The driver's version.
    pub driver_version: String,
    /// In bytes.
    pub total_memory: u64,
    /// The size of the largest buffer, in bytes.
    pub max_allocation: u64,
    /// The `__local` memory of one work-group, in bytes.
    pub local_memory: u64,
    /// The most work-items in one work-group.
    pub max_group_size: usize,
    /// Cores or multiprocessors.
    pub compute_units: u32,
    /// The OpenCL extensions that it has, such as `cl_khr_fp64`.
    pub extensions: Vec<String>,
}

/// The class of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A graphics processor.
    Gpu,
    /// A host processor.
    Cpu,
    /// Any other accelerator.
    Other,
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gibibytes = self.total_memory as f64 / f64::from(1 << 30);
        write!(f, "{} ({}, {gibibytes:.1} GiB)", self.name, self.platform)
    }
}

/// What the library checks or tunes by, beyond [`DeviceInfo`].
#[derive(Clone, Debug)]
pub struct Limits {
    pub group_extent: Vec<usize>,
    pub global_size: u64,
    /// The largest id that a launch can start at.
    pub first_id: u64,
    pub constant_buffer: u64,
    /// The largest image of each kind, if the device has images.
    pub image_extents: Option<[[usize; 3]; ImageKind::ALL.len()]>,
    pub shares_host_memory: bool,
    /// In bytes.
    pub sub_buffer_alignment: usize,
    pub priority_hints: bool,
    /// Of all of a kernel's arguments.
    pub argument_bytes: usize,
    pub contraction: Contraction,
    /// Between the groups of one launch.
    pub fence: Option<Fence>,
    /// Whether its driver keeps binaries so well that asking it for one would only cost time.
    pub has_own_cache: bool,
    /// Whether it is Oclgrind, which runs one kernel at a time, on the thread that waits for it.
    pub is_simulator: bool,
}

/// What a device's compiler may do with floating-point products, with no option that relaxes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contraction {
    /// Make one instruction of a product and the sum in its own expression.
    WithinExpressions,
    /// The same with any sum that it reaches.
    AcrossStatements,
    /// Also multiply out sums, so that expressions share products.
    Rewriting,
}

#[derive(Clone, Debug)]
pub struct Description {
    pub info: DeviceInfo,
    pub limits: Limits,
}

/// How urgent a stream's work is.
///
/// When work of several streams becomes ready at once, the host submits the more urgent first. A
/// device with [`priorities_supported`](crate::Context::priorities_supported) also runs it first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// Before all else.
    High,
    /// As work on no stream.
    #[default]
    Normal,
    /// After all else.
    Low,
}

/// What a queue is created with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QueueClass {
    /// Whether its commands can be timed.
    pub is_timed: bool,
    /// Any but the normal one needs [`Limits::priority_hints`].
    pub priority: Priority,
}
