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

/// What a graph has learnt. Times are in seconds per op.
#[derive(Debug, Default)]
pub struct Pace {
    wide: Option<f64>,
    narrow: Option<f64>,
    host_bound_launches: u32,
    launches: u32,
}

/// What one launch does and measures.
#[derive(Debug, Default)]
pub struct Pacing {
    pub is_narrow: bool,
    /// Missing where there is nothing to choose.
    pub started: Option<Instant>,
    pub submitting: Duration,
}

impl Pace {
    pub fn begin(&mut self) -> Pacing {
        self.launches = (self.launches + 1) % RETRY_AFTER;
        let is_narrow = self.host_bound_launches >= EVIDENCE
            && self.narrow.zip(self.wide).is_none_or(|(narrow, wide)| {
                let is_retry = self.launches == 0;
                (narrow < wide) != is_retry
            });
        Pacing { is_narrow, started: Some(Instant::now()), submitting: Duration::ZERO }
    }

    pub fn learn(&mut self, pacing: &Pacing, elapsed: Duration, ops: u64) {
        let sample = elapsed.as_secs_f64() / ops.max(1) as f64;
        let estimate = if pacing.is_narrow { &mut self.narrow } else { &mut self.wide };
        // Noise only ever adds time, so a lower sample is believed at once.
        *estimate = Some(estimate.map_or(sample, |old| sample.min(old + (sample - old) / 4.0)));
        if !pacing.is_narrow {
            let kept_up = elapsed < 4 * pacing.submitting;
            self.host_bound_launches =
                if kept_up { self.host_bound_launches.min(EVIDENCE) + 1 } else { 0 };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Launches a graph that takes 100 us to submit, and returns how many launches were narrow.
    fn launch(pace: &mut Pace, count: usize, wide: u64, narrow: u64) -> usize {
        let launches = (0..count).map(|_| {
            let pacing = Pacing { submitting: Duration::from_micros(100), ..pace.begin() };
            let elapsed = if pacing.is_narrow { narrow } else { wide };
            pace.learn(&pacing, Duration::from_micros(elapsed), 1);
            pacing.is_narrow
        });
        launches.filter(|&is_narrow| is_narrow).count()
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
