//! The Chrome trace format, which Perfetto opens.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Profile, SampleId};

/// Where a run stands in a trace.
pub struct Placement {
    pub process: usize,
    /// Of the launch.
    pub time: Duration,
    pub first_arrow: usize,
    /// The time until which each host track is taken.
    pub host_tracks: Vec<Duration>,
}

impl Placement {
    pub fn new(process: usize) -> Self {
        Self { process, time: Duration::ZERO, first_arrow: 0, host_tracks: Vec::new() }
    }

    /// Host stages overlap, and slices of one track may not.
    pub fn host_track(&mut self, start: Duration, end: Duration) -> usize {
        let free = self.host_tracks.iter().position(|&until| until <= self.time + start);
        let track = free.unwrap_or(self.host_tracks.len());
        self.host_tracks.resize(self.host_tracks.len().max(track + 1), Duration::ZERO);
        self.host_tracks[track] = self.time + end;
        track
    }
}

/// A sample that has times, on a track of its own kind.
#[derive(Clone, Copy)]
pub(super) struct Slice {
    pub id: SampleId,
    pub track: Track,
    pub start: Duration,
    pub end: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Track {
    Lane(usize),
    Host(usize),
}

impl Track {
    pub fn name(self) -> String {
        match self {
            Self::Lane(lane) => format!("lane {lane}"),
            Self::Host(0) => "host".into(),
            Self::Host(track) => format!("host {}", track + 1),
        }
    }
}

impl Profile {
    /// The run as Chrome trace JSON, for [Perfetto](https://ui.perfetto.dev): a track for each lane
    /// and for the host, and an arrow for each dependency.
    pub fn to_chrome_trace(&self) -> String {
        json!({ "traceEvents": self.trace_events(&mut Placement::new(1), |lane| lane) }).to_string()
    }

    /// In the order of their starts.
    pub(super) fn slices(&self, placement: &mut Placement) -> Vec<Slice> {
        let mut spans: Vec<_> =
            self.order.iter().filter_map(|&id| Some((self.sample(id).span()?, id))).collect();
        spans.sort_unstable();
        let slices = spans.into_iter().map(|((start, end), id)| {
            let lane = self.sample(id).lane.map(Track::Lane);
            let track = lane.unwrap_or_else(|| Track::Host(placement.host_track(start, end)));
            Slice { id, track, start, end }
        });
        slices.collect()
    }

    /// Each dependency, as the earlier slice and the later one.
    pub(super) fn arrows(&self, slices: &[Slice]) -> Vec<(Slice, Slice)> {
        let by_id: std::collections::HashMap<_, _> = slices.iter().map(|&s| (s.id, s)).collect();
        let arrows = slices.iter().flat_map(|&later| {
            let earlier = self.sample(later.id).after.iter().filter_map(|id| by_id.get(id));
            earlier.map(move |&earlier| (earlier, later))
        });
        arrows.collect()
    }

    pub(super) fn trace_events(
        &self,
        at: &mut Placement,
        lane_of: impl Fn(usize) -> usize,
    ) -> Vec<Value> {
        const FIRST_HOST_THREAD: usize = 1000;
        let (pid, launch, slices) = (at.process, at.time, self.slices(at));
        let microseconds = |time: Duration| time.as_nanos() as f64 / 1e3;
        let thread = |track| match track {
            Track::Lane(lane) => (1 + lane_of(lane), Track::Lane(lane_of(lane))),
            Track::Host(number) => (FIRST_HOST_THREAD + number, track),
        };
        let name = json!({ "name": self.device });
        let mut events =
            vec![json!({ "ph": "M", "name": "process_name", "pid": pid, "args": name })];
        let threads: std::collections::BTreeMap<_, _> =
            slices.iter().map(|s| thread(s.track)).collect();
        events.extend(threads.iter().map(|(tid, track)| {
            json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": { "name": track.name() } })
        }));
        events.extend(slices.iter().map(|slice| {
            let stage = &self.stages[slice.id.0];
            json!({
                "ph": "X", "name": stage.name, "cat": format!("{:?}", stage.kind).to_lowercase(),
                "pid": pid, "tid": thread(slice.track).0,
                "ts": microseconds(launch + slice.start), "dur": microseconds(slice.end - slice.start),
                "args": { "graph": self.graph, "iteration": self.sample(slice.id).iteration },
            })
        }));
        for (earlier, later) in self.arrows(&slices) {
            at.first_arrow += 1;
            // An arrow binds to the slices that enclose its ends.
            events.extend([("s", earlier), ("f", later)].map(|(phase, slice)| {
                json!({
                    "ph": phase, "bp": "e", "id": at.first_arrow, "name": "after", "cat": "dependency",
                    "pid": pid, "tid": thread(slice.track).0,
                    "ts": microseconds(launch + (slice.start + slice.end) / 2),
                })
            }));
        }
        events
    }
}
