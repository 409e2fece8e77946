//! Finds the loads and stores in an expression, and the pointers that are used in any other way.

use std::ops::Range;

use super::super::access::is_assignment;
use super::super::types::{Number, Shape, Type};
use super::changes::{ends_cast, follows_address_of, is_step, with_brackets};
use super::statements::DEPTH;
use super::tracer::Tracer;
use super::values::{Pointer, Precision, SymbolicInteger, Value};
use crate::fusion::{Atom, MemoryAccess};

/// One access in the text.
pub struct Sighting<'a> {
    pub parameter: usize,
    pub access: MemoryAccess,
    pub ty: Type<'a>,
    pub tokens: Range<usize>,
    /// Whether its tokens are an lvalue such as `p[i]`, whose index cannot have wrapped around.
    pub is_plain: bool,
    pub usage: Usage,
    /// Whether it is in a loop, and whether a later pass may come to the same address.
    pub is_in_loop: bool,
    pub may_recur: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Usage {
    Load,
    /// The target of an assignment that is a statement, which ends before `end`.
    Target {
        end: usize,
        also_loads: bool,
    },
    /// It may load, store or both.
    Other,
}

impl<'a> Tracer<'_, '_, 'a> {
    /// No variable that the range changes may still be known.
    pub fn find_accesses(&mut self, range: Range<usize>) -> Option<()> {
        self.search(range, 0)
    }

    /// The same for an expression whose value is not used.
    pub fn find_accesses_in_statement(&mut self, range: Range<usize>) -> Option<()> {
        let known = self.findings.sightings.len();
        self.search(range.clone(), 0)?;
        let first = self.findings.sightings.get(known).map(|sighting| sighting.tokens.clone());
        if let Some(first) = first.filter(|first| first.start == range.start) {
            let operator = self.unit.tokens.text(self.with_members(first).end);
            if is_assignment(operator) || is_step(operator) {
                let usage = Usage::Target { end: range.end, also_loads: operator != "=" };
                self.findings.sightings[known].usage = usage;
            }
        }
        Some(())
    }

    fn search(&mut self, range: Range<usize>, depth: usize) -> Option<()> {
        if depth == DEPTH || self.is_out_of_time() {
            return None;
        }
        let tokens = &self.unit.tokens;
        let (mut at, mut operand_start) = (range.start, range.start);
        while at < range.end {
            let text = tokens.text(at);
            if text == "?" {
                at = self.search_arms(operand_start..at, range.end, depth)?;
            } else if let Some(end) = self.access(at..range.end, at == range.start, depth) {
                at = end;
            } else if let Some(inside) = tokens.inside(at) {
                at = inside.end + 1;
                self.search(inside, depth + 1)?;
            } else {
                let variable = self.function.variables.named_at.get(&at);
                if let Some(Value::Pointer(pointer)) =
                    variable.and_then(|v| self.state.values.get(v))
                {
                    self.findings.untraced.insert(pointer.parameter);
                }
                at += 1;
                if matches!(text, "," | ";" | ":") || is_assignment(text) {
                    operand_start = at;
                }
            }
        }
        Some(())
    }

    /// Searches what follows the condition of a `? :`, and returns the position after that.
    fn search_arms(&mut self, condition: Range<usize>, end: usize, depth: usize) -> Option<usize> {
        let (tokens, mut open) = (&self.unit.tokens, 0);
        let colon = tokens.find(condition.end..end, |text| {
            open += isize::from(text == "?") - isize::from(text == ":");
            open == 0
        });
        let rest = (colon + 1).min(end);
        let last = tokens.find(rest..end, |text| matches!(text, "," | ";"));
        for (arm, truth) in [(condition.end + 1..colon, true), (rest..last, false)] {
            let known = self.state.guards.len();
            self.assume(condition.clone(), truth);
            self.search(arm, depth + 1)?;
            self.state.guards.truncate(known);
        }
        Some(last)
    }

    /// Records the access at the start of `range`, if there is one, and returns its end.
    fn access(&mut self, range: Range<usize>, is_first: bool, depth: usize) -> Option<usize> {
        let (tokens, variables, start) = (&self.unit.tokens, &self.function.variables, range.start);
        let is_pointer = |v| matches!(self.state.values.get(v), Some(Value::Pointer(_)));
        match tokens.text(start) {
            "*" => {}
            // These brackets hold the arguments of a call.
            "(" if !is_first && tokens.is_identifier(start - 1) => return None,
            "(" if !is_first
                && tokens.before(start) == ")"
                && !ends_cast(tokens, variables, start - 1) =>
            {
                return None;
            }
            "(" if matches!(tokens.text(tokens.skip(start)), "[" | "->") => {}
            name if name.starts_with('v') && tokens.text(start + 1) == "(" => {
                return self.vector_access(start, depth);
            }
            _ => variables.named_at.get(&start).filter(|v| is_pointer(v)).map(drop)?,
        }
        let (pointer, end) = self.address(range)?;
        let whole = self.with_members(start..end);
        let (before, after) = (tokens.before(whole.start), tokens.text(whole.end));
        if follows_address_of(tokens, variables, whole.start)
            || self.may_decay(&pointer, start..end)
        {
            return None;
        }
        let may_store = is_step(before) || is_step(after) || is_assignment(after);
        self.record(pointer, 1, start..end, if may_store { Usage::Other } else { Usage::Load })?;
        Some(end)
    }

    /// `vload4(i, p)`, `vstore4(value, i, p)` and their like.
    fn vector_access(&mut self, name: usize, depth: usize) -> Option<usize> {
        let (tokens, word) = (&self.unit.tokens, self.unit.tokens.text(name));
        let lanes = word.strip_prefix("vload").or(word.strip_prefix("vstore"))?;
        let lanes = Number::named(&format!("int{lanes}")).filter(|n| n.lanes > 1)?.lanes.into();
        let arguments = tokens.split(tokens.inside(name + 1)?, ",");
        let [stored @ .., index, pointer] = &arguments[..] else { return None };
        let index =
            self.value(index.clone())?.integer()?.apply("*", &SymbolicInteger::number(lanes))?;
        let pointer = self.apply(self.value(pointer.clone())?, "+", Value::Integer(index))?;
        let (end, is_built_in) = (tokens.skip(name + 1), !self.unit.by_name.contains_key(word));
        let usage = if stored.is_empty() { Usage::Load } else { Usage::Other };
        self.record(pointer.pointer().filter(|_| is_built_in)?, lanes, name..end, usage)?;
        stored.iter().try_for_each(|value| self.search(value.clone(), depth + 1))?;
        Some(end)
    }

    fn record(
        &mut self,
        pointer: Pointer<'a>,
        elements: i64,
        tokens: Range<usize>,
        usage: Usage,
    ) -> Option<()> {
        let offset = pointer.offset.filter(|offset| offset.sum.is_linear())?;
        let bytes = self.size_of(&pointer.target)? * elements;
        // A `vstore` also holds its value, which is no part of the offset.
        if elements == 1 {
            self.note_cancelled(tokens.clone(), &offset);
        }
        let SymbolicInteger { sum, precision, short_factors } = offset;
        let moves_with = |depth: usize| sum.atoms().any(|atom| *atom == Atom::Counter(depth));
        let may_recur = !self.loops.iter().all(|counter| counter.is_some_and(moves_with));
        // The bounds of loops that the offset ignores would only make equal accesses differ.
        let guards = self.state.guards.iter();
        let guards = guards.filter(|guard| sum.has_counter() || !guard.lesser.has_counter());
        let (guards, short_factors) = (guards.cloned().collect(), short_factors.into());
        self.findings.sightings.push(Sighting {
            parameter: pointer.parameter,
            access: MemoryAccess { offset: sum, unit: pointer.unit, bytes, guards, short_factors },
            ty: self.unit.names.complete(&pointer.target),
            tokens,
            is_plain: elements == 1 && precision == Precision::Rising,
            usage,
            is_in_loop: !self.loops.is_empty(),
            may_recur,
        });
        Some(())
    }

    /// An element with the members, components and brackets that make an lvalue of it.
    fn with_members(&self, mut range: Range<usize>) -> Range<usize> {
        let tokens = &self.unit.tokens;
        loop {
            range = with_brackets(tokens, range);
            match tokens.text(range.end) {
                "." | "->" => range.end += 2,
                "[" => range.end = tokens.skip(range.end),
                _ => return range,
            }
        }
    }

    /// Whether it names an array inside a struct, which is as good as a pointer.
    fn may_decay(&self, pointer: &Pointer<'a>, element: Range<usize>) -> bool {
        let (tokens, names) = (&self.unit.tokens, &self.unit.names);
        let (mut ty, mut range) = (names.complete(&pointer.target), element);
        loop {
            range = with_brackets(tokens, range);
            let inner = match (&ty.shape, tokens.text(range.end)) {
                (Shape::Record(record), "." | "->") => {
                    range.end += 2;
                    record.member(tokens.before(range.end)).cloned()
                }
                (Shape::Array(..), "[") => {
                    range.end = tokens.skip(range.end);
                    ty.target()
                }
                (shape, _) => return !matches!(shape, Shape::Number(_) | Shape::Record(_)),
            };
            ty = names.complete(&inner.unwrap_or_default());
        }
    }
}
