//! OpenCL pipelines as graphs, checked against your kernels at compile time.
//!
//! [`gpu_graph!`] declares a graph, a [`Context`] is the device that runs it, and a [`Run`] is one
//! launch. Data stays on the device in a [`Buffer`] or an [`Image`]. [`Event`]s and [`Stream`]s add
//! order that data does not show, and a [`Profile`] says where the time went.
//!
//! The [`manual`] has the rest. Start with its [tutorial](manual::tutorial).

#![warn(clippy::missing_errors_doc, clippy::missing_panics_doc, clippy::missing_safety_doc)]

// In layers: a module only imports those that stand before it. `tests/layers.rs` checks that.
mod error;
mod index;
mod stats;
mod sync;
pub mod types;

mod device;
mod points;

mod build;
mod memory;

mod tune;

mod compile;

mod profile;

mod dag;
mod schedule;

mod event;

mod run;
mod runtime;

mod region;

mod command;

mod buffer;
mod capture;

#[doc(hidden)]
mod record;
mod stream;

mod program;

mod context;

#[doc(hidden)]
mod graph;
#[cfg(feature = "__mock")]
#[doc(hidden)]
mod simulation;

mod declared_graph;

pub use buffer::{
    Buffer, BufferSlice, BufferSliceMut, Image, Image1d, Image1dArray, Image1dBuffer, Image2d,
    Image2dArray, Image3d,
};
#[doc(no_inline)]
pub use bytemuck::{Pod, Zeroable};
pub use compile::KernelLimits;
pub use context::{Context, ContextBuilder};
pub use dag::Dag;
pub use declared_graph::DeclaredGraph;
pub use device::{Api, DeviceInfo, DeviceKind, Priority};
pub use error::{Error, ErrorKind, Result};
pub use event::{Event, EventFuture, Trigger};
/// Lets a graph borrow a struct of buffers, as `m: &Model` or `m: &mut Model`.
///
/// A field is a [`Buffer`], an [`Image`], another such struct, a value that is `Clone + Send + Sync`,
/// or a `Vec`, an array or an `Option` of those. The graph sees the fields, and none of the methods.
///
/// ```
/// use gpu_graph::{Buffer, Buffers, Context, gpu_graph};
///
/// #[derive(Buffers)]
/// struct Model {
///     layers: Vec<Buffer<f32>>,
///     gain: f32,
/// }
///
/// gpu_graph! {
///     graph Apply(m: &Model, x: &mut Buffer<f32>) {
///         unsafe kernels inline "
///             kernel void add(global const float *w, float gain, global float *x) {
///                 x[get_global_id(0)] += gain * w[get_global_id(0)];
///             }";
///
///         for l in 0..m.layers.len() {
///             require m.layers[l].len() == x.len();
///             add[x.len()](m.layers[l], m.gain, x);
///         }
///     }
/// }
///
/// let ctx = Context::open()?;
/// let layers = vec![ctx.upload(&[1.0, 2.0])?, ctx.upload(&[3.0, 4.0])?];
/// let mut x = ctx.zeros(2)?;
/// Apply::new(&ctx)?.run(&Model { layers, gain: 0.5 }, &mut x)?;
/// assert_eq!(x.to_vec()?, [2.0, 3.0]);
/// # Ok::<(), gpu_graph::Error>(())
/// ```
pub use gpu_graph_macros::Buffers;
/// Declares graphs: stages from top to bottom, with the OpenCL C that they call.
///
/// A graph computes what running its stages one at a time would compute. The macro reads the
/// kernels, checks each call, and works out from their reads and writes what may overlap.
///
/// ```
/// use gpu_graph::{Context, gpu_graph};
///
/// gpu_graph! {
///     graph Scale(x: &[f32], factor: f32) -> (y: [f32; x.len()]) {
///         unsafe kernels inline "
///             kernel void scale(global const float *x, float factor, global float *y) {
///                 y[get_global_id(0)] = factor * x[get_global_id(0)];
///             }";
///
///         scale[x.len()](x, factor, y);
///     }
/// }
///
/// let graph = Scale::new(&Context::open()?)?;
/// assert_eq!(graph.run(&[1.0, 2.0], 0.5)?.y, [0.5, 1.0]);
/// # Ok::<(), gpu_graph::Error>(())
/// ```
///
/// # What it generates
///
/// Each graph becomes a type that is `Clone`, `Send` and `Sync`, and another, here `ScaleOutput`,
/// that has a field for each result. Rustdoc shows both among your own items.
///
/// | Method | What it does |
/// |---|---|
/// | `new(&ctx, constants..)` | Builds the kernels for a device |
/// | `run(arguments..)` | Launches the graph, and waits for its output |
/// | `launch(arguments..)` | Returns a [`Run`] at once |
/// | `on(&stream)` | The same graph, launching on a [`Stream`] |
/// | `profiled()` | The same graph, with outputs whose `profile()` is a [`Profile`] |
/// | `dag()` | Its stages and their dependencies, as a [`Dag`]; it needs no device |
/// | `explain()`, `kernel(name)`, `profiled_launches()` | Those of [`DeclaredGraph`], to which it derefs |
///
/// # Statements
///
/// | Statement | Meaning |
/// |---|---|
/// | `unsafe kernels "a.cl" options "-D N=4";` | A program, and the promise that it stays in bounds |
/// | `unsafe kernels runtime SOURCE declares "..";` | A program that `new` is given as `const SOURCE: &str;`, and its prototypes |
/// | `const B: u32 = 16;` | A constant of both Rust and the kernels |
/// | `require x.len() >= n;` | A precondition |
/// | `let t: [f32; n];` | Scratch on the device |
/// | `stage s = k[gx, gy; 16, 16](args) after a;` | A kernel; the label, local sizes and `after` are optional |
/// | `fill(x, 0);` `copy(from, to);` `swap(a, b);` | Built-in stages |
/// | `let v = host(&x, &mut y) { .. };` | Rust code, with slices; the value is optional |
/// | `Other(n, &x, &mut y);` | Another graph |
/// | `let`, `for`, `while`, `loop`, `if`, `match` | As in Rust |
///
/// The manual has the [full reference](crate::manual::language).
pub use gpu_graph_macros::gpu_graph;
pub use memory::HostBuffer;
pub use profile::{Profile, ProfileSummary, Profiling, Sample, Spread, StageProfile};
pub use program::{Argument, Call, Kernel, Program};
pub use run::Run;
pub use stats::Stats;
pub use stream::{CapturedGraph, Stream};

// Its examples are tested from `docs/doctests.rs`, beside the kernels that they use.
#[cfg(all(doc, not(doctest)))]
gpu_graph_macros::manual!();

#[doc(hidden)]
pub mod __private {
    pub use crate::context::{finish_builds, try_everything};
    pub use crate::device::Api;
    pub use crate::graph::Graph;
    pub use crate::record::*;
    #[cfg(feature = "__mock")]
    pub use crate::{
        device::mock::{Arguments, MockKernel},
        simulation::Simulation,
    };
}
