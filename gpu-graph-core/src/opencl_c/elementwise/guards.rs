//! Reads from a condition which upper bounds it sets. What is not understood sets none.

use std::ops::Range;

use super::super::access::is_assignment;
use super::statements::DEPTH;
use super::tracer::Tracer;
use super::values::{Precision, SymbolicInteger};
use crate::fusion::{Atom, Guard};

const MOST_GUARDS: usize = 12;

/// A guard, with the tokens of its lesser side.
type Found = Vec<(Guard, Range<usize>)>;

impl Tracer<'_, '_, '_> {
    /// Adds what follows from the condition being `truth`.
    pub fn assume(&mut self, condition: Range<usize>, truth: bool) {
        let mut found = Found::new();
        self.find_guards(condition, truth, 0, &mut found);
        self.add_guards(found);
    }

    /// The same at the start of a pass. `moving` are the variables that follow the loop's counter.
    pub fn assume_another_pass(&mut self, condition: Range<usize>, moving: &[usize], depth: usize) {
        let mut found = Found::new();
        self.find_guards(condition, true, 0, &mut found);
        for (guard, lesser) in &mut found {
            let variable = self.function.variables.named_at.get(&lesser.start);
            let ends_loop = lesser.len() == 1 && variable.is_some_and(|v| moving.contains(v));
            guard.ends_loop = ends_loop.then_some(depth);
        }
        self.add_guards(found);
    }

    fn add_guards(&mut self, found: Found) {
        let room = MOST_GUARDS.saturating_sub(self.state.guards.len());
        self.state.guards.extend(found.into_iter().map(|(guard, _)| guard).take(room));
    }

    fn find_guards(&self, range: Range<usize>, truth: bool, depth: usize, found: &mut Found) {
        let tokens = &self.unit.tokens;
        let binds_less = |text: &str| matches!(text, "," | "?") || is_assignment(text);
        if depth == DEPTH
            || self.is_out_of_time()
            || tokens.find(range.clone(), binds_less) < range.end
        {
            return;
        }
        for (operator, holds_for_all) in [("||", !truth), ("&&", truth)] {
            let parts = tokens.split(range.clone(), operator);
            if parts.len() > 1 {
                for part in parts.into_iter().filter(|_| holds_for_all) {
                    self.find_guards(part, truth, depth + 1, found);
                }
                return;
            }
        }
        let is_negated = tokens.text(range.start) == "!";
        let open = range.start + usize::from(is_negated);
        match tokens.inside(open) {
            Some(inside) if tokens.text(open) == "(" && inside.end + 1 == range.end => {
                self.find_guards(inside, truth != is_negated, depth + 1, found);
            }
            _ => found.extend(self.comparison(range, truth)),
        }
    }

    fn comparison(&self, range: Range<usize>, truth: bool) -> Option<(Guard, Range<usize>)> {
        let tokens = &self.unit.tokens;
        let compares = |text: &str| matches!(text, "<" | "<=" | ">" | ">=" | "==" | "!=");
        let at = Some(tokens.find(range.clone(), compares)).filter(|&at| at < range.end)?;
        let (left, right) = (range.start..at, at + 1..range.end);
        let (lesser_tokens, greater, or_equal) = match (tokens.text(at), truth) {
            ("<", true) | (">=", false) => (left, right, false),
            ("<=" | "==", true) | (">" | "!=", false) => (left, right, true),
            (">", true) | ("<=", false) => (right, left, false),
            (">=", true) | ("<", false) => (right, left, true),
            _ => return None,
        };
        let side = |range, loosest| {
            let SymbolicInteger { sum, precision, short_factors } = self.value(range)?.integer()?;
            (precision <= loosest && short_factors.is_empty()).then_some(sum)
        };
        let lesser = side(lesser_tokens.clone(), Precision::Rising)?;
        let greater = side(greater, Precision::Lowered)?;
        let is_bound = lesser.atoms().any(Atom::varies) && !greater.atoms().any(Atom::varies);
        is_bound.then_some((Guard { lesser, greater, or_equal, ends_loop: None }, lesser_tokens))
    }
}
