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
    pub owner: Performer,
    /// Host stages overlap, and so may the times that a driver gives for one lane. Whatever does
    /// goes a level down.
    pub level: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Performer {
    Lane(usize),
    Host,
}

/// Where a run's own axis starts on the timeline's, for the host's samples and for the device's.
#[derive(Clone, Copy, Default)]
pub struct AxisStart {
    pub host: Duration,
    pub device: Duration,
}

/// The levels of each owner.
#[derive(Default)]
pub struct Tracks(BTreeMap<Performer, Vec<Level>>);

/// The end of each slice, by its start. Runs end in any order, so a later one may fill a gap.
#[derive(Default)]
struct Level(BTreeMap<Duration, Duration>);

impl Tracks {
    fn take(&mut self, owner: Performer, start: Duration, end: Duration) -> Track {
        // A slice with no length would be drawn inside another that starts with it.
        let end = end.max(start + Duration::from_nanos(1));
        let levels = self.0.entry(owner).or_default();
        let level = levels.iter().position(|l| l.is_free(start, end)).unwrap_or(levels.len());
        levels.resize_with(levels.len().max(level + 1), Level::default);
        levels[level].occupy(start, end);
        Track { owner, level }
    }
}

impl Level {
    /// Beyond these, the oldest gaps are given up, so that a long trace takes no more memory.
    const MOST_SLICES: usize = 1 << 14;

    fn is_free(&self, start: Duration, end: Duration) -> bool {
        self.0.range(..end).next_back().is_none_or(|(_, &until)| until <= start)
    }

    fn occupy(&mut self, start: Duration, end: Duration) {
        self.0.insert(start, end);
        if self.0.len() > Self::MOST_SLICES
            && let Some(((from, _), (_, until))) = self.0.pop_first().zip(self.0.pop_first())
        {
            self.0.insert(from, until);
        }
    }
}

impl Track {
    pub fn name(self) -> String {
        match (self.owner, self.level) {
            (Performer::Lane(lane), 0) => format!("lane {lane}"),
            (Performer::Lane(lane), level) => format!("lane {lane} ({})", level + 1),
            (Performer::Host, 0) => "host".into(),
            (Performer::Host, level) => format!("host {}", level + 1),
        }
    }
}

impl Profile {
    /// In the order of their starts. `lane_of` gives the timeline's number for a lane.
    pub(super) fn slices(
        &self,
        tracks: &mut Tracks,
        origin: AxisStart,
        lane_of: impl Fn(usize) -> usize,
    ) -> Vec<Slice> {
        let spans = self.order.iter().filter_map(|&id| {
            let sample = self.sample(id);
            let (owner, origin) = match sample.lane {
                Some(lane) => (Performer::Lane(lane_of(lane)), origin.device),
                None => (Performer::Host, origin.host),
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

#[cfg(test)]
mod tests {
    use super::*;

    fn levels(tracks: &mut Tracks, spans: impl IntoIterator<Item = [u64; 2]>) -> Vec<usize> {
        let spans = spans.into_iter().map(|span| span.map(Duration::from_nanos));
        spans.map(|[start, end]| tracks.take(Performer::Lane(0), start, end).level).collect()
    }

    #[test]
    fn only_what_overlaps_goes_a_level_down() {
        let spans = [[30, 40], [10, 20], [20, 30], [15, 35], [0, 50], [60, 60], [60, 70]];
        assert_eq!(levels(&mut Tracks::default(), spans), [0, 0, 0, 1, 2, 0, 1]);
    }

    #[test]
    fn a_forgotten_gap_counts_as_taken() {
        let (mut tracks, count) = (Tracks::default(), 2 * Level::MOST_SLICES as u64);
        levels(&mut tracks, (0..count).map(|place| [2 * place, 2 * place + 1]));
        assert_eq!(tracks.0[&Performer::Lane(0)][0].0.len(), Level::MOST_SLICES);
        assert_eq!(
            levels(&mut tracks, [[0, 1], [1, 2], [2 * count - 3, 2 * count - 2]]),
            [1, 1, 0]
        );
    }
}
