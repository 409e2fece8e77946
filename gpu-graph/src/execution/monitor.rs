//! The background thread that polls the device, so that runs progress with nobody waiting.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::Engine;
use super::wait::{LONGEST_PAUSE, pause_after, rest};
use crate::sync::lock;
use crate::{Error, ErrorKind, Result};

/// Waking a thread costs as much as a launch, so the monitor stays awake between close launches.
const LINGER: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub struct Monitor {
    thread: OnceLock<Thread>,
    hurried_at: Mutex<Option<Instant>>,
    /// Waiting threads that poll the device themselves.
    pub attendees: AtomicUsize,
}

impl Monitor {
    pub fn new() -> Self {
        Self {
            thread: OnceLock::new(),
            hurried_at: Mutex::new(None),
            attendees: AtomicUsize::new(0),
        }
    }

    pub fn start(engine: &Arc<Engine>) -> Result<()> {
        let weak = Arc::downgrade(engine);
        let spawned = thread::Builder::new().name("gpu-graph".into()).spawn(move || watch(&weak));
        let handle = spawned.map_err(|cause| {
            Error::new(ErrorKind::OutOfMemory, format!("could not start a thread: {cause}"))
        })?;
        engine.monitor.thread.get_or_init(|| handle.thread().clone());
        Ok(())
    }

    pub fn rouse(&self) {
        self.thread.get().into_iter().for_each(Thread::unpark);
    }

    /// Polls closely for a while, as something is waiting for the device.
    pub fn hurry(&self) {
        *lock(&self.hurried_at) = Some(Instant::now());
        self.rouse();
    }
}

fn watch(engine: &Weak<Engine>) {
    let (mut busy_at, mut launches) = (Instant::now(), 0);
    while let Some(engine) = engine.upgrade() {
        let state = engine.try_with(|scheduler| {
            scheduler.poll();
            scheduler.pump();
            let is_busy = scheduler.needs_polling();
            // Launches that other threads saw to their end count as activity too.
            if is_busy || std::mem::replace(&mut launches, scheduler.started) != launches {
                busy_at = Instant::now();
            }
            scheduler.monitor_is_parked = busy_at.elapsed() > LINGER;
            (is_busy, scheduler.monitor_is_parked)
        });
        let (is_busy, may_park) = state.unwrap_or((true, false));
        let is_needed = is_busy && engine.monitor.attendees.load(Relaxed) == 0;
        let hurried_at = lock(&engine.monitor.hurried_at).filter(|_| is_needed);
        let pause = hurried_at.map_or(LONGEST_PAUSE, |at| pause_after(at.elapsed(), &engine));
        drop(engine);
        if may_park { thread::park() } else { rest(pause) }
    }
}
