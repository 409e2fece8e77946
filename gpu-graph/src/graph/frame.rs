//! One call of a graph's body: its buffers, and its way through the definition.

use smallvec::SmallVec;

use super::recorder::Binding;
use super::repeats::Model;
use super::{BufferRole, Fault, Part, ReadBack, Reads, Recorder, Value, Work, Writes};
use crate::execution::{Declaration, OpId, Stages, Until};
use crate::memory::Shape;
use crate::{Error, ErrorKind, Result};

/// Where a body's stages are.
#[derive(Clone, Copy, Debug)]
pub struct Site<'a> {
    pub(super) stages: &'a Stages,
    pub(super) part: &'a Part,
    /// The slot of a caller's token that every stage reads.
    pub(super) fence: Option<usize>,
}

impl Site<'_> {
    pub fn constants<C: Copy + 'static>(&self) -> C {
        *self.part.constants.downcast_ref().expect("the macro stored this type")
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Bound {
    pub binding: Option<Binding>,
    /// Whether it is this frame's to close, and has not been.
    pub is_own: bool,
    /// Its place among the recorder's transfers.
    pub transfer: Option<usize>,
}

/// Proves that a body reached its end, which a `return` in the user's code would not.
#[derive(Debug)]
pub struct Left(());

#[derive(Debug)]
pub struct Frame<'a> {
    pub(super) recorder: &'a mut Recorder,
    pub(super) site: Site<'a>,
    /// By buffer, and then the fence.
    pub(super) buffers: SmallVec<[Bound; 8]>,
    /// By expression, its last value.
    pub(super) values: Vec<Option<Value>>,
    pub(super) segment: usize,
    /// Where the last pass that was recorded in full starts among the ops, and among the values.
    pub(super) pass: usize,
    pub(super) first_value: usize,
    pub(super) model: Option<Model<'a>>,
    /// Whether a pass is open, and has been like the model so far.
    pub(super) is_repeating: bool,
}

impl<'a> Frame<'a> {
    pub fn new(recorder: &'a mut Recorder, site: Site<'a>) -> Self {
        let rows = site.part.definition.buffers.iter();
        recorder.batch.declared.reserve(rows.len());
        recorder.batch.closed.reserve(rows.len());
        recorder.shapes.reserve(rows.len());
        let slots = rows.map(|row| {
            (row.role == BufferRole::Token).then(|| recorder.declare(Declaration::token()))
        });
        let own = slots.map(|slot| Bound {
            binding: slot.map(Binding::Slot),
            is_own: true,
            transfer: None,
        });
        let buffers = own
            .chain([Bound { binding: site.fence.map(Binding::Slot), ..Bound::default() }])
            .collect();
        let values = site.part.definition.expressions.iter().map(|_| None).collect();
        let (segment, pass, first_value, model, is_repeating) = Default::default();
        Self { recorder, site, buffers, values, segment, pass, first_value, model, is_repeating }
    }

    pub fn bind<T: ?Sized>(&mut self, buffer: usize, given: Reads<T>) {
        let is_own = self.site.part.path.is_empty();
        self.buffers[buffer] = Bound { binding: Some(given.binding), is_own, transfer: None };
    }

    pub fn reads<T: ?Sized>(&self, buffer: usize) -> Reads<T> {
        Reads::new(Binding::Slot(self.slot(buffer)), self.shape(buffer))
    }

    pub fn writes<T: ?Sized>(&self, buffer: usize) -> Writes<T> {
        Writes(self.reads(buffer))
    }

    #[inline]
    pub(super) fn slot(&self, buffer: usize) -> usize {
        match self.buffers[buffer].binding {
            Some(Binding::Slot(slot)) => slot,
            _ => unreachable!("the macro declares a buffer before its uses"),
        }
    }

    #[inline]
    pub(super) fn shape(&self, buffer: usize) -> Shape {
        self.recorder.shapes[self.slot(buffer)]
    }

    /// Closes what a `break` has left open.
    pub fn leave(mut self) -> Left {
        self.assert_between_passes();
        (0..self.buffers.len()).for_each(|buffer| self.close(buffer));
        Left(())
    }

    /// The panic becomes the run's error.
    #[inline]
    pub(super) fn assert_between_passes(&self) {
        let is_between =
            !self.is_repeating && self.recorder.batch.ops.len() == self.recorder.committed;
        assert!(is_between, "a macro hid a `break` or `continue` from `gpu_graph!`; write it out");
    }

    /// Comes before each pass of a loop, and keeps the loop from running far ahead of the device.
    #[inline]
    pub async fn pass(&mut self) -> Result<(), Fault> {
        self.assert_between_passes();
        let recorder = &mut *self.recorder;
        if recorder.batch.steps().max(recorder.passes) >= recorder.quota {
            self.model = None;
            recorder.suspend(Until::Room).await;
        }
        recorder.passes += 1;
        // The run has its error already, so nobody sees this one.
        if recorder.has_failed { Err(stopped()) } else { Ok(()) }
    }

    /// Waits for the host stage that ended the last pass.
    pub async fn read_back<T: Send + 'static>(
        &mut self,
        node: usize,
        place: ReadBack<T>,
    ) -> Result<T, Fault> {
        let op = self.recorder.ops_before + self.op_of(node) as OpId;
        self.recorder.suspend(Until::Ran(op)).await;
        place.take().ok_or_else(stopped)
    }

    /// What the subgraph that a node calls needs.
    pub fn callee(&mut self, node: usize) -> (&mut Recorder, Site<'a>) {
        let own_fence = match self.site.part.definition.nodes[node].work {
            Work::Subgraph { fence, .. } => fence.map(|token| self.slot(token)),
            _ => None,
        };
        self.model = None;
        let (part, fence) = (&self.site.part.callees[&node], own_fence.or(self.site.fence));
        (self.recorder, Site { part, fence, ..self.site })
    }
}

fn stopped() -> Fault {
    Fault(Error::new(ErrorKind::Cancelled, "an earlier stage failed"))
}
