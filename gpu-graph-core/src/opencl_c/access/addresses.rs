//! Follows a pointer that was cast to an integer, as a test of its alignment does.
//!
//! The integer is harmless once it has been compared, or cut down to a few bits.

use std::ops::Range;

use super::super::effect::Effect;
use super::super::expression::{constant, precedence};
use super::operators::binds_less_than;
use super::{Expression, Growth, Trace};

/// No alignment is larger than a page, and so few bits cannot make a pointer.
const LARGEST_ALIGNMENT: usize = 4096;

impl<'a> Trace<'_, '_, '_, 'a> {
    pub(super) fn integer_arithmetic(&self, address: &Expression<'a>) -> Option<Growth<'a>> {
        let (syntax, &Expression { start, end, .. }) = (self.syntax, address);
        let (before, after) = (syntax.tokens.before(start), syntax.tokens.text(end));
        let is_left_operand = precedence(after) > precedence(before);
        let operator = if is_left_operand { after } else { before };
        let ends_operand = |text: &str| text == operator || binds_less_than(text, operator);
        let is_harmless = match operator {
            _ if before == "!" => true,
            "==" | "!=" | "<" | ">" | "<=" | ">=" | "&&" | "||" => true,
            "&" | "%" if is_left_operand => {
                self.is_small(end + 1..syntax.boundary(end + 1, ends_operand))
            }
            "&" => self.is_small(syntax.boundary_before(start - 1, ends_operand)..start - 1),
            _ => precedence(operator).map(|_| false)?,
        };
        Some(if is_harmless {
            Growth::Ends(Effect::NONE)
        } else {
            self.widen_to_operator(address, operator)
        })
    }

    /// Whether it is a small constant, `sizeof(..)` or `sizeof(..) - 1`.
    fn is_small(&self, mut range: Range<usize>) -> bool {
        let tokens = self.syntax.tokens;
        while tokens.text(range.start) == "(" && tokens.skip(range.start) == range.end {
            range = range.start + 1..range.end - 1;
        }
        if tokens.text(range.start) == "sizeof" {
            let rest = tokens.skip(range.start + 1)..range.end;
            return rest.is_empty() || rest.map(|at| tokens.text(at)).eq(["-", "1"]);
        }
        constant(tokens, range).is_some_and(|value| value <= LARGEST_ALIGNMENT)
    }
}
