//! The lock around the scheduler, and the threads around the lock.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use qcell::{QCellOwner, QCellOwnerID};

use super::monitor::Monitor;
use super::scheduler::{Effects, Scheduler};
use super::signal::Origin;
use super::workers::Workers;
use super::{Launch, Signal};
use crate::Result;
use crate::driver;
use crate::memory::HostPool;
use crate::profile::{self, Profiler};
use crate::sync::{lock, try_lock};

/// Every job holds its engine, so the engine outlives the work on the device.
pub struct Engine {
    scheduler: Mutex<Scheduler>,
    /// Threads with real work that want the lock. Polling yields to them.
    contenders: AtomicUsize,
    unwaited_launches: AtomicU64,
    pub(super) monitor: Monitor,
    pub(super) workers: Arc<Workers>,
    pub kernel_owner: QCellOwnerID,
    pub host_pool: Arc<HostPool>,
    pub driver: Arc<driver::Context>,
}

impl Engine {
    pub fn new(device: driver::Device) -> Result<Arc<Self>> {
        let driver = Arc::new(driver::Context::new(device)?);
        let (kernels, monitor) = (QCellOwner::new(), Monitor::default());
        let engine = Arc::new(Self {
            kernel_owner: kernels.id(),
            scheduler: Mutex::new(Scheduler::new(&driver, kernels, monitor.polls.clone())),
            contenders: AtomicUsize::new(0),
            unwaited_launches: AtomicU64::new(0),
            monitor,
            workers: Arc::default(),
            host_pool: HostPool::new(driver.clone())?,
            driver,
        });
        Monitor::start(&engine)?;
        super::exit::register(&engine);
        Ok(engine)
    }

    pub fn start(self: &Arc<Self>, mut launch: Launch) -> Arc<Signal> {
        // Such a wait may be refused, and then nobody would take the job's tasks.
        launch.is_awaited &= !super::deadlock::is_inside_a_run();
        if launch.profiler.is_none() && profile::is_tracing() {
            launch.profiler = Some(Profiler::new(&launch.stages, &self.driver, Instant::now()));
        }
        super::exit::guard_this_thread();
        let signal = Signal::new(self, Origin::Job);
        let unwaited = self.unwaited_launches.fetch_add(1, Relaxed);
        self.with(|scheduler| scheduler.start(signal.clone(), launch, unwaited));
        signal
    }

    /// Changes something under the lock, and then submits what that made ready.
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

    fn apply<R>(
        &self,
        mut scheduler: MutexGuard<Scheduler>,
        change: impl FnOnce(&mut Scheduler) -> R,
    ) -> R {
        let result = change(&mut scheduler);
        scheduler.pump();
        let rouse = scheduler.monitor_is_parked && scheduler.needs_polling();
        scheduler.monitor_is_parked &= !rouse;
        let effects = &mut scheduler.shared.effects;
        let effects = (!effects.is_empty()).then(|| std::mem::take(effects));
        drop(scheduler);
        if rouse {
            self.monitor.rouse();
        }
        effects.into_iter().for_each(|effects| self.carry_out(effects));
        result
    }

    fn carry_out(&self, effects: Effects) {
        if effects.hurry {
            self.monitor.hurry();
        }
        // A panic in one user's waker or destructor must not stop the others' work.
        let Effects { wakers, tasks, batches, declarations, programs, jobs, signals, .. } = effects;
        tasks.into_iter().for_each(|task| self.workers.dispatch(task));
        for waker in wakers {
            _ = catch_unwind(AssertUnwindSafe(|| waker.wake_by_ref()));
        }
        _ = catch_unwind(AssertUnwindSafe(|| {
            drop((batches, declarations, programs, jobs, signals))
        }));
    }

    pub(super) fn note_wait(&self) {
        self.unwaited_launches.store(0, Relaxed);
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Engine").field(&self.driver.device.info.name).finish()
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.monitor.rouse();
        self.workers.close();
    }
}
