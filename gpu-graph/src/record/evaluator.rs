//! Asks a body for the value of an expression, once, when a stage first needs it.

use super::{Definition, Expression, Fault, Value};
use crate::{Error, Result};

/// It writes the value in place, because moving one that was just written stalls the processor.
pub type Evaluate<'a> = &'a mut dyn FnMut(Expression, &mut Option<Value>) -> Result<(), Fault>;

pub struct Evaluator<'a> {
    evaluate: Evaluate<'a>,
    definition: &'static Definition,
    /// By expression; `None` for one that is yet to be evaluated.
    values: &'a mut [Option<Value>],
}

impl<'a> Evaluator<'a> {
    #[inline]
    pub fn new(
        definition: &'static Definition,
        evaluate: Evaluate<'a>,
        values: &'a mut [Option<Value>],
    ) -> Self {
        Self { evaluate, definition, values }
    }

    /// For an expression that only one stage has.
    pub fn take(&mut self, expression: Expression) -> Result<Value> {
        self.value(expression)?;
        Ok(self.values[expression].take().expect("it was just evaluated"))
    }

    #[inline(always)]
    pub fn value(&mut self, expression: Expression) -> Result<&Value> {
        let place = &mut self.values[expression];
        if place.is_none() {
            let text = || self.definition.expressions[expression];
            (self.evaluate)(expression, place).map_err(|fault| no_value(text(), fault))?;
        }
        Ok(place.as_ref().expect("the macro's code leaves a value or a fault"))
    }

    #[inline(always)]
    pub fn integer(&mut self, expression: Expression) -> Result<i128> {
        let &Value::Integer(value) = self.value(expression)? else {
            unreachable!("the macro makes every size an integer")
        };
        Ok(value)
    }

    #[inline(always)]
    pub fn size(&mut self, expression: Expression) -> Result<usize> {
        let value = self.integer(expression)?;
        usize::try_from(value).map_err(|_| self.no_size(expression, value))
    }

    /// Up to three sizes, and then ones.
    #[inline(always)]
    pub fn extent(&mut self, sizes: &[Expression]) -> Result<[usize; 3]> {
        let mut extent = [1; 3];
        for (axis, &size) in extent.iter_mut().zip(sizes) {
            *axis = self.size(size)?;
        }
        Ok(extent)
    }

    /// The first id of each dimension, and how many there are. As in Rust, a range that ends before
    /// it starts is empty.
    #[inline(never)]
    pub fn ids(
        &mut self,
        starts: &[Option<Expression>],
        ends: &[Expression],
    ) -> Result<[[usize; 3]; 2]> {
        let (mut origin, mut extent) = ([0; 3], [1; 3]);
        for (axis, (&start, &end)) in starts.iter().zip(ends).enumerate() {
            let is_empty = match start {
                Some(start) => self.integer(end)? <= self.integer(start)?,
                None => false,
            };
            origin[axis] = start.filter(|_| !is_empty).map_or(Ok(0), |start| self.size(start))?;
            extent[axis] = if is_empty { 0 } else { self.size(end)? - origin[axis] };
        }
        Ok([origin, extent])
    }

    #[cold]
    fn no_size(&self, expression: Expression, value: i128) -> Error {
        Error::invalid(format!("`{}` is {value}, which cannot be a size", self.text(expression)))
    }

    pub fn text(&self, expression: Expression) -> &'static str {
        self.definition.expressions[expression]
    }
}

#[cold]
fn no_value(text: &str, Fault(error): Fault) -> Error {
    error.leads_to(error.kind(), format_args!("`{text}` has no value"))
}
