//! How far a job's body is ahead of the device.
//!
//! A loop takes constant memory because its body pauses while batches pile up. But a stage above the
//! loop may be held for good, by an event or another launch, and must not stop it. So a held flight
//! only counts if another is held in the same routine, which means that the passes of a loop are
//! what waits. That leaves at most one uncounted flight for each routine.

use smallvec::SmallVec;

use super::Flight;
use super::holds::HeldItems;

/// The number of flights that count against recording another.
pub fn backlog(flights: &[Flight], holds: Option<&HeldItems>) -> usize {
    let held_in = |flight: &Flight| {
        let item = holds.filter(|_| !flight.is_settled())?.last_of(flight.number)?;
        Some(flight.batch.passes[item.passes].routine)
    };
    let mut routines: SmallVec<[_; 4]> = flights.iter().filter_map(held_in).collect();
    routines.sort_unstable();
    flights.len() - routines.chunk_by(PartialEq::eq).filter(|same| same.len() == 1).count()
}
