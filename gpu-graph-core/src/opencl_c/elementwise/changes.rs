//! Finds where a function's variables may change.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use super::super::access::is_assignment;
use super::super::brackets::Tokens;
use super::super::lexer::TokenKind;
use super::super::variables::Variables;

pub struct Changes {
    /// The variable, by the position of its name.
    visible: BTreeMap<usize, usize>,
    /// Variables whose address is taken, which may change anywhere.
    escaped: HashSet<usize>,
}

impl Changes {
    pub fn find(tokens: &Tokens, variables: &Variables) -> Self {
        let (mut visible, mut escaped) = (BTreeMap::new(), HashSet::new());
        for (&at, &variable) in &variables.named_at {
            let Range { start, end } = with_brackets(tokens, at..at + 1);
            let (before, after) = (tokens.before(start), tokens.text(end));
            // In `*p = 1`, `&p[i]` and `++p->x`, it is not `p` that is meant.
            let is_operand = before == "*" || ends_cast(tokens, variables, start - 1);
            let has_suffix = matches!(after, "[" | "->");
            if follows_address_of(tokens, variables, start) && !has_suffix {
                escaped.insert(variable);
            } else if is_step(after)
                || (is_step(before) && !has_suffix)
                || (is_assignment(after) && !is_operand)
            {
                visible.insert(at, variable);
            }
        }
        Self { visible, escaped }
    }

    /// A variable comes once for each place where it changes.
    pub fn within(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        self.visible.range(range.start..range.end.max(range.start)).map(|(_, &variable)| variable)
    }

    pub fn has_escaped(&self, variable: usize) -> bool {
        self.escaped.contains(&variable)
    }
}

pub fn is_step(text: &str) -> bool {
    matches!(text, "++" | "--")
}

/// An operand with the brackets around it, which may only group it.
pub fn with_brackets(tokens: &Tokens, mut range: Range<usize>) -> Range<usize> {
    while tokens.before(range.start) == "(" && tokens.text(range.end) == ")" {
        // In `if (p) ++i`, they are the statement's.
        if matches!(tokens.before(range.start - 1), "if" | "while" | "switch") {
            break;
        }
        range = range.start - 1..range.end + 1;
    }
    range
}

pub fn ends_cast(tokens: &Tokens, variables: &Variables, at: usize) -> bool {
    tokens.partner(at).is_some_and(|open| open < at && variables.casts.contains_key(&open))
}

/// Whether the token before `at` is an `&` that may have nothing on its left.
pub fn follows_address_of(tokens: &Tokens, variables: &Variables, at: usize) -> bool {
    let is_operand = |left: usize| {
        variables.named_at.contains_key(&left)
            || tokens.all.get(left).is_some_and(|token| token.kind == TokenKind::Number)
            || tokens.text(left) == "]"
    };
    tokens.before(at) == "&" && !is_operand(at.wrapping_sub(2))
}
