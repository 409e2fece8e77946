//! A user's buffer or image, without its type.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::pause::Pause;
use super::{BufferId, Engine};
use crate::Api;
use crate::Result;
use crate::device::{Memory, Shape};

#[derive(Debug)]
pub struct Handle {
    id: BufferId,
    /// How many open captures have recorded work that writes it.
    recorded_writers: AtomicUsize,
    pub shape: Shape,
    pub engine: Arc<Engine>,
    /// The handle that owns the buffer, if this one only gives it another shape.
    original: Option<Arc<Handle>>,
}

impl Handle {
    /// It gets memory from the first step that uses it.
    pub fn new(engine: &Arc<Engine>, shape: Shape) -> Arc<Self> {
        let id = engine.with(|scheduler| scheduler.create_buffer());
        Self::of(id, engine, shape, None)
    }

    /// For memory that foreign code has made, and that has this shape.
    pub fn adopt(engine: &Arc<Engine>, shape: Shape, memory: Memory) -> Result<Arc<Self>> {
        let id = engine.with(|scheduler| scheduler.adopt_buffer(memory))?;
        Ok(Self::of(id, engine, shape, None))
    }

    /// The same buffer with another shape of as many bytes. A capture may still have this handle.
    pub fn reshaped(self: &Arc<Self>, shape: Shape) -> Arc<Self> {
        debug_assert_eq!(shape.layout(), self.shape.layout());
        Self::of(self.id, &self.engine, shape, Some(self.original.as_ref().unwrap_or(self).clone()))
    }

    fn of(
        id: BufferId,
        engine: &Arc<Engine>,
        shape: Shape,
        original: Option<Arc<Self>>,
    ) -> Arc<Self> {
        Arc::new(Self { id, recorded_writers: 0.into(), shape, engine: engine.clone(), original })
    }

    pub fn id(&self) -> BufferId {
        self.id
    }

    /// What foreign code knows its memory by, or zero if it can have none.
    pub fn foreign(&self) -> usize {
        let layout = self.shape.layout();
        if self.engine.device().api() != Api::OpenCl || layout.bytes == 0 {
            return 0;
        }
        let started = Instant::now();
        loop {
            match self.engine.with(|scheduler| scheduler.export(self.id, layout)) {
                Ok(Some(handle)) => return handle,
                Ok(None) => self.engine.with(|scheduler| scheduler.poll()),
                Err(error) => {
                    tracing::warn!("`as_raw` is null: {error}");
                    return 0;
                }
            }
            Pause::after(started.elapsed(), Duration::ZERO, self.engine.device().info().kind)
                .take();
        }
    }

    pub fn begin_recorded_writes(&self) {
        self.owner().recorded_writers.fetch_add(1, Relaxed);
    }

    pub fn end_recorded_writes(&self) {
        self.owner().recorded_writers.fetch_sub(1, Relaxed);
    }

    pub(super) fn has_recorded_writes(&self) -> bool {
        self.owner().recorded_writers.load(Relaxed) > 0
    }

    #[inline]
    fn owner(&self) -> &Self {
        self.original.as_deref().unwrap_or(self)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if self.original.is_none() {
            self.engine.with(|scheduler| scheduler.abandon_buffer(self.id));
        }
    }
}
