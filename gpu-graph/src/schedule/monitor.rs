//! The background thread that polls the device, so that runs progress with nobody waiting.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use super::Engine;
use super::pause::{LONGEST_PAUSE, Pause};
use super::scheduler::Scheduler;
use crate::{Error, ErrorKind, Result};

/// Waking a thread costs as much as a launch, so the monitor stays awake between close launches.
const LINGER: Duration = Duration::from_millis(20);
/// How long it polls a GPU without sleeping. That is less than a blocked thread does, since the
/// program may want the core for something else.
const AWAKE_WHEN_AWAITED: Duration = Duration::from_millis(2);

pub fn start(engine: &Arc<Engine>) -> Result<()> {
    let weak = Arc::downgrade(engine);
    let spawned = thread::Builder::new().name("gpu-graph".into()).spawn(move || watch(&weak));
    let handle = spawned.map_err(|cause| {
        Error::new(ErrorKind::OutOfMemory, format!("could not start a thread: {cause}"))
    })?;
    engine.monitor.connect(handle.thread().clone());
    Ok(())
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
        let hurried_at = monitor.hurried_at().filter(|_| is_needed);
        let pause = hurried_at.map_or(Pause::Sleep(LONGEST_PAUSE), |at| {
            Pause::after(at.elapsed(), AWAKE_WHEN_AWAITED, engine.device().info().kind)
        });
        drop(engine);
        if may_park { thread::park() } else { pause.take() }
    }
}
