//! How a kernel reads an image.

/// The argument for a `sampler_t` parameter.
///
/// ```
/// use gpu_graph::types::{Addressing, Filter, Sampler};
///
/// const SMOOTH: Sampler = Sampler::pixels(Filter::Linear, Addressing::ClampToEdge);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sampler {
    pub(crate) normalized: bool,
    pub(crate) filter: Filter,
    pub(crate) addressing: Addressing,
}

impl Sampler {
    /// Takes coordinates in pixels. OpenCL can only clamp those, so a launch with
    /// [`Addressing::Repeat`] or [`Addressing::Mirror`] is an error.
    pub const fn pixels(filter: Filter, addressing: Addressing) -> Self {
        Self { normalized: false, filter, addressing }
    }

    /// Takes coordinates from 0 to 1.
    pub const fn normalized(filter: Filter, addressing: Addressing) -> Self {
        Self { normalized: true, filter, addressing }
    }
}

/// What a [`Sampler`] gives between pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Filter {
    /// The nearest pixel.
    Nearest,
    /// A blend of the pixels around the point.
    Linear,
}

/// What a [`Sampler`] gives outside the image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Addressing {
    /// The nearest pixel of the edge.
    ClampToEdge,
    /// Zero.
    ClampToBorder,
    /// The image again.
    Repeat,
    /// The image again, flipped each time.
    Mirror,
}
