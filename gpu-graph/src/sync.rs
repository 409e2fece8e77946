//! Locking, and keeping the user's code away from locks.
//!
//! A `tracing` subscriber, a waker, a `Clone` or a `Drop` may call back into the library, so none
//! may run while one of its locks is held.

use std::cell::{Cell, RefCell};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

/// No user code runs under a lock of this crate, so a panic elsewhere says nothing about its data.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poison)) => Some(poison.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

thread_local! {
    static IS_LOCKED: Cell<bool> = const { Cell::new(false) };
    static HAS_WARNINGS: Cell<bool> = const { Cell::new(false) };
    static WARNINGS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// Holds this thread's [warnings](warn) back while it has the scheduler's lock.
#[derive(Debug)]
pub struct DeferredWarnings(());

impl DeferredWarnings {
    #[inline]
    pub fn begin() -> Self {
        IS_LOCKED.set(true);
        Self(())
    }

    /// `urgent` comes before the warnings, so that a subscriber that panics cannot prevent it.
    #[inline]
    pub fn end(self, urgent: impl FnOnce()) {
        drop(self);
        urgent();
        if HAS_WARNINGS.take() {
            WARNINGS.try_with(RefCell::take).into_iter().flatten().for_each(warn);
        }
    }
}

impl Drop for DeferredWarnings {
    #[inline]
    fn drop(&mut self) {
        IS_LOCKED.set(false);
    }
}

/// A `tracing` warning from code that may be running under a lock, such as a destructor.
#[cold]
pub fn warn(message: String) {
    if IS_LOCKED.get() {
        HAS_WARNINGS.set(true);
        _ = WARNINGS.try_with(|warnings| warnings.borrow_mut().push(message));
    } else {
        tracing::warn!("{message}");
    }
}

/// Stands in front of the user's code, and of calls that may block.
#[inline]
#[track_caller]
pub fn debug_assert_unlocked() {
    debug_assert!(!IS_LOCKED.get(), "this must not happen under the scheduler's lock");
}
