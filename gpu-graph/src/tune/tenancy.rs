//! Checks that a class of launches really is faster in a resident group, which has one core.

use std::time::Duration;

use super::race::time_of;
use super::subject::Subject;
use crate::device::Event;

/// Steps between two timed tapes, after one that was fast enough.
const STEPS_BETWEEN_CHECKS: u32 = 512;
/// Asking the device about an event costs as much as a few steps.
const STEPS_BETWEEN_POLLS: u32 = 16;
/// One slow tape may be the first use of its kernel, or noise.
const MOST_SLOW_TAPES: u8 = 2;
/// A follower goes by itself whenever it is timed, so a leader may be left alone for a while.
const MOST_LONELY_TAPES: u8 = 16;

#[derive(Debug, Default)]
pub struct Tenancy {
    /// Whether any launch has gone on a tape.
    pub has_begun: bool,
    steps_left: u32,
    slow_tapes: u8,
    /// Those in a row on which it was a leader with no follower.
    lonely_tapes: u8,
    /// A tape, and how many steps it has.
    timed: Option<(Event, u32)>,
}

impl Tenancy {
    #[inline]
    pub fn has_ended(&self) -> bool {
        self.slow_tapes > MOST_SLOW_TAPES || self.lonely_tapes > MOST_LONELY_TAPES
    }

    /// Notes a step, and says whether its tape should be timed. The tape's first launch would take `own_time` by itself.
    #[inline]
    pub fn note_step(&mut self, subject: &Subject, own_time: Duration) -> bool {
        if let Some(left) = self.steps_left.checked_sub(1) {
            self.steps_left = left;
            return false;
        }
        self.steps_left = STEPS_BETWEEN_POLLS;
        let Some((event, steps)) = &self.timed else { return true };
        if !subject.device().has_ended(event) {
            return false;
        }
        let time = time_of(event, subject.device());
        let is_slow = time.is_some_and(|time| time > subject.time_apart(own_time, *steps));
        (self.slow_tapes, self.steps_left) =
            if is_slow { (self.slow_tapes + 1, 0) } else { (0, STEPS_BETWEEN_CHECKS) };
        self.timed = None;
        false
    }

    /// For a tape that it has led, or tried to.
    pub fn note_followers(&mut self, has_any: bool) {
        self.lonely_tapes = if has_any { 0 } else { self.lonely_tapes.saturating_add(1) };
    }

    pub fn watch(&mut self, event: Event, steps: u32) {
        (self.timed, self.steps_left) = (Some((event, steps)), 0);
    }
}
