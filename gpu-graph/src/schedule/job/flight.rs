//! A batch, from its arrival until the device is done with it.

use crate::compile::{LabelId, StepId};
use crate::points::Points;
use crate::schedule::batch::{Batch, PassesId};

#[derive(Debug)]
pub struct Flight {
    /// Counts the batches of a job.
    pub number: u64,
    pub batch: Box<Batch>,
    pub state: FlightState,
    /// Covers every command that was sent for it.
    pub points: Points,
    /// A late fault is blamed on this stage, which is at or after the one that failed.
    pub last_sent: Option<LabelId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlightState {
    /// No scan has seen it.
    New,
    /// Some of its steps are held.
    Held,
    /// Every step has been sent or skipped.
    Settled,
}

/// One step of some passes that follow one another.
#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub passes: PassesId,
    pub step: StepId,
    pub first_row: usize,
    pub rows: usize,
}

impl Flight {
    pub fn new(number: u64, batch: Box<Batch>) -> Self {
        Self { number, batch, state: FlightState::New, points: Points::default(), last_sent: None }
    }

    #[inline]
    pub fn is_settled(&self) -> bool {
        self.state == FlightState::Settled
    }
}

impl Item {
    /// The same, from some rows on.
    pub fn without_first(self, rows: usize) -> Self {
        Self { first_row: self.first_row + rows, rows: self.rows - rows, ..self }
    }

    /// Another step of its first pass.
    pub fn part(self, step: StepId) -> Self {
        Self { step, rows: 1, ..self }
    }
}
