//! How long a thread that polls the device rests between two polls, and how.

use std::thread;
use std::time::Duration;

use crate::device::DeviceKind;

pub const LONGEST_PAUSE: Duration = Duration::from_millis(1);
/// A pause is this fraction of the time waited so far, and so of the delay that it can add.
const PAUSE_DIVISOR: u32 = 32;

const PARKING: Parking = if cfg!(windows) { Parking::ByTicks } else { Parking::Exact };

/// When the system wakes a parked thread whose time is up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Parking {
    Exact,
    /// At its next tick, which comes every 15.6 ms. A thread that sleeps wakes on time.
    ByTicks,
}

/// What a thread does between two polls.
#[derive(Clone, Copy, Debug)]
pub enum Pause {
    Spin,
    Yield,
    Sleep(Duration),
}

impl Pause {
    pub fn after(waited: Duration, awake_for: Duration, device: DeviceKind) -> Self {
        // A CPU device needs the core that polling would take.
        match (device, waited.as_micros()) {
            (DeviceKind::Gpu, ..50) => Self::Spin,
            (DeviceKind::Gpu, _) if waited < awake_for => Self::Yield,
            (_, ..200) => Self::Yield,
            _ => Self::Sleep(LONGEST_PAUSE.min(waited / PAUSE_DIVISOR)),
        }
    }

    pub fn take(self) {
        self.take_where(PARKING)
    }

    fn take_where(self, parking: Parking) {
        match self {
            Self::Spin => std::hint::spin_loop(),
            Self::Yield => thread::yield_now(),
            Self::Sleep(time) if parking == Parking::ByTicks => thread::sleep(time),
            Self::Sleep(time) => thread::park_timeout(time),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;

    /// Only a parked thread can be woken early, which tells the two ways apart.
    fn ends_early(time: Duration, parking: Parking) -> bool {
        thread::current().unpark();
        let start = Instant::now();
        Pause::Sleep(time).take_where(parking);
        start.elapsed() < time
    }

    #[test]
    fn a_thread_parks_only_where_that_does_not_last_until_a_tick() {
        assert!(ends_early(Duration::from_secs(60), Parking::Exact));
        assert!(!ends_early(Duration::from_millis(50), Parking::ByTicks));
    }
}
