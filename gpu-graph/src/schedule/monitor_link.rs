//! What other threads tell the [monitor](super::monitor), and how they wake it.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::Thread;
use std::time::Instant;

use super::lookout::Lookout;
use crate::sync::lock;

#[derive(Debug, Default)]
pub struct MonitorLink {
    /// How often any thread has polled the device.
    pub polls: Arc<AtomicU64>,
    /// Waiting threads that poll the device themselves.
    pub attendees: AtomicUsize,
    pub lookout: Arc<Lookout>,
    thread: Mutex<Option<Thread>>,
    rousings: AtomicU64,
    hurried_at: Mutex<Option<Instant>>,
}

impl MonitorLink {
    /// The thread takes the place of any earlier one.
    pub fn connect(&self, monitor: Thread) {
        *lock(&self.thread) = Some(monitor);
    }

    pub fn rouse(&self) {
        self.rousings.fetch_add(1, Relaxed);
        let thread = lock(&self.thread).clone();
        thread.iter().for_each(Thread::unpark);
    }

    pub fn rousings(&self) -> u64 {
        self.rousings.load(Relaxed)
    }

    /// Has it poll closely for a while, as something is waiting for the device.
    pub fn hurry(&self) {
        *lock(&self.hurried_at) = Some(Instant::now());
        self.rouse();
    }

    pub fn hurried_at(&self) -> Option<Instant> {
        *lock(&self.hurried_at)
    }

    /// Has the threads end.
    pub fn close(&self) {
        self.rouse();
        self.lookout.close();
    }
}
