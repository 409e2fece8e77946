//! One launch of a kernel, as its user puts it together.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;

use super::argument::{Argument, ArgumentKind, Untyped, element_of};
use super::binding::{CallSizes, bind};
use super::built::BuiltKernel;
#[cfg(doc)]
use crate::ErrorKind::*;
use crate::stream::StreamState;
use crate::{Result, Run, Stream};

/// A kernel with its arguments and sizes, from [`Kernel::call`](crate::Kernel::call).
///
/// Nothing is checked until it is launched. It keeps its buffers alive and borrows none, so a kernel
/// can work in place, with `.arg(&x).arg(&mut x)`, and a call can be launched many times.
///
/// ```
/// # let ctx = gpu_graph::Context::open()?;
/// let source = "kernel void scale(global float *x, float by) { x[get_global_id(0)] *= by; }";
/// let mut x = ctx.upload(&[1.0f32, 2.0])?;
/// // SAFETY: the kernel has a work-item for each element, and touches no other.
/// unsafe {
///     let scale = ctx.program(source, "")?.kernel("scale")?;
///     scale.call().arg(&mut x).arg(0.5f32).global([2]).launch()?;
/// }
/// assert_eq!(x.to_vec()?, [0.5, 1.0]);
/// # Ok::<(), gpu_graph::Error>(())
/// ```
#[must_use = "nothing runs until `launch` is called"]
pub struct Call {
    kernel: Arc<BuiltKernel>,
    operands: Vec<ArgumentKind>,
    sizes: CallSizes,
    stream: Option<Arc<StreamState>>,
}

impl Call {
    pub(super) fn new(kernel: Arc<BuiltKernel>) -> Self {
        let operands = Vec::with_capacity(kernel.usual.parameters.len());
        Self { kernel, operands, sizes: CallSizes::default(), stream: None }
    }

    /// Adds the next [`Argument`]. `&x` promises that the kernel only reads `x`, and `&mut x` lets
    /// it write.
    pub fn arg(self, argument: impl Argument) -> Self {
        self.with(argument.into_given().0)
    }

    /// Adds a buffer as whatever the kernel points to, as `x as _` does in a graph.
    pub fn arg_untyped(self, buffer: impl Argument) -> Self {
        let Untyped(mut operand) = buffer.into_given();
        if let ArgumentKind::Memory(memory) = &mut operand {
            memory.element = None;
        }
        self.with(operand)
    }

    /// Adds `len` elements of `__local` memory.
    pub fn arg_local<T: Pod>(self, len: usize) -> Self {
        self.with(ArgumentKind::Local(element_of::<T>(), len))
    }

    /// Adds a null pointer.
    pub fn arg_null(self) -> Self {
        self.with(ArgumentKind::Null)
    }

    /// The number of work-items in one to three dimensions. With a zero, the launch does nothing.
    pub fn global<const N: usize>(mut self, sizes: [usize; N]) -> Self {
        self.sizes.global = Some(extent(sizes, 1));
        self
    }

    /// The size of a work-group, which must divide the global size. By default it is the kernel's
    /// `reqd_work_group_size`, or else left to the library.
    pub fn local<const N: usize>(mut self, sizes: [usize; N]) -> Self {
        self.sizes.local = Some(extent(sizes, 1));
        self
    }

    /// The first global id in each dimension; zero by default.
    pub fn offset<const N: usize>(mut self, ids: [usize; N]) -> Self {
        self.sizes.offset = Some(extent(ids, 0));
        self
    }

    /// Launches on `stream`, which records the launch if it is capturing.
    pub fn on(self, stream: &Stream) -> Self {
        Self { stream: Some(stream.0.clone()), ..self }
    }

    /// Starts the kernel, in order with all else that uses its buffers, and does not wait for it.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`] if an argument or a size does not suit the kernel, if `&x` goes to a
    /// parameter that the kernel is seen to store through, or if a buffer or the stream is of
    /// another context. Nothing has been queued then. Later failures are those of [`Run::wait`].
    ///
    /// # Safety
    ///
    /// With these arguments and sizes the kernel stays within its buffers, its slices and its `__local` memory,
    /// follows no null pointer, and writes nothing that is only passed as `&x`.
    pub unsafe fn launch(&self) -> Result<Run<()>> {
        let runtime = &self.kernel.program.runtime;
        let started = bind(&self.kernel, &self.operands, &self.sizes)
            .and_then(|launch| runtime.start(launch, self.stream.as_deref()));
        Ok(Run::of(started.map_err(|error| error.in_stage(&self.kernel.usual.name))?))
    }

    fn with(mut self, operand: ArgumentKind) -> Self {
        self.operands.push(operand);
        self
    }
}

/// Three sizes, and how many of them were given.
fn extent<const N: usize>(sizes: [usize; N], beyond: usize) -> ([usize; 3], usize) {
    const { assert!(matches!(N, 1..=3), "a launch has one to three dimensions") };
    (std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(beyond)), N)
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arguments: Vec<_> = self.operands.iter().map(ArgumentKind::to_string).collect();
        write!(f, "{}({})", self.kernel.usual.name, arguments.join(", "))
    }
}
