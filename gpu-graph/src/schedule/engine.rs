//! The lock around the scheduler, and the threads around the lock.

use std::fmt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use super::monitor_link::MonitorLink;
use super::scheduler::Scheduler;
use super::workers::Workers;
use crate::device::Device;
use crate::memory::HostPool;
use crate::sync::{DeferredWarnings, lock, try_lock};
use crate::{Error, Result};

/// Every job holds its engine, so the engine outlives the work on the device.
pub struct Engine {
    scheduler: Mutex<Scheduler>,
    /// Threads with real work that want the lock. Polling yields to them.
    contenders: AtomicUsize,
    runs: AtomicU64,
    /// The number of runs when somebody last waited.
    runs_at_wait: AtomicU64,
    pub(super) monitor: MonitorLink,
    pub(super) workers: Arc<Workers>,
    /// Tells it apart in a trace.
    pub(super) number: usize,
    pub host_pool: Arc<HostPool>,
    device: Arc<dyn Device>,
}

impl Engine {
    pub(super) fn with_workers(device: Arc<dyn Device>, workers: Arc<Workers>) -> Arc<Self> {
        static ENGINES: AtomicUsize = AtomicUsize::new(0);
        let monitor = MonitorLink::default();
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

    /// Changes something under the lock, and then submits what that made ready.
    #[inline]
    pub fn with<R>(&self, change: impl FnOnce(&mut Scheduler) -> R) -> R {
        self.apply(self.lock(), change)
    }

    /// The same, unless another thread has the lock or wants it.
    pub fn try_with<R>(&self, change: impl FnOnce(&mut Scheduler) -> R) -> Option<R> {
        let scheduler = (self.contenders.load(Relaxed) == 0).then(|| try_lock(&self.scheduler));
        Some(self.apply(scheduler??, change))
    }

    /// Like [`with`](Self::with), but it runs none of the user's code. The next `with` sees to that.
    pub(super) fn with_effects_left<R>(&self, change: impl FnOnce(&mut Scheduler) -> R) -> R {
        let (mut scheduler, _warnings) = (self.lock(), DeferredWarnings::begin());
        let result = change(&mut scheduler);
        scheduler.pump();
        result
    }

    #[inline]
    fn lock(&self) -> MutexGuard<'_, Scheduler> {
        try_lock(&self.scheduler).unwrap_or_else(|| {
            self.contenders.fetch_add(1, Relaxed);
            let scheduler = lock(&self.scheduler);
            self.contenders.fetch_sub(1, Relaxed);
            scheduler
        })
    }

    #[inline]
    fn apply<R>(
        &self,
        mut scheduler: MutexGuard<Scheduler>,
        change: impl FnOnce(&mut Scheduler) -> R,
    ) -> R {
        let warnings = DeferredWarnings::begin();
        let result = change(&mut scheduler);
        self.release(scheduler, warnings);
        result
    }

    fn release(&self, mut scheduler: MutexGuard<Scheduler>, warnings: DeferredWarnings) {
        scheduler.pump();
        let (needs_monitor, effects) = (scheduler.takes_monitor_back(), scheduler.take_effects());
        drop(scheduler);
        if needs_monitor {
            self.monitor.rouse();
        }
        warnings.end(|| {
            effects.into_iter().for_each(|effects| effects.carry_out(&self.monitor, &self.workers))
        });
    }

    /// Returns the number of a new run, and how many have started since anyone waited.
    #[inline]
    pub(super) fn count_run(&self) -> (u64, u64) {
        let run = self.runs.fetch_add(1, Relaxed);
        (run, run.saturating_sub(self.runs_at_wait.load(Relaxed)))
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
        self.monitor.close();
        self.workers.close();
    }
}
