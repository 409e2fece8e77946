//! The steps of a job that could not go yet, and which of them deserve another look.
//!
//! A captured loop may hold a million steps, of which a few can go at a time. So a step that only
//! stands behind other held steps sleeps until one of those goes.

use std::collections::{BTreeMap, BTreeSet};

use gpu_graph_core::hazards::Access;

use super::Item;
use crate::schedule::JobBufferId;
use crate::schedule::batch::PassesId;

/// An item's place in the order of its job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub flight: u64,
    pub passes: PassesId,
    pub row: usize,
    pub step: u32,
}

impl Rank {
    fn first_of(flight: u64) -> Self {
        Self { flight, passes: PassesId::new(0), row: 0, step: 0 }
    }
}

#[derive(Debug, Default)]
pub struct HeldItems {
    items: BTreeMap<Rank, Item>,
    uses: BTreeSet<(JobBufferId, Access, Rank)>,
    /// Those that wait for something outside the job, and so are due in every scan.
    awake: BTreeSet<Rank>,
    /// Those that this scan has yet to look at.
    due: BTreeSet<Rank>,
}

impl HeldItems {
    pub fn add(
        &mut self,
        rank: Rank,
        item: Item,
        uses: impl Iterator<Item = (JobBufferId, Access)>,
        is_awake: bool,
    ) {
        let earlier = self.items.insert(rank, item);
        debug_assert!(earlier.is_none(), "an item is held once");
        self.uses.extend(uses.map(|(buffer, access)| (buffer, access, rank)));
        self.awake.extend(is_awake.then_some(rank));
    }

    pub fn remove(&mut self, rank: Rank, uses: impl Iterator<Item = (JobBufferId, Access)>) {
        let item = self.items.remove(&rank);
        debug_assert!(item.is_some(), "only what is held is removed");
        uses.for_each(|(buffer, access)| _ = self.uses.remove(&(buffer, access, rank)));
        self.awake.remove(&rank);
    }

    pub fn has_any_of(&self, flight: u64) -> bool {
        self.last_of(flight).is_some()
    }

    pub fn last_of(&self, flight: u64) -> Option<Item> {
        let mut own = self.items.range(Rank::first_of(flight)..Rank::first_of(flight + 1));
        own.next_back().map(|(_, &item)| item)
    }

    /// The first held item that an access to the buffer conflicts with.
    pub fn first_against(&self, buffer: JobBufferId, access: Access) -> Option<Rank> {
        let theirs = [Access::Read, Access::Write].into_iter();
        let conflicting = theirs.filter(|theirs| theirs.conflicts_with(access));
        conflicting.filter_map(|theirs| users(&self.uses, buffer, theirs).next()).min()
    }

    /// A job that is stopped has something to do with every item.
    pub fn begin_scan(&mut self, is_stopped: bool) {
        self.due.append(&mut self.awake);
        if is_stopped {
            self.due.extend(self.items.keys());
        }
    }

    /// Flights must ask in their order.
    pub fn next_due(&mut self, flight: u64) -> Option<Item> {
        self.due.first().filter(|rank| rank.flight == flight)?;
        self.due.pop_first().map(|rank| self.items[&rank])
    }

    pub fn wake(&mut self, rank: Rank) {
        debug_assert!(self.items.contains_key(&rank));
        self.due.insert(rank);
    }

    /// Wakes those that may now use a buffer, after some of the item at `gone` has gone.
    pub fn wake_behind(&mut self, gone: Rank, buffer: JobBufferId, access: Access) {
        let writer = users(&self.uses, buffer, Access::Write).next();
        if writer.is_some_and(|writer| writer < gone) {
            return;
        }
        let mut readers = users(&self.uses, buffer, Access::Read)
            .take_while(|&reader| writer.is_none_or(|writer| reader < writer));
        match access {
            // The next writer too, since it may have parts that only read.
            Access::Write => {
                self.due.extend(readers.filter(|&reader| reader >= gone).chain(writer))
            }
            Access::Read => self.due.extend(writer.filter(|_| readers.next().is_none())),
        }
    }
}

/// In their order.
fn users(
    uses: &BTreeSet<(JobBufferId, Access, Rank)>,
    buffer: JobBufferId,
    access: Access,
) -> impl Iterator<Item = Rank> {
    let [first, last] = [0, u64::MAX].map(|flight| (buffer, access, Rank::first_of(flight)));
    uses.range(first..last).map(|&(.., rank)| rank)
}
