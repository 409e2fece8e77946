//! Keeps a process that exits with work in flight from crashing in its driver.
//!
//! A driver tears itself down in exit handlers while its own threads, and ours, may still be inside
//! it. Handlers run newest first, so ours gets to stop the schedulers and let the devices drain.

use std::ffi::c_int;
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

pub fn register(engine: &Arc<Engine>) {
    let mut engines = lock(&ENGINES);
    if engines.capacity() == 0 {
        atexit(drain);
    }
    engines.retain(|engine| engine.strong_count() > 0);
    engines.push(Arc::downgrade(engine));
}

extern "C" fn drain() {
    let deadline = Instant::now() + PATIENCE;
    let engines: Vec<_> = lock(&ENGINES).iter().filter_map(Weak::upgrade).collect();
    let is_idle = |scheduler: &mut Scheduler| {
        scheduler.is_exiting = true;
        scheduler.poll();
        !scheduler.shared.lanes.needs_polling()
    };
    for engine in &engines {
        while engine.try_with(is_idle) != Some(true) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
    }
    // Otherwise another thread might release them while the driver is going.
    std::mem::forget(engines);
}
