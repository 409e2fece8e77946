//! What tells [`Image`](crate::Image)s with as many sizes apart. These are only types.

/// One image of one to three dimensions.
#[derive(Debug)]
pub enum Single {}

/// An array of images, whose last size is the number of layers.
#[derive(Debug)]
pub enum Layered {}

/// A 1D image in a buffer. It may be far longer than any other, and takes no sampler.
#[derive(Debug)]
pub enum Buffered {}
