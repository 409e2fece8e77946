//! Locking without poison.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No user code runs under a lock of this crate, so a panic elsewhere says nothing about its data.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
