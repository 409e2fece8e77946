//! What tells one call's stage from another's, and the compiled stage.

use std::sync::Arc;

use gpu_graph_core::dag::Kind;
use gpu_graph_core::fusion::SizeKey;
use gpu_graph_core::hazards::Access;
use gpu_graph_core::opencl_c::{Form, Signature};
use smallvec::SmallVec;

use crate::compile::{
    self, KernelCall, KnownKernel, Label, LoweredGraph, LoweredSegment, SegmentBuffer, SegmentId,
    StageKind, Use,
};
use crate::device::{Cell, KernelArgument, WorkSize};
use crate::schedule::Executable;

/// A call's arguments without their values, and with numbers for their buffers.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Pattern(pub SmallVec<[ArgumentPattern; 16]>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentPattern {
    Memory {
        /// Buffers are numbered as they first appear.
        buffer: SegmentBuffer,
        access: Access,
        is_view: bool,
    },
    Null,
    Value,
    Local,
}

/// What a kernel's build depends on.
#[derive(Debug, PartialEq, Eq)]
pub struct Needs {
    /// Whether no buffer that is written is also another argument, in whatever part.
    pub has_distinct_buffers: bool,
    /// The positions of the slices.
    pub views: Vec<usize>,
}

/// A graph of one stage, and the cells of its row.
#[derive(Debug)]
pub struct CompiledCall {
    pub pattern: Pattern,
    pub kernel: Arc<KnownKernel>,
    pub executable: Arc<Executable>,
    pub size: Cell<WorkSize>,
    /// One for each parameter.
    pub arguments: Box<[KernelArgument<SegmentBuffer>]>,
}

impl Needs {
    pub const USUAL: Self = Self { has_distinct_buffers: true, views: Vec::new() };
}

impl Pattern {
    pub fn needs(&self) -> Needs {
        let is_view =
            |&at: &usize| matches!(self.0[at], ArgumentPattern::Memory { is_view: true, .. });
        let views = (0..self.0.len()).filter(is_view).collect();
        Needs { has_distinct_buffers: self.has_distinct_buffers(), views }
    }

    fn has_distinct_buffers(&self) -> bool {
        let count = |buffer| self.buffers().filter(|&(other, _)| other == buffer).count();
        self.buffers().all(|(buffer, access)| access == Access::Read || count(buffer) == 1)
    }

    fn buffers(&self) -> impl Iterator<Item = (SegmentBuffer, Access)> {
        self.0.iter().filter_map(|passed| match *passed {
            ArgumentPattern::Memory { buffer, access, .. } => Some((buffer, access)),
            _ => None,
        })
    }
}

impl CompiledCall {
    pub const SEGMENT: SegmentId = SegmentId::from_raw_unchecked(0);

    /// The pattern suits the kernel's parameters.
    pub fn compile(
        pattern: Pattern,
        kernel: Arc<KnownKernel>,
        signature: Option<&Signature>,
    ) -> Self {
        let (mut graph, mut segment, mut uses) =
            (LoweredGraph::default(), LoweredSegment::default(), SmallVec::new());
        let size = segment.row.cell();
        let arguments = pattern.0.iter().zip(&kernel.parameters).enumerate();
        let arguments = arguments.map(|(position, (&passed, parameter))| match passed {
            ArgumentPattern::Memory { buffer, access, .. } => {
                if buffer == segment.buffers.next_idx() {
                    segment.add_buffer(&parameter.name);
                }
                let may_load = signature.is_none_or(|it| it.parameters[position].may_load);
                uses.push(Use { buffer, access, may_load: may_load || access == Access::Read });
                match kernel.needs_span(position) {
                    true => KernelArgument::View(buffer, segment.row.cell()),
                    false => KernelArgument::Memory(buffer),
                }
            }
            ArgumentPattern::Null => KernelArgument::Null,
            ArgumentPattern::Local => KernelArgument::Local(segment.row.cell()),
            ArgumentPattern::Value => {
                KernelArgument::Value(segment.row.bytes(match parameter.form {
                    Form::Sampler => size_of::<usize>(),
                    _ => parameter.data.size().unwrap_or(0),
                }))
            }
        });
        let arguments: Box<[_]> = arguments.collect();
        let label = graph.labels.push(Label::new(&kernel.name, Kind::Kernel, true));
        // Only fusion looks at it, and a capture makes its own.
        let size_key = SizeKey { dimensions: 1, global: 0, local: None };
        let call = KernelCall {
            kernel: kernel.clone(),
            size,
            size_key,
            arguments: kernel.arguments(arguments.to_vec()),
        };
        segment.stages.push(compile::Stage { label, uses, work: StageKind::Kernel(call) });
        graph.segments.push(segment);
        let executable = Executable::new(compile::compile_unfused(graph));
        Self { pattern, kernel, executable, size, arguments }
    }
}
