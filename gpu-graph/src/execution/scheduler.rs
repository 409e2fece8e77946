//! All that the context's lock guards.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::task::Waker;

use qcell::QCellOwner;
use slab::Slab;
use smallvec::SmallVec;

use super::buffers::Buffers;
use super::device_pool::DevicePool;
use super::job::{Job, JobId};
use super::lanes::Lanes;
use super::workers::Task;
use super::{Batch, BufferId, Declaration, Launch, Program, Signal};
use crate::driver::{self, Status};
use crate::{Error, ErrorKind, Priority, Result, Stats};

/// When one graph is launched again and again with no wait between, only one launch in this many
/// gets an event: that costs as much as a small kernel.
const BURST: u64 = 16;

/// What must wait until the lock is released, because it may run user code or take long.
#[derive(Default)]
pub struct Effects {
    pub wakers: SmallVec<[Arc<Waker>; 2]>,
    pub tasks: Vec<Task>,
    /// Something is waiting for the device, and no thread is polling it.
    pub hurry: bool,
    pub batches: Vec<Batch>,
    /// Once registered, they would only keep dropped buffers from the pool.
    pub declarations: SmallVec<[Vec<(usize, Declaration)>; 1]>,
    pub programs: Vec<Program>,
    pub jobs: SmallVec<[Box<Job>; 2]>,
    pub signals: Vec<Arc<Signal>>,
}

impl Effects {
    pub fn is_empty(&self) -> bool {
        let Self { wakers, tasks, hurry, batches, declarations, programs, jobs, signals } = self;
        let counts =
            [wakers.len(), tasks.len(), batches.len(), programs.len(), jobs.len(), signals.len()];
        !hurry && declarations.is_empty() && counts == [0; 6]
    }
}

/// Jobs that may be able to do something.
#[derive(Debug, Default)]
pub struct Ready(BinaryHeap<Reverse<JobId>>);

impl Ready {
    pub fn push(&mut self, job: JobId) {
        self.0.push(Reverse(job));
    }

    fn pop(&mut self) -> Option<JobId> {
        let Reverse(job) = self.0.pop()?;
        while self.0.peek() == Some(&Reverse(job)) {
            self.0.pop();
        }
        Some(job)
    }
}

/// Ends when the jobs that started before it have.
#[derive(Debug)]
struct Barrier {
    first_later_job: u64,
    remaining: usize,
    signal: Arc<Signal>,
}

/// What jobs share.
pub struct Resources {
    pub lanes: Lanes,
    pub buffers: Buffers,
    pub pool: DevicePool,
    /// Setting a kernel's arguments takes this, and so the lock.
    pub kernels: QCellOwner,
    pub ready: Ready,
    pub effects: Effects,
    pub must_flush: bool,
    pub stats: Stats,
    barriers: Vec<Barrier>,
    unresolved: usize,
}

impl Resources {
    pub fn end_job(&mut self, job: JobId, signal: &Signal, outcome: Result<()>) {
        signal.end(outcome, &mut self.ready, &mut self.effects);
        self.unresolved -= 1;
        let has_ended = |barrier: &mut Barrier| {
            barrier.remaining -= usize::from(job.number < barrier.first_later_job);
            barrier.remaining == 0
        };
        for barrier in self.barriers.extract_if(.., has_ended) {
            barrier.signal.end(Ok(()), &mut self.ready, &mut self.effects);
            self.effects.signals.push(barrier.signal);
        }
    }
}

pub struct Scheduler {
    pub(super) jobs: Slab<Box<Job>>,
    pub(super) shared: Resources,
    pub(super) monitor_is_parked: bool,
    /// The process is ending, so nothing more goes to the driver.
    pub(super) is_exiting: bool,
    imported: Vec<(driver::Event, Weak<Signal>)>,
    polls: Arc<AtomicU64>,
    started: u64,
    last_graph: usize,
}

impl Scheduler {
    pub(super) fn new(
        context: &Arc<driver::Context>,
        kernels: QCellOwner,
        polls: Arc<AtomicU64>,
    ) -> Self {
        let shared = Resources {
            lanes: Lanes::new(context.clone()),
            buffers: Buffers::default(),
            pool: DevicePool::new(context.clone()),
            kernels,
            ready: Ready::default(),
            effects: Effects::default(),
            must_flush: false,
            stats: Stats::default(),
            barriers: Vec::new(),
            unresolved: 0,
        };
        let (jobs, imported) = Default::default();
        Self {
            jobs,
            shared,
            monitor_is_parked: false,
            is_exiting: false,
            imported,
            polls,
            started: 0,
            last_graph: 0,
        }
    }

    /// `unwaited` counts the launches since anyone waited.
    pub(super) fn start(&mut self, signal: Arc<Signal>, launch: Launch, unwaited: u64) {
        let priority = launch.stream.as_ref().map_or(Priority::Normal, |turn| turn.priority);
        let id = JobId { priority, number: self.started, index: self.jobs.vacant_key() };
        tracing::debug!(graph = launch.stages.graph, run = id.number, "run started");
        signal.belongs_to(id);
        let graph = Arc::as_ptr(&launch.stages).addr();
        let in_burst =
            unwaited > BURST && !unwaited.is_multiple_of(BURST) && graph == self.last_graph;
        let mut job = Box::new(Job::new(id, signal, launch, &mut self.shared));
        job.is_prompt = !in_burst || job.is_attended || !job.runs_unaided();
        self.jobs.insert(job);
        (self.started, self.last_graph) = (self.started + 1, graph);
        self.shared.unresolved += 1;
        self.shared.stats.runs += 1;
        self.shared.ready.push(id);
        // Reaping here keeps the monitor off the lock, and frees memory on the thread that reuses it.
        if unwaited >= BURST && unwaited.is_multiple_of(BURST) {
            self.pump();
            self.poll();
        }
    }

    pub(super) fn job(&mut self, id: JobId) -> Option<&mut Job> {
        self.jobs.get_mut(id.index).map(|job| &mut **job).filter(|job| job.id == id)
    }

    /// Changes a job, if it still exists, and has it advance.
    pub(super) fn update(&mut self, id: JobId, change: impl FnOnce(&mut Job, &mut Resources)) {
        if let Some(job) = self.jobs.get_mut(id.index).filter(|job| job.id == id) {
            change(job, &mut self.shared);
            self.shared.ready.push(id);
        }
    }

    /// Submits whatever is ready.
    pub(super) fn pump(&mut self) {
        while !self.is_exiting
            && let Some(id) = self.shared.ready.pop()
        {
            let job = self.jobs.get_mut(id.index).filter(|job| job.id == id);
            if job.is_some_and(|job| job.advance(&mut self.shared)) {
                self.shared.effects.jobs.push(self.jobs.remove(id.index));
            }
        }
        if std::mem::take(&mut self.shared.must_flush) {
            self.shared.lanes.flush();
        }
    }

    /// Asks the driver what has ended.
    pub fn poll(&mut self) {
        self.polls.fetch_add(1, Relaxed);
        let shared = &mut self.shared;
        let fault = shared.lanes.poll();
        if let Some(fault) = fault {
            for (_, job) in &mut self.jobs {
                job.blame(fault, shared);
                shared.ready.push(job.id);
            }
            for buffer in shared.buffers.iter_mut() {
                if !shared.lanes.have_passed(&buffer.written) {
                    buffer.poison.get_or_insert_with(|| fault.into_error());
                }
            }
        }
        shared.lanes.commit(fault.is_some(), |job| shared.ready.push(job));
        self.imported.retain(|(event, signal)| {
            let outcome = match event.status() {
                Ok(Status::Pending) => return signal.strong_count() > 0,
                Ok(Status::Complete) => Ok(()),
                Ok(Status::Failed(failure)) | Err(failure) => Err(Error::from(failure)
                    .leads_to(ErrorKind::Event, "an imported OpenCL event reports an error")),
            };
            if let Some(signal) = signal.upgrade() {
                signal.end(outcome, &mut shared.ready, &mut shared.effects);
                shared.effects.signals.push(signal);
            }
            false
        });
    }

    pub(super) fn needs_polling(&self) -> bool {
        !self.imported.is_empty() || self.shared.lanes.needs_polling()
    }

    /// Ends a signal that no job owns.
    pub fn end(&mut self, signal: &Signal, outcome: Result<()>) {
        signal.end(outcome, &mut self.shared.ready, &mut self.shared.effects);
    }

    pub fn end_with(&mut self, signal: &Arc<Signal>, event: driver::Event) {
        self.imported.push((event, Arc::downgrade(signal)));
        self.poll();
    }

    pub fn end_after_all_jobs(&mut self, signal: Arc<Signal>) {
        match self.shared.unresolved {
            0 => self.end(&signal, Ok(())),
            remaining => {
                self.shared.barriers.push(Barrier {
                    first_later_job: self.started,
                    remaining,
                    signal,
                });
            }
        }
    }

    pub fn cancel(&mut self, signal: &Signal) {
        signal.job().into_iter().for_each(|id| self.update(id, |job, _| job.is_stopped = true));
    }

    pub fn create_buffer(&mut self) -> BufferId {
        self.shared.buffers.create(true)
    }

    pub fn abandon_buffer(&mut self, buffer: BufferId) {
        if let Some(buffer) = self.shared.buffers.abandon(buffer) {
            self.shared.pool.put_back(buffer, None);
        }
    }

    pub fn raw_memory(&self, buffer: BufferId) -> Option<driver::Raw> {
        self.shared.buffers[buffer].storage.as_ref().map(|storage| storage.memory.raw())
    }

    pub fn stats(&self) -> Stats {
        Stats {
            events: self.shared.lanes.events_created,
            lanes: self.shared.lanes.len() as u64,
            device_allocations: self.shared.pool.allocations,
            device_bytes: self.shared.pool.bytes as u64,
            ..self.shared.stats
        }
    }
}

impl fmt::Debug for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scheduler").field("jobs", &self.jobs.len()).finish_non_exhaustive()
    }
}
