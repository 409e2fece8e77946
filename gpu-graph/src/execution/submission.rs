//! Decides which ops of a batch may go, and keeps the books when they have.

use super::batch::State;
use super::job::Job;
use super::points::{Point, Points};
use super::scheduler::Resources;
use super::{Action, Batch, Fusion, Signal, Stage, Stages};
use crate::{Error, ErrorKind, Result};

/// One scan of one batch.
pub struct Submission<'a> {
    pub job: &'a mut Job,
    pub batch: &'a mut Batch,
    pub stages: &'a Stages,
    pub shared: &'a mut Resources,
}

/// What became of an op.
pub enum Outcome {
    Held,
    Skipped,
    /// Whatever waits for these points follows it.
    Submitted(Points),
    /// It is a kernel, and the last command of its lane.
    Launched(Point),
    /// It went with others, and all are recorded.
    Fused,
}

impl<'a> Submission<'a> {
    pub fn scan(&mut self) {
        for index in self.batch.tracking.first_unsettled..self.batch.ops.len() {
            if !self.batch.ops[index].is_settled() {
                match self.attempt(index) {
                    Ok(Outcome::Held) => self.hold(index),
                    Ok(Outcome::Fused) => {}
                    Ok(Outcome::Skipped) => self.skip(index),
                    Ok(Outcome::Submitted(points)) => self.record(index, points),
                    Ok(Outcome::Launched(point)) => {
                        self.record(index, point.into());
                        self.submit_streak(index + 1, point);
                    }
                    Err(error) => self.fail(index, error),
                }
            }
            if index == self.batch.tracking.first_unsettled && self.batch.ops[index].is_settled() {
                self.batch.tracking.first_unsettled += 1;
            }
        }
    }

    #[inline]
    pub fn stage(&self, index: usize) -> &'a Stage {
        &self.stages.all[self.batch.ops[index].stage]
    }

    /// The slot of one of an op's uses.
    #[inline]
    pub fn slot(&self, index: usize, use_index: usize) -> usize {
        self.batch.slots[self.batch.ops[index].first_slot + use_index]
    }

    #[inline]
    fn attempt(&mut self, index: usize) -> Result<Outcome> {
        let op = &self.batch.ops[index];
        match (&op.state, &op.action) {
            (State::Started, Action::Host(_)) => return self.continue_host(index),
            _ if self.job.is_stopped => {
                // Skipping it would release buffers that a running host stage still has.
                let mut earlier = self.stage(index).predecessors.iter().map(|back| index - back);
                if !earlier.all(|earlier| self.batch.ops[earlier].is_settled()) {
                    return Ok(Outcome::Held);
                }
                self.job.note_stop(&self.stage(index).label);
                return Ok(Outcome::Skipped);
            }
            _ => {}
        }
        let mut after = Points::default();
        if let Some(outcome) = self.obstacle(index, |_| false, &mut after)? {
            return Ok(outcome);
        }
        if let Some(fusion) = &self.stage(index).fusion
            && let Some(outcome) = self.attempt_fused(index, fusion, &after)
        {
            return Ok(outcome);
        }
        match &self.batch.ops[index].action {
            Action::Nothing | Action::Absolve => Ok(Outcome::Submitted(after)),
            Action::Swap => {
                self.swap(index);
                Ok(Outcome::Submitted(after))
            }
            Action::Repeat(repeat) => self.repeat(index, &repeat.clone(), after),
            Action::Gate(signal) => self.pass_gate(index, &signal.clone(), after),
            Action::Host(_) => self.start_host(index, after),
            _ => self.enqueue_op(index, after),
        }
    }

    #[inline]
    pub fn swap(&mut self, index: usize) {
        let buffer = |use_index| self.job.slots[self.slot(index, use_index)].claim.buffer;
        let (a, b) = (buffer(0), buffer(1));
        self.shared.buffers.swap_storage(a, b);
    }

    /// What keeps an op from going now. If nothing does, adds what it must wait for to `after`.
    /// It need not wait for the ops that go with it.
    #[inline]
    pub fn obstacle(
        &self,
        index: usize,
        goes_along: impl Fn(usize) -> bool,
        after: &mut Points,
    ) -> Result<Option<Outcome>> {
        let (stage, mut skip) = (self.stage(index), false);
        for earlier in stage.predecessors.iter().map(|distance| index - distance) {
            match &self.batch.ops[earlier].state {
                State::Submitted(points) => after.merge(points),
                State::Skipped => skip = true,
                _ if goes_along(earlier) => {}
                _ => return Ok(Some(Outcome::Held)),
            }
        }
        if stage.predecessors.is_empty() {
            after.merge(&self.job.starts_after);
        }
        if stage.has_entry || self.job.has_unplanned_waits {
            return self.obstacle_outside(index, skip, after);
        }
        Ok(skip.then_some(Outcome::Skipped))
    }

    /// The same for what lies outside the op's own pass.
    fn obstacle_outside(
        &self,
        index: usize,
        mut skip: bool,
        after: &mut Points,
    ) -> Result<Option<Outcome>> {
        let (stage, mut blocked, mut poisoned) = (self.stage(index), false, None);
        let slots = self.batch.slots_of(&self.batch.ops[index], stage);
        for (use_index, (usage, &slot)) in stage.uses.iter().zip(slots).enumerate() {
            let slot = &self.job.slots[slot];
            let buffer = &self.shared.buffers[slot.claim.buffer];
            if !usage.is_entry {
                if self.job.has_unplanned_waits {
                    after.merge(&buffer.written);
                }
                continue;
            }
            if slot.held.conflict(usage.writes, self.job.scans) {
                return Ok(Some(Outcome::Held));
            }
            skip |= slot.skipped.conflict(usage.writes, true);
            blocked |= !buffer.allows(&slot.claim, usage.writes);
            after.merge(&buffer.written);
            if usage.writes {
                after.merge(&buffer.read_since);
            }
            if let Some(cause) = buffer.poison.as_ref().filter(|_| !self.replaces(index, use_index))
            {
                poisoned = Some((slot.name, cause));
            }
        }
        match poisoned {
            _ if skip => Ok(Some(Outcome::Skipped)),
            _ if blocked => Ok(Some(Outcome::Held)),
            None => Ok(None),
            Some((name, cause)) => {
                let name = if name.is_empty() { "the buffer".into() } else { format!("`{name}`") };
                let effect = format_args!(
                    "{name} is poisoned until a whole-buffer `write`, `fill` or `copy`, or \
                     `clear_error()`, because a run that should have written it failed"
                );
                Err(cause.spreads_to(ErrorKind::Poisoned, effect))
            }
        }
    }

    /// Whether the op leaves nothing of what the buffer held.
    fn replaces(&self, index: usize, use_index: usize) -> bool {
        let whole = 0..self.job.slots[self.slot(index, use_index)].shape.bytes();
        match (&self.batch.ops[index].action, use_index) {
            (Action::Upload(_) | Action::Absolve, 0) => true,
            (Action::Fill { to, .. }, 0) | (Action::Copy { to, .. }, 1) => *to == whole,
            _ => false,
        }
    }

    /// Launches a group as one kernel, if all of it can go now and nothing speaks against it.
    fn attempt_fused(&mut self, first: usize, fusion: &Fusion, after: &Points) -> Option<Outcome> {
        let Action::Kernel { size, .. } = self.batch.ops[first].action else { return None };
        let (call, own_size) = fusion.choose(size).filter(|_| self.job.profiler.is_none())?;
        let members: Vec<_> = fusion.members.iter().map(|distance| first + distance).collect();
        let mut after = after.clone();
        for pair in members.windows(2) {
            let member = pair[1];
            let is_fused = |earlier| earlier == pair[0] || members.binary_search(&earlier).is_ok();
            let op = &self.batch.ops[member];
            let same_size = matches!(op.action, Action::Kernel { size: s, .. } if s == size);
            // A member that does not depend on the first may have gone ahead while that was held.
            let is_waiting = matches!(op.state, State::Waiting);
            if !same_size
                || !is_waiting
                || !matches!(self.obstacle(member, is_fused, &mut after), Ok(None))
            {
                return None;
            }
        }
        if fusion
            .merged
            .iter()
            .any(|[a, b]| self.batch.value(first, a) != self.batch.value(first, b))
        {
            return None;
        }
        let &last = members.last()?;
        let Ok(Outcome::Launched(point)) = self.launch(first, last, call, own_size, after) else {
            return None;
        };
        if self.job.is_prompt && last + 1 == self.batch.ops.len() {
            // The device can work while the members are booked.
            self.shared.lanes.mark(point);
            self.shared.lanes.flush();
        }
        self.shared.stats.fused_stages += members.len() as u64;
        members.iter().for_each(|&member| self.record(member, point.into()));
        Some(Outcome::Fused)
    }

    fn pass_gate(&mut self, index: usize, signal: &Signal, after: Points) -> Result<Outcome> {
        let state = &mut self.batch.ops[index].state;
        match signal.outcome() {
            None => {
                if matches!(std::mem::replace(state, State::Started), State::Waiting) {
                    signal.wake_job_at_end(self.job.id);
                    self.shared.effects.hurry |= !self.job.is_attended;
                }
                Ok(Outcome::Held)
            }
            Some(Ok(())) => {
                if let Some(profiler) = &mut self.job.profiler {
                    profiler.note_gate(self.batch, index);
                }
                Ok(Outcome::Submitted(after))
            }
            Some(Err(cause)) => Err(cause.spreads_to(ErrorKind::Event, "the event failed")),
        }
    }

    /// The position and the kind of each use that something outside the pass may depend on.
    #[inline]
    fn exits(&self, index: usize) -> impl Iterator<Item = (usize, bool)> + use<'a> {
        let stage = self.stage(index);
        let uses = if stage.has_exit { &stage.uses[..] } else { &[] };
        uses.iter()
            .enumerate()
            .filter(|(_, usage)| usage.is_exit)
            .map(|(n, usage)| (n, usage.writes))
    }

    fn hold(&mut self, index: usize) {
        for (use_index, writes) in self.exits(index) {
            let slot = self.slot(index, use_index);
            self.job.slots[slot].held.note(writes, self.job.scans);
        }
    }

    pub fn fail(&mut self, index: usize, error: Error) {
        self.job.fail(error.in_stage(&self.stage(index).label));
        self.skip(index);
    }

    fn skip(&mut self, index: usize) {
        self.batch.ops[index].state = State::Skipped;
        for (use_index, writes) in self.exits(index) {
            let slot = self.slot(index, use_index);
            self.job.slots[slot].skipped.note(writes, true);
            // The uses that it stands in for may be in a queue, as may a part of its own commands.
            let buffer = &mut self.shared.buffers[self.job.slots[slot].claim.buffer];
            let points = if writes { &mut buffer.written } else { &mut buffer.read_since };
            points.merge(&self.batch.tracking.points);
            self.job.slots.count(slot, writes, self.job.error.as_ref(), self.shared);
        }
    }

    #[inline]
    pub fn record(&mut self, index: usize, points: Points) {
        for (use_index, writes) in self.exits(index) {
            let slot = self.slot(index, use_index);
            let pass = self.batch.id_of(self.batch.ops[index].pass);
            self.job.slots[slot].last_user = Some((self.job.id.number, pass));
            let buffer = &mut self.shared.buffers[self.job.slots[slot].claim.buffer];
            if writes {
                // A write that got this far found no poison, or follows one that replaced it all.
                buffer.poison = None;
                (buffer.written, buffer.read_since) = (points.clone(), Points::default());
            } else {
                buffer.read_since.merge(&points);
            }
            self.job.slots.count(slot, writes, self.job.error.as_ref(), self.shared);
        }
        self.batch.tracking.points.merge(&points);
        self.batch.ops[index].state = State::Submitted(points);
    }
}
