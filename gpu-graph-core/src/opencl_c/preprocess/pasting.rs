//! `#` and `##`, whose operands may be macros that only the driver can expand.
//!
//! `STORE_ ## MODE`, where `MODE` is a constant of `new`, can make any name of the program that
//! fits. Each value that would make one becomes a condition, and so gets a configuration.

use std::collections::{BTreeSet, HashMap};

use super::super::Error;
use super::super::built_ins::is_built_in_function;
use super::super::driver_macros::may_be_on_a_driver;
use super::super::lexer::{Standing, Token, spell};
use super::super::types::Number;
use super::Preprocessor;

/// Names that are searched in about the time that one token takes to expand.
const NAMES_PER_TOKEN: usize = 8;

#[derive(Default)]
pub(super) struct Pasting<'a> {
    /// What each unknown macro is assumed to be in this configuration.
    values: HashMap<&'a str, &'a str>,
    /// For a macro and the text on its two sides, how many numbered names have been searched.
    searched: HashMap<[&'a str; 3], usize>,
}

impl<'a> Preprocessor<'_, 'a> {
    pub(super) fn paste(
        &mut self,
        left: Token<'a>,
        right: Token<'a>,
        at: &Token,
    ) -> Result<Token<'a>, Error> {
        let is_unknown = |token: &Token| {
            self.is_unknown_constant(token.text)
                || (self.unseen.options && token.standing == Standing::LeftToDriver)
        };
        let pastes_unknown = left.is_identifier() && (is_unknown(&left) || is_unknown(&right));
        self.findings.pastes_unknown_constant |= pastes_unknown;
        let after = if self.is_unknown_constant(right.text) { "" } else { right.text };
        let left = self.settle(left, "", after, at)?;
        let right = self.settle(right, left.text, "", at)?;
        let text = [left.text, right.text].concat();
        self.charge(text.len(), at)?;
        let standing = self.standing_of_spelling(&[left, right]);
        Ok(Token { standing, ..self.files.lexer.token(&text, left) })
    }

    pub(super) fn stringify(
        &mut self,
        argument: &[Token<'a>],
        like: Token<'a>,
        at: &Token,
    ) -> Result<Token<'a>, Error> {
        let text = format!("\"{}\"", spell(argument).replace('\\', "\\\\").replace('"', "\\\""));
        self.charge(text.len(), at)?;
        let standing = self.standing_of_spelling(argument);
        Ok(Token { standing, ..self.files.lexer.token(&text, like) })
    }

    fn is_unknown_constant(&self, name: &str) -> bool {
        self.constants.iter().any(|constant| constant.name == name && constant.value.is_none())
    }

    /// A token made from the spelling of others is only right if the driver spells them the same.
    fn standing_of_spelling(&mut self, parts: &[Token<'a>]) -> Standing {
        let mut standing = Standing::AsWritten;
        for part in parts {
            match part.standing {
                Standing::AsWritten => {}
                Standing::LeftToDriver if !self.is_unknown_constant(part.text) => {
                    self.assume_undefined(part);
                }
                Standing::LeftToDriver | Standing::Guessed => standing = Standing::Guessed,
            }
        }
        standing
    }

    /// Replaces an unknown macro by the value that it has in this configuration, if it has one.
    fn settle(
        &mut self,
        name: Token<'a>,
        before: &'a str,
        after: &'a str,
        at: &Token,
    ) -> Result<Token<'a>, Error> {
        let may_be_number = name.standing == Standing::LeftToDriver
            && !is_built_in_function(name.text)
            && (self.is_unknown_constant(name.text) || may_be_on_a_driver(name.text));
        if !may_be_number {
            return Ok(name);
        }
        if !self.pasting.values.contains_key(name.text) {
            let numbered = &self.files.lexer.numbered_names;
            let searched = self.pasting.searched.insert([name.text, before, after], numbered.len());
            let fresh = &numbered[searched.unwrap_or(0)..];
            let values: BTreeSet<_> =
                fresh.iter().flat_map(|whole| numbers_between(whole, before, after)).collect();
            self.charge(fresh.len() / NAMES_PER_TOKEN + values.len(), at)?;
            let holds = |value: &&str| self.assumptions.settle(format!("{} == {value}", name.text));
            let value = values.into_iter().find(holds);
            self.pasting.values.extend(value.map(|value| (name.text, value)));
        }
        Ok(match self.pasting.values.get(name.text) {
            Some(value) => self.files.lexer.token(value, name),
            None => name,
        })
    }
}

/// Each integer literal that stands between `before` and `after` somewhere in a name.
fn numbers_between<'a>(name: &'a str, before: &str, after: &str) -> Vec<&'a str> {
    const LONGEST: usize = "18446744073709551615UL".len();
    // Which of `float4` and `float8`, or of `vload4` and `vload8`, is meant changes no access.
    if Number::named(name).is_some() || is_built_in_function(name) {
        return Vec::new();
    }
    let is_literal =
        |text: &str| text.trim_end_matches(['u', 'U', 'l', 'L']).parse::<u64>().is_ok();
    let starts = name.match_indices(|character: char| character.is_ascii_digit());
    let starts = starts.map(|(start, _)| start).filter(|&start| name[..start].ends_with(before));
    let spans = starts.flat_map(|start| (1..=LONGEST).map(move |length| (start, start + length)));
    let fitting = spans.filter_map(|(start, end)| {
        name.get(start..end).filter(|number| is_literal(number) && name[end..].starts_with(after))
    });
    fitting.collect()
}
