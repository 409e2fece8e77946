//! Makes an engine, with its threads or without.

use std::sync::Arc;

use super::workers::Workers;
use super::{Engine, exit, monitor};
use crate::Result;
use crate::device::Device;

impl Engine {
    pub fn new(device: Arc<dyn Device>) -> Result<Arc<Self>> {
        let engine = Self::with_workers(device, Workers::new(true));
        monitor::start(&engine)?;
        exit::register(&engine);
        Ok(engine)
    }

    /// One that starts no thread. Nothing happens in it unless the caller polls or runs a task.
    #[cfg(feature = "__mock")]
    pub fn simulated(device: Arc<dyn Device>) -> Arc<Self> {
        Self::with_workers(device, Workers::new(false))
    }

    /// Runs the waiting task that `choose` picks by its place, and says whether there was any.
    #[cfg(feature = "__mock")]
    pub fn run_task(&self, choose: impl FnOnce(usize) -> usize) -> bool {
        self.workers.take(choose).map(|task| task(super::workers::Runner::Worker)).is_some()
    }
}
