//! Decides whether a function may load or store through a pointer.
//!
//! From each use of the pointer, the analysis grows outwards one operator at a time, knowing what
//! the expression so far [`Holds`]. It stops at a load, at a store, or where it loses sight of the
//! pointer. It follows the pointer into variables and into functions of the same program.

mod addresses;
mod escapes;
mod handover;
mod operators;
mod syntax;

use std::collections::{HashMap, HashSet};

use super::effect::Effect;
use super::types::{Shape, Type};
use super::unit::{Function, Unit};
use syntax::Syntax;
pub(super) use syntax::{hands_on_lvalue, is_assignment};

/// Calls that are followed one inside the other.
const CALL_DEPTH: usize = 64;

#[derive(Clone)]
enum Holds<'a> {
    /// An lvalue in the buffer.
    Place(Type<'a>),
    /// A pointer into the buffer, with the type that it points to.
    Pointer(Type<'a>),
    /// A private array of such pointers, or a pointer into one, with the type of its items.
    Table(Type<'a>),
    /// An integer that was made from such a pointer.
    Address,
}

/// The ways in which a variable can lead to the buffer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Carrier {
    Pointer,
    Table,
    Address,
}

impl Carrier {
    /// What a variable of this type then holds, if it can carry the pointer in this way.
    fn in_type<'a>(self, ty: &Type<'a>) -> Option<Holds<'a>> {
        match self {
            Self::Pointer => ty.target().map(Holds::Pointer),
            Self::Table => ty.target().filter(|item| item.element().is_pointer()).map(Holds::Table),
            Self::Address => {
                matches!(ty.shape, Shape::Number(_) | Shape::Size | Shape::DeviceNumber)
                    .then_some(Holds::Address)
            }
        }
    }
}

impl Holds<'_> {
    fn carrier(&self) -> Carrier {
        match self {
            Self::Place(_) | Self::Pointer(_) => Carrier::Pointer,
            Self::Table(_) => Carrier::Table,
            Self::Address => Carrier::Address,
        }
    }
}

/// An expression around one use.
#[derive(Clone)]
struct Expression<'a> {
    start: usize,
    end: usize,
    holds: Holds<'a>,
}

enum Growth<'a> {
    Wider(Expression<'a>),
    Ends(Effect),
}

impl<'a> Expression<'a> {
    /// The same value, as that of a longer expression.
    fn stretched(&self, start: usize, end: usize) -> Growth<'a> {
        Growth::Wider(Self { start, end, holds: self.holds.clone() })
    }

    fn lost(&self) -> Growth<'a> {
        Growth::Ends(Effect::doubt(self.start))
    }
}

pub(super) struct Analysis<'u, 't, 'a> {
    unit: &'u Unit<'t, 'a>,
    /// By function, parameter and what that is given.
    effects: HashMap<(usize, usize, Carrier), Effect>,
    constness: escapes::Constness,
    depth: usize,
}

impl<'u, 't, 'a> Analysis<'u, 't, 'a> {
    pub fn new(unit: &'u Unit<'t, 'a>) -> Self {
        Self { unit, effects: HashMap::new(), constness: Default::default(), depth: 0 }
    }

    /// What the function may do through one of its pointer parameters.
    pub fn effect(&mut self, index: usize, parameter: usize) -> Effect {
        self.effect_of_call(index, parameter, Carrier::Pointer)
    }

    fn effect_of_call(&mut self, index: usize, parameter: usize, carrier: Carrier) -> Effect {
        let key = (index, parameter, carrier);
        if let Some(&effect) = self.effects.get(&key) {
            return effect;
        }
        let function = &self.unit.functions[index];
        let doubt = Effect::doubt(function.name);
        if self.depth == CALL_DEPTH || parameter >= function.parameters.len() {
            return doubt;
        }
        // OpenCL C has no recursion, but a broken source may.
        self.effects.insert(key, doubt);
        self.depth += 1;
        let mut trace = Trace::new(self, index);
        trace.add_alias(parameter, carrier);
        let effect = trace.follow_aliases();
        self.depth -= 1;
        self.effects.insert(key, effect);
        effect
    }
}

/// Follows one pointer through one function.
struct Trace<'r, 'u, 't, 'a> {
    analysis: &'r mut Analysis<'u, 't, 'a>,
    index: usize,
    function: &'u Function<'a>,
    syntax: Syntax<'u, 't, 'a>,
    /// The variables that may lead to the buffer, in the order in which they were found.
    aliases: Vec<(usize, Carrier)>,
    known_aliases: HashSet<(usize, Carrier)>,
}

impl<'r, 'u, 't, 'a> Trace<'r, 'u, 't, 'a> {
    fn new(analysis: &'r mut Analysis<'u, 't, 'a>, index: usize) -> Self {
        let (tokens, function) = (&analysis.unit.tokens, &analysis.unit.functions[index]);
        let (aliases, known_aliases) = Default::default();
        Self {
            analysis,
            index,
            function,
            syntax: Syntax { tokens, function },
            aliases,
            known_aliases,
        }
    }

    fn add_alias(&mut self, variable: usize, carrier: Carrier) {
        if self.known_aliases.insert((variable, carrier)) {
            self.aliases.push((variable, carrier));
        }
    }

    fn follow_aliases(&mut self) -> Effect {
        let mut effect = self.function.mystery.map_or(Effect::NONE, Effect::doubt);
        let (mut followed, mut is_among_others) = (0, false);
        while let Some(&(alias, carrier)) = self.aliases.get(followed) {
            followed += 1;
            let variable = &self.function.variables.all[alias];
            let Some(holds) = carrier.in_type(&variable.ty) else {
                effect = effect.and(Effect::doubt(self.function.name));
                continue;
            };
            // A store through a table may go to another of its pointers.
            is_among_others |= carrier == Carrier::Table;
            for &at in &variable.uses {
                let found =
                    self.follow(Expression { start: at, end: at + 1, holds: holds.clone() });
                effect = effect.and(if is_among_others { found.weakened() } else { found });
            }
        }
        effect
    }

    fn follow(&mut self, mut expression: Expression<'a>) -> Effect {
        while !self.syntax.tokens.is_exhausted() {
            match self.grow(&expression) {
                Growth::Wider(wider) => expression = wider,
                Growth::Ends(effect) => return effect,
            }
        }
        Effect::doubt(expression.start)
    }
}
