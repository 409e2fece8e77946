//! All that the context's lock guards.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{fmt, mem};

use slab::Slab;

use super::effects::{Effects, Garbage};
use super::export::Exports;
use super::job::{Job, SpareLists, Start};
use super::lanes::DeviceFault;
use super::ready::JobId;
use super::resources::Resources;
use super::workers::HostTask;
use super::{BufferId, Signal};
use super::{adoption, dispatch};
use crate::device::{Device, Event, Layout, Memory, Priority, Status};
use crate::{ErrorKind, Result, Stats};

/// A thread that waits for a job may be kept from the job's task by the user's code: a destructor,
/// a waker or a subscriber that waits in turn, or panics. After this long, a worker gets the task.
const UNTAKEN_FOR: Duration = Duration::from_millis(20);

/// When one graph is launched again and again with no wait between, only one launch in this many
/// gets an event: that costs as much as a small kernel.
const BURST: u64 = 16;

/// Room for more jobs than this is given back when none is left.
const MOST_SPARE_JOBS: usize = 8192;
const MOST_SPARE_LISTS: usize = 64;

/// Signals that end when the jobs that started before them have.
#[derive(Debug, Default)]
struct Barriers {
    started: u64,
    unresolved: usize,
    open: Vec<Barrier>,
}

#[derive(Debug)]
struct Barrier {
    first_later_job: u64,
    remaining: usize,
    signal: Arc<Signal>,
}

pub(super) struct NotYet;

pub struct Scheduler {
    jobs: Slab<Job>,
    spare_lists: Vec<SpareLists>,
    shared: Resources,
    barriers: Barriers,
    exports: Exports,
    imported: Vec<(Event, Weak<Signal>)>,
    /// The jobs that have a task for the thread that waits for them, and since when.
    untaken: Vec<(JobId, Instant)>,
    polls: Arc<AtomicU64>,
    /// The address of the graph that was launched last.
    last_graph: usize,
    monitor_is_parked: bool,
    /// The process is ending, so nothing more goes to the device.
    is_exiting: bool,
}

impl Scheduler {
    pub(super) fn new(device: &Arc<dyn Device>, polls: Arc<AtomicU64>) -> Self {
        let shared = Resources::new(device);
        let (jobs, spare_lists, barriers, imported, last_graph, monitor_is_parked, is_exiting) =
            Default::default();
        Self {
            jobs,
            spare_lists,
            shared,
            barriers,
            imported,
            exports: Exports::default(),
            untaken: Vec::new(),
            polls,
            last_graph,
            monitor_is_parked,
            is_exiting,
        }
    }

    /// `unwaited` counts the launches since anyone waited.
    #[inline]
    pub(super) fn start(
        &mut self,
        signal: impl FnOnce(JobId) -> Arc<Signal>,
        start: Start,
        unwaited: u64,
    ) -> Arc<Signal> {
        let priority = start.stream.as_ref().map_or(Priority::Normal, |turn| turn.priority);
        let id =
            JobId { priority, number: self.barriers.note_start(), index: self.jobs.vacant_key() };
        let signal = signal(id);
        let graph = signal.executable().address();
        let is_same_graph = mem::replace(&mut self.last_graph, graph) == graph;
        let is_in_burst = is_same_graph && unwaited > BURST && !unwaited.is_multiple_of(BURST);
        let lists = self.spare_lists.pop().unwrap_or_default();
        self.jobs.insert(Job::new(id, signal.clone(), start, is_in_burst, lists, &mut self.shared));
        self.shared.ready.push(id);
        // Reaping here keeps the monitor off the lock, and frees memory on the thread that reuses it.
        if unwaited >= BURST && unwaited.is_multiple_of(BURST) {
            self.pump();
            self.poll();
        }
        signal
    }

    pub(super) fn job(&mut self, id: JobId) -> Option<&mut Job> {
        self.jobs.get_mut(id.index).filter(|job| job.id() == id)
    }

    pub(super) fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs.iter().map(|(_, job)| job)
    }

    /// Changes a job, if it still exists, and has it advance.
    pub(super) fn update(&mut self, id: JobId, change: impl FnOnce(&mut Job, &mut Resources)) {
        if let Some(job) = self.jobs.get_mut(id.index).filter(|job| job.id() == id) {
            change(job, &mut self.shared);
            self.shared.ready.push(id);
        }
    }

    /// Submits whatever is ready.
    pub(super) fn pump(&mut self) {
        while !self.is_exiting
            && let Some(id) = self.shared.ready.pop()
        {
            let Some(job) = self.jobs.get_mut(id.index).filter(|job| job.id() == id) else {
                continue;
            };
            job.take_turn(&mut self.shared);
            dispatch::send_what_may_go(job, &mut self.shared);
            let has_ended = job.follow_up(&mut self.shared);
            job.book_scratch(&mut self.shared);
            if job.attendance().has_task() && self.untaken.iter().all(|&(other, _)| other != id) {
                self.untaken.push((id, self.shared.lanes.device().now()));
            }
            if has_ended {
                self.barriers.note_end(id, &mut self.shared);
            }
            let reports = has_ended && job.signal().take_over_report();
            let signal = match job.is_over() {
                true => self.remove(id),
                false if reports => job.signal().clone(),
                false => continue,
            };
            match reports {
                true => self.shared.effects.ended.push(signal),
                false => self.shared.effects.garbage.push(Garbage::Signal(signal)),
            }
        }
        self.shared.lanes.flush_if_requested();
    }

    /// For the thread that waits for a job. It gets `Err` if there is a task, but it has code of the
    /// user's to run first, which might wait for that task.
    pub(super) fn take_task(&mut self, id: JobId) -> Result<Option<HostTask>, NotYet> {
        let has_effects = !self.shared.effects.is_empty();
        let Some(attendance) = self.job(id).map(Job::attendance) else { return Ok(None) };
        if has_effects && attendance.has_task() {
            return Err(NotYet);
        }
        let task = attendance.take_task();
        self.untaken.retain(|&(other, _)| other != id);
        Ok(task)
    }

    /// Leaves a job's tasks to the workers.
    pub(super) fn stop_attending(&mut self, id: JobId) {
        self.untaken.retain(|&(other, _)| other != id);
        let task = self.job(id).and_then(|job| job.attendance().leave());
        self.shared.effects.notices.tasks.extend(task);
    }

    /// Returns the job's signal, which may hold values of the user's.
    #[inline]
    fn remove(&mut self, id: JobId) -> Arc<Signal> {
        let (signal, lists) = self.jobs.remove(id.index).dismantle(&mut self.shared.effects);
        if self.spare_lists.len() < MOST_SPARE_LISTS {
            self.spare_lists.extend(lists);
        }
        if self.jobs.is_empty() && self.jobs.capacity() > MOST_SPARE_JOBS {
            self.jobs = Slab::new();
        }
        signal
    }

    /// Asks the device what has ended.
    pub fn poll(&mut self) {
        self.polls.store(self.polls.load(Relaxed) + 1, Relaxed);
        while let Some(&(id, since)) = self.untaken.first()
            && self.shared.lanes.device().now() - since > UNTAKEN_FOR
        {
            self.stop_attending(id);
        }
        let Resources { lanes, admission, ready, .. } = &mut self.shared;
        if admission.needs_polling() {
            admission.poll(lanes.device().now(), ready);
        }
        let fault = lanes.poll();
        fault.iter().for_each(|fault| self.blame_all(fault));
        let Resources { lanes, staging, ready, effects, .. } = &mut self.shared;
        lanes.commit(fault.is_some(), |job| ready.push(job));
        staging.release_passed(lanes, ready);
        self.imported.retain(|(event, signal)| {
            let outcome =
                match lanes.device().status(event) {
                    Ok(Status::Pending) => return signal.strong_count() > 0,
                    Ok(Status::Complete) => Ok(()),
                    Ok(Status::Failed(error)) | Err(error) => Err(error
                        .leads_to(ErrorKind::Event, "an imported OpenCL event reports an error")),
                };
            if let Some(signal) = signal.upgrade() {
                signal.end(outcome, ready, &mut effects.notices);
                effects.garbage.push(Garbage::Signal(signal));
            }
            false
        });
    }

    #[cold]
    fn blame_all(&mut self, fault: &DeviceFault) {
        let Resources { lanes, buffers, ready, .. } = &mut self.shared;
        for (_, job) in &mut self.jobs {
            job.blame(fault, lanes);
            ready.push(job.id());
        }
        for buffer in buffers.iter_mut().filter(|b| !lanes.have_passed(b.commands.writer())) {
            buffer.poison.get_or_insert_with(|| fault.to_error());
        }
    }

    pub(super) fn needs_polling(&self) -> bool {
        let Resources { lanes, admission, .. } = &self.shared;
        let has_deadlines = !self.untaken.is_empty() || admission.needs_polling();
        has_deadlines || !self.imported.is_empty() || lanes.needs_polling()
    }

    pub(super) fn note_monitor(&mut self, is_parked: bool) {
        self.monitor_is_parked = is_parked;
    }

    /// Whether the monitor is parked though there is work for it, and so must be roused.
    #[inline]
    pub(super) fn takes_monitor_back(&mut self) -> bool {
        let is_needed = self.monitor_is_parked && self.needs_polling();
        self.monitor_is_parked &= !is_needed;
        is_needed
    }

    #[inline]
    pub(super) fn take_effects(&mut self) -> Option<Box<Effects>> {
        (!self.shared.effects.is_empty()).then(|| self.shared.effects.take())
    }

    /// Stops submitting for good, and says whether the device is idle.
    pub(super) fn wind_down(&mut self) -> bool {
        self.is_exiting = true;
        self.poll();
        !self.shared.lanes.needs_polling()
    }

    pub(super) fn release_staging(&mut self, bytes: usize) {
        self.shared.staging.release(bytes, &mut self.shared.ready);
    }

    /// Ends a signal that no job owns.
    pub fn end(&mut self, signal: &Signal, outcome: Result<()>) {
        signal.end(outcome, &mut self.shared.ready, &mut self.shared.effects.notices);
    }

    pub fn end_with(&mut self, signal: &Arc<Signal>, event: Event) {
        self.imported.push((event, Arc::downgrade(signal)));
        self.poll();
    }

    pub(super) fn end_after_all_jobs(&mut self, signal: Arc<Signal>) {
        let Barriers { started: first_later_job, unresolved: remaining, .. } = self.barriers;
        match remaining {
            0 => self.end(&signal, Ok(())),
            _ => self.barriers.open.push(Barrier { first_later_job, remaining, signal }),
        }
    }

    /// Has a job look again at the steps that wait for something.
    pub(super) fn wake(&mut self, signal: &Signal) {
        signal.job().into_iter().for_each(|id| self.shared.ready.push(id));
    }

    pub fn cancel(&mut self, signal: &Signal) {
        signal.job().into_iter().for_each(|id| self.update(id, |job, _| job.stop()));
    }

    pub(super) fn create_buffer(&mut self) -> BufferId {
        self.shared.buffers.create(true)
    }

    pub(super) fn adopt_buffer(&mut self, memory: Memory) -> Result<BufferId> {
        adoption::adopt(memory, &mut self.shared)
    }

    pub(super) fn abandon_buffer(&mut self, buffer: BufferId) {
        if let Some(buffer) = self.shared.buffers.abandon(buffer) {
            self.shared.pool.put_back(buffer);
        }
    }

    /// `None` means that the caller must poll, and ask again.
    pub(super) fn export(&mut self, buffer: BufferId, layout: Layout) -> Result<Option<usize>> {
        self.exports.handle(buffer, layout, &mut self.shared)
    }

    /// Gives the device all memory back that no buffer has.
    pub fn trim(&mut self) {
        self.poll();
        self.pump();
        self.shared.pool.trim();
    }

    pub fn stats(&self) -> Stats {
        let stats = self.shared.pool.add_to(self.shared.lanes.stats());
        Stats { runs: self.barriers.started, ..stats }
    }
}

impl Barriers {
    /// Returns the job's number.
    fn note_start(&mut self) -> u64 {
        self.unresolved += 1;
        self.started += 1;
        self.started - 1
    }

    fn note_end(&mut self, job: JobId, shared: &mut Resources) {
        self.unresolved -= 1;
        let has_ended = |barrier: &mut Barrier| {
            barrier.remaining -= usize::from(job.number < barrier.first_later_job);
            barrier.remaining == 0
        };
        for Barrier { signal, .. } in self.open.extract_if(.., has_ended) {
            signal.end(Ok(()), &mut shared.ready, &mut shared.effects.notices);
            shared.effects.garbage.push(Garbage::Signal(signal));
        }
    }
}

impl fmt::Debug for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scheduler").field("jobs", &self.jobs.len()).finish_non_exhaustive()
    }
}
