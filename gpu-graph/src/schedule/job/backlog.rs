//! How far a job's body is ahead of the device.
//!
//! A loop takes constant memory because its body pauses while batches pile up. But a stage above the
//! loop may be held for good, by an event or another launch, and must not stop it. So a flight does
//! not count if it only waits for a stage that is in no loop. A job has only so many of those.

use super::Flight;
use super::holds::HeldItems;
use crate::compile::Compiled;
use crate::schedule::lanes::Lanes;
use crate::schedule::ready::JobId;

/// The number of flights that count against recording another.
pub fn backlog(
    (job, flights): (JobId, &[Flight]),
    holds: Option<&HeldItems>,
    compiled: &Compiled,
    lanes: &mut Lanes,
) -> usize {
    let counts = |flight: &&Flight| {
        let Some(item) = holds.and_then(|holds| holds.last_of(flight.number)) else { return true };
        if !compiled.routines[flight.batch.passes[item.passes].routine].source.runs_once {
            return true;
        }
        // Nothing else wakes the job when what a held flight has sent ends.
        lanes.watch(&flight.points, job);
        !lanes.have_passed(&flight.points)
    };
    flights.iter().filter(counts).count()
}
