//! What must wait until the scheduler's lock is released, because it may run the user's code.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::monitor_link::MonitorLink;
use super::signal::Notices;
use super::workers::Workers;
use super::{Batch, Body, Signal};
use crate::sync::debug_assert_unlocked;

#[derive(Default)]
pub struct Effects {
    pub notices: Notices,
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
    Job(Box<dyn Send>),
    Signal(Arc<Signal>),
}

impl Effects {
    #[inline]
    pub fn is_empty(&self) -> bool {
        let Self { notices: Notices { wakers, tasks }, hurry, ended, garbage } = self;
        !hurry && wakers.is_empty() && tasks.is_empty() && ended.is_empty() && garbage.is_empty()
    }

    pub fn carry_out(self, monitor: &MonitorLink, workers: &Arc<Workers>) {
        debug_assert_unlocked();
        if self.hurry {
            monitor.hurry();
        }
        self.notices.tasks.into_iter().for_each(|task| workers.dispatch(task));
        self.ended.into_iter().for_each(|signal| shielded(move || signal.report()));
        self.notices.wakers.into_iter().for_each(|waker| shielded(move || waker.wake_by_ref()));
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
