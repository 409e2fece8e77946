//! Blocking until a signal ends.
//!
//! A driver's own wait keeps a core busy, and its callbacks are slow and unreliable. So a waiting
//! thread *attends*: it polls the device, closely at first and then less and less, and runs its
//! job's Rust code itself. After a while it leaves both to the background threads and sleeps.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::pause::Pause;
use super::scheduler::{NotYet, Scheduler};
use super::workers::{HostTask, Runner, Workers};
use super::{Signal, Subscription, deadlock};
use crate::Result;

const SHORTEST_SLEEP: Duration = Duration::from_micros(500);
const ATTEND_FOR: Duration = Duration::from_millis(64);
/// How long a blocked thread polls a GPU without sleeping. Waking up takes about 0.1 ms, which is
/// 1% of this.
const AWAKE_WHEN_BLOCKED: Duration = Duration::from_millis(10);

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl Signal {
    /// An error here is about the wait. The signal's own is in its outcome.
    pub fn wait(self: &Arc<Self>) -> Result<()> {
        self.engine.note_wait();
        if self.outcome().is_none() {
            let _blocked = deadlock::block_on(self)?;
            let (mut subscription, reports) = (Subscription::default(), self.take_over_report());
            self.attend(&mut subscription);
            if self.outcome().is_none() {
                Workers::stand_aside(|| self.sleep(&mut subscription, None));
            }
            if reports {
                self.report();
            }
        }
        Ok(())
    }

    /// It calls no driver and runs no user code, so neither can keep it past the time.
    pub fn wait_timeout(self: &Arc<Self>, timeout: Duration) -> Result<()> {
        if self.outcome().is_none() {
            let _blocked = deadlock::block_on(self)?;
            self.hurry();
            let deadline = Instant::now().checked_add(timeout);
            Workers::stand_aside(|| self.sleep(&mut Subscription::default(), deadline));
        }
        Ok(())
    }

    /// Wakes a task when the signal ends, unless the task is one that the signal is waiting for.
    pub fn wake_at_end(
        self: &Arc<Self>,
        subscription: &mut Subscription,
        waker: &Waker,
    ) -> Result<()> {
        drop(deadlock::block_on(self)?);
        subscription.renew(self, waker);
        self.hurry();
        Ok(())
    }

    pub fn hurry(&self) {
        self.engine.note_wait();
        self.engine.monitor.hurry();
    }

    fn attend(self: &Arc<Self>, subscription: &mut Subscription) {
        let engine = &self.engine;
        engine.monitor.attendees.fetch_add(1, Relaxed);
        let mut since = Instant::now();
        while self.outcome().is_none() {
            let waited = since.elapsed();
            if waited > ATTEND_FOR {
                self.job().into_iter().for_each(|id| engine.with(|it| it.stop_attending(id)));
                break;
            }
            let mut slack = Duration::ZERO;
            match engine.try_with(|scheduler| self.visit(scheduler, &mut slack)) {
                Some(Ok(Some(task))) => {
                    task(Runner::Attendee);
                    since = Instant::now();
                }
                Some(Ok(None)) | None if self.outcome().is_none() => {
                    let pause = if slack > SHORTEST_SLEEP {
                        Pause::Sleep(slack)
                    } else {
                        Pause::after(waited, AWAKE_WHEN_BLOCKED, engine.device().info().kind)
                    };
                    if !matches!(pause, Pause::Sleep(_)) || subscribe(self, subscription) {
                        pause.take();
                    }
                }
                _ => {}
            }
        }
        engine.monitor.attendees.fetch_sub(1, Relaxed);
    }

    /// Polls the device and takes the job's next task, if it has one.
    fn visit(
        &self,
        scheduler: &mut Scheduler,
        slack: &mut Duration,
    ) -> Result<Option<HostTask>, NotYet> {
        let id = self.job();
        id.and_then(|id| scheduler.job(id)).into_iter().for_each(|job| job.attendance().arrive());
        scheduler.poll();
        scheduler.pump();
        let Some(job) = id.and_then(|id| scheduler.job(id)) else { return Ok(None) };
        let id = job.id();
        *slack = job.slack();
        scheduler.take_task(id)
    }

    fn sleep(self: &Arc<Self>, subscription: &mut Subscription, deadline: Option<Instant>) {
        while self.outcome().is_none() {
            if !subscribe(self, subscription) {
                continue;
            }
            match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
                None => thread::park(),
                Some(Duration::ZERO) => return,
                Some(left) => thread::park_timeout(left),
            }
        }
    }
}

/// Whether the thread was subscribed already. If not, the signal may have ended unseen.
fn subscribe(signal: &Arc<Signal>, subscription: &mut Subscription) -> bool {
    let was_subscribed = subscription.is_active();
    if !was_subscribed {
        subscription.renew(signal, &Arc::new(Unpark(thread::current())).into());
    }
    was_subscribed
}
