//! Records a pass that is like the one before it as no more than a row of values.
//!
//! Every expression is still evaluated, once and in order. What is saved is checking those that
//! have not changed, and the ops. A pass that turns out to differ in more than its kernels' values
//! is recorded in full, from the values so far, and becomes the model for those that follow.

use std::ops::Range;

use super::arguments::encode;
use super::evaluator::Evaluate;
use super::pattern::Pattern;
use super::{Expression, Fault, Frame, Value};
use crate::execution::{Action, Op, Repeat};

/// The frame's last full pass, while nothing but its repeats has been recorded after it.
#[derive(Clone, Copy, Debug)]
pub struct Model<'a> {
    pattern: &'a Pattern,
    row_bytes: usize,
}

/// The expression at which a pass departed from its model.
pub struct Departure {
    expression: Expression,
    /// Why it has no value, if it has none.
    fault: Option<Fault>,
}

impl<'a> Frame<'a> {
    /// Comes after a full pass.
    pub(super) fn as_model(&self) -> Option<Model<'a>> {
        let (recorder, pattern) =
            (&*self.recorder, self.site.part.patterns[self.segment].as_ref()?);
        let is_empty = |op: &Op| matches!(op.action, Action::Nothing);
        let is_fit = recorder.may_repeat && !recorder.batch.ops[self.pass..].iter().any(is_empty);
        is_fit.then(|| Model { pattern, row_bytes: recorder.batch.values.len() - self.first_value })
    }

    #[inline]
    pub(super) fn begin_repeat(&mut self, model: Model) {
        if self.recorder.batch.last_repeat().is_none() {
            self.add_repeat(model);
        }
        let values = &mut self.recorder.batch.values;
        values.extend_from_within(values.len() - model.row_bytes..);
        self.is_repeating = true;
    }

    fn add_repeat(&mut self, Model { pattern, row_bytes }: Model) {
        let (stage, period) = (pattern.stage, pattern.period.clone());
        let first_slot = self.push_slots(&self.site.stages.all[stage]);
        let ops = &mut self.recorder.batch.ops;
        let repeat =
            Repeat { ops: self.pass..ops.len(), passes: 0, row_bytes, changes: Vec::new(), period };
        let action = Action::Repeat(Box::new(repeat));
        ops.push(Op { stage, pass: ops.len(), first_slot, action, ..Op::default() });
        self.recorder.committed = ops.len();
    }

    /// Evaluates some of the pass's expressions, and notes in its row those that have changed.
    #[inline]
    pub(super) fn continue_repeat(
        &mut self,
        model: Model,
        expressions: Range<Expression>,
        evaluate: &mut impl FnMut(Expression, &mut Option<Value>) -> Result<bool, Fault>,
    ) -> Result<(), Departure> {
        for expression in expressions {
            let has_changed = evaluate(expression, &mut self.values[expression])
                .map_err(|fault| Departure { expression, fault: Some(fault) })?;
            if has_changed {
                self.amend_row(model, expression).ok_or(Departure { expression, fault: None })?;
            }
        }
        Ok(())
    }

    /// Fails if the expression may not change, or if a kernel cannot take its value.
    #[inline]
    fn amend_row(&mut self, model: Model, expression: Expression) -> Option<()> {
        let (batch, value) = (&mut self.recorder.batch, self.values[expression].as_ref()?);
        let end = batch.values.len();
        let since_model = end - model.row_bytes - self.first_value;
        for place in model.pattern.arguments.get(&expression)? {
            let Action::Kernel { first_value, .. } = batch.ops[self.pass + place.step].action
            else {
                return None;
            };
            let in_model = first_value + place.offset;
            // It only appends, so the bytes take a detour beyond the row.
            encode(value, place.data, &mut batch.values).ok()?;
            batch.values.copy_within(end.., in_model + since_model);
            batch.values.truncate(end);
            let changes = &mut batch.last_repeat()?.changes;
            if !changes.contains(&in_model) {
                changes.push(in_model);
            }
        }
        Some(())
    }

    #[inline]
    pub(super) fn end_repeat(&mut self, model: Model) {
        let batch = &mut self.recorder.batch;
        batch.last_repeat().expect("`begin_repeat` added it").passes += 1;
        batch.repeated_kernels += model.pattern.kernels;
        self.is_repeating = false;
    }

    /// Records the pass in full after all, up to these ends of its instructions and expressions.
    pub(super) fn depart(
        &mut self,
        Departure { expression, mut fault }: Departure,
        instructions_end: usize,
        expressions_end: Expression,
        evaluate: Evaluate,
    ) -> Result<(), Fault> {
        let batch = &mut self.recorder.batch;
        if batch.last_repeat().is_some_and(|repeat| repeat.passes == 0) {
            batch.ops.pop();
            self.recorder.committed = batch.ops.len();
        }
        // The pass's row stays behind, unused.
        self.is_repeating = false;
        self.begin_in_full(self.segment);
        let start = self.site.part.definition.segments[self.segment].instructions.start;
        // An expression without a value is asked for again, so that its stage reports the fault.
        let unknown = expression + usize::from(fault.is_none())..expressions_end;
        self.run_in_full(start..instructions_end, unknown, &mut |expression, value| {
            fault.take().map_or_else(|| evaluate(expression, value), Err)
        })
    }
}
