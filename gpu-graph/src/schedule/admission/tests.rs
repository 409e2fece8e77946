use std::ops::Range;

use super::Line::{Behind, Free};
use super::Occupation::{InHostStage, Parked, Running};
use super::*;
use crate::device::Priority;

const MIB: usize = 1 << 20;

/// The launches of one graph, with a clock that only the test moves.
struct Launches {
    admission: Admission,
    limit: ScratchLimit,
    ready: Ready,
    standings: BTreeMap<u64, Standing>,
    now: Instant,
}

fn seat<Kind>(number: u64, kind: Kind) -> Seat<Kind> {
    Seat { graph: 1, kind, job: JobId { priority: Priority::Normal, number, index: 0 } }
}

impl Launches {
    fn on_device_of(gibibytes: u64) -> Self {
        let (admission, (limit, ready, standings)) =
            (Admission::new(gibibytes << 30), Default::default());
        Self { admission, limit, ready, standings, now: Instant::now() }
    }

    fn new() -> Self {
        Self::on_device_of(64)
    }

    fn book(&mut self, number: u64, new: Standing) {
        let old = self.standings.insert(number, new).unwrap_or_default();
        if old != new {
            self.admission.book(seat(number, ()), [old, new], &mut self.ready);
        }
    }

    fn ask(&mut self, number: u64, line: Line, holds: (Occupation, usize)) -> bool {
        let is_in = self.admission.admits(seat(number, line), &mut self.limit, self.now);
        let (holds, waits_in) = (is_in.then_some(holds), (!is_in).then_some(line));
        self.book(number, Standing { holds, waits_in });
        is_in
    }

    fn awaits_room(&mut self, number: u64, shortfall: usize) -> bool {
        let waits = self.admission.expects_room(seat(number, Free), shortfall, self.now);
        self.book(number, Standing { holds: None, waits_in: waits.then_some(Free) });
        waits
    }

    /// Returns how many of them get in.
    fn queue(&mut self, numbers: Range<u64>, line: Line, holds: (Occupation, usize)) -> usize {
        numbers.filter(|&number| self.ask(number, line, holds)).count()
    }

    /// Has those that are woken ask again, and returns those that get in.
    fn after(&mut self, milliseconds: u64) -> Vec<u64> {
        self.now += Duration::from_millis(milliseconds);
        self.admission.poll(self.now, &mut self.ready);
        let mut admitted = Vec::new();
        while let Some(JobId { number, .. }) = self.ready.pop() {
            let line = self.standings[&number].waits_in.expect("only waiters are woken");
            admitted.extend(self.ask(number, line, (Running, 8 * MIB)).then_some(number));
        }
        admitted
    }
}

#[test]
fn plenty_depends_on_the_size() {
    for (bytes, admitted) in [(MIB, 64), (16 * MIB, 8), (1024 * MIB, 3)] {
        assert_eq!(Launches::new().queue(0..100, Free, (Running, bytes)), admitted);
    }
}

#[test]
fn a_free_launch_only_waits_for_work_that_moves() {
    let admitted = |line| {
        [Running, InHostStage, Parked].map(|it| Launches::new().queue(0..100, line, (it, 8 * MIB)))
    };
    assert_eq!([Free, Behind].map(admitted), [[8, 64, 100], [8, 64, 8]]);
}

#[test]
fn the_oldest_waiter_follows_each_launch_that_ends() {
    let mut launches = Launches::new();
    launches.queue(0..100, Free, (Running, 8 * MIB));
    for number in 0..92 {
        launches.book(number, Standing::default());
        assert_eq!(launches.after(0), [number + 8]);
        assert!(launches.after(200).is_empty());
    }
    (92..100).for_each(|number| launches.book(number, Standing::default()));
    assert!(launches.admission.is_empty() && !launches.admission.needs_polling());
}

#[test]
fn a_launch_that_parks_lets_a_free_one_in() {
    let mut launches = Launches::new();
    assert_eq!(launches.queue(0..20, Behind, (Parked, 8 * MIB)), 8);
    assert_eq!(launches.queue(20..40, Free, (Running, 8 * MIB)), 8);
    launches.book(20, Standing { holds: Some((Parked, 8 * MIB)), waits_in: None });
    assert_eq!(launches.after(0), [28]);
}

#[test]
fn a_line_that_stands_still_doubles_ever_more_slowly() {
    let mut launches = Launches::new();
    launches.queue(0..100, Behind, (Parked, 8 * MIB));
    let admitted = [249, 1, 999, 1, 3999, 1].map(|time| launches.after(time).len());
    assert_eq!(admitted, [0, 8, 0, 16, 0, 32]);
}

#[test]
fn waiters_that_give_up_still_count_towards_a_doubling() {
    let mut launches = Launches::new();
    launches.queue(0..8, Free, (Running, 8 * MIB));
    let admitted = [8, 9, 10].map(|number| {
        let is_in =
            launches.ask(number, Free, (Running, 8 * MIB)) || launches.after(100) == [number];
        launches.book(number, Standing::default());
        is_in
    });
    assert_eq!(admitted, [false, false, true]);
}

#[test]
fn it_is_slow_to_take_half_the_device() {
    let mut launches = Launches::on_device_of(1);
    assert_eq!(launches.queue(0..6, Behind, (Parked, 100 * MIB)), 3);
    assert_eq!([29_999, 1].map(|time| launches.after(time).len()), [0, 3]);
}

#[test]
fn nothing_counts_against_an_older_launch_or_another_graph() {
    let mut launches = Launches::new();
    launches.queue(1..20, Free, (Running, 8 * MIB));
    let seats = [seat(0, Free), Seat { graph: 2, ..seat(20, Free) }, seat(20, Free)];
    let Launches { admission, limit, now, .. } = &mut launches;
    assert_eq!(seats.map(|seat| admission.admits(seat, limit, *now)), [true, true, false]);
}

#[test]
fn a_full_device_is_waited_for_if_older_launches_hold_what_is_lacking() {
    let mut launches = Launches::new();
    launches.queue(1..3, Free, (Running, 8 * MIB));
    assert!(!launches.awaits_room(0, 0) && !launches.awaits_room(3, 17 * MIB));
    assert!(launches.awaits_room(4, 16 * MIB));
    launches.admission.poll(launches.now + RETRY_WHEN_FULL, &mut launches.ready);
    assert_eq!(launches.ready.pop().map(|job| job.number), Some(4), "it tries again meanwhile");
}

#[test]
fn a_line_that_finds_no_room_for_long_gives_up_all_at_once() {
    let mut launches = Launches::new();
    launches.queue(0..2, Free, (Running, 8 * MIB));
    assert!((2..6).all(|number| launches.awaits_room(number, MIB)));
    launches.now += PATIENCE_WHEN_FULL / 2;
    assert!(launches.ask(2, Free, (Running, 8 * MIB)));
    let waits = [(); 3].map(|()| {
        let waits = launches.awaits_room(3, MIB);
        launches.now += PATIENCE_WHEN_FULL / 2;
        waits
    });
    assert_eq!(waits, [true, true, false], "one that gets in gives the others more time");
    assert!(!launches.awaits_room(4, MIB) && !launches.awaits_room(5, MIB));
    assert!(launches.awaits_room(6, MIB), "a new line starts afresh");
}
