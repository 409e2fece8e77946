//! The mock's queues, and which of their commands may run.

use std::collections::VecDeque;

use super::task::Task;

/// The end of one command.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    queue: usize,
    commands: usize,
}

#[derive(Debug, Default)]
pub struct Timeline {
    queues: Vec<TaskQueue>,
}

#[derive(Debug, Default)]
struct TaskQueue {
    pending: VecDeque<(Task, Vec<Moment>)>,
    /// These count from the queue's first command.
    ended: usize,
    flushed: usize,
}

impl Timeline {
    pub fn add_queue(&mut self) -> usize {
        self.queues.push(TaskQueue::default());
        self.queues.len() - 1
    }

    pub fn push(&mut self, queue: usize, task: Task, waits: Vec<Moment>) -> Moment {
        let TaskQueue { pending, ended, .. } = &mut self.queues[queue];
        pending.push_back((task, waits));
        Moment { queue, commands: *ended + pending.len() }
    }

    pub fn flush(&mut self, queue: usize) {
        let queue = &mut self.queues[queue];
        queue.flushed = queue.ended + queue.pending.len();
    }

    pub fn has_passed(&self, moment: Moment) -> bool {
        self.queues[moment.queue].ended >= moment.commands
    }

    /// Counts one of the commands that may run as ended, and returns it with its queue.
    pub fn take_next(&mut self, choose: impl FnOnce(usize) -> usize) -> Option<(usize, Task)> {
        let may_run = |TaskQueue { pending, ended, flushed }: &TaskQueue| {
            ended < flushed && pending[0].1.iter().all(|&wait| self.has_passed(wait))
        };
        let ready: Vec<_> =
            (0..self.queues.len()).filter(|&queue| may_run(&self.queues[queue])).collect();
        let chosen = (!ready.is_empty()).then(|| ready[choose(ready.len())])?;
        self.queues[chosen].ended += 1;
        self.queues[chosen].pending.pop_front().map(|(task, _)| (chosen, task))
    }
}
