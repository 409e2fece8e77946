//! The Chrome trace format, which Perfetto opens.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::Profile;
use super::tracks::{AxisStart, Performer, Slice, Track, Tracks};

impl Profile {
    /// The run as Chrome trace JSON, for [Perfetto](https://ui.perfetto.dev): a track for each lane
    /// and for the host, and an arrow for each dependency.
    pub fn to_chrome_trace(&self) -> String {
        let slices = self.slices(&mut Tracks::default(), AxisStart::default(), |lane| lane);
        json!({ "traceEvents": self.trace_events(&slices, 1, &mut 0) }).to_string()
    }

    /// `arrows` counts those of the whole trace.
    pub(super) fn trace_events(
        &self,
        slices: &[Slice],
        pid: usize,
        arrows: &mut usize,
    ) -> Vec<Value> {
        let microseconds = |time: Duration| time.as_nanos() as f64 / 1e3;
        let name = json!({ "name": self.device });
        let mut events =
            vec![json!({ "ph": "M", "name": "process_name", "pid": pid, "args": name })];
        let tracks: BTreeSet<_> = slices.iter().map(|slice| slice.track).collect();
        events.extend(tracks.into_iter().map(|track| {
            json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": thread(track), "args": { "name": track.name() } })
        }));
        events.extend(slices.iter().map(|slice| {
            let stage = &self.stages[slice.id.row];
            let mut args =
                json!({ "graph": self.graph, "iteration": self.sample(slice.id).iteration });
            if stage.stages.len() > 1 {
                args["stages"] = json!(stage.stages);
            }
            json!({
                "ph": "X", "name": stage.name, "cat": format!("{:?}", stage.kind).to_lowercase(),
                "pid": pid, "tid": thread(slice.track),
                "ts": microseconds(slice.start), "dur": microseconds(slice.end - slice.start),
                "args": args,
            })
        }));
        for (earlier, later) in self.arrows(slices) {
            *arrows += 1;
            // An arrow binds to the slices that enclose its ends.
            events.extend([("s", earlier), ("f", later)].map(|(phase, slice)| {
                json!({
                    "ph": phase, "bp": "e", "id": arrows, "name": "after", "cat": "dependency",
                    "pid": pid, "tid": thread(slice.track),
                    "ts": microseconds((slice.start + slice.end) / 2),
                })
            }));
        }
        events
    }
}

fn thread(Track { owner, level }: Track) -> usize {
    const FIRST_HOST_THREAD: usize = 1000;
    const THREADS_PER_LEVEL: usize = 1 << 20;
    match owner {
        Performer::Lane(lane) => 1 + lane + level * THREADS_PER_LEVEL,
        Performer::Host => FIRST_HOST_THREAD + level,
    }
}
