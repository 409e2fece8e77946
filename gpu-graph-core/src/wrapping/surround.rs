//! The text that goes around a program, whatever its wrappers are.

use std::fmt::Write;

use crate::fusion::misreading_check;

/// Wrappers need these to mean what they do in OpenCL C.
pub(crate) const WORDS: &str = "void int unsigned const if for switch case break union typedef \
    struct uint ulong ulong4 uchar size_t __kernel __global __local __restrict __attribute__ \
    barrier get_work_dim get_global_id get_global_size get_local_id get_local_size get_group_id \
    get_num_groups";

/// It stands before all of the user's macros. Outside a wrapped body, `gpu_graph_wrapped` is the
/// constant here, so the compiler drops the other branch of a work-item macro at once.
const PLACE: &str = "\
typedef struct { ulong4 gpu_graph_id, gpu_graph_size, gpu_graph_local; } gpu_graph_place_t;
enum { gpu_graph_wrapped = 0 };
__constant gpu_graph_place_t gpu_graph_place = { (ulong4)(0), (ulong4)(1), (ulong4)(1) };
#if __OPENCL_C_VERSION__ >= 120
#define GPU_GRAPH_INLINE static inline __attribute__((always_inline))
#else
#define GPU_GRAPH_INLINE inline __attribute__((always_inline))
#endif
#define GPU_GRAPH_BODY(name, ...) \
GPU_GRAPH_INLINE void name(const int gpu_graph_wrapped, const gpu_graph_place_t gpu_graph_place, __VA_ARGS__)
#define GPU_GRAPH_OWN_ID (ulong4)(get_global_id(0), get_global_id(1), get_global_id(2), 0)
#define GPU_GRAPH_PICK(of, dimension, beyond) \
(size_t)((dimension) == 0 ? (of).s0 : (dimension) == 1 ? (of).s1 : (dimension) == 2 ? (of).s2 : beyond)
#define GPU_GRAPH_ASK(function, dimension) \
(gpu_graph_wrapped ? gpu_graph_##function(gpu_graph_place, dimension) : function(dimension))
";

/// A work-item function, and its answer for the dimension `d` of the place `p`.
pub(super) type Answer = (&'static str, &'static str);

pub(super) const GLOBAL_SIZE: Answer =
    ("get_global_size", "GPU_GRAPH_PICK(p.gpu_graph_size, d, 1)");
pub(super) const GLOBAL_ID: Answer = ("get_global_id", "GPU_GRAPH_PICK(p.gpu_graph_id, d, 0)");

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
