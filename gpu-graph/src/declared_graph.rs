//! The methods that all generated types share.

use std::fmt;

#[cfg(doc)]
use crate::ErrorKind::*;
use crate::graph::Graph;
use crate::{KernelLimits, Result};

/// What every type from [`gpu_graph!`](crate::gpu_graph) derefs to. `G` is that type with profiled
/// runs.
///
/// Call these methods on the graph itself. They stand here so that a method which you give your
/// graph may have any name: it hides the one here, also if that comes in a later release.
///
/// ```
/// gpu_graph::gpu_graph! {
///     graph Clear(x: &mut gpu_graph::Buffer<f32>) {
///         unsafe kernels inline "kernel void zero(global float *x) { x[get_global_id(0)] = 0; }";
///         zero[x.len()](x);
///     }
/// }
///
/// let graph = Clear::new(&gpu_graph::Context::open()?)?;
/// assert!(graph.kernel("zero")?.max_group_size() >= 1);
/// println!("{}", graph.explain());
/// # Ok::<(), gpu_graph::Error>(())
/// ```
pub struct DeclaredGraph<G> {
    #[doc(hidden)]
    pub __graph: Graph,
    #[doc(hidden)]
    pub __as_profiled: fn(Graph) -> G,
}

impl<G> DeclaredGraph<G> {
    /// For each stage, what runs now, and why not something faster. The wording may change.
    #[must_use]
    pub fn explain(&self) -> String {
        self.__graph.explain()
    }

    /// The limits on this device of a kernel that the graph calls, or of a stage's kernel.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`] if there is no kernel or kernel stage of that name.
    pub fn kernel(&self, name: &str) -> Result<KernelLimits> {
        self.__graph.kernel(name)
    }

    /// Like the graph's `profiled`, but it times what an ordinary run launches: fused stages are one
    /// row.
    #[must_use]
    pub fn profiled_launches(&self) -> G {
        (self.__as_profiled)(self.__graph.profiled_launches())
    }
}

impl<G> fmt::Debug for DeclaredGraph<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeclaredGraph").finish_non_exhaustive()
    }
}
