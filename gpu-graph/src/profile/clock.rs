//! Puts the device's times of many runs on one axis with the host's.
//!
//! Each run has its own estimate of how the two clocks differ, and by those, runs on one lane would
//! seem to overlap.

use std::time::Duration;

use super::{Profile, Sample};

#[derive(Default)]
pub struct DeviceClock {
    /// Adds to the device's nanoseconds to give those on the shared axis.
    offset: Option<i128>,
}

impl DeviceClock {
    /// How much later than by its own estimate to show the commands of a run. `launched` is on the
    /// shared axis.
    pub fn correction(&mut self, profile: &Profile, launched: Duration) -> Duration {
        let Some(offset) = profile.clock_offset else { return Duration::ZERO };
        self.reconcile(offset + launched.as_nanos() as i128, profile.leeway())
    }

    /// No estimate is too late, so the latest is the truest, until the clocks have drifted apart.
    fn reconcile(&mut self, estimate: i128, leeway: Duration) -> Duration {
        let latest = estimate + leeway.as_nanos() as i128;
        let offset = self.offset.map_or(estimate, |known| known.clamp(estimate, latest));
        self.offset = Some(offset);
        Duration::from_nanos((offset - estimate) as u64)
    }
}

impl Profile {
    /// How much later the commands can have been, and still have ended before the host went on.
    fn leeway(&self) -> Duration {
        let samples = || self.stages.iter().flat_map(|stage| &stage.samples);
        let gap = |earlier: &Sample, deadline: Option<Duration>| {
            Some(deadline?.saturating_sub(earlier.lane.and(earlier.end)?))
        };
        let to_the_end = samples().map(|sample| gap(sample, Some(self.elapsed)));
        let to_host_stages = samples()
            .filter(|sample| sample.lane.is_none())
            .flat_map(|host| host.after.iter().map(|&id| gap(self.sample(id), host.start)));
        to_the_end.chain(to_host_stages).flatten().min().unwrap_or(self.elapsed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn corrections<const N: usize>(estimates: [i128; N]) -> [u128; N] {
        let mut clock = DeviceClock::default();
        estimates.map(|estimate| clock.reconcile(estimate, Duration::from_nanos(50)).as_nanos())
    }

    #[test]
    fn runs_share_the_latest_estimate() {
        assert_eq!(corrections([90, 100, 70, 95]), [0, 0, 30, 5]);
    }

    #[test]
    fn a_fast_device_clock_does_not_run_away() {
        assert_eq!(corrections([0, -40, -80, -120, -110]), [0, 40, 50, 50, 40]);
    }
}
