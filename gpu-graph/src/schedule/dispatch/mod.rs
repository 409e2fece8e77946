//! Decides which steps of a batch may go, in order, and sends them.
//!
//! A step goes whole if nothing stands in its way, which is nearly always. If something does, its
//! parts are tried one by one, so that independent stages still finish. If none of them can go
//! either, the step is held whole, and may still go whole later.

mod host;
mod list;
mod memory;

use std::mem;
use std::sync::Arc;

use gpu_graph_core::hazards::Access;

pub use host::Phase;

use super::claims::BufferState;
use super::job::{
    Attendance, Flight, Item, JobBuffer, JobBuffers, JobId, ReadBackState, Routing, Verdict,
};
use super::points::Points;
use super::scheduler::Resources;
use super::{Extra, JobBufferId, Passes, Signal};
use crate::compile::{Compiled, ExtraId, Routine, Slot, Step, Task};
use crate::device::{Action, Word};
use crate::profile::{Granularity, Node, Profiler};
use crate::{Error, ErrorKind};

/// One scan of one batch, with the parts of its job that it needs.
pub struct Dispatcher<'a> {
    pub job: JobId,
    pub signal: &'a Arc<Signal>,
    pub compiled: &'a Compiled,
    pub starts_after: &'a Points,
    /// Unset while the job waits for its turn on a stream.
    pub may_act: bool,
    pub flight: &'a mut Flight,
    pub buffers: &'a mut JobBuffers,
    pub read_back: &'a mut ReadBackState,
    pub routing: &'a mut Routing,
    pub verdict: &'a mut Verdict,
    pub attendance: &'a mut Attendance,
    pub profiler: Option<&'a mut Profiler>,
    pub shared: &'a mut Resources,
}

/// Why a step did not go.
enum Obstacle {
    /// It comes after something that has not been sent.
    Held,
    /// It waits for something of its own: an event, its code, or memory. Its parts would too.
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
struct Site<'a> {
    item: Item,
    passes: Passes,
    routine: &'a Routine,
    step: &'a Step,
}

impl<'a> Dispatcher<'a> {
    pub fn scan(&mut self) {
        if let Some(held) = self.flight.held.replace(Vec::new()) {
            return held.into_iter().for_each(|item| _ = self.advance(item));
        }
        let mut ends = 0;
        for place in 0..self.flight.batch.passes.len() {
            ends = self.note_ends(ends, place);
            let Passes { routine, count: rows, .. } = self.flight.batch.passes[place];
            let routine = &self.compiled.routines[routine];
            self.routing.count_commands(routine.weight * rows);
            for step in routine.outermost() {
                self.advance(Item { passes: place, step, first_row: 0, rows });
            }
        }
        self.note_ends(ends, usize::MAX);
    }

    /// Ends the buffers whose lives end before the batch's `passes`, so that those can have their
    /// memory. `next` is the first end that has not been seen, and the result is its new value.
    #[inline]
    fn note_ends(&mut self, mut next: usize, passes: usize) -> usize {
        while let Some(&(_, end)) = self.flight.batch.ends.get(next).filter(|(at, _)| *at <= passes)
        {
            self.buffers.note_end(end, self.verdict.error(), self.shared);
            next += 1;
        }
        next
    }

    #[inline]
    fn site(&self, item: Item) -> Site<'a> {
        let passes = self.flight.batch.passes[item.passes];
        let routine = &self.compiled.routines[passes.routine];
        Site { item, passes, routine, step: &routine.steps[item.step] }
    }

    /// Sends, skips or holds each row of an item. Returns whether anything was sent or skipped.
    fn advance(&mut self, mut item: Item) -> bool {
        let rows = item.rows;
        while item.rows > 0 {
            let site = self.site(item);
            let settled =
                self.attempt(&site).unwrap_or_else(|obstacle| self.yield_to(obstacle, &site));
            if settled == 0 {
                self.hold(&site);
                break;
            }
            item = item.without_first(settled);
        }
        item.rows < rows
    }

    /// Returns how many rows are dealt with.
    #[inline]
    fn attempt(&mut self, site: &Site) -> Result<usize, Obstacle> {
        match &site.step.task {
            Task::List(list) => self.check(site).and_then(|()| self.send_list(site, list)),
            Task::Host(stage) => self.advance_host(site, stage).map(|()| 1),
            Task::Gate(event) => self.check(site).and_then(|()| self.pass_gate(site, *event)),
            Task::ClearError => self.check(site).map(|()| self.pass_ordering_on(site)),
        }
    }

    /// Returns how many rows are dealt with.
    #[cold]
    fn yield_to(&mut self, obstacle: Obstacle, site: &Site) -> usize {
        let label = Some(site.step.label);
        match obstacle {
            Obstacle::Waiting => return 0,
            Obstacle::Stopped => self.verdict.note_loss(self.compiled, label),
            _ if site.step.has_parts() => return usize::from(self.divide(site)),
            Obstacle::Held => return 0,
            Obstacle::Skipped => {}
            Obstacle::Failed(error) => self.verdict.fail(error, self.compiled, label),
            Obstacle::Divided => unreachable!("only a step with parts is divided"),
        }
        self.skip(site);
        site.item.rows
    }

    /// Tries the parts of the item's first row. Unless one of them moves, none stays held by itself.
    fn divide(&mut self, site: &Site) -> bool {
        let held_before = self.held().len();
        let has_moved =
            site.step.parts().fold(false, |any, part| self.advance(site.item.part(part)) | any);
        if !has_moved {
            self.held().truncate(held_before);
        }
        has_moved
    }

    #[inline]
    fn check(&self, site: &Site) -> Result<(), Obstacle> {
        if self.verdict.is_stopped() {
            return Err(Obstacle::Stopped);
        } else if !self.may_act {
            return Err(Obstacle::Waiting);
        }
        let (mut is_skipped, mut is_blocked, mut poisoned) = (false, false, None);
        for &(slot, access) in &site.step.accesses {
            let (buffer, state) = self.buffer(site, slot);
            if buffer.is_behind_a_hold(access) {
                return Err(Obstacle::Held);
            }
            is_skipped |= buffer.is_behind_a_skip(access);
            is_blocked |= !state.allows(&buffer.claim, access);
            if let Some(cause) = state.poison.as_ref().filter(|_| !self.replaces(site, slot)) {
                poisoned = Some((buffer.name, cause));
            }
        }
        let times_stages =
            self.profiler.as_ref().is_some_and(|p| p.granularity() == Granularity::Stage);
        match poisoned {
            _ if is_skipped => Err(Obstacle::Skipped),
            _ if is_blocked => Err(Obstacle::Held),
            Some((name, cause)) => Err(poison_error(name, cause).into()),
            None if times_stages && site.step.has_parts() => Err(Obstacle::Divided),
            None if !site.step.suits(self.row(site)) => Err(Obstacle::Divided),
            None => Ok(()),
        }
    }

    /// Whether the step leaves nothing of what the buffer held.
    #[cold]
    fn replaces(&self, site: &Site, slot: Slot) -> bool {
        let Task::List(list) = &site.step.task else {
            return matches!(site.step.task, Task::ClearError);
        };
        let (row, whole) = (self.row(site), self.buffer(site, slot).0.layout.bytes);
        let (target, bytes) = match list.commands.commands[0].action {
            _ if site.step.has_parts() => return false,
            Action::Upload(to, cell) => (to, cell.get(row).bytes),
            Action::Copy(_, to, cell) => (to, cell.get(row).bytes),
            Action::Fill(to, cell) => (to, cell.get(row).bytes),
            _ => return false,
        };
        list.bindings[target].0 == slot && bytes == whole
    }

    fn pass_gate(&mut self, site: &Site, event: ExtraId) -> Result<usize, Obstacle> {
        let Extra::Event { signal, is_watched } =
            &mut self.flight.batch.extras[site.passes.place_of(event)]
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
                    signal.wake_job_at_end(self.job);
                    self.attendance.need_polling(&mut self.shared.effects);
                }
                return Err(Obstacle::Waiting);
            }
        }
        if let (Some(node), Some(profiler)) = (self.profile(site), &mut self.profiler) {
            profiler.note_gate(node);
        }
        Ok(self.pass_ordering_on(site))
    }

    /// Books a step that gives the device nothing to do. Returns its rows.
    fn pass_ordering_on(&mut self, site: &Site) -> usize {
        let after = self.waits_of(site);
        self.flight.points.merge(&after);
        self.book(site, &after);
        site.item.rows
    }

    /// All that a step must wait for.
    fn waits_of(&self, site: &Site) -> Points {
        let mut after = self.starts_after.clone();
        for &(slot, access) in &site.step.accesses {
            self.buffer(site, slot).1.add_waits(access, &mut after);
        }
        after
    }

    /// Notes that whatever waits for these points follows the step.
    fn book(&mut self, site: &Site, points: &Points) {
        site.step
            .accesses
            .iter()
            .for_each(|&(slot, access)| self.book_access(site, slot, access, points));
    }

    #[inline]
    fn book_access(&mut self, site: &Site, slot: Slot, access: Access, points: &Points) {
        let state = self.state_mut(site, slot);
        state.commands.record(access, points);
        // A write that got this far found no poison, or replaces all that was poisoned.
        if access == Access::Write && state.poison.is_some() {
            state.poison = None;
        }
    }

    fn hold(&mut self, site: &Site) {
        for &(slot, access) in &site.step.accesses {
            self.buffers.note_hold(self.job_buffer(site, slot), access);
        }
        self.held().push(site.item);
    }

    fn skip(&mut self, site: &Site) {
        for &(slot, access) in &site.step.accesses {
            self.buffers.note_skip(self.job_buffer(site, slot), access);
        }
        if let Task::Host(stage) = &site.step.task {
            self.abandon_host(site, stage);
        }
    }

    /// Tells the profiler, if there is one, that a step is going.
    fn profile(&mut self, site: &Site) -> Option<Node> {
        let buffers = self.flight.batch.buffers_of(&site.passes);
        let accesses =
            site.step.accesses.iter().map(|&(slot, access)| (buffers[slot].index(), access));
        Some(self.profiler.as_mut()?.begin(site.step.label, accesses))
    }

    fn held(&mut self) -> &mut Vec<Item> {
        self.flight.held.get_or_insert_default()
    }

    #[inline]
    fn row(&self, site: &Site) -> &[Word] {
        self.flight.batch.rows_of(&site.passes, site.item.first_row, 1).get(0)
    }

    #[inline]
    fn job_buffer(&self, site: &Site, slot: Slot) -> JobBufferId {
        self.flight.batch.buffers_of(&site.passes)[slot]
    }

    #[inline]
    fn buffer(&self, site: &Site, slot: Slot) -> (&JobBuffer, &BufferState) {
        let buffer = &self.buffers[self.job_buffer(site, slot)];
        (buffer, &self.shared.buffers[buffer.id()])
    }

    #[inline]
    fn state_mut(&mut self, site: &Site, slot: Slot) -> &mut BufferState {
        let id = self.buffers[self.job_buffer(site, slot)].id();
        &mut self.shared.buffers[id]
    }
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
