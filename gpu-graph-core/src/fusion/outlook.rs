//! Guesses, before any launch, whether work-items will keep to bytes of their own.
//!
//! No result depends on this: each launch has its [proof](super::ownership). But a group whose
//! proof always fails runs apart, and so do those of its members that could have done without the
//! culprit.

use super::ownership::MOST_COUNTERS;
use super::{Atom, MemoryAccess, Operand, Query, Sum, Term, WorkItemFunction};

/// An offset of fewer steps than this is taken for a neighbour's, and not for another plane.
const NEIGHBOURHOOD: i64 = 8;

/// An access, in terms that mean the same in every stage.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Pattern {
    offset: Sum,
    bytes: i64,
}

impl Pattern {
    pub fn new(access: &MemoryAccess, arguments: &[Operand]) -> Self {
        let shared = |atom: Atom| match atom {
            Atom::Argument(position) => match arguments.get(position) {
                Some(&Operand::Value(key)) => Atom::Argument(key as usize),
                _ => atom,
            },
            _ => atom,
        };
        let terms = access.offset.terms();
        let terms = terms.map(|(factor, atoms)| (factor, atoms.into_iter().map(shared).collect()));
        Self { offset: Sum::of(terms).unwrap_or_default(), bytes: access.bytes }
    }

    /// Whether some launch is likely to give it the same owners as `first`.
    pub fn may_agree_with(&self, first: &Self, dimensions: usize) -> bool {
        let Some(shift) = self.offset.base().minus(&first.offset.base()) else { return false };
        let passes = (0..MOST_COUNTERS).map(|depth| self.offset.stride(&Atom::Counter(depth)));
        let moves: Vec<_> = passes.chain([shift]).collect();
        (0..dimensions).all(|axis| {
            let query = |function| Atom::Query(Query(function, axis));
            let [ours, theirs] = [self, first]
                .map(|pattern| pattern.offset.stride(&query(WorkItemFunction::GlobalId)));
            let may_be_equal = match (ours.as_number(), theirs.as_number()) {
                (Some(ours), Some(theirs)) => ours == theirs && ours >= self.bytes,
                // A row's length may be a literal in one stage only, but is more than one element.
                (Some(literal), None) | (None, Some(literal)) => literal > self.bytes,
                (None, None) => true,
            };
            // Unless a number cancels the group's size, the group moves the index too.
            let by_group = self.offset.stride(&query(WorkItemFunction::GroupId));
            let has_size = |term: &Term| term.1.contains(&query(WorkItemFunction::LocalSize));
            may_be_equal
                && (by_group.0.is_empty() || !by_group.0.iter().all(has_size))
                && !moves.iter().any(|by| reaches_neighbour(by, &ours))
        })
    }
}

fn reaches_neighbour(by: &Sum, stride: &Sum) -> bool {
    let [Term(step, atoms)] = &*stride.0 else { return false };
    let mut distances = by.0.iter().filter(|term| term.1 == *atoms).map(|term| term.0);
    distances.any(|distance| {
        let steps = distance.checked_div(*step).map_or(0, i64::saturating_abs);
        (1..NEIGHBOURHOOD).contains(&steps)
    })
}
