//! Asks a body for the value of an expression, once, when a stage first needs it.

use std::ops::Range;

use super::{Definition, Expression, Fault, Value};
use crate::{Error, Result};

pub type Evaluate<'a> = &'a mut dyn FnMut(Expression) -> Result<Value, Fault>;

pub struct Evaluator<'a> {
    evaluate: Evaluate<'a>,
    definition: &'static Definition,
    first: Expression,
    values: &'a mut Vec<Option<Value>>,
}

impl<'a> Evaluator<'a> {
    /// `values` is only room to work in.
    #[inline]
    pub fn new(
        definition: &'static Definition,
        expressions: Range<Expression>,
        evaluate: Evaluate<'a>,
        values: &'a mut Vec<Option<Value>>,
    ) -> Self {
        values.clear();
        values.resize_with(expressions.len(), || None);
        Self { evaluate, definition, first: expressions.start, values }
    }

    /// For an expression that only one stage has.
    pub fn take(&mut self, expression: Expression) -> Result<Value> {
        evaluate(self.evaluate, self.definition, expression)
    }

    #[inline]
    pub fn value(&mut self, expression: Expression) -> Result<&Value> {
        match &mut self.values[expression - self.first] {
            Some(known) => Ok(known),
            place => Ok(place.insert(evaluate(self.evaluate, self.definition, expression)?)),
        }
    }

    #[inline]
    pub fn size(&mut self, expression: Expression) -> Result<usize> {
        let &Value::Integer(value) = self.value(expression)? else {
            unreachable!("the macro makes every size an integer")
        };
        usize::try_from(value).map_err(|_| self.no_size(expression, value))
    }

    /// Up to three sizes, and then ones.
    #[inline]
    pub fn extent(&mut self, sizes: &[Expression]) -> Result<[usize; 3]> {
        let mut axis = |axis: usize| sizes.get(axis).map_or(Ok(1), |&size| self.size(size));
        Ok([axis(0)?, axis(1)?, axis(2)?])
    }

    #[cold]
    fn no_size(&self, expression: Expression, value: i128) -> Error {
        Error::invalid(format!("`{}` is {value}, which cannot be a size", self.text(expression)))
    }

    pub fn text(&self, expression: Expression) -> &'static str {
        self.definition.expressions[expression]
    }
}

#[inline(never)]
fn evaluate(code: Evaluate, definition: &Definition, expression: Expression) -> Result<Value> {
    code(expression).map_err(|Fault(error)| {
        let text = definition.expressions[expression];
        error.leads_to(error.kind(), format_args!("`{text}` has no value"))
    })
}
