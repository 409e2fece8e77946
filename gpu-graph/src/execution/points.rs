//! Places on the device's timeline.

use smallvec::SmallVec;

/// The moment when a lane has finished its first `position` commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    pub lane: usize,
    pub position: u64,
}

/// The moment when several points have passed. It keeps the latest of each lane, in the order in
/// which the lanes were added.
#[derive(Debug, Default)]
pub struct Points(SmallVec<[Point; 2]>);

impl Points {
    #[inline]
    pub fn add(&mut self, point: Point) {
        match self.0.iter_mut().find(|known| known.lane == point.lane) {
            Some(known) => known.position = known.position.max(point.position),
            None => self.0.push(point),
        }
    }

    #[inline]
    pub fn merge(&mut self, other: &Self) {
        other.iter().for_each(|point| self.add(point));
    }

    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Point> {
        self.0.iter().copied()
    }
}

impl Clone for Points {
    #[inline]
    fn clone(&self) -> Self {
        Self(SmallVec::from_slice(&self.0))
    }
}

impl From<Point> for Points {
    #[inline]
    fn from(point: Point) -> Self {
        Self(SmallVec::from_buf_and_len([point; 2], 1))
    }
}
