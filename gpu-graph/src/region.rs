//! The part of a buffer that a command works on.

use std::fmt;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use crate::schedule::Handle;
use crate::{Error, Result};

/// Elements that lie inside their buffer, or a whole image.
#[derive(Clone, Copy, Debug)]
pub struct Region<'a> {
    pub handle: &'a Arc<Handle>,
    start: usize,
    end: usize,
}

impl<'a> Region<'a> {
    pub fn whole(handle: &'a Arc<Handle>) -> Self {
        Self { handle, start: 0, end: handle.shape.len() }
    }

    /// The range counts from the region's own start.
    pub fn part(self, range: impl RangeBounds<usize>) -> Result<Self> {
        // Wider, so that `..=usize::MAX` has an end to name.
        let start = match range.start_bound() {
            Bound::Included(&start) => start as u128,
            Bound::Excluded(&before) => before as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last as u128 + 1,
            Bound::Excluded(&end) => end as u128,
            Bound::Unbounded => self.len() as u128,
        };
        if start > end || end > self.len() as u128 {
            return Err(Error::invalid(format!("{start}..{end} is no range of {self}")));
        }
        Ok(Self { start: self.start + start as usize, end: self.start + end as usize, ..self })
    }

    pub fn len(self) -> usize {
        self.end - self.start
    }

    pub fn bytes(self) -> Range<usize> {
        self.handle.shape.bytes_of(&(self.start..self.end))
    }
}

impl fmt::Display for Region<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { handle, start, end } = self;
        match self.len() {
            len if len == handle.shape.len() => handle.shape.fmt(f),
            len => write!(f, "the {len} at {start}..{end} of {}", handle.shape),
        }
    }
}
