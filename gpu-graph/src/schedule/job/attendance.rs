//! Who runs a job's Rust code, and what that code is waiting for.

use std::sync::Arc;

use super::Rank;
use crate::schedule::effects::Effects;
use crate::schedule::host_code::HostPhase;
use crate::schedule::workers::{HostTask, Runner};
use crate::schedule::{Batch, Progress, Signal, current_run};

/// What a task brings back to its job.
pub enum TaskResult {
    Resumed(Box<Batch>, Progress),
    /// The next phase of a host stage, which is held at that rank and has that extra.
    HostStage {
        rank: Rank,
        extra: usize,
        phase: HostPhase,
    },
}

pub struct Attendance {
    /// A thread is waiting for the job, polls the device, and takes the next task from the inbox.
    is_attended: bool,
    inbox: Option<HostTask>,
    blocked_on: Vec<Arc<Signal>>,
}

impl Attendance {
    pub fn new(is_attended: bool) -> Self {
        Self { is_attended, inbox: None, blocked_on: Vec::new() }
    }

    /// Has the monitor poll closely, unless a waiting thread does.
    pub fn need_polling(&self, effects: &mut Effects) {
        effects.hurry |= !self.is_attended;
    }

    pub fn arrive(&mut self) {
        self.is_attended = true;
    }

    /// While the thread is in that task, the job's other tasks go to the workers.
    pub fn take_task(&mut self) -> Option<HostTask> {
        self.is_attended = self.inbox.is_none();
        self.inbox.take()
    }

    #[inline]
    pub fn has_task(&self) -> bool {
        self.inbox.is_some()
    }

    /// Returns the task that the thread has left behind.
    pub fn leave(&mut self) -> Option<HostTask> {
        self.is_attended = false;
        self.inbox.take()
    }

    /// Runs `work` off the lock, and hands its result to the job under the lock.
    pub fn spawn(
        &mut self,
        run: &Arc<Signal>,
        effects: &mut Effects,
        work: impl FnOnce() -> TaskResult + Send + 'static,
    ) {
        let signal = run.clone();
        let task = Box::new(move |runner| {
            let result = current_run::on_behalf_of(&signal, work);
            let id = signal.job().expect("only a job has tasks");
            signal.engine.with(|scheduler| {
                scheduler.update(id, |job, shared| {
                    if runner == Runner::Attendee {
                        job.attendance().arrive();
                    }
                    job.receive(result, shared);
                });
            });
        });
        if self.is_attended && self.inbox.is_none() {
            self.inbox = Some(task);
            run.nudge(&mut effects.notices);
        } else {
            effects.notices.tasks.push(task);
        }
    }

    pub fn block_on(&mut self, signal: Arc<Signal>) {
        self.blocked_on.push(signal);
    }

    /// Returns the signal, for the caller to drop off the lock.
    pub fn unblock(&mut self, signal: &Arc<Signal>) -> Option<Arc<Signal>> {
        let place = self.blocked_on.iter().position(|other| Arc::ptr_eq(other, signal))?;
        Some(self.blocked_on.swap_remove(place))
    }

    pub fn blocked_on(&self) -> &[Arc<Signal>] {
        &self.blocked_on
    }
}
