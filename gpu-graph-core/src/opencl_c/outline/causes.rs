//! Reads from a kernel's text what may make its work-items differ, as causes and their effects.

use std::ops::Range;

use super::conduct::is_shared;
use crate::opencl_c::access::is_assignment;
use crate::opencl_c::brackets::Tokens;
use crate::opencl_c::built_ins::is_one_of;
use crate::opencl_c::lexer::TokenKind;
use crate::opencl_c::types::{Shape, Space};
use crate::opencl_c::unit::{Function, Unit};
use crate::opencl_c::variables::{Variable, statement_end};

/// Looks at tokens, and rules. A function that takes more is given up on.
const MOST_WORK_PER_TOKEN: usize = 64;

pub(super) enum Cause {
    Always,
    /// One of the words there varies.
    Reads(Range<usize>),
    /// The word there is in divergent code.
    Diverges(usize),
}

#[derive(Clone)]
pub(super) enum Consequence<'u> {
    /// With the positions of its uses.
    VariableVaries(&'u [usize]),
    WordVaries(usize),
    Diverges(Range<usize>),
}

/// Those of one function.
pub(super) struct Rules<'u, 't, 'a> {
    unit: &'u Unit<'t, 'a>,
    tokens: &'u Tokens<'t, 'a>,
    function: &'u Function<'a>,
    /// The loops and switches so far, and whether each is a loop.
    exits: Vec<(Range<usize>, bool)>,
    found: Vec<(Cause, Consequence<'u>)>,
}

impl<'u, 't, 'a> Rules<'u, 't, 'a> {
    /// `None` if they are too much work.
    pub fn of(
        unit: &'u Unit<'t, 'a>,
        functions: &[usize],
        changing: &[usize],
    ) -> Option<Vec<(Cause, Consequence<'u>)>> {
        let mut found = Vec::new();
        for (position, Variable { ty, uses }) in
            unit.functions[functions[0]].variables.all.iter().enumerate()
        {
            // `__local` memory is only there to be changed.
            let is_local = ty.target().is_some_and(|it| it.space == Some(Space::Local));
            if is_local || changing.contains(&position) {
                found.push((Cause::Always, Consequence::VariableVaries(uses)));
            }
        }
        for function in functions.iter().map(|&index| &unit.functions[index]) {
            let (tokens, exits) = (&unit.tokens, Vec::new());
            let mut rules = Self { unit, tokens, function, exits, found };
            let most_work = rules.work() + MOST_WORK_PER_TOKEN * function.body.len();
            rules.note_variables();
            for at in function.body.clone() {
                (rules.work() <= most_work).then(|| rules.note_word(at))?;
            }
            found = rules.found;
        }
        Some(found)
    }

    fn work(&self) -> usize {
        self.tokens.looks() + self.found.len()
    }

    fn add(&mut self, cause: Cause, effect: Consequence<'u>) {
        self.found.push((cause, effect));
    }

    /// For what cannot be followed.
    fn all_diverges(&self) -> Consequence<'u> {
        Consequence::Diverges(self.function.body.clone())
    }

    /// An array may change out of sight, through a pointer. So may a struct, by an array in it.
    fn note_variables(&mut self) {
        // The uses of a parameter cannot be found without its name.
        let mut readings = self.function.parameters.iter().map(|it| it.reading.as_ref());
        if readings.any(|it| it.is_none_or(|(_, declarator)| declarator.name.is_none())) {
            self.add(Cause::Always, self.all_diverges());
        }
        for Variable { ty, uses } in &self.function.variables.all {
            let is_in_sight = match self.unit.names.complete(ty).shape {
                Shape::Number(_) | Shape::Size | Shape::Pointer(_) => true,
                Shape::Record(record) => uses.iter().all(|&at| {
                    let member = record.member(self.tokens.text(at + 2));
                    let is_number = member.is_some_and(|it| matches!(it.shape, Shape::Number(_)));
                    self.tokens.text(at + 1) == "." && is_number
                }),
                _ => false,
            };
            if !is_in_sight {
                self.add(Cause::Always, Consequence::VariableVaries(uses));
            }
        }
    }

    fn note_word(&mut self, at: usize) {
        let (tokens, casts) = (self.tokens, &self.function.variables.casts);
        // A prototype in a function reads as a variable.
        if self.variable_at(at).is_some_and(|it| !matches!(it.ty.shape, Shape::Function)) {
            return;
        }
        // Whatever else the word says: a helper's name may start with `atomic_` too.
        self.note_call(at);
        match tokens.text(at) {
            "if" | "switch" | "for" | "while" | "do" => self.note_control(at),
            "return" | "break" | "continue" | "goto" => self.note_jump(at),
            "?" | "&&" | "||" => {
                let around = self.expression_around(at);
                self.add(Cause::Reads(around.start..at), Consequence::Diverges(at..around.end));
            }
            "&" if !self.follows_an_operand(at) => self.note_address(at),
            "typeof" | "__typeof__" => self.add(Cause::Always, self.all_diverges()),
            // A compound literal is a variable with no name.
            "{" if tokens.partner(at - 1).is_some_and(|open| casts.contains_key(&open)) => {
                self.add(Cause::Always, Consequence::WordVaries(at));
            }
            word if is_shared(word)
                || matches!(word, "get_local_id" | "get_global_id" | "printf") =>
            {
                self.add(Cause::Always, Consequence::WordVaries(at));
            }
            word if is_assignment(word) || matches!(word, "++" | "--") => self.note_change(at),
            _ => {}
        }
        if self.starts_an_unread_declaration(at) {
            self.add(Cause::Always, self.all_diverges());
        }
    }

    fn note_control(&mut self, at: usize) {
        let (tokens, word) = (self.tokens, self.tokens.text(at));
        let open = if word == "do" { statement_end(tokens, at + 1, 0) + 1 } else { at + 1 };
        let mut condition = tokens.inside(open).unwrap_or(self.function.body.clone());
        if word == "for" {
            condition.start = tokens.find(condition.clone(), |text| text == ";") + 1;
            condition.end = tokens.find(condition.clone(), |text| text == ";");
        }
        let start = match word {
            "if" | "switch" => condition.end,
            "do" => at,
            _ => condition.start,
        };
        let ruled = start..statement_end(tokens, at, 0);
        self.exits.retain(|(code, _)| at < code.end);
        self.exits.extend((word != "if").then(|| (ruled.clone(), word != "switch")));
        self.add(Cause::Reads(condition), Consequence::Diverges(ruled));
    }

    fn note_jump(&mut self, at: usize) {
        let (mut around, end) =
            (self.exits.iter().filter(|(code, _)| code.contains(&at)), self.function.body.end);
        let skipped = match self.tokens.text(at) {
            "return" => Some(around.next().map_or(at, |(outermost, _)| outermost.start)..end),
            "break" => around.next_back().map(|(code, _)| code.clone()),
            "continue" => around.rfind(|(_, is_loop)| *is_loop).map(|(code, _)| code.clone()),
            _ => None,
        };
        self.add(Cause::Diverges(at), skipped.map_or(self.all_diverges(), Consequence::Diverges));
    }

    fn note_address(&mut self, at: usize) {
        let name = self.operand_after(at);
        let effect = match self.variable_at(name) {
            Some(it) if it.ty.is_pointer() && matches!(self.tokens.text(name + 1), "[" | "->") => {
                return;
            }
            Some(it) => Consequence::VariableVaries(&it.uses),
            None => self.all_diverges(),
        };
        self.add(Cause::Always, effect);
    }

    fn note_change(&mut self, at: usize) {
        let (start, changed) = self.target_of(at);
        let value = self.tokens.split(at..self.expression_around(at).end, ",");
        let reads = start..value.first().map_or(at, |it| it.end);
        let mut effects =
            Vec::from_iter(changed.iter().map(|it| Consequence::VariableVaries(&it.uses)));
        effects.extend(changed.is_empty().then(|| self.all_diverges()));
        for effect in effects {
            self.add(Cause::Reads(reads.clone()), effect.clone());
            self.add(Cause::Diverges(at), effect);
        }
    }

    fn note_call(&mut self, at: usize) {
        let callees = self.unit.by_name.get(self.tokens.text(at)).into_iter().flatten();
        let callees = callees.map(|&index| &self.unit.functions[index]);
        for Function { body, variables, .. } in callees.filter(|callee| !callee.is_kernel) {
            self.add(Cause::Diverges(at), Consequence::Diverges(body.clone()));
            self.add(Cause::Reads(body.clone()), Consequence::WordVaries(at));
            // In brackets, its name is followed by no arguments that could be told apart.
            let arguments = match self.tokens.inside(at + 1) {
                Some(all) => self.tokens.split(all, ","),
                None => vec![self.function.body.clone(); variables.all.len()],
            };
            for (argument, parameter) in arguments.into_iter().zip(&variables.all) {
                self.add(Cause::Reads(argument), Consequence::VariableVaries(&parameter.uses));
            }
        }
    }

    /// From a semicolon or an opening bracket to the next semicolon or the closing one.
    fn expression_around(&self, at: usize) -> Range<usize> {
        let tokens = self.tokens;
        let inside = tokens.enclosing(at).and_then(|open| tokens.inside(open));
        let (inside, mut start) = (inside.unwrap_or(self.function.body.clone()), at);
        while start > inside.start && tokens.text(start - 1) != ";" {
            let group = tokens.partner(start - 1).filter(|&open| open < start);
            // A block ends a statement, but a list of values in braces does not.
            if group.is_some_and(|open| tokens.text(open) == "{" && tokens.text(start - 2) == ";") {
                break;
            }
            start = group.unwrap_or(start - 1);
        }
        start..tokens.find(at..inside.end, |text| text == ";")
    }

    /// Where the target of the operator at `at` starts, and each variable that it may change.
    fn target_of(&self, at: usize) -> (usize, Vec<&'u Variable<'a>>) {
        let (tokens, variables) = (self.tokens, &self.function.variables);
        if let Some(&declared) = variables.initialised_at.get(&at) {
            // With an unknown type, the reader may have taken the name for a part of that.
            let is_known =
                |it: &&Variable| !matches!(it.ty.shape, Shape::Unknown) || !it.uses.is_empty();
            return (at, variables.all.get(declared).filter(is_known).into_iter().collect());
        }
        let (mut start, mut changed) = (at, Vec::new());
        if !is_assignment(tokens.text(at)) {
            changed.extend(self.variable_at(self.operand_after(at)));
        }
        loop {
            let (end, open) = (start, tokens.partner(start - 1).unwrap_or(start - 1));
            match tokens.before(start) {
                "]" => start = open,
                ")" if !self.opens_a_condition(open) => {
                    changed.extend((open..end).filter_map(|at| self.variable_at(at)));
                    start = open;
                }
                word if matches!(word, "." | "->" | "++" | "--")
                    || tokens.is_identifier(start - 1) =>
                {
                    start -= 1;
                    changed.extend(self.variable_at(start));
                }
                _ => return (start, changed),
            }
        }
    }

    fn variable_at(&self, name: usize) -> Option<&'u Variable<'a>> {
        // The look counts as work.
        let (variables, _) = (&self.function.variables, self.tokens.text(name));
        variables.named_at.get(&name).map(|&variable| &variables.all[variable])
    }

    /// The first word of what a prefix operator applies to.
    fn operand_after(&self, operator: usize) -> usize {
        let mut rest = operator + 1..self.function.body.end;
        rest.find(|&at| self.tokens.text(at) != "(").unwrap_or(operator)
    }

    /// The reader misses one that follows a label, or starts with a type that only the driver knows.
    fn starts_an_unread_declaration(&self, at: usize) -> bool {
        let (tokens, word) = (self.tokens, self.tokens.text(at));
        let is_type = self.unit.names.starts_type(word);
        match tokens.before(at) {
            ":" if is_type => true,
            ":" | ";" | "{" | "}" if tokens.is_identifier(at) && tokens.is_identifier(at + 1) => {
                !is_type && !is_one_of(word, "case do else goto return sizeof")
            }
            _ => false,
        }
    }

    fn opens_a_condition(&self, open: usize) -> bool {
        matches!(self.tokens.before(open), "if" | "for" | "while" | "switch")
    }

    fn follows_an_operand(&self, at: usize) -> bool {
        let (tokens, casts) = (self.tokens, &self.function.variables.casts);
        match (tokens.before(at), tokens.partner(at - 1)) {
            // The reader may not know the type in a cast to a pointer.
            (")", Some(open)) => {
                !self.opens_a_condition(open)
                    && !casts.contains_key(&open)
                    && tokens.before(at - 1) != "*"
            }
            ("]", _) => true,
            _ => {
                let is_member = matches!(tokens.before(at - 1), "." | "->");
                is_member
                    || tokens.all[at - 1].kind == TokenKind::Number
                    || self.variable_at(at - 1).is_some()
            }
        }
    }
}
