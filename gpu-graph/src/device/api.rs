//! Which driver runs the kernels.

use std::fmt;

/// The driver through which a context runs its kernels. They are OpenCL C either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Api {
    /// Any OpenCL device.
    #[default]
    OpenCl,
    /// An NVIDIA GPU, with the cargo feature `cuda`. Work that repeats runs as CUDA Graphs. It has no
    /// images, no `raw` stages and none of OpenCL's handles.
    Cuda,
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OpenCl => "OpenCL",
            Self::Cuda => "CUDA",
        })
    }
}
