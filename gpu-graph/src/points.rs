//! Places on the device's timeline.

use gpu_graph_core::hazards::Users;

use crate::index::indices;

indices! {
    /// One of a context's in-order queues.
    LaneId,
}

/// The moment when a lane has finished its first `position` submissions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    pub lane: LaneId,
    pub position: u64,
}

/// A point in one word, with the position above the lane. Zero is no point.
type Packed = u64;

const LANE_BITS: u32 = 8;
pub const MOST_LANES: usize = 1 << LANE_BITS;

/// The moment when several points have passed. It keeps the latest of each lane, in the order in
/// which the lanes were added.
///
/// It is nearly always one point, or two where buffers from two lanes meet. Those allocate nothing.
#[derive(Clone, Debug, Default)]
pub struct Points {
    first: Packed,
    second: Packed,
    #[expect(clippy::box_collection, reason = "a thin pointer keeps the type small")]
    others: Option<Box<Vec<Packed>>>,
}

fn on_one_lane(a: Packed, b: Packed) -> bool {
    (a ^ b).trailing_zeros() >= LANE_BITS
}

impl Points {
    #[inline]
    pub fn add(&mut self, point: Point) {
        self.add_packed(Self::from(point).first);
    }

    #[inline]
    fn add_packed(&mut self, point: Packed) {
        if self.first == 0 || point == 0 || on_one_lane(self.first, point) {
            self.first = self.first.max(point);
        } else if self.second == 0 || on_one_lane(self.second, point) {
            self.second = self.second.max(point);
        } else {
            self.add_other(point);
        }
    }

    fn add_other(&mut self, point: Packed) {
        let others = self.others.get_or_insert_default();
        match others.iter_mut().find(|known| on_one_lane(**known, point)) {
            Some(known) => *known = point.max(*known),
            None => others.push(point),
        }
    }

    #[inline]
    pub fn merge(&mut self, other: &Self) {
        self.add_packed(other.first);
        if other.second != 0 {
            other.packed().skip(1).for_each(|point| self.add_packed(point));
        }
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Point> {
        self.packed().map(unpack)
    }

    #[inline]
    fn packed(&self) -> impl Iterator<Item = Packed> {
        let mut place = 0;
        std::iter::from_fn(move || {
            place += 1;
            let point = match place {
                1 => self.first,
                2 => self.second,
                _ => *self.others.as_ref()?.get(place - 3)?,
            };
            (point != 0).then_some(point)
        })
    }
}

impl Users for Points {
    #[inline]
    fn include(&mut self, others: &Self) {
        self.merge(others);
    }
}

#[inline]
fn unpack(point: Packed) -> Point {
    Point { lane: LaneId::new(point as usize % MOST_LANES), position: point >> LANE_BITS }
}

impl From<Point> for Points {
    #[inline]
    fn from(Point { lane, position }: Point) -> Self {
        Self { first: position << LANE_BITS | u64::from(lane.raw()), second: 0, others: None }
    }
}
