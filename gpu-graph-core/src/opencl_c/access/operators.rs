//! Grows an expression by the operator that binds it most tightly.

use super::super::effect::Effect;
use super::super::expression::precedence;
use super::super::types::{Shape, Type};
use super::syntax::{hands_on_lvalue, is_assignment, only_asks_type};
use super::{Carrier, Expression, Growth, Holds, Trace};

impl<'a> Trace<'_, '_, '_, 'a> {
    pub(super) fn grow(&mut self, expression: &Expression<'a>) -> Growth<'a> {
        if let Some(growth) = self.postfix(expression).or_else(|| self.prefix(expression)) {
            return growth;
        }
        let growth = match &expression.holds {
            Holds::Place(ty) => Some(Growth::Ends(self.use_place(expression, ty))),
            Holds::Pointer(_) | Holds::Table(_) => self.pointer_arithmetic(expression),
            Holds::Address => self.integer_arithmetic(expression),
        };
        growth.unwrap_or_else(|| self.use_value(expression))
    }

    /// An lvalue of this type, or the pointer that it decays to if it is an array.
    fn place(&self, ty: &Type<'a>) -> Holds<'a> {
        match (&ty.shape, ty.target()) {
            (Shape::Array(..), Some(item)) => Holds::Pointer(item),
            _ => Holds::Place(self.analysis.unit.names.complete(ty)),
        }
    }

    /// What `*` or a subscript makes of it.
    fn dereference(&self, holds: &Holds<'a>) -> Option<Holds<'a>> {
        match holds {
            Holds::Pointer(target) => Some(self.place(target)),
            Holds::Table(item) if item.is_pointer() => Carrier::Pointer.in_type(item),
            Holds::Table(row) => Carrier::Table.in_type(row),
            Holds::Place(_) | Holds::Address => None,
        }
    }

    fn postfix(&self, expression: &Expression<'a>) -> Option<Growth<'a>> {
        let (tokens, &Expression { start, end, ref holds }) = (self.syntax.tokens, expression);
        let (end, holds) = match (tokens.text(end), holds) {
            ("[", _) if let Some(item) = self.dereference(holds) => (tokens.skip(end), item),
            // A component of a vector.
            ("[", Holds::Place(_)) => (tokens.skip(end), holds.clone()),
            ("." | "->", Holds::Pointer(ty) | Holds::Place(ty)) => {
                let whole = self.analysis.unit.names.complete(ty);
                let member = member(&whole, tokens.text(end + 1)).unwrap_or_default();
                (end + 2, self.place(&Type { is_const: whole.is_read_only(), ..member }))
            }
            ("[" | "." | "->", _) => return Some(expression.lost()),
            ("++" | "--", Holds::Place(_)) => return Some(Growth::Ends(Effect::update(start))),
            ("++" | "--", _) => (end + 1, holds.clone()),
            _ => return None,
        };
        Some(Growth::Wider(Expression { start, end, holds }))
    }

    fn prefix(&self, expression: &Expression<'a>) -> Option<Growth<'a>> {
        let (tokens, &Expression { start, end, ref holds }) = (self.syntax.tokens, expression);
        let wider = |holds| Growth::Wider(Expression { start: start - 1, end, holds });
        let is_unary = || !self.syntax.ends_operand(start - 2);
        Some(match (tokens.before(start), holds) {
            (word, _) if only_asks_type(word) => Growth::Ends(Effect::NONE),
            ("++" | "--", Holds::Place(_)) => Growth::Ends(Effect::update(start)),
            ("++" | "--" | "__extension__", _) | ("~", Holds::Address) => wider(holds.clone()),
            ("*", _) if let Some(item) = self.dereference(holds) => wider(item),
            ("&", Holds::Place(ty)) if is_unary() => wider(Holds::Pointer(ty.clone())),
            ("*" | "&", Holds::Address) if is_unary() => expression.lost(),
            // The address of a pointer variable, or of an array in the buffer.
            ("&", Holds::Pointer(_) | Holds::Table(_)) => expression.lost(),
            ("(", _)
                if tokens.partner(start - 1) == Some(end) && !self.syntax.opens_list(start - 1) =>
            {
                expression.stretched(start - 1, end + 1)
            }
            (")", Holds::Pointer(_) | Holds::Table(_) | Holds::Address) => {
                let open =
                    tokens.partner(start - 1).filter(|&open| !self.syntax.opens_list(open))?;
                self.cast(expression, open)
            }
            _ => return None,
        })
    }

    fn cast(&self, operand: &Expression<'a>, open: usize) -> Growth<'a> {
        let Some(ty) = self.function.variables.casts.get(&open) else { return operand.lost() };
        let holds = match (&ty.shape, &operand.holds) {
            (Shape::Void, _) => return Growth::Ends(Effect::NONE),
            (Shape::Pointer(_), Holds::Pointer(_)) => Carrier::Pointer.in_type(ty),
            (_, Holds::Pointer(_) | Holds::Address) => Carrier::Address.in_type(ty),
            _ => None,
        };
        holds.map_or(operand.lost(), |holds| {
            Growth::Wider(Expression { start: open, end: operand.end, holds })
        })
    }

    fn use_place(&mut self, place: &Expression<'a>, ty: &Type<'a>) -> Effect {
        let tokens = self.syntax.tokens;
        let caller = tokens.enclosing(place.start).map_or("", |open| tokens.before(open));
        let is_asm_input = caller.ends_with('"') && !caller.contains(['=', '+', 'm']);
        match tokens.text(place.end) {
            "=" => Effect::store(place.start),
            operator if is_assignment(operator) => Effect::update(place.start),
            _ if hands_on_lvalue(caller) && !is_asm_input => Effect::doubt(place.start),
            _ if hands_on_lvalue(tokens.before(place.start)) => Effect::doubt(place.start),
            // It could be an array, and so a pointer.
            _ if matches!(ty.shape, Shape::Unknown | Shape::Forward(_)) => self.escape(place),
            _ => Effect::LOAD,
        }
    }

    fn pointer_arithmetic(&self, pointer: &Expression<'a>) -> Option<Growth<'a>> {
        let tokens = self.syntax.tokens;
        let is_test =
            |text: &str| precedence(text).is_some() && precedence(text) < precedence("<<");
        match (tokens.before(pointer.start), tokens.text(pointer.end)) {
            ("!" | "-", _) => Some(Growth::Ends(Effect::NONE)),
            ("+", _) | (_, "+" | "-") => Some(self.widen_to_operator(pointer, "+")),
            (before, after) if is_test(before) || is_test(after) => {
                Some(Growth::Ends(Effect::NONE))
            }
            _ => None,
        }
    }

    /// No binary operator is left around the expression.
    fn use_value(&mut self, value: &Expression<'a>) -> Growth<'a> {
        let (syntax, &Expression { start, end, .. }) = (self.syntax, value);
        let (before, after) = (syntax.tokens.before(start), syntax.tokens.text(end));
        let effect = match (before, after) {
            (_, "=") => Effect::NONE,
            _ if is_assignment(after) => {
                return value
                    .stretched(start, syntax.boundary(end, |text| matches!(text, "," | ":")));
            }
            // `p ?: q` is `p` itself, unless that is null.
            (_, "?") if syntax.tokens.text(end + 1) == ":" => {
                return self.widen_to_conditional(value);
            }
            (_, "?") => Effect::NONE,
            _ if syntax.in_conditional(start) => return self.widen_to_conditional(value),
            ("=", _) => return self.assign(value),
            ("(" | "," | ";", ")" | "," | ";") if let Some(open) = syntax.list_around(start) => {
                self.pass(value, open)
            }
            (_, ";" | ",") if !is_assignment(before) && syntax.is_discarded(start, end) => {
                Effect::NONE
            }
            ("{" | ",", "}" | ",") => self.initialise(value),
            ("return", _) => self.escape(value),
            _ => Effect::doubt(start),
        };
        Growth::Ends(effect)
    }

    /// To the whole chain of operators that bind at least as tightly as this one.
    pub(super) fn widen_to_operator(&self, operand: &Expression<'a>, operator: &str) -> Growth<'a> {
        self.widen(operand, |text| binds_less_than(text, operator))
    }

    fn widen_to_conditional(&self, arm: &Expression<'a>) -> Growth<'a> {
        match self.widen(arm, |text| text == "," || is_assignment(text)) {
            Growth::Wider(whole) if self.syntax.has_stray_colon(whole.start..whole.end) => {
                arm.lost()
            }
            growth => growth,
        }
    }

    fn widen(&self, inner: &Expression<'a>, stops: impl Fn(&str) -> bool) -> Growth<'a> {
        let start = self.syntax.boundary_before(inner.start, &stops);
        let end = self.syntax.boundary(inner.end, &stops);
        if (start, end) == (inner.start, inner.end) {
            inner.lost()
        } else {
            inner.stretched(start, end)
        }
    }
}

pub(super) fn binds_less_than(text: &str, operator: &str) -> bool {
    match precedence(text) {
        None => matches!(text, "," | "?" | ":") || is_assignment(text),
        level => level < precedence(operator),
    }
}

fn member<'a>(whole: &Type<'a>, name: &str) -> Option<Type<'a>> {
    match &whole.shape {
        Shape::Number(_) => Some(whole.clone()),
        Shape::Record(record) => record.member(name).cloned(),
        _ => None,
    }
}
