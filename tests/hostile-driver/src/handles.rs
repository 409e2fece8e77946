//! Counts the references that the program holds.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;

use crate::{CONTROLS, OUT_OF_RESOURCES, P, capacity, forward, losses, queues, real, should_fail};

static REFERENCES: Mutex<BTreeMap<P, usize>> = Mutex::new(BTreeMap::new());

pub fn note_reference(handle: P) {
    *REFERENCES.lock().unwrap().entry(handle).or_default() += 1;
    CONTROLS.live_handles.fetch_add(1, SeqCst);
}

/// Returns whether the caller had a reference to give up.
fn note_release(handle: P) -> bool {
    let mut references = REFERENCES.lock().unwrap();
    match references.remove(&handle) {
        None => {
            CONTROLS.bad_releases.fetch_add(1, SeqCst);
            return false;
        }
        // The real driver may give its next object the same handle.
        Some(1) => {
            capacity::forget(handle);
            losses::forget(handle);
        }
        Some(count) => _ = references.insert(handle, count - 1),
    }
    CONTROLS.live_handles.fetch_sub(1, SeqCst);
    true
}

forward! {
    clRetainContext(context: P) { note_reference(context); };
    clRetainEvent(event: P) { note_reference(event); };
    clRetainMemObject(memory: P) { note_reference(memory); };
}

macro_rules! releases {
    ($($name:ident)*) => {$(
        /// A release that fails has still happened.
        #[unsafe(no_mangle)]
        pub unsafe extern "system" fn $name(handle: P) -> i32 {
            queues::let_go(handle);
            let status = if note_release(handle) { real!($name(handle => P) -> i32) } else { OUT_OF_RESOURCES };
            if should_fail() { OUT_OF_RESOURCES } else { status }
        }
    )*};
}

releases!(clReleaseContext clReleaseCommandQueue clReleaseMemObject clReleaseSampler);
releases!(clReleaseProgram clReleaseKernel clReleaseEvent);
