//! What other threads tell the [monitor](super::monitor), and how they wake it.

use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, Thread};
use std::time::Instant;

use crate::sync::lock;

#[derive(Debug, Default)]
pub struct MonitorLink {
    /// How often any thread has polled the device.
    pub polls: Arc<AtomicU64>,
    /// Waiting threads that poll the device themselves.
    pub attendees: AtomicUsize,
    thread: OnceLock<Thread>,
    hurried_at: Mutex<Option<Instant>>,
}

impl MonitorLink {
    pub fn connect(&self, monitor: Thread) {
        self.thread.get_or_init(|| monitor);
    }

    pub fn is_this_thread(&self) -> bool {
        self.thread.get().is_some_and(|monitor| monitor.id() == thread::current().id())
    }

    pub fn rouse(&self) {
        self.thread.get().into_iter().for_each(Thread::unpark);
    }

    /// Has it poll closely for a while, as something is waiting for the device.
    pub fn hurry(&self) {
        *lock(&self.hurried_at) = Some(Instant::now());
        self.rouse();
    }

    pub fn hurried_at(&self) -> Option<Instant> {
        *lock(&self.hurried_at)
    }
}
