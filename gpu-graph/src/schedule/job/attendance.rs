//! Who runs a job's Rust code, and what that code is waiting for.

use std::sync::Arc;

use super::Job;
use crate::schedule::effects::Effects;
use crate::schedule::scheduler::Resources;
use crate::schedule::workers::{Runner, Task};
use crate::schedule::{Signal, deadlock};

pub struct Attendance {
    /// A thread is waiting for the job, polls the device, and takes the next task from the inbox.
    is_attended: bool,
    inbox: Option<Task>,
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
    pub fn take_task(&mut self, stays: bool) -> Option<Task> {
        self.is_attended = stays && self.inbox.is_none();
        self.inbox.take()
    }

    /// Runs the user's code off the lock, and then what it returns under the lock.
    pub fn spawn<Then: FnOnce(&mut Job, &mut Resources)>(
        &mut self,
        run: &Arc<Signal>,
        effects: &mut Effects,
        work: impl FnOnce() -> Then + Send + 'static,
    ) {
        let signal = run.clone();
        let task = Box::new(move |runner| {
            let (then, id) = (deadlock::on_behalf_of(&signal, work), signal.job());
            signal.engine.with(|scheduler| {
                scheduler.update(id.expect("only a job has tasks"), |job, shared| {
                    job.attendance.is_attended |= runner == Runner::Attendee;
                    then(job, shared);
                });
            });
        });
        if self.is_attended && self.inbox.is_none() {
            self.inbox = Some(task);
            run.nudge(effects);
        } else {
            effects.tasks.push(task);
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
