//! The background thread that polls the device, so that runs progress with nobody waiting.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::Engine;
use super::lookout::Round;
use super::pause::{LONGEST_PAUSE, Pause};
use super::scheduler::Scheduler;
use crate::{Error, ErrorKind, Result};

/// Waking a thread costs as much as a launch, so the monitor stays awake between close launches.
const LINGER: Duration = Duration::from_millis(20);
/// How long it polls a GPU without sleeping. That is less than a blocked thread does, since the
/// program may want the core for something else.
const AWAKE_WHEN_AWAITED: Duration = Duration::from_millis(2);

pub fn start(engine: &Arc<Engine>) -> Result<()> {
    let (weak, lookout) = (Arc::downgrade(engine), engine.monitor.lookout.clone());
    let theirs = weak.clone();
    engine.monitor.connect(spawn("gpu-graph", move || watch(&theirs))?);
    spawn("gpu-graph-guard", move || {
        while let Some(stuck) = lookout.next_stuck_round() {
            let engine = weak.clone();
            // If no thread can be had, the round is soon found stuck again.
            _ = spawn("gpu-graph", move || take_over(&engine, stuck));
        }
    })
    .map(drop)
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<Thread> {
    let spawned = thread::Builder::new().name(name.into()).spawn(work);
    spawned.map(|handle| handle.thread().clone()).map_err(|cause| {
        Error::new(ErrorKind::OutOfMemory, format!("could not start a thread: {cause}"))
    })
}

fn take_over(engine: &Weak<Engine>, stuck: Round) {
    let Some(strong) = engine.upgrade() else { return };
    if strong.monitor.lookout.end_round(stuck) {
        strong.monitor.connect(thread::current());
        drop(strong);
        watch(engine);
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
        let (round, rousings) = (monitor.lookout.begin_round(), monitor.rousings());
        let state = (!is_covered).then(|| engine.try_with(look)).flatten();
        if !monitor.lookout.end_round(round) {
            // This round may have told the scheduler that its successor is not parked.
            return monitor.rouse();
        }
        let (is_busy, may_park) = state.unwrap_or((true, false));
        // If the user's code has blocked in this round, it may have used up a wake-up.
        let may_park = may_park && monitor.rousings() == rousings;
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
