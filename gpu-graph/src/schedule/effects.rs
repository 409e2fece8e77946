//! What must wait until the scheduler's lock is released, because it may run the user's code.

use std::cell::Cell;
use std::mem;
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
    Signal(Arc<Signal>),
    Other(Box<dyn Send>),
}

thread_local! {
    /// Empty ones, whose lists have room.
    static SPARE: Cell<Option<Box<Effects>>> = const { Cell::new(None) };
}

impl Effects {
    #[inline]
    pub fn is_empty(&self) -> bool {
        let Self { notices: Notices { wakers, tasks }, hurry, ended, garbage } = self;
        !hurry && wakers.is_empty() && tasks.is_empty() && ended.is_empty() && garbage.is_empty()
    }

    /// Leaves empty ones in their place.
    #[inline]
    pub fn take(self: &mut Box<Self>) -> Box<Self> {
        mem::replace(self, SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default())
    }

    pub fn carry_out(mut self: Box<Self>, monitor: &MonitorLink, workers: &Arc<Workers>) {
        const MOST_SPARE: usize = 1024;
        debug_assert_unlocked();
        let Self { notices: Notices { wakers, tasks }, hurry, ended, garbage } = &mut *self;
        if mem::take(hurry) {
            monitor.hurry();
        }
        tasks.drain(..).for_each(|task| workers.dispatch(task));
        ended.iter().for_each(|signal| shielded(|| signal.report()));
        wakers.drain(..).for_each(|waker| shielded(move || waker.wake_by_ref()));
        for garbage in garbage.drain(..) {
            shielded(move || {
                if let Garbage::Batch(batch) = garbage {
                    batch.recycle();
                }
            });
        }
        ended.drain(..).for_each(|signal| shielded(move || drop(signal)));
        if garbage.capacity() <= MOST_SPARE {
            _ = SPARE.try_with(|spare| spare.set(Some(self)));
        }
    }
}

/// A panic in one user's waker or destructor must not stop the others' work.
fn shielded(work: impl FnOnce()) {
    _ = catch_unwind(AssertUnwindSafe(work));
}
