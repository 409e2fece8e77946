//! What a profile says about the run as a whole.

use std::collections::HashMap;
use std::time::Duration;

use super::{Profile, SampleId};

impl Profile {
    /// The stages on the chain of dependencies that took longest, each once, in order.
    ///
    /// This and the two figures below need every iteration, so they are `None` where a stage ran
    /// more than 256 times.
    pub fn critical_path(&self) -> Option<Vec<&str>> {
        let mut names = Vec::new();
        for sample in self.longest_chain()?.1 {
            let name = self.stages[sample.row].name.as_str();
            if !names.contains(&name) {
                names.push(name);
            }
        }
        Some(names)
    }

    /// How much sooner the device finished than if it had run one command at a time.
    pub fn overlap(&self) -> Option<Duration> {
        self.device_time().map(|(sum, busy)| sum.saturating_sub(busy))
    }

    /// For how much of [`elapsed`](Self::elapsed) the device had nothing of this run to do.
    pub fn idle(&self) -> Option<Duration> {
        self.device_time().map(|(_, busy)| self.elapsed.saturating_sub(busy))
    }

    /// Its length, and its samples in order.
    pub(super) fn longest_chain(&self) -> Option<(Duration, Vec<SampleId>)> {
        if self.is_partial {
            return None;
        }
        let mut chains = HashMap::<SampleId, (Duration, Option<SampleId>)>::new();
        for &id in &self.order {
            let sample = self.sample(id);
            let before = sample.after.iter().copied().max_by_key(|earlier| chains[earlier].0);
            let length = before.map_or(Duration::ZERO, |earlier| chains[&earlier].0);
            chains.insert(id, (length + sample.duration().unwrap_or_default(), before));
        }
        let last = self.order.iter().copied().max_by_key(|id| chains[id].0);
        let mut chain: Vec<_> = std::iter::successors(last, |id| chains[id].1).collect();
        chain.reverse();
        Some((last.map_or(Duration::ZERO, |id| chains[&id].0), chain))
    }

    /// The sum of the commands' times, and the time during which any ran.
    fn device_time(&self) -> Option<(Duration, Duration)> {
        let samples = self.stages.iter().flat_map(|stage| &stage.samples);
        let mut spans: Vec<_> =
            samples.filter_map(|sample| sample.lane.and(sample.span())).collect();
        spans.sort_unstable();
        let [mut sum, mut busy, mut reached] = [Duration::ZERO; 3];
        for (start, end) in spans {
            sum += end - start;
            busy += end.saturating_sub(start.max(reached));
            reached = reached.max(end);
        }
        (!self.is_partial).then_some((sum, busy))
    }
}
