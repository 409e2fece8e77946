//! CUDA's events, and the clock that is made of them.

use std::sync::{Arc, Mutex};

use cudarc::driver::sys::{self, CUevent_flags, CUresult, CUstream};

use super::driver::{Failure, Raw, call, get, released};
use super::owner::Owner;
use crate::sync::lock;

/// Each wait takes an event, and making and destroying it would be a good part of a short one.
const MOST_SPARE_EVENTS: usize = 64;

/// One point in a stream. Its methods need the context to have been entered.
#[derive(Debug)]
pub struct Stamp {
    event: Raw<sys::CUevent_st>,
    is_timed: bool,
    owner: Arc<Owner>,
}

/// What an [`Event`](crate::device::Event) holds.
#[derive(Debug)]
pub struct Stamps {
    /// Only a timed command has one.
    pub start: Option<Arc<Stamp>>,
    pub end: Stamp,
}

impl Stamp {
    pub fn record(owner: &Arc<Owner>, stream: CUstream, is_timed: bool) -> Result<Self, Failure> {
        let flags = if is_timed { 0 } else { CUevent_flags::CU_EVENT_DISABLE_TIMING as u32 };
        let spare = if is_timed { None } else { lock(&owner.spare_events).pop() };
        let event = spare.map_or_else(|| get!(cuEventCreate(flags)).map(Raw), Ok)?;
        let stamp = Self { event, is_timed, owner: owner.clone() };
        call!(cuEventRecord(stamp.event.0, stream)).map(|()| stamp)
    }

    /// Makes later commands of a stream wait for it.
    pub fn hold(&self, stream: CUstream) -> Result<(), Failure> {
        call!(cuStreamWaitEvent(stream, self.event.0, 0))
    }

    pub fn has_passed(&self) -> Result<bool, Failure> {
        match call!(cuEventQuery(self.event.0)) {
            Err(failure) if failure.code == CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    pub fn wait(&self) -> Result<(), Failure> {
        call!(cuEventSynchronize(self.event.0))
    }

    fn nanoseconds_since(&self, other: &Self) -> Option<i64> {
        let milliseconds: f32 = get!(cuEventElapsedTime(other.event.0, self.event.0)).ok()?;
        Some((f64::from(milliseconds) * 1e6).round() as i64)
    }
}

impl Drop for Stamp {
    fn drop(&mut self) {
        // A stream that waits for it keeps waiting for this point, whatever it is recorded for next.
        if !self.is_timed
            && let spares = &mut *lock(&self.owner.spare_events)
            && spares.len() < MOST_SPARE_EVENTS
        {
            return spares.push(Raw(self.event.0));
        }
        let _entered = self.owner.enter();
        released(call!(cuEventDestroy_v2(self.event.0)));
    }
}

/// CUDA only tells the time between two events, as an `f32`. So times count from an event whose own
/// time is known, and a later one takes its place before the distance costs precision.
#[derive(Debug, Default)]
pub struct Clock(Mutex<Option<(Arc<Stamp>, u64)>>);

impl Clock {
    /// Leaves room for events that came before the first that was asked about.
    const FIRST_READING: u64 = 1 << 56;
    const LONGEST_DISTANCE: i64 = 100_000_000;

    /// When a timed command that has ended started and ended.
    pub fn times(&self, Stamps { start, end }: &Stamps) -> Option<[u64; 2]> {
        let start = start.as_ref()?;
        let duration = end.nanoseconds_since(start)?;
        let mut epoch = lock(&self.0);
        let (known, time) = epoch.get_or_insert_with(|| (start.clone(), Self::FIRST_READING));
        let distance = start.nanoseconds_since(known)?;
        let started = time.checked_add_signed(distance)?;
        if distance > Self::LONGEST_DISTANCE {
            *epoch = Some((start.clone(), started));
        }
        Some([started, started.checked_add_signed(duration)?])
    }
}
