//! The types that have one of OpenCL's scalars as their element.

use gpu_graph_core::opencl_c::Scalar;

/// A scalar, a vector, or an array of either.
pub trait Numeric {
    /// The scalar, as a type.
    type Lane: bytemuck::Zeroable;
    const SCALAR: Scalar;
}

impl<T: Numeric, const N: usize> Numeric for [T; N] {
    type Lane = T::Lane;
    const SCALAR: Scalar = T::SCALAR;
}
