//! Evaluates expressions of integers and pointers, as far as they are polynomials.
//!
//! Addition and multiplication give the same low 32 bits in any type that has as many, so the type
//! of an integer only matters to its [`Precision`].

use std::ops::Range;

use super::super::expression::{constant, precedence};
use super::super::lexer::TokenKind;
use super::super::types::{Shape, Type};
use super::behaviour::{QUERY_TOKENS, query_at};
use super::statements::DEPTH;
use super::tracer::Tracer;
use crate::fusion::{Atom, Guard, Query, Sum, WorkItemFunction, gcd};

const MOST_SHORT_FACTORS: usize = 16;

#[derive(Clone)]
pub enum Value<'a> {
    Integer(SymbolicInteger),
    Pointer(Pointer<'a>),
}

#[derive(Clone, PartialEq)]
pub struct SymbolicInteger {
    pub sum: Sum,
    pub precision: Precision,
    /// The sum only holds if these fit into 24 bits.
    pub short_factors: Vec<Sum>,
}

/// When an integer is equal to its sum, and not just alike in its low 32 bits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precision {
    /// Nothing was subtracted, so whenever the sum is small enough: no step was any larger.
    Rising,
    /// A small literal was subtracted at the end, so whenever the sum is not negative either.
    Lowered,
    Wrapping,
}

#[derive(Clone)]
pub struct Pointer<'a> {
    /// The position of the parameter whose buffer it may point into.
    pub parameter: usize,
    /// In bytes, if known.
    pub offset: Option<SymbolicInteger>,
    /// The greatest common divisor of the sizes that it has moved by.
    pub unit: i64,
    pub target: Type<'a>,
}

/// Whether it is an integer of at least 32 bits.
pub fn holds_index(ty: &Type) -> bool {
    match ty.shape {
        _ if ty.alignment.unknown || ty.is_enum => false,
        Shape::Number(n) => n.lanes == 1 && !n.scalar.is_float() && n.size() >= 4,
        Shape::Size => true,
        _ => false,
    }
}

impl SymbolicInteger {
    pub fn new(sum: Sum) -> Self {
        Self { sum, precision: Precision::Rising, short_factors: Vec::new() }
    }

    pub fn number(value: i64) -> Self {
        Self::new(Sum::number(value))
    }

    fn of_query(query @ Query(function, axis): Query) -> Option<Self> {
        use WorkItemFunction::{GlobalId, GroupId, LocalId, LocalSize};
        let of = |function| Sum::atom(Atom::Query(Query(function, axis)));
        Some(Self::new(match function {
            // Adding the group's start to it then leaves just the global id.
            LocalId => of(GlobalId).minus(&of(GroupId).times(&of(LocalSize))?)?,
            _ => Sum::atom(Atom::Query(query)),
        }))
    }

    fn as_literal(&self) -> Option<i64> {
        let is_exact = self.precision < Precision::Wrapping;
        self.sum.as_number().filter(|value| is_exact && (0..=Guard::LARGEST).contains(value))
    }

    pub fn apply(&self, operator: &str, other: &Self) -> Option<Self> {
        let is_rising = self.precision.max(other.precision) == Precision::Rising;
        let rising = if is_rising { Precision::Rising } else { Precision::Wrapping };
        let (sum, precision) = match (operator, self.as_literal(), other.as_literal()) {
            ("+", ..) => (self.sum.plus(&other.sum)?, rising),
            ("*", ..) => (self.sum.times(&other.sum)?, rising),
            ("-", Some(a), Some(b)) if a >= b => (Sum::number(a - b), Precision::Rising),
            ("-", _, Some(..=Guard::LARGEST_SUBTRAHEND)) if is_rising => {
                (self.sum.minus(&other.sum)?, Precision::Lowered)
            }
            ("-", ..) => (self.sum.minus(&other.sum)?, Precision::Wrapping),
            ("<<", _, Some(bits @ ..31)) => (self.sum.times(&Sum::number(1 << bits))?, rising),
            (">>", Some(a), Some(bits @ ..31)) => (Sum::number(a >> bits), Precision::Rising),
            ("/", Some(a), Some(b @ 1..)) => (Sum::number(a / b), Precision::Rising),
            _ => return None,
        };
        // Only a launch finds out whether a constant is an integer, so none may drop out before.
        let mut constants = self.sum.atoms().chain(other.sum.atoms());
        let drops_constant = constants
            .any(|atom| matches!(atom, Atom::Constant(_)) && sum.atoms().all(|left| left != atom));
        let short_factors = [&self.short_factors[..], &other.short_factors].concat();
        (!drops_constant && short_factors.len() <= MOST_SHORT_FACTORS).then_some(Self {
            sum,
            precision,
            short_factors,
        })
    }

    /// As `mul24` does.
    fn times_short(&self, other: &Self) -> Option<Self> {
        let mut product = self.apply("*", other).filter(|p| p.precision == Precision::Rising)?;
        product.short_factors.extend([self.sum.clone(), other.sum.clone()]);
        Some(product)
    }
}

impl<'a> Value<'a> {
    pub fn integer(self) -> Option<SymbolicInteger> {
        if let Self::Integer(integer) = self { Some(integer) } else { None }
    }

    pub fn pointer(self) -> Option<Pointer<'a>> {
        if let Self::Pointer(pointer) = self { Some(pointer) } else { None }
    }

    pub fn converted_to(self, ty: &Type<'a>) -> Option<Self> {
        match (self, &ty.shape) {
            (Self::Pointer(pointer), Shape::Pointer(target)) => {
                Some(Self::Pointer(Pointer { target: Type::clone(target), ..pointer }))
            }
            (integer @ Self::Integer(_), _) if holds_index(ty) => Some(integer),
            _ => None,
        }
    }
}

impl<'a> Tracer<'_, '_, 'a> {
    /// `None` unless the expression has no effect, loads nothing, and is understood in full.
    pub fn value(&self, range: Range<usize>) -> Option<Value<'a>> {
        self.operand_of(";", range)
    }

    /// The same, unless the expression has an operator that binds less tightly than `operator`.
    pub fn operand_of(&self, operator: &str, range: Range<usize>) -> Option<Value<'a>> {
        let mut reader = Reader { tracer: self, at: range.start, end: range.end, depth: 0 };
        reader.binary(precedence(operator).unwrap_or(0)).filter(|_| reader.at == range.end)
    }

    /// Reads `*p`, `p[i]` or the `p` of `p->x` at the start of `range`. Returns the address, and
    /// the position after it.
    pub fn address(&self, range: Range<usize>) -> Option<(Pointer<'a>, usize)> {
        let mut reader = Reader { tracer: self, at: range.start, end: range.end, depth: 0 };
        Some((reader.address()?, reader.at))
    }

    pub fn apply(&self, left: Value<'a>, operator: &str, right: Value<'a>) -> Option<Value<'a>> {
        match (left, operator, right) {
            (Value::Integer(a), _, Value::Integer(b)) => a.apply(operator, &b).map(Value::Integer),
            (Value::Pointer(pointer), "+" | "-", Value::Integer(index))
            | (Value::Integer(index), "+", Value::Pointer(pointer)) => {
                let size = self.size_of(&pointer.target)?;
                let bytes = index.apply("*", &SymbolicInteger::number(size))?;
                let offset = pointer.offset.and_then(|offset| offset.apply(operator, &bytes));
                Some(Value::Pointer(Pointer { offset, unit: gcd(pointer.unit, size), ..pointer }))
            }
            _ => None,
        }
    }

    pub fn size_of(&self, ty: &Type<'a>) -> Option<i64> {
        let size = self.unit.names.complete(ty).layout()?.size;
        i32::try_from(size).ok().filter(|&size| size > 0).map(i64::from)
    }
}

struct Reader<'r, 'u, 't, 'a> {
    tracer: &'r Tracer<'u, 't, 'a>,
    at: usize,
    end: usize,
    depth: usize,
}

impl<'a> Reader<'_, '_, '_, 'a> {
    fn next(&self) -> &'a str {
        if self.at < self.end { self.tracer.unit.tokens.text(self.at) } else { "" }
    }

    fn binary(&mut self, weakest: u8) -> Option<Value<'a>> {
        let mut left = self.unary()?;
        while let Some(strength) = precedence(self.next()).filter(|&strength| strength >= weakest) {
            let operator = self.next();
            self.at += 1;
            left = self.tracer.apply(left, operator, self.binary(strength + 1)?)?;
        }
        Some(left)
    }

    fn unary(&mut self) -> Option<Value<'a>> {
        if self.depth == DEPTH || self.tracer.is_out_of_time() {
            return None;
        }
        let (tokens, casts) = (&self.tracer.unit.tokens, &self.tracer.function.variables.casts);
        self.depth += 1;
        let value = match (self.next(), casts.get(&self.at)) {
            ("(", Some(ty)) => {
                self.at = tokens.skip(self.at);
                self.unary()?.converted_to(ty)?
            }
            ("&", _) => {
                self.at += 1;
                Value::Pointer(self.address()?)
            }
            _ => self.primary()?,
        };
        self.depth -= 1;
        (!matches!(self.next(), "[" | "(" | "." | "->" | "++" | "--")).then_some(value)
    }

    fn address(&mut self) -> Option<Pointer<'a>> {
        if self.next() == "*" {
            self.at += 1;
            return self.unary()?.pointer();
        }
        let pointer = self.primary()?.pointer()?;
        match self.next() {
            "->" => Some(pointer),
            "[" => self.tracer.apply(Value::Pointer(pointer), "+", self.group()?)?.pointer(),
            _ => None,
        }
    }

    fn primary(&mut self) -> Option<Value<'a>> {
        let Tracer { unit, function, file_scope, .. } = self.tracer;
        let (tokens, at, word) = (&unit.tokens, self.at, self.next());
        if word == "(" {
            return self.group();
        }
        let kind = tokens.all.get(at).filter(|_| at < self.end)?.kind;
        self.at += 1;
        if let Some(variable) = function.variables.named_at.get(&at) {
            return self.tracer.state.values.get(variable).cloned();
        }
        Some(Value::Integer(match (kind, self.next()) {
            (TokenKind::Number, _) => {
                SymbolicInteger::number(constant(tokens, at..at + 1)?.try_into().ok()?)
            }
            (TokenKind::Identifier, "(") => self.call(at)?,
            (TokenKind::Identifier, _) => SymbolicInteger::new(file_scope.value_of(word)?),
            _ => return None,
        }))
    }

    fn call(&mut self, name: usize) -> Option<SymbolicInteger> {
        let Tracer { unit, function, .. } = self.tracer;
        let (tokens, open) = (&unit.tokens, name + 1);
        if let Some(query) = query_at(tokens, name) {
            self.at = name + QUERY_TOKENS;
            return SymbolicInteger::of_query(query);
        }
        self.at = tokens.skip(open);
        let word = tokens.text(name);
        if word == "sizeof" {
            return self
                .tracer
                .size_of(function.variables.casts.get(&open)?)
                .map(SymbolicInteger::number);
        } else if !matches!(word, "mul24" | "mad24") || unit.by_name.contains_key(word) {
            return None;
        }
        let arguments = tokens.split(tokens.inside(open)?, ",").into_iter();
        let arguments = arguments.map(|argument| self.nested(argument)?.integer());
        match &arguments.collect::<Option<Vec<_>>>()?[..] {
            [a, b] => a.times_short(b),
            [a, b, c] => a.times_short(b)?.apply("+", c),
            _ => None,
        }
    }

    /// Reads what the next bracket holds.
    fn group(&mut self) -> Option<Value<'a>> {
        let inside = self.tracer.unit.tokens.inside(self.at)?;
        self.at = inside.end + 1;
        self.nested(inside)
    }

    fn nested(&self, range: Range<usize>) -> Option<Value<'a>> {
        let mut reader = Reader { at: range.start, end: range.end, ..*self };
        reader.binary(0).filter(|_| reader.at == range.end)
    }
}
