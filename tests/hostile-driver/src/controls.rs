//! What the shared library and its tests both see.

use std::sync::atomic::AtomicU64;

/// What a test counts, and the single faults that it asks for. Calls and kernels are counted from
/// 1, so 0 names none.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Controls {
    pub calls: AtomicU64,
    pub failing_call: AtomicU64,
    pub arguments: AtomicU64,
    pub kernels: AtomicU64,
    /// It is accepted and never runs. [`Quirks::loss`] says how that shows.
    pub lost_kernel: AtomicU64,
    pub live_handles: AtomicU64,
    pub bad_releases: AtomicU64,
    /// The priority hint of each kernel's queue, or 2 for none, as hexadecimal digits.
    pub priorities: AtomicU64,
    /// The reads that [`Quirks::reads_land_at_waits`] has held back.
    pub late_reads: AtomicU64,
    /// The calls that failed because the device was full.
    pub refused_allocations: AtomicU64,
}

/// How the driver behaves for the whole life of a process.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Quirks {
    /// By id. The one real device stands behind them all.
    pub devices: [Guise; 4],
    pub loss: Loss,
    pub capacity: Capacity,
    /// What a read fetches reaches host memory only in a blocking wait, as on Intel's GPUs.
    pub reads_land_at_waits: bool,
    /// As on AMD's GPUs, a global size of 2^32 or more is truncated if there is no local size, and
    /// refused if there is one.
    pub has_32_bit_sizes: bool,
    pub hides_argument_info: bool,
}

impl Quirks {
    pub const CPU: Self = Self {
        devices: [Guise::Cpu, Guise::Absent, Guise::Absent, Guise::Absent],
        loss: Loss::FailsNextEvent,
        capacity: Capacity::Unlimited,
        reads_land_at_waits: false,
        has_32_bit_sizes: false,
        hides_argument_info: false,
    };

    pub const GPU: Self =
        Self { devices: [Guise::Gpu, Guise::Absent, Guise::Absent, Guise::Absent], ..Self::CPU };
}

/// What a device claims to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Guise {
    Absent,
    Cpu,
    /// It has memory of its own.
    Gpu,
    /// A GPU that is listed, but that no context can be made on.
    Unavailable,
    /// It is listed, and every query about it fails.
    Broken,
}

/// How a lost kernel shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Loss {
    /// The next event of its queue reports an error.
    FailsNextEvent,
    /// Its own event does, if it has one, and all that follows completes, as on AMD's GPUs.
    FailsOwnEvent,
    /// It and all that follows it stay `CL_SUBMITTED`, and only a blocking wait reports an error,
    /// as on Intel's GPUs. `clFinish` makes the queue usable again.
    Hangs,
}

/// How many bytes of buffers the device holds, whatever it claims. Beyond that it gives
/// `CL_OUT_OF_RESOURCES`, as Intel's GPUs do.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub enum Capacity {
    Unlimited,
    CheckedAtCreation(usize),
    /// A buffer only takes memory when it is first filled.
    CheckedAtFirstUse(usize),
}
