//! A launch in flight.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

#[cfg(doc)]
use crate::ErrorKind::*;
use crate::schedule::{Output, Signal, Subscription, Unreported};
use crate::sync::lock;
use crate::{Error, Event, Profile, Result, profile};

/// Gives a job's output its type back.
pub(crate) type Unpack<O> = fn(Output, Option<Profile>) -> Option<O>;

/// A launch in flight, which ends with an `O` or with its first error.
///
/// It is a [`Future`] that needs no particular runtime. It progresses whether or not anyone polls
/// it, and dropping it neither blocks nor cancels.
///
/// ```
/// # let ctx = gpu_graph::Context::open()?;
/// let x = ctx.upload(&[1, 2, 3])?;
/// let download = x.read()?;
/// // The host is free for other work here.
/// assert_eq!(download.wait()?, [1, 2, 3]); // or: download.await?
/// # Ok::<(), gpu_graph::Error>(())
/// ```
pub struct Run<O> {
    signal: Arc<Signal>,
    subscription: Subscription,
    unpack: Unpack<O>,
    /// Set if the run synchronises a stream.
    reports: Option<Unreported>,
}

impl Run<()> {
    pub(crate) fn of(signal: Arc<Signal>) -> Self {
        Self::new(signal, |_, _| Some(()))
    }

    pub(crate) fn reporting(self, failure: Unreported) -> Self {
        Self { reports: Some(failure), ..self }
    }
}

impl<O> Run<O> {
    pub(crate) fn new(signal: Arc<Signal>, unpack: Unpack<O>) -> Self {
        Self { signal, subscription: Subscription::default(), unpack, reports: None }
    }

    /// Blocks until the run has ended. The thread may run its host stages meanwhile.
    ///
    /// # Errors
    ///
    /// The run's first failure, which names its [stage](Error::stage):
    ///
    /// - [`Host`] if Rust code in it failed or panicked.
    /// - [`Event`](crate::ErrorKind::Event) if an event that it waited for failed.
    /// - [`Poisoned`] if an earlier failure has spoilt one of its buffers, or its stream.
    /// - [`InvalidArgument`] if a size or a `require` is wrong that `launch` did not get to.
    /// - [`Cancelled`] after [`cancel`](Self::cancel).
    /// - [`Capture`] if a stream recorded the launch, and so nothing ran.
    /// - [`OutOfMemory`] or [`Driver`] if the device failed.
    ///
    /// Also [`Deadlock`] if it is called in a host stage or a callback that the run waits for.
    pub fn wait(self) -> Result<O> {
        self.signal.wait()?;
        self.take().unwrap_or_else(|| unreachable!("`wait` returns when the signal has ended"))
    }

    /// Blocks for at most `timeout`, whatever the driver does. `None` means that the run goes on.
    ///
    /// # Errors
    ///
    /// As for [`wait`](Self::wait), and [`InvalidArgument`] if an earlier call has taken the
    /// result. Running out of time is no error.
    pub fn wait_timeout(&mut self, timeout: Duration) -> Result<Option<O>> {
        self.signal.wait_timeout(timeout)?;
        self.take().transpose()
    }

    /// Whether the run has ended, well or badly.
    pub fn is_complete(&self) -> bool {
        self.signal.has_ended()
    }

    /// Skips every stage that is still on the host, and ends any loop.
    ///
    /// What the device already has runs on, since OpenCL cannot take it back. If anything was
    /// skipped, the run ends with [`Cancelled`] and the buffers that it should have written are
    /// poisoned; if not, it ends as it would have.
    pub fn cancel(&self) {
        self.signal.engine.with(|scheduler| scheduler.cancel(&self.signal));
    }

    /// An event that completes or fails with the run.
    pub fn event(&self) -> Event {
        Event(self.signal.clone())
    }

    /// Calls `callback` with the result, on a thread of the library's.
    pub fn on_complete(self, callback: impl FnOnce(Result<O>) + Send + 'static)
    where
        O: 'static,
    {
        self.signal.clone().call_at_end(move |_| callback(self.wait()));
    }

    fn take(&self) -> Option<Result<O>> {
        let outcome = self.signal.outcome()?.clone();
        profile::flush_trace();
        if let (Err(_), Some(unreported)) = (&outcome, &self.reports) {
            *lock(unreported) = None;
        }
        Some(outcome.and_then(|()| {
            let delivery = self.signal.take_delivery();
            let output = delivery.and_then(|(output, profile)| (self.unpack)(output, profile));
            output.ok_or_else(|| Error::invalid("the run has already returned its result"))
        }))
    }
}

impl<O> Future for Run<O> {
    type Output = Result<O>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<O>> {
        let this = self.get_mut();
        if this.signal.outcome().is_none() {
            this.signal.wake_at_end(&mut this.subscription, context.waker())?;
        }
        this.take().map_or(Poll::Pending, Poll::Ready)
    }
}

impl<O> fmt::Debug for Run<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Run").field(&self.signal).finish()
    }
}
