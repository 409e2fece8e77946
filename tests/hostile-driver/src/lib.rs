//! An OpenCL library for tests. It passes calls on to the real one, and on the way it
//!
//! - holds each queue's commands until that queue is flushed, as the specification allows;
//! - counts handles, and notices one that is released twice;
//! - fails the call, or loses the kernel, that it is told to;
//! - claims `cl_khr_priority_hints`, and notes what queues ask for;
//! - takes on the [`Quirks`] of drivers that are not at hand.
//!
//! Load it with `OPENCL_DYLIB_PATH`, and call [`hostile_start`] before anything else.

#![allow(non_snake_case, reason = "the names are OpenCL's")]
#![allow(clippy::missing_safety_doc, reason = "each function has OpenCL's contract")]

mod capacity;
mod commands;
mod controls;
mod devices;
mod handles;
mod late_reads;
mod losses;
mod objects;
mod progress;
mod queues;

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{LazyLock, OnceLock};

pub use controls::{Capacity, Controls, Guise, Loss, Quirks};

/// Any handle, pointer or size.
type P = usize;

const SUCCESS: i32 = 0;
const OUT_OF_RESOURCES: i32 = -5;

static CONTROLS: LazyLock<Controls> = LazyLock::new(Controls::default);
static QUIRKS: OnceLock<Quirks> = OnceLock::new();

/// Only the first call's quirks count.
#[unsafe(no_mangle)]
pub extern "C" fn hostile_start(quirks: Quirks) -> &'static Controls {
    QUIRKS.get_or_init(|| quirks);
    &CONTROLS
}

fn quirks() -> &'static Quirks {
    QUIRKS.get().expect("`hostile_start` comes first")
}

/// Counts a call.
fn should_fail() -> bool {
    CONTROLS.calls.fetch_add(1, SeqCst) + 1 == CONTROLS.failing_call.load(SeqCst)
}

/// Calls the real library.
macro_rules! real {
    ($name:ident($($argument:expr => $ty:ty),*) -> $result:ty) => {{
        static FUNCTION: std::sync::LazyLock<unsafe extern "system" fn($($ty),*) -> $result> =
            // SAFETY: the caller gives the entry point's signature.
            std::sync::LazyLock::new(|| unsafe { *$crate::REAL.get(stringify!($name).as_bytes()).unwrap() });
        // SAFETY: the arguments are those of a valid call to this library.
        unsafe { (*FUNCTION)($($argument),*) }
    }};
}

/// Declares entry points that return a status. Each runs its block, which may change its arguments
/// or return, and then passes the call on.
macro_rules! forward {
    ($($name:ident($($argument:ident: $ty:ty),*) $({ $($first:tt)* })?;)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "system" fn $name($($argument: $ty),*) -> i32 {
            if $crate::should_fail() {
                return $crate::OUT_OF_RESOURCES;
            }
            $($($first)*)?
            $crate::real!($name($($argument => $ty),*) -> i32)
        }
    )*};
}

pub(crate) use {forward, real};

static REAL: LazyLock<libloading::Library> = LazyLock::new(|| {
    let name = if cfg!(windows) { "OpenCL.dll" } else { "libOpenCL.so.1" };
    // SAFETY: loading the OpenCL loader has no precondition.
    unsafe { libloading::Library::new(name) }.unwrap()
});
