//! The owned graph: stages, what they use, and where their numbers will be.

use std::sync::Arc;

use gpu_graph_core::dag::Kind;
use gpu_graph_core::fusion::SizeKey;
use gpu_graph_core::hazards::Access;
use gpu_graph_core::opencl_c::{Form, Space};
use index_vec::IndexVec;
use smallvec::SmallVec;

use super::KnownKernel;
use crate::device::{Action, Cell, KernelArgument, RowLayout, Transfer, Word, WorkSize};
use crate::index::indices;

indices! {
    /// A segment of a graph, and the routine that it becomes.
    SegmentId,
    /// A segment's own number for a buffer.
    SegmentBuffer,
    /// Labels are numbered in the order of the text.
    LabelId,
    /// One of the things that a pass brings besides numbers: a closure, or an event.
    ExtraId,
}

pub type Labels = IndexVec<LabelId, Label>;

#[derive(Debug, Default)]
pub struct LoweredGraph {
    /// Empty for the library's own single commands.
    pub name: String,
    pub labels: Labels,
    pub segments: IndexVec<SegmentId, LoweredSegment>,
}

/// What errors and profiles call a stage, or a launch of several.
#[derive(Clone, Debug)]
pub struct Label {
    pub name: String,
    pub kind: Kind,
    /// Whether a profile has a row for it. A stage that only passes ordering on has none.
    pub is_listed: bool,
    /// Whether the library added it to prepare for a stage. It has that stage's name.
    pub is_helper: bool,
    /// The stages of a fused launch.
    pub members: Vec<LabelId>,
}

/// Stages with no loop, branch, read-back or call between them.
#[derive(Clone, Debug, Default)]
pub struct LoweredSegment {
    pub buffers: IndexVec<SegmentBuffer, BufferInfo>,
    /// It computes what running these one at a time would. Nothing but their uses orders them, so
    /// an `after` is an empty buffer that one writes and the other reads.
    pub stages: Vec<Stage>,
    pub row: RowLayout,
    /// Set if a launch is known to pass through it at most once.
    pub runs_once: bool,
}

#[derive(Clone, Debug)]
pub struct BufferInfo {
    pub name: String,
    /// Set if it begins and ends within a pass, so that it may share memory or do without.
    pub private: Option<StaticSize>,
}

/// What is known of a private buffer's size before any pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StaticSize {
    /// Buffers with the same key are likely to be equally large.
    Buffer(usize),
    /// Images with the same key have the same shape.
    Image(usize),
    /// It has no bytes, and at most carries an `after`.
    Empty,
}

#[derive(Clone, Debug)]
pub struct Stage {
    pub label: LabelId,
    pub uses: SmallVec<[Use; 4]>,
    pub work: StageKind,
}

#[derive(Clone, Copy, Debug)]
pub struct Use {
    pub buffer: SegmentBuffer,
    pub access: Access,
    /// Whether the stage may see what the buffer held before.
    pub may_load: bool,
}

#[derive(Clone, Debug)]
pub enum StageKind {
    Kernel(KernelCall),
    /// Anything else that a list can hold.
    Command(Action<SegmentBuffer>),
    Host(HostStage<SegmentBuffer>),
    Gate(ExtraId),
    /// Accepts the contents of the poisoned buffers that it writes.
    ClearError,
}

#[derive(Clone, Debug)]
pub struct KernelCall {
    pub kernel: Arc<KnownKernel>,
    pub size: Cell<WorkSize>,
    pub size_key: SizeKey,
    pub arguments: Box<[KernelArgument<SegmentBuffer>]>,
}

/// Rust code, with its buffers named by a `B`.
#[derive(Clone, Debug)]
pub struct HostStage<B> {
    pub code: ExtraId,
    pub parts: Vec<HostPart<B>>,
    /// Whether the code takes a queue and handles, and not slices.
    pub is_raw: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct HostPart<B> {
    pub buffer: B,
    pub access: Access,
    /// Its host address is filled in when the stage starts.
    pub range: Cell<Transfer>,
    /// Not zero in a pass where nothing has written the buffer yet. Its memory is no sign of that.
    pub is_unwritten: Option<Cell<Word>>,
}

impl Label {
    pub fn new(name: impl Into<String>, kind: Kind, is_listed: bool) -> Self {
        Self { name: name.into(), kind, is_listed, is_helper: false, members: Vec::new() }
    }

    pub fn helper(of: &Self, kind: Kind) -> Self {
        Self { is_helper: true, ..Self::new(&of.name, kind, false) }
    }
}

impl LoweredSegment {
    pub fn add_buffer(&mut self, name: impl Into<String>) -> SegmentBuffer {
        self.buffers.push(BufferInfo { name: name.into(), private: None })
    }
}

impl Use {
    pub fn reads(buffer: SegmentBuffer) -> Self {
        Self { buffer, access: Access::Read, may_load: true }
    }

    pub fn overwrites(buffer: SegmentBuffer) -> Self {
        Self { buffer, access: Access::Write, may_load: false }
    }
}

impl Stage {
    pub fn is_swap(&self) -> bool {
        matches!(self.work, StageKind::Command(Action::Swap(..)))
    }

    /// Whether its kernel sees the buffer as `__constant` memory.
    pub fn takes_as_constant(&self, buffer: SegmentBuffer) -> bool {
        let StageKind::Kernel(call) = &self.work else { return false };
        let mut arguments = call.arguments.iter().zip(&call.kernel.parameters);
        arguments.any(|(&argument, parameter)| {
            argument.buffer() == Some(buffer) && parameter.form == Form::Pointer(Space::Constant)
        })
    }

    /// How it uses a buffer, all its uses taken together.
    pub fn use_of(&self, buffer: SegmentBuffer) -> Option<Use> {
        let uses = self.uses.iter().copied().filter(|usage| usage.buffer == buffer);
        uses.reduce(|a, b| Use {
            buffer,
            access: a.access.max(b.access),
            may_load: a.may_load || b.may_load,
        })
    }
}

impl<B: Copy> HostStage<B> {
    /// The same with other names for its buffers.
    pub fn renamed<C>(&self, mut rename: impl FnMut(B) -> C) -> HostStage<C> {
        let parts = self.parts.iter().map(|&HostPart { buffer, access, range, is_unwritten }| {
            HostPart { buffer: rename(buffer), access, range, is_unwritten }
        });
        HostStage { code: self.code, parts: parts.collect(), is_raw: self.is_raw }
    }
}
