//! The end of a run or an event, and who wants to hear of it.

use std::any::Any;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Waker;

use slab::Slab;

use super::ready::{JobId, Ready};
use super::workers::HostTask;
use super::{Engine, Executable};
use crate::Result;
use crate::profile::Profile;
use crate::sync::lock;

/// What a job that has succeeded leaves for its run.
pub type Output = Box<dyn Any + Send>;

/// Those who are to hear of something once the scheduler's lock is released.
#[derive(Default)]
pub struct Notices {
    pub wakers: Vec<Arc<Waker>>,
    pub tasks: Vec<HostTask>,
}

#[derive(Debug)]
pub enum EndedBy {
    /// `run` is the number that `tracing` events give it.
    Job { id: JobId, executable: Arc<Executable>, run: u64 },
    /// All jobs that started before it.
    EarlierJobs,
    /// A trigger, or foreign code.
    Outside,
}

/// It ends once, under the scheduler's lock. Reading it and listening to it need no such lock.
pub struct Signal {
    outcome: OnceLock<Result<()>>,
    inner: Mutex<Inner>,
    /// Whether some thread has undertaken to [report](Self::report) the end.
    has_reporter: AtomicBool,
    ended_by: EndedBy,
    pub engine: Arc<Engine>,
}

#[derive(Default)]
struct Inner {
    /// Most signals never have any.
    listeners: Option<Box<Listeners>>,
    output: Option<Output>,
    profile: Option<Box<Profile>>,
}

#[derive(Default)]
struct Listeners {
    wakers: Slab<Arc<Waker>>,
    gated: BTreeSet<JobId>,
    callbacks: Vec<HostTask>,
}

impl Inner {
    fn listeners(&mut self) -> &mut Listeners {
        self.listeners.get_or_insert_default()
    }
}

impl Listeners {
    fn wake(&self, notices: &mut Notices) {
        notices.wakers.extend(self.wakers.iter().map(|(_, waker)| waker.clone()));
    }
}

impl Signal {
    #[inline]
    pub(super) fn new(engine: &Arc<Engine>, ended_by: EndedBy) -> Arc<Self> {
        let (outcome, inner, has_reporter) = Default::default();
        Arc::new(Self { outcome, inner, has_reporter, ended_by, engine: engine.clone() })
    }

    pub fn open(engine: &Arc<Engine>) -> Arc<Self> {
        Self::new(engine, EndedBy::Outside)
    }

    pub fn ended(engine: &Arc<Engine>, outcome: Result<()>) -> Arc<Self> {
        let signal = Self::open(engine);
        signal.outcome.get_or_init(|| outcome);
        signal
    }

    /// Ends when every job that exists now has.
    pub fn after_all_jobs(engine: &Arc<Engine>) -> Arc<Self> {
        let signal = Self::new(engine, EndedBy::EarlierJobs);
        lock(&signal.inner).output = Some(Box::new(()));
        engine.with(|scheduler| scheduler.end_after_all_jobs(signal.clone()));
        signal
    }

    pub fn outcome(&self) -> Option<&Result<()>> {
        self.outcome.get()
    }

    /// Asks the driver first, if that takes no waiting.
    pub fn has_ended(&self) -> bool {
        if self.outcome().is_none() {
            self.engine.note_wait();
            self.engine.try_with(|scheduler| scheduler.poll());
        }
        self.outcome().is_some()
    }

    pub(super) fn job(&self) -> Option<JobId> {
        if let EndedBy::Job { id, .. } = self.ended_by { Some(id) } else { None }
    }

    /// Orders the signals of jobs by when those started.
    pub fn job_number(&self) -> Option<u64> {
        self.job().map(|job| job.number)
    }

    /// What `tracing` events call its run.
    pub fn run(&self) -> Option<u64> {
        if let EndedBy::Job { run, .. } = self.ended_by { Some(run) } else { None }
    }

    pub(super) fn is_barrier(&self) -> bool {
        matches!(self.ended_by, EndedBy::EarlierJobs)
    }

    #[inline]
    pub(super) fn executable(&self) -> &Executable {
        match &self.ended_by {
            EndedBy::Job { executable, .. } => executable,
            _ => unreachable!("only a job asks, of its own signal"),
        }
    }

    /// Returns whether the caller is the one to report. A thread that blocks on the run asks early,
    /// so that its wait never returns before the report.
    pub(super) fn take_over_report(&self) -> bool {
        !self.has_reporter.swap(true, Relaxed)
    }

    /// Tells `tracing` of a run's end. That runs the user's subscriber.
    pub(super) fn report(&self) {
        match (&self.ended_by, self.outcome()) {
            (EndedBy::Job { executable, run, .. }, Some(Ok(()))) => {
                tracing::debug!(graph = executable.compiled.name, run, "run ended");
            }
            (EndedBy::Job { run, .. }, Some(Err(error))) => {
                tracing::warn!(run, error = %format_args!("{error:#}"), "run failed")
            }
            _ => {}
        }
    }

    /// What a successful job left, once.
    pub fn take_delivery(&self) -> Option<(Output, Option<Profile>)> {
        let mut inner = lock(&self.inner);
        Some((inner.output.take()?, inner.profile.take().map(|profile| *profile)))
    }

    pub(super) fn end(&self, outcome: Result<()>, ready: &mut Ready, notices: &mut Notices) {
        self.end_with(outcome, None, ready, notices);
    }

    #[inline]
    pub(super) fn end_with(
        &self,
        outcome: Result<()>,
        delivery: Option<(Output, Option<Box<Profile>>)>,
        ready: &mut Ready,
        notices: &mut Notices,
    ) {
        let mut inner = lock(&self.inner);
        if let Some((output, profile)) = delivery {
            (inner.output, inner.profile) = (Some(output), profile);
        }
        let first_end = self.outcome.set(outcome);
        debug_assert!(first_end.is_ok(), "a signal ends once");
        if let Some(listeners) = &mut inner.listeners {
            std::mem::take(&mut listeners.gated).into_iter().for_each(|job| ready.push(job));
            notices.tasks.append(&mut listeners.callbacks);
            listeners.wake(notices);
        }
    }

    /// Wakes those who wait, without ending.
    pub(super) fn nudge(&self, notices: &mut Notices) {
        lock(&self.inner).listeners.iter().for_each(|listeners| listeners.wake(notices));
    }

    /// Called under the scheduler's lock, so the signal cannot end meanwhile.
    pub(super) fn wake_job_at_end(&self, job: JobId) {
        lock(&self.inner).listeners().gated.insert(job);
    }

    /// For a job that waits for nothing any more. An event may stay open for ever.
    pub(super) fn forget_job(&self, job: JobId) {
        lock(&self.inner).listeners().gated.remove(&job);
    }

    /// Runs `callback` on a worker thread once the signal has ended, and keeps the signal till then.
    pub fn call_at_end(self: &Arc<Self>, callback: impl FnOnce(Result<()>) + Send + 'static) {
        let signal = self.clone();
        let task: HostTask = Box::new(move |_| signal.outcome().cloned().map_or((), callback));
        let mut inner = lock(&self.inner);
        if self.outcome().is_none() {
            inner.listeners().callbacks.push(task);
            drop(inner);
            self.hurry();
        } else {
            drop(inner);
            self.engine.workers.dispatch(task);
        }
    }
}

impl fmt::Debug for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.outcome() {
            None => f.write_str("pending"),
            Some(outcome) => outcome.fmt(f),
        }
    }
}

/// A waker's place with a signal. Dropping it gives up the place.
#[derive(Debug, Default)]
pub struct Subscription(Option<(Arc<Signal>, usize)>);

impl Subscription {
    pub(super) fn is_active(&self) -> bool {
        self.0.is_some()
    }

    /// Check the outcome afterwards: a signal that has ended wakes nobody.
    pub(super) fn renew(&mut self, signal: &Arc<Signal>, waker: &Waker) {
        // Cloning a waker runs its owner's code, so the scheduler only clones this `Arc`.
        let waker = Arc::new(waker.clone());
        let place = lock(&signal.inner).listeners().wakers.insert(waker);
        *self = Self(Some((signal.clone(), place)));
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        if let Some((signal, place)) = &self.0 {
            let waker = lock(&signal.inner).listeners().wakers.remove(*place);
            drop(waker);
        }
    }
}
