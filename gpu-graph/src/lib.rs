//! OpenCL pipelines as graphs.

mod context;
mod dag;
mod driver;
mod error;
mod event;
mod execution;
mod fusion;
#[doc(hidden)]
mod graph;
mod kernel;
mod memory;
mod profile;
mod run;
mod stats;
mod step;
mod stream;
mod sync;
pub mod types;

pub use context::Context;
pub use dag::Dag;
pub use driver::{DeviceInfo, DeviceKind};
pub use error::{Error, ErrorKind, Result};
pub use event::{Event, Trigger};
pub use gpu_graph_macros::gpu_graph;
pub use memory::{Buffer, HostBuffer, Image, Image2d, Image3d};
pub use profile::{Profile, ProfileSummary, Profiling, Sample, Spread, StageProfile};
pub use run::Run;
pub use stats::Stats;
pub use stream::{CapturedGraph, Priority, Stream};

#[doc(hidden)]
pub mod __private {
    pub use crate::graph::*;
}
