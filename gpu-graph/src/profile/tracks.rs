//! Lays samples out on the tracks of a timeline, where no two may overlap.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::{Profile, SampleId};

/// A sample that has times, on its track.
#[derive(Clone, Copy)]
pub struct Slice {
    pub id: SampleId,
    pub track: Track,
    pub start: Duration,
    pub end: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Track {
    pub owner: Owner,
    /// Host stages overlap, and so may the times that a driver gives for one lane. Whatever does
    /// goes a level down.
    pub level: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Lane(usize),
    Host,
}

/// Where a run's own axis starts on the timeline's, for the host's samples and for the device's.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    pub host: Duration,
    pub device: Duration,
}

/// The time until which each level of each owner is taken.
#[derive(Default)]
pub struct Tracks(BTreeMap<Owner, Vec<Duration>>);

impl Tracks {
    fn take(&mut self, owner: Owner, start: Duration, end: Duration) -> Track {
        let levels = self.0.entry(owner).or_default();
        let level = levels.iter().position(|&until| until <= start).unwrap_or(levels.len());
        levels.resize(levels.len().max(level + 1), Duration::ZERO);
        levels[level] = end;
        Track { owner, level }
    }
}

impl Track {
    pub fn name(self) -> String {
        match (self.owner, self.level) {
            (Owner::Lane(lane), 0) => format!("lane {lane}"),
            (Owner::Lane(lane), level) => format!("lane {lane} ({})", level + 1),
            (Owner::Host, 0) => "host".into(),
            (Owner::Host, level) => format!("host {}", level + 1),
        }
    }
}

impl Profile {
    /// In the order of their starts. `lane_of` gives the timeline's number for a lane.
    pub(super) fn slices(
        &self,
        tracks: &mut Tracks,
        origin: Origin,
        lane_of: impl Fn(usize) -> usize,
    ) -> Vec<Slice> {
        let spans = self.order.iter().filter_map(|&id| {
            let sample = self.sample(id);
            let (owner, origin) = match sample.lane {
                Some(lane) => (Owner::Lane(lane_of(lane)), origin.device),
                None => (Owner::Host, origin.host),
            };
            sample.span().map(|(start, end)| (origin + start, origin + end, id, owner))
        });
        let mut spans: Vec<_> = spans.collect();
        spans.sort_unstable();
        let slice = |(start, end, id, owner)| Slice {
            id,
            track: tracks.take(owner, start, end),
            start,
            end,
        };
        spans.into_iter().map(slice).collect()
    }

    /// Each dependency, as the earlier slice and the later one.
    pub(super) fn arrows(&self, slices: &[Slice]) -> Vec<(Slice, Slice)> {
        let by_id: HashMap<_, _> = slices.iter().map(|&slice| (slice.id, slice)).collect();
        let arrows = slices.iter().flat_map(|&later| {
            let earlier = self.sample(later.id).after.iter().filter_map(|id| by_id.get(id));
            earlier.map(move |&earlier| (earlier, later))
        });
        arrows.collect()
    }
}
