//! Which run's Rust code a thread is in.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::Signal;

thread_local! {
    /// It is empty between tasks. With no destructor, it also serves a thread that is ending.
    static CURRENT: ManuallyDrop<RefCell<Option<Arc<Signal>>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

/// `work` catches its own panics.
pub fn on_behalf_of<R>(run: &Arc<Signal>, work: impl FnOnce() -> R) -> R {
    let outer = CURRENT.with(|current| current.replace(Some(run.clone())));
    let result = work();
    drop(CURRENT.with(|current| current.replace(outer)));
    result
}

pub fn get() -> Option<Arc<Signal>> {
    CURRENT.with(|current| current.borrow().clone())
}

pub fn is_inside_a_run() -> bool {
    get().is_some()
}
