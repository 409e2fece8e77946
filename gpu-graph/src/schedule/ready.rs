//! How a job is named, and the queue of those that have something to do.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::device::Priority;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobId {
    /// Ready jobs are submitted in this order: by priority, then oldest first.
    pub priority: Priority,
    pub number: u64,
    pub index: usize,
}

impl JobId {
    /// No job comes before it.
    pub const FIRST: Self = Self { priority: Priority::High, number: 0, index: 0 };
}

/// Jobs that may be able to do something.
#[derive(Debug, Default)]
pub struct Ready(BinaryHeap<Reverse<JobId>>);

impl Ready {
    #[inline]
    pub fn push(&mut self, job: JobId) {
        self.0.push(Reverse(job));
    }

    #[inline]
    pub fn pop(&mut self) -> Option<JobId> {
        let Reverse(job) = self.0.pop()?;
        while self.0.peek() == Some(&Reverse(job)) {
            self.0.pop();
        }
        Some(job)
    }
}
