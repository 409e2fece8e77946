//! A user's buffer or image, without its type.

use std::sync::Arc;

use bytemuck::Pod;

use super::{HostBuffer, Shape};
use crate::execution::{Action, BufferId, Engine};
use crate::step::{Step, StepKind};
use crate::{Error, Result, Run, driver};

#[derive(Debug)]
pub struct Handle {
    id: BufferId,
    pub shape: Shape,
    pub engine: Arc<Engine>,
}

impl Handle {
    /// It gets storage from the first step that uses it.
    pub fn new(engine: &Arc<Engine>, shape: Shape) -> Arc<Self> {
        let id = engine.with(|scheduler| scheduler.create_buffer());
        Arc::new(Self { id, shape, engine: engine.clone() })
    }

    pub fn id(&self) -> BufferId {
        self.id
    }

    pub fn write<T: Pod>(self: &Arc<Self>, data: &[T]) -> Result<Step> {
        if data.len() != self.shape.len() {
            let message = format!("cannot write {} elements over {}", data.len(), self.shape);
            return Err(Error::invalid(message));
        }
        let block = self.engine.host_pool.stage(bytemuck::cast_slice(data))?;
        Ok(Step::new(StepKind::Upload, Action::Upload(Arc::new(block)), [self]))
    }

    pub fn fill<T: Pod>(self: &Arc<Self>, value: T) -> Step {
        let action = Action::Fill { to: 0..self.shape.bytes(), element: 0..size_of::<T>() };
        Step::new(StepKind::Fill, action, [self]).with_value(bytemuck::bytes_of(&value))
    }

    pub fn copy_from(self: &Arc<Self>, from: &Arc<Self>) -> Result<Step> {
        if from.shape != self.shape {
            return Err(Error::invalid(format!("cannot copy {} over {}", from.shape, self.shape)));
        }
        let action = Action::Copy { from: 0, to: 0..self.shape.bytes() };
        Ok(Step::new(StepKind::Copy, action, [from, self]))
    }

    /// Starts a download through `start`, which puts it on a stream or on none.
    pub fn read<T: Pod>(
        self: &Arc<Self>,
        start: impl FnOnce(Step) -> Result<Arc<crate::execution::Signal>>,
    ) -> Result<Run<HostBuffer<T>>> {
        let block = Arc::new(self.engine.host_pool.take(self.shape.bytes())?);
        let step = Step::new(StepKind::Download, Action::Download(block.clone()), [self]);
        let signal = start(step.with_output((block, self.shape.len())))?;
        Ok(Run::new(signal, |output, _| {
            let (block, len) = *output.downcast().ok()?;
            // SAFETY: the block has the buffer's size, and the download has ended.
            Some(unsafe { HostBuffer::new(block, len) })
        }))
    }

    pub fn to_vec<T: Pod>(self: &Arc<Self>) -> Result<Vec<T>> {
        Ok(self.read(|step| step.awaited().start(&self.engine, None))?.wait()?.to_vec())
    }

    pub fn clear_error(self: &Arc<Self>) {
        // It names one buffer of this engine, so nothing can refuse it.
        _ = self.apply(Step::new(StepKind::ClearError, Action::Absolve, [self]));
    }

    /// Starts a step that nobody waits for, and reports a failure that is known at once.
    pub fn apply(&self, step: Step) -> Result<()> {
        step.start(&self.engine, None)?.outcome().cloned().unwrap_or(Ok(()))
    }

    pub fn raw(&self) -> driver::Raw {
        self.engine.with(|scheduler| scheduler.raw_memory(self.id)).unwrap_or(std::ptr::null_mut())
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.engine.with(|scheduler| scheduler.abandon_buffer(self.id));
    }
}
