//! One launch, from its claims to its result.

use std::collections::VecDeque;
use std::mem;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::batch::State;
use super::buffers::Claim;
use super::lanes::{Class, Fault};
use super::pace::Pacing;
use super::points::Points;
use super::program::Output;
use super::scheduler::Resources;
use super::slots::Slots;
use super::submission::Submission;
use super::workers::{Runner, Task};
use super::{Action, Batch, BufferId, OpId, Program, Progress, Signal, Stages, Until};
use crate::profile::Profiler;
use crate::sync::lock;
use crate::{Error, ErrorKind, Priority};

/// A loop that reads values back may leave this many batches in flight.
const MOST_BATCHES: usize = 64;
/// A loop's batches grow until they take this long, which bounds the delay of a cancellation.
const BATCH_TIME: Duration = Duration::from_millis(8);
const LARGEST_QUOTA: usize = 256;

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

/// A stream is an empty buffer that each of its jobs writes.
#[derive(Debug)]
pub struct StreamTurn {
    pub token: BufferId,
    pub priority: Priority,
    /// Set if the job reports the stream's failure and lets it go on, instead of being skipped.
    pub synchronizes: Option<Unreported>,
}

/// A stream's failure that no caller has seen yet. A wait that is given up must not swallow it.
pub type Unreported = Arc<Mutex<Option<Error>>>;

#[derive(Debug)]
enum Code {
    Suspended(Program, Until),
    Running,
    Ended(Option<Output>),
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

    /// For how long nobody need look at it, because the device has a whole batch in hand.
    pub fn slack(&self) -> Duration {
        let is_ahead = matches!(self.code, Code::Suspended(_, Until::Room))
            && self.batches.iter().all(Batch::is_settled);
        if is_ahead { self.batch_time.min(BATCH_TIME) / 4 } else { Duration::ZERO }
    }

    fn accept(&mut self, mut batch: Batch, progress: Progress, shared: &mut Resources) {
        batch.tracking.first_id = self.next_op;
        self.next_op += batch.ops.len() as OpId;
        self.slots.register(&batch, &self.stages, self.id, shared);
        if let Some(profiler) = &mut self.profiler {
            profiler.register(&batch);
        }
        shared.effects.declarations.push(mem::take(&mut batch.declared));
        self.batches.push_back(batch);
        match progress {
            Progress::Suspended(program, until) => self.code = Code::Suspended(program, until),
            Progress::Finished(output) => self.end_code(Some(output)),
            Progress::Failed(error) => {
                self.fail(error);
                self.end_code(None);
            }
        }
    }

    fn end_code(&mut self, output: Option<Output>) {
        self.slots.close_all(output.is_none());
        self.code = Code::Ended(output);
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

    fn begin(&mut self, shared: &mut Resources) {
        let Some((claim, turn)) = self.stream.as_ref().filter(|_| !self.has_begun) else { return };
        let token = &mut shared.buffers[claim.buffer];
        if !token.allows(claim, true) {
            return;
        }
        self.has_begun = true;
        self.starts_after = token.written.clone();
        shared.lanes.watch(&self.starts_after, self.id);
        if let Some(unreported) = &turn.synchronizes {
            let mut unreported = lock(unreported);
            *unreported = unreported.take().or(token.poison.take());
            self.error = self.error.take().or(unreported.clone());
        } else if let Some(cause) = &token.poison {
            let effect = "the stream skips all work until it is synchronised, because of a failure";
            self.fail(cause.spreads_to(ErrorKind::Poisoned, effect));
            self.is_stopped = true;
        }
    }

    fn end_turn(&mut self, shared: &mut Resources) {
        let Some((mut claim, turn)) = self.stream.take_if(|_| self.has_begun) else { return };
        let token = &mut shared.buffers[claim.buffer];
        self.batches.iter().for_each(|batch| token.written.merge(&batch.tracking.points));
        if turn.synchronizes.is_none() && token.poison.is_none() {
            token.poison = self.error.as_ref().map(Error::without_source);
        }
        shared.buffers.end_writes(&mut claim, |job| shared.ready.push(job));
        shared.buffers.release(claim, |job| shared.ready.push(job));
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
        if let Code::Suspended(_, Until::Ran(id)) = self.code {
            match self.batches.back_mut().and_then(|batch| batch.op_mut(id)).map(|op| &op.state) {
                Some(State::Waiting | State::Started) => {}
                Some(State::Skipped) => self.abandon_code(shared),
                _ => self.read_back_has_run = true,
            }
        }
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

    fn abandon_code(&mut self, shared: &mut Resources) {
        if let Code::Suspended(program, _) = mem::replace(&mut self.code, Code::Running) {
            shared.effects.programs.push(program);
        }
        self.fail(cancelled());
        self.end_code(None);
    }

    fn resume(&mut self, shared: &mut Resources) {
        let may_go = match self.code {
            Code::Suspended(..) if self.is_stopped => return self.abandon_code(shared),
            Code::Suspended(_, Until::Room) => self.batches.len() <= 1,
            Code::Suspended(_, Until::Ran(_)) => {
                self.read_back_has_run && self.batches.len() <= MOST_BATCHES
            }
            Code::Running | Code::Ended(_) => return,
        };
        shared.effects.hurry |= !may_go && !self.is_attended;
        if may_go
            && let Code::Suspended(program, until) = mem::replace(&mut self.code, Code::Running)
        {
            self.read_back_has_run = false;
            let mut mailbox = lock(program.mailbox());
            mailbox.freed.append(&mut self.slots.take_freed());
            mailbox.has_failed = self.error.is_some();
            if let Until::Room = until
                && let Some(last) = self.last_resumed.replace(Instant::now())
            {
                self.batch_time = last.elapsed();
                let fitting = mailbox.quota as f64 * BATCH_TIME.div_duration_f64(self.batch_time);
                mailbox.quota = (fitting as usize).clamp(1, LARGEST_QUOTA.min(2 * mailbox.quota));
            }
            drop(mailbox);
            self.spawn(shared, || {
                let (batch, progress) = program.resume();
                |job: &mut Self, shared: &mut Resources| job.accept(batch, progress, shared)
            });
        }
    }

    fn resolve(&mut self, shared: &mut Resources) {
        if let (Some(pace), Some(started), None) =
            (&self.stages.pace, self.pacing.started, &self.error)
        {
            lock(pace).learn(&self.pacing, started.elapsed(), self.next_op);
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
