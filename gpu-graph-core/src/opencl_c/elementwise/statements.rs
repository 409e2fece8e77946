//! A function's body as a tree of statements. Expressions stay ranges of tokens.

use std::ops::Range;

use super::super::brackets::Tokens;

/// How deep statements or expressions are followed.
pub const DEPTH: usize = 64;

pub enum Statement {
    Block(Vec<Statement>),
    /// A declaration or an expression, without its `;`.
    Simple(Range<usize>),
    /// `return`, `break` or `continue`, with what follows the word.
    Exit(Range<usize>),
    If {
        condition: Range<usize>,
        then: Box<Statement>,
        otherwise: Box<Statement>,
    },
    Loop(Box<Loop>),
    /// Control may enter it anywhere, so no statement in it is sure to have run.
    Switch(Range<usize>),
}

/// What comes before the first pass of a `for` is a statement of its own.
pub struct Loop {
    /// All that is repeated.
    pub tokens: Range<usize>,
    pub condition: Range<usize>,
    /// False for `do`.
    pub tests_first: bool,
    pub body: Statement,
    /// The last clause of a `for`.
    pub advance: Range<usize>,
}

/// `None` if there is a label, or anything else that is not understood.
pub fn parse(tokens: &Tokens, body: Range<usize>) -> Option<Statement> {
    Parser { tokens, at: body.start }.block(body.end, 0)
}

struct Parser<'p, 't, 'a> {
    tokens: &'p Tokens<'t, 'a>,
    at: usize,
}

impl Parser<'_, '_, '_> {
    fn block(&mut self, end: usize, depth: usize) -> Option<Statement> {
        let mut statements = Vec::new();
        while self.at < end {
            statements.push(self.statement(end, depth)?);
        }
        (self.at == end).then_some(Statement::Block(statements))
    }

    fn statement(&mut self, end: usize, depth: usize) -> Option<Statement> {
        let (tokens, start) = (self.tokens, self.at);
        if depth == DEPTH || start >= end {
            return None;
        }
        let depth = depth + 1;
        self.at += 1;
        Some(match tokens.text(start) {
            "{" => {
                let block = self.block(tokens.inside(start)?.end, depth)?;
                self.at += 1;
                block
            }
            "if" => {
                let (condition, then) = (self.group("(")?, self.statement(end, depth)?.into());
                let otherwise = match self.takes("else") {
                    true => self.statement(end, depth)?,
                    false => Statement::Block(Vec::new()),
                };
                Statement::If { condition, then, otherwise: otherwise.into() }
            }
            "for" => {
                let heading = self.group("(")?;
                let first = self.up_to_semicolon(heading.clone())?;
                let condition = self.up_to_semicolon(first.end + 1..heading.end)?;
                let (advance, body) = (condition.end + 1..heading.end, self.statement(end, depth)?);
                let tokens = condition.start..self.at;
                let repeated = Loop { tokens, condition, tests_first: true, body, advance };
                Statement::Block(vec![Statement::Simple(first), Statement::Loop(repeated.into())])
            }
            "while" => {
                let (condition, body) = (self.group("(")?, self.statement(end, depth)?);
                let (tokens, advance) = (start..self.at, 0..0);
                Statement::Loop(Loop { tokens, condition, tests_first: true, body, advance }.into())
            }
            "do" => {
                let body = self.statement(end, depth)?;
                let condition = self.takes("while").then(|| self.group("("))??;
                let (tokens, advance) = (self.takes(";").then_some(start..self.at)?, 0..0);
                Statement::Loop(
                    Loop { tokens, condition, tests_first: false, body, advance }.into(),
                )
            }
            "switch" => Statement::Switch(self.group("(")?.start - 1..self.group("{")?.end + 1),
            "__attribute__"
                if matches!(tokens.text(tokens.skip(self.at)), "for" | "while" | "do") =>
            {
                self.group("(")?;
                self.statement(end, depth)?
            }
            _ if tokens.text(self.at) == ":" => return None,
            word => {
                let all = self.up_to_semicolon(start..end)?;
                self.at = all.end + 1;
                match word {
                    "return" | "break" | "continue" => Statement::Exit(start + 1..all.end),
                    _ => Statement::Simple(all),
                }
            }
        })
    }

    fn takes(&mut self, word: &str) -> bool {
        let is_next = self.tokens.text(self.at) == word;
        self.at += usize::from(is_next);
        is_next
    }

    fn group(&mut self, bracket: &str) -> Option<Range<usize>> {
        let inside =
            self.tokens.inside(self.at).filter(|_| self.tokens.text(self.at) == bracket)?;
        self.at = inside.end + 1;
        Some(inside)
    }

    fn up_to_semicolon(&self, range: Range<usize>) -> Option<Range<usize>> {
        let semicolon = self.tokens.find(range.clone(), |text| text == ";");
        (semicolon < range.end).then_some(range.start..semicolon)
    }
}
