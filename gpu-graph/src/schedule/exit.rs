//! Keeps a process that exits with work in flight from crashing in its driver.
//!
//! A driver tears itself down in exit handlers while its own threads, and ours, may still be inside
//! it. Handlers run newest first, so ours gets to stop the schedulers and let the devices drain.
//!
//! PoCL's compiler adds handlers whenever it first needs something, so ours must be added last. A
//! thread's destructors run before any handler if that thread calls `exit`, so they add it again.

use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use super::Engine;
use super::scheduler::Scheduler;
use crate::sync::lock;

/// A kernel may never end, and a remote device may be gone.
const PATIENCE: Duration = Duration::from_secs(5);

static ENGINES: Mutex<Vec<Weak<Engine>>> = Mutex::new(Vec::new());

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

struct Guard;

impl Drop for Guard {
    fn drop(&mut self) {
        // Most threads just end, and each handler takes a little memory for good.
        const MOST_HANDLERS: usize = 1 << 16;
        static HANDLERS: AtomicUsize = AtomicUsize::new(0);
        if HANDLERS.fetch_add(1, Relaxed) < MOST_HANDLERS {
            atexit(drain);
        }
    }
}

pub fn guard_this_thread() {
    thread_local!(static GUARD: Guard = const { Guard });
    _ = GUARD.try_with(|_| ());
}

pub fn register(engine: &Arc<Engine>) {
    guard_this_thread();
    let mut engines = lock(&ENGINES);
    if engines.capacity() == 0 {
        atexit(drain);
    }
    engines.retain(|engine| engine.strong_count() > 0);
    engines.push(Arc::downgrade(engine));
}

extern "C" fn drain() {
    let deadline = Instant::now() + PATIENCE;
    let engines: Vec<_> =
        std::mem::take(&mut *lock(&ENGINES)).iter().filter_map(Weak::upgrade).collect();
    for engine in &engines {
        while engine.try_with(Scheduler::wind_down) != Some(true) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
    }
    crate::build::wind_down();
    #[cfg(feature = "cuda")]
    crate::device::cuda::wind_down(Instant::now() + PATIENCE);
    crate::profile::flush_trace();
    // Otherwise another thread might release them while the driver is going.
    std::mem::forget(engines);
}
