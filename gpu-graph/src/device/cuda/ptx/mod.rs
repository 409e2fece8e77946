//! Turns the PTX of NVIDIA's OpenCL compiler into PTX that CUDA's driver runs. It needs no driver.

mod early;
mod parameters;
mod range;
mod syntax;
#[cfg(test)]
mod tests;
mod translate;

pub use parameters::PtxParameter;
pub use range::Range;
pub use translate::{EntryPoint, Translation, translate};
