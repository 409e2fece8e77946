//! Splits a preprocessed program into its functions.

use std::collections::HashMap;
use std::ops::Range;

use super::brackets::Tokens;
use super::declarations::{Declarator, Names, Specifiers};
use super::files::Files;
use super::lexer::Token;
use super::variables::Variables;
use super::{Error, limits};

pub(super) struct Parameter<'a> {
    pub tokens: Range<usize>,
    /// Missing if the reader does not understand it.
    pub reading: Option<(Specifiers<'a>, Declarator<'a>)>,
}

pub(super) struct Function<'a> {
    /// The position of its name.
    pub name: usize,
    pub is_kernel: bool,
    /// Everything before the body.
    pub heading: Range<usize>,
    pub body: Range<usize>,
    pub parameters: Vec<Parameter<'a>>,
    pub variables: Variables<'a>,
}

/// One configuration of a program.
pub(super) struct Unit<'t, 'a> {
    pub tokens: Tokens<'t, 'a>,
    pub names: Names<'a>,
    pub functions: Vec<Function<'a>>,
    /// Several functions share a name if they are `overloadable`.
    pub by_name: HashMap<&'a str, Vec<usize>>,
    /// False if something that mentions `kernel` was not understood.
    pub complete: bool,
    /// Whether there are writable variables outside functions, as OpenCL C 2.0 allows.
    pub has_variables: bool,
}

impl<'t, 'a> Unit<'t, 'a> {
    pub fn parse(tokens: &'t [Token<'a>], files: &Files) -> Result<Self, Error> {
        let tokens = Tokens::new(tokens).map_err(|bracket| {
            let message = format!("brackets nest more than {} deep", limits::NESTING);
            Error::limit(files.locate(bracket), message)
        })?;
        let (names, functions, by_name) = Default::default();
        let mut unit =
            Self { tokens, names, functions, by_name, complete: true, has_variables: false };
        let (mut start, mut at) = (0, 0);
        while at < unit.tokens.all.len() {
            let next = unit.tokens.skip(at);
            match unit.tokens.text(at) {
                ";" => {
                    let declared = unit.names.declaration(&unit.tokens, start..at);
                    let is_variable =
                        |name: &Declarator| name.parameters.is_none() && !name.ty.is_read_only();
                    let is_typedef = (start..at).any(|at| unit.tokens.text(at) == "typedef");
                    let mut names = declared.iter().flat_map(|(_, names)| names);
                    unit.has_variables |= !is_typedef && names.any(is_variable);
                    unit.complete &= declared.is_some() || !unit.mentions_kernel(start..at);
                    start = next;
                }
                "{" => match unit.parameter_list(start..at) {
                    Some(list) => {
                        unit.add_function(start..at, list, unit.tokens.inside(at));
                        start = next;
                    }
                    None => unit.complete &= !unit.mentions_kernel(start..next),
                },
                _ => {}
            }
            at = next;
        }
        Ok(unit)
    }

    fn mentions_kernel(&self, range: Range<usize>) -> bool {
        let mut words = range.map(|at| self.tokens.text(at).trim_start_matches('_'));
        words.any(|word| matches!(word, "kernel" | "kernel_exec"))
    }

    /// The bracket that opens the parameters, if `heading` is that of a function.
    fn parameter_list(&self, heading: Range<usize>) -> Option<usize> {
        let mut end = heading.end;
        loop {
            let open = self.tokens.partner(end.checked_sub(1)?).filter(|&at| at > heading.start)?;
            match (self.tokens.before(open), self.tokens.text(open)) {
                ("__attribute__", _) => end = open - 1,
                (before, "(") if self.tokens.is_identifier(open - 1) || before == ")" => {
                    return Some(open);
                }
                _ => return None,
            }
        }
    }

    fn add_function(&mut self, heading: Range<usize>, list: usize, body: Option<Range<usize>>) {
        let is_kernel = self.mentions_kernel(heading.start..list);
        // The name may stand in brackets, which keeps a macro from expanding it.
        let name = (heading.start..list).rfind(|&at| self.tokens.is_identifier(at));
        let (Some(name), Some(body), Some(list)) = (name, body, self.tokens.inside(list)) else {
            self.complete = false;
            return;
        };
        let mut ranges = self.tokens.split(list, ",");
        ranges.retain(|range| range.len() != 1 || self.tokens.text(range.start) != "void");
        let parameters = ranges.into_iter().map(|range| {
            let reading = self.names.declaration(&self.tokens, range.clone());
            let reading = reading.and_then(|(specifiers, mut all)| Some((specifiers, all.pop()?)));
            Parameter { tokens: range, reading }
        });
        let parameters: Vec<_> = parameters.collect();
        let declared = parameters.iter().map(|p| p.reading.as_ref().map(|(_, name)| name));
        let variables = Variables::resolve(&self.tokens, &mut self.names, declared, body.clone());
        self.by_name.entry(self.tokens.text(name)).or_default().push(self.functions.len());
        self.functions.push(Function { name, is_kernel, heading, body, parameters, variables });
    }
}
