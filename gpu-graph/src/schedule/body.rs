//! A graph's Rust code, as a coroutine that yields batches.
//!
//! The macro turns a graph into an `async` block, so that its values and control flow are Rust's
//! own. Nothing ever wakes that future: it says through its thread's mailbox what it waits for, and
//! the scheduler polls it again when that has happened.

use std::cell::RefCell;
use std::mem::{self, ManuallyDrop};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::{fmt, thread};

use super::{Batch, JobBufferId, Output};
use crate::sync::debug_assert_unlocked;
use crate::{Error, Result};

/// What a suspended body waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// Fewer batches in flight.
    Room,
    /// The host stage that reads a value back.
    ReadBack,
}

/// What passes between the scheduler and a body during one poll.
#[derive(Debug, Default)]
pub struct Mailbox {
    /// From the body: what it has recorded, and what it waits for unless it has ended.
    pub batch: Option<Box<Batch>>,
    pub until: Option<Until>,
    /// From the scheduler: numbers of buffers that the body may use again.
    pub freed: Vec<JobBufferId>,
    /// How many commands a loop should record before it yields.
    pub quota: usize,
    /// A stage has failed, so loops end.
    pub has_failed: bool,
}

thread_local! {
    /// It is empty between polls. With no destructor, it also serves a thread that is ending.
    static MAILBOX: ManuallyDrop<RefCell<Mailbox>> = const {
        let freed = Vec::new();
        let empty = Mailbox { batch: None, until: None, freed, quota: 0, has_failed: false };
        ManuallyDrop::new(RefCell::new(empty))
    };
}

impl Mailbox {
    /// That of the body that this thread is in.
    #[inline]
    pub fn with<R>(visit: impl FnOnce(&mut Self) -> R) -> R {
        MAILBOX.with(|mailbox| visit(&mut mailbox.borrow_mut()))
    }

    /// Runs a body's code with this mailbox. That code may launch another graph in turn.
    #[inline]
    fn lend<R>(&mut self, code: impl FnOnce() -> R) -> thread::Result<R> {
        Self::with(|outer| mem::swap(self, outer));
        let result = catch_unwind(AssertUnwindSafe(code));
        Self::with(|ours| mem::swap(self, ours));
        result
    }
}

/// What a body's future ends with.
pub trait IntoOutput {
    fn into_output(self) -> Result<Output>;
}

/// A body's future without its type. An `async` block around it would double its size.
trait Coroutine: Send {
    fn resume(self: Pin<&mut Self>) -> Poll<Result<Output>>;
}

impl<F: Future<Output: IntoOutput> + Send> Coroutine for F {
    fn resume(self: Pin<&mut Self>) -> Poll<Result<Output>> {
        self.poll(&mut Context::from_waker(Waker::noop())).map(IntoOutput::into_output)
    }
}

pub struct Body {
    /// Until it has ended.
    future: Option<Pin<Box<dyn Coroutine>>>,
    /// What it was told last.
    pub(super) quota: usize,
}

#[derive(Debug)]
pub enum Progress {
    Suspended(Body, Until),
    Finished(Output),
    Failed(Error),
}

impl Body {
    /// Makes a body's future, and runs it up to its first wait.
    #[inline]
    pub fn start<F: Future<Output: IntoOutput> + Send + 'static>(
        quota: usize,
        make: impl FnOnce() -> Result<F>,
    ) -> (Box<Batch>, Progress) {
        let (mut body, mut mailbox) = (Self { future: None, quota }, Mailbox::default());
        let polled = mailbox.lend(|| {
            body.future = Some(Box::pin(make()?));
            body.poll()
        });
        body.conclude(polled, mailbox)
    }

    /// Runs the user's code, so it must not be called under a lock.
    pub(super) fn resume(mut self, mut mailbox: Mailbox) -> (Box<Batch>, Progress) {
        self.quota = mailbox.quota;
        let polled = mailbox.lend(|| self.poll());
        self.conclude(polled, mailbox)
    }

    #[inline]
    fn poll(&mut self) -> Poll<Result<Output>> {
        debug_assert_unlocked();
        let mut future = self.future.take().expect("a body that has ended is gone");
        let polled = future.as_mut().resume();
        self.future = polled.is_pending().then_some(future);
        polled
    }

    #[inline]
    fn conclude(
        self,
        polled: thread::Result<Poll<Result<Output>>>,
        mailbox: Mailbox,
    ) -> (Box<Batch>, Progress) {
        let progress = match (polled, mailbox.until) {
            (Ok(Poll::Ready(Ok(output))), _) => Progress::Finished(output),
            (Ok(Poll::Ready(Err(error))), _) => Progress::Failed(error),
            (Ok(Poll::Pending), Some(until)) => Progress::Suspended(self, until),
            (Ok(Poll::Pending), None) => Progress::Failed(Error::invalid(
                "code in a graph cannot `.await`; pass an `&Event` and wait with `after`",
            )),
            (Err(panic), _) => Progress::Failed(Error::from_panic(&*panic)),
        };
        (mailbox.batch.unwrap_or_default(), progress)
    }
}

/// A future that is given up leaves a last batch, which must not reach another body's mailbox.
impl Drop for Body {
    #[inline]
    fn drop(&mut self) {
        if let Some(future) = self.future.take() {
            _ = Mailbox::default().lend(|| drop(future));
        }
    }
}

impl Progress {
    /// That of a launch that has no code, and no result.
    pub fn finished() -> Self {
        Self::Finished(Box::new(()))
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Body").finish_non_exhaustive()
    }
}
