//! A user's buffer or image, without its type.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{BufferId, Engine};
use crate::device::Shape;

#[derive(Debug)]
pub struct Handle {
    id: BufferId,
    /// How many open captures have recorded work that writes it.
    recorded_writers: AtomicUsize,
    pub shape: Shape,
    pub engine: Arc<Engine>,
}

impl Handle {
    /// It gets memory from the first step that uses it.
    pub fn new(engine: &Arc<Engine>, shape: Shape) -> Arc<Self> {
        let id = engine.with(|scheduler| scheduler.create_buffer());
        Arc::new(Self { id, recorded_writers: 0.into(), shape, engine: engine.clone() })
    }

    pub fn id(&self) -> BufferId {
        self.id
    }

    /// What foreign code knows its memory by, or zero while it has none.
    pub fn foreign(&self) -> usize {
        self.engine.with(|scheduler| scheduler.memory_handle(self.id)).unwrap_or(0)
    }

    pub fn begin_recorded_writes(&self) {
        self.recorded_writers.fetch_add(1, Relaxed);
    }

    pub fn end_recorded_writes(&self) {
        self.recorded_writers.fetch_sub(1, Relaxed);
    }

    pub(super) fn has_recorded_writes(&self) -> bool {
        self.recorded_writers.load(Relaxed) > 0
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.engine.with(|scheduler| scheduler.abandon_buffer(self.id));
    }
}
