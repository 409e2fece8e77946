//! The functions of OpenCL C.

use super::types::Number;

#[rustfmt::skip]
const FUNCTIONS: &[&str] = &[
    // Work-items.
    "get_work_dim", "get_global_size", "get_global_id", "get_local_size", "get_local_id",
    "get_enqueued_local_size", "get_num_groups", "get_group_id", "get_global_offset",
    "get_global_linear_id", "get_local_linear_id", "get_sub_group_size", "get_max_sub_group_size",
    "get_num_sub_groups", "get_enqueued_num_sub_groups", "get_sub_group_id",
    "get_sub_group_local_id",
    // Mathematics.
    "acos", "acosh", "acospi", "asin", "asinh", "asinpi", "atan", "atan2", "atanh", "atanpi",
    "atan2pi", "cbrt", "ceil", "copysign", "cos", "cosh", "cospi", "erfc", "erf", "exp", "exp2",
    "exp10", "expm1", "fabs", "fdim", "floor", "fma", "fmax", "fmin", "fmod", "fract", "frexp",
    "hypot", "ilogb", "ldexp", "lgamma", "lgamma_r", "log", "log2", "log10", "log1p", "logb", "mad",
    "maxmag", "minmag", "modf", "nan", "nextafter", "pow", "pown", "powr", "remainder", "remquo",
    "rint", "rootn", "round", "rsqrt", "sin", "sincos", "sinh", "sinpi", "sqrt", "tan", "tanh",
    "tanpi", "tgamma", "trunc",
    // Integers.
    "abs", "abs_diff", "add_sat", "hadd", "rhadd", "clamp", "clz", "ctz", "mad_hi", "mad_sat", "max",
    "min", "mul_hi", "rotate", "sub_sat", "upsample", "popcount", "mad24", "mul24",
    "bitfield_insert", "bitfield_extract_signed", "bitfield_extract_unsigned", "bit_reverse",
    // Common and geometric functions.
    "degrees", "mix", "radians", "step", "smoothstep", "sign", "cross", "dot", "distance", "length",
    "normalize", "fast_distance", "fast_length", "fast_normalize", "shuffle", "shuffle2",
    // Relations.
    "isequal", "isnotequal", "isgreater", "isgreaterequal", "isless", "islessequal",
    "islessgreater", "isfinite", "isinf", "isnan", "isnormal", "isordered", "isunordered",
    "signbit", "any", "all", "bitselect", "select",
    // Memory, and working as a group.
    "barrier", "mem_fence", "read_mem_fence", "write_mem_fence", "get_fence", "to_global",
    "to_local", "to_private", "async_work_group_copy", "async_work_group_strided_copy",
    "wait_group_events", "prefetch", "printf", "read_pipe", "write_pipe", "enqueue_kernel",
];

const FAST: &str = "cos divide exp exp2 exp10 log log2 log10 powr recip rsqrt sin sqrt tan";
const ATOMIC: &str = "add sub xchg inc dec cmpxchg min max and or xor init store load exchange \
    compare_exchange_strong compare_exchange_weak fetch_add fetch_sub fetch_or fetch_xor fetch_and \
    fetch_min fetch_max flag_test_and_set flag_clear work_item_fence";
const COLLECTIVE: &str = "barrier all any broadcast reduce_add reduce_min reduce_max \
    scan_exclusive_add scan_exclusive_min scan_exclusive_max \
    scan_inclusive_add scan_inclusive_min scan_inclusive_max";
const IMAGE_QUERIES: &str =
    "width height depth dim array_size channel_data_type channel_order num_samples num_mip_levels";

/// Whether OpenCL C has a function of this name. Some drivers rename these with macros, and so
/// rename a kernel of the same name too.
pub fn is_built_in_function(name: &str) -> bool {
    let Some((family, rest)) = name.split_once('_') else {
        return FUNCTIONS.contains(&name) || is_vector_access(name);
    };
    let is_in_family = match family {
        "native" | "half" => is_one_of(rest, FAST),
        "atomic" | "atom" => is_one_of(rest.trim_end_matches("_explicit"), ATOMIC),
        "work" | "sub" => rest.strip_prefix("group_").is_some_and(|op| is_one_of(op, COLLECTIVE)),
        "get" => rest.strip_prefix("image_").is_some_and(|what| is_one_of(what, IMAGE_QUERIES)),
        "read" | "write" => is_one_of(rest, "imagef imagei imageui imageh"),
        "convert" => Number::named(without_rounding(rest).trim_end_matches("_sat")).is_some(),
        "as" => {
            Number::named(rest).is_some() || is_one_of(rest, "size_t ptrdiff_t intptr_t uintptr_t")
        }
        _ => is_vector_access(name),
    };
    is_in_family || FUNCTIONS.contains(&name)
}

fn is_vector_access(name: &str) -> bool {
    let name = without_rounding(name);
    let stem = name.trim_end_matches(|character: char| character.is_ascii_digit());
    is_one_of(stem, "vload vstore vload_half vstore_half vloada_half vstorea_half")
        && matches!(&name[stem.len()..], "" | "2" | "3" | "4" | "8" | "16")
}

fn without_rounding(name: &str) -> &str {
    ["_rte", "_rtz", "_rtp", "_rtn"].iter().find_map(|mode| name.strip_suffix(mode)).unwrap_or(name)
}

/// `list` has a blank between its words.
pub(super) fn is_one_of(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}
