//! Records one pass through a segment.

use std::ops::Range;

use super::evaluator::{Evaluate, Evaluator};
use super::frame::Bound;
use super::recorder::Binding;
use super::{Expression, Fault, Frame, Instruction, Site, Value};
use crate::execution::{Action, Op, Stage};
use crate::{Error, Result};

impl Frame<'_> {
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
    pub(super) fn begin_in_full(&mut self, segment: usize) {
        let (batch, count) = (&mut self.recorder.batch, self.site.part.segments[segment].len());
        (self.segment, self.pass, self.first_value) =
            (segment, batch.ops.len(), batch.values.len());
        batch.ops.resize_with(self.pass + count, Op::default);
        batch.slots.reserve(2 * count);
        batch.values.reserve(8 * count);
    }

    /// Carries out some of the definition's instructions.
    #[inline]
    pub fn run(
        &mut self,
        instructions: Range<usize>,
        expressions: Range<Expression>,
        mut evaluate: impl FnMut(Expression, &mut Option<Value>) -> Result<bool, Fault>,
    ) -> Result<(), Fault> {
        let (Some(model), true) = (self.model, self.is_repeating) else {
            return self.run_in_full(instructions, expressions, &mut evaluate);
        };
        self.continue_repeat(model, expressions.clone(), &mut evaluate).or_else(|departure| {
            self.depart(departure, instructions.end, expressions.end, &mut evaluate)
        })
    }

    /// Only the `unknown` expressions are evaluated anew.
    pub(super) fn run_in_full(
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
        if let (Some(model), true) = (self.model, self.is_repeating) {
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

    #[inline]
    pub(super) fn op_of(&self, node: usize) -> usize {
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
}
