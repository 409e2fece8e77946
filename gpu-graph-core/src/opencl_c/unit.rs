//! Splits a preprocessed program into its functions.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::brackets::Tokens;
use super::built_ins::{is_built_in_function, is_one_of};
use super::declarations::{Declarator, Names, Specifiers};
use super::files::Files;
use super::lexer::{Token, TokenKind};
use super::types::{Number, Type};
use super::variables::Variables;
use super::{Error, limits};

pub(super) struct ParameterTokens<'a> {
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
    pub parameters: Vec<ParameterTokens<'a>>,
    /// What it returns, if that is no pointer.
    pub result: Type<'a>,
    pub variables: Variables<'a>,
    /// The first token of its body that the reader can make no sense of.
    pub mystery: Option<usize>,
    /// Whether it has a `^{ .. }`, which takes and returns pointers out of the reader's sight.
    pub has_blocks: bool,
}

impl Function<'_> {
    /// Whether it visibly returns a pointer to `const`.
    pub fn returns_const(&self, tokens: &Tokens) -> bool {
        let star = tokens.find(self.heading.start..self.name, |text| text == "*");
        star < self.name && (self.heading.start..star).any(|at| tokens.text(at) == "const")
    }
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
    /// Whether some floating-point type is named. If not, no buffer can be used as floats.
    pub names_floats: bool,
    /// What may be declared as a function or a block, outside the functions that were read.
    pub outer_names: HashSet<&'a str>,
}

impl<'t, 'a> Unit<'t, 'a> {
    pub fn parse(tokens: &'t [Token<'a>], files: &Files) -> Result<Self, Error> {
        let tokens = Tokens::new(tokens).map_err(|bracket| {
            let message = format!("brackets nest more than {} deep", limits::NESTING);
            Error::limit(files.locate(bracket), message)
        })?;
        let (names, functions, by_name, outer_names) = Default::default();
        let names_floats = tokens.all.iter().any(names_float);
        let (complete, has_variables) = (true, false);
        let mut unit = Self {
            tokens,
            names,
            functions,
            by_name,
            complete,
            has_variables,
            names_floats,
            outer_names,
        };
        let (mut start, mut at) = (0, 0);
        while at < unit.tokens.all.len() && !unit.tokens.is_exhausted() {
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
        unit.outer_names = unit.find_outer_names();
        unit.check_effort(files).map(|()| unit)
    }

    /// Fails if the work so far has outgrown the program, in which case it was left unfinished.
    pub fn check_effort(&self, files: &Files) -> Result<(), Error> {
        let longest = self.functions.iter().max_by_key(|function| function.body.len());
        match self.tokens.all.get(longest.map_or(0, |function| function.name)) {
            Some(token) if self.tokens.is_exhausted() => {
                let message = format!(
                    "the analysis looks at each token more than {} times; split the longest expressions and functions",
                    limits::LOOKS_PER_TOKEN
                );
                Err(Error::limit(files.locate(token), message))
            }
            _ => Ok(()),
        }
    }

    /// Whether a call of this name may run code of the program that was not read as a function.
    pub fn may_hide_code(&self, name: &str) -> bool {
        self.outer_names.contains(name) && !self.by_name.contains_key(name)
    }

    /// The positions of all tokens but those of functions' names, parameters and bodies.
    pub fn outside_functions(&self) -> impl Iterator<Item = usize> {
        let gap_starts = [0].into_iter().chain(self.functions.iter().map(|f| f.body.end));
        let gap_ends = self.functions.iter().map(|f| f.name).chain([self.tokens.all.len()]);
        gap_starts.zip(gap_ends).flat_map(|(start, end)| start..end)
    }

    fn find_outer_names(&self) -> HashSet<&'a str> {
        let is_declared = |&at: &usize| {
            let name = self.tokens.text(at);
            self.tokens.is_identifier(at)
                && matches!(self.tokens.text(at + 1), "(" | ")")
                && !is_one_of(name, "sizeof vec_step if for while switch return __attribute__")
                && !self.names.starts_type(name)
                && !is_built_in_function(name)
        };
        self.outside_functions().filter(is_declared).map(|at| self.tokens.text(at)).collect()
    }

    fn is_mystery(&self, at: usize) -> bool {
        let tokens = &self.tokens;
        match tokens.text(at) {
            "(" | ")" | "[" | "]" => tokens.partner(at).is_none(),
            // A backslash may spell a name in another way.
            "\\" | "@" | "`" | "#" | "##" | "\"" | "'" => true,
            // It hands a variable's address to a function that is never seen to be called.
            "cleanup" | "__cleanup__" => tokens.enclosing(at).is_some_and(|open| {
                tokens.before(open) == "(" && tokens.before(open - 1).starts_with("__attribute")
            }),
            _ => false,
        }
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
        self.names.set_scope(Some(body.end));
        let result = self.names.declaration(&self.tokens, heading.start..name);
        let result =
            result.filter(|(_, rest)| rest.is_empty()).map(|(specifiers, _)| specifiers.ty);
        let mut ranges = self.tokens.split(list, ",");
        ranges.retain(|range| range.len() != 1 || self.tokens.text(range.start) != "void");
        let parameters = ranges.into_iter().map(|range| {
            let reading = self.names.declaration(&self.tokens, range.clone());
            let reading = reading.and_then(|(specifiers, mut all)| Some((specifiers, all.pop()?)));
            ParameterTokens { tokens: range, reading }
        });
        let parameters: Vec<_> = parameters.collect();
        let declared = parameters.iter().map(|p| p.reading.as_ref().map(|(_, name)| name));
        let variables = Variables::resolve(&self.tokens, &mut self.names, declared, body.clone());
        self.names.advance_to(usize::MAX);
        self.names.set_scope(None);
        let mystery = body.clone().find(|&at| self.is_mystery(at));
        let starts_block =
            |at| self.tokens.text(at) == "^" && matches!(self.tokens.before(at), "(" | "=" | ",");
        let has_blocks = body.clone().any(starts_block);
        self.by_name.entry(self.tokens.text(name)).or_default().push(self.functions.len());
        self.functions.push(Function {
            name,
            is_kernel,
            heading,
            body,
            parameters,
            result: result.unwrap_or_default(),
            variables,
            mystery,
            has_blocks,
        });
    }
}

/// `float4`, `as_float`, `vload_half` and `read_imagef` all count.
fn names_float(token: &Token) -> bool {
    let is_float = |part: &str| {
        Number::named(part).is_some_and(|number| number.scalar.is_float())
            || matches!(part, "imagef" | "imageh" | "Float16" | "fp16")
    };
    token.kind == TokenKind::Identifier && token.text.split('_').any(is_float)
}
