//! Which run's Rust code a thread is in.

use std::cell::RefCell;
use std::sync::Arc;

use super::Signal;

thread_local! {
    static CURRENT: RefCell<Option<Arc<Signal>>> = const { RefCell::new(None) };
}

/// `work` catches its own panics.
pub fn on_behalf_of<R>(run: &Arc<Signal>, work: impl FnOnce() -> R) -> R {
    let outer = CURRENT.replace(Some(run.clone()));
    let result = work();
    CURRENT.set(outer);
    result
}

pub fn get() -> Option<Arc<Signal>> {
    CURRENT.try_with(|current| current.borrow().clone()).ok()?
}

pub fn is_inside_a_run() -> bool {
    get().is_some()
}
