//! Sends kernels that follow one another on one lane in a tight loop.
//!
//! NVIDIA's enqueue is so long that the code between two calls runs from cold caches, at half its
//! speed. So a *streak* is checked first, then sent, and then booked.

use std::sync::Arc;

use super::Action;
use super::batch::State;
use super::commands::lacks_storage;
use super::points::{Point, Points};
use super::submission::Submission;
use crate::Result;
use crate::driver::Command;

/// The device gets nothing new while a streak is checked and booked.
const LONGEST_STREAK: usize = 64;

impl Submission<'_> {
    /// Submits the ops from `first` on that need nothing but to follow the end of a lane.
    pub fn submit_streak(&mut self, first: usize, mut tail: Point) {
        if self.job.profiler.is_some() {
            return;
        }
        let limit = self.batch.ops.len().min(first + LONGEST_STREAK);
        let end = (first..limit).find(|&index| !self.may_join(index, first, tail)).unwrap_or(limit);
        let failure = (first..end).find_map(|index| Some((index, self.append(index, tail).err()?)));
        for index in first..failure.as_ref().map_or(end, |&(index, _)| index) {
            let kernels = u64::from(self.stage(index).call.is_some());
            self.shared.stats.kernels += kernels;
            self.shared.stats.commands += kernels;
            tail.position += kernels;
            self.record(index, tail.into());
        }
        if let Some((index, error)) = failure {
            self.batch.tracking.points.add(self.shared.lanes.tail(tail.lane));
            self.fail(index, error);
        }
    }

    #[inline]
    fn may_join(&self, index: usize, first: usize, tail: Point) -> bool {
        let (op, stage, mut after) = (&self.batch.ops[index], self.stage(index), Points::default());
        let lacks_storage =
            |&slot: &usize| lacks_storage(&self.shared.buffers, &self.job.slots[slot]);
        matches!((&op.state, &op.action), (State::Waiting, Action::Kernel { .. } | Action::Swap))
            && stage.fusion.is_none()
            && (self.job.only_lane.is_some() || self.depends_on_previous(index))
            && !self.batch.slots_of(op, stage).iter().any(lacks_storage)
            && matches!(self.obstacle(index, |earlier| earlier >= first, &mut after), Ok(None))
            && after.iter().all(|point| self.shared.lanes.implies(tail, point))
    }

    /// If it does not, it may be better off on another lane.
    #[inline]
    fn depends_on_previous(&self, index: usize) -> bool {
        let uses = |index: usize| {
            let stage = self.stage(index);
            self.batch.slots_of(&self.batch.ops[index], stage).iter().zip(&stage.uses)
        };
        self.stage(index).predecessors.contains(&1)
            || uses(index).any(|(slot, ours)| {
                uses(index - 1)
                    .any(|(other, theirs)| slot == other && (ours.writes || theirs.writes))
            })
    }

    /// The recorder gives equal launches the same slots and values.
    #[inline]
    fn repeats_previous(&self, index: usize) -> bool {
        let identity = |index: usize| {
            let (op, call) = (&self.batch.ops[index], self.stage(index).call.as_ref()?);
            let Action::Kernel { first_value, .. } = op.action else { return None };
            Some((Arc::as_ptr(&call.kernel), op.first_slot, first_value))
        };
        identity(index) == identity(index - 1)
    }

    #[inline]
    fn append(&mut self, index: usize, tail: Point) -> Result<()> {
        let (&Action::Kernel { size, .. }, Some(call)) =
            (&self.batch.ops[index].action, &self.stage(index).call)
        else {
            self.swap(index);
            return Ok(());
        };
        if !self.repeats_previous(index) {
            self.set_arguments(index, call)?;
        }
        let signal = self.wants_event(index);
        let command = Command::Kernel(call.kernel.handle.ro(&self.shared.kernels), &size);
        // SAFETY: the arguments are set, and `unsafe kernels` vouches for what the kernel does.
        unsafe { self.shared.lanes.enqueue(tail.lane, &tail.into(), command, signal) }?;
        Ok(())
    }
}
