//! The text that goes around a program, whatever its wrappers are.

use std::fmt::Write;

use crate::fusion::misreading_check;

/// Wrappers need these to mean what they do in OpenCL C. For all else they have names of their own.
pub(crate) const WORDS: &str = "void if for switch case break union typedef struct __kernel __global \
    __local __restrict__ __attribute__ barrier get_work_dim get_global_id get_global_size \
    get_local_id get_local_size get_group_id get_num_groups";

/// It stands before all of the user's macros. Outside a wrapped body, `gpu_graph_wrapped` is the
/// constant here, so the compiler drops the other branch of a work-item macro at once.
const PLACE: &str = "\
typedef struct { ulong4 id, size, group; } gpu_graph_place_t;
typedef char gpu_graph_char; typedef short gpu_graph_short; typedef int gpu_graph_int; typedef long gpu_graph_long;
typedef uchar gpu_graph_uchar; typedef ushort gpu_graph_ushort; typedef uint gpu_graph_uint; typedef ulong gpu_graph_ulong;
typedef ulong4 gpu_graph_ulong4;
enum { gpu_graph_wrapped = 0 };
__constant gpu_graph_place_t gpu_graph_place = { (ulong4)(0), (ulong4)(1), (ulong4)(1) };
#if __OPENCL_C_VERSION__ >= 120
#define GPU_GRAPH_INLINE static __inline__ __attribute__((__always_inline__))
#else
#define GPU_GRAPH_INLINE __inline__ __attribute__((__always_inline__))
#endif
#define GPU_GRAPH_BODY(name, ...) \
GPU_GRAPH_INLINE void name(gpu_graph_int gpu_graph_wrapped, gpu_graph_place_t gpu_graph_place, __VA_ARGS__)
#define GPU_GRAPH_PICK(of, dimension, beyond) \
(size_t)((dimension) == 0 ? (of).s0 : (dimension) == 1 ? (of).s1 : (dimension) == 2 ? (of).s2 : beyond)
#define GPU_GRAPH_ASK(function, dimension) \
(gpu_graph_wrapped ? gpu_graph_##function(gpu_graph_place, dimension) : function(dimension))
GPU_GRAPH_INLINE gpu_graph_place_t gpu_graph_own_place(ulong4 size) {
  gpu_graph_place_t p = { (ulong4)(get_global_id(0), get_global_id(1), get_global_id(2), 0), size, size };
  return p;
}
GPU_GRAPH_INLINE int gpu_graph_is_inside(gpu_graph_place_t p, uint dimensions) {
  return p.id.s0 - get_global_offset(0) < p.size.s0 && (dimensions < 2 || p.id.s1 - get_global_offset(1) < p.size.s1)
    && (dimensions < 3 || p.id.s2 - get_global_offset(2) < p.size.s2);
}
GPU_GRAPH_INLINE gpu_graph_place_t gpu_graph_next_place(gpu_graph_place_t p, uint dimensions) {
  if (dimensions == 1) p.id.s0 += get_global_size(0);
  if (dimensions == 2) p.id.s1 += get_global_size(1);
  if (dimensions == 3) p.id.s2 += get_global_size(2);
  return p;
}
";

/// A work-item function, and its answer for the dimension `d` of the place `p`.
pub(super) type Answer = (&'static str, &'static str);

pub(super) const GLOBAL_SIZE: Answer = ("get_global_size", "GPU_GRAPH_PICK(p.size, d, 1)");
pub(super) const GLOBAL_ID: Answer = ("get_global_id", "GPU_GRAPH_PICK(p.id, d, 0)");

/// What to put before a program, and after it.
#[derive(Clone, Debug, Default)]
pub struct Surround {
    /// Macros and types.
    pub before: String,
    /// Checks, and kernels that call several of the program's.
    pub after: String,
}

impl Surround {
    /// The proofs are void if the driver did not preprocess the program as the reader did.
    pub(super) fn of(before: String) -> Self {
        Self { before, after: misreading_check() }
    }

    /// With generated kernels right after the program, as if they were its own.
    #[must_use]
    pub fn with_kernels(self, kernels: &str) -> Self {
        Self { after: format!("{kernels}{}", self.after), ..self }
    }

    /// With these work-item functions answering from a body's place.
    pub(super) fn answering(answers: &[Answer]) -> Self {
        let mut text = String::from(PLACE);
        for (function, answer) in answers {
            _ = writeln!(
                text,
                "GPU_GRAPH_INLINE size_t gpu_graph_{function}(gpu_graph_place_t p, uint d) \
                 {{ return {answer}; }}\n\
                 #define {function}(dimension) GPU_GRAPH_ASK({function}, dimension)"
            );
        }
        Self::of(text)
    }

    /// Makes a kernel a function, and puts `beside` where it stood. The words in front of its name
    /// go to a prototype that nothing defines.
    pub(super) fn demote(&mut self, kernel: &str, beside: &str) {
        let body = format!("GPU_GRAPH_BODY({}, __VA_ARGS__)", body_name(kernel));
        let beside = if beside.is_empty() { String::new() } else { format!("{body}; {beside}") };
        _ = writeln!(
            self.before,
            "#define {kernel}(...) gpu_graph_absent_{kernel}(void); {beside} {body}"
        );
    }

    /// Leaves those of the blank-separated `kernels` out of the build that are not `wanted`.
    pub(super) fn drop_others(&mut self, kernels: &str, wanted: impl Fn(&str) -> bool) {
        kernels
            .split_whitespace()
            .filter(|name| !wanted(name))
            .for_each(|name| self.demote(name, ""));
    }
}

pub(super) fn body_name(kernel: &str) -> String {
    format!("gpu_graph_body_{kernel}")
}
