//! Decides which steps of a batch may go, in order, and sends them.
//!
//! A step goes whole if nothing stands in its way, which is nearly always. If something does, its
//! parts are tried one by one, so that independent stages still finish. If none of them can go
//! either, the step is held whole, and may still go whole later.

mod exchange;
mod host;
mod list;
mod memory;
mod scratch;
mod single;
mod upload;

use std::mem;
use std::sync::Arc;

use gpu_graph_core::hazards::Access;

use super::batch::PassesId;
use super::claims::BufferState;
use super::job::{Flight, FlightState, Item, Job, JobBuffer, JobState, Rank};
use super::resources::Resources;
use super::{Extra, JobBufferId, Passes, Signal};
use crate::compile::{Compiled, ExtraId, Routine, Slot, Step, StepKind};
use crate::device::{Action, Word};
use crate::points::Points;
use crate::profile::{Granularity, Iteration};
use crate::{Error, ErrorKind};

/// Scans the flights of a job that have steps left.
#[inline]
pub fn send_what_may_go(job: &mut Job, shared: &mut Resources) {
    let (signal, flights, job) = job.split();
    if flights.iter().all(Flight::is_settled) {
        return;
    }
    let compiled = &signal.executable().compiled;
    let started = job.routing.start_stopwatch(shared.lanes.device());
    if let Some(holds) = job.buffers.holds_if_any() {
        holds.begin_scan(job.verdict.is_stopped());
    }
    for flight in flights.iter_mut().filter(|flight| !flight.is_settled()) {
        Dispatcher { signal, compiled, flight, job, shared, stays_awake: false }.scan();
        if flight.is_settled() {
            shared.lanes.watch(&flight.points, job.id);
            if job.routing.is_urgent() {
                flight.points.iter().for_each(|point| _ = shared.lanes.mark(point));
            }
        }
    }
    if job.routing.is_urgent() {
        shared.lanes.request_flush();
    }
    job.routing.stop_stopwatch(started, shared.lanes.device());
}

/// One scan of one flight.
struct Dispatcher<'a> {
    signal: &'a Arc<Signal>,
    compiled: &'a Compiled,
    flight: &'a mut Flight,
    job: &'a mut JobState,
    shared: &'a mut Resources,
    /// Whether some of the current item waits for anything but other held items.
    stays_awake: bool,
}

/// Why a step did not go.
enum Obstacle {
    /// It comes after a step of its job that is held.
    Held,
    /// It comes after something that another job has not sent.
    Blocked,
    /// Another thread has it, and wakes it when that is done.
    Away,
    /// It waits for something of its own: an event, its data, or memory. Its parts would too.
    Waiting,
    /// It comes after something that was skipped.
    Skipped,
    Stopped,
    /// Only its parts can go.
    Divided,
    Failed(Error),
}

impl From<Error> for Obstacle {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// An item, with what it refers to looked up.
#[derive(Clone, Copy)]
struct Resolved<'a> {
    item: Item,
    passes: Passes,
    routine: &'a Routine,
    step: &'a Step,
}

impl<'a> Dispatcher<'a> {
    fn scan(&mut self) {
        match self.flight.state {
            FlightState::New => self.try_all(),
            _ => self.try_due(),
        }
        let holds = self.job.buffers.holds_if_any();
        let is_held = holds.is_some_and(|holds| holds.has_any_of(self.flight.number));
        self.flight.state = if is_held { FlightState::Held } else { FlightState::Settled };
    }

    #[inline(never)]
    fn try_due(&mut self) {
        while let Some(item) = self.job.buffers.holds().next_due(self.flight.number) {
            let at = self.resolve(item);
            self.unhold(&at);
            self.stays_awake = false;
            if self.advance(item) {
                let rank = self.rank(&at);
                for (buffer, access) in uses(self.flight, &at) {
                    self.job.buffers.note_progress(rank, buffer, access);
                }
            }
        }
    }

    fn try_all(&mut self) {
        let mut ends = 0;
        for place in self.flight.batch.passes.indices() {
            ends = self.note_ends(ends, place);
            let Passes { routine, count: rows, .. } = self.flight.batch.passes[place];
            let routine = &self.compiled.routines[routine];
            self.job.routing.count_commands(routine.weight * rows);
            for step in routine.outermost() {
                self.stays_awake = false;
                self.advance(Item { passes: place, step, first_row: 0, rows });
            }
        }
        self.note_ends(ends, self.flight.batch.passes.next_idx());
    }

    /// Ends the buffers whose lives end before the batch's `passes`, so that those can have their
    /// memory. `next` is the first end that has not been seen, and the result is its new value.
    #[inline]
    fn note_ends(&mut self, mut next: usize, passes: PassesId) -> usize {
        while let Some(&(_, end)) =
            self.flight.batch.ends.get(next).filter(|(before, _)| *before <= passes)
        {
            self.job.buffers.note_end(end, self.job.verdict.error(), self.shared);
            next += 1;
        }
        next
    }

    #[inline]
    fn resolve(&self, item: Item) -> Resolved<'a> {
        let passes = self.flight.batch.passes[item.passes];
        let routine = &self.compiled.routines[passes.routine];
        Resolved { item, passes, routine, step: &routine.steps[item.step] }
    }

    /// Sends, skips or holds each row of an item. Returns whether anything was sent or skipped.
    fn advance(&mut self, mut item: Item) -> bool {
        let rows = item.rows;
        while item.rows > 0 {
            let at = self.resolve(item);
            let settled =
                self.attempt(&at).unwrap_or_else(|obstacle| self.handle_obstacle(obstacle, &at));
            if settled == 0 {
                self.hold(&at);
                break;
            }
            item = item.without_first(settled);
        }
        item.rows < rows
    }

    /// Returns how many rows are dealt with.
    #[inline]
    fn attempt(&mut self, at: &Resolved) -> Result<usize, Obstacle> {
        match &at.step.task {
            StepKind::List(list) => {
                self.check(at)?;
                self.await_slices(at)?;
                match self.swaps_adopted_memory(at, list) {
                    true => self.exchange(at, list),
                    false => self.send_list(at, list),
                }
            }
            StepKind::Host(stage) => self.advance_host(at, stage).map(|()| 1),
            StepKind::Gate(event) => self.check(at).and_then(|()| self.pass_gate(at, *event)),
            StepKind::ClearError => self.check(at).map(|()| self.pass_ordering_on(at)),
        }
    }

    /// Returns how many rows are dealt with.
    #[cold]
    fn handle_obstacle(&mut self, obstacle: Obstacle, at: &Resolved) -> usize {
        let label = Some(at.step.label);
        self.stays_awake |= !matches!(obstacle, Obstacle::Held | Obstacle::Away);
        if matches!(obstacle, Obstacle::Blocked) {
            self.job.ticket.note_parked();
        }
        match obstacle {
            Obstacle::Waiting | Obstacle::Away => return 0,
            Obstacle::Stopped => self.job.verdict.note_loss(self.compiled, label),
            _ if at.step.has_parts() => return usize::from(self.divide(at)),
            Obstacle::Held | Obstacle::Blocked => return 0,
            Obstacle::Skipped => {}
            Obstacle::Failed(error) => self.job.verdict.fail(error, self.compiled, label),
            Obstacle::Divided => unreachable!("only a step with parts is divided"),
        }
        self.skip(at);
        at.item.rows
    }

    /// Tries the parts of the item's first row. Unless one of them moves, none stays held by itself.
    fn divide(&mut self, at: &Resolved) -> bool {
        let has_moved =
            at.step.parts().fold(false, |any, part| self.advance(at.item.part(part)) | any);
        if !has_moved {
            at.step.parts().for_each(|part| self.unhold(&self.resolve(at.item.part(part))));
        }
        has_moved
    }

    #[inline]
    fn check(&self, at: &Resolved) -> Result<(), Obstacle> {
        if self.job.verdict.is_stopped() {
            return Err(Obstacle::Stopped);
        } else if !self.job.may_act() {
            return Err(Obstacle::Waiting);
        }
        let (mut is_skipped, mut is_blocked, mut poisoned) = (false, false, None);
        for &(slot, access) in &at.step.accesses {
            let (buffer, state) = self.buffer(at, slot);
            let hold = self.job.buffers.first_hold_against(self.job_buffer(at, slot), access);
            if hold.is_some_and(|hold| hold < self.rank(at)) {
                return Err(Obstacle::Held);
            }
            is_skipped |= buffer.is_behind_a_skip(access);
            is_blocked |= !state.allows(&buffer.claim, access);
            if let Some(cause) = state.poison.as_ref().filter(|_| !self.replaces(at, slot)) {
                poisoned = Some((buffer.name, cause));
            }
        }
        let times_stages =
            self.job.profiler.as_ref().is_some_and(|p| p.granularity() == Granularity::Stage);
        match poisoned {
            _ if is_skipped => Err(Obstacle::Skipped),
            _ if is_blocked => Err(Obstacle::Blocked),
            Some((name, cause)) => Err(poison_error(name, cause).into()),
            None if times_stages && at.step.has_parts() => Err(Obstacle::Divided),
            None if !at.step.suits(self.row(at)) => Err(Obstacle::Divided),
            None => Ok(()),
        }
    }

    /// Whether the step leaves nothing of what the buffer held.
    #[cold]
    fn replaces(&self, at: &Resolved, slot: Slot) -> bool {
        let StepKind::List(list) = &at.step.task else {
            return matches!(at.step.task, StepKind::ClearError);
        };
        let (row, whole) = (self.row(at), self.buffer(at, slot).0.layout.bytes);
        let (target, bytes) = match list.commands.commands[0].action {
            _ if at.step.has_parts() => return false,
            Action::Upload(to, cell) => (to, cell.get(row).bytes),
            Action::Copy(_, to, cell) => (to, cell.get(row).bytes),
            Action::Fill(to, cell) => (to, cell.get(row).bytes),
            _ => return false,
        };
        list.bindings[target].0 == slot && bytes == whole
    }

    fn pass_gate(&mut self, at: &Resolved, event: ExtraId) -> Result<usize, Obstacle> {
        let Extra::Event { signal, is_watched } =
            &mut self.flight.batch.extras[at.passes.extra_index(event)]
        else {
            unreachable!("a gate's extra is an event")
        };
        match signal.outcome() {
            Some(Ok(())) => {}
            Some(Err(cause)) => {
                return Err(cause.spreads_to(ErrorKind::Event, "the event failed").into());
            }
            None => {
                if !mem::replace(is_watched, true) {
                    signal.wake_job_at_end(self.job.id);
                    self.job.attendance.need_polling(&mut self.shared.effects);
                }
                self.job.ticket.note_gated();
                return Err(Obstacle::Waiting);
            }
        }
        if let (Some(node), Some(profiler)) = (self.profile(at), &mut self.job.profiler) {
            profiler.note_gate(node);
        }
        Ok(self.pass_ordering_on(at))
    }

    /// Books a step that gives the device nothing to do. Returns its rows.
    fn pass_ordering_on(&mut self, at: &Resolved) -> usize {
        let after = self.waits_of(at);
        self.flight.points.merge(&after);
        self.book(at, &after);
        at.item.rows
    }

    /// All that a step must wait for.
    fn waits_of(&self, at: &Resolved) -> Points {
        let mut after = self.job.turn.starts_after().clone();
        for &(slot, access) in &at.step.accesses {
            self.buffer(at, slot).1.add_waits(access, &mut after);
        }
        after
    }

    /// Notes that whatever waits for these points follows the step.
    fn book(&mut self, at: &Resolved, points: &Points) {
        at.step
            .accesses
            .iter()
            .for_each(|&(slot, access)| self.book_access(at, slot, access, points));
    }

    /// The same for a step that failed, which may not have waited for what came before it.
    fn book_failed(&mut self, at: &Resolved, points: &Points) {
        for &(slot, access) in &at.step.accesses {
            let (state, mut all) = (self.state_mut(at, slot), points.clone());
            if access == Access::Write {
                state.add_waits(access, &mut all);
            }
            state.commands.record(access, &all);
        }
    }

    #[inline]
    fn book_access(&mut self, at: &Resolved, slot: Slot, access: Access, points: &Points) {
        let state = self.state_mut(at, slot);
        state.commands.record(access, points);
        // A write that got this far found no poison, or replaces all that was poisoned.
        if access == Access::Write && state.poison.is_some() {
            state.poison = None;
        }
    }

    #[cold]
    fn hold(&mut self, at: &Resolved) {
        let rank = self.rank(at);
        self.job.buffers.holds().add(rank, at.item, uses(self.flight, at), self.stays_awake);
    }

    fn unhold(&mut self, at: &Resolved) {
        let rank = self.rank(at);
        self.job.buffers.holds().remove(rank, uses(self.flight, at));
    }

    fn rank(&self, at: &Resolved) -> Rank {
        let step = self.signal.executable().step_order[at.passes.routine][at.item.step];
        Rank { flight: self.flight.number, passes: at.item.passes, row: at.item.first_row, step }
    }

    fn skip(&mut self, at: &Resolved) {
        for (buffer, access) in uses(self.flight, at) {
            self.job.buffers.note_skip(buffer, access);
        }
        match &at.step.task {
            StepKind::Host(stage) => self.abandon_host(at, stage),
            &StepKind::Gate(event) if self.job.verdict.is_stopped() => {
                if let Extra::Event { signal, is_watched: true } =
                    &self.flight.batch.extras[at.passes.extra_index(event)]
                {
                    signal.forget_job(self.job.id);
                }
            }
            _ => {}
        }
    }

    /// Tells the profiler, if there is one, that a step is going.
    fn profile(&mut self, at: &Resolved) -> Option<Iteration> {
        let buffers = self.flight.batch.buffers_of(&at.passes);
        let accesses = at.step.accesses.iter().map(|&(slot, access)| (buffers[slot], access));
        Some(self.job.profiler.as_mut()?.begin(at.step.label, accesses))
    }

    #[inline]
    fn row(&self, at: &Resolved) -> &[Word] {
        self.flight.batch.rows_of(&at.passes, at.item.first_row, 1).get(0)
    }

    #[inline]
    fn job_buffer(&self, at: &Resolved, slot: Slot) -> JobBufferId {
        self.flight.batch.buffers_of(&at.passes)[slot]
    }

    #[inline]
    fn buffer(&self, at: &Resolved, slot: Slot) -> (&JobBuffer, &BufferState) {
        let buffer = &self.job.buffers[self.job_buffer(at, slot)];
        (buffer, &self.shared.buffers[buffer.id()])
    }

    #[inline]
    fn state_mut(&mut self, at: &Resolved, slot: Slot) -> &mut BufferState {
        let id = self.job.buffers[self.job_buffer(at, slot)].id();
        &mut self.shared.buffers[id]
    }
}

/// Each buffer of a step, and how the step uses it.
fn uses(flight: &Flight, at: &Resolved) -> impl Iterator<Item = (JobBufferId, Access)> {
    let buffers = flight.batch.buffers_of(&at.passes);
    at.step.accesses.iter().map(|&(slot, access)| (buffers[slot], access))
}

#[cold]
fn poison_error(name: &str, cause: &Error) -> Error {
    let name = if name.is_empty() { "the buffer".into() } else { format!("`{name}`") };
    let effect = format_args!(
        "{name} is poisoned until a whole-buffer `write`, `fill` or `copy`, or `clear_error()`, \
         because a run that should have written it failed"
    );
    cause.spreads_to(ErrorKind::Poisoned, effect)
}
