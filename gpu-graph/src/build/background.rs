//! A thread for what no launch may wait for: builds, and the disk. It only exists while it has work.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use crate::sync::lock;

static BUSY_THREADS: AtomicUsize = AtomicUsize::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// Starts no more builds, and waits for those under way: a driver that is torn down in the middle
/// of one crashes.
pub fn wind_down() {
    const PATIENCE: Duration = Duration::from_secs(60);
    IS_EXITING.store(true, SeqCst);
    let start = Instant::now();
    while BUSY_THREADS.load(SeqCst) > 0 && start.elapsed() < PATIENCE {
        thread::sleep(Duration::from_millis(1));
    }
}

pub(super) fn is_exiting() -> bool {
    IS_EXITING.load(SeqCst)
}

#[derive(Default)]
pub(super) struct Background {
    state: Mutex<Backlog>,
    is_idle: Condvar,
}

#[derive(Default)]
struct Backlog {
    chores: VecDeque<Box<dyn FnOnce() + Send>>,
    has_thread: bool,
}

impl Background {
    /// If no thread can be had, the chore waits for the next one's.
    pub fn push(self: &Arc<Self>, chore: impl FnOnce() + Send + 'static) {
        let mut state = lock(&self.state);
        state.chores.push_back(Box::new(chore));
        if !state.has_thread {
            let (this, thread) =
                (self.clone(), thread::Builder::new().name("gpu-graph-build".into()));
            BUSY_THREADS.fetch_add(1, SeqCst);
            state.has_thread = thread.spawn(move || this.work()).is_ok();
            BUSY_THREADS.fetch_sub(usize::from(!state.has_thread), SeqCst);
        }
    }

    pub fn finish(&self) {
        let idle = self.is_idle.wait_while(lock(&self.state), |state| state.has_thread);
        drop(idle.unwrap_or_else(PoisonError::into_inner));
    }

    fn work(&self) {
        // A `tracing` subscriber may panic.
        while let Some(chore) = self.next() {
            _ = catch_unwind(AssertUnwindSafe(chore));
        }
        self.is_idle.notify_all();
        BUSY_THREADS.fetch_sub(1, SeqCst);
    }

    fn next(&self) -> Option<Box<dyn FnOnce() + Send>> {
        let mut state = lock(&self.state);
        state.has_thread = !state.chores.is_empty();
        state.chores.pop_front()
    }
}

impl fmt::Debug for Background {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Background").finish_non_exhaustive()
    }
}
