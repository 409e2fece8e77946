//! The C preprocessor, run for one configuration: files, directives and conditional groups.

mod assumptions;
mod conditions;
mod given;
mod macros;
mod pasting;
mod pragmas;

use std::collections::HashSet;
use std::rc::Rc;

use super::files::{File, Files};
use super::lexer::{Token, TokenKind, spell};
use super::types::Packing;
use super::{Constant, Error, Unseen, limits};
use crate::fusion::WORK_ITEM_WORDS;
pub(super) use assumptions::Assumptions;
pub(super) use given::given_marker;
use macros::Macros;
use pasting::Pasting;
use pragmas::Pragmas;

/// Text costs work when it is embedded, even if it holds no token.
const BYTES_PER_STEP: usize = 64;
const STEPS_PER_INCLUSION: usize = 16;

/// What a run finds out, apart from its tokens.
#[derive(Default)]
pub(super) struct Findings<'a> {
    pub inclusions: Vec<Inclusion>,
    /// The tokens are only right for a driver that defines none of these.
    pub assumed_undefined: HashSet<&'a str>,
    /// The macros that the host was assumed to define, or not to.
    pub maybe_given: HashSet<&'a str>,
    /// Whether some name was pasted from a constant whose value is unknown.
    pub pastes_unknown_constant: bool,
    /// Whether a directive brings in a file that the reader does not follow.
    pub skips_a_file: bool,
    pub steps: usize,
    pub ending: Ending,
}

/// How the end of a program, where fused kernels go, differs from the places before it.
#[derive(Default)]
pub(super) struct Ending {
    /// The symbols that the program has defined or undefined.
    pub changed_macros: HashSet<usize>,
    /// Whether those include a word that a fused kernel adds to the bodies.
    pub redefines_work_item_words: bool,
    /// The same for a wrapper.
    pub redefines_wrappers_words: bool,
    /// The names whose `(` only comes after a macro or a directive, so that a function-like macro of
    /// such a name would not expand.
    pub detached_names: HashSet<usize>,
    pub packing: Packing,
    /// Whether a pragma may change what code computes.
    pub is_under_pragma: bool,
    /// Whether a guessed token has decided a condition or named a macro.
    pub follows_a_guess: bool,
}

/// An `#include` that was followed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Inclusion {
    /// The inclusion that holds the directive; `None` for a file that the program starts from.
    pub parent: Option<usize>,
    /// The directive's logical line.
    pub line: usize,
    pub file: usize,
    /// False if a guard or `#pragma once` switches the file off.
    pub is_entered: bool,
}

struct OpenFile<'a> {
    file: Rc<File<'a>>,
    inclusion: usize,
    next_line: usize,
    /// What `#line` adds to `__LINE__`.
    line_shift: u32,
    /// Whether this is the first time that the file is read.
    is_new: bool,
    /// The tokens of the current line that are still to come.
    rest: std::ops::Range<usize>,
    /// The `#if` of each group that is being read.
    open_groups: Vec<Token<'a>>,
}

pub(super) struct Preprocessor<'p, 'a> {
    files: &'p mut Files<'a>,
    constants: &'p [Constant],
    unseen: Unseen<'p>,
    macros: Macros<'a>,
    stack: Vec<OpenFile<'a>>,
    /// Files that said `#pragma once`.
    once: HashSet<usize>,
    entered: HashSet<usize>,
    repeated_bytes: usize,
    assumptions: Assumptions,
    pasting: Pasting<'a>,
    pragmas: Pragmas,
    findings: Findings<'a>,
}

impl<'p, 'a> Preprocessor<'p, 'a> {
    /// Conditions beyond the given `assumptions` are assumed false, and added to them.
    pub fn new(
        files: &'p mut Files<'a>,
        constants: &'p [Constant],
        unseen: Unseen<'p>,
        given: Assumptions,
    ) -> Self {
        Self {
            files,
            constants,
            unseen,
            macros: Macros::default(),
            stack: Vec::new(),
            once: HashSet::new(),
            entered: HashSet::new(),
            repeated_bytes: 0,
            assumptions: given,
            pasting: Pasting::default(),
            pragmas: Pragmas::default(),
            findings: Findings::default(),
        }
    }

    /// Preprocesses `sources`, one after the other.
    pub fn run(&mut self, sources: &[usize]) -> Result<Vec<Token<'a>>, Error> {
        self.define_constants();
        let mut output = Vec::new();
        for &file in sources {
            self.enter(file, 0);
            self.expand_into(&mut output)?;
        }
        Ok(output)
    }

    pub fn finish(mut self) -> (Assumptions, Findings<'a>) {
        let ending = &mut self.findings.ending;
        ending.changed_macros = self.macros.changed().collect();
        ending.redefines_work_item_words = WORK_ITEM_WORDS
            .iter()
            .any(|word| ending.changed_macros.contains(&self.files.lexer.symbol(word)));
        ending.redefines_wrappers_words = crate::wrapping::WORDS
            .split(' ')
            .any(|word| ending.changed_macros.contains(&self.files.lexer.symbol(word)));
        let conditions = self.assumptions.spell();
        let mut tested = conditions.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        ending.redefines_wrappers_words |= tested.any(|word| word.starts_with("get_"));
        (ending.packing, ending.is_under_pragma) =
            (self.pragmas.packing, self.pragmas.any_changes_code);
        self.findings.steps += self.macros.produced;
        (self.assumptions, self.findings)
    }

    fn error(&self, at: &Token, message: impl Into<String>) -> Error {
        Error::new(Some(self.files.locate(at)), message)
    }

    fn limit(&self, at: &Token, message: impl Into<String>) -> Error {
        Error::limit(self.files.locate(at), message)
    }

    /// `line` is that of the `#include`.
    fn enter(&mut self, number: usize, line: usize) {
        let file = Rc::clone(&self.files.all[number]);
        let is_guarded =
            file.guard.is_some_and(|guard| self.macros.is_defined(&guard) == Some(true));
        let is_entered = !is_guarded && !self.once.contains(&number);
        let (parent, inclusion) =
            (self.stack.last().map(|open| open.inclusion), self.findings.inclusions.len());
        self.findings.inclusions.push(Inclusion { parent, line, file: number, is_entered });
        self.findings.steps += STEPS_PER_INCLUSION;
        if is_entered {
            let is_new = self.entered.insert(number);
            self.repeated_bytes += if is_new { 0 } else { file.text.len() };
            self.findings.steps += file.text.len() / BYTES_PER_STEP;
            let (next_line, line_shift, rest, open_groups) = Default::default();
            self.stack.push(OpenFile {
                file,
                inclusion,
                next_line,
                line_shift,
                is_new,
                rest,
                open_groups,
            });
        }
    }

    /// The next token of the source, after obeying the directives before it.
    fn next_in_source(&mut self) -> Result<Option<Token<'a>>, Error> {
        while let Some(open) = self.stack.last_mut() {
            if open.rest.start < open.rest.end {
                open.rest.start += 1;
                // Including one header over and over must not lift the limit without end.
                if open.is_new || self.macros.allowance < limits::EXPANSION {
                    self.macros.allowance += limits::EXPANSION_PER_TOKEN;
                }
                return Ok(Some(open.file.tokens[open.rest.start - 1]));
            }
            let (file, line) = (Rc::clone(&open.file), open.next_line);
            open.next_line += 1;
            self.findings.steps += file.lines.get(line).map_or(0, |line| line.tokens.len());
            match (file.lines.get(line), file.directive(line)) {
                (Some(_), Some([name, operands @ ..])) => {
                    self.obey(&file, line, name, operands)?;
                    self.macros.is_interrupted = true;
                }
                (Some(_), Some([])) => {}
                (Some(text), None) => open.rest = text.tokens.clone(),
                (None, _) => match open.open_groups.pop() {
                    Some(start) => return Err(self.unterminated(&start)),
                    None => _ = self.stack.pop(),
                },
            }
        }
        Ok(None)
    }

    fn obey(
        &mut self,
        file: &File<'a>,
        line: usize,
        name: &Token<'a>,
        operands: &[Token<'a>],
    ) -> Result<(), Error> {
        match name.text {
            "if" | "ifdef" | "ifndef" => self.open_group(file, line, name),
            "elif" | "elifdef" | "elifndef" | "else" | "endif" => {
                self.close_group(file, line, name)
            }
            "define" | "undef" => self.define(name, operands),
            "include" => self.include(line, name, operands),
            "error" => Err(self.error(name, format!("#error {}", spell(operands)))),
            "include_next" | "import" => {
                self.findings.skips_a_file = true;
                Ok(())
            }
            "pragma" if file.says_once_at(line) => {
                self.once.insert(name.file);
                Ok(())
            }
            "pragma" => self.obey_pragma(name, operands),
            "line" => self.renumber(file, line, name, operands),
            // `# 12 "file"`, as another preprocessor leaves it.
            _ if name.kind == TokenKind::Number => self.renumber(file, line, name, &[*name]),
            _ => Ok(()),
        }
    }

    /// Obeys `#line`, for `__LINE__` only: messages keep to the real lines.
    fn renumber(
        &mut self,
        file: &File,
        line: usize,
        at: &Token,
        operands: &[Token<'a>],
    ) -> Result<(), Error> {
        let number =
            self.expand_alone(operands, at)?.first().and_then(|n| n.text.parse::<u32>().ok());
        if let (Some(number), Some(open)) = (number, self.stack.last_mut()) {
            let next = file.first_line.wrapping_add(file.lines[line].rows.end as u32);
            open.line_shift = number.wrapping_sub(next);
        }
        Ok(())
    }

    fn include(&mut self, line: usize, at: &Token<'a>, target: &[Token<'a>]) -> Result<(), Error> {
        let target = match target.first() {
            Some(first) if first.kind == TokenKind::Quoted => first.text.into(),
            Some(first) if first.text == "<" => spell(target),
            _ => spell(&self.expand_alone(target, at)?),
        };
        let between = |open, close| Some(target.strip_prefix(open)?.split_once(close)?.0);
        let (name, quoted) = match (between('"', '"'), between('<', '>')) {
            (Some(name), _) => (name, true),
            (_, Some(name)) => (name, false),
            _ => return Err(self.error(at, format!("`#include {target}` names no file"))),
        };
        let file = self.files.include(name, quoted, at.file).map_err(|why| self.error(at, why))?;
        if self.stack.len() > limits::INCLUDE_DEPTH {
            return Err(self.limit(at, self.describe_deep_include(file)));
        }
        if self.findings.inclusions.len() > limits::INCLUSIONS {
            let message = format!("more than {} files are included", limits::INCLUSIONS);
            return Err(self.limit(at, message));
        }
        self.enter(file, line);
        if self.repeated_bytes > limits::REPEATED_TEXT {
            let (megabytes, name) = (limits::REPEATED_TEXT >> 20, &self.files.all[file].name);
            let message = format!(
                "more than {megabytes} MiB of headers are included again; add `#pragma once` to `{name}`"
            );
            return Err(self.limit(at, message));
        }
        Ok(())
    }

    fn describe_deep_include(&self, file: usize) -> String {
        let message = format!("includes nest more than {} deep", limits::INCLUDE_DEPTH);
        let names: Vec<_> = self.stack.iter().map(|open| open.file.name.as_str()).collect();
        let again = &self.files.all[file].name;
        match names.iter().rposition(|name| name == again) {
            Some(start) => {
                let cycle = names[start..].join(" -> ");
                format!("{message}, in the cycle {cycle} -> {again}; add `#pragma once`")
            }
            None => message,
        }
    }
}
