//! Events, and the triggers that end them.

use std::ffi::c_void;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

#[cfg(doc)]
use crate::ErrorKind::*;
use crate::device::opencl::OpenCl;
use crate::schedule::{Signal, Subscription};
use crate::{Error, ErrorKind, Result, profile};

/// Something that completes or fails once. Stages wait for it with `after`, streams with
/// [`wait`](crate::Stream::wait), and tasks with `.await`.
///
/// It comes from [`Context::user_event`](crate::Context::user_event),
/// [`Context::import_event`](crate::Context::import_event), [`Run::event`](crate::Run::event) or
/// [`Stream::record`](crate::Stream::record).
///
/// ```
/// # let ctx = gpu_graph::Context::open()?;
/// gpu_graph::gpu_graph! {
///     graph Gated(go: &gpu_graph::Event) -> (y: [u32; 2]) {
///         fill(y, 7) after go;
///     }
/// }
///
/// let (trigger, go) = ctx.user_event()?;
/// let run = Gated::new(&ctx)?.launch(&go)?;
/// assert!(!run.is_complete());
/// trigger.complete();
/// assert_eq!(run.wait()?.y, [7, 7]);
/// # Ok::<(), gpu_graph::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Event(pub(crate) Arc<Signal>);

impl Event {
    /// Whether it has ended, well or badly.
    pub fn is_complete(&self) -> bool {
        self.0.has_ended()
    }

    /// Blocks until it has ended.
    ///
    /// # Errors
    ///
    /// Its failure: [`ErrorKind::Event`] if its trigger failed or was dropped, or an imported event
    /// failed, and else the error of its run or stream. [`Deadlock`] if it is called in a host
    /// stage or a callback that the event waits for.
    pub fn wait(&self) -> Result<()> {
        self.0.wait()?;
        self.outcome().unwrap_or(Ok(()))
    }

    /// Blocks for at most `timeout`, whatever the driver does, and returns whether it has completed.
    ///
    /// # Errors
    ///
    /// As for [`wait`](Self::wait). Running out of time is no error.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<bool> {
        self.0.wait_timeout(timeout)?;
        Ok(self.outcome().transpose()?.is_some())
    }

    /// A `cl_event` of this context that ends when this event does, with a negative status if it
    /// fails. The caller owns one reference, and must release it.
    ///
    /// Drivers disagree on what becomes of commands behind a failed event, and some abort.
    ///
    /// # Errors
    ///
    /// [`Unsupported`] through CUDA, or [`Driver`] if the driver cannot make an event.
    pub fn export(&self) -> Result<*mut c_void> {
        let (raw, end) = OpenCl::of(self.0.engine.device())?.export_event()?;
        self.0.call_at_end(move |outcome| end(outcome.is_ok()));
        Ok(raw)
    }

    fn outcome(&self) -> Option<Result<()>> {
        self.0.outcome().cloned().inspect(|_| profile::flush_trace())
    }
}

/// What `.await` makes of an [`Event`]. It needs no particular runtime.
#[derive(Debug)]
#[must_use = "nothing waits unless it is awaited"]
pub struct EventFuture {
    event: Event,
    subscription: Subscription,
}

impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = EventFuture;

    fn into_future(self) -> EventFuture {
        EventFuture { event: self, subscription: Subscription::default() }
    }
}

impl IntoFuture for &Event {
    type Output = Result<()>;
    type IntoFuture = EventFuture;

    fn into_future(self) -> EventFuture {
        self.clone().into_future()
    }
}

impl Future for EventFuture {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        let Self { event, subscription } = self.get_mut();
        if event.0.outcome().is_none() {
            event.0.wake_at_end(subscription, context.waker())?;
        }
        event.outcome().map_or(Poll::Pending, Poll::Ready)
    }
}

/// Ends one [`Event`], from any thread, before or after the launches that wait for it.
///
/// Dropping it fails the event, so that nothing waits for ever.
#[derive(Debug)]
#[must_use = "dropping a trigger fails its event"]
pub struct Trigger(pub(crate) Arc<Signal>);

impl Trigger {
    /// Lets the stages behind the event go.
    pub fn complete(self) {
        self.end(Ok(()));
    }

    /// Skips the stages behind the event. Their runs end with an error whose source is `reason`.
    pub fn fail(self, reason: impl Into<Box<dyn std::error::Error + Send + Sync>>) {
        self.end(Err(Error::from_user(ErrorKind::Event, reason.into())));
    }

    fn end(&self, outcome: Result<()>) {
        self.0.engine.with(|scheduler| scheduler.end(&self.0, outcome));
    }
}

impl Drop for Trigger {
    fn drop(&mut self) {
        if self.0.outcome().is_none() {
            self.end(Err(Error::new(
                ErrorKind::Event,
                "its trigger was dropped without `complete`",
            )));
        }
    }
}
