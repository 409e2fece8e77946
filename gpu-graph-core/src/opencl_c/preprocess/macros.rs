//! Macro definition and expansion.
//!
//! An expansion is pushed back onto the input, above a mark that ends it. Until that mark is
//! reached the macro is *active*, and its name is frozen wherever it is met.

use std::collections::HashMap;
use std::mem;
use std::rc::Rc;

use super::super::lexer::{Standing, Token};
use super::super::{Error, limits};
use super::Preprocessor;

/// Parameters that are compared in about the time that one token takes to expand.
const LOOKUPS_PER_TOKEN: usize = 32;

struct Macro<'a> {
    /// The symbols of its parameters, if it is function-like.
    parameters: Option<Vec<usize>>,
    variadic: bool,
    body: Vec<Token<'a>>,
}

#[derive(Clone, Default)]
struct MacroSlot<'a> {
    definition: Option<Rc<Macro<'a>>>,
    /// Whether the program has defined or undefined it. Until then it is as the driver made it.
    is_set: bool,
    active: bool,
}

enum Pending<'a> {
    Token(Token<'a>),
    EndOf(usize),
}

#[derive(Default)]
pub(super) struct Macros<'a> {
    /// By symbol.
    table: Vec<MacroSlot<'a>>,
    /// What `#pragma push_macro` has put aside, by symbol.
    saved: HashMap<usize, Vec<MacroSlot<'a>>>,
    /// Input that comes before the source, last first.
    pending: Vec<Pending<'a>>,
    /// Above zero while an argument or a directive is expanded apart from the source.
    depth: usize,
    in_condition: bool,
    /// Whether a macro or a directive has come since the last token of the result.
    pub is_interrupted: bool,
    counter: u32,
    pub produced: usize,
    /// Tokens that may be produced beyond the fixed limit.
    pub allowance: usize,
}

impl<'a> Macros<'a> {
    /// `None` unless the program has defined or undefined it.
    pub fn is_defined(&self, name: &Token) -> Option<bool> {
        self.entry(name).filter(|entry| entry.is_set).map(|entry| entry.definition.is_some())
    }

    /// The symbols that the program has made macros of, or undefined, at any time.
    pub fn changed(&self) -> impl Iterator<Item = usize> {
        let is_changed =
            |symbol: &usize| self.table[*symbol].is_set || self.saved.contains_key(symbol);
        (0..self.table.len()).filter(is_changed)
    }

    fn entry(&self, name: &Token) -> Option<&MacroSlot<'a>> {
        if name.is_identifier() { self.table.get(name.symbol) } else { None }
    }

    fn set(&mut self, symbol: usize, definition: Option<Macro<'a>>) {
        let entry = self.entry_mut(symbol);
        (entry.definition, entry.is_set) = (definition.map(Rc::new), true);
    }

    fn entry_mut(&mut self, symbol: usize) -> &mut MacroSlot<'a> {
        self.table.resize(self.table.len().max(symbol + 1), MacroSlot::default());
        &mut self.table[symbol]
    }

    pub fn save(&mut self, symbol: usize) {
        let entry = self.entry_mut(symbol).clone();
        self.saved.entry(symbol).or_default().push(entry);
    }

    pub fn restore(&mut self, symbol: usize) {
        if let Some(saved) = self.saved.get_mut(&symbol).and_then(Vec::pop) {
            self.table[symbol] = MacroSlot { active: self.table[symbol].active, ..saved };
        }
    }

    fn push_back(&mut self, tokens: &[Token<'a>]) {
        self.pending.extend(tokens.iter().rev().map(|&token| Pending::Token(token)));
    }
}

impl<'a> Preprocessor<'_, 'a> {
    pub(super) fn define_constants(&mut self) {
        for constant in self.constants {
            if let Some(value) = &constant.value {
                let (body, _) = self.files.lexer.split(value, 0, 1);
                let definition = Macro { parameters: None, variadic: false, body };
                self.macros.set(self.files.lexer.symbol(&constant.name), Some(definition));
            }
        }
    }

    /// Obeys `#define` or `#undef`.
    pub(super) fn define(&mut self, at: &Token<'a>, operands: &[Token<'a>]) -> Result<(), Error> {
        let Some((name, rest)) = operands.split_first().filter(|(name, _)| name.is_identifier())
        else {
            return Err(self.error(at, format!("`#{}` needs a name", at.text)));
        };
        if self.constants.iter().any(|constant| constant.name == name.text)
            && !self.is_assumed_not_given(name.text)
        {
            let name = name.text;
            let message = format!(
                "this redefines `{name}`, which is a `const` of the graph; \
                 remove it or put it inside `#ifndef {name}`"
            );
            // The driver would build it, so this must not just rule out the way that has the constant.
            let error = self.error(at, message);
            return Err(if self.is_optional(name) { error.fatal() } else { error });
        }
        let definition = match rest {
            _ if at.text == "undef" => None,
            [open, rest @ ..] if open.text == "(" && !open.space_before => {
                let close = rest.iter().position(|token| token.text == ")");
                let close = close.ok_or_else(|| self.error(at, "a macro's `(` is never closed"))?;
                let list = &rest[..close];
                let mut parameters: Vec<_> =
                    list.iter().filter(|t| t.is_identifier()).map(|t| t.symbol).collect();
                let variadic = list.last().is_some_and(|last| last.text == "...");
                if variadic && !matches!(list, [.., name, _] if name.is_identifier()) {
                    parameters.push(self.files.lexer.symbol("__VA_ARGS__"));
                }
                let body = rest[close + 1..].to_vec();
                Some(Macro { parameters: Some(parameters), variadic, body })
            }
            body => Some(Macro { parameters: None, variadic: false, body: body.to_vec() }),
        };
        self.macros.set(name.symbol, definition);
        Ok(())
    }

    fn next_unexpanded(&mut self) -> Result<Option<Token<'a>>, Error> {
        loop {
            match self.macros.pending.pop() {
                Some(Pending::EndOf(symbol)) => self.macros.table[symbol].active = false,
                Some(Pending::Token(mut token)) => {
                    token.frozen |=
                        matches!(self.macros.entry(&token), Some(entry) if entry.active);
                    return Ok(Some(token));
                }
                None if self.macros.depth > 0 => return Ok(None),
                None => return self.next_in_source(),
            }
        }
    }

    /// Expands the rest of the input.
    pub(super) fn expand_into(&mut self, output: &mut Vec<Token<'a>>) -> Result<(), Error> {
        while let Some(token) = self.next_unexpanded()? {
            match self.macros.entry(&token) {
                Some(MacroSlot { definition: Some(definition), .. }) if !token.frozen => {
                    if !self.invoke(&Rc::clone(definition), &token)? {
                        output.push(token);
                    }
                    self.macros.is_interrupted = true;
                    continue;
                }
                _ if token.is_identifier() => self.expand_built_in(token, output)?,
                _ if self.macros.is_interrupted && self.macros.depth == 0 && token.text == "(" => {
                    let name = output.last().filter(|last| last.is_identifier());
                    self.findings.ending.detached_names.extend(name.map(|name| name.symbol));
                    output.push(token);
                }
                _ => output.push(token),
            }
            self.macros.is_interrupted = false;
        }
        Ok(())
    }

    fn expand_built_in(&mut self, name: Token<'a>, out: &mut Vec<Token<'a>>) -> Result<(), Error> {
        match name.text {
            "__LINE__" => {
                let shift = self.stack.last().map_or(0, |open| open.line_shift);
                out.push(self.guessed_number(name.line.wrapping_add(shift), name));
            }
            "__COUNTER__" => {
                out.push(self.guessed_number(self.macros.counter, name));
                self.macros.counter += 1;
            }
            // In an argument, it waits until it has reached its place in the result.
            "_Pragma" if self.macros.depth == 0 => {
                let operand = self.arguments(&name, 1)?.unwrap_or_default().concat();
                self.obey_quoted_pragma(&name, &operand)?;
            }
            "defined" if self.macros.in_condition => {
                out.push(name);
                while let Some(operand) = self.next_unexpanded()? {
                    out.push(operand);
                    if operand.text != "(" {
                        break;
                    }
                }
            }
            _ => {
                let is_drivers =
                    name.standing == Standing::AsWritten && self.macros.is_defined(&name).is_none();
                let standing = if is_drivers { Standing::LeftToDriver } else { name.standing };
                out.push(Token { standing, packing: self.pragmas.packing, ..name });
            }
        }
        Ok(())
    }

    /// Drivers count lines in macro calls differently, and their own headers may use the counter.
    fn guessed_number(&mut self, number: u32, like: Token<'a>) -> Token<'a> {
        Token { standing: Standing::Guessed, ..self.files.lexer.token(&number.to_string(), like) }
    }

    /// Expands `tokens` as if nothing followed them.
    pub(super) fn expand_alone(
        &mut self,
        tokens: &[Token<'a>],
        at: &Token,
    ) -> Result<Vec<Token<'a>>, Error> {
        if self.macros.depth == limits::NESTING {
            let message = format!("macro calls nest more than {} deep", limits::NESTING);
            return Err(self.limit(at, message));
        }
        self.charge(tokens.len(), at)?;
        let outer = mem::take(&mut self.macros.pending);
        self.macros.push_back(tokens);
        self.macros.depth += 1;
        let mut output = Vec::new();
        self.expand_into(&mut output)?;
        self.macros.depth -= 1;
        self.macros.pending = outer;
        Ok(output)
    }

    /// Expands the condition of an `#if`, but not the operands of `defined`.
    pub(super) fn expand_condition(
        &mut self,
        tokens: &[Token<'a>],
        at: &Token,
    ) -> Result<Vec<Token<'a>>, Error> {
        self.macros.in_condition = true;
        let expanded = self.expand_alone(tokens, at);
        self.macros.in_condition = false;
        expanded
    }

    pub(super) fn charge(&mut self, tokens: usize, at: &Token) -> Result<(), Error> {
        self.macros.produced += tokens;
        if self.macros.produced > limits::EXPANSION + self.macros.allowance {
            let message = format!(
                "macros expand to more than {} tokens, reached in `{}`",
                limits::EXPANSION,
                at.text
            );
            return Err(self.limit(at, message));
        }
        Ok(())
    }

    /// Replaces a macro's name and arguments, unless it is function-like and has none.
    fn invoke(&mut self, definition: &Macro<'a>, name: &Token<'a>) -> Result<bool, Error> {
        let (mut arguments, mut omits_rest) = (Vec::new(), false);
        if let Some(parameters) = &definition.parameters {
            let wanted = parameters.len();
            let most = if definition.variadic { wanted } else { usize::MAX };
            let Some(found) = self.arguments(name, most)? else { return Ok(false) };
            arguments = found;
            omits_rest = definition.variadic && arguments.len() + 1 == wanted;
            if omits_rest {
                arguments.push(Vec::new());
            }
            let given =
                if wanted == 0 && arguments.concat().is_empty() { 0 } else { arguments.len() };
            if given != wanted {
                let message =
                    format!("macro `{}` takes {wanted} arguments, not {given}", name.text);
                return Err(self.error(name, message));
            }
        }
        self.findings.ending.follows_a_guess |= name.standing == Standing::Guessed;
        let mut tokens = self.substitute(definition, &arguments, omits_rest, name)?;
        // Pushing, popping and rescanning a macro costs about as much as two more tokens.
        self.charge(2, name)?;
        if let Some(first) = tokens.first_mut() {
            first.space_before = name.space_before;
        }
        self.macros.table[name.symbol].active = true;
        self.macros.pending.push(Pending::EndOf(name.symbol));
        self.macros.push_back(&tokens);
        Ok(true)
    }

    /// Reads a bracketed list of at `most` arguments; further commas belong to the last one.
    fn arguments(
        &mut self,
        name: &Token,
        most: usize,
    ) -> Result<Option<Vec<Vec<Token<'a>>>>, Error> {
        match self.next_unexpanded()? {
            Some(open) if open.text == "(" => {}
            other => {
                self.macros.push_back(other.as_slice());
                return Ok(None);
            }
        }
        let (mut arguments, mut current, mut depth) = (Vec::new(), Vec::new(), 0);
        while let Some(token) = self.next_unexpanded()? {
            match token.text.as_bytes() {
                [b')'] if depth == 0 => {
                    arguments.push(current);
                    return Ok(Some(arguments));
                }
                [b','] if depth == 0 && arguments.len() + 1 < most => {
                    arguments.push(mem::take(&mut current));
                    continue;
                }
                [b'('] if depth == limits::NESTING => {
                    return Err(self.limit(name, format!("brackets nest more than {depth} deep")));
                }
                [b'('] => depth += 1,
                [b')'] => depth -= 1,
                _ => {}
            }
            current.push(token);
        }
        Err(self.error(name, format!("the arguments of macro `{}` are never closed", name.text)))
    }

    fn substitute(
        &mut self,
        definition: &Macro<'a>,
        arguments: &[Vec<Token<'a>>],
        omits_rest: bool,
        name: &Token<'a>,
    ) -> Result<Vec<Token<'a>>, Error> {
        let parameter = |token: &Token| {
            let parameters = definition.parameters.as_ref().filter(|_| token.is_identifier())?;
            parameters.iter().position(|&symbol| symbol == token.symbol)
        };
        let body = &definition.body[..];
        // Each token of the body is looked up among the parameters, and may then come to nothing.
        self.charge(body.len() * (arguments.len() + 1) / LOOKUPS_PER_TOKEN, name)?;
        let mut expanded = vec![None; arguments.len()];
        let mut output: Vec<Token<'a>> = Vec::with_capacity(body.len());
        // An empty argument beside `##` leaves the other side as it is.
        let (mut pasting, mut left_is_empty) = (false, true);
        let mut at = 0;
        while at < body.len() {
            let token = Token { file: name.file, line: name.line, ..body[at] };
            at += 1;
            let (start, next) = (output.len(), body.get(at));
            match (token.text.as_bytes(), parameter(&token)) {
                (b"##", _) => {
                    pasting = true;
                    continue;
                }
                (b"#", _) if let Some(index) = next.and_then(parameter) => {
                    output.push(self.stringify(&arguments[index], token, name)?);
                    at += 1;
                }
                (_, Some(index)) if pasting || next.is_some_and(|next| next.text == "##") => {
                    // `, ## __VA_ARGS__` drops the comma if they are left out, and pastes nothing.
                    let variadic = definition.variadic && index + 1 == arguments.len();
                    if pasting && variadic && output.last().is_some_and(|last| last.text == ",") {
                        output.truncate(start - usize::from(omits_rest));
                        pasting = false;
                    }
                    output.extend(&arguments[index]);
                }
                (_, Some(index)) => {
                    if expanded[index].is_none() {
                        expanded[index] = Some(self.expand_alone(&arguments[index], name)?);
                    }
                    output.extend(expanded[index].iter().flatten());
                }
                _ => output.push(token),
            }
            let added = output.len().saturating_sub(start);
            self.charge(added, name)?;
            if added > 0 {
                output[start].space_before = token.space_before;
                if pasting && !left_is_empty && start > 0 {
                    let right = output.remove(start);
                    output[start - 1] = self.paste(output[start - 1], right, name)?;
                }
            }
            left_is_empty = added == 0 && (left_is_empty || !pasting);
            pasting = false;
        }
        Ok(output)
    }
}
