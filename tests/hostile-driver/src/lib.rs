//! An OpenCL library for tests. It passes calls on to the real one, and on the way it
//!
//! - holds each queue's commands until that queue is flushed, as the specification allows;
//! - counts handles, and notices one that is released twice;
//! - fails the call, or loses the kernel, that it is told to;
//! - claims `cl_khr_priority_hints`, and notes what queues ask for.
//!
//! Load it with `OPENCL_DYLIB_PATH`, and steer it through [`hostile_controls`].

#![allow(non_snake_case, reason = "the names are OpenCL's")]
#![allow(clippy::missing_safety_doc, reason = "each function has OpenCL's contract")]

mod controls;
mod entry_points;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{LazyLock, Mutex, MutexGuard};

pub use controls::Controls;

/// Any handle or pointer.
type P = usize;

const OUT_OF_RESOURCES: i32 = -5;

static CONTROLS: Controls = Controls::new();

#[unsafe(no_mangle)]
pub extern "C" fn hostile_controls() -> &'static Controls {
    &CONTROLS
}

#[derive(Default)]
struct State {
    references: HashMap<P, usize>,
    contexts_of_queues: HashMap<P, P>,
    /// By queue, the user event behind which its unflushed commands wait.
    gates: HashMap<P, P>,
    /// Queues that have lost a kernel, and whose next event will say so.
    lossy_queues: HashSet<P>,
    failed_events: HashSet<P>,
}

fn state() -> MutexGuard<'static, State> {
    static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);
    STATE.lock().unwrap()
}

/// Calls the real library.
macro_rules! real {
    ($name:ident($($argument:expr => $ty:ty),*) -> $result:ty) => {{
        static FUNCTION: std::sync::LazyLock<unsafe extern "C" fn($($ty),*) -> $result> =
            // SAFETY: the caller gives the entry point's signature.
            std::sync::LazyLock::new(|| unsafe { *$crate::REAL.get(stringify!($name).as_bytes()).unwrap() });
        // SAFETY: the arguments are those of a valid call to this library.
        unsafe { (*FUNCTION)($($argument),*) }
    }};
}
pub(crate) use real;

static REAL: LazyLock<libloading::Library> =
    // SAFETY: loading the OpenCL loader has no precondition.
    LazyLock::new(|| unsafe { libloading::Library::new("libOpenCL.so.1") }.unwrap());

fn should_fail() -> bool {
    CONTROLS.calls.fetch_add(1, SeqCst) + 1 == CONTROLS.failing_call.load(SeqCst)
}

fn note_reference(handle: P) {
    *state().references.entry(handle).or_default() += 1;
    CONTROLS.live_handles.fetch_add(1, SeqCst);
}

/// Returns whether the caller had a reference to give up.
fn note_release(handle: P) -> bool {
    let mut state = state();
    match state.references.remove(&handle) {
        None => {
            CONTROLS.bad_releases.fetch_add(1, SeqCst);
            return false;
        }
        Some(1) => _ = (state.failed_events.remove(&handle), state.lossy_queues.remove(&handle)),
        Some(count) => _ = state.references.insert(handle, count - 1),
    }
    CONTROLS.live_handles.fetch_sub(1, SeqCst);
    true
}

/// Puts a closed gate in front of the next command, unless one is there.
fn hold(queue: P) {
    let mut state = state();
    let context = state.contexts_of_queues[&queue];
    state.gates.entry(queue).or_insert_with(|| {
        let gate = real!(clCreateUserEvent(context => P, 0 => P) -> P);
        real!(clEnqueueBarrierWithWaitList(queue => P, 1 => u32, &gate => *const P, 0 => P) -> i32);
        gate
    });
}

fn let_go(queue: P) {
    let gate = state().gates.remove(&queue);
    if let Some(gate) = gate {
        real!(clSetUserEventStatus(gate => P, 0 => i32) -> i32);
        real!(clReleaseEvent(gate => P) -> i32);
    }
}

/// # Safety
/// `event` is null, or points to the event of a command that was just enqueued.
unsafe fn note_enqueued(queue: P, event: *mut P) {
    // SAFETY: the caller's promise.
    if let Some(&event) = unsafe { event.as_ref() } {
        note_reference(event);
        let mut state = state();
        if state.lossy_queues.remove(&queue) {
            state.failed_events.insert(event);
        }
    }
}
