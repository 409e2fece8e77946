//! Whether a job has failed, and why.

use crate::compile::{Compiled, LabelId};
use crate::{Error, ErrorKind};

/// How a job's code ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Complete,
    /// It owes the writes that it did not reach.
    Early,
}

#[derive(Debug, Default)]
pub struct Verdict {
    /// The first is the run's. The others are kept because dropping one may run the user's code.
    errors: Vec<Error>,
    is_stopped: bool,
}

impl Verdict {
    #[inline]
    pub fn error(&self) -> Option<&Error> {
        self.errors.first()
    }

    /// Whether nothing more of the job starts.
    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    pub fn stop(&mut self) {
        self.is_stopped = true;
    }

    /// A fused launch fails in the name of its first stage.
    pub fn fail(&mut self, error: Error, compiled: &Compiled, stage: Option<LabelId>) {
        let stage = stage.map(|id| compiled.labels[id].members.first().copied().unwrap_or(id));
        let error = match stage {
            Some(stage) => error.in_stage(&compiled.labels[stage].name),
            None => error,
        };
        self.errors.push(error.in_graph(&compiled.name));
    }

    /// Notes that stopping the job has cost it a stage, or its code. A job that loses nothing
    /// succeeds.
    pub fn note_loss(&mut self, compiled: &Compiled, stage: Option<LabelId>) {
        if self.errors.is_empty() {
            self.fail(Error::new(ErrorKind::Cancelled, "the run was cancelled"), compiled, stage);
        }
    }
}
