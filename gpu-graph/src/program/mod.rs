//! Programs whose source is only known at run time, and calls of their kernels outside a graph.
//!
//! A call is a graph of one stage. Which stage that is depends on its [`pattern`]: which
//! arguments are written, null, slices or the same buffer. Each pattern is compiled once, and from there on
//! a launch goes the way of all others.

mod argument;
mod binding;
mod built;
mod call;
mod kernel;
mod pattern;

use std::fmt;
use std::sync::Arc;

pub use argument::Argument;
pub use call::Call;
pub use kernel::Kernel;

#[cfg(doc)]
use crate::ErrorKind::*;
use crate::Result;
use crate::runtime::Runtime;
use built::{BuiltKernel, BuiltProgram};

/// OpenCL C that was read and built at run time, by [`Context::program`](crate::Context::program).
///
/// A clone is another handle to the same program, and shares its program-scope variables.
///
/// ```
/// # let ctx = gpu_graph::Context::open()?;
/// let source = "kernel void set(global int *x) { *x = VALUE; }";
/// // SAFETY: the source is our own.
/// let set = unsafe { ctx.program(source, "-D VALUE=7") }?.kernel("set")?;
///
/// let mut x = ctx.zeros::<i32>(1)?;
/// // SAFETY: one work-item writes the one element.
/// unsafe { set.call().arg(&mut x).global([1]).launch() }?;
/// assert_eq!(x.to_vec()?, [7]);
/// # Ok::<(), gpu_graph::Error>(())
/// ```
#[derive(Clone)]
pub struct Program(Arc<BuiltProgram>);

impl Program {
    pub(crate) fn new(runtime: &Arc<Runtime>, source: &str, options: &str) -> Result<Self> {
        Ok(Self(Arc::new(BuiltProgram::new(runtime, source, options)?)))
    }

    /// The kernel of this name. Keep it for all its launches, since it learns from them.
    ///
    /// # Errors
    ///
    /// [`Build`] if the program has no such kernel on this device.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        Ok(Kernel(Arc::new(BuiltKernel::new(&self.0, name)?)))
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Program").field(&self.0.kernel_names().collect::<Vec<_>>()).finish()
    }
}
