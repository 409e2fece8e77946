//! A pointer that goes out of sight is harmless only if it points to `const`, and the program has
//! no way to take the `const` off again. In C, that needs a cast or merely earns a warning.

use std::collections::{HashMap, HashSet};

use super::super::effect::{Effect, Write};
use super::super::types::{Shape, Type};
use super::super::unit::{Function, Unit};
use super::{Analysis, Carrier, Expression, Holds, Trace};

/// What has been worked out so far about the program's respect for `const`.
#[derive(Default)]
pub(super) struct Constness {
    /// By function, together with those that it calls.
    casts_to_writable: HashMap<usize, bool>,
    in_any_kernel: Option<bool>,
    is_dropped_silently: Option<bool>,
    /// True in the analysis that finds out the last of these. That one follows each pointer from
    /// where it comes back, so it need not mind where one escapes.
    is_on_trial: bool,
}

impl<'a> Trace<'_, '_, '_, 'a> {
    pub(super) fn escape(&mut self, value: &Expression<'a>) -> Effect {
        let is_const = match &value.holds {
            Holds::Place(target) | Holds::Pointer(target) => target.is_read_only(),
            Holds::Table(item) => points_to_const(&item.element()),
            Holds::Address => false,
        };
        // Its new type is out of sight too, if it goes to a caller's variable.
        let changes_type = self.syntax.is_returned(value.start)
            && (self.function.has_blocks || !self.function.returns_const(self.syntax.tokens));
        let stays_const = is_const && !changes_type && self.analysis.keeps_const(self.index);
        if stays_const { Effect::LOAD } else { Effect::doubt(value.start) }
    }

    /// Whether the function may store through a `const` pointer that it takes from a member, a table
    /// or a call: the places from which one that has escaped can come back.
    fn may_store_through_escaped_pointer(&mut self) -> bool {
        let (unit, function) = (self.analysis.unit, self.function);
        let mut effect = Effect::NONE;
        for at in function.body.clone().filter(|&at| unit.tokens.is_identifier(at)) {
            if let Some(source) = self.escaped_pointer_at(at) {
                effect = effect.and(self.follow(source));
            }
        }
        for (number, variable) in function.variables.all.iter().enumerate() {
            if variable.ty.target().is_some_and(|item| points_to_const(&item.element())) {
                self.add_alias(number, Carrier::Table);
            }
        }
        effect.and(self.follow_aliases()).write != Write::Never
    }

    fn escaped_pointer_at(&self, at: usize) -> Option<Expression<'a>> {
        let (unit, tokens) = (self.analysis.unit, self.syntax.tokens);
        if matches!(tokens.before(at), "." | "->") {
            let ty = unit.names.pointer_members.get(tokens.text(at))?.as_ref()?;
            let holds =
                if ty.is_pointer() { Carrier::Pointer } else { Carrier::Table }.in_type(ty)?;
            return Some(Expression {
                start: self.syntax.start_of_member_access(at),
                end: at + 1,
                holds,
            });
        }
        let mut overloads = unit.by_name.get(tokens.text(at))?.iter();
        let holds = Holds::Pointer(Type { is_const: true, ..Type::default() });
        (tokens.text(at + 1) == "("
            && overloads.any(|&callee| unit.functions[callee].returns_const(tokens)))
        .then(|| Expression { start: at, end: tokens.skip(at + 1), holds })
    }
}

impl Analysis<'_, '_, '_> {
    /// Whether a `const` pointer that escapes from this function must stay `const`.
    fn keeps_const(&mut self, index: usize) -> bool {
        self.constness.is_on_trial
            || !(self.unit.names.has_writable_pointer_member
                || self.casts_to_writable(index)
                || (!self.unit.functions[index].is_kernel && self.any_kernel_casts_to_writable())
                || self.drops_const_silently())
    }

    fn casts_to_writable(&mut self, index: usize) -> bool {
        let unit = self.unit;
        *self
            .constness
            .casts_to_writable
            .entry(index)
            .or_insert_with(|| reaches_writable_cast(unit, vec![index]))
    }

    /// A pointer that escapes from a helper may come back to whichever kernel called it.
    fn any_kernel_casts_to_writable(&mut self) -> bool {
        let unit = self.unit;
        let kernels = (0..unit.functions.len()).filter(|&index| unit.functions[index].is_kernel);
        *self
            .constness
            .in_any_kernel
            .get_or_insert_with(|| reaches_writable_cast(unit, kernels.collect()))
    }

    fn drops_const_silently(&mut self) -> bool {
        let unit = self.unit;
        *self.constness.is_dropped_silently.get_or_insert_with(|| {
            let mut trial = Analysis::new(unit);
            trial.constness.is_on_trial = true;
            (0..unit.functions.len())
                .any(|index| Trace::new(&mut trial, index).may_store_through_escaped_pointer())
        })
    }
}

fn points_to_const(ty: &Type) -> bool {
    matches!(&ty.shape, Shape::Pointer(target) if target.is_read_only())
}

/// Whether one of these functions, or one that they call, casts anything to a writable pointer.
fn reaches_writable_cast(unit: &Unit, mut unvisited: Vec<usize>) -> bool {
    let mut seen: HashSet<_> = unvisited.iter().copied().collect();
    while let Some(function) = unvisited.pop().map(|index| &unit.functions[index]) {
        if has_writable_cast(function) {
            return true;
        }
        let called = function.body.clone().filter_map(|at| unit.by_name.get(unit.tokens.text(at)));
        unvisited.extend(called.flatten().filter(|&&callee| seen.insert(callee)));
    }
    false
}

fn has_writable_cast(function: &Function) -> bool {
    function.variables.casts.values().any(|ty| match ty.element().shape {
        Shape::Pointer(target) => !target.is_read_only(),
        other => matches!(other, Shape::Unknown),
    })
}
