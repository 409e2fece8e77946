//! `#if` groups, and the conditions that only a device can settle.

use super::super::driver_macros::{is_on_every_driver, is_on_some_driver, may_be_on_a_driver};
use super::super::expression::{self, Environment, Fault, Integer, Width};
use super::super::files::File;
use super::super::lexer::{Standing, Token, spell};
use super::super::{Error, limits};
use super::Preprocessor;
use super::pragmas::is_inert;

impl<'a> Preprocessor<'_, 'a> {
    /// At an `#if`: moves to the first branch that holds, or past the `#endif`.
    pub(super) fn open_group(
        &mut self,
        file: &File<'a>,
        mut line: usize,
        start: &Token<'a>,
    ) -> Result<(), Error> {
        // Enabling an extension changes no signature, so it is not worth a configuration.
        let irrelevant = holds_only_inert_pragmas(file, line);
        while let Some([name, operands @ ..]) = file.directive(line) {
            self.findings.steps += 1;
            let taken = match name.text {
                "endif" => break,
                _ if irrelevant => false,
                "else" => true,
                "if" | "ifndef" if let Some(guard) = guard_at(file, line) => {
                    !self.is_optional_given(guard).unwrap_or_else(|| self.is_own_macro(guard))
                }
                "if" | "elif" => self.holds(name, operands)?,
                _ => {
                    let Some(tested) = operands.first().filter(|name| name.is_identifier()) else {
                        return Err(self.error(name, format!("`#{}` needs a name", name.text)));
                    };
                    self.is_defined(tested) == Some(!name.text.ends_with("ndef"))
                }
            };
            if taken {
                self.resume_after(line, Some(*start));
                return Ok(());
            }
            line = file.branch_end(line).ok_or_else(|| self.unterminated(start))?;
        }
        self.resume_after(line, None);
        Ok(())
    }

    /// At the end of the branch that was taken: moves past the `#endif`.
    pub(super) fn close_group(
        &mut self,
        file: &File<'a>,
        mut line: usize,
        name: &Token<'a>,
    ) -> Result<(), Error> {
        let start = self.stack.last_mut().and_then(|open| open.open_groups.pop());
        let start =
            start.ok_or_else(|| self.error(name, format!("`#{}` has no `#if`", name.text)))?;
        while file.directive_name(line) != Some("endif") {
            self.findings.steps += 1;
            line = file.branch_end(line).ok_or_else(|| self.unterminated(&start))?;
        }
        self.resume_after(line, None);
        Ok(())
    }

    pub(super) fn unterminated(&self, start: &Token) -> Error {
        self.error(start, format!("this `#{}` has no `#endif`", start.text))
    }

    fn resume_after(&mut self, line: usize, entered: Option<Token<'a>>) {
        if let Some(open) = self.stack.last_mut() {
            open.next_line = line + 1;
            open.open_groups.extend(entered);
        }
    }

    fn holds(&mut self, at: &Token<'a>, condition: &[Token<'a>]) -> Result<bool, Error> {
        let tokens = self.expand_condition(condition, at)?;
        self.findings.ending.follows_a_guess |=
            tokens.iter().any(|token| token.standing == Standing::Guessed);
        let mut truth = |width| Ok(expression::value(&tokens, width, self)?.map(|n| n.bits != 0));
        match truth(Width::Long).and_then(|narrow| Ok((narrow, truth(Width::LongLong)?))) {
            Ok((Some(narrow), Some(wide))) if narrow == wide => Ok(narrow),
            Ok(_) => Ok(self.assumptions.settle(spell(&tokens))),
            Err(Fault::Malformed(why)) => Err(self.error(at, format!("in `#{}`: {why}", at.text))),
            Err(Fault::TooDeep) => {
                Err(self.limit(at, format!("a condition nests more than {} deep", limits::NESTING)))
            }
        }
    }

    /// Whether it is a macro, where that is the same on every device.
    pub(super) fn is_defined_everywhere(&self, name: &Token) -> Option<bool> {
        let is_given = || {
            self.constants.iter().any(|constant| constant.name == name.text)
                || is_on_every_driver(name.text)
        };
        self.macros.is_defined(name).or_else(|| is_given().then_some(true))
    }

    /// Notes that the reading relies on no driver defining this name, so that it can be checked.
    pub(super) fn assume_undefined(&mut self, name: &Token) {
        let name = self.files.lexer.name(name.symbol);
        self.findings.assumed_undefined.insert(name);
    }

    /// For a name that is taken to be the program's own.
    fn is_own_macro(&mut self, name: &Token) -> bool {
        self.is_defined_everywhere(name).unwrap_or_else(|| {
            self.assume_undefined(name);
            false
        })
    }
}

impl Environment for Preprocessor<'_, '_> {
    fn value(&mut self, name: &Token) -> Option<Integer> {
        let zero = Some(Integer::signed(0));
        // A macro that is still here after expansion names itself or lacks its arguments.
        if self.macros.is_defined(name).is_some() {
            return zero;
        }
        match name.text {
            "CL_VERSION_1_0" => Some(Integer::signed(100)),
            "CL_VERSION_1_1" => Some(Integer::signed(110)),
            "CL_VERSION_1_2" => Some(Integer::signed(120)),
            // Where it is no macro, it may be a keyword.
            "true" => None,
            _ if let Some(is_given) = self.is_given(name) => zero.filter(|_| !is_given),
            _ if self.is_defined_everywhere(name).is_some() => None,
            text if may_be_on_a_driver(text) => {
                zero.filter(|_| self.assumptions.truth(&format!("defined({text})")) == Some(false))
            }
            _ => zero.inspect(|_| self.assume_undefined(name)),
        }
    }

    fn is_defined(&mut self, name: &Token) -> Option<bool> {
        if let Some(is_given) = self.is_given(name) {
            return Some(is_given);
        }
        if self.is_defined_everywhere(name).is_none() && may_be_on_a_driver(name.text) {
            return self.assume(format!("defined({})", name.text));
        }
        Some(self.is_own_macro(name))
    }

    fn assume(&mut self, condition: String) -> Option<bool> {
        Some(self.assumptions.settle(condition))
    }
}

/// The name that this line tests, if it starts an include guard. Guards often have reserved names
/// such as `__COMMON_H__`, which no driver defines.
fn guard_at<'f, 'a>(file: &'f File<'a>, line: usize) -> Option<&'f Token<'a>> {
    let [define, defined, body @ ..] = file.directive(line + 1)? else { return None };
    let tested = file.wanted_undefined(line)?;
    let is_guard = (define.text, defined.text) == ("define", tested.text)
        && (body.is_empty() || file.branch_end(line) == Some(file.lines.len() - 1))
        && !is_on_some_driver(tested.text);
    is_guard.then_some(tested)
}

fn holds_only_inert_pragmas(file: &File, start: usize) -> bool {
    let is_pragma = |line| matches!(file.directive(line), Some([name, words @ ..]) if name.text == "pragma" && is_inert(words));
    let harmless =
        |line| is_pragma(line) || matches!(file.directive_name(line), Some("elif" | "else"));
    let end = || (start + 1..).find(|&line| !harmless(line));
    is_pragma(start + 1) && end().is_some_and(|line| file.directive_name(line) == Some("endif"))
}
