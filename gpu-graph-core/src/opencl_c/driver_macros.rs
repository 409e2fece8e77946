//! The macros that a driver may have defined before the program starts.

use super::built_ins::{is_built_in_function, is_one_of};

const ON_EVERY_DRIVER: &str = "__OPENCL_VERSION__ __OPENCL_C_VERSION__ __FILE__ __LINE__ \
    CL_VERSION_1_0 CL_VERSION_1_1 CL_VERSION_1_2 FLT_MAX FLT_MIN FLT_EPSILON INT_MAX INT_MIN UINT_MAX";

const NAMES: &str = "NULL NAN INFINITY MAXFLOAT HUGE_VAL HUGE_VALF true false CHAR_BIT CHAR_MAX \
    CHAR_MIN SCHAR_MAX SCHAR_MIN UCHAR_MAX SHRT_MAX SHRT_MIN USHRT_MAX INT_MAX INT_MIN UINT_MAX \
    LONG_MAX LONG_MIN ULONG_MAX FP_ILOGB0 FP_ILOGBNAN ATOMIC_VAR_INIT ATOMIC_FLAG_INIT \
    MAX_WORK_DIM kernel_exec __kernel_exec __ENDIAN_LITTLE__ __IMAGE_SUPPORT__ \
    __EMBEDDED_PROFILE__ __FAST_RELAXED_MATH__ __clang__ __GNUC__ __SPIR__ __AMDGPU__ __NVPTX__ \
    __APPLE__ _WIN32 _WIN64 _LP64 IMG_RO_AQ IMG_WO_AQ IMG_RW_AQ";

const FLOAT_LIMITS: &str =
    "DIG MANT_DIG MAX_10_EXP MAX_EXP MIN_10_EXP MIN_EXP RADIX MAX MIN EPSILON";
const NUMBERS: &str = "E LOG2E LOG10E LN2 LN10 PI PI_2 PI_4 1_PI 2_PI 2_SQRTPI SQRT2 SQRT1_2";

/// Only drivers use these.
const FAMILIES: &str = "cl_ cles_ CLK_ CL_VERSION_ FP_FAST_ __opencl_c_ __has_";
/// Drivers use these, and so do programs.
const SHARED_FAMILIES: &str =
    "__ _CL_ CL_ FP_ FLT_ DBL_ HALF_ M_ POCL_ LLVM_ CLANG_ SPIR_ INTEL NV_ ALTERA_";
/// Headers that are shared with host code or with CUDA test for these.
const OTHER_LANGUAGES: &str = "__cplusplus __CUDACC__ __HIPCC__";

pub(super) fn is_on_every_driver(name: &str) -> bool {
    is_one_of(name, ON_EVERY_DRIVER)
}

/// Whether some driver is known to define it.
pub(super) fn is_on_some_driver(name: &str) -> bool {
    let is_about_floats = match name.split_once('_') {
        Some(("FLT" | "DBL" | "HALF", limit)) => is_one_of(limit, FLOAT_LIMITS),
        Some(("M", number)) => {
            is_one_of(number.trim_end_matches("_F").trim_end_matches("_H"), NUMBERS)
        }
        _ => false,
    };
    is_about_floats || is_one_of(name, NAMES) || is_in(name, FAMILIES) || is_built_in_function(name)
}

/// Whether to read the program both with and without it.
pub(super) fn may_be_on_a_driver(name: &str) -> bool {
    (is_in(name, SHARED_FAMILIES) && !is_one_of(name, OTHER_LANGUAGES)) || is_on_some_driver(name)
}

fn is_in(name: &str, families: &str) -> bool {
    families.split(' ').any(|prefix| name.starts_with(prefix))
}
