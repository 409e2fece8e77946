//! Rust types for OpenCL's vectors, pixels and samplers.
//!
//! Scalars are Rust's own (`uint` is `u32`), and `half` is [`f16`](struct@f16).

mod arrangement;
mod numeric;
mod pixel;
mod sampler;
mod vector;

pub use arrangement::{Buffered, Layered, Single};
pub use half::f16;
pub(crate) use numeric::Numeric;
pub(crate) use pixel::{ChannelType, Format};
pub use pixel::{Pixel, Snorm8, Snorm16, Unorm8, Unorm16};
pub use sampler::{Addressing, Filter, Sampler};
pub use vector::*;
