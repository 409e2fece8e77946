//! What must wait until the scheduler's lock is released, because it may run the user's code.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::Waker;

use super::job::Job;
use super::workers::Task;
use super::{Batch, Body, Engine, Signal};
use crate::sync::debug_assert_unlocked;

#[derive(Default)]
pub struct Effects {
    pub wakers: Vec<Arc<Waker>>,
    pub tasks: Vec<Task>,
    /// Something is waiting for the device, and no thread is polling it.
    pub hurry: bool,
    /// Runs whose end is to be reported.
    pub ended: Vec<Arc<Signal>>,
    pub garbage: Vec<Garbage>,
}

/// Whatever may hold values of the user's.
#[expect(dead_code, reason = "most are only here to be dropped")]
pub enum Garbage {
    Batch(Box<Batch>),
    Body(Body),
    Job(Box<Job>),
    Signal(Arc<Signal>),
}

impl Effects {
    #[inline]
    pub fn is_empty(&self) -> bool {
        let Self { wakers, tasks, hurry, ended, garbage } = self;
        !hurry && wakers.is_empty() && tasks.is_empty() && ended.is_empty() && garbage.is_empty()
    }

    pub fn carry_out(self, engine: &Engine) {
        debug_assert_unlocked();
        if self.hurry {
            engine.monitor.hurry();
        }
        self.tasks.into_iter().for_each(|task| engine.workers.dispatch(task));
        self.ended.into_iter().for_each(|signal| shielded(move || signal.report()));
        self.wakers.into_iter().for_each(|waker| shielded(move || waker.wake_by_ref()));
        for garbage in self.garbage {
            shielded(move || {
                if let Garbage::Batch(batch) = garbage {
                    batch.recycle();
                }
            });
        }
    }
}

/// A panic in one user's waker or destructor must not stop the others' work.
fn shielded(work: impl FnOnce()) {
    _ = catch_unwind(AssertUnwindSafe(work));
}
