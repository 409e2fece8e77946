//! What may happen through a pointer.

/// Whether something is written, weakest first. Each case carries a token's position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Write {
    Never,
    Possible(usize),
    Seen(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Effect {
    pub write: Write,
    pub may_load: bool,
}

impl Effect {
    pub const NONE: Self = Self { write: Write::Never, may_load: false };
    pub const LOAD: Self = Self { write: Write::Never, may_load: true };

    /// The pointer goes out of sight.
    pub fn doubt(at: usize) -> Self {
        Self { write: Write::Possible(at), may_load: true }
    }

    /// A store that ignores what was there.
    pub fn store(at: usize) -> Self {
        Self { write: Write::Seen(at), may_load: false }
    }

    /// A load and a store, such as `+=`.
    pub fn update(at: usize) -> Self {
        Self { write: Write::Seen(at), may_load: true }
    }

    /// The same, where it is not certain to happen to this buffer.
    pub fn weakened(self) -> Self {
        match self.write {
            Write::Seen(at) => Self { write: Write::Possible(at), ..self },
            _ => self,
        }
    }

    /// Both effects. Of two writes of the same kind, the first is the one to report.
    pub fn and(self, other: Self) -> Self {
        let write = match (self.write, other.write) {
            (Write::Seen(_), _) | (Write::Possible(_), Write::Possible(_)) => self.write,
            (first, second) => first.max(second),
        };
        Self { write, may_load: self.may_load || other.may_load }
    }
}
