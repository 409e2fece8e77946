//! The work-items of a resident launch, which must suit every step of its tape.

use gpu_graph_core::wrapping::{Conduct, Sight};

use crate::device::WorkSize;

/// One group takes longer over more than a launch would.
pub const MOST_ITEMS: usize = 8192;

#[derive(Clone, Copy, Debug)]
pub struct Crew {
    /// The largest group that the resident kernel is launched with.
    widest: usize,
    /// The range of the tape's leader, in whole groups.
    leader: Option<WorkSize>,
    /// A leader sets the size of the group, and so does a step with barriers.
    exact_group: Option<usize>,
    most_items: usize,
}

impl Crew {
    pub fn new(widest: usize) -> Self {
        Self { widest, leader: None, exact_group: None, most_items: 0 }
    }

    /// `None` if the resident kernel cannot have such groups.
    pub fn led_by(range: WorkSize, widest: usize) -> Option<Self> {
        let group = range.local.iter().product();
        let crew = Self { leader: Some(range), exact_group: Some(group), ..Self::new(widest) };
        (1..=widest).contains(&group).then_some(crew)
    }

    /// With one more step, of at most [`MOST_ITEMS`], if that suits it.
    #[inline]
    pub fn with(self, conduct: &Conduct, size: &WorkSize) -> Option<Self> {
        let items: usize = size.global.iter().product();
        let exact_group = (conduct.sight == Sight::Cooperation).then_some(items);
        let suits_group = exact_group.is_none_or(|items| {
            items <= self.widest && self.exact_group.is_none_or(|known| known == items)
        });
        let suits_leader = self.leader.is_none_or(|WorkSize { local: [x, y, z], .. }| {
            // A helper is told its real place, which may be in any of the leader's groups.
            let is_told_right =
                !conduct.helpers_ask_beyond_group && (y * z == 1 || !conduct.helpers_ask_place);
            // No work-item gets more items than it could in the widest group.
            is_told_right && items * self.widest <= MOST_ITEMS * x * y * z
        });
        (suits_group && suits_leader).then(|| Self {
            exact_group: self.exact_group.or(exact_group),
            most_items: self.most_items.max(items),
            ..self
        })
    }

    pub fn range(&self) -> WorkSize {
        let group = self.most_items.next_multiple_of(32).min(self.widest);
        self.leader.unwrap_or_else(|| WorkSize::one_group(self.exact_group.unwrap_or(group)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn led(local: [usize; 3]) -> Option<Crew> {
        let global = local.map(|items| 2 * items);
        Crew::led_by(WorkSize { global, local, dimensions: 3, ..WorkSize::one_group(1) }, 1024)
    }

    fn takes(crew: Option<Crew>, conduct: Conduct, items: usize) -> bool {
        crew.unwrap().with(&conduct, &WorkSize::one_group(items)).is_some()
    }

    #[test]
    fn a_leaders_group_only_takes_steps_that_cannot_tell_it_from_their_own() {
        let barriers = Conduct { sight: Sight::Cooperation, ..Conduct::default() };
        let asks_in_group = Conduct { helpers_ask_place: true, ..barriers };
        let asks_beyond = Conduct { helpers_ask_beyond_group: true, ..asks_in_group };
        let (row, square) = (led([64, 1, 1]), led([8, 8, 1]));
        assert!(takes(square, barriers, 64) && !takes(square, barriers, 32));
        assert!(takes(row, asks_in_group, 64) && !takes(square, asks_in_group, 64));
        assert!(takes(Some(Crew::new(1024)), asks_beyond, 64) && !takes(row, asks_beyond, 64));
    }

    #[test]
    fn a_leaders_group_is_neither_too_large_nor_too_small() {
        let (small, plain) = (led([64, 1, 1]), Conduct::default());
        assert!(takes(small, plain, 512) && !takes(small, plain, 513));
        assert!(led([64, 32, 1]).is_none() && led([0; 3]).is_none());
    }
}
