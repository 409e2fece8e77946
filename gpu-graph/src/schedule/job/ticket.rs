//! A job's dealings with [admission](crate::schedule::admission).

use std::mem;

use crate::schedule::admission::{Applicant, Standing};
use crate::schedule::ready::JobId;
use crate::schedule::resources::Resources;

#[derive(Debug)]
pub struct Ticket {
    /// Streams and blocked threads are few, so their launches neither stand in line nor count.
    is_exempt: bool,
    /// What the current scan has met.
    is_parked: bool,
    was_refused: bool,
    booked: Option<Applicant>,
}

impl Ticket {
    #[inline]
    pub fn new(is_exempt: bool) -> Self {
        Self { is_exempt, is_parked: false, was_refused: false, booked: None }
    }

    #[inline]
    pub fn is_exempt(&self) -> bool {
        self.is_exempt
    }

    /// A step waits for an event, or for another job.
    pub fn note_parked(&mut self) {
        self.is_parked = true;
    }

    pub fn note_refusal(&mut self, applicant: Applicant) {
        self.is_parked |= applicant.is_parked;
        self.was_refused = true;
    }

    /// Comes after each scan.
    #[inline]
    pub fn book(&mut self, launch: (usize, JobId), scratch_bytes: usize, shared: &mut Resources) {
        let standing = Standing {
            scratch_bytes: if self.is_exempt { 0 } else { scratch_bytes },
            is_parked: mem::take(&mut self.is_parked),
            was_refused: mem::take(&mut self.was_refused),
        };
        if standing.counts() || self.booked.is_some() {
            self.booked = shared.admission.book(self.booked, launch, standing, &mut shared.ready);
        }
    }
}
