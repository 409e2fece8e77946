//! The items that a graph works on, and the ranges that cover them.

use fastrand::Rng;

use crate::deck::pick;

/// The graph's parameters for the sizes, and the kernels' variables for the position.
pub const SIDES: [&str; 3] = ["w", "h", "d"];
pub const AXES: [&str; 3] = ["x", "y", "z"];

/// For one, two and three dimensions. All are prime, and no space has more than 2,209 items.
const SIZES: [&[usize]; 3] = [&[509, 769, 1021, 1031, 2053], &[17, 23, 31, 37, 47], &[7, 11, 13]];

/// Some are odd, so that no other shape divides their multiples. None is larger than a space.
const GROUPS: [&[&[usize]]; 3] = [
    &[&[6], &[24], &[64], &[96]],
    &[&[8, 4], &[5, 3], &[16, 2], &[4, 6]],
    &[&[4, 2, 2], &[3, 2, 5], &[2, 3, 1], &[6, 1, 4]],
];

/// The usual width, height and depth, and others.
pub fn sizes(dimensions: usize, random: &mut Rng) -> [[usize; 3]; 2] {
    let (mut usual, mut other) = ([1; 3], [1; 3]);
    for (usual, other) in usual.iter_mut().zip(&mut other).take(dimensions) {
        let mut primes = SIZES[dimensions - 1].to_vec();
        random.shuffle(&mut primes);
        (*usual, *other) = (primes[0], primes[1]);
    }
    [usual, other]
}

pub fn group(dimensions: usize, random: &mut Rng) -> &'static [usize] {
    pick(random, GROUPS[dimensions - 1])
}

#[derive(Clone, Copy, PartialEq)]
pub enum Range {
    /// The items, with no local size.
    Exact,
    /// Whole groups that cover the items. Only this one needs a guard.
    RoundedUp,
    /// Whole groups that leave the last items out.
    RoundedDown,
    OneGroup,
}

impl Range {
    /// What stands in a stage's brackets.
    pub fn text(self, group: &[usize]) -> String {
        let global = SIDES.iter().zip(group).map(|(side, local)| match self {
            Self::Exact => side.to_string(),
            Self::RoundedUp => format!("{side}.next_multiple_of({local})"),
            Self::RoundedDown => format!("{side} / {local} * {local}"),
            Self::OneGroup => local.to_string(),
        });
        let global = global.collect::<Vec<_>>().join(", ");
        if self == Self::Exact { global } else { format!("{global}; {}", list(group)) }
    }
}

pub fn list(numbers: &[usize]) -> String {
    numbers.iter().map(usize::to_string).collect::<Vec<_>>().join(", ")
}
