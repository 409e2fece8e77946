//! Keeps a compiler from merging one stage's floating-point arithmetic with another's.
//!
//! A compiler that sees one stage store a product and the next add to it may contract the two into
//! one instruction, which rounds once instead of twice. So a fused kernel takes an argument that is
//! always zero, which the compiler cannot know, and hides behind it whatever passes between stages:
//!
//! | What | How |
//! |---|---|
//! | A register | It is *sealed* before each stage: its bits go through an `xor` with zero |
//! | Memory that a stage stores and does not load again | The value is sealed after the store |
//! | Any other memory | The next stage's pointer is moved by zero, so that it really loads |
//!
//! Nothing is sealed between a stage's own store and its own load, since the stage must round just
//! as it does in a kernel of its own.

use super::{FusionStep, Operand, ParameterUse};
use crate::opencl_c::{Number, Scalar};

/// The name of the argument, in the fused kernel and in each copy.
pub(super) const ZERO: &str = "gpu_graph_zero";
pub(super) const SEPARATOR: &str = "GPU_GRAPH_SEPARATE";

/// A zero that the compiler cannot tell to be equal to those with other numbers.
pub(super) fn distinct_zero(number: usize) -> String {
    format!("{ZERO} * {}u", number + 1)
}

/// Defines a macro to put before the call of each stage, with the stage's number.
///
/// Intel's compiler for CPUs turns `(x + a) * b` into `x * b + a * b` where another expression in
/// the same basic block has `a * b` too. So there each stage gets a block of its own, behind a
/// condition that always holds. On a GPU, that would keep stores alive that a later stage replaces.
pub(super) fn define_separator() -> String {
    format!(
        "#undef {SEPARATOR}\n#ifdef cl_intel_vec_len_hint\n#define {SEPARATOR}(n) if ({ZERO} != n)\n\
         #else\n#define {SEPARATOR}(n)\n#endif\n"
    )
}

/// An assignment that leaves `place` as it is.
pub(super) fn seal(place: &str, ty: Number, zero: &str) -> String {
    let scalar = match ty.scalar.size() {
        1 => Scalar::Uchar,
        2 => Scalar::Ushort,
        4 => Scalar::Uint,
        _ => Scalar::Ulong,
    };
    let (bits, lane) = (Number { scalar, ..ty }, scalar.name());
    format!("{place} = as_{ty}(({bits})(as_{bits}({place}) ^ ({lane})({zero})))")
}

/// Whether a stage may load what it stored, with a store to another buffer in between.
///
/// In a kernel of its own with no `restrict`, the two might overlap, so the load is real and the
/// value rounded. The fused kernel must not know better: those buffers get no register and no
/// `restrict`.
pub(super) fn must_stay_in_memory(step: &FusionStep, buffer: usize) -> bool {
    let written = || {
        step.bindings().filter_map(|(operand, formal)| match operand {
            Operand::Buffer { id, writes: true, .. } => Some((id, &formal.role)),
            _ => None,
        })
    };
    let rereads = |role: &ParameterUse| role.footprint().is_none_or(|footprint| footprint.rereads);
    let is_restricted_apart = step.launch().is_some_and(|launch| launch.is_restricted);
    let is_entangled =
        !is_restricted_apart && written().count() > 1 && written().any(|(_, role)| rereads(role));
    let is_affected = is_entangled && written().any(|(id, _)| id == buffer);
    step.body().is_some_and(|body| body.names_floats)
        && (is_affected || (is_passed_twice(step, buffer) && written().any(|(id, _)| id == buffer)))
}

pub(super) fn is_passed_twice(step: &FusionStep, buffer: usize) -> bool {
    let is_it = |operand: &&Operand| matches!(operand, Operand::Buffer { id, .. } if *id == buffer);
    step.arguments().iter().filter(is_it).count() > 1
}
