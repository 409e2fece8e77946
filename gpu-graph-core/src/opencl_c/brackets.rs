//! Preprocessed tokens with their brackets matched, so that a parser can step over any group.

use std::cell::Cell;
use std::ops::Range;

use super::lexer::Token;
use super::limits::{LOOKS, LOOKS_PER_TOKEN, NESTING};

pub(super) struct Tokens<'t, 'a> {
    pub all: &'t [Token<'a>],
    partners: Vec<Option<usize>>,
    enclosing: Vec<Option<usize>>,
    /// Every search goes through [`Self::text`], so this measures the work of all of them.
    looks: Cell<usize>,
}

impl<'t, 'a> Tokens<'t, 'a> {
    /// Fails with the bracket that nests too deep.
    pub fn new(all: &'t [Token<'a>]) -> Result<Self, &'t Token<'a>> {
        let (mut partners, mut enclosing) = (vec![None; all.len()], vec![None; all.len()]);
        let mut open: Vec<usize> = Vec::new();
        for (at, token) in all.iter().enumerate() {
            enclosing[at] = open.last().copied();
            let opener = match token.text.as_bytes() {
                // Clang counts each of the three kinds by itself.
                [b'(' | b'[' | b'{'] if open.len() == 3 * NESTING => return Err(token),
                [b'(' | b'[' | b'{'] => {
                    open.push(at);
                    continue;
                }
                [b')'] => "(",
                [b']'] => "[",
                [b'}'] => "{",
                _ => continue,
            };
            // Braces win, so that a stray bracket spoils one function only.
            while opener == "{" && open.pop_if(|start| all[*start].text != "{").is_some() {}
            if let Some(start) = open.pop_if(|start| all[*start].text == opener) {
                (partners[start], partners[at]) = (Some(at), Some(start));
            }
        }
        Ok(Self { all, partners, enclosing, looks: Cell::new(0) })
    }

    /// The token's text, or nothing outside the program.
    pub fn text(&self, at: usize) -> &'a str {
        self.looks.set(self.looks.get() + 1);
        if at < self.all.len() { self.all[at].text } else { "" }
    }

    pub fn looks(&self) -> usize {
        self.looks.get()
    }

    /// Does work that has a limit of its own, and must not get the program refused.
    pub fn aside<T>(&self, work: impl FnOnce() -> T) -> T {
        let (before, result) = (self.looks(), work());
        self.looks.set(before);
        result
    }

    /// Whether the work has outgrown the program. Loops then stop, and the program is refused.
    pub fn is_exhausted(&self) -> bool {
        self.looks() > LOOKS + LOOKS_PER_TOKEN * self.all.len()
    }

    pub fn before(&self, at: usize) -> &'a str {
        self.text(at.wrapping_sub(1))
    }

    pub fn is_identifier(&self, at: usize) -> bool {
        at < self.all.len() && self.all[at].is_identifier()
    }

    pub fn partner(&self, at: usize) -> Option<usize> {
        *self.partners.get(at)?
    }

    /// The innermost bracket that is open at a token.
    pub fn enclosing(&self, at: usize) -> Option<usize> {
        *self.enclosing.get(at)?
    }

    /// What lies between the bracket at `open` and its partner.
    pub fn inside(&self, open: usize) -> Option<Range<usize>> {
        self.partner(open).filter(|&close| close > open).map(|close| open + 1..close)
    }

    /// The position after the token at `at`, or after its whole group if it opens one.
    pub fn skip(&self, at: usize) -> usize {
        self.inside(at).map_or(at, |inside| inside.end) + 1
    }

    /// The first token of `range`, outside any group, that `wanted` accepts; else its end.
    pub fn find(&self, range: Range<usize>, mut wanted: impl FnMut(&str) -> bool) -> usize {
        let mut at = range.start;
        while at < range.end && !wanted(self.text(at)) {
            at = self.skip(at);
        }
        at.min(range.end)
    }

    /// The parts of `range` between separators that are outside any group and any `? .. :`.
    pub fn split(&self, range: Range<usize>, separator: &str) -> Vec<Range<usize>> {
        let (mut parts, mut start) = (Vec::new(), range.start);
        while start < range.end {
            let mut open_conditionals = 0_usize;
            let end = self.find(start..range.end, |text| {
                match text {
                    "?" => open_conditionals += 1,
                    ":" => open_conditionals = open_conditionals.saturating_sub(1),
                    _ => {}
                }
                text == separator && open_conditionals == 0
            });
            parts.push(start..end);
            start = end + 1;
        }
        parts
    }
}
