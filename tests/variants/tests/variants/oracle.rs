//! Says whether a run's results are right.

use std::fmt::Debug;

use bytemuck::Pod;
use fastrand::Rng;

use crate::case::BUFFER_NAMES;

pub trait Element: Pod + Debug {
    fn random(random: &mut Rng) -> Self;

    /// Whether an optimised graph may give this where the plain kernels give `plain`.
    fn may_replace(self, plain: Self) -> bool;
}

impl Element for u32 {
    fn random(random: &mut Rng) -> Self {
        random.u32(..)
    }

    fn may_replace(self, plain: Self) -> bool {
        self == plain
    }
}

impl Element for f32 {
    fn random(random: &mut Rng) -> Self {
        random.f32()
    }

    /// No value is larger than 1.
    fn may_replace(self, plain: Self) -> bool {
        (self - plain).abs() <= 1e-5
    }
}

/// What each buffer holds.
pub type Contents<T> = Vec<Vec<T>>;

/// What is known about the results of one set of values.
pub struct Oracle<'a, T> {
    start: &'a Contents<T>,
    /// What lies behind this many items is a sentinel, which no kernel may touch.
    items: usize,
    plain: Contents<T>,
    first: Option<Contents<T>>,
}

impl<'a, T: Element> Oracle<'a, T> {
    pub fn new(start: &'a Contents<T>, items: usize, plain: Contents<T>) -> Self {
        assert!(difference(&plain, start, 0, is_identical).is_some(), "the graph does nothing");
        Self { start, items, plain, first: None }
    }

    pub fn judge(&mut self, got: Contents<T>) -> Result<(), String> {
        let complaint = if let Some(first) = &self.first {
            difference(&got, first, 0, is_identical).map(|at| format!("{at} as in an earlier run"))
        } else if let Some(at) = difference(&got, self.start, self.items, is_identical) {
            Some(format!("{at}, although it lies behind the data"))
        } else {
            difference(&got, &self.plain, 0, T::may_replace).map(|at| format!("{at} as when plain"))
        };
        self.first.get_or_insert(got);
        complaint.map_or(Ok(()), Err)
    }
}

fn is_identical<T: Pod>(got: T, want: T) -> bool {
    bytemuck::bytes_of(&got) == bytemuck::bytes_of(&want)
}

/// Describes the first element, from `start` on, that does not match.
fn difference<T: Element>(
    got: &Contents<T>,
    want: &Contents<T>,
    start: usize,
    matches: fn(T, T) -> bool,
) -> Option<String> {
    BUFFER_NAMES.iter().zip(got.iter().zip(want)).find_map(|(name, (got, want))| {
        let at = (start..want.len()).find(|&at| !matches(got[at], want[at]))?;
        Some(format!("{name}[{at}] is {:?}, and not {:?}", got[at], want[at]))
    })
}
