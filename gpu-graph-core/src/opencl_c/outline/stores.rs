//! What has been stored where, so that a load knows how its value may have come about.

use std::collections::{HashMap, HashSet};

use super::arithmetic::{History, Known, TypedValue};
use crate::opencl_c::types::Type;

/// Where a value can be kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Holder {
    /// By function and variable.
    Variable(usize, usize),
    /// What a parameter of the kernel points to.
    Buffer(usize),
    /// All `__local` memory. No build adds `restrict` to it, and no `__global` pointer reaches it.
    Local,
    /// Wherever another pointer points.
    Anywhere,
    Result(usize),
}

/// What is remembered of a stored value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Stored {
    history: History,
    is_zero_if_known: bool,
}

/// No store hides an earlier one, so a load may give whatever was stored before it.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Stores {
    /// Each with the first position from which a load may give it.
    all: HashMap<Holder, HashMap<Stored, usize>>,
    /// The variables that a pointer may reach.
    exposed: HashSet<Holder>,
}

impl Stores {
    pub fn expose(&mut self, holder: Option<Holder>) {
        self.exposed.extend(holder);
    }

    pub fn has_any_to(&self, holder: Holder) -> bool {
        self.all.contains_key(&holder)
    }

    pub fn store(&mut self, holder: Holder, from: usize, value: &TypedValue) {
        let history = value.history;
        let known = match (history.known, holder) {
            (Known::Never, _) => Known::Never,
            (_, Holder::Buffer(_) | Holder::Anywhere) => Known::WithRestrict,
            (known, _) => known.max(Known::WithIntegers),
        };
        let stored = Stored {
            history: History { known, ..history },
            is_zero_if_known: value.is_zero_if_known || known == Known::Never,
        };
        let first = self.all.entry(holder).or_default().entry(stored).or_insert(from);
        *first = from.min(*first);
    }

    /// For a load that may follow all up to a position.
    pub fn load<'a>(&self, holder: Holder, ty: Type<'a>, until: usize) -> TypedValue<'a> {
        let is_reachable = |holder: &Holder| {
            matches!(holder, Holder::Buffer(_) | Holder::Local | Holder::Anywhere)
                || self.exposed.contains(holder)
        };
        let sources: Vec<_> = match holder {
            Holder::Anywhere => self.all.keys().copied().filter(is_reachable).collect(),
            _ if is_reachable(&holder) => vec![holder, Holder::Anywhere],
            _ => vec![holder],
        };
        let stored = sources.iter().filter_map(|source| self.all.get(source)).flatten();
        let mut earlier = stored.filter(|(_, from)| **from <= until).map(|(stored, _)| stored);
        let history = earlier.clone().fold(History::default(), |all, it| all.or(it.history));
        TypedValue::loaded(ty, history, earlier.all(|it| it.is_zero_if_known))
    }
}
