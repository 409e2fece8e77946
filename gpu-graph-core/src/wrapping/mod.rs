//! Writes kernels that call the user's, and know more about the launch than it does.
//!
//! The user's text is never edited. A macro of the kernel's name, put in front of the program,
//! turns its definition into that of an inline function with a hidden parameter, its *place*, and
//! puts *wrappers* beside it. Where a wrapper runs it for other work-items than its own, macros make
//! the work-item functions answer from that place. So the driver's own preprocessor still decides
//! what the body means, and a kernel that gets no wrapper costs no build time.
//!
//! - [`guarded`] is what `new` builds: each kernel behind a guard, with `restrict` pointers;
//! - [`specialised`] knows some integers, and may do several items in one work-item;
//! - [`resident()`] is one work-group that runs a whole tape of small launches;
//! - [`Shifted`] moves pointers to where views start.

mod entries;
mod fused;
mod handover;
mod resident;
mod shifted;
mod surround;

pub use entries::{Entry, Specialisation, guarded, guarded_name, specialised};
pub use handover::Fence;
pub use resident::{Part, RESIDENT, Resident, StepLayout, TapeLayout, resident};
pub use shifted::Shifted;
pub use surround::Surround;
pub(crate) use surround::WORDS;

use crate::fusion::{List, Text};
use crate::opencl_c::Scalar;

/// What the reader has proved about a kernel that can be wrapped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outline {
    /// In order. There is at least one.
    pub parameters: List<SplitParameter>,
    /// What it and the functions that it calls do.
    pub conduct: Conduct,
    /// How far a compiler is free in its floating-point results.
    pub rounding: Rounding,
}

/// A parameter's declaration, with macros expanded, split at its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SplitParameter {
    /// Its type.
    pub before: Text,
    /// The rest of its declarator.
    pub after: Text,
    /// What a wrapper may do with it.
    pub role: Role,
}

/// What a wrapper may do with a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A `__global` pointer that may be `restrict`, if the call passes no written buffer twice.
    RestrictedBuffer,
    /// Any other `__global` pointer.
    Buffer,
    /// A `__local` pointer.
    Local,
    /// It may become a constant.
    Integer(Scalar),
    /// Other plain data.
    Value,
    /// An image, a sampler or a `__constant` pointer, which can only be handed on.
    Opaque,
}

/// What a kernel does, with all the functions that it calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Conduct {
    /// How much its work-group matters to it.
    pub sight: Sight,
    /// Whether its own body calls `get_global_size`.
    pub asks_size: bool,
    /// Whether it asks for something that a required size of group would let a compiler know.
    pub asks_group_size: bool,
    /// Whether another function calls a work-item function. That one has no place to answer from.
    pub helpers_ask_place: bool,
    /// Whether it asks for more than its local id or size, which are the same in every group.
    pub helpers_ask_beyond_group: bool,
    /// Whether only some work-items of a group may come to a barrier.
    pub may_skip_a_barrier: bool,
    /// Whether it has atomics, fences, barriers or `volatile`.
    pub synchronises: bool,
    /// Whether it has atomics or `volatile`.
    pub has_atomics: bool,
    /// Without loops, the work of one item is bounded.
    pub has_loops: bool,
    /// Of one work-item's arrays and structs.
    pub private_bytes: usize,
}

/// How much a kernel's work-group matters to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sight {
    /// Any group shape gives the same result.
    #[default]
    Blind,
    /// It can tell the shape of its launch, but each work-item works alone.
    Shape,
    /// It has barriers or `__local` memory.
    Cooperation,
}

/// Where two builds of one kernel may give different bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rounding {
    /// Options or pragmas let the compiler rearrange its arithmetic.
    pub is_relaxed: bool,
    /// It multiplies floats at all.
    pub multiplies: bool,
    /// A product meets a sum that is not in its own expression. Some compilers make one instruction
    /// of the two if they happen to see both.
    pub contracts: bool,
    /// It calls a function such as `sin`, whose vector and scalar versions may differ.
    pub approximates: bool,
    /// With its integers known, the compiler may work out a product, a quotient or such a function
    /// itself, and round it otherwise than the device would.
    pub folds: bool,
    /// The same with `restrict`, since it loads such an operand that it has stored.
    pub forwards: bool,
}

impl Outline {
    /// Whether a call with distinct buffers has `restrict` on all of them from its first launch on.
    pub fn restricts_all(&self) -> bool {
        self.conduct.sight == Sight::Blind
            && self.parameters.iter().all(|it| it.role != Role::Buffer)
    }
}

impl Conduct {
    /// That of code that has both.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self {
            sight: self.sight.max(other.sight),
            asks_size: self.asks_size || other.asks_size,
            asks_group_size: self.asks_group_size || other.asks_group_size,
            helpers_ask_place: self.helpers_ask_place || other.helpers_ask_place,
            helpers_ask_beyond_group: self.helpers_ask_beyond_group
                || other.helpers_ask_beyond_group,
            may_skip_a_barrier: self.may_skip_a_barrier || other.may_skip_a_barrier,
            synchronises: self.synchronises || other.synchronises,
            has_atomics: self.has_atomics || other.has_atomics,
            has_loops: self.has_loops || other.has_loops,
            private_bytes: self.private_bytes.saturating_add(other.private_bytes),
        }
    }

    /// Whether one group may wait for another. All must then fit the device at once, which they may
    /// not in another build.
    pub fn may_wait_for_a_group(self) -> bool {
        self.has_atomics && self.has_loops
    }

    /// Whether one work-item may do the work of several, one after the other. One that waits for
    /// another in a loop would then wait for ever.
    pub fn may_take_turns(self) -> bool {
        let may_wait = self.synchronises && self.has_loops && self.sight != Sight::Cooperation;
        !self.helpers_ask_place && !may_wait
    }
}

impl Rounding {
    /// For a kernel that nothing is known about.
    pub const OPEN: Self = Self {
        is_relaxed: true,
        multiplies: true,
        contracts: true,
        approximates: true,
        folds: true,
        forwards: true,
    };

    /// What holds for code that has both.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self {
            is_relaxed: self.is_relaxed || other.is_relaxed,
            multiplies: self.multiplies || other.multiplies,
            contracts: self.contracts || other.contracts,
            approximates: self.approximates || other.approximates,
            folds: self.folds || other.folds,
            forwards: self.forwards || other.forwards,
        }
    }
}

impl SplitParameter {
    fn declare(&self, name: &str) -> String {
        format!("{} {name} {}", self.before, self.after)
    }
}
