//! Chooses between a graph's planned lanes and a single one.
//!
//! Events between lanes cost the host time, which only pays when the kernels are long enough to
//! overlap. That depends on the device and the arguments, so each graph measures it: once the
//! device has kept up with the host for a few launches, the graph tries one lane, and keeps the
//! faster way.

use std::time::{Duration, Instant};

/// Launches that the device must keep up with before one lane is tried.
const EVIDENCE: u32 = 2;
/// Launches between tries of the way that was slower.
const RETRY_AFTER: u32 = 64;

/// What a graph has learnt. Times are in seconds per command.
#[derive(Debug, Default)]
pub struct Pace {
    on_planned_lanes: Option<f64>,
    on_one_lane: Option<f64>,
    host_bound_launches: u32,
    launches: u32,
}

/// What one launch does and measures.
#[derive(Debug, Default)]
pub struct Pacing {
    pub uses_one_lane: bool,
    /// Missing where there is nothing to choose.
    pub started: Option<Instant>,
    pub submitting: Duration,
}

impl Pace {
    pub fn begin(&mut self, now: Instant) -> Pacing {
        self.launches = (self.launches + 1) % RETRY_AFTER;
        let uses_one_lane = self.host_bound_launches >= EVIDENCE
            && self.on_one_lane.zip(self.on_planned_lanes).is_none_or(|(one, planned)| {
                let is_retry = self.launches == 0;
                (one < planned) != is_retry
            });
        Pacing { uses_one_lane, started: Some(now), submitting: Duration::ZERO }
    }

    /// What most launches do now, for one that is not to be measured.
    pub fn usual(&self) -> Pacing {
        let times = self.on_one_lane.zip(self.on_planned_lanes);
        let is_faster = times.is_some_and(|(one, planned)| one < planned);
        let uses_one_lane = self.host_bound_launches >= EVIDENCE && is_faster;
        Pacing { uses_one_lane, ..Pacing::default() }
    }

    pub fn learn(&mut self, pacing: &Pacing, elapsed: Duration, commands: u64) {
        let sample = elapsed.as_secs_f64() / commands.max(1) as f64;
        let estimate =
            if pacing.uses_one_lane { &mut self.on_one_lane } else { &mut self.on_planned_lanes };
        // Noise only ever adds time, so a lower sample is believed at once.
        *estimate = Some(estimate.map_or(sample, |old| sample.min(old + (sample - old) / 4.0)));
        if !pacing.uses_one_lane {
            let kept_up = elapsed < 4 * pacing.submitting;
            self.host_bound_launches =
                if kept_up { self.host_bound_launches.min(EVIDENCE) + 1 } else { 0 };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Launches a graph that takes 100 us to submit, and returns how many launches used one lane.
    fn launch(pace: &mut Pace, count: usize, planned: u64, one: u64) -> usize {
        let launches = (0..count).map(|_| {
            let pacing =
                Pacing { submitting: Duration::from_micros(100), ..pace.begin(Instant::now()) };
            let elapsed = if pacing.uses_one_lane { one } else { planned };
            pace.learn(&pacing, Duration::from_micros(elapsed), 1);
            pacing.uses_one_lane
        });
        launches.filter(|&uses_one_lane| uses_one_lane).count()
    }

    #[test]
    fn long_kernels_never_try_one_lane() {
        assert_eq!(launch(&mut Pace::default(), 500, 1_000, 16_000), 0);
    }

    #[test]
    fn the_faster_way_wins() {
        assert!(launch(&mut Pace::default(), 500, 120, 80) > 480);
        assert!(launch(&mut Pace::default(), 500, 120, 400) < 10);
    }

    #[test]
    fn kernels_that_grow_cost_one_slow_launch() {
        let mut pace = Pace::default();
        launch(&mut pace, 20, 120, 80);
        assert_eq!(launch(&mut pace, 500, 1_000, 16_000), 1);
    }
}
