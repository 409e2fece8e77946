//! Decides whether work goes to lanes that can time it.
//!
//! Tuning needs those. A kernel with no event costs the same there, but on NVIDIA each transfer
//! takes 7 us longer. So a context leaves them once it transfers often and tuning has gone quiet,
//! and returns when a tuner asks.

/// Submissions with transfers that the timed lanes get after a tuner's last request.
const MOST_TRANSFERS: u32 = 32;

#[derive(Debug, Default)]
pub struct Timers {
    transfers: u32,
}

impl Timers {
    #[inline]
    pub fn are_on(&self) -> bool {
        self.transfers < MOST_TRANSFERS
    }

    #[inline]
    pub fn note_submission(&mut self, was_asked_for_a_time: bool, has_transfers: bool) {
        let transfers = self.transfers.saturating_add(has_transfers.into());
        self.transfers = if was_asked_for_a_time { 0 } else { transfers };
    }
}
