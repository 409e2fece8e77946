//! A graph's Rust code, as a coroutine that yields batches.
//!
//! The macro turns a graph into an `async` block, so that its values and control flow are Rust's
//! own. Nothing ever wakes that future: it says through a mailbox what it waits for, and the
//! scheduler polls it again when that has happened.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use super::{Batch, JobBufferId, Output};
use crate::sync::{debug_assert_unlocked, lock};
use crate::{Error, Result};

/// What a suspended body waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// Fewer batches in flight.
    Room,
    /// The host stage that reads a value back.
    ReadBack,
}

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

pub struct Body {
    future: Pin<Box<dyn Future<Output = Result<Output>> + Send>>,
    /// It is dropped after the future, which leaves its last batch there.
    mailbox: MailboxReader,
}

/// The scheduler's end of a mailbox. The mailbox serves later launches, so no batch may stay in it.
#[derive(Debug)]
pub struct MailboxReader(pub Arc<Mutex<Mailbox>>);

impl Drop for MailboxReader {
    fn drop(&mut self) {
        let unread = lock(&self.0).batch.take();
        drop(unread);
    }
}

#[derive(Debug)]
pub enum Progress {
    Suspended(Body, Until),
    Finished(Output),
    Failed(Error),
}

impl Body {
    pub fn new(
        mailbox: MailboxReader,
        future: impl Future<Output = Result<Output>> + Send + 'static,
    ) -> Self {
        Self { future: Box::pin(future), mailbox }
    }

    pub(super) fn mailbox(&self) -> &Mutex<Mailbox> {
        &self.mailbox.0
    }

    /// Runs the user's code, so it must not be called under a lock.
    pub fn resume(mut self) -> (Box<Batch>, Progress) {
        debug_assert_unlocked();
        let mut context = Context::from_waker(Waker::noop());
        let polled = catch_unwind(AssertUnwindSafe(|| self.future.as_mut().poll(&mut context)));
        let mut mailbox = lock(self.mailbox());
        let (batch, until) = (mailbox.batch.take(), mailbox.until.take());
        drop(mailbox);
        let progress = match (polled, until) {
            (Ok(Poll::Ready(Ok(output))), _) => Progress::Finished(output),
            (Ok(Poll::Ready(Err(error))), _) => Progress::Failed(error),
            (Ok(Poll::Pending), Some(until)) => Progress::Suspended(self, until),
            (Ok(Poll::Pending), None) => Progress::Failed(Error::invalid(
                "code in a graph cannot `.await`; pass an `&Event` and wait with `after`",
            )),
            (Err(panic), _) => Progress::Failed(Error::from_panic(&*panic)),
        };
        (batch.unwrap_or_else(Batch::new), progress)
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
