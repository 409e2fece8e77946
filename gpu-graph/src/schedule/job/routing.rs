//! Which lanes a job may use, and what it learns about that.

use std::time::{Duration, Instant};

use crate::Result;
use crate::device::{Api, Device, Priority, QueueClass};
use crate::points::{LaneId, Points};
use crate::profile::{Granularity, Profiler};
use crate::schedule::Executable;
use crate::schedule::lanes::Lanes;
use crate::schedule::pace::{Observation, Pacing};
use crate::sync::lock;

#[derive(Debug)]
pub struct Routing {
    class: QueueClass,
    pacing: Pacing,
    /// Once it is chosen, if the job keeps to one.
    only_lane: Option<LaneId>,
    commands: u64,
    /// The device's count at the start.
    warm_ups: u64,
    is_urgent: bool,
}

impl Routing {
    pub fn new(
        executable: &Executable,
        priority: Priority,
        profiler: Option<&Profiler>,
        is_urgent: bool,
        device: &dyn Device,
    ) -> Self {
        let has_hints = priority != Priority::Normal && device.limits().priority_hints;
        let priority = if has_hints { priority } else { Priority::Normal };
        // A profile of launches shows the way that the graph has chosen, but is too slow to judge it.
        let pacing = match (&executable.pace, profiler.map(Profiler::granularity)) {
            (Some(pace), None) => lock(pace).begin(device.now()),
            (Some(pace), Some(Granularity::Launch)) => lock(pace).usual(),
            _ => Pacing::default(),
        };
        let class = QueueClass { is_timed: profiler.is_some(), priority };
        let warm_ups = pacing.started.map_or(0, |_| device.warm_ups());
        Self { class, pacing, only_lane: None, commands: 0, warm_ups, is_urgent }
    }

    /// Whether its end is worth an event of its own, and a flush.
    #[inline]
    pub fn is_urgent(&self) -> bool {
        self.is_urgent
    }

    #[inline]
    pub fn uses_one_lane(&self) -> bool {
        self.pacing.uses_one_lane
    }

    /// The lane for a branch that starts after these points.
    #[inline]
    pub fn lane(&mut self, lanes: &mut Lanes, after: &Points, taken: &[LaneId]) -> Result<LaneId> {
        let lane = self.only_lane.map_or_else(|| lanes.choose(self.class, after, taken), Ok)?;
        self.only_lane = self.pacing.uses_one_lane.then_some(lane);
        Ok(lane)
    }

    #[inline]
    pub fn count_commands(&mut self, commands: usize) {
        self.commands += commands as u64;
    }

    #[inline]
    pub fn start_stopwatch(&self, device: &dyn Device) -> Option<Instant> {
        self.pacing.started.map(|_| device.now())
    }

    #[inline]
    pub fn stop_stopwatch(&mut self, started: Option<Instant>, device: &dyn Device) {
        if let Some(started) = started {
            self.pacing.submitting += device.now() - started;
        }
    }

    /// For a run that has succeeded.
    pub fn learn(&self, executable: &Executable, device: &dyn Device) {
        if let (Some(pace), Some(started)) = (&executable.pace, self.pacing.started) {
            let sample = Observation {
                elapsed: device.now() - started,
                commands: self.commands,
                // A chain in a CUDA Graph is launched early, and starts before all of it is recorded.
                saving: Duration::from_micros(if device.api() == Api::Cuda { 2 } else { 0 }),
                is_warm_up: device.warm_ups() != self.warm_ups,
            };
            lock(pace).learn(&self.pacing, sample);
        }
    }
}
