//! Follows a pointer into a variable, a table or a function.

use super::super::built_ins::is_built_in_function;
use super::super::effect::Effect;
use super::super::types::{Shape, Type};
use super::syntax::{hands_on_lvalue, is_control};
use super::{Carrier, Expression, Growth, Holds, Trace};

impl<'a> Trace<'_, '_, '_, 'a> {
    /// The value is the right side of `=`.
    pub(super) fn assign(&mut self, value: &Expression<'a>) -> Growth<'a> {
        let (tokens, variables) = (self.syntax.tokens, &self.function.variables);
        let equals = value.start - 1;
        if let Some(&variable) = variables.initialised_at.get(&equals) {
            return Growth::Ends(self.put_in_variable(value, variable));
        }
        let (mut name, mut subscripts) = (equals - 1, 0);
        while let Some(open) = tokens.partner(name).filter(|_| tokens.text(name) == "]") {
            (name, subscripts) = (open - 1, subscripts + 1);
        }
        let effect = match (tokens.before(name), variables.named_at.get(&name)) {
            // `{ [1] = p }`
            _ if matches!(tokens.text(name), "{" | ",") => self.initialise(value),
            ("." | "->", _) => self.escape(value),
            (_, Some(&variable)) if self.starts_operand(name) => match subscripts {
                0 => self.put_in_variable(value, variable),
                _ if dimensions(&variables.all[variable].ty) == subscripts => {
                    self.put_in_table(value, variable)
                }
                _ => Effect::doubt(name),
            },
            // `*out = p` may put it in a writable pointer with no cast.
            _ => Effect::doubt(name),
        };
        // The assignment has a value too, unless it is a designator or a pointer's difference.
        let is_member = matches!(tokens.before(name), "." | "->");
        match variables.named_at.get(&name) {
            Some(_) if effect == Effect::NONE && !self.is_difference(value) => {
                value.stretched(name, value.end)
            }
            None if is_member && effect == Effect::LOAD && self.is_used_as_value(value) => {
                value.lost()
            }
            _ => Growth::Ends(effect),
        }
    }

    /// Whether no prefix operator applies to the name.
    fn starts_operand(&self, name: usize) -> bool {
        let tokens = self.syntax.tokens;
        match tokens.before(name) {
            "*" | "++" | "--" => false,
            ")" => tokens.partner(name - 1).is_some_and(|open| is_control(tokens.before(open))),
            _ => true,
        }
    }

    /// Whether `s.member = p` is itself assigned to a plain variable, or is an operand.
    fn is_used_as_value(&self, right_side: &Expression) -> bool {
        let tokens = self.syntax.tokens;
        let start =
            self.syntax.boundary_before(right_side.start - 1, |text| matches!(text, "," | "="));
        let follows_member = || matches!(tokens.before(start - 2), "." | "->");
        tokens.before(start) == "(" || (tokens.before(start) == "=" && !follows_member())
    }

    fn put_in_variable(&mut self, value: &Expression<'a>, variable: usize) -> Effect {
        let ty = &self.function.variables.all[variable].ty;
        let is_integer = Carrier::Address.in_type(ty).is_some();
        match value.holds {
            _ if is_integer && self.is_difference(value) => {}
            Holds::Pointer(_) | Holds::Address if is_integer => {
                self.add_alias(variable, Carrier::Address)
            }
            Holds::Pointer(_) | Holds::Table(_) if ty.is_pointer() => {
                self.add_alias(variable, value.holds.carrier());
            }
            _ => return Effect::doubt(value.start),
        }
        Effect::NONE
    }

    /// Whether it has the form `p + .. - q`, where `q` is a pointer too.
    fn is_difference(&self, value: &Expression) -> bool {
        let (tokens, variables) = (self.syntax.tokens, &self.function.variables);
        let is_pointer = |at: usize| {
            let is_address = tokens.text(at) == "&";
            let variable = variables.named_at.get(&at).map(|&variable| &variables.all[variable]);
            let is_whole = !matches!(tokens.text(at + 1), "[" | "->");
            is_address || (is_whole && variable.is_some_and(|v| v.ty.target().is_some()))
        };
        let operand_after = |minus: usize| {
            let mut at = minus + 1;
            while tokens.text(at) == "(" {
                at = if variables.casts.get(&at).is_some_and(Type::is_pointer) {
                    tokens.skip(at)
                } else {
                    at + 1
                };
            }
            at
        };
        let minus = tokens.find(value.start..value.end, |text| matches!(text, "-" | "?"));
        matches!(value.holds, Holds::Pointer(_))
            && minus < value.end
            && tokens.text(minus) == "-"
            && is_pointer(operand_after(minus))
    }

    /// Only the function's own arrays will do: a caller could read the others unseen.
    fn put_in_table(&mut self, value: &Expression<'a>, variable: usize) -> Effect {
        let ty = &self.function.variables.all[variable].ty;
        let is_own = variable >= self.function.parameters.len() && ty.element().is_pointer();
        if !(is_own && matches!(value.holds, Holds::Pointer(_))) {
            return Effect::doubt(value.start);
        }
        self.add_alias(variable, Carrier::Table);
        Effect::NONE
    }

    /// The value is an item of a list in braces, or of the comma operator.
    pub(super) fn initialise(&mut self, value: &Expression<'a>) -> Effect {
        let (tokens, variables) = (self.syntax.tokens, &self.function.variables);
        let around =
            std::iter::successors(tokens.enclosing(value.start), |&open| tokens.enclosing(open));
        // A compound literal is an operand, and need not end up in the list around it.
        let mut braces =
            around.take_while(|&open| tokens.text(open) == "{" && tokens.before(open) != ")");
        let Some(&variable) = braces.find_map(|open| variables.initialised_at.get(&(open - 1)))
        else {
            return self.escape(value);
        };
        let ty = &variables.all[variable].ty;
        match (&ty.shape, ty.element().shape) {
            (_, Shape::Record(_) | Shape::Forward(_) | Shape::Unknown) => self.escape(value),
            (Shape::Array(..), _) => self.put_in_table(value, variable),
            _ => self.put_in_variable(value, variable),
        }
    }

    /// The value is a whole argument of the call at `open`, or a whole clause of `if` or `for`.
    pub(super) fn pass(&mut self, value: &Expression<'a>, open: usize) -> Effect {
        let (unit, at) = (self.analysis.unit, value.start);
        let (callee, position) = (unit.tokens.before(open), self.syntax.position_in_list(open, at));
        let built_in = matches!(value.holds, Holds::Pointer(_))
            .then(|| built_in_effect(callee, position, at))
            .flatten();
        if let Some(overloads) = unit.by_name.get(callee) {
            let carrier = value.holds.carrier();
            let own =
                overloads.iter().map(|&own| self.analysis.effect_of_call(own, position, carrier));
            // The program may only have added an overload to a built-in function.
            let built_in = built_in.filter(|_| is_built_in_function(callee));
            return own.chain(built_in.map(Effect::weakened)).fold(Effect::NONE, Effect::and);
        }
        match built_in {
            _ if is_control(callee) => Effect::NONE,
            Some(effect) => effect,
            None if callee == "printf" => Effect::LOAD,
            None if callee.ends_with('"') && self.is_asm_that_only_computes(open) => {
                self.escape(value)
            }
            // These may return the pointer, or are a vendor's way to store.
            None if hands_on_lvalue(callee)
                || callee.starts_with("__")
                || callee.starts_with("to_")
                || callee.contains("write")
                || unit.may_hide_code(callee)
                || self.function.has_blocks =>
            {
                Effect::doubt(at)
            }
            None => self.escape(value),
        }
    }

    /// Whether the `asm` with this operand has a result, and does not own up to touching memory.
    fn is_asm_that_only_computes(&self, operand: usize) -> bool {
        let tokens = self.syntax.tokens;
        let statement = tokens.enclosing(operand).and_then(|open| tokens.inside(open));
        let mut words = statement.unwrap_or_default().map(|at| tokens.text(at));
        words.clone().any(|word| word.starts_with("\"=")) && words.all(|word| word != "\"memory\"")
    }
}

/// What a built-in function does with a pointer at this position. Goes by prefix, since the rest
/// of a name such as `vstore4` may be pasted from a constant.
fn built_in_effect(name: &str, position: usize, at: usize) -> Option<Effect> {
    let starts = |prefix| name.starts_with(prefix);
    Some(match (name, position) {
        ("fract" | "frexp" | "lgamma_r" | "modf" | "sincos", 1) | ("remquo", 2) => {
            Effect::store(at)
        }
        // It leaves the memory as it was if the pipe is empty.
        ("read_pipe", _) => Effect::update(at),
        ("prefetch" | "write_pipe", _) => Effect::LOAD,
        _ if starts("vload") || starts("atomic_load") => Effect::LOAD,
        (_, 1..) if starts("async_work_group_") => Effect::LOAD,
        _ if starts("vstore") || starts("async_work_group_") => Effect::store(at),
        _ if starts("atomic_") || starts("atom_") => Effect::update(at),
        _ => return None,
    })
}

fn dimensions(ty: &Type) -> usize {
    match &ty.shape {
        Shape::Array(item, _) => 1 + dimensions(item),
        _ => 0,
    }
}
