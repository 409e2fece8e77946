//! What the shared library and its tests both see.

use std::sync::atomic::AtomicU64;

/// Calls and kernels are counted from 1, so 0 names none.
#[derive(Debug)]
#[repr(C)]
pub struct Controls {
    pub calls: AtomicU64,
    pub failing_call: AtomicU64,
    pub arguments: AtomicU64,
    pub kernels: AtomicU64,
    /// It is accepted and never runs, and the next event of its queue reports an error.
    pub lost_kernel: AtomicU64,
    pub live_handles: AtomicU64,
    pub bad_releases: AtomicU64,
    /// The priority hint of each kernel's queue, or 2 for none, as hexadecimal digits.
    pub priorities: AtomicU64,
}

impl Controls {
    #[allow(dead_code, clippy::new_without_default, reason = "only the library's static needs it")]
    pub const fn new() -> Self {
        Self {
            calls: AtomicU64::new(0),
            failing_call: AtomicU64::new(0),
            arguments: AtomicU64::new(0),
            kernels: AtomicU64::new(0),
            lost_kernel: AtomicU64::new(0),
            live_handles: AtomicU64::new(0),
            bad_releases: AtomicU64::new(0),
            priorities: AtomicU64::new(0),
        }
    }
}
