//! Follows values through a kernel's expressions, variables and buffers.

use std::mem;
use std::ops::Range;

use super::arithmetic::{Arithmetic, History, Known, TypedValue, number};
use super::stores::{Holder, Stores};
use crate::opencl_c::Constant;
use crate::opencl_c::access::is_assignment;
use crate::opencl_c::lexer::TokenKind;
use crate::opencl_c::types::{Number, Shape, Type};
use crate::opencl_c::unit::Unit;
use crate::opencl_c::variables::statement_end;
use crate::wrapping::Rounding;

const DEEPEST: usize = 96;
const MOST_ROUNDS: usize = 12;
/// From the loosest to the tightest.
const OPERATORS: [&[&str]; 4] = [
    &["||", "&&", "|", "^", "&", "==", "!=", "<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

/// `functions` starts with the kernel. `None` if it has code that cannot be followed.
pub(super) fn rounding(
    unit: &Unit,
    constants: &[Constant],
    functions: &[usize],
) -> Option<Rounding> {
    let (arithmetic, stores, (at, depth, repeated)) = Default::default();
    let (kernel, function) = (functions[0], functions[0]);
    let mut flow =
        Flow { unit, constants, kernel, function, at, depth, repeated, arithmetic, stores };
    for _ in 0..MOST_ROUNDS {
        let before = flow.stores.clone();
        for &function in functions {
            let body = unit.functions[function].body.clone();
            let is_unordered =
                function != kernel || body.clone().any(|at| unit.tokens.text(at) == "goto");
            (flow.function, flow.repeated) =
                (function, 0..if is_unordered { usize::MAX } else { 0 });
            flow.statements(body)?;
        }
        if before == flow.stores {
            return Some(flow.arithmetic.rounding);
        }
    }
    None
}

/// An expression's value, and its holder if it can be assigned.
type Subexpression<'a> = (TypedValue<'a>, Option<Holder>);

struct Flow<'u, 't, 'a> {
    unit: &'u Unit<'t, 'a>,
    constants: &'u [Constant],
    kernel: usize,
    function: usize,
    at: usize,
    depth: usize,
    /// The last outermost loop. A helper counts as one around everything.
    repeated: Range<usize>,
    arithmetic: Arithmetic,
    stores: Stores,
}

impl<'a> Flow<'_, '_, 'a> {
    fn word(&self) -> &'a str {
        self.unit.tokens.text(self.at)
    }

    fn take(&mut self, word: &str) -> bool {
        let is_there = self.word() == word;
        self.at += usize::from(is_there);
        is_there
    }

    /// `None` for code that it cannot follow.
    fn statements(&mut self, range: Range<usize>) -> Option<()> {
        let (unit, tokens) = (self.unit, &self.unit.tokens);
        let variables = &unit.functions[self.function].variables;
        self.at = range.start;
        while self.at < range.end {
            let (at, word) = (self.at, self.word());
            if matches!(word, "for" | "while" | "do") && !self.repeated.contains(&at) {
                self.repeated = at..statement_end(tokens, at, 0);
            }
            match word {
                "{" | "}" | ";" | ":" | ")" | "else" | "do" | "if" | "while" | "switch"
                | "case" | "default" | "break" | "continue" => self.at += 1,
                "for" | "goto" => self.at += 2,
                "__attribute__" => self.at = tokens.skip(at + 1),
                "(" if matches!(tokens.before(at), "if" | "while" | "switch") => self.at += 1,
                "return" if tokens.text(at + 1) == ";" => self.at += 1,
                "return" => {
                    self.at += 1;
                    let (value, ty) =
                        (self.expression()?, unit.functions[self.function].result.clone());
                    let value = self.arithmetic.convert(value, ty);
                    self.store(Holder::Result(self.function), &value);
                }
                _ if unit.names.starts_type(word) && !variables.named_at.contains_key(&at) => {
                    let end = tokens.find(at..range.end, |text| text == ";");
                    for part in tokens.split(at..end, ",") {
                        self.at = tokens.find(part.clone(), |text| text == "=") + 1;
                        if self.at < part.end {
                            let variable = *variables.initialised_at.get(&(self.at - 1))?;
                            let value = self.assignment()?.0;
                            self.initialise(self.function, variable, value);
                        }
                    }
                    self.at = end;
                }
                _ => _ = self.expression()?,
            }
        }
        Some(())
    }

    fn expression(&mut self) -> Option<TypedValue<'a>> {
        let mut value = self.assignment()?.0;
        while self.take(",") {
            value = self.assignment()?.0.veiled();
        }
        Some(value)
    }

    fn assignment(&mut self) -> Option<Subexpression<'a>> {
        let left = self.nested(|flow| flow.binary(0))?;
        let operator = self.word();
        if self.take("?") {
            let first = self.nested(Self::expression)?;
            self.take(":").then_some(())?;
            return Some((first.or(self.nested(Self::assignment)?.0), None));
        } else if !is_assignment(operator) {
            return Some(left);
        }
        self.at += 1;
        let ((old, holder), mut value) = (left, self.nested(Self::assignment)?.0);
        if operator != "=" {
            value = self.arithmetic.binary(operator.trim_end_matches('='), old.clone(), value);
        }
        let value = self.arithmetic.convert(value, old.ty);
        self.store(holder?, &value);
        Some((value, None))
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let is_within_limits = self.depth < DEEPEST && !self.unit.tokens.is_exhausted();
        let found = is_within_limits.then(|| read(self))?;
        self.depth -= 1;
        found
    }

    fn binary(&mut self, level: usize) -> Option<Subexpression<'a>> {
        let Some(operators) = OPERATORS.get(level) else { return self.unary() };
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = operators.iter().find(|operator| self.word() == **operator) {
            self.at += 1;
            let right = self.binary(level + 1)?.0;
            left = (self.arithmetic.binary(operator, left.0, right), None);
        }
        Some(left)
    }

    fn unary(&mut self) -> Option<Subexpression<'a>> {
        let (unit, at, word) = (self.unit, self.at, self.word());
        let cast = unit.functions[self.function].variables.casts.get(&at);
        if cast.is_none() && !matches!(word, "+" | "-" | "!" | "~" | "*" | "&" | "++" | "--") {
            return self.postfix();
        }
        self.at = unit.tokens.skip(at);
        let (value, holder) = self.nested(Self::unary)?;
        Some(match (cast, word) {
            (Some(ty), _) => (self.arithmetic.convert(value, ty.clone()), None),
            (_, "*") => self.through(&value, holder),
            (_, "&") => {
                self.stores.expose(holder);
                (
                    TypedValue::new(Type::of(Shape::Pointer(value.ty.into())), History::default()),
                    None,
                )
            }
            (_, "++" | "--") => (self.arithmetic.binary("+", value, TypedValue::integer()), None),
            _ => (value.veiled(), None),
        })
    }

    fn postfix(&mut self) -> Option<Subexpression<'a>> {
        let mut operand = self.primary()?;
        loop {
            let word = self.word();
            if !matches!(word, "[" | "." | "->" | "++" | "--") {
                return Some(operand);
            }
            self.at += 1;
            if word == "[" {
                let outer = mem::replace(&mut self.arithmetic.is_in_subscript, true);
                self.expression().filter(|_| self.take("]"))?;
                self.arithmetic.is_in_subscript = outer;
            }
            if matches!(word, "[" | "->") {
                operand = self.through(&operand.0, operand.1);
            }
            if matches!(word, "." | "->") {
                operand.0 =
                    TypedValue::new(self.member(&operand.0.ty, self.word()), operand.0.history);
                self.at += 1;
            } else if word != "[" {
                operand = (self.arithmetic.binary("+", operand.0, TypedValue::integer()), None);
            }
        }
    }

    fn primary(&mut self) -> Option<Subexpression<'a>> {
        let (unit, at, word) = (self.unit, self.at, self.word());
        let variables = &unit.functions[self.function].variables;
        self.at += 1;
        if let Some(&variable) = variables.named_at.get(&at) {
            let (holder, ty) =
                (Holder::Variable(self.function, variable), &variables.all[variable].ty);
            self.stores.expose(matches!(ty.shape, Shape::Array(..)).then_some(holder));
            return Some(self.load(holder, ty.clone()));
        }
        let value = match (unit.tokens.all.get(at)?.kind, word) {
            (TokenKind::Number | TokenKind::Quoted, _) => TypedValue::literal(word),
            (_, "(" | "{") => {
                // Several are the parts of a vector, a struct or an array.
                let parts = self.list(if word == "(" { ")" } else { "}" })?;
                return parts.into_iter().reduce(|a, b| (a.0.or(b.0), None));
            }
            (_, "sizeof" | "vec_step") if self.word() == "(" => {
                self.at = unit.tokens.skip(self.at);
                TypedValue::literal("1")
            }
            (TokenKind::Identifier, _) if self.take("(") => {
                let arguments = self.list(")")?;
                self.call(word, arguments.into_iter().map(|(value, _)| value).collect())
            }
            _ if self.constants.iter().any(|it| it.is_integer && it.name == word) => {
                TypedValue::literal("1")
            }
            (TokenKind::Identifier, _) => TypedValue::named_constant(),
            (TokenKind::Punctuation, _) => return None,
        };
        Some((value, None))
    }

    fn list(&mut self, close: &str) -> Option<Vec<Subexpression<'a>>> {
        let mut parts = Vec::new();
        while !self.take(close) {
            parts.push(self.assignment()?);
            (self.take(",") || self.word() == close).then_some(())?;
        }
        Some(parts)
    }

    fn call(&mut self, name: &str, arguments: Vec<TypedValue<'a>>) -> TypedValue<'a> {
        let Some(callees) = self.unit.by_name.get(name) else {
            return self.call_built_in(name, arguments);
        };
        let results = callees.iter().map(|&callee| {
            for (position, argument) in arguments.iter().enumerate() {
                self.initialise(callee, position, argument.clone());
            }
            self.load(Holder::Result(callee), self.unit.functions[callee].result.clone()).0
        });
        results.reduce(TypedValue::or).unwrap_or_default()
    }

    fn call_built_in(&mut self, name: &str, arguments: Vec<TypedValue<'a>>) -> TypedValue<'a> {
        let (pointers, values): (Vec<_>, Vec<_>) =
            arguments.into_iter().partition(|argument| argument.ty.target().is_some());
        match (name.strip_prefix("vload"), pointers.first()) {
            (Some(lanes), Some(pointer)) => {
                let loaded = self.through(pointer, None).0;
                let ty = match (&loaded.ty.shape, lanes.parse()) {
                    (Shape::Number(item), Ok(lanes)) => number(item.scalar, lanes),
                    _ => Type::default(),
                };
                TypedValue::new(ty, loaded.history)
            }
            (None, Some(_)) => {
                values.iter().for_each(|value| self.store(Holder::Anywhere, value));
                let result = self.arithmetic.built_in(name, values);
                self.store(Holder::Anywhere, &result);
                result
            }
            (_, None) => self.arithmetic.built_in(name, values),
        }
    }

    fn member(&self, of: &Type<'a>, name: &str) -> Type<'a> {
        match self.unit.names.complete(of).shape {
            Shape::Record(record) => record.member(name).cloned().unwrap_or_default(),
            Shape::Number(Number { scalar, lanes }) => match name {
                "lo" | "hi" | "even" | "odd" => number(scalar, lanes.div_ceil(2)),
                _ => number(scalar, name.trim_start_matches(['s', 'S']).len().min(16) as u8),
            },
            _ => Type::default(),
        }
    }

    /// What a pointer points to, or an array holds. `kept_in` is the pointer's own holder.
    fn through(&self, pointer: &TypedValue<'a>, kept_in: Option<Holder>) -> Subexpression<'a> {
        let parameters = self.unit.functions[self.kernel].parameters.len();
        let holder = match (kept_in, &pointer.ty.shape) {
            _ if pointer.points_to_local_memory() => Holder::Local,
            (Some(holder), Shape::Array(..)) if !self.is_parameter(holder) => holder,
            // A parameter that is never assigned points to its own buffer.
            (Some(own @ Holder::Variable(function, variable)), _)
                if function == self.kernel
                    && variable < parameters
                    && !self.stores.has_any_to(own) =>
            {
                Holder::Buffer(variable)
            }
            _ => Holder::Anywhere,
        };
        let (mut value, holder) = self.load(holder, pointer.ty.target().unwrap_or_default());
        // A table of constants outside the function.
        if pointer.history.known == Known::Always {
            value.history.known = value.history.known.max(Known::WithIntegers);
            value.is_zero_if_known = false;
        }
        (value, holder)
    }

    fn is_parameter(&self, holder: Holder) -> bool {
        matches!(holder, Holder::Variable(function, variable)
            if variable < self.unit.functions[function].parameters.len())
    }

    /// The positions in the kernel that may run before, or after, the present one.
    fn surroundings(&self) -> Range<usize> {
        if self.repeated.contains(&self.at) { self.repeated.clone() } else { self.at..self.at }
    }

    fn load(&self, holder: Holder, ty: Type<'a>) -> Subexpression<'a> {
        (self.stores.load(holder, ty, self.surroundings().end), Some(holder))
    }

    fn store(&mut self, holder: Holder, value: &TypedValue) {
        self.stores.store(holder, self.surroundings().start, value);
    }

    /// Gives a variable its first value.
    fn initialise(&mut self, function: usize, variable: usize, value: TypedValue<'a>) {
        let Some(declared) = self.unit.functions[function].variables.all.get(variable) else {
            return;
        };
        let value = self.arithmetic.convert(value, declared.ty.element());
        self.store(Holder::Variable(function, variable), &value);
    }
}
