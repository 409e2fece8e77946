//! A graph's Rust code, as a coroutine that yields batches.
//!
//! The macro turns a graph into an `async` block, so that its values and control flow are Rust's
//! own. Nothing ever wakes that future: it says through a mailbox what it waits for, and the
//! scheduler polls it again when that has happened.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::{fmt, mem};

use super::{Batch, OpId};
use crate::sync::lock;
use crate::{Error, Result};

pub type Output = Box<dyn Any + Send>;

/// What a suspended program waits for.
#[derive(Clone, Copy, Debug)]
pub enum Until {
    /// Fewer batches in flight.
    Room,
    /// The host stage that reads a value back.
    Ran(OpId),
}

#[derive(Debug, Default)]
pub struct Mailbox {
    pub batch: Batch,
    pub until: Option<Until>,
    /// Slots that the program may use again.
    pub freed: Vec<usize>,
    /// How many steps a loop should record before it yields.
    pub quota: usize,
    /// Whether passes may go as a [`Repeat`](super::Repeat), which a profile could not tell apart.
    pub may_repeat: bool,
    /// A stage has failed, so loops end.
    pub has_failed: bool,
}

pub struct Program {
    future: Pin<Box<dyn Future<Output = Result<Output>> + Send>>,
    mailbox: Arc<Mutex<Mailbox>>,
}

#[derive(Debug)]
pub enum Progress {
    Suspended(Program, Until),
    Finished(Output),
    Failed(Error),
}

impl Program {
    pub fn new(
        mailbox: Arc<Mutex<Mailbox>>,
        future: impl Future<Output = Result<Output>> + Send + 'static,
    ) -> Self {
        Self { future: Box::pin(future), mailbox }
    }

    pub fn mailbox(&self) -> &Mutex<Mailbox> {
        &self.mailbox
    }

    /// Runs user code, so it must not be called under the scheduler's lock.
    pub fn resume(mut self) -> (Batch, Progress) {
        let mut context = Context::from_waker(Waker::noop());
        let polled = catch_unwind(AssertUnwindSafe(|| self.future.as_mut().poll(&mut context)));
        let mut mailbox = lock(&self.mailbox);
        let (batch, until) = (mem::take(&mut mailbox.batch), mailbox.until.take());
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
        (batch, progress)
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").finish_non_exhaustive()
    }
}
