//! What the reader finds out about a kernel, so that a fused one can call a copy of it.

use std::borrow::Cow;

use super::{Atom, Query, Sum, Term};
use crate::opencl_c::{Number, Scalar};

/// The reader owns its strings, and the macro's tables borrow theirs.
pub type Text = Cow<'static, str>;
/// The same for slices.
pub type List<T> = Cow<'static, [T]>;

/// A kernel that can be called from a fused one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Body {
    /// Its statements, preprocessed, with a blank after each token.
    pub text: Text,
    /// Its parameters.
    pub formals: List<Formal>,
    /// Its `__local` variables, which only the fused kernel itself may declare.
    pub locals: List<Declaration>,
    /// The calls that the text has parameters for.
    pub queries: List<Query>,
    /// Whether it calls a work-item function besides those, for instance in a helper.
    pub asks_elsewhere: bool,
    /// What it makes of its work-group.
    pub group_use: GroupUse,
    /// Without loops, a work-item is too short to be worth overlapping with others.
    pub has_loops: bool,
    /// Whether its program names a floating-point type.
    pub names_floats: bool,
    /// What it takes to build the text without its program, where that is possible.
    pub support: Option<Support>,
}

/// A [`Body`] in the macro's tables.
pub type StaticBody = Body;

/// How much a kernel depends on the shape of its work-group, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GroupUse {
    /// It never asks.
    None,
    /// It only adds up what any shape gives the same value, such as `group * size + local`.
    ForGlobalId,
    /// Another shape may give another result.
    Shape,
    /// It has `__local` memory or barriers.
    Cooperation,
}

/// The types, constants and functions of its program that a kernel needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Support {
    /// Their declarations, spelled as [`Body::text`] is.
    pub text: Text,
    /// The names that they declare, which other programs may have too.
    pub names: List<Text>,
}

/// A declaration, split at its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declaration {
    /// The type.
    pub before: Text,
    /// The name.
    pub name: Text,
    /// The rest of the declarator.
    pub after: Text,
}

/// A parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Formal {
    /// As the kernel spells it.
    pub declaration: Declaration,
    /// How the kernel uses it.
    pub role: ParameterUse,
}

/// How a kernel uses a parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ParameterUse {
    /// A `__global` pointer whose every use is known.
    Traced(Footprint),
    /// Any other `__global` pointer.
    Global,
    /// A built-in integer.
    Integer(Scalar),
    /// Anything else, with its size as an argument.
    Other(usize),
}

/// All that a work-item may touch through one pointer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Footprint {
    /// The type of every access.
    pub element: AccessType,
    /// No two are the same.
    pub accesses: List<MemoryAccess>,
    /// Whether it is one element, and the text lets a private variable take its place.
    pub fits_register: bool,
    /// Whether the text has a place after each store where the value can be sealed.
    pub can_seal: bool,
    /// Whether a work-item may load what it has stored.
    pub rereads: bool,
}

/// The type that memory is accessed as.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AccessType {
    /// A built-in type.
    Number(Number),
    /// A struct or an enum, by its name in the program.
    Named(Text),
}

/// A load or a store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemoryAccess {
    /// In bytes from the buffer's start. An index may wrap around, so the real offset can differ
    /// from this by a multiple of 2^32 times `unit`.
    pub offset: Sum,
    /// The greatest common divisor of the sizes by which indices were scaled.
    pub unit: i64,
    /// How much it touches.
    pub bytes: i64,
    /// What holds whenever it happens, from the outside in.
    pub guards: List<Guard>,
    /// Operands of `mul24` and `mad24`, which only multiply what fits into 24 bits.
    pub short_factors: List<Sum>,
}

/// A comparison. Each side has the value of its sum if that is from zero to [`Guard::LARGEST`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Guard {
    /// The left of `<`.
    pub lesser: Sum,
    /// The right.
    pub greater: Sum,
    /// Whether it is `<=`.
    pub or_equal: bool,
    /// If it is what ends a loop, the depth of that loop.
    pub ends_loop: Option<usize>,
}

impl Guard {
    /// The most that may have been subtracted from a side.
    pub(crate) const LARGEST_SUBTRAHEND: i64 = 0xffff;
    /// Up to here, no step on the way to a side's value can have overflowed an `int`.
    pub const LARGEST: i64 = i32::MAX as i64 - Self::LARGEST_SUBTRAHEND;
}

impl Body {
    /// What holds on two devices, if the kernel is the same on both.
    pub(crate) fn common_with(&self, other: Self) -> Option<Self> {
        let support = self.support.clone().filter(|_| self.support == other.support);
        let names_floats = self.names_floats || other.names_floats;
        let [ours, theirs] = [self.clone(), other].map(|body| Self {
            support: support.clone(),
            names_floats,
            ..body
        });
        (ours == theirs).then_some(ours)
    }
}

impl ParameterUse {
    pub(crate) fn footprint(&self) -> Option<&Footprint> {
        match self {
            Self::Traced(footprint) => Some(footprint),
            _ => None,
        }
    }
}

impl Footprint {
    /// Whether it is nothing but `p[get_global_id(0)]`.
    pub(crate) fn is_at_first_id(&self) -> bool {
        self.accesses.iter().all(|access| {
            let is_id =
                |term: &Term| term.0 == access.bytes && *term.1 == [Atom::Query(Query::FIRST_ID)];
            matches!(&*access.offset.0, [term] if is_id(term))
                && access.short_factors.is_empty()
                && access.unit == access.bytes
        })
    }
}
