//! The lock around the scheduler, and the threads around the lock.

use std::fmt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use super::job::Start;
use super::monitor::Monitor;
use super::scheduler::Scheduler;
use super::signal::Origin;
use super::workers::Workers;
use super::{Launch, Signal, deadlock, exit};
use crate::device::Device;
use crate::memory::HostPool;
use crate::profile::{self, Granularity, Profiler};
use crate::sync::{Quiet, lock, try_lock};
use crate::{Error, Result};

/// Every job holds its engine, so the engine outlives the work on the device.
pub struct Engine {
    scheduler: Mutex<Scheduler>,
    /// Threads with real work that want the lock. Polling yields to them.
    contenders: AtomicUsize,
    runs: AtomicU64,
    /// The number of runs when somebody last waited.
    runs_at_wait: AtomicU64,
    pub(super) monitor: Monitor,
    pub(super) workers: Arc<Workers>,
    /// Tells it apart in a trace.
    pub(super) number: usize,
    pub host_pool: Arc<HostPool>,
    device: Arc<dyn Device>,
}

impl Engine {
    pub fn new(device: Arc<dyn Device>) -> Result<Arc<Self>> {
        let engine = Self::with_workers(device, Workers::new(true));
        Monitor::start(&engine)?;
        exit::register(&engine);
        Ok(engine)
    }

    /// One that starts no thread. Nothing happens in it unless the caller polls or runs a task.
    #[cfg(feature = "__mock")]
    pub fn simulated(device: Arc<dyn Device>) -> Arc<Self> {
        Self::with_workers(device, Workers::new(false))
    }

    /// Runs the waiting task that `choose` picks by its place, and says whether there was any.
    #[cfg(feature = "__mock")]
    pub fn run_task(&self, choose: impl FnOnce(usize) -> usize) -> bool {
        self.workers.take(choose).map(|task| task(super::workers::Runner::Worker)).is_some()
    }

    fn with_workers(device: Arc<dyn Device>, workers: Arc<Workers>) -> Arc<Self> {
        static ENGINES: AtomicUsize = AtomicUsize::new(0);
        let monitor = Monitor::default();
        Arc::new(Self {
            scheduler: Mutex::new(Scheduler::new(&device, monitor.polls.clone())),
            contenders: 0.into(),
            runs: 0.into(),
            runs_at_wait: 0.into(),
            monitor,
            workers,
            number: ENGINES.fetch_add(1, Relaxed),
            host_pool: HostPool::new(device.clone()),
            device,
        })
    }

    #[inline]
    pub fn device(&self) -> &dyn Device {
        &*self.device
    }

    /// Refuses what belongs to another context.
    #[inline]
    pub fn check_owns(&self, owner: &Self, what: impl fmt::Display) -> Result<()> {
        if std::ptr::eq(self, owner) {
            return Ok(());
        }
        let device = &owner.device().info().name;
        Err(Error::invalid(format!(
            "{what} belongs to another context (on {device}); make it with this one, or move a \
             buffer's data over with `copy_from`"
        )))
    }

    pub fn start(self: &Arc<Self>, mut launch: Launch) -> Arc<Signal> {
        // Such a wait may be refused, and then nobody would take the job's tasks.
        launch.is_awaited = launch.is_awaited && !deadlock::is_inside_a_run();
        let compiled = &launch.executable.compiled;
        if launch.profiler.is_none() && profile::is_tracing() {
            launch.profiler = Some(Profiler::new(compiled, Granularity::Stage));
        }
        let run = self.runs.fetch_add(1, Relaxed);
        tracing::debug!(graph = compiled.name, run, "run started");
        if launch.batch.claims.iter().any(|claimed| claimed.handle.has_recorded_writes()) {
            tracing::warn!(
                run,
                "a buffer that an open capture writes is used outside that capture; this happens \
                 now, before the recorded work, and a replay does not repeat it"
            );
        }
        exit::guard_this_thread();
        let Launch { executable, mut batch, progress, stream, profiler, is_awaited } = launch;
        // In the batch, they would keep buffers that the user drops from the pool.
        let claims = std::mem::take(&mut batch.claims);
        let signal = Signal::new(self, Origin::Job(executable, run));
        let start = Start { claims: &claims, batch, progress, stream, profiler, is_awaited };
        let unwaited = run.saturating_sub(self.runs_at_wait.load(Relaxed));
        self.with(|scheduler| scheduler.start(signal.clone(), start, unwaited));
        signal
    }

    /// Changes something under the lock, and then submits what that made ready.
    #[inline]
    pub fn with<R>(&self, change: impl FnOnce(&mut Scheduler) -> R) -> R {
        let scheduler = try_lock(&self.scheduler).unwrap_or_else(|| {
            self.contenders.fetch_add(1, Relaxed);
            let scheduler = lock(&self.scheduler);
            self.contenders.fetch_sub(1, Relaxed);
            scheduler
        });
        self.apply(scheduler, change)
    }

    /// The same, unless another thread has the lock or wants it.
    pub fn try_with<R>(&self, change: impl FnOnce(&mut Scheduler) -> R) -> Option<R> {
        let scheduler = (self.contenders.load(Relaxed) == 0).then(|| try_lock(&self.scheduler));
        Some(self.apply(scheduler??, change))
    }

    #[inline]
    fn apply<R>(
        &self,
        mut scheduler: MutexGuard<Scheduler>,
        change: impl FnOnce(&mut Scheduler) -> R,
    ) -> R {
        let quiet = Quiet::begin();
        let result = change(&mut scheduler);
        self.release(scheduler, quiet);
        result
    }

    fn release(&self, mut scheduler: MutexGuard<Scheduler>, quiet: Quiet) {
        scheduler.pump();
        let (needs_monitor, effects) = (scheduler.takes_monitor_back(), scheduler.take_effects());
        drop(scheduler);
        if needs_monitor {
            self.monitor.rouse();
        }
        quiet.end(|| effects.into_iter().for_each(|effects| effects.carry_out(self)));
    }

    pub(super) fn note_wait(&self) {
        self.runs_at_wait.store(self.runs.load(Relaxed), Relaxed);
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Engine").field(&self.device().info().name).finish()
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.monitor.rouse();
        self.workers.close();
    }
}
