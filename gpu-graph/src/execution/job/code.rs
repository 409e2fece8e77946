//! Takes batches from a job's program, and resumes it when there is room or its value has come.

use std::mem;
use std::time::{Duration, Instant};

use super::{Job, cancelled};
use crate::execution::batch::State;
use crate::execution::scheduler::Resources;
use crate::execution::{Batch, OpId, Output, Program, Progress, Until};
use crate::sync::lock;

/// A loop that reads values back may leave this many batches in flight.
const MOST_BATCHES: usize = 64;
/// A loop's batches grow until they take this long, which bounds the delay of a cancellation.
const BATCH_TIME: Duration = Duration::from_millis(8);
const LARGEST_QUOTA: usize = 256;

#[derive(Debug)]
pub enum Code {
    Suspended(Program, Until),
    Running,
    Ended(Option<Output>),
}

impl Job {
    /// For how long nobody need look at it, because the device has a whole batch in hand.
    pub fn slack(&self) -> Duration {
        let is_ahead = matches!(self.code, Code::Suspended(_, Until::Room))
            && self.batches.iter().all(Batch::is_settled);
        if is_ahead { self.batch_time.min(BATCH_TIME) / 4 } else { Duration::ZERO }
    }

    pub(super) fn accept(&mut self, mut batch: Batch, progress: Progress, shared: &mut Resources) {
        batch.tracking.first_id = self.next_op;
        self.next_op += batch.ops.len() as OpId;
        self.steps += batch.steps() as u64;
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

    /// Must come before the batch retires.
    pub(super) fn check_read_back(&mut self, shared: &mut Resources) {
        if let Code::Suspended(_, Until::Ran(id)) = self.code {
            match self.batches.back_mut().and_then(|batch| batch.op_mut(id)).map(|op| &op.state) {
                Some(State::Waiting | State::Started) => {}
                Some(State::Skipped) => self.abandon_code(shared),
                _ => self.read_back_has_run = true,
            }
        }
    }

    fn abandon_code(&mut self, shared: &mut Resources) {
        if let Code::Suspended(program, _) = mem::replace(&mut self.code, Code::Running) {
            shared.effects.programs.push(program);
        }
        self.fail(cancelled());
        self.end_code(None);
    }

    pub(super) fn resume(&mut self, shared: &mut Resources) {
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
            mailbox.may_repeat = self.profiler.is_none();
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
}
