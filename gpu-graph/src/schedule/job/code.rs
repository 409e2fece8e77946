//! Takes batches from a job's body, and resumes it when there is room or its value has come.

use std::mem;
use std::time::{Duration, Instant};

use super::JobBuffers;
use super::verdict::{Ending, Verdict};
use crate::compile::Compiled;
use crate::device::Device;
use crate::schedule::effects::Garbage;
use crate::schedule::resources::Resources;
use crate::schedule::{Body, Mailbox, Output, Progress, Until};

/// A loop that reads values back may leave this many batches in flight.
const MOST_BATCHES: usize = 64;
/// A loop's batches grow until they take this long, which bounds the delay of a cancellation.
const BATCH_TIME: Duration = Duration::from_millis(8);
const LARGEST_QUOTA: usize = 1024;

#[derive(Debug, Default)]
pub struct Code {
    state: CodeState,
    read_back: ReadBackState,
    batches: u64,
    /// When it was last resumed for want of room, and how long before that the time before.
    rhythm: Option<(Instant, Duration)>,
}

#[derive(Debug, Default)]
enum CodeState {
    Suspended(Body, Until),
    #[default]
    Running,
    /// With its output, until the run takes that.
    Ended(Ending, Option<Output>),
}

/// What became of the host stage that the body waits for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReadBackState {
    #[default]
    Pending,
    Ran,
    Skipped,
}

impl Code {
    #[inline]
    pub fn ending(&self) -> Option<Ending> {
        if let CodeState::Ended(ending, _) = self.state { Some(ending) } else { None }
    }

    pub fn read_back(&mut self) -> &mut ReadBackState {
        &mut self.read_back
    }

    pub fn take_output(&mut self) -> Option<Output> {
        if let CodeState::Ended(_, output) = &mut self.state { output.take() } else { None }
    }

    /// Returns the number of the batch that came with it.
    #[inline]
    pub fn accept(
        &mut self,
        progress: Progress,
        compiled: &Compiled,
        verdict: &mut Verdict,
    ) -> u64 {
        debug_assert!(matches!(self.state, CodeState::Running));
        self.read_back = ReadBackState::Pending;
        self.state = match progress {
            Progress::Suspended(body, until) => CodeState::Suspended(body, until),
            Progress::Finished(output) => CodeState::Ended(Ending::Complete, Some(output)),
            Progress::Failed(error) => {
                verdict.fail(error, compiled, None);
                CodeState::Ended(Ending::Early, None)
            }
        };
        self.batches += 1;
        self.batches
    }

    /// Gives the body up if it can never go on.
    #[inline]
    pub fn abandon_if_lost(
        &mut self,
        compiled: &Compiled,
        verdict: &mut Verdict,
        shared: &mut Resources,
    ) {
        let is_lost = verdict.is_stopped() || self.read_back == ReadBackState::Skipped;
        if is_lost && let Some((body, _)) = self.take_body(CodeState::Ended(Ending::Early, None)) {
            shared.effects.garbage.push(Garbage::Body(body));
            verdict.note_loss(compiled, None);
        }
    }

    /// `None` unless it is suspended. `backlog` counts the batches that it is ahead by.
    #[inline]
    pub fn may_resume(&self, backlog: impl FnOnce() -> usize) -> Option<bool> {
        let CodeState::Suspended(_, until) = self.state else { return None };
        Some(match until {
            Until::Room => backlog() <= 1,
            Until::ReadBack => self.read_back == ReadBackState::Ran && backlog() <= MOST_BATCHES,
        })
    }

    /// Returns the body, and what it needs to know.
    pub fn resume(
        &mut self,
        buffers: &mut JobBuffers,
        verdict: &Verdict,
        device: &dyn Device,
    ) -> Option<(Body, Mailbox)> {
        let (body, until) = self.take_body(CodeState::Running)?;
        let has_failed = verdict.error().is_some();
        let mut mailbox = Mailbox { quota: body.quota, has_failed, ..Mailbox::default() };
        buffers.take_freed(&mut mailbox.freed);
        if until == Until::Room {
            let now = device.now();
            let batch_time = self.rhythm.map(|(last, _)| now - last);
            if let Some(batch_time) = batch_time {
                let fitting = mailbox.quota as f64 * BATCH_TIME.div_duration_f64(batch_time);
                mailbox.quota = (fitting as usize).clamp(1, LARGEST_QUOTA.min(4 * mailbox.quota));
            }
            self.rhythm = Some((now, batch_time.unwrap_or_default()));
        }
        Some((body, mailbox))
    }

    fn take_body(&mut self, next: CodeState) -> Option<(Body, Until)> {
        matches!(self.state, CodeState::Suspended(..)).then(|| {
            match mem::replace(&mut self.state, next) {
                CodeState::Suspended(body, until) => (body, until),
                _ => unreachable!(),
            }
        })
    }

    /// How long the device is sure to be busy with a batch that it has in full.
    pub fn slack(&self) -> Duration {
        match (&self.state, self.rhythm) {
            (CodeState::Suspended(_, Until::Room), Some((_, batch_time))) => {
                batch_time.min(BATCH_TIME) / 4
            }
            _ => Duration::ZERO,
        }
    }
}
