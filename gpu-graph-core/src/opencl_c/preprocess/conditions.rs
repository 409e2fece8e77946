//! `#if` groups, and the conditions that only a device can settle.

use super::super::expression::{self, Environment, Fault, Integer};
use super::super::files::File;
use super::super::lexer::{Token, spell};
use super::super::{Error, limits};
use super::Preprocessor;

impl<'a> Preprocessor<'_, 'a> {
    /// At an `#if`: moves to the first branch that holds, or past the `#endif`.
    pub(super) fn open_group(
        &mut self,
        file: &File<'a>,
        mut line: usize,
        start: &Token<'a>,
    ) -> Result<(), Error> {
        // Enabling an extension changes no signature, so it is not worth a configuration.
        let irrelevant = holds_only_pragmas(file, line);
        while let Some([name, operands @ ..]) = file.directive(line) {
            let taken = match name.text {
                "endif" => break,
                _ if irrelevant => false,
                "else" => true,
                "if" | "elif" => self.holds(name, operands)?,
                _ => {
                    let Some(macro_name) = operands.first() else {
                        return Err(self.error(name, format!("`#{}` needs a name", name.text)));
                    };
                    let defined = if is_guard(file, line) {
                        self.is_certainly_defined(macro_name)
                    } else {
                        self.is_defined(macro_name) == Some(true)
                    };
                    defined != name.text.ends_with("ndef")
                }
            };
            if taken {
                self.resume_after(line, Some(*start));
                return Ok(());
            }
            line = next_branch(file, line).ok_or_else(|| self.unterminated(start))?;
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
            line = next_branch(file, line).ok_or_else(|| self.unterminated(&start))?;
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
        match expression::value(&tokens, self) {
            Ok(Some(value)) => Ok(value.bits != 0),
            Ok(None) => Ok(self.assume(spell(&tokens)) == Some(true)),
            Err(Fault::Malformed(why)) => Err(self.error(at, format!("in `#{}`: {why}", at.text))),
            Err(Fault::TooDeep) => {
                Err(self.limit(at, format!("a condition nests more than {} deep", limits::NESTING)))
            }
        }
    }

    fn is_certainly_defined(&self, name: &Token) -> bool {
        self.macros.is_defined(name)
            || self.constants.iter().any(|constant| constant.name == name.text)
            || ALWAYS_DEFINED.contains(&name.text)
    }

    fn assumed(&self, condition: &str) -> Option<bool> {
        self.assumptions.iter().find(|(known, _)| known == condition).map(|&(_, truth)| truth)
    }
}

impl Environment for Preprocessor<'_, '_> {
    fn value(&mut self, name: &Token) -> Option<Integer> {
        if let Some(version) = name.text.strip_prefix("CL_VERSION_1_") {
            return version
                .parse::<u8>()
                .ok()
                .map(|minor| Integer::signed(100 + 10 * minor as i64));
        }
        let may_be_defined = self.is_certainly_defined(name)
            || (depends_on_device(name.text)
                && self.assumed(&format!("defined({})", name.text)) != Some(false));
        // A macro that is still here after expansion names itself or lacks its arguments.
        (!may_be_defined || self.macros.is_defined(name)).then_some(Integer::signed(0))
    }

    fn is_defined(&mut self, name: &Token) -> Option<bool> {
        let certain = self.is_certainly_defined(name);
        if certain || !depends_on_device(name.text) {
            return Some(certain);
        }
        self.assume(format!("defined({})", name.text))
    }

    fn assume(&mut self, condition: String) -> Option<bool> {
        self.assumed(&condition).or_else(|| {
            self.assumptions.push((condition, false));
            Some(false)
        })
    }
}

#[rustfmt::skip]
const ALWAYS_DEFINED: &[&str] = &[
    "__OPENCL_VERSION__", "__OPENCL_C_VERSION__", "__FILE__", "__LINE__",
    "CL_VERSION_1_0", "CL_VERSION_1_1", "CL_VERSION_1_2",
];

/// Whether some driver may define this name. Unknown is always safe; it only costs reading time.
fn depends_on_device(name: &str) -> bool {
    #[rustfmt::skip]
    const PREFIXES: &[&str] = &[
        "__", "cl_", "cles_", "CL_", "CLK_", "FP_", "FLT_", "DBL_", "HALF_", "M_", "HUGE_VAL",
        "POCL_", "LLVM_", "CLANG_", "INTEL", "NV_", "ALTERA_",
    ];
    #[rustfmt::skip]
    const STANDARD: &[&str] = &[
        "NULL", "NAN", "INFINITY", "MAXFLOAT", "true", "false", "CHAR_BIT", "CHAR_MAX", "CHAR_MIN",
        "SCHAR_MAX", "SCHAR_MIN", "UCHAR_MAX", "SHRT_MAX", "SHRT_MIN", "USHRT_MAX", "INT_MAX",
        "INT_MIN", "UINT_MAX", "LONG_MAX", "LONG_MIN", "ULONG_MAX", "_WIN32", "_WIN64", "_LP64",
    ];
    // Headers shared with host code or with CUDA test for these.
    const OTHER_LANGUAGES: &[&str] = &["__cplusplus", "__CUDACC__", "__HIPCC__"];
    (PREFIXES.iter().any(|prefix| name.starts_with(prefix)) || STANDARD.contains(&name))
        && !OTHER_LANGUAGES.contains(&name)
}

/// Whether this `#ifndef` is an include guard. Guards often have reserved names such as
/// `__COMMON_H__`, which no driver defines.
fn is_guard(file: &File, line: usize) -> bool {
    let (Some([test, tested]), Some([define, defined, body @ ..])) =
        (file.directive(line), file.directive(line + 1))
    else {
        return false;
    };
    (test.text, define.text, tested.text) == ("ifndef", "define", defined.text)
        && !tested.text.starts_with("cl_")
        && (body.is_empty() || next_branch(file, line) == Some(file.lines.len() - 1))
}

fn holds_only_pragmas(file: &File, start: usize) -> bool {
    let is_pragma = |line| match file.directive(line) {
        Some([name, first, ..]) => name.text == "pragma" && first.text != "once",
        _ => false,
    };
    let harmless =
        |line| is_pragma(line) || matches!(file.directive_name(line), Some("elif" | "else"));
    let end = (start + 1..).find(|&line| !harmless(line));
    is_pragma(start + 1) && end.is_some_and(|line| file.directive_name(line) == Some("endif"))
}

/// The `#elif`, `#else` or `#endif` that ends the branch which starts at `line`.
fn next_branch(file: &File, line: usize) -> Option<usize> {
    let mut depth = 0;
    (line + 1..file.lines.len()).find(|&line| {
        match file.directive_name(line) {
            Some("elif" | "elifdef" | "elifndef" | "else" | "endif") if depth == 0 => return true,
            Some("if" | "ifdef" | "ifndef") => depth += 1,
            Some("endif") => depth -= 1,
            _ => {}
        }
        false
    })
}
