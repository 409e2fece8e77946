//! Follows variables through statements.
//!
//! Each statement is visited once. In a loop, a variable that moves by the same step in every pass
//! is its first value plus that step times the loop's *counter*; any other that changes is unknown.

use std::mem;
use std::ops::Range;

use super::changes::is_step;
use super::statements::{Loop, Statement};
use super::tracer::Tracer;
use super::values::{SymbolicInteger, Value};
use crate::fusion::{Atom, MOST_COUNTERS, Sum};

/// Whether control can reach the end of a statement.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Continues,
    Leaves,
}

/// `variable += step` or `variable -= step`, however it is spelled.
struct Advance<'a> {
    variable: usize,
    operator: &'a str,
    step: SymbolicInteger,
}

impl<'a> Tracer<'_, '_, 'a> {
    /// `None` if the kernel cannot be followed.
    pub fn run(&mut self, statement: &Statement) -> Option<Reach> {
        if self.is_out_of_time() {
            return None;
        }
        match statement {
            Statement::Block(statements) => {
                return statements.iter().try_fold(Reach::Continues, |flow, statement| {
                    Some(if self.run(statement)? == Reach::Leaves { Reach::Leaves } else { flow })
                });
            }
            Statement::If { condition, then, otherwise } => {
                return self.branch(condition.clone(), then, otherwise);
            }
            Statement::Exit(range) => return self.pass_over(range.clone()).map(|()| Reach::Leaves),
            Statement::Simple(range) => self.simple(range.clone())?,
            Statement::Loop(repeated) => self.repeat(repeated)?,
            Statement::Switch(range) => self.pass_over(range.clone())?,
        }
        Some(Reach::Continues)
    }

    /// For code whose changes to variables are not followed.
    fn pass_over(&mut self, range: Range<usize>) -> Option<()> {
        self.forget_changes(range.clone());
        self.find_accesses(range)
    }

    fn simple(&mut self, range: Range<usize>) -> Option<()> {
        let (tokens, variables) = (&self.unit.tokens, &self.function.variables);
        let parts = tokens.split(range.clone(), ",");
        let equals = |part: &Range<usize>| tokens.find(part.clone(), |text| text == "=");
        if parts.first().is_some_and(|part| variables.initialised_at.contains_key(&equals(part))) {
            return parts.into_iter().try_for_each(|part| self.declare(equals(&part), part));
        }
        // A declaration that was not understood may hide a variable.
        let (first, second) = (range.start, range.start + 1);
        let may_declare = !range.is_empty()
            && tokens.is_identifier(first)
            && !variables.named_at.contains_key(&first)
            && (tokens.is_identifier(second)
                || tokens.text(second) == "*"
                || self.unit.names.starts_type(tokens.text(first)));
        if may_declare && tokens.text(first) != "typedef" {
            return None;
        }
        parts.into_iter().try_for_each(|part| self.expression(part))
    }

    fn declare(&mut self, equals: usize, part: Range<usize>) -> Option<()> {
        let variable = *self.function.variables.initialised_at.get(&equals)?;
        self.find_accesses(part.start..equals)?;
        let value = self.evaluate((equals + 1).min(part.end)..part.end)?;
        self.set(variable, value);
        Some(())
    }

    /// Gives the value of an expression, or else looks for accesses in it.
    fn evaluate(&mut self, range: Range<usize>) -> Option<Option<Value<'a>>> {
        let value = self.value(range.clone());
        match &value {
            Some(Value::Integer(integer)) => self.note_cancelled(range, integer),
            Some(Value::Pointer(pointer)) => {
                pointer.offset.iter().for_each(|offset| self.note_cancelled(range.clone(), offset));
            }
            None => self.pass_over(range)?,
        }
        Some(value)
    }

    fn expression(&mut self, range: Range<usize>) -> Option<()> {
        let named = self.function.variables.named_at.get(&range.start).copied();
        if let Some(Advance { variable, operator, step }) = self.advance(range.clone()) {
            self.note_cancelled(range.clone(), &step);
            let old = self.state.values.get(&variable).cloned();
            match old.and_then(|old| self.apply(old, operator, Value::Integer(step))) {
                Some(new) => self.set(variable, Some(new)),
                None => self.forget_changes(range),
            }
        } else if let Some(variable) =
            named.filter(|_| self.unit.tokens.text(range.start + 1) == "=")
        {
            let value = self.evaluate(range.start + 2..range.end)?;
            self.assign(variable, value);
        } else {
            self.forget_changes(range.clone());
            self.find_accesses_in_statement(range)?;
        }
        Some(())
    }

    fn assign(&mut self, variable: usize, value: Option<Value<'a>>) {
        let buffer = |value: &Value<'a>| value.clone().pointer().map(|pointer| pointer.parameter);
        // The start of the loop has been visited, with the variable pointing elsewhere.
        if let Some(value) = value.as_ref().filter(|_| !self.loops.is_empty())
            && buffer(value) != self.state.values.get(&variable).and_then(buffer)
        {
            self.lose(value);
        }
        self.set(variable, value);
    }

    fn advance(&self, Range { start, end }: Range<usize>) -> Option<Advance<'a>> {
        let tokens = &self.unit.tokens;
        let named = |at: usize| self.function.variables.named_at.get(&at).copied();
        let (first, second, one) =
            (tokens.text(start), tokens.text(start + 1), SymbolicInteger::number(1));
        let (variable, operator, step) = match second {
            _ if end == start + 2 && is_step(first) => (named(start + 1)?, first, one),
            _ if end == start + 2 && is_step(second) => (named(start)?, second, one),
            "+=" | "-=" => (named(start)?, second, self.value(start + 2..end)?.integer()?),
            "=" if named(start + 2) == named(start) && tokens.text(start + 3) == "+" => {
                (named(start)?, "+", self.operand_of("+", start + 4..end)?.integer()?)
            }
            _ => return None,
        };
        Some(Advance { variable, operator: &operator[..1], step })
    }

    fn branch(
        &mut self,
        condition: Range<usize>,
        then: &Statement,
        otherwise: &Statement,
    ) -> Option<Reach> {
        self.pass_over(condition.clone())?;
        let before = self.state.clone();
        let guard_count = before.guards.len();
        self.assume(condition.clone(), true);
        let first = self.run(then)?;
        let after_first = mem::replace(&mut self.state, before);
        self.assume(condition, false);
        match (first, self.run(otherwise)?) {
            (Reach::Leaves, second) => return Some(second),
            (Reach::Continues, Reach::Leaves) => self.state = after_first,
            (Reach::Continues, Reach::Continues) => {
                self.join(after_first.values);
                self.state.guards.truncate(guard_count);
            }
        }
        Some(Reach::Continues)
    }

    fn repeat(&mut self, repeated: &Loop) -> Option<()> {
        let first_values = self.state.values.clone();
        self.forget_changes(repeated.tokens.clone());
        let in_any_pass = self.state.clone();
        self.loops.push(None);
        self.find_accesses(repeated.condition.clone())?;
        let depth = self.loops.iter().flatten().count();
        if repeated.tests_first && depth < MOST_COUNTERS {
            let counter = SymbolicInteger::new(Sum::atom(Atom::Counter(depth)));
            let mut moving = Vec::new();
            for Advance { variable, operator, step } in self.advances(repeated) {
                let first = first_values.get(&variable).cloned();
                let by = step.apply("*", &counter).map(Value::Integer);
                if let Some(value) = first.zip(by).and_then(|(a, b)| self.apply(a, operator, b)) {
                    self.state.values.insert(variable, value);
                    moving.push(variable);
                }
            }
            if !moving.is_empty() {
                self.loops.pop();
                self.loops.push(Some(depth));
            }
            self.assume_another_pass(repeated.condition.clone(), &moving, depth);
        }
        self.run(&repeated.body)?;
        // A `continue` may lead here from anywhere, and a `break` past it.
        self.state = in_any_pass.clone();
        self.simple(repeated.advance.clone())?;
        self.loops.pop();
        self.state = in_any_pass;
        Some(())
    }

    /// What happens exactly once in each pass, to variables that change nowhere else in the loop.
    fn advances(&self, repeated: &Loop) -> Vec<Advance<'a>> {
        let tokens = &self.unit.tokens;
        let may_skip = repeated.tokens.clone().any(|at| tokens.text(at) == "continue");
        let outermost = match &repeated.body {
            _ if may_skip => &[],
            Statement::Block(statements) => &statements[..],
            only => std::slice::from_ref(only),
        };
        let certain = outermost.iter().filter_map(|statement| match statement {
            Statement::Simple(range) => Some(range.clone()),
            _ => None,
        });
        let parts =
            certain.chain([repeated.advance.clone()]).flat_map(|all| tokens.split(all, ","));
        let mut changed: Vec<_> = self.changes.within(repeated.tokens.clone()).collect();
        changed.sort_unstable();
        let changes_once = |advance: &Advance| {
            let first = changed.partition_point(|&variable| variable < advance.variable);
            changed.get(first + 1) != Some(&advance.variable)
        };
        parts.filter_map(|part| self.advance(part)).filter(changes_once).collect()
    }
}
