//! One launch, from its claims to its result.

mod code;
mod turn;

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::batch::State;
use super::buffers::Claim;
use super::lanes::{Class, Fault};
use super::pace::Pacing;
use super::points::Points;
use super::scheduler::Resources;
use super::slots::Slots;
use super::submission::Submission;
use super::workers::{Runner, Task};
use super::{Action, Batch, OpId, Progress, Signal, Stages};
use crate::profile::Profiler;
use crate::sync::lock;
use crate::{Error, ErrorKind, Priority};
use code::Code;
pub use turn::{StreamTurn, Unreported};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobId {
    /// Ready jobs are submitted in this order: by priority, then oldest first.
    pub priority: Priority,
    pub number: u64,
    pub index: usize,
}

/// All that it takes to start a job.
#[derive(Debug)]
pub struct Launch {
    pub stages: Arc<Stages>,
    pub batch: Batch,
    pub progress: Progress,
    pub stream: Option<StreamTurn>,
    pub profiler: Option<Box<Profiler>>,
    /// The caller goes straight on to wait for it.
    pub is_awaited: bool,
}

impl Launch {
    pub fn new(stages: Arc<Stages>, batch: Batch, progress: Progress) -> Self {
        Self { stages, batch, progress, stream: None, profiler: None, is_awaited: false }
    }
}

pub struct Job {
    pub id: JobId,
    pub signal: Arc<Signal>,
    pub class: Class,
    pub slots: Slots,
    /// Those that the device is not known to have finished.
    pub batches: VecDeque<Batch>,
    pub scans: u64,
    pub starts_after: Points,
    /// Some storage came with a wait that no write, and so no edge of a plan, stands for.
    pub has_unplanned_waits: bool,
    /// The first one.
    pub error: Option<Error>,
    /// Nothing more of it starts.
    pub is_stopped: bool,
    /// Its end is worth an event of its own.
    pub is_prompt: bool,
    pub pacing: Pacing,
    pub only_lane: Option<usize>,
    pub profiler: Option<Box<Profiler>>,
    /// A thread is waiting for it, polls the device, and takes the next task from the inbox.
    pub is_attended: bool,
    pub inbox: Option<Task>,
    /// What its Rust code is waiting for.
    pub blocked_on: Vec<Arc<Signal>>,
    /// Kept because dropping a user's error runs the user's code.
    later_errors: Vec<Error>,
    stages: Arc<Stages>,
    code: Code,
    read_back_has_run: bool,
    next_op: OpId,
    steps: u64,
    last_resumed: Option<Instant>,
    batch_time: Duration,
    stream: Option<(Claim, StreamTurn)>,
    has_begun: bool,
}

impl Job {
    pub fn new(id: JobId, signal: Arc<Signal>, launch: Launch, shared: &mut Resources) -> Self {
        let Launch { stages, batch, progress, stream, profiler, is_awaited } = launch;
        let has_hints = signal.engine.driver.device.limits.priority_hints;
        let priority = if has_hints { id.priority } else { Priority::Normal };
        let pace = stages.pace.as_ref().filter(|_| profiler.is_none());
        let mut job = Self {
            id,
            signal,
            class: Class { profiled: profiler.is_some(), priority },
            slots: Slots::default(),
            batches: VecDeque::with_capacity(1),
            scans: 0,
            has_unplanned_waits: false,
            starts_after: Points::default(),
            error: None,
            is_stopped: false,
            is_prompt: true,
            pacing: pace.map(|pace| lock(pace).begin()).unwrap_or_default(),
            only_lane: None,
            profiler,
            is_attended: is_awaited,
            inbox: None,
            blocked_on: Vec::new(),
            later_errors: Vec::new(),
            code: Code::Running,
            read_back_has_run: false,
            next_op: 0,
            steps: 0,
            last_resumed: None,
            batch_time: Duration::ZERO,
            has_begun: stream.is_none(),
            stream: stream.map(|turn| (shared.buffers.claim(turn.token, true, id), turn)),
            stages,
        };
        job.accept(batch, progress, shared);
        job
    }

    /// Whether only its end needs the host, and brings no data with it.
    pub fn runs_unaided(&self) -> bool {
        let unaided = |batch: &Batch| {
            let mut actions = batch.ops.iter().map(|op| &op.action);
            !actions.any(|a| matches!(a, Action::Download(_) | Action::Host(_) | Action::Gate(_)))
        };
        matches!(self.code, Code::Ended(_)) && self.batches.iter().all(unaided)
    }

    pub fn fail(&mut self, error: Error) {
        match self.error {
            None => self.error = Some(error.in_graph(&self.stages.graph)),
            Some(_) => self.later_errors.push(error),
        }
    }

    /// Notes that stopping the job has cost it a stage. A job that loses none succeeds.
    pub fn note_stop(&mut self, stage: &str) {
        if self.error.is_none() {
            self.fail(cancelled().in_stage(stage));
        }
    }

    /// Runs user code off the lock, and then what it returns under the lock.
    pub fn spawn<Then: FnOnce(&mut Self, &mut Resources)>(
        &mut self,
        shared: &mut Resources,
        work: impl FnOnce() -> Then + Send + 'static,
    ) {
        let (signal, id) = (self.signal.clone(), self.id);
        let task = Box::new(move |runner| {
            let then = super::deadlock::on_behalf_of(&signal, work);
            signal.engine.with(|scheduler| {
                scheduler.update(id, |job, shared| {
                    job.is_attended |= runner == Runner::Attendee;
                    then(job, shared);
                });
            });
        });
        if self.is_attended && self.inbox.is_none() {
            self.inbox = Some(task);
            self.signal.nudge(&mut shared.effects);
        } else {
            shared.effects.tasks.push(task);
        }
    }

    /// Does all that can be done now, and says whether the job is over.
    pub fn advance(&mut self, shared: &mut Resources) -> bool {
        self.begin(shared);
        if self.has_begun || self.is_stopped {
            self.submit(shared);
            self.check_read_back(shared);
            self.retire(shared);
            self.resume(shared);
        }
        self.slots.settle_all(self.error.as_ref(), shared);
        if matches!(self.code, Code::Ended(_)) && self.batches.iter().all(Batch::is_settled) {
            self.end_turn(shared);
            let is_idle = self.batches.is_empty() && shared.lanes.have_passed(&self.starts_after);
            if is_idle && (self.has_begun || self.is_stopped) && self.signal.outcome().is_none() {
                self.resolve(shared);
            }
        }
        self.signal.outcome().is_some() && self.slots.all_released() && self.stream.is_none()
    }

    fn submit(&mut self, shared: &mut Resources) {
        if self.batches.iter().all(|batch| batch.tracking.is_watched) {
            return;
        }
        let (mut batches, stages) = (mem::take(&mut self.batches), self.stages.clone());
        let started = self.pacing.started.map(|_| Instant::now());
        self.scans += 1;
        for batch in batches.iter_mut().filter(|batch| !batch.tracking.is_watched) {
            Submission { job: self, batch, stages: &stages, shared }.scan();
            if batch.is_settled() {
                batch.tracking.is_watched = true;
                shared.lanes.watch(&batch.tracking.points, self.id);
                if self.is_prompt {
                    batch.tracking.points.iter().for_each(|point| _ = shared.lanes.mark(point));
                }
            }
        }
        shared.must_flush |= self.is_prompt;
        self.pacing.submitting += started.map_or(Duration::ZERO, |started| started.elapsed());
        self.batches = batches;
    }

    fn retire(&mut self, shared: &mut Resources) {
        let is_over = |batch: &mut Batch| {
            batch.is_settled() && shared.lanes.have_passed(&batch.tracking.points)
        };
        while let Some(batch) = self.batches.pop_front_if(is_over) {
            shared.effects.batches.push(batch);
        }
        if let Some(profiler) = &mut self.profiler {
            profiler.collect(|point| shared.lanes.has_passed(point));
        }
    }

    fn resolve(&mut self, shared: &mut Resources) {
        if let (Some(pace), Some(started), None) =
            (&self.stages.pace, self.pacing.started, &self.error)
        {
            lock(pace).learn(&self.pacing, started.elapsed(), self.steps);
        }
        let profile = self.profiler.take().map(|profiler| profiler.finish());
        let output = match (&mut self.code, &self.error) {
            (Code::Ended(output), None) => output.take(),
            _ => None,
        };
        match &self.error {
            None => tracing::debug!(graph = self.stages.graph, run = self.id.number, "run ended"),
            Some(error) => tracing::warn!(run = self.id.number, %error, "run failed"),
        }
        self.signal.deliver(output, profile);
        shared.end_job(self.id, &self.signal, self.error.clone().map_or(Ok(()), Err));
    }

    /// Fails the job if it had work in flight when the device reported a fault.
    pub fn blame(&mut self, fault: Fault, shared: &Resources) {
        let ops = self.batches.iter().flat_map(|batch| &batch.ops);
        let in_flight = ops.filter_map(|op| match &op.state {
            State::Submitted(points) if !shared.lanes.have_passed(points) => {
                Some((op, points.iter().any(|point| point == fault.at_or_before)))
            }
            State::Started => Some((op, false)),
            _ => None,
        });
        let suspect =
            in_flight.clone().find(|&(_, is_exact)| is_exact).or(in_flight.clone().next_back());
        let mut points = self.batches.iter().map(|batch| &batch.tracking.points);
        if !points.all(|p| shared.lanes.have_passed(p))
            || !shared.lanes.have_passed(&self.starts_after)
        {
            let error = fault.into_error();
            self.fail(match suspect {
                Some((op, _)) => error.in_stage(&self.stages.all[op.stage].label),
                None => error,
            });
            self.is_stopped = true;
        }
    }

    pub fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.slots.claims().chain(self.stream.as_ref().map(|(claim, _)| claim))
    }

    /// The events that its open gates and its blocked code wait for.
    pub fn awaited(&self) -> impl Iterator<Item = &Arc<Signal>> {
        let open = self.batches.iter().flat_map(|batch| &batch.ops).filter(|op| !op.is_settled());
        let gates = open.filter_map(|op| match &op.action {
            Action::Gate(signal) => Some(signal),
            _ => None,
        });
        gates.chain(&self.blocked_on)
    }
}

fn cancelled() -> Error {
    Error::new(ErrorKind::Cancelled, "the run was cancelled")
}
