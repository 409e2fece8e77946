//! What is known at a point of a kernel, and what has been found up to there.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use super::super::access::hands_on_lvalue;
use super::super::types::{Shape, Space};
use super::super::unit::{Function, Unit};
use super::accesses::Sighting;
use super::behaviour::query_at;
use super::changes::Changes;
use super::file_scope::FileScope;
use super::statements;
use super::values::{Pointer, Precision, SymbolicInteger, Value, holds_index};
use crate::fusion::{Atom, Guard, Query, Sum};

/// Tracing gives up long before the reader as a whole would refuse the program.
const LOOKS: usize = 4000;
const LOOKS_PER_TOKEN: usize = 40;
/// Each branch copies them all.
const MOST_VALUES: usize = 128;

pub struct Tracer<'u, 't, 'a> {
    pub unit: &'u Unit<'t, 'a>,
    pub function: &'u Function<'a>,
    pub file_scope: &'u FileScope<'a>,
    pub changes: &'u Changes,
    pub state: State<'a>,
    /// The loops around this point, each with the depth of its counter if it has one.
    pub loops: Vec<Option<usize>>,
    pub findings: TracedAccesses<'a>,
    last_look: usize,
}

#[derive(Clone, Default)]
pub struct State<'a> {
    /// By variable. One that is missing points into no traced buffer.
    pub values: BTreeMap<usize, Value<'a>>,
    pub guards: Vec<Guard>,
}

#[derive(Default)]
pub struct TracedAccesses<'a> {
    pub sightings: Vec<Sighting<'a>>,
    /// The positions of parameters that may be used in other ways too.
    pub untraced: HashSet<usize>,
    /// The positions of calls about the group that drop out of the value which they are part of.
    pub cancelled: HashSet<usize>,
}

impl<'u, 't, 'a> Tracer<'u, 't, 'a> {
    /// `None` if nothing can be said of any pointer.
    pub fn trace(
        unit: &'u Unit<'t, 'a>,
        function: &'u Function<'a>,
        file_scope: &'u FileScope<'a>,
    ) -> Option<TracedAccesses<'a>> {
        let (tokens, body) = (&unit.tokens, function.body.clone());
        let mut words = body.clone().filter(|&at| tokens.is_identifier(at));
        if function.has_blocks || words.any(|at| hides_flow(tokens.text(at))) {
            return None;
        }
        let last_look = tokens.looks() + LOOKS + LOOKS_PER_TOKEN * body.len();
        let changes = &Changes::find(tokens, &function.variables);
        let (state, loops, findings) = Default::default();
        let mut tracer =
            Tracer { unit, function, file_scope, changes, state, loops, findings, last_look };
        (0..function.parameters.len()).for_each(|position| tracer.receive(position));
        tracer.run(&statements::parse(tokens, body)?)?;
        (!tracer.is_out_of_time()).then_some(tracer.findings)
    }

    pub fn is_out_of_time(&self) -> bool {
        self.unit.tokens.looks() > self.last_look
    }

    fn receive(&mut self, parameter: usize) {
        let ty = &self.function.variables.all[parameter].ty;
        let value = match &ty.shape {
            Shape::Pointer(target) if target.space == Some(Space::Global) => {
                let (offset, target) = (Some(SymbolicInteger::number(0)), target.as_ref().clone());
                Value::Pointer(Pointer { parameter, offset, unit: 0, target })
            }
            Shape::Number(_) if holds_index(ty) => {
                Value::Integer(SymbolicInteger::new(Sum::atom(Atom::Argument(parameter))))
            }
            _ => return,
        };
        self.set(parameter, Some(value));
    }

    pub fn set(&mut self, variable: usize, value: Option<Value<'a>>) {
        self.state.values.remove(&variable);
        let Some(value) = value else { return };
        let ty = &self.function.variables.all[variable].ty;
        // Other work-items may change what is not private.
        let can_follow = ty.space.is_none()
            && !self.changes.has_escaped(variable)
            && self.state.values.len() < MOST_VALUES;
        match value.clone().converted_to(ty) {
            Some(converted) if can_follow => _ = self.state.values.insert(variable, converted),
            _ => self.lose(&value),
        }
    }

    /// For a value that goes where it cannot be followed.
    pub fn lose(&mut self, value: &Value) {
        if let Value::Pointer(pointer) = value {
            self.findings.untraced.insert(pointer.parameter);
        }
    }

    /// A pointer is still taken to point into its buffer, so that its next use is noticed.
    pub fn forget_changes(&mut self, range: Range<usize>) {
        for variable in self.changes.within(range) {
            match self.state.values.get_mut(&variable) {
                Some(Value::Pointer(pointer)) => pointer.offset = None,
                _ => _ = self.state.values.remove(&variable),
            }
        }
    }

    /// Keeps the values that hold in `other` too.
    pub fn join(&mut self, mut other: BTreeMap<usize, Value<'a>>) {
        let vague = |pointer| Value::Pointer(Pointer { offset: None, ..pointer });
        for (variable, ours) in std::mem::take(&mut self.state.values) {
            let joined = match (ours, other.remove(&variable)) {
                (Value::Integer(a), Some(Value::Integer(b))) if a == b => Value::Integer(a),
                (Value::Pointer(a), Some(Value::Pointer(b))) if a.parameter != b.parameter => {
                    self.findings.untraced.extend([a.parameter, b.parameter]);
                    continue;
                }
                (Value::Pointer(a), Some(Value::Pointer(b)))
                    if (&a.offset, a.unit) == (&b.offset, b.unit) =>
                {
                    Value::Pointer(a)
                }
                (Value::Pointer(pointer), _) => vague(pointer),
                (Value::Integer(_), _) => continue,
            };
            self.state.values.insert(variable, joined);
        }
        let rest = other.into_iter().filter_map(|(at, value)| Some((at, vague(value.pointer()?))));
        self.state.values.extend(rest);
    }

    /// Notes the calls about the group in an expression whose value does not depend on the group.
    pub fn note_cancelled(&mut self, range: Range<usize>, value: &SymbolicInteger) {
        let is_of_group =
            |atom: &Atom| matches!(atom, Atom::Query(Query(f, _)) if f.tells_of_group());
        let mut atoms = value.short_factors.iter().chain([&value.sum]).flat_map(Sum::atoms);
        if value.precision == Precision::Rising && !atoms.any(is_of_group) {
            let tokens = &self.unit.tokens;
            self.findings.cancelled.extend(range.filter(|&at| query_at(tokens, at).is_some()));
        }
    }
}

/// With one of these, control may jump, or a name may mean or change a variable unnoticed.
fn hides_flow(word: &str) -> bool {
    matches!(word.trim_matches('_'), "goto" | "enum" | "typeof" | "typeof_unqual" | "auto_type")
        || hands_on_lvalue(word)
}
