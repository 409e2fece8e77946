//! Bounds the scratch that the unfinished launches of one graph hold.
//!
//! The [pool](super::pool) only sees memory whose last command has been submitted. A launch with a
//! loop, a host stage or something to wait for keeps its scratch for longer. So once the older
//! launches of a graph hold plenty, the next one waits in line before it takes any more.
//!
//! A launch is *parked* while it waits for an event or for another launch. Its scratch only holds up
//! launches that are parked too, so one that could finish waits for nothing but running work. That
//! work may still never end, or wait for it in the user's code. So whenever a line stands still,
//! twice as many are let in.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::ready::{JobId, Ready};

/// A launch with less is not worth the bookkeeping.
const LEAST_COUNTED_BYTES: usize = 64 << 10;
/// How long a line stands still before the first doubling.
const FIRST_PATIENCE: Duration = Duration::from_millis(250);
/// How long a full device must be idle before a launch gives up on older ones making room.
const PATIENCE_WHEN_FULL: Duration = Duration::from_secs(10);

/// Whether so many launches, with so many bytes in all, are enough to keep a device busy.
fn is_plenty(launches: usize, bytes: usize) -> bool {
    (launches >= 8 && bytes >= 64 << 20) || (launches >= 3 && bytes >= 256 << 20)
}

/// How often a graph's limit has doubled. It stays, so that launches which need each other are only
/// held up once.
#[derive(Debug, Default)]
pub struct Doublings(AtomicU32);

/// A launch in one of its graph's two lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Applicant {
    /// The address of its graph.
    pub graph: usize,
    pub is_parked: bool,
    pub job: JobId,
}

impl Applicant {
    fn first_possible(self) -> Self {
        Self { job: JobId::FIRST, ..self }
    }

    /// The launches whose scratch counts against it.
    fn rivals(self) -> impl Iterator<Item = Range<Self>> {
        let lines = [false, true].into_iter().filter(move |&is_parked| is_parked <= self.is_parked);
        lines.map(move |is_parked| Self { is_parked, ..self }).map(|end| end.first_possible()..end)
    }
}

/// What a job's last scan has left it with.
#[derive(Clone, Copy, Debug, Default)]
pub struct Standing {
    pub scratch_bytes: usize,
    pub is_parked: bool,
    pub was_refused: bool,
}

impl Standing {
    #[inline]
    pub fn counts(&self) -> bool {
        self.was_refused || self.scratch_bytes >= LEAST_COUNTED_BYTES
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
    holders: BTreeMap<Applicant, usize>,
    waiters: BTreeSet<Applicant>,
    /// Of the waiters that have been first in their line.
    alarms: BTreeMap<JobId, Alarm>,
    /// Only watched while there are alarms.
    device_idle_since: Option<Instant>,
}

impl Admission {
    /// Whether the older launches hold all that the graph may.
    #[inline]
    pub fn is_crowded(&self, applicant: Applicant, doublings: &Doublings) -> bool {
        let (doublings, mut bytes) = (doublings.0.load(Relaxed), 0);
        self.held_against(applicant).zip(1usize..).any(|(more, launches)| {
            bytes += more;
            is_plenty(launches >> doublings, bytes >> doublings)
        })
    }

    /// Whether a launch may take memory now. If not, it is woken when that may have changed.
    pub fn admits(&mut self, applicant: Applicant, doublings: &Doublings, now: Instant) -> bool {
        if !self.is_crowded(applicant, doublings) {
            return true;
        }
        // Twice the memory takes four times as long, so that a long wait costs little.
        let patience = || FIRST_PATIENCE * 4u32.saturating_pow(doublings.0.load(Relaxed));
        let Some(mut since) = self.first_in_line_since(applicant, now) else { return false };
        if now - since >= patience() {
            doublings.0.fetch_add(1, Relaxed);
            since = now;
        }
        self.alarms.insert(applicant.job, Alarm { since, due: since + patience() });
        !self.is_crowded(applicant, doublings)
    }

    /// Whether a launch that has found the device full should wait for older ones, and not fail.
    pub fn expects_room(&mut self, applicant: Applicant, bytes: usize, now: Instant) -> bool {
        let due = self.device_idle_since.unwrap_or(now) + PATIENCE_WHEN_FULL;
        if now >= due || self.held_against(applicant).sum::<usize>() < bytes {
            return false;
        }
        if let Some(since) = self.first_in_line_since(applicant, now) {
            self.alarms.insert(applicant.job, Alarm { since, due });
        }
        true
    }

    /// Takes note of a scan. `old` is what this returned for the job's last one.
    pub fn book(
        &mut self,
        old: Option<Applicant>,
        (graph, job): (usize, JobId),
        standing: Standing,
        ready: &mut Ready,
    ) -> Option<Applicant> {
        let Standing { scratch_bytes, is_parked, was_refused } = standing;
        let new = Applicant { graph, is_parked, job };
        let held = old.and_then(|old| self.holders.remove(&old)).unwrap_or(0);
        let waited = old.is_some_and(|old| self.waiters.remove(&old));
        if scratch_bytes >= LEAST_COUNTED_BYTES {
            self.holders.insert(new, scratch_bytes);
        }
        match was_refused {
            true => _ = self.waiters.insert(new),
            false => _ = self.alarms.remove(&job),
        }
        if self.waiters.is_empty() {
            self.device_idle_since = None;
        }
        let has_changed_line = old.is_some_and(|old| old != new);
        if scratch_bytes < held || (waited && !was_refused) || has_changed_line {
            // Whoever gets in wakes the next. If the first cannot, no later one can.
            let lines = [false, true].map(|is_parked| Applicant { is_parked, ..new });
            lines.iter().filter_map(|&it| self.first_in_line(it)).for_each(|job| ready.push(job));
        }
        standing.counts().then_some(new)
    }

    #[inline]
    pub fn needs_polling(&self) -> bool {
        !self.alarms.is_empty()
    }

    /// Wakes those whose patience has run out.
    pub fn poll(&mut self, now: Instant, is_device_busy: bool, ready: &mut Ready) {
        self.device_idle_since = self.device_idle_since.or(Some(now)).filter(|_| !is_device_busy);
        let overdue = self.alarms.iter().filter(|(_, alarm)| alarm.due <= now);
        overdue.for_each(|(&job, _)| ready.push(job));
    }

    fn held_against(&self, applicant: Applicant) -> impl Iterator<Item = usize> {
        applicant.rivals().flat_map(|rivals| self.holders.range(rivals)).map(|(_, &bytes)| bytes)
    }

    fn first_in_line(&self, of: Applicant) -> Option<JobId> {
        let first = self.waiters.range(of.first_possible()..).next()?;
        (first.first_possible() == of.first_possible()).then_some(first.job)
    }

    /// One that has been first keeps its time, so that older ones cannot put it off for ever.
    fn first_in_line_since(&self, applicant: Applicant, now: Instant) -> Option<Instant> {
        let is_first = self.first_in_line(applicant).is_none_or(|first| first >= applicant.job);
        self.alarms.get(&applicant.job).map(|alarm| alarm.since).or(is_first.then_some(now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Priority;

    const MIB: usize = 1 << 20;

    /// The launches of one graph, with a clock that only the test moves.
    struct Launches {
        admission: Admission,
        doublings: Doublings,
        ready: Ready,
        booked: BTreeMap<u64, Applicant>,
        now: Instant,
    }

    fn applicant(number: u64, is_parked: bool) -> Applicant {
        let job = JobId { priority: Priority::Normal, number, index: 0 };
        Applicant { graph: 1, is_parked, job }
    }

    impl Launches {
        fn new() -> Self {
            let (admission, doublings, ready, booked) = Default::default();
            Self { admission, doublings, ready, booked, now: Instant::now() }
        }

        fn book(&mut self, number: u64, standing: Standing) {
            let (old, Applicant { graph, job, .. }) =
                (self.booked.remove(&number), applicant(number, false));
            let new = self.admission.book(old, (graph, job), standing, &mut self.ready);
            self.booked.extend(new.map(|new| (number, new)));
        }

        fn ask(&mut self, number: u64, is_parked: bool, bytes: usize) -> bool {
            let is_in =
                self.admission.admits(applicant(number, is_parked), &self.doublings, self.now);
            let scratch_bytes = if is_in { bytes } else { 0 };
            self.book(number, Standing { scratch_bytes, is_parked, was_refused: !is_in });
            is_in
        }

        /// Returns how many of them get in.
        fn queue(&mut self, numbers: Range<u64>, is_parked: bool, bytes: usize) -> usize {
            numbers.filter(|&number| self.ask(number, is_parked, bytes)).count()
        }

        /// Has those that are woken ask again, and returns those that get in.
        fn after(&mut self, milliseconds: u64) -> Vec<u64> {
            self.now += Duration::from_millis(milliseconds);
            self.admission.poll(self.now, false, &mut self.ready);
            let mut admitted = Vec::new();
            while let Some(JobId { number, .. }) = self.ready.pop() {
                let is_in = self.ask(number, self.booked[&number].is_parked, 8 * MIB);
                admitted.extend(is_in.then_some(number));
            }
            admitted
        }
    }

    #[test]
    fn plenty_depends_on_the_size() {
        for (bytes, admitted) in [(MIB / 32, 999), (MIB, 64), (16 * MIB, 8), (1024 * MIB, 3)] {
            assert_eq!(Launches::new().queue(0..999, false, bytes), admitted);
        }
    }

    #[test]
    fn the_oldest_waiter_follows_each_launch_that_ends() {
        let mut launches = Launches::new();
        launches.queue(0..100, false, 8 * MIB);
        for number in 0..92 {
            launches.book(number, Standing::default());
            assert_eq!(launches.after(0), [number + 8]);
            assert!(launches.after(200).is_empty());
        }
        (92..100).for_each(|number| launches.book(number, Standing::default()));
        assert!(launches.admission.holders.is_empty() && !launches.admission.needs_polling());
    }

    #[test]
    fn a_line_that_stands_still_doubles_ever_more_slowly() {
        let mut launches = Launches::new();
        launches.queue(0..100, true, 8 * MIB);
        let admitted = [249, 1, 999, 1, 3999, 1].map(|time| launches.after(time).len());
        assert_eq!(admitted, [0, 8, 0, 16, 0, 32]);
    }

    #[test]
    fn parked_launches_only_hold_up_one_another() {
        let mut launches = Launches::new();
        assert_eq!(launches.queue(0..20, true, 8 * MIB), 8);
        assert_eq!(launches.queue(20..40, false, 8 * MIB), 8);
        launches.book(20, Standing { scratch_bytes: 8 * MIB, is_parked: true, was_refused: false });
        assert_eq!(launches.after(0), [28]);
    }

    #[test]
    fn nothing_counts_against_an_older_launch_or_another_graph() {
        let mut launches = Launches::new();
        launches.queue(1..20, false, 8 * MIB);
        let other = Applicant { graph: 2, ..applicant(20, true) };
        let is_crowded = |it| launches.admission.is_crowded(it, &launches.doublings);
        assert_eq!(
            [applicant(0, true), other, applicant(20, true)].map(is_crowded),
            [false, false, true]
        );
    }

    #[test]
    fn a_full_device_is_waited_for_while_it_works_on_enough_to_make_room() {
        let mut launches = Launches::new();
        launches.queue(0..2, false, 8 * MIB);
        let Launches { admission, ready, now, .. } = &mut launches;
        assert!(!admission.expects_room(applicant(2, false), 17 * MIB, *now));
        let expects =
            [(60, true), (61, false), (70, false), (71, false)].map(|(seconds, is_busy)| {
                let now = *now + Duration::from_secs(seconds);
                admission.poll(now, is_busy, ready);
                admission.expects_room(applicant(2, false), 16 * MIB, now)
            });
        assert_eq!(expects, [true, true, true, false]);
    }
}
