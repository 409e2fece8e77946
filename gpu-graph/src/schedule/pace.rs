//! Chooses between a graph's planned lanes and a single one.
//!
//! Events between lanes cost the host time, which only pays when the kernels are long enough to
//! overlap. That depends on the device and the arguments, so each graph measures it: once the
//! device has kept up with the host for a few launches, the graph tries one lane, and keeps the
//! faster way.

use std::time::{Duration, Instant};

/// Launches that the device must keep up with before one lane is tried.
const EVIDENCE: u32 = 2;
/// Launches between tries of the way that was slower. It doubles while that takes twice as long.
const RETRY_AFTER: u32 = 64;
const MOST_DOUBLINGS: u32 = 4;
/// A way that needs more launches in a row to warm up is judged as it is.
const MOST_WARM_UPS: u32 = 8;

/// What a graph has learnt.
#[derive(Debug, Default)]
pub struct Pace {
    on_planned_lanes: TrackRecord,
    on_one_lane: TrackRecord,
    host_bound_launches: u32,
    /// Since the slower way was last tried.
    launches: u32,
    doublings: u32,
}

#[derive(Debug, Default)]
struct TrackRecord {
    /// In seconds per command.
    time: Option<f64>,
    warm_ups: u32,
    /// Whether its last launch took over twice as long as expected.
    has_stalled: bool,
}

/// What one launch does and measures.
#[derive(Debug, Default)]
pub struct Pacing {
    pub uses_one_lane: bool,
    /// Missing where there is nothing to choose.
    pub started: Option<Instant>,
    pub is_retry: bool,
    pub submitting: Duration,
}

/// What a launch that has succeeded has shown.
#[derive(Debug)]
pub struct Observation {
    pub elapsed: Duration,
    pub commands: u64,
    /// What the device itself saves on a command that follows another on its lane.
    pub saving: Duration,
    /// Whether it was slower than the same will be once the device knows it.
    pub is_warm_up: bool,
}

impl Pace {
    pub fn begin(&mut self, now: Instant) -> Pacing {
        self.launches += 1;
        let is_retry = self.launches >= RETRY_AFTER << self.doublings;
        if is_retry {
            self.launches = 0;
        }
        let uses_one_lane = self.host_bound_launches >= EVIDENCE
            && self.times().is_none_or(|(one, planned)| (one < planned) != is_retry);
        Pacing { uses_one_lane, started: Some(now), is_retry, submitting: Duration::ZERO }
    }

    /// What most launches do now, for one that is not to be measured.
    pub fn usual(&self) -> Pacing {
        let is_faster = self.times().is_some_and(|(one, planned)| one < planned);
        let uses_one_lane = self.host_bound_launches >= EVIDENCE && is_faster;
        Pacing { uses_one_lane, ..Pacing::default() }
    }

    pub fn learn(&mut self, pacing: &Pacing, sample: Observation) {
        let (way, other) = match pacing.uses_one_lane {
            true => (&mut self.on_one_lane, &self.on_planned_lanes),
            false => (&mut self.on_planned_lanes, &self.on_one_lane),
        };
        if sample.is_warm_up && way.warm_ups < MOST_WARM_UPS {
            way.warm_ups += 1;
            if pacing.is_retry {
                self.launches = RETRY_AFTER << self.doublings;
            }
            return;
        } else if !sample.is_warm_up {
            way.warm_ups = 0;
        }
        let time = sample.elapsed.as_secs_f64() / sample.commands.max(1) as f64;
        // One stall must not put a graph on one lane, where it may be many times slower until the next try.
        let had_stalled = way.has_stalled;
        way.has_stalled = way.time.is_some_and(|old| time > 2.0 * old);
        if way.has_stalled && !had_stalled && !pacing.uses_one_lane && !pacing.is_retry {
            return;
        }
        // Noise only ever adds time, so a lower sample is believed at once.
        way.time = Some(way.time.map_or(time, |old| time.min(old + (time - old) / 4.0)));
        if pacing.is_retry {
            let has_lost_by_far = other.time.is_some_and(|other| time > 2.0 * other);
            self.doublings =
                if has_lost_by_far { MOST_DOUBLINGS.min(self.doublings + 1) } else { 0 };
        }
        if !pacing.uses_one_lane {
            let overhead = pacing.submitting + sample.saving.mul_f64(sample.commands as f64);
            let kept_up = sample.elapsed < 4 * overhead;
            self.host_bound_launches =
                if kept_up { self.host_bound_launches.min(EVIDENCE) + 1 } else { 0 };
        }
    }

    fn times(&self) -> Option<(f64, f64)> {
        self.on_one_lane.time.zip(self.on_planned_lanes.time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Launches a graph that takes 100 us to submit, and returns how many launches used one lane.
    /// `outcome` is told whether it is that, and gives the microseconds and whether it warms up.
    fn launch_with(
        pace: &mut Pace,
        count: usize,
        mut outcome: impl FnMut(bool) -> (u64, bool),
    ) -> usize {
        let launches = (0..count).map(|_| {
            let pacing =
                Pacing { submitting: Duration::from_micros(100), ..pace.begin(Instant::now()) };
            let (elapsed, is_warm_up) = outcome(pacing.uses_one_lane);
            let elapsed = Duration::from_micros(elapsed);
            pace.learn(
                &pacing,
                Observation { elapsed, commands: 1, saving: Duration::ZERO, is_warm_up },
            );
            pacing.uses_one_lane
        });
        launches.filter(|&uses_one_lane| uses_one_lane).count()
    }

    fn launch(pace: &mut Pace, count: usize, planned: u64, one: u64) -> usize {
        launch_with(pace, count, |uses_one_lane| (if uses_one_lane { one } else { planned }, false))
    }

    #[test]
    fn each_way_is_judged_once_it_is_warm() {
        for (times, one_lane_launches) in [([40, 200], 4), ([200, 40], 45)] {
            let mut launches = [0; 2];
            let outcome = |uses_one_lane| {
                let way = usize::from(uses_one_lane);
                launches[way] += 1;
                if launches[way] <= 3 { (390, true) } else { (times[way], false) }
            };
            assert_eq!(launch_with(&mut Pace::default(), 50, outcome), one_lane_launches);
        }
    }

    #[test]
    fn a_way_that_never_warms_up_is_judged_too() {
        let outcome = |uses_one_lane| (if uses_one_lane { 200 } else { 120 }, true);
        assert_eq!(launch_with(&mut Pace::default(), 50, outcome), MOST_WARM_UPS as usize + 1);
    }

    #[test]
    fn a_way_that_loses_by_far_is_tried_ever_less_often() {
        assert_eq!(launch(&mut Pace::default(), 2000, 120, 200), 1 + 2000 / 64);
        assert_eq!(launch(&mut Pace::default(), 2000, 120, 400), 1 + 5);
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
    fn one_stall_does_not_change_the_way_but_a_lasting_one_does() {
        let mut pace = Pace::default();
        launch(&mut pace, 20, 40, 100);
        assert_eq!(launch(&mut pace, 1, 390, 100) + launch(&mut pace, 10, 40, 100), 0);
        assert_eq!(launch(&mut pace, 10, 390, 100), 8);
    }

    #[test]
    fn kernels_that_grow_cost_one_slow_launch() {
        let mut pace = Pace::default();
        launch(&mut pace, 20, 120, 80);
        assert_eq!(launch(&mut pace, 500, 1_000, 16_000), 1);
    }
}
