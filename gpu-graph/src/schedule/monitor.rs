//! The background thread that polls the device, so that runs progress with nobody waiting.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::Engine;
use super::scheduler::Scheduler;
use super::wait::{LONGEST_PAUSE, Pause};
use crate::sync::lock;
use crate::{Error, ErrorKind, Result};

/// Waking a thread costs as much as a launch, so the monitor stays awake between close launches.
const LINGER: Duration = Duration::from_millis(20);

#[derive(Debug, Default)]
pub struct Monitor {
    /// How often any thread has polled the device.
    pub polls: Arc<AtomicU64>,
    thread: OnceLock<Thread>,
    hurried_at: Mutex<Option<Instant>>,
    /// Waiting threads that poll the device themselves.
    pub attendees: AtomicUsize,
}

impl Monitor {
    pub fn start(engine: &Arc<Engine>) -> Result<()> {
        let weak = Arc::downgrade(engine);
        let spawned = thread::Builder::new().name("gpu-graph".into()).spawn(move || watch(&weak));
        let handle = spawned.map_err(|cause| {
            Error::new(ErrorKind::OutOfMemory, format!("could not start a thread: {cause}"))
        })?;
        engine.monitor.thread.get_or_init(|| handle.thread().clone());
        Ok(())
    }

    pub fn is_this_thread(&self) -> bool {
        self.thread.get().is_some_and(|monitor| monitor.id() == thread::current().id())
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
    let (mut busy_at, mut polls) = (Instant::now(), 0);
    while let Some(engine) = engine.upgrade() {
        let monitor = &engine.monitor;
        let look = |scheduler: &mut Scheduler| {
            scheduler.poll();
            scheduler.pump();
            let is_busy = scheduler.needs_polling();
            let may_park = !is_busy && busy_at.elapsed() > LINGER;
            scheduler.note_monitor(may_park);
            (is_busy, may_park)
        };
        // While other threads poll, taking the lock would only get in their way.
        let is_covered = monitor.polls.load(Relaxed) != polls;
        let state = (!is_covered).then(|| engine.try_with(look)).flatten();
        let (is_busy, may_park) = state.unwrap_or((true, false));
        polls = monitor.polls.load(Relaxed);
        if is_busy {
            busy_at = Instant::now();
        }
        let is_needed = is_busy && monitor.attendees.load(Relaxed) == 0;
        let hurried_at = lock(&monitor.hurried_at).filter(|_| is_needed);
        let pause = hurried_at
            .map_or(Pause::Sleep(LONGEST_PAUSE), |at| Pause::after(at.elapsed(), &engine));
        drop(engine);
        if may_park { thread::park() } else { pause.take() }
    }
}
