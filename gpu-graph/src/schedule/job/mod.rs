//! One launch, from its claims to its result.

mod attendance;
mod backlog;
mod buffers;
mod code;
mod flight;
mod holds;
mod routing;
mod ticket;
mod turn;
mod verdict;

use std::sync::Arc;
use std::time::Duration;

pub use attendance::{Attendance, TaskResult};
pub use buffers::{JobBuffer, JobBuffers};
pub use code::{Code, ReadBackState};
pub use flight::{Flight, FlightState, Item};
pub use holds::Rank;
pub use routing::Routing;
pub use verdict::Verdict;

use super::admission::Seat;
use super::claims::Claim;
use super::effects::{Effects, Garbage};
use super::lanes::{DeviceFault, Lanes};
use super::ready::JobId;
use super::resources::Resources;
use super::{Batch, Claimed, Extra, Progress, Signal, StreamTurn};
use crate::profile::Profiler;
use backlog::backlog;
use ticket::Ticket;
use turn::Turn;

/// The parts of a [`Launch`](super::Launch) that go under the lock.
pub struct Start<'a> {
    pub claims: &'a [Claimed],
    pub batch: Box<Batch>,
    pub progress: Progress,
    pub stream: Option<StreamTurn>,
    pub profiler: Option<Box<Profiler>>,
    pub is_awaited: bool,
    /// It takes scratch whatever other launches hold.
    pub skips_the_line: bool,
}

/// Empty lists that one job has left for another, which then allocates nothing.
#[derive(Default)]
pub struct SpareLists {
    flights: Vec<Flight>,
    buffers: JobBuffers,
}

pub struct Job {
    signal: Arc<Signal>,
    /// The batches that the device is not known to have finished, oldest first.
    flights: Vec<Flight>,
    state: JobState,
}

/// What the flights of a job share. Each piece keeps its own invariants.
pub struct JobState {
    pub id: JobId,
    pub buffers: JobBuffers,
    pub code: Code,
    pub turn: Turn,
    pub ticket: Ticket,
    pub routing: Routing,
    pub verdict: Verdict,
    pub attendance: Attendance,
    pub profiler: Option<Box<Profiler>>,
}

impl JobState {
    /// False while the job waits for its turn on a stream.
    #[inline]
    pub fn may_act(&self) -> bool {
        self.turn.has_begun() || self.verdict.is_stopped()
    }
}

impl Job {
    #[inline]
    pub fn new(
        id: JobId,
        signal: Arc<Signal>,
        start: Start,
        is_in_burst: bool,
        SpareLists { flights, mut buffers }: SpareLists,
        shared: &mut Resources,
    ) -> Self {
        let Start { claims, batch, progress, stream, profiler, is_awaited, skips_the_line } = start;
        let executable = signal.executable();
        let involves_host = !matches!(progress, Progress::Finished(_))
            || batch
                .passes
                .iter()
                .any(|passes| executable.compiled.routines[passes.routine].involves_host);
        let is_urgent = !is_in_burst || is_awaited || involves_host;
        let routing = Routing::new(
            executable,
            id.priority,
            profiler.as_deref(),
            is_urgent,
            shared.lanes.device(),
        );
        buffers.claim(claims, id, &mut shared.buffers);
        let state = JobState {
            id,
            buffers,
            code: Code::default(),
            ticket: Ticket::new(skips_the_line),
            turn: Turn::new(stream, id, &mut shared.buffers),
            routing,
            verdict: Verdict::default(),
            attendance: Attendance::new(is_awaited),
            profiler,
        };
        let mut job = Self { signal, flights, state };
        job.accept(batch, progress, shared);
        job
    }

    #[inline]
    pub fn id(&self) -> JobId {
        self.state.id
    }

    #[inline]
    pub fn signal(&self) -> &Arc<Signal> {
        &self.signal
    }

    pub fn attendance(&mut self) -> &mut Attendance {
        &mut self.state.attendance
    }

    /// Nothing more of it starts.
    pub fn stop(&mut self) {
        self.state.verdict.stop();
    }

    fn accept(&mut self, mut batch: Box<Batch>, progress: Progress, shared: &mut Resources) {
        for (id, declaration) in batch.declared.drain(..) {
            self.state.buffers.declare(id, declaration, self.state.id, &mut shared.buffers);
            self.state.profiler.iter_mut().for_each(|profiler| profiler.forget(id));
        }
        let number = self.state.code.accept(
            progress,
            &self.signal.executable().compiled,
            &mut self.state.verdict,
        );
        self.flights.push(Flight::new(number, batch));
    }

    /// Starts its turn on its stream, if that has come.
    #[inline]
    pub fn take_turn(&mut self, shared: &mut Resources) {
        self.state.turn.begin(
            self.state.id,
            &self.signal.executable().compiled,
            &mut self.state.verdict,
            shared,
        );
    }

    /// For sending its steps.
    #[inline]
    pub fn split(&mut self) -> (&Arc<Signal>, &mut [Flight], &mut JobState) {
        (&self.signal, &mut self.flights, &mut self.state)
    }

    /// Does all that follows from the steps that have gone or ended, and says whether that gave the
    /// run its result.
    pub fn follow_up(&mut self, shared: &mut Resources) -> bool {
        let may_act = self.state.may_act();
        if may_act {
            self.retire(shared);
            self.resume(shared);
        }
        self.state.buffers.settle_all(self.state.code.ending(), self.state.verdict.error(), shared);
        if self.state.code.ending().is_none() || !self.flights.iter().all(Flight::is_settled) {
            return false;
        }
        self.state.turn.end(&self.flights, self.state.verdict.error(), shared);
        let is_idle =
            self.flights.is_empty() && shared.lanes.have_passed(self.state.turn.starts_after());
        let resolves = is_idle && may_act && self.signal.outcome().is_none();
        if resolves {
            self.resolve(shared);
        }
        resolves
    }

    /// Tells later launches of its graph what it holds now, and whether it waits for more.
    #[inline]
    pub fn book_scratch(&mut self, shared: &mut Resources) {
        let JobState { id, ticket, buffers, .. } = &mut self.state;
        let seat = Seat { graph: self.signal.executable().address(), kind: (), job: *id };
        ticket.book(seat, buffers.scratch_bytes(), shared);
    }

    /// A run that was cancelled has its result before its turns have come.
    pub fn is_over(&self) -> bool {
        self.signal.outcome().is_some()
            && self.state.buffers.all_released()
            && self.state.turn.claim().is_none()
    }

    /// For a job that is over. Only one that has failed still holds values of the user's.
    #[inline]
    pub fn dismantle(self, effects: &mut Effects) -> (Arc<Signal>, Option<SpareLists>) {
        debug_assert!(self.is_over() && self.flights.is_empty());
        let JobState { buffers, code, verdict, .. } = self.state;
        if verdict.error().is_some() {
            effects.garbage.push(Garbage::Other(Box::new((code, verdict))));
        }
        (
            self.signal,
            buffers.emptied().map(|buffers| SpareLists { flights: self.flights, buffers }),
        )
    }

    fn retire(&mut self, shared: &mut Resources) {
        // An older flight may be held for much longer.
        let has_landed =
            |flight: &Flight| flight.is_settled() && shared.lanes.have_passed(&flight.points);
        while let Some(place) = self.flights.iter().position(has_landed) {
            shared.effects.garbage.push(Garbage::Batch(self.flights.remove(place).batch));
        }
        if let Some(profiler) = &mut self.state.profiler {
            let lanes = &shared.lanes;
            profiler.collect(lanes.device(), |point| lanes.has_passed(point));
        }
    }

    fn resume(&mut self, shared: &mut Resources) {
        self.state.code.abandon_if_lost(
            &self.signal.executable().compiled,
            &mut self.state.verdict,
            shared,
        );
        let (flights, compiled) =
            ((self.state.id, &*self.flights), &self.signal.executable().compiled);
        let holds = self.state.buffers.holds_if_any();
        let backlog = || backlog(flights, holds.as_deref(), compiled, &mut shared.lanes);
        let Some(may_resume) = self.state.code.may_resume(backlog) else { return };
        if !may_resume {
            return self.state.attendance.need_polling(&mut shared.effects);
        }
        let device = shared.lanes.device();
        let Some((body, mailbox)) =
            self.state.code.resume(&mut self.state.buffers, &self.state.verdict, device)
        else {
            return;
        };
        self.state.attendance.spawn(&self.signal, &mut shared.effects, || {
            let (batch, progress) = body.resume(mailbox);
            TaskResult::Resumed(batch, progress)
        });
    }

    pub fn receive(&mut self, result: TaskResult, shared: &mut Resources) {
        match result {
            TaskResult::Resumed(batch, progress) => self.accept(batch, progress, shared),
            TaskResult::HostStage { rank, extra, phase } => {
                self.state.buffers.holds().wake(rank);
                let flight = self.flights.iter_mut().find(|other| other.number == rank.flight);
                match flight.map(|flight| &mut flight.batch.extras[extra]) {
                    Some(Extra::Code(work)) => work.phase = phase,
                    _ => unreachable!("a flight lasts as long as its host stages"),
                }
            }
        }
    }

    fn resolve(&mut self, shared: &mut Resources) {
        let (executable, device) = (self.signal.executable(), shared.lanes.device());
        let context = self.signal.engine.number;
        let profile =
            self.state.profiler.take().map(|p| p.finish(&executable.compiled, device, context));
        let (outcome, delivery) = match self.state.verdict.error() {
            Some(error) => (Err(error.clone()), None),
            None => {
                self.state.routing.learn(executable, device);
                (Ok(()), self.state.code.take_output().map(|output| (output, profile)))
            }
        };
        self.signal.end_with(outcome, delivery, &mut shared.ready, &mut shared.effects.notices);
    }

    /// For how long nobody need look at it, because the device has a whole batch in hand.
    pub fn slack(&self) -> Duration {
        if self.flights.iter().all(Flight::is_settled) {
            self.state.code.slack()
        } else {
            Duration::ZERO
        }
    }

    /// Fails the job if it had work in flight when the device reported a fault.
    pub fn blame(&mut self, fault: &DeviceFault, lanes: &Lanes) {
        let suspect = self.flights.iter().rfind(|flight| !lanes.have_passed(&flight.points));
        if suspect.is_some() || !lanes.have_passed(self.state.turn.starts_after()) {
            let compiled = &self.signal.executable().compiled;
            self.state.verdict.fail(
                fault.to_error(),
                compiled,
                suspect.and_then(|flight| flight.last_sent),
            );
            self.state.verdict.stop();
        }
    }

    pub fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.state.buffers.claims().chain(self.state.turn.claim())
    }

    /// The events that its gates and its blocked code wait for.
    pub fn awaited(&self) -> impl Iterator<Item = &Arc<Signal>> {
        let open = self.flights.iter().filter(|flight| !flight.is_settled());
        open.flat_map(|flight| flight.batch.events()).chain(self.state.attendance.blocked_on())
    }
}
