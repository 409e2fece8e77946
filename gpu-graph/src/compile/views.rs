//! Makes a kernel take parts of buffers.
//!
//! Where the kernel can be wrapped, a generated one moves its pointers: that suits every offset, and
//! is tuned like any other. Otherwise the device gets the views, and does what it can.

use std::sync::Arc;

use gpu_graph_core::opencl_c::{Data, Form, Space};
use gpu_graph_core::wrapping::{Outline, Shifted, Sight, guarded_name};

use super::kernel::ViewPassing;
use super::{Compiler, KnownKernel, Parameter, Request};
use crate::Result;
use crate::device::{self, KernelArgument};
use crate::tune::{Usage, Wrappable};

impl KnownKernel {
    /// The kernel that `request` has given, for calls with views at these positions.
    pub fn with_views(self, positions: &[usize], request: &Request, compiler: &Compiler) -> Self {
        if positions.is_empty() {
            return self;
        }
        // `__constant` memory has a limit, which the whole buffer may exceed.
        let in_space = |space| {
            let all = self.parameters.iter().enumerate();
            all.filter(move |(_, it)| it.form == Form::Pointer(space)).map(|(position, _)| position)
        };
        let shifted: Vec<_> = in_space(Space::Global).filter(|at| positions.contains(at)).collect();
        let outline = request.outline.ok().filter(|_| !self.source.text.has_state);
        let built = outline.filter(|_| !shifted.is_empty()).and_then(|outline| {
            let warn = |error: &_| tracing::warn!(%error, "a wrapper for views did not build");
            self.shift(outline, &shifted, request, compiler).inspect_err(warn).ok()?
        });
        let (built, views) = match built {
            Some(built) => (Arc::new(built), ViewPassing { positions: positions.into(), shifted }),
            None => {
                let positions = in_space(Space::Global).chain(in_space(Space::Constant)).collect();
                (self.built.clone(), ViewPassing { positions, shifted: Vec::new() })
            }
        };
        Self { built, views, body: Err(TAKES_A_VIEW), ..self }
    }

    /// Whether a buffer at this position must be given as a [`KernelArgument::View`], even if it is whole.
    pub fn needs_span(&self, position: usize) -> bool {
        self.views.positions.contains(&position)
    }

    /// Whether a view costs it a copy, unless that starts at a multiple of the device's alignment.
    pub(super) fn may_copy_views(&self) -> bool {
        self.views.positions.len() > self.views.shifted.len()
    }

    /// The same, for the view at this position.
    pub fn may_copy_view(&self, position: usize) -> bool {
        self.needs_span(position) && !self.views.shifted.contains(&position)
    }

    /// What its build takes, for what a call passes.
    pub fn arguments<B: Copy>(
        &self,
        mut passed: Vec<KernelArgument<B>>,
    ) -> Box<[KernelArgument<B>]> {
        for &position in &self.views.shifted {
            let KernelArgument::View(buffer, span) = passed[position] else {
                unreachable!("it needs a span")
            };
            passed[position] = KernelArgument::Shared(buffer, span.len());
            passed.push(KernelArgument::Value(span.start()));
        }
        passed.into()
    }

    fn shift(
        &self,
        outline: &Outline,
        positions: &[usize],
        &Request { has_distinct_buffers, .. }: &Request,
        compiler: &Compiler,
    ) -> Result<Option<device::Kernel>> {
        let (shifted, may_wrap) =
            (Shifted::new(&self.name, outline, positions), self.outline.is_ok());
        let surround = match may_wrap {
            true => shifted.wrapped(&self.source.text.wrappable, has_distinct_buffers),
            false => shifted.beside_the_kernel(),
        };
        let is_guarded = may_wrap && outline.conduct.sight == Sight::Blind;
        let entry = if is_guarded { guarded_name(&shifted.name) } else { shifted.name.clone() };
        let built = compiler.device().kernel(&self.source.build(&surround)?, &entry)?;
        Ok(built.map(|mut built| {
            built.required_group = self.built.required_group;
            if !may_wrap {
                return built;
            }
            let (generated, source) = (shifted.text(), self.source.clone());
            let parameter_names = self.parameters.iter().map(|it| it.name.clone()).collect();
            let Shifted { name, outline, .. } = shifted;
            let wrappable = Wrappable { name, parameter_names, outline, source, generated };
            let usage = Usage { has_distinct_buffers, may_merge: compiler.merges() };
            compiler.tuners.tuned(wrappable, built, usage)
        }))
    }
}

/// Why its stage is not fused.
pub const TAKES_A_VIEW: &str = "takes a view";

/// The most alignment that a type of this size can need.
pub fn alignment_of(size: usize) -> usize {
    1 << size.trailing_zeros().min(7)
}

impl Parameter {
    /// What is wrong with a view that starts this many bytes into its buffer, if anything is.
    #[inline]
    pub fn objects_to_start(&self, start: usize) -> Option<String> {
        let alignment = alignment_of(Data::size(self.data)?);
        (!start.is_multiple_of(alignment))
            .then(|| format!("starts at byte {start}, which is no multiple of {alignment}"))
    }
}
