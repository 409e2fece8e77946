//! The end of a run or an event, and who wants to hear of it.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Waker;

use slab::Slab;

use super::Engine;
use super::job::JobId;
use super::program::Output;
use super::scheduler::{Effects, Ready};
use super::workers::Task;
use crate::sync::lock;
use crate::{Profile, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Job,
    /// All jobs that started before it.
    Barrier,
    /// A trigger, or foreign code.
    Outside,
}

/// It ends once, under the scheduler's lock. Reading it and listening to it need no such lock.
pub struct Signal {
    outcome: OnceLock<Result<()>>,
    job: OnceLock<JobId>,
    inner: Mutex<Inner>,
    pub(super) origin: Origin,
    pub engine: Arc<Engine>,
}

#[derive(Default)]
struct Inner {
    wakers: Slab<Arc<Waker>>,
    gated: Vec<JobId>,
    callbacks: Vec<Task>,
    output: Option<Output>,
    profile: Option<Box<Profile>>,
}

impl Signal {
    pub(super) fn new(engine: &Arc<Engine>, origin: Origin) -> Arc<Self> {
        let (outcome, job, inner) = Default::default();
        Arc::new(Self { outcome, job, inner, origin, engine: engine.clone() })
    }

    pub fn open(engine: &Arc<Engine>) -> Arc<Self> {
        Self::new(engine, Origin::Outside)
    }

    pub fn ended(engine: &Arc<Engine>, outcome: Result<()>) -> Arc<Self> {
        let signal = Self::open(engine);
        signal.outcome.get_or_init(|| outcome);
        signal
    }

    /// Ends when every job that exists now has.
    pub fn after_all_jobs(engine: &Arc<Engine>) -> Arc<Self> {
        let signal = Self::new(engine, Origin::Barrier);
        signal.deliver(Some(Box::new(())), None);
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
        self.job.get().copied()
    }

    /// Orders the signals of jobs by when those started.
    pub fn number(&self) -> Option<u64> {
        self.job().map(|job| job.number)
    }

    pub(super) fn belongs_to(&self, job: JobId) {
        self.job.get_or_init(|| job);
    }

    pub(super) fn deliver(&self, output: Option<Output>, profile: Option<Profile>) {
        let mut inner = lock(&self.inner);
        (inner.output, inner.profile) = (output, profile.map(Box::new));
    }

    /// What a successful job left, once.
    pub fn take_delivery(&self) -> Option<(Output, Option<Profile>)> {
        let mut inner = lock(&self.inner);
        Some((inner.output.take()?, inner.profile.take().map(|profile| *profile)))
    }

    pub(super) fn end(&self, outcome: Result<()>, ready: &mut Ready, effects: &mut Effects) {
        let mut inner = lock(&self.inner);
        self.outcome.get_or_init(|| outcome);
        inner.gated.drain(..).for_each(|job| ready.push(job));
        effects.tasks.append(&mut inner.callbacks);
        effects.wakers.extend(inner.wakers.iter().map(|(_, waker)| waker.clone()));
    }

    /// Wakes those who wait, without ending.
    pub(super) fn nudge(&self, effects: &mut Effects) {
        effects.wakers.extend(lock(&self.inner).wakers.iter().map(|(_, waker)| waker.clone()));
    }

    /// Called under the scheduler's lock, so the signal cannot end meanwhile.
    pub(super) fn wake_job_at_end(&self, job: JobId) {
        lock(&self.inner).gated.push(job);
    }

    /// Runs `callback` on a worker thread once the signal has ended, and keeps the signal till then.
    pub fn call_at_end(self: &Arc<Self>, callback: impl FnOnce(Result<()>) + Send + 'static) {
        let signal = self.clone();
        let task: Task = Box::new(move |_| signal.outcome().cloned().map_or((), callback));
        let mut inner = lock(&self.inner);
        if self.outcome().is_none() {
            inner.callbacks.push(task);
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
        let place = lock(&signal.inner).wakers.insert(waker);
        *self = Self(Some((signal.clone(), place)));
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        if let Some((signal, place)) = &self.0 {
            let waker = lock(&signal.inner).wakers.remove(*place);
            drop(waker);
        }
    }
}
