//! Bounds the scratch that the unfinished launches of one graph hold.
//!
//! The [pool](super::pool) only sees memory whose last command has been submitted. A launch with a
//! loop, a host stage or an earlier launch to wait for keeps its scratch for longer. So once the older
//! launches of a graph hold plenty, the next one waits in line before it takes any more.
//!
//! A launch that waits for an event does not count, since the user may only complete that once later
//! ones have come some way. The others may still never end, or wait for a later one in a way that the
//! library cannot see. So whenever a line stands still, twice as many are let in.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::ready::{JobId, Ready};

/// A launch with less is not worth the bookkeeping.
pub const LEAST_COUNTED_BYTES: usize = 64 << 10;
/// Host stages may block, so this many times more launches may be in one: as many as there are workers.
const HOST_STAGE_FACTOR: usize = 8;
/// How long a line stands still before the first doubling.
const FIRST_PATIENCE: Duration = Duration::from_millis(250);
/// The least before one that might take half the device.
const PATIENCE_WHEN_SCARCE: Duration = Duration::from_secs(30);
/// How long a line stands still on a full device before it gives up on older launches making room.
const PATIENCE_WHEN_FULL: Duration = Duration::from_secs(30);
/// Room may also come from a buffer that is dropped, or from another process.
const RETRY_WHEN_FULL: Duration = Duration::from_millis(50);

/// Whether so many launches, with so many bytes in all, are enough to keep a device busy.
fn is_plenty(launches: usize, bytes: usize) -> bool {
    (launches >= 8 && bytes >= 64 << 20) || (launches >= 3 && bytes >= 256 << 20)
}

/// What a graph has learnt. It stays, so that launches which need each other are only held up once.
#[derive(Debug, Default)]
pub struct ScratchLimit {
    doublings: u32,
    /// Since when it has admitted nobody. That outlasts waiters that are cancelled.
    refuses_since: Option<Instant>,
}

impl ScratchLimit {
    /// Twice the memory takes four times as long, so that a long wait costs little.
    fn patience(&self) -> Duration {
        FIRST_PATIENCE * 4u32.saturating_pow(self.doublings)
    }
}

/// What a launch that holds scratch is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Occupation {
    #[default]
    Running,
    InHostStage,
    /// It waits for an earlier launch.
    Parked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Line {
    /// For launches that could write a buffer of the user's, or finish. Parked ones do not count against them.
    Free,
    /// For those whose every output waits for an earlier launch. All older ones count.
    Behind,
}

/// A launch among those of its graph that are of the same `Kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Seat<Kind> {
    /// The graph's address.
    pub graph: usize,
    pub kind: Kind,
    pub job: JobId,
}

impl<Kind: Copy> Seat<Kind> {
    fn among<Other>(self, kind: Other) -> Seat<Other> {
        Seat { graph: self.graph, kind, job: self.job }
    }

    fn foremost(self) -> Self {
        Self { job: JobId::FIRST, ..self }
    }
}

/// What a scan has left a job with. The default is that of one that does not count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    /// With its bytes.
    pub holds: Option<(Occupation, usize)>,
    pub waits_in: Option<Line>,
}

impl Standing {
    fn bytes(self) -> usize {
        self.holds.map_or(0, |(_, bytes)| bytes)
    }
}

#[derive(Clone, Copy, Debug)]
struct Alarm {
    since: Instant,
    due: Instant,
}

#[derive(Debug, Default)]
pub struct Admission {
    /// With their bytes.
    holders: BTreeMap<Seat<Occupation>, usize>,
    waiters: BTreeSet<Seat<Line>>,
    /// Of the waiters that have been first in their line.
    alarms: BTreeMap<JobId, Alarm>,
    /// By graph, since when its waiters have found no room.
    full_since: BTreeMap<usize, Instant>,
    device_bytes: u64,
}

impl Admission {
    pub fn new(device_bytes: u64) -> Self {
        Self { device_bytes, ..Self::default() }
    }

    /// Whether any launch would be admitted.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.holders.is_empty()
    }

    /// Whether a launch may take memory now. If not, it is woken when that may have changed.
    pub fn admits(&mut self, seat: Seat<Line>, limit: &mut ScratchLimit, now: Instant) -> bool {
        let Some(mut first_since) = self.first_in_line_since(seat, now) else { return false };
        while let Some(bytes) = self.bytes_of_crowd(seat, limit) {
            let is_scarce = bytes as u64 > self.device_bytes / 4;
            let least = if is_scarce { PATIENCE_WHEN_SCARCE } else { Duration::ZERO };
            let since = first_since.min(*limit.refuses_since.get_or_insert(now));
            let due = since + limit.patience().max(least);
            if now < due {
                self.alarms.insert(seat.job, Alarm { since, due });
                return false;
            }
            *limit = ScratchLimit { doublings: limit.doublings + 1, refuses_since: None };
            first_since = now;
        }
        limit.refuses_since = None;
        true
    }

    /// Whether a launch that has found the device full should wait for older ones, and not fail.
    /// It lacks at least `shortfall` bytes.
    pub fn expects_room(&mut self, seat: Seat<Line>, shortfall: usize, now: Instant) -> bool {
        if self.held_against(seat).map(|(_, bytes)| bytes).sum::<usize>() < shortfall.max(1)
            || now - *self.full_since.entry(seat.graph).or_insert(now) >= PATIENCE_WHEN_FULL
        {
            return false;
        }
        if let Some(since) = self.first_in_line_since(seat, now) {
            self.alarms.insert(seat.job, Alarm { since, due: now + RETRY_WHEN_FULL });
        }
        true
    }

    /// Takes note of a change in a job's standing.
    pub fn book(&mut self, seat: Seat<()>, [old, new]: [Standing; 2], ready: &mut Ready) {
        if let Some((occupation, _)) = old.holds {
            self.holders.remove(&seat.among(occupation));
        }
        if let Some(line) = old.waits_in {
            self.waiters.remove(&seat.among(line));
        }
        self.holders.extend(new.holds.map(|(occupation, bytes)| (seat.among(occupation), bytes)));
        self.waiters.extend(new.waits_in.map(|line| seat.among(line)));
        if new.waits_in.is_none() {
            self.alarms.remove(&seat.job);
        }
        let firsts = [Line::Free, Line::Behind].map(|line| self.first_in(seat.among(line)));
        let has_got_in =
            old.waits_in.is_some() && new.waits_in.is_none() && new.bytes() > old.bytes();
        if has_got_in || firsts == [None; 2] {
            self.full_since.remove(&seat.graph);
        }
        if old != Standing::default() {
            // Whoever gets in wakes the next.
            firsts.into_iter().flatten().for_each(|job| ready.push(job));
        }
    }

    #[inline]
    pub fn needs_polling(&self) -> bool {
        !self.alarms.is_empty()
    }

    /// Wakes those whose patience has run out.
    pub fn poll(&self, now: Instant, ready: &mut Ready) {
        let overdue = self.alarms.iter().filter(|(_, alarm)| alarm.due <= now);
        overdue.for_each(|(&job, _)| ready.push(job));
    }

    /// The bytes of as many older launches as make up the graph's limit, if there are so many.
    fn bytes_of_crowd(&self, seat: Seat<Line>, limit: &ScratchLimit) -> Option<usize> {
        let scale = HOST_STAGE_FACTOR << limit.doublings;
        let (mut weighted_launches, mut weighted_bytes, mut bytes) = (0, 0, 0);
        self.held_against(seat).find_map(|(occupation, held)| {
            let weight = if occupation == Occupation::InHostStage { 1 } else { HOST_STAGE_FACTOR };
            weighted_launches += weight;
            weighted_bytes += weight * held;
            bytes += held;
            is_plenty(weighted_launches / scale, weighted_bytes / scale).then_some(bytes)
        })
    }

    /// The older launches that count against one, with their bytes.
    fn held_against(&self, seat: Seat<Line>) -> impl Iterator<Item = (Occupation, usize)> {
        let parked = (seat.kind == Line::Behind).then_some(Occupation::Parked);
        let counted = [Occupation::Running, Occupation::InHostStage].into_iter().chain(parked);
        counted
            .map(move |occupation| seat.among(occupation))
            .flat_map(|end| self.holders.range(end.foremost()..end))
            .map(|(holder, &bytes)| (holder.kind, bytes))
    }

    fn first_in(&self, line_of: Seat<Line>) -> Option<JobId> {
        let first = self.waiters.range(line_of.foremost()..).next()?;
        (first.foremost() == line_of.foremost()).then_some(first.job)
    }

    /// One that has been first keeps its time, so that older ones cannot put it off for ever.
    fn first_in_line_since(&self, seat: Seat<Line>, now: Instant) -> Option<Instant> {
        let is_first = self.first_in(seat).is_none_or(|first| first >= seat.job);
        self.alarms.get(&seat.job).map(|alarm| alarm.since).or(is_first.then_some(now))
    }
}
