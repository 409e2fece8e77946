//! Finds the edges of expressions, from the inside.

use std::ops::Range;

use super::super::brackets::Tokens;
use super::super::lexer::TokenKind;
use super::super::unit::Function;

#[derive(Clone, Copy)]
pub(super) struct Syntax<'u, 't, 'a> {
    pub tokens: &'u Tokens<'t, 'a>,
    pub function: &'u Function<'a>,
}

impl Syntax<'_, '_, '_> {
    /// Whether this bracket belongs to a call or to a statement such as `if`.
    pub fn opens_list(self, open: usize) -> bool {
        let before = self.tokens.before(open);
        (self.tokens.is_identifier(open - 1) && !precedes_expression(before))
            || before.ends_with('"')
    }

    /// Whether an operand certainly ends at this token, which makes a following `&` binary.
    pub fn ends_operand(self, at: usize) -> bool {
        let tokens = self.tokens;
        match (tokens.all[at].kind, tokens.text(at)) {
            (TokenKind::Number, _) | (_, "]") => true,
            (TokenKind::Identifier, word) => !precedes_expression(word),
            (_, ")") => tokens.partner(at).is_some_and(|open| {
                // A group that starts with an unknown word may be a cast.
                let is_value = !tokens.is_identifier(open + 1)
                    || self.function.variables.named_at.contains_key(&(open + 1));
                !is_control(tokens.before(open)) && (self.opens_list(open) || is_value)
            }),
            _ => false,
        }
    }

    pub fn in_conditional(self, start: usize) -> bool {
        self.tokens.before(start) == "?" || self.question_mark_of(start - 1).is_some()
    }

    /// The bracket of the call or the statement whose list this position is in.
    pub fn list_around(self, at: usize) -> Option<usize> {
        self.tokens
            .enclosing(at)
            .filter(|&open| self.tokens.text(open) == "(" && self.opens_list(open))
    }

    /// How many arguments of the list at `open` come before the one at `at`.
    pub fn position_in_list(self, open: usize, at: usize) -> usize {
        let next_comma = |&after: &usize| {
            let comma = self.boundary(after + 1, |text| text == ",");
            (comma < at).then_some(comma)
        };
        std::iter::successors(Some(open), next_comma).count() - 1
    }

    /// Whether the expression is a statement, but not the last of a `({ .. })`.
    pub fn is_discarded(self, start: usize, end: usize) -> bool {
        let tokens = self.tokens;
        let semicolon = self.boundary(end, |_| false);
        let next = tokens.find(semicolon..tokens.all.len(), |text| text != ";");
        tokens.text(semicolon) == ";"
            && !self.is_returned(start)
            && (tokens.text(next), tokens.text(next + 1)) != ("}", ")")
    }

    pub fn is_returned(self, at: usize) -> bool {
        self.tokens.before(self.boundary_before(at, |_| false)) == "return"
    }

    /// Where the expression that goes on at `at` ends. What stands between `?` and `:` is skipped
    /// as if it were in brackets.
    pub fn boundary(self, mut at: usize, stops: impl Fn(&str) -> bool) -> usize {
        let mut open_conditionals = 0;
        while at < self.function.body.end {
            match self.tokens.text(at) {
                ")" | "]" | "}" | ";" => break,
                text if open_conditionals == 0 && stops(text) => break,
                "?" => open_conditionals += 1,
                ":" if open_conditionals > 0 => open_conditionals -= 1,
                _ => {}
            }
            at = self.tokens.skip(at);
        }
        at
    }

    /// Where the expression that reaches `at` starts.
    pub fn boundary_before(self, mut at: usize, stops: impl Fn(&str) -> bool) -> usize {
        while let Some(previous) = self.step_back(at) {
            at = match self.tokens.text(previous) {
                // In `&p[i] + 1`, the ampersand belongs to the sum.
                "&" if !self.ends_operand(previous - 1) => previous,
                text if stops(text) => break,
                ":" if let Some(question_mark) = self.question_mark_of(previous) => question_mark,
                ":" => break,
                _ => previous,
            };
        }
        at
    }

    /// The start of the token or the group before `at`, if that is in the same expression.
    fn step_back(self, at: usize) -> Option<usize> {
        let tokens = self.tokens;
        let group = tokens.partner(at - 1).filter(|&open| open < at - 1);
        match (tokens.before(at), group) {
            _ if at <= self.function.body.start => None,
            (")", Some(open)) if is_control(tokens.before(open)) => None,
            (")" | "]", Some(open)) => Some(open),
            ("}", Some(open)) if self.is_compound_literal(open) => Some(open),
            ("(" | "[" | "{" | "}" | ";" | "return" | "else" | "do", _) => None,
            _ => Some(at - 1),
        }
    }

    fn is_compound_literal(self, brace: usize) -> bool {
        self.tokens.before(brace) == ")"
            && self.tokens.partner(brace - 1).is_some_and(|open| !self.opens_list(open))
    }

    /// `None` unless the token is the `:` of a conditional.
    fn question_mark_of(self, colon: usize) -> Option<usize> {
        if self.tokens.text(colon) != ":" {
            return None;
        }
        let mut colons = 0;
        std::iter::successors(Some(colon), |&at| self.step_back(at)).find(|&at| {
            colons += self.conditional_balance(at);
            colons == 0
        })
    }

    /// Whether the range runs out of the middle of a conditional that starts before it.
    pub fn has_stray_colon(self, range: Range<usize>) -> bool {
        let outside_groups =
            std::iter::successors(Some(range.start), |&at| Some(self.tokens.skip(at)));
        let marks = outside_groups.take_while(|&at| at < range.end);
        marks.map(|at| self.conditional_balance(at)).sum::<i32>() > 0
    }

    fn conditional_balance(self, at: usize) -> i32 {
        match self.tokens.text(at) {
            ":" => 1,
            "?" => -1,
            _ => 0,
        }
    }

    /// Where `a.b[i]->c` starts, given the position of `c`.
    pub fn start_of_member_access(self, member: usize) -> usize {
        let tokens = self.tokens;
        let mut at = member;
        while let Some(previous) = self.step_back(at) {
            let continues = match tokens.text(at) {
                "." | "->" | "[" => true,
                "(" => self.opens_list(at),
                _ => matches!(tokens.text(previous), "." | "->"),
            };
            if !continues {
                break;
            }
            at = previous;
        }
        at
    }
}

pub(in super::super) fn is_assignment(text: &str) -> bool {
    matches!(text, "=" | "+=" | "-=" | "*=" | "/=" | "%=" | "&=" | "|=" | "^=" | "<<=" | ">>=")
}

/// Whether an lvalue after this word, or in the brackets after it, may be written or stay an
/// lvalue. A string stands before an operand of `asm`, as in `"=r"(p[0])`.
pub(in super::super) fn hands_on_lvalue(word: &str) -> bool {
    matches!(word, "_Generic" | "__builtin_choose_expr" | "__builtin_addressof")
        || matches!(word, "__real__" | "__real" | "__imag__" | "__imag" | "__extension__")
        || word.ends_with('"')
}

pub(super) fn is_control(word: &str) -> bool {
    matches!(word, "if" | "while" | "for" | "switch")
}

/// Whether the operand of this word is never evaluated.
pub(super) fn only_asks_type(word: &str) -> bool {
    matches!(word, "sizeof" | "vec_step" | "__alignof__" | "_Alignof" | "typeof" | "__typeof__")
}

fn precedes_expression(word: &str) -> bool {
    matches!(word, "return" | "else" | "do" | "__extension__") || only_asks_type(word)
}
