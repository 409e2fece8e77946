//! One call of a graph's body: its buffers, and its way through the definition.

use std::ops::Range;

use smallvec::SmallVec;

use super::evaluator::{Evaluate, Evaluator};
use super::recorder::Binding;
use super::repeats::{Departure, Model};
use super::{
    BufferRole, BufferRow, Expression, Fault, Instruction, Part, ReadBack, Reads, Recorder, Value,
    Work, Writes,
};
use crate::execution::{Action, Declaration, Op, OpId, Stage, Stages, Until};
use crate::memory::Shape;
use crate::{Error, ErrorKind, Result};

/// Below this, a copy costs less than telling the driver about host memory.
const SMALLEST_LENT_BYTES: usize = 256 << 10;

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
    binding: Option<Binding>,
    /// Whether it is this frame's to close, and has not been.
    is_own: bool,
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
    model: Option<Model<'a>>,
    /// What the open pass has been like so far, if it is a repeat.
    pub(super) repeated: Option<Model<'a>>,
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
        let (segment, pass, first_value, model, repeated) = Default::default();
        Self { recorder, site, buffers, values, segment, pass, first_value, model, repeated }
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

    /// Starts a pass through a segment's plan.
    #[inline]
    pub fn begin(&mut self, segment: usize) {
        self.assert_between_passes();
        match self.model {
            Some(model) if self.segment == segment => self.begin_repeat(model),
            _ => self.begin_in_full(segment),
        }
    }

    #[inline]
    fn begin_in_full(&mut self, segment: usize) {
        let (batch, count) = (&mut self.recorder.batch, self.site.part.segments[segment].len());
        (self.segment, self.pass, self.first_value) =
            (segment, batch.ops.len(), batch.values.len());
        batch.ops.resize_with(self.pass + count, Op::default);
        batch.slots.reserve(2 * count);
        batch.values.reserve(8 * count);
    }

    /// Carries out some of the definition's instructions.
    pub fn run(
        &mut self,
        instructions: Range<usize>,
        expressions: Range<Expression>,
        evaluate: Evaluate,
    ) -> Result<(), Fault> {
        let Some(model) = self.repeated else {
            return self.run_in_full(instructions, expressions, evaluate);
        };
        let Err(departure) = self.continue_repeat(model, expressions.clone(), evaluate) else {
            return Ok(());
        };
        self.abandon_repeat();
        self.begin_in_full(self.segment);
        let start = self.site.part.definition.segments[self.segment].instructions.start;
        let Departure { expression, mut fault } = departure;
        let unknown = expression + usize::from(fault.is_none())..expressions.end;
        self.run_in_full(start..instructions.end, unknown, &mut |expression, value| {
            fault.take().map_or_else(|| evaluate(expression, value), Err)
        })
    }

    /// Only the `unknown` expressions are evaluated anew.
    fn run_in_full(
        &mut self,
        instructions: Range<usize>,
        unknown: Range<Expression>,
        evaluate: Evaluate,
    ) -> Result<(), Fault> {
        let (part, mut values) = (self.site.part, std::mem::take(&mut self.values));
        values[unknown].fill_with(|| None);
        let evaluator = &mut Evaluator::new(part.definition, evaluate, &mut values);
        for instruction in &part.definition.instructions[instructions] {
            let done = match *instruction {
                Instruction::Require(condition) => self.require(condition, evaluator),
                Instruction::Declare(buffer, sizes) => self.declare(buffer, sizes, evaluator),
                Instruction::Stage(node) => self.record(node, evaluator),
            };
            done.map_err(|error| {
                Fault(if part.path.is_empty() { error } else { error.in_stage(&part.path) })
            })?;
        }
        self.values = values;
        Ok(())
    }

    #[inline]
    pub fn end(&mut self) {
        if let Some(model) = self.repeated.take() {
            return self.end_repeat(model);
        }
        self.model = self.as_model();
        let segment = &self.site.part.definition.segments[self.segment];
        for &buffer in segment.seals {
            if let Bound { binding: Some(Binding::Slot(slot)), is_own: true, .. } =
                self.buffers[buffer]
            {
                self.recorder.batch.sealed.push(slot);
            }
        }
        segment.closes.iter().for_each(|&buffer| self.close(buffer));
        self.recorder.committed = self.recorder.batch.ops.len();
    }

    /// Closes what a `break` has left open.
    pub fn leave(mut self) -> Left {
        self.assert_between_passes();
        (0..self.buffers.len()).for_each(|buffer| self.close(buffer));
        Left(())
    }

    /// The panic becomes the run's error.
    #[inline]
    fn assert_between_passes(&self) {
        let is_between =
            self.repeated.is_none() && self.recorder.batch.ops.len() == self.recorder.committed;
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

    #[inline]
    fn op_of(&self, node: usize) -> usize {
        self.pass + self.site.part.stage_of_node[node] - self.site.part.segments[self.segment].start
    }

    #[inline]
    fn record(&mut self, node: usize, evaluator: &mut Evaluator) -> Result<()> {
        let Site { stages, part, .. } = self.site;
        let number = part.stage_of_node[node];
        let (stage, index) = (&stages.all[number], self.op_of(node));
        if let Some(twin) = part.twins[node].map(|twin| self.op_of(twin)) {
            let ops = &mut self.recorder.batch.ops;
            if let Op { pass, first_slot, action: Action::Kernel { size, first_value }, .. } =
                ops[twin]
            {
                let op = &mut ops[index];
                (op.stage, op.pass, op.first_slot) = (number, pass, first_slot);
                op.action = Action::Kernel { size, first_value };
                return Ok(());
            }
        }
        let action = self.action(&part.definition.nodes[node], stage, evaluator);
        let action = action.map_err(|error| error.in_stage(&stage.label))?;
        let first_slot = self.push_slots(stage);
        let op = &mut self.recorder.batch.ops[index];
        (op.stage, op.pass, op.first_slot, op.action) = (number, self.pass, first_slot, action);
        Ok(())
    }

    /// Returns where they start.
    #[inline]
    pub(super) fn push_slots(&mut self, stage: &Stage) -> usize {
        let first_slot = self.recorder.batch.slots.len();
        for usage in &stage.uses {
            let slot = self.slot(usage.buffer);
            self.recorder.batch.slots.push(slot);
        }
        first_slot
    }

    fn require(&self, condition: Expression, evaluator: &mut Evaluator) -> Result<()> {
        match evaluator.value(condition)? {
            Value::Truth(true) => Ok(()),
            _ => Err(Error::invalid(format!("`require {}` is false", evaluator.text(condition)))),
        }
    }

    fn declare(
        &mut self,
        buffer: usize,
        sizes: &[Expression],
        evaluator: &mut Evaluator,
    ) -> Result<()> {
        let row = &self.site.part.definition.buffers[buffer];
        let declared = self.declared_shape(row, sizes, evaluator);
        let declared = declared
            .map_err(|error| error.leads_to(error.kind(), format_args!("`{}`", row.name)))?;
        let mismatch = |given: &dyn std::fmt::Display, wanted: Shape| {
            let sizes: Vec<_> = sizes.iter().map(|&size| evaluator.text(size)).collect();
            let (name, sizes) = (row.name, sizes.join(", "));
            Error::invalid(format!(
                "`{name}` has {given}, but it is declared with `{sizes}`, which is {wanted}"
            ))
        };
        let (shape, transfer) = match (row.role, self.buffers[buffer].binding) {
            (BufferRole::Scratch, _) | (_, None) => (declared.unwrap_or_default(), None),
            (_, Some(Binding::Slot(slot))) => {
                let given = self.recorder.shapes[slot];
                return declared
                    .filter(|&wanted| wanted != given)
                    .map_or(Ok(()), |wanted| Err(mismatch(&given, wanted)));
            }
            (_, Some(Binding::Transfer(index))) => match self.recorder.transfers[index] {
                None => (declared.unwrap_or_default(), Some(index)),
                Some((_, len)) => {
                    let given = Shape::buffer(len, row.element.size)?;
                    match declared {
                        Some(wanted) if wanted.len() != len => {
                            return Err(mismatch(&given, wanted));
                        }
                        _ => (declared.unwrap_or(given), Some(index)),
                    }
                }
            },
        };
        self.close(buffer);
        let recorder = &mut *self.recorder;
        let mut backing = None;
        if let Some(transfer) = transfer.map(|index| &mut recorder.transfers[index]) {
            if transfer.is_none() {
                *transfer = Some((
                    recorder.context.engine().host_pool.take(shape.bytes())?.into(),
                    shape.len(),
                ));
            }
            let may_lend = recorder.lends_host_memory && !row.may_swap && shape.image.is_none();
            let lent =
                transfer.as_ref().filter(|_| may_lend && shape.bytes() >= SMALLEST_LENT_BYTES);
            backing = lent.map(|(block, _)| block.clone());
        }
        let slot = recorder.declare(Declaration {
            name: row.name,
            shape,
            shared: None,
            may_write: true,
            backing,
        });
        self.buffers[buffer] = Bound { binding: Some(Binding::Slot(slot)), is_own: true, transfer };
        Ok(())
    }

    fn declared_shape(
        &self,
        row: &BufferRow,
        sizes: &[Expression],
        evaluator: &mut Evaluator,
    ) -> Result<Option<Shape>> {
        let shape = match (sizes, row.image) {
            ([], _) => return Ok(None),
            (_, Some((format, dimensions))) => {
                Shape::image(format, row.element.size, &evaluator.extent(sizes)?[..dimensions])?
            }
            (&[len, ..], None) => Shape::buffer(evaluator.size(len)?, row.element.size)?,
        };
        self.recorder.context.check(shape).map(|()| Some(shape))
    }

    fn close(&mut self, buffer: usize) {
        let bound = &mut self.buffers[buffer];
        if let (Some(Binding::Slot(slot)), true) = (bound.binding, bound.is_own) {
            self.recorder.batch.closed.push(slot);
            bound.is_own = false;
        }
    }
}

fn stopped() -> Fault {
    Fault(Error::new(ErrorKind::Cancelled, "an earlier stage failed"))
}
