//! Gives launches that follow one another to each runner in turn, and finds the fastest.
//!
//! Neighbouring launches do about the same work even in a loop whose work changes, so times are only
//! compared within one race.

use std::time::Duration;

use crate::device::{Device, Event};

/// A later runner must be this much faster to win, so that noise does not decide.
const MARGIN: f64 = 0.975;

#[derive(Debug)]
pub struct Race<Runner> {
    /// Each with its best time, and the items of that launch.
    runners: Vec<(Runner, Option<(Duration, f64)>)>,
    laps: usize,
    started: usize,
    /// The launches that have not been seen to end, with their runners' places and their items.
    under_way: Vec<(Event, usize, f64)>,
}

/// How long a command took that has ended. One that failed has no time.
pub fn time_of(event: &Event, device: &dyn Device) -> Option<Duration> {
    let [.., start, end] = device.times(event);
    Some(Duration::from_nanos(end?.checked_sub(start?)?))
}

impl<Runner: Copy> Race<Runner> {
    pub fn new(runners: impl IntoIterator<Item = Runner>, laps: usize) -> Self {
        let runners = runners.into_iter().map(|runner| (runner, None)).collect();
        Self { runners, laps, started: 0, under_way: Vec::new() }
    }

    pub fn has_turns_left(&self) -> bool {
        self.started < self.laps * self.runners.len()
    }

    /// The runner for this launch, unless all have had their turns.
    pub fn next(&mut self) -> Option<Runner> {
        let has_turns_left = self.has_turns_left();
        self.started += usize::from(has_turns_left);
        has_turns_left.then(|| self.runners[self.place_of_last()].0)
    }

    /// For the launch that [`next`](Self::next) was last asked about.
    pub fn watch(&mut self, event: Event, items: f64) {
        self.under_way.push((event, self.place_of_last(), items));
    }

    /// Every other lap goes backwards, so that work that grows or shrinks favours nobody.
    fn place_of_last(&self) -> usize {
        let (count, turn) = (self.runners.len(), self.started - 1);
        if (turn / count).is_multiple_of(2) { turn % count } else { count - 1 - turn % count }
    }

    /// Whether all have had their turns, and those have ended. It does not wait.
    pub fn is_over(&mut self, device: &dyn Device) -> bool {
        if self.has_turns_left() {
            return false;
        }
        while let Some((event, place, items)) = self.under_way.last() {
            if !device.has_ended(event) {
                return false;
            }
            let time = time_of(event, device);
            let (sample, best) = (time.map(|time| (time, *items)), &mut self.runners[*place].1);
            // Noise only ever adds time.
            *best = best
                .iter()
                .copied()
                .chain(sample)
                .min_by(|a, b| per_item(*a).total_cmp(&per_item(*b)));
            self.under_way.pop();
        }
        true
    }

    /// Those that were timed, the fastest first.
    pub fn ranking(&self) -> Vec<(Runner, Duration)> {
        let timed = self.runners.iter().enumerate().filter_map(|(place, &(runner, best))| {
            let handicap = if place == 0 { MARGIN } else { 1.0 };
            best.map(|best| (per_item(best) * handicap, runner, best.0))
        });
        let mut timed: Vec<_> = timed.collect();
        timed.sort_by(|a, b| a.0.total_cmp(&b.0));
        timed.into_iter().map(|(_, runner, time)| (runner, time)).collect()
    }
}

fn per_item((time, items): (Duration, f64)) -> f64 {
    time.as_secs_f64() / items
}
