//! The C preprocessor, run for one configuration: files, directives and conditional groups.

mod conditions;
mod macros;

use std::collections::HashSet;
use std::rc::Rc;

use super::elementwise::Ending;
use super::files::{File, Files};
use super::lexer::{Kind, Token, spell};
use super::{Constant, Error, limits};
use macros::Macros;

/// The truth given to each condition that only a device can settle, in the order they were met.
pub(super) type Assumptions = Vec<(String, bool)>;

/// An `#include` that was followed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Inclusion {
    /// The inclusion that holds the directive; `None` for a file that the program starts from.
    pub parent: Option<usize>,
    /// The directive's logical line.
    pub line: usize,
    pub file: usize,
}

struct OpenFile<'a> {
    file: Rc<File<'a>>,
    inclusion: usize,
    next_line: usize,
    /// The tokens of the current line that are still to come.
    rest: std::ops::Range<usize>,
    /// The `#if` of each group that is being read.
    open_groups: Vec<Token<'a>>,
}

pub(super) struct Preprocessor<'p, 'a> {
    files: &'p mut Files<'a>,
    constants: &'p [Constant],
    macros: Macros<'a>,
    stack: Vec<OpenFile<'a>>,
    /// Files that said `#pragma once`.
    once: HashSet<usize>,
    pub assumptions: Assumptions,
    pub inclusions: Vec<Inclusion>,
    /// Whether some name was pasted from a constant whose value is unknown.
    pub pasted_unknown: bool,
    sets_contraction: bool,
}

impl<'p, 'a> Preprocessor<'p, 'a> {
    /// Conditions beyond the given `assumptions` are assumed false, and added to them.
    pub fn new(files: &'p mut Files<'a>, constants: &'p [Constant], given: Assumptions) -> Self {
        Self {
            files,
            constants,
            macros: Macros::default(),
            stack: Vec::new(),
            once: HashSet::new(),
            assumptions: given,
            inclusions: Vec::new(),
            pasted_unknown: false,
            sets_contraction: false,
        }
    }

    /// Preprocesses `sources`, one after the other.
    pub fn run(&mut self, sources: &[usize]) -> Result<Vec<Token<'a>>, Error> {
        self.define_constants();
        let mut output = Vec::new();
        for &file in sources {
            self.enter(Inclusion { parent: None, line: 0, file });
            self.expand_into(&mut output)?;
        }
        Ok(output)
    }

    pub fn ending(&self) -> Ending {
        Ending { macros: self.macros.defined().collect(), sets_contraction: self.sets_contraction }
    }

    fn error(&self, at: &Token, message: impl Into<String>) -> Error {
        Error::new(Some(self.files.locate(at)), message)
    }

    fn limit(&self, at: &Token, message: impl Into<String>) -> Error {
        Error::limit(self.files.locate(at), message)
    }

    fn enter(&mut self, inclusion: Inclusion) {
        let file = Rc::clone(&self.files.all[inclusion.file]);
        if !self.once.contains(&inclusion.file) {
            let (inclusion, open_groups) = (self.inclusions.len(), Vec::new());
            self.stack.push(OpenFile { file, inclusion, next_line: 0, rest: 0..0, open_groups });
        }
        self.inclusions.push(inclusion);
    }

    /// The next token of the source, after obeying the directives before it.
    fn next_in_source(&mut self) -> Result<Option<Token<'a>>, Error> {
        while let Some(open) = self.stack.last_mut() {
            if open.rest.start < open.rest.end {
                open.rest.start += 1;
                self.macros.allowance += limits::EXPANSION_PER_TOKEN;
                return Ok(Some(open.file.tokens[open.rest.start - 1]));
            }
            let (file, line) = (Rc::clone(&open.file), open.next_line);
            open.next_line += 1;
            match (file.lines.get(line), file.directive(line)) {
                (Some(_), Some([name, operands @ ..])) => self.obey(&file, line, name, operands)?,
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
            "pragma" if spell(operands) == "once" => {
                self.once.insert(name.file);
                Ok(())
            }
            "pragma" => {
                self.note_pragma(operands);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn note_pragma(&mut self, operands: &[Token]) {
        self.sets_contraction |= spell(operands).to_lowercase().contains("contract");
    }

    fn include(&mut self, line: usize, at: &Token<'a>, target: &[Token<'a>]) -> Result<(), Error> {
        let target = match target.first() {
            Some(first) if first.kind == Kind::Quoted => first.text.into(),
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
        if self.inclusions.len() > limits::INCLUSIONS {
            let message = format!("more than {} files are included", limits::INCLUSIONS);
            return Err(self.limit(at, message));
        }
        self.enter(Inclusion { parent: self.stack.last().map(|open| open.inclusion), line, file });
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
