//! A [`Device`] with no driver and no threads, which takes every liberty that the contract allows.
//!
//! A command only runs when [`Mock::step`] is called, and the caller chooses which of those that
//! may run does. So a seed decides the whole order, and a missing edge or flush shows for some seed.

mod task;
mod timeline;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub use task::{Arguments, MockKernel};

use gpu_graph_core::opencl_c::ImageKind;

use super::objects::Object;
use super::operation::{Destination, Enqueue, Operation};
use super::replay::replay;
use super::{
    Contraction, Declared, Description, Device, DeviceInfo, DeviceKind, Event, Kernel, Layout,
    Limits, Memory, Pinned, Program, Queue, QueueClass, Refusal, Status, Submission,
};
use crate::sync::lock;
use crate::types::{Format, Sampler};
use crate::{Error, ErrorKind, Result};
use task::{Storage, Task};
use timeline::{Moment, Timeline};

const TOTAL_MEMORY: u64 = 1 << 30;
const MAX_GROUP_SIZE: usize = 256;

#[derive(Debug)]
pub struct Mock {
    description: Description,
    kernels: &'static [MockKernel],
    timeline: Mutex<Timeline>,
    /// Its clock advances with what is asked of it, and with nothing else.
    microseconds: AtomicU32,
    opened: Instant,
}

impl Mock {
    /// Every program has these kernels, whatever its text.
    pub fn new(kernels: &'static [MockKernel]) -> Self {
        let info = DeviceInfo {
            id: 0,
            name: "mock".into(),
            kind: DeviceKind::Other,
            platform: "gpu-graph".into(),
            driver_version: String::new(),
            total_memory: TOTAL_MEMORY,
            max_allocation: TOTAL_MEMORY / 4,
            local_memory: 0,
            max_group_size: MAX_GROUP_SIZE,
            compute_units: 1,
            extensions: Vec::new(),
        };
        let limits = Limits {
            group_extent: vec![MAX_GROUP_SIZE; 3],
            global_size: u32::MAX.into(),
            first_id: u32::MAX.into(),
            constant_buffer: TOTAL_MEMORY,
            image_extents: None,
            shares_host_memory: false,
            sub_buffer_alignment: 1,
            priority_hints: false,
            argument_bytes: 1024,
            contraction: Contraction::WithinExpressions,
            fence: None,
            has_own_cache: false,
            is_simulator: false,
        };
        let (description, (timeline, microseconds)) =
            (Description { info, limits }, Default::default());
        Self { description, kernels, timeline, microseconds, opened: Instant::now() }
    }

    /// Runs the command that `choose` picks by its place among those that may run. Returns its
    /// queue, or `None` if there was none.
    pub fn step(&self, choose: impl FnOnce(usize) -> usize) -> Option<usize> {
        let (queue, task) = lock(&self.timeline).take_next(choose)?;
        self.microseconds.fetch_add(1, Relaxed);
        // SAFETY: whoever submitted it keeps its host memory until it has ended.
        unsafe { task.run() };
        Some(queue)
    }

    fn push(&self, queue: &Queue, task: Task, waits: &[&Event]) -> Event {
        self.microseconds.fetch_add(1, Relaxed);
        let waits = waits.iter().map(|event| *event.0.open()).collect();
        Event(Object::new(lock(&self.timeline).push(queue.handle, task, waits)))
    }
}

impl Enqueue for &Mock {
    fn enqueue(&mut self, operation: Operation, to: Destination) -> Result<Option<Event>> {
        Ok(Some(self.push(to.queue, Task::of(operation), to.waits)).filter(|_| to.signals))
    }
}

fn lacks<T>(what: &str) -> Result<T> {
    Err(Error::new(ErrorKind::Unsupported, format!("the mock device has no {what}")))
}

impl Device for Mock {
    fn description(&self) -> &Description {
        &self.description
    }

    fn build(&self, _: &str, _: &str) -> Result<Program> {
        Ok(Program { is_loaded: false, object: Object::new(()) })
    }

    fn binary(&self, _: &Program) -> Option<Vec<u8>> {
        None
    }

    fn load(&self, _: &[u8], _: &str) -> Result<Program> {
        lacks("binaries")
    }

    fn kernel(&self, _: &Program, name: &str) -> Result<Option<Kernel>> {
        Ok(self.kernels.iter().find(|kernel| kernel.name == name).map(|kernel| Kernel {
            max_group_size: MAX_GROUP_SIZE,
            stated_group_size: MAX_GROUP_SIZE,
            preferred_group_multiple: 1,
            own_local_memory: 0,
            private_memory: 0,
            required_group: None,
            parameter_count: kernel.parameters,
            tuner: None,
            object: Object::new(*kernel),
        }))
    }

    fn parameters(&self, _: &Kernel) -> Result<Option<Vec<Declared>>> {
        Ok(None)
    }

    fn sampler(&self, _: Sampler) -> Result<usize> {
        lacks("samplers")
    }

    fn image_formats(&self, _: ImageKind) -> Result<&[Format]> {
        Ok(&[])
    }

    fn allocate(&self, layout: Layout, queue: &Queue) -> Result<Memory> {
        let storage = Arc::new(Storage::with_rubbish(layout.bytes));
        self.push(queue, Task::clear(&storage, layout.bytes), &[]);
        Ok(Memory::new(0, layout, storage))
    }

    unsafe fn borrow_host_memory(&self, _: *mut u8, _: usize) -> Result<Memory> {
        lacks("access to host memory")
    }

    fn pin(&self, _: usize) -> Option<Pinned> {
        None
    }

    fn create_queue(&self, _: QueueClass) -> Result<Queue> {
        Ok(Queue { handle: lock(&self.timeline).add_queue(), _object: Object::new(()) })
    }

    unsafe fn submit(&self, submission: Submission) -> Result<(), Refusal> {
        replay(submission, &mut &*self)
    }

    fn mark(&self, queue: &Queue) -> Result<Event> {
        Ok(self.push(queue, Task::Nothing, &[]))
    }

    fn flush(&self, queue: &Queue) -> Result<()> {
        lock(&self.timeline).flush(queue.handle);
        Ok(())
    }

    fn finish(&self, queue: &Queue) -> Result<()> {
        self.flush(queue)?;
        while self.step(|_| 0).is_some() {}
        Ok(())
    }

    fn status(&self, event: &Event) -> Result<Status> {
        Ok(if self.has_ended(event) { Status::Complete } else { Status::Pending })
    }

    fn has_ended(&self, event: &Event) -> bool {
        lock(&self.timeline).has_passed(*event.0.open::<Moment>())
    }

    fn times(&self, _: &Event) -> [Option<u64>; 4] {
        [None; 4]
    }

    fn now(&self) -> Instant {
        self.opened + Duration::from_micros(self.microseconds.load(Relaxed).into())
    }
}
