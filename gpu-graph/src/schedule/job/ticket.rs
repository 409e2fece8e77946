//! A job's dealings with [admission](crate::schedule::admission).

use std::mem;

use crate::schedule::admission::{LEAST_COUNTED_BYTES, Line, Occupation, Seat, Standing};
use crate::schedule::resources::Resources;

#[derive(Debug, Default)]
pub struct Ticket {
    is_exempt: bool,
    /// Those whose code is running, or waits for a thread.
    host_stages: u32,
    /// What the current scan has met.
    is_gated: bool,
    is_parked: bool,
    refused_in: Option<Line>,
    booked: Standing,
}

impl Ticket {
    /// A job that is exempt neither counts nor waits.
    #[inline]
    pub fn new(is_exempt: bool) -> Self {
        Self { is_exempt, ..Self::default() }
    }

    #[inline]
    pub fn counts_with(&self, scratch_bytes: usize) -> bool {
        scratch_bytes >= LEAST_COUNTED_BYTES && !self.is_exempt
    }

    pub fn enter_host_stage(&mut self) {
        self.host_stages += 1;
    }

    pub fn leave_host_stage(&mut self) {
        self.host_stages -= 1;
    }

    /// A step waits for an event.
    pub fn note_gated(&mut self) {
        self.is_gated = true;
    }

    /// A step waits for another job.
    pub fn note_parked(&mut self) {
        self.is_parked = true;
    }

    pub fn note_refusal(&mut self, line: Line) {
        self.is_parked |= line == Line::Behind;
        self.refused_in = Some(line);
    }

    /// Comes after each scan.
    #[inline]
    pub fn book(&mut self, seat: Seat<()>, scratch_bytes: usize, shared: &mut Resources) {
        let occupation = match (mem::take(&mut self.is_parked), self.host_stages) {
            (_, 1..) => Occupation::InHostStage,
            (true, 0) => Occupation::Parked,
            (false, 0) => Occupation::Running,
        };
        let counts = !mem::take(&mut self.is_gated) && self.counts_with(scratch_bytes);
        let holds = counts.then_some((occupation, scratch_bytes));
        let new = Standing { holds, waits_in: self.refused_in.take() };
        if new != self.booked {
            let old = mem::replace(&mut self.booked, new);
            shared.admission.book(seat, [old, new], &mut shared.ready);
        }
    }
}
