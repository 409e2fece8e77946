//! `#pragma` and `_Pragma`.

use super::super::Error;
use super::super::lexer::{Token, TokenKind};
use super::super::types::Packing;
use super::Preprocessor;

#[derive(Default)]
pub(super) struct Pragmas {
    pub packing: Packing,
    pushed_packings: Vec<Packing>,
    /// Whether one of them may change what the code after it computes.
    pub any_changes_code: bool,
}

/// Whether a pragma is known to change no type, no macro and no result.
pub(super) fn is_inert(words: &[Token]) -> bool {
    match spellings(words)[..] {
        ["OPENCL", "EXTENSION", "all" | "cl_khr_fp64" | "cl_khr_fp16", ":", "disable"] => false,
        []
        | ["OPENCL", "EXTENSION", ..]
        | ["unroll" | "nounroll" | "ivdep" | "promote_to_registers", ..]
        | ["message" | "warning" | "mark" | "region" | "endregion", ..]
        | ["clang" | "GCC", "diagnostic" | "loop" | "unroll" | "warning", ..] => true,
        _ => false,
    }
}

fn spellings<'a>(tokens: &[Token<'a>]) -> Vec<&'a str> {
    tokens.iter().map(|token| token.text).collect()
}

impl<'a> Preprocessor<'_, 'a> {
    pub(super) fn obey_pragma(&mut self, at: &Token, words: &[Token<'a>]) -> Result<(), Error> {
        match spellings(words)[..] {
            [verb @ ("push_macro" | "pop_macro"), "(", name, ")"] => {
                let symbol = self.files.lexer.symbol(name.trim_matches('"'));
                if verb == "push_macro" {
                    self.macros.save(symbol)
                } else {
                    self.macros.restore(symbol)
                }
            }
            ["pack", ..] => {
                let arguments = self.expand_alone(&words[1..], at)?;
                self.pragmas.pack(&spellings(&arguments));
            }
            ["options" | "align" | "ms_struct", ..] => self.pragmas.lose_track_of_packing(),
            _ => self.pragmas.any_changes_code |= !is_inert(words),
        }
        Ok(())
    }

    /// Obeys `_Pragma("..")`, given what stands in its brackets.
    pub(super) fn obey_quoted_pragma(
        &mut self,
        at: &Token,
        operand: &[Token<'a>],
    ) -> Result<(), Error> {
        let [Token { kind: TokenKind::Quoted, text, .. }] = self.expand_alone(operand, at)?[..]
        else {
            return Ok(());
        };
        let quoted = text.get(1..text.len() - 1).unwrap_or_default();
        let unquoted = quoted.replace("\\\"", "\"").replace("\\\\", "\\");
        let (words, _) = self.files.lexer.split(&unquoted, at.file, at.line);
        self.obey_pragma(at, &words)
    }
}

impl Pragmas {
    fn pack(&mut self, arguments: &[&str]) {
        let bytes = match *arguments {
            ["(", "show", ")"] => None,
            ["(", ")"] => Some("0"),
            ["(", verb @ ("push" | "pop"), ")"] => {
                self.push_or_pop(verb);
                None
            }
            ["(", verb @ ("push" | "pop"), ",", bytes, ")"] => {
                self.push_or_pop(verb);
                Some(bytes)
            }
            ["(", bytes, ")"] => Some(bytes),
            _ => return self.lose_track_of_packing(),
        };
        match bytes.map(str::parse) {
            None => {}
            Some(Ok(0)) => self.packing = Packing::Natural,
            Some(Ok(bytes @ (1 | 2 | 4 | 8 | 16))) => self.packing = Packing::AtMost(bytes),
            // A label, or a constant of `new`.
            Some(_) => self.lose_track_of_packing(),
        }
    }

    fn push_or_pop(&mut self, verb: &str) {
        if verb == "push" {
            self.pushed_packings.push(self.packing);
        } else if let Some(packing) = self.pushed_packings.pop() {
            self.packing = packing;
        }
    }

    fn lose_track_of_packing(&mut self) {
        self.packing = Packing::Unknown;
        self.pushed_packings.clear();
    }
}
