//! Integers as polynomials in what a launch decides.

use std::collections::BTreeMap;

use super::{List, Text};

/// An index that needs more is not worth following.
const MOST_TERMS: usize = 16;
const MOST_ATOMS: usize = 6;

/// One of OpenCL C's functions that tell a work-item about one axis of its launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the variants are OpenCL C's own names")]
pub enum WorkItemFunction {
    GlobalId,
    GlobalSize,
    GroupId,
    LocalId,
    LocalSize,
    NumGroups,
}

impl WorkItemFunction {
    const ALL: [(Self, &str); 6] = [
        (Self::GlobalId, "get_global_id"),
        (Self::GlobalSize, "get_global_size"),
        (Self::GroupId, "get_group_id"),
        (Self::LocalId, "get_local_id"),
        (Self::LocalSize, "get_local_size"),
        (Self::NumGroups, "get_num_groups"),
    ];

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    pub(crate) fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    pub(crate) fn tells_of_group(self) -> bool {
        !matches!(self, Self::GlobalId | Self::GlobalSize)
    }
}

/// A call such as `get_global_id(1)`, with its axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Query(pub WorkItemFunction, pub usize);

impl Query {
    pub(crate) const FIRST_ID: Self = Self(WorkItemFunction::GlobalId, 0);

    /// The parameter that stands for the call in a copy of a body.
    pub(crate) fn parameter(self) -> String {
        format!("gpu_graph_{}_{}", self.0.name().trim_start_matches("get_"), self.1)
    }
}

/// A number that the reader cannot know. None is negative.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Atom {
    /// Never a local id, which is written as the global id less the group's start.
    Query(Query),
    /// The kernel's argument at this position.
    Argument(usize),
    /// One of the graph's constants.
    Constant(Text),
    /// The passes that the loop at this depth has completed.
    Counter(usize),
}

impl Atom {
    /// Whether it can have several values in one launch.
    pub(crate) fn varies(&self) -> bool {
        use WorkItemFunction::{GlobalId, GroupId};
        matches!(self, Self::Counter(_) | Self::Query(Query(GlobalId | GroupId, _)))
    }
}

/// A number times some atoms, which are in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term(pub i64, pub List<Atom>);

/// Terms in the order of their atoms, so that equal polynomials are equal sums.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sum(pub List<Term>);

impl Sum {
    pub(crate) fn number(value: i64) -> Self {
        Self::of([(value, Vec::new())]).unwrap_or_default()
    }

    pub(crate) fn atom(atom: Atom) -> Self {
        Self(vec![Term(1, vec![atom].into())].into())
    }

    /// `None` if it outgrows the limits.
    pub(crate) fn of(terms: impl IntoIterator<Item = (i64, Vec<Atom>)>) -> Option<Self> {
        let mut factors = BTreeMap::<_, i64>::new();
        for (factor, mut atoms) in terms {
            merge_group_sizes(&mut atoms);
            atoms.sort_unstable();
            let total = factors.entry(atoms).or_default();
            *total = total.checked_add(factor)?;
        }
        factors.retain(|_, factor| *factor != 0);
        let fits = factors.len() <= MOST_TERMS && factors.keys().all(|all| all.len() <= MOST_ATOMS);
        let terms = factors.into_iter().map(|(atoms, factor)| Term(factor, atoms.into()));
        fits.then(|| Self(terms.collect()))
    }

    pub(crate) fn terms(&self) -> impl Iterator<Item = (i64, Vec<Atom>)> {
        self.0.iter().map(|Term(factor, atoms)| (*factor, atoms.to_vec()))
    }

    pub(crate) fn atoms(&self) -> impl Iterator<Item = &Atom> {
        self.0.iter().flat_map(|term| term.1.iter())
    }

    pub(crate) fn plus(&self, other: &Self) -> Option<Self> {
        Self::of(self.terms().chain(other.terms()))
    }

    pub(crate) fn minus(&self, other: &Self) -> Option<Self> {
        self.plus(&other.times(&Self::number(-1))?)
    }

    pub(crate) fn times(&self, other: &Self) -> Option<Self> {
        let pairs = self.0.iter().flat_map(|a| other.0.iter().map(move |b| (a, b)));
        let products = pairs.map(|(a, b)| Some((a.0.checked_mul(b.0)?, [&*a.1, &*b.1].concat())));
        Self::of(products.collect::<Option<Vec<_>>>()?)
    }

    pub(crate) fn as_number(&self) -> Option<i64> {
        match &*self.0 {
            [] => Some(0),
            [Term(value, atoms)] if atoms.is_empty() => Some(*value),
            _ => None,
        }
    }

    /// What it grows by with each step of `atom`.
    pub(crate) fn stride(&self, atom: &Atom) -> Self {
        let terms = self.terms().filter_map(|(factor, mut atoms)| {
            atoms.remove(atoms.iter().position(|other| other == atom)?);
            Some((factor, atoms))
        });
        Self::of(terms).unwrap_or_default()
    }

    /// Its value for the first work-item, before any loop has made a pass.
    pub(crate) fn base(&self) -> Self {
        Self(self.0.iter().filter(|term| !term.1.iter().any(Atom::varies)).cloned().collect())
    }

    pub(crate) fn has_counter(&self) -> bool {
        self.atoms().any(|atom| matches!(atom, Atom::Counter(_)))
    }

    pub(crate) fn is_linear(&self) -> bool {
        self.0.iter().all(|term| term.1.iter().filter(|atom| atom.varies()).count() <= 1)
    }
}

/// The number of groups times their size is the global size.
fn merge_group_sizes(atoms: &mut Vec<Atom>) {
    use WorkItemFunction::{GlobalSize, LocalSize, NumGroups};
    for axis in 0..3 {
        let find = |function| atoms.iter().position(|a| *a == Atom::Query(Query(function, axis)));
        if let (Some(count), Some(size)) = (find(NumGroups), find(LocalSize)) {
            atoms[count] = Atom::Query(Query(GlobalSize, axis));
            atoms.remove(size);
        }
    }
}
