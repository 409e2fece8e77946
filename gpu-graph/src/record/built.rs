//! A graph that is built for one device: what a launch reads, and never changes.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use index_vec::IndexVec;

use super::bind::{BufferNumber, StagedBind};
use super::{Definition, Node, Work};
use crate::Error;
use crate::compile::{SegmentId, Slot};
use crate::device::{Cell, Word};
use crate::index::indices;
use crate::schedule::Executable;

indices! {
    /// A name for a buffer, in one graph or one call of a subgraph, or a slot for private ones.
    VariableId,
    /// Where a launch keeps a buffer's shape. Scratch that is declared alike has one between them.
    ShapeId,
}

#[derive(Debug)]
pub struct Built {
    pub(crate) executable: Arc<Executable>,
    pub(super) root: Part,
    pub(super) slot_rules: IndexVec<SegmentId, SlotRules>,
    pub(super) variables: IndexVec<VariableId, Variable>,
    /// The routine that clears a variable that starts at zero, if any does.
    pub(super) clear: Option<SegmentId>,
    pub written_fields: WrittenFields,
    pub(super) shapes: usize,
    pub(super) expressions: usize,
}

/// The fields and the parameters whose members a graph or its subgraphs may write, by name.
#[derive(Debug, Default)]
pub struct WrittenFields {
    names: BTreeSet<&'static str>,
    has_unknown: bool,
}

impl WrittenFields {
    pub(super) fn add(&mut self, names: Option<&[&'static str]>) {
        self.has_unknown |= names.is_none();
        self.names.extend(names.unwrap_or_default());
    }

    #[inline]
    pub(super) fn include(&self, name: &str) -> bool {
        self.has_unknown || self.names.contains(name)
    }
}

/// One graph, or one call of a subgraph.
#[derive(Debug)]
pub struct Part {
    pub(super) definition: &'static Definition,
    /// The labels of the calls that lead to it; empty for the graph that is launched.
    pub(super) path: String,
    /// Whether any of those calls is in a loop.
    pub(super) is_in_loop: bool,
    /// By the definition's segment.
    pub(super) segments: Vec<SegmentId>,
    pub(super) binds: Vec<StagedBind>,
    /// By instruction, where its binds start, and then where the last one's end.
    pub(super) first_binds: Vec<usize>,
    pub(super) buffers: IndexVec<BufferNumber, LedgerKeys>,
    /// Those that its buffers have.
    pub(super) variables: Range<usize>,
    pub(super) tokens: Vec<VariableId>,
    /// Where its expressions start among those of all parts.
    pub(super) first_expression: usize,
    /// By node.
    pub(super) callees: BTreeMap<usize, Part>,
    pub(super) constants: Box<dyn Any + Send + Sync>,
}

/// Which graph, or which call of a subgraph, a body is running as.
#[derive(Clone, Copy, Debug)]
pub struct CallSite<'a> {
    pub(super) built: &'a Built,
    pub(super) part: &'a Part,
}

impl Part {
    /// For an error that is no stage's: it names the call of a subgraph that it arose in.
    pub(super) fn place(&self, error: Error) -> Error {
        if self.path.is_empty() { error } else { error.in_stage(&self.path) }
    }

    /// Whether a launch may reach the node more than once.
    pub(super) fn may_repeat(&self, node: &Node) -> bool {
        self.is_in_loop || node.blocks.iter().any(|block| self.definition.loops.contains(block))
    }

    /// A caller's buffers are on the device already, so a subgraph's transfers do nothing.
    pub(super) fn leaves_out(&self, node: &Node) -> bool {
        !self.path.is_empty() && matches!(node.work, Work::Upload | Work::Download)
    }
}

impl CallSite<'_> {
    pub fn constants<C: Copy + 'static>(&self) -> C {
        *self.part.constants.downcast_ref().expect("the macro stored this type")
    }
}

/// Where a launch keeps what it knows of a buffer.
#[derive(Clone, Copy, Debug)]
pub(super) struct LedgerKeys {
    /// Scratch that is private to a segment has none.
    pub variable: Option<VariableId>,
    pub shape: ShapeId,
}

/// What the graph and its subgraphs may do with a buffer.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Variable {
    pub name: &'static str,
    /// Its memory may pass to another buffer.
    pub is_swapped: bool,
    /// Then a device may refuse memory that is much larger than the buffer.
    pub is_constant: bool,
    /// A host stage or an event uses it.
    pub meets_host: bool,
    /// A kernel adds into a view of it, which may be after another view has been written.
    pub starts_at_zero: bool,
    /// Each of its buffers goes with host memory or a handle of exactly its size.
    pub is_result: bool,
}

/// What a pass through a segment puts in its slots, and what becomes of those buffers.
#[derive(Debug, Default)]
pub(super) struct SlotRules {
    pub slots: IndexVec<Slot, SlotSource>,
    /// Slots that a stage adds into, each with the routine that clears it if nothing has written it.
    pub clears: Vec<(Slot, SegmentId)>,
    /// Slots whose earlier contents go to a host stage, each with the cell that says if there are none.
    pub fetched: Vec<(Slot, Cell<Word>)>,
    /// Slots that are written after the pass, and those that have what another had before it.
    pub written: Vec<Slot>,
    pub moved: Vec<[Slot; 2]>,
    /// The user's buffers that nothing later writes, and any that nothing later uses.
    pub seals: Vec<VariableId>,
    pub closes: Vec<VariableId>,
}

/// What fills a slot.
#[derive(Debug)]
pub(super) enum SlotSource {
    Named(VariableId),
    /// A buffer for this pass, large enough for each of the shapes. A token has none.
    Private(VariableId, Vec<ShapeId>),
}

impl Built {
    pub fn site(&self) -> CallSite<'_> {
        CallSite { built: self, part: &self.root }
    }
}

impl Variable {
    pub fn include(&mut self, other: Self) {
        self.is_swapped |= other.is_swapped;
        self.is_constant |= other.is_constant;
        self.meets_host |= other.meets_host;
        self.starts_at_zero |= other.starts_at_zero;
    }

    /// Whether memory that is larger than it will do.
    #[inline]
    pub fn may_have_room(&self) -> bool {
        !self.is_swapped && !self.is_constant && !self.is_result
    }
}
