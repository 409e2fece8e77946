//! Decides whether work goes to lanes that can time it.
//!
//! Tuning needs those. On NVIDIA, a transfer takes 7 us longer there, and a launch about 0.07 us. So
//! a context leaves them once they have cost a little for nothing, and returns when a tuner asks.

use crate::Stats;

/// What the timed lanes get after a tuner's last request, counted in launches.
const PATIENCE: u64 = 4096;
/// A submission with transfers counts as this many.
const LAUNCHES_PER_TRANSFER: u64 = 128;

#[derive(Debug, Default)]
pub struct Timers {
    spent: u64,
    /// The context's totals after the last submission.
    kernels: u64,
    bytes: u64,
}

impl Timers {
    #[inline]
    pub fn are_on(&self) -> bool {
        self.spent < PATIENCE
    }

    #[inline]
    pub fn note_submission(&mut self, was_asked_for_a_time: bool, stats: &Stats) {
        let (kernels, bytes) = (stats.kernels, stats.bytes_uploaded + stats.bytes_downloaded);
        let cost = kernels - self.kernels + u64::from(bytes != self.bytes) * LAUNCHES_PER_TRANSFER;
        *self = Self {
            spent: if was_asked_for_a_time { 0 } else { self.spent + cost },
            kernels,
            bytes,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many submissions like `each` go to timed lanes before the first that does not.
    fn timed_submissions(timers: &mut Timers, stats: &mut Stats, each: fn(&mut Stats)) -> u64 {
        let mut count = 0;
        while timers.are_on() {
            each(stats);
            timers.note_submission(false, stats);
            count += 1;
        }
        count
    }

    #[test]
    fn they_go_off_when_tuning_is_quiet_and_come_back_when_it_asks() {
        let (timers, stats) = &mut Default::default();
        assert_eq!(timed_submissions(timers, stats, |stats| stats.kernels += 64), 64);
        timers.note_submission(true, stats);
        assert_eq!(timed_submissions(timers, stats, |stats| stats.bytes_downloaded += 4), 32);
    }
}
