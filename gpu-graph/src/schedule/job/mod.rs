//! One launch, from its claims to its result.

mod attendance;
mod buffers;
mod code;
mod flight;
mod routing;
mod turn;
mod verdict;

use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

pub use attendance::Attendance;
pub use buffers::{JobBuffer, JobBuffers};
pub use code::{Code, ReadBackState};
pub use flight::{Flight, Item};
pub use routing::Routing;
pub use verdict::Verdict;

use super::claims::Claim;
use super::dispatch::{Dispatcher, Phase};
use super::effects::Garbage;
use super::lanes::{DeviceFault, Lanes};
use super::points::Point;
use super::scheduler::Resources;
use super::{Batch, Claimed, Extra, Progress, Signal, StreamTurn};
use crate::device::Priority;
use crate::profile::Profiler;
use turn::Turn;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobId {
    /// Ready jobs are submitted in this order: by priority, then oldest first.
    pub priority: Priority,
    pub number: u64,
    pub index: usize,
}

/// The parts of a [`Launch`](super::Launch) that go under the lock.
pub struct Start<'a> {
    pub claims: &'a [Claimed],
    pub batch: Box<Batch>,
    pub progress: Progress,
    pub stream: Option<StreamTurn>,
    pub profiler: Option<Box<Profiler>>,
    pub is_awaited: bool,
}

pub struct Job {
    id: JobId,
    signal: Arc<Signal>,
    /// The batches that the device is not known to have finished, oldest first.
    flights: SmallVec<[Flight; 2]>,
    buffers: JobBuffers,
    code: Code,
    turn: Turn,
    routing: Routing,
    verdict: Verdict,
    attendance: Attendance,
    profiler: Option<Box<Profiler>>,
}

impl Job {
    pub fn new(
        id: JobId,
        signal: Arc<Signal>,
        start: Start,
        is_in_burst: bool,
        shared: &mut Resources,
    ) -> Box<Self> {
        let Start { claims, batch, progress, stream, profiler, is_awaited } = start;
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
        let mut job = Box::new(Self {
            id,
            flights: SmallVec::new(),
            buffers: JobBuffers::new(claims, batch.declared.len(), id, &mut shared.buffers),
            code: Code::default(),
            turn: Turn::new(stream, id, &mut shared.buffers),
            routing,
            verdict: Verdict::default(),
            attendance: Attendance::new(is_awaited),
            profiler,
            signal,
        });
        job.accept(batch, progress, shared);
        job
    }

    #[inline]
    pub fn id(&self) -> JobId {
        self.id
    }

    pub fn attendance(&mut self) -> &mut Attendance {
        &mut self.attendance
    }

    /// Nothing more of it starts.
    pub fn stop(&mut self) {
        self.verdict.stop();
    }

    fn accept(&mut self, mut batch: Box<Batch>, progress: Progress, shared: &mut Resources) {
        for (id, declaration) in batch.declared.drain(..) {
            self.buffers.declare(id, declaration, self.id, &mut shared.buffers);
            self.profiler.iter_mut().for_each(|profiler| profiler.forget(id.index()));
        }
        let number =
            self.code.accept(progress, &self.signal.executable().compiled, &mut self.verdict);
        self.flights.push(Flight::new(number, batch));
    }

    /// Does all that can be done now, and says whether that gave the run its result.
    pub fn advance(&mut self, shared: &mut Resources) -> bool {
        self.turn.begin(self.id, &self.signal.executable().compiled, &mut self.verdict, shared);
        let may_act = self.turn.has_begun() || self.verdict.is_stopped();
        self.dispatch(may_act, shared);
        if may_act {
            self.retire(shared);
            self.resume(shared);
        }
        self.buffers.settle_all(self.code.ending(), self.verdict.error(), shared);
        if self.code.ending().is_none() || !self.flights.iter().all(Flight::is_settled) {
            return false;
        }
        self.turn.end(&self.flights, self.verdict.error(), shared);
        let is_idle = self.flights.is_empty() && shared.lanes.have_passed(self.turn.starts_after());
        let resolves = is_idle && may_act && self.signal.outcome().is_none();
        if resolves {
            self.resolve(shared);
        }
        resolves
    }

    /// A run that was cancelled has its result before its turns have come.
    pub fn is_over(&self) -> bool {
        self.signal.outcome().is_some()
            && self.buffers.all_released()
            && self.turn.claim().is_none()
    }

    fn dispatch(&mut self, may_act: bool, shared: &mut Resources) {
        if self.flights.iter().all(Flight::is_settled) {
            return;
        }
        let started = self.routing.start_stopwatch(shared.lanes.device());
        self.buffers.forget_holds();
        for flight in self.flights.iter_mut().filter(|flight| !flight.is_settled()) {
            let mut dispatcher = Dispatcher {
                job: self.id,
                signal: &self.signal,
                compiled: &self.signal.executable().compiled,
                starts_after: self.turn.starts_after(),
                may_act,
                flight,
                buffers: &mut self.buffers,
                read_back: self.code.read_back(),
                routing: &mut self.routing,
                verdict: &mut self.verdict,
                attendance: &mut self.attendance,
                profiler: self.profiler.as_deref_mut(),
                shared,
            };
            dispatcher.scan();
            if flight.is_settled() {
                shared.lanes.watch(&flight.points, self.id);
                if self.routing.is_urgent() {
                    flight.points.iter().for_each(|point| _ = shared.lanes.mark(point));
                }
            }
        }
        if self.routing.is_urgent() {
            shared.lanes.request_flush();
        }
        self.routing.stop_stopwatch(started, shared.lanes.device());
    }

    fn retire(&mut self, shared: &mut Resources) {
        while let Some(oldest) = self.flights.first()
            && oldest.is_settled()
            && shared.lanes.have_passed(&oldest.points)
        {
            shared.effects.garbage.push(Garbage::Batch(self.flights.remove(0).batch));
        }
        if let Some(profiler) = &mut self.profiler {
            let lanes = &shared.lanes;
            profiler.collect(lanes.device(), |lane, position| {
                lanes.has_passed(Point { lane: lane.into(), position })
            });
        }
    }

    fn resume(&mut self, shared: &mut Resources) {
        self.code.abandon_if_lost(&self.signal.executable().compiled, &mut self.verdict, shared);
        let Some(may_resume) = self.code.may_resume(self.flights.len()) else { return };
        if !may_resume {
            return self.attendance.need_polling(&mut shared.effects);
        }
        let device = shared.lanes.device();
        let Some(body) = self.code.resume(&mut self.buffers, &self.verdict, device) else { return };
        self.attendance.spawn(&self.signal, &mut shared.effects, || {
            let (batch, progress) = body.resume();
            |job: &mut Self, shared: &mut Resources| job.accept(batch, progress, shared)
        });
    }

    /// Hands a host stage what its code has left.
    pub fn continue_host_stage(&mut self, flight: u64, extra: usize, phase: Phase) {
        let flight = self.flights.iter_mut().find(|other| other.number == flight);
        match flight.map(|flight| &mut flight.batch.extras[extra]) {
            Some(Extra::Code(work)) => work.phase = phase,
            _ => unreachable!("a flight lasts as long as its host stages"),
        }
    }

    fn resolve(&mut self, shared: &mut Resources) {
        let (executable, device) = (self.signal.executable(), shared.lanes.device());
        let context = self.signal.engine.number;
        let profile = self.profiler.take().map(|p| p.finish(&executable.compiled, device, context));
        let (outcome, delivery) = match self.verdict.error() {
            Some(error) => (Err(error.clone()), None),
            None => {
                self.routing.learn(executable, device);
                (Ok(()), self.code.take_output().map(|output| (output, profile)))
            }
        };
        self.signal.end_with(outcome, delivery, &mut shared.ready, &mut shared.effects);
        if self.signal.take_over_report() {
            shared.effects.ended.push(self.signal.clone());
        }
    }

    /// For how long nobody need look at it, because the device has a whole batch in hand.
    pub fn slack(&self) -> Duration {
        if self.flights.iter().all(Flight::is_settled) { self.code.slack() } else { Duration::ZERO }
    }

    /// Fails the job if it had work in flight when the device reported a fault.
    pub fn blame(&mut self, fault: &DeviceFault, lanes: &Lanes) {
        let suspect = self.flights.iter().rfind(|flight| !lanes.have_passed(&flight.points));
        if suspect.is_some() || !lanes.have_passed(self.turn.starts_after()) {
            let compiled = &self.signal.executable().compiled;
            self.verdict.fail(
                fault.to_error(),
                compiled,
                suspect.and_then(|flight| flight.last_sent),
            );
            self.verdict.stop();
        }
    }

    pub fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.buffers.claims().chain(self.turn.claim())
    }

    /// The events that its gates and its blocked code wait for.
    pub fn awaited(&self) -> impl Iterator<Item = &Arc<Signal>> {
        let open = self.flights.iter().filter(|flight| !flight.is_settled());
        let gates = open.flat_map(|flight| &flight.batch.extras).filter_map(|extra| match extra {
            Extra::Event { signal, .. } => Some(signal),
            Extra::Code(_) => None,
        });
        gates.chain(self.attendance.blocked_on())
    }
}
