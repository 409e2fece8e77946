//! Decides whether a function may write through a pointer.
//!
//! From each use of the pointer, the analysis grows outwards one operator at a time, knowing
//! whether it holds a pointer into the buffer or a place in it. It stops at a load, at a store, or
//! where it loses sight of the pointer. It follows the pointer into variables and into functions
//! of the same program.

use std::collections::{HashMap, HashSet};

use super::effect::Effect;
use super::expression::precedence;
use super::lexer::Kind;
use super::types::{Shape, Type};
use super::unit::{Function, Unit};

/// Calls that are followed one inside the other.
const CALL_DEPTH: usize = 64;

#[derive(Clone)]
enum Holds<'a> {
    /// A pointer into the buffer, with the type that it points to.
    Pointer(Type<'a>),
    /// An lvalue in the buffer.
    Place(Type<'a>),
}

/// An expression around one use.
struct Expression<'a> {
    start: usize,
    end: usize,
    holds: Holds<'a>,
}

enum Growth<'a> {
    Wider(Expression<'a>),
    Ends(Effect),
}

pub(super) struct Analysis<'u, 't, 'a> {
    unit: &'u Unit<'t, 'a>,
    /// By function and parameter.
    effects: HashMap<(usize, usize), Effect>,
    drops_const: HashMap<usize, bool>,
    depth: usize,
}

impl<'u, 't, 'a> Analysis<'u, 't, 'a> {
    pub fn new(unit: &'u Unit<'t, 'a>) -> Self {
        Self { unit, effects: HashMap::new(), drops_const: HashMap::new(), depth: 0 }
    }

    /// What the function may do through one of its parameters.
    pub fn effect(&mut self, index: usize, parameter: usize) -> Effect {
        if let Some(&effect) = self.effects.get(&(index, parameter)) {
            return effect;
        }
        let function = &self.unit.functions[index];
        let doubt = Effect::doubt(function.name);
        if self.depth == CALL_DEPTH || parameter >= function.parameters.len() {
            return doubt;
        }
        // OpenCL C has no recursion, but a broken source may.
        self.effects.insert((index, parameter), doubt);
        self.depth += 1;
        let mut trace = Trace { index, function, aliases: vec![parameter], analysis: self };
        let effect = trace.run();
        self.depth -= 1;
        self.effects.insert((index, parameter), effect);
        effect
    }

    /// Whether the function, or one that it calls, casts anything to a writable pointer.
    fn may_drop_const(&mut self, index: usize) -> bool {
        let unit = self.unit;
        *self.drops_const.entry(index).or_insert_with(|| {
            let (mut seen, mut unvisited) = (HashSet::from([index]), vec![index]);
            while let Some(function) = unvisited.pop().map(|index| &unit.functions[index]) {
                let writable = |ty: &Type| match &ty.shape {
                    Shape::Pointer(target) => !target.is_read_only(),
                    other => matches!(other, Shape::Unknown),
                };
                if function.variables.casts.values().any(writable) {
                    return true;
                }
                let called =
                    function.body.clone().filter_map(|at| unit.by_name.get(unit.tokens.text(at)));
                unvisited.extend(called.flatten().filter(|&&callee| seen.insert(callee)));
            }
            false
        })
    }
}

/// Follows one parameter through one function.
struct Trace<'r, 'u, 't, 'a> {
    analysis: &'r mut Analysis<'u, 't, 'a>,
    index: usize,
    function: &'u Function<'a>,
    /// The variables that may hold a pointer into the buffer.
    aliases: Vec<usize>,
}

impl<'a> Trace<'_, '_, '_, 'a> {
    fn run(&mut self) -> Effect {
        let (mut effect, mut traced) = (Effect::NONE, 0);
        while let Some(&alias) = self.aliases.get(traced) {
            traced += 1;
            let variable = &self.function.variables.all[alias];
            let Some(target) = variable.ty.target() else {
                return Effect::doubt(self.function.name);
            };
            for &at in &variable.uses {
                let holds = Holds::Pointer(target.clone());
                effect = effect.and(self.follow(Expression { start: at, end: at + 1, holds }));
            }
        }
        effect
    }

    fn follow(&mut self, mut expression: Expression<'a>) -> Effect {
        loop {
            let growth = self.postfix(&expression).or_else(|| self.prefix(&expression));
            let growth = growth.unwrap_or_else(|| match &expression.holds {
                Holds::Place(ty) => Growth::Ends(self.use_place(&expression, ty)),
                Holds::Pointer(target) => self.use_pointer(&expression, target),
            });
            match growth {
                Growth::Wider(wider) => expression = wider,
                Growth::Ends(effect) => return effect,
            }
        }
    }

    /// An lvalue of this type, or the pointer that it decays to if it is an array.
    fn place(&self, ty: &Type<'a>) -> Holds<'a> {
        match (&ty.shape, ty.target()) {
            (Shape::Array(..), Some(item)) => Holds::Pointer(item),
            _ => Holds::Place(self.analysis.unit.names.complete(ty)),
        }
    }

    fn postfix(
        &self,
        &Expression { start, end, ref holds }: &Expression<'a>,
    ) -> Option<Growth<'a>> {
        let tokens = &self.analysis.unit.tokens;
        let (end, holds) = match (tokens.text(end), holds) {
            ("[", Holds::Pointer(target)) => (tokens.skip(end), self.place(target)),
            ("[", Holds::Place(_)) => (tokens.skip(end), holds.clone()),
            ("." | "->", Holds::Pointer(ty) | Holds::Place(ty)) => {
                let whole = self.analysis.unit.names.complete(ty);
                let member = member(&whole, tokens.text(end + 1)).unwrap_or_default();
                (end + 2, self.place(&Type { is_const: whole.is_read_only(), ..member }))
            }
            ("++" | "--", Holds::Place(_)) => return Some(Growth::Ends(Effect::update(start))),
            ("++" | "--", Holds::Pointer(_)) => (end + 1, holds.clone()),
            _ => return None,
        };
        Some(Growth::Wider(Expression { start, end, holds }))
    }

    fn prefix(&self, &Expression { start, end, ref holds }: &Expression<'a>) -> Option<Growth<'a>> {
        let tokens = &self.analysis.unit.tokens;
        let ends = |effect| Some(Growth::Ends(effect));
        let wider = |start, end, holds| Some(Growth::Wider(Expression { start, end, holds }));
        match (tokens.before(start), holds) {
            ("sizeof" | "vec_step" | "__alignof__" | "typeof" | "__typeof__", _) => {
                ends(Effect::NONE)
            }
            ("++" | "--", Holds::Place(_)) => ends(Effect::update(start)),
            ("++" | "--", Holds::Pointer(_)) => wider(start - 1, end, holds.clone()),
            ("*", Holds::Pointer(target)) => wider(start - 1, end, self.place(target)),
            // The address of a pointer variable, or of an array in the buffer.
            ("&", Holds::Pointer(_)) => ends(Effect::doubt(start)),
            ("&", Holds::Place(ty)) if !self.ends_operand(start - 2) => {
                wider(start - 1, end, Holds::Pointer(ty.clone()))
            }
            ("(", _) if tokens.partner(start - 1) == Some(end) && !self.opens_list(start - 1) => {
                wider(start - 1, end + 1, holds.clone())
            }
            (")", Holds::Pointer(_)) => {
                let open = tokens.partner(start - 1).filter(|&open| !self.opens_list(open))?;
                match self.function.variables.casts.get(&open).and_then(Type::target) {
                    Some(target) => wider(open, end, Holds::Pointer(target)),
                    None if tokens.text(open + 1) == "void" => ends(Effect::NONE),
                    None => ends(Effect::doubt(start)),
                }
            }
            _ => None,
        }
    }

    /// Whether this bracket belongs to a call or to a statement such as `if`.
    fn opens_list(&self, open: usize) -> bool {
        let tokens = &self.analysis.unit.tokens;
        let before = tokens.before(open);
        (tokens.is_identifier(open - 1) && !precedes_expression(before)) || before.ends_with('"')
    }

    /// Whether an operand certainly ends at this token, which makes a following `&` binary.
    fn ends_operand(&self, at: usize) -> bool {
        let tokens = &self.analysis.unit.tokens;
        match (tokens.all[at].kind, tokens.text(at)) {
            (Kind::Number, _) | (_, "]") => true,
            (Kind::Identifier, word) => !precedes_expression(word),
            (_, ")") => tokens.partner(at).is_some_and(|open| {
                // A group that starts with an unknown word may be a cast.
                let is_value = !tokens.is_identifier(open + 1)
                    || self.function.variables.named_at.contains_key(&(open + 1));
                !is_control(tokens.before(open)) && (self.opens_list(open) || is_value)
            }),
            _ => false,
        }
    }

    fn use_place(&mut self, place: &Expression<'a>, ty: &Type<'a>) -> Effect {
        let tokens = &self.analysis.unit.tokens;
        let caller = tokens.enclosing(place.start).map_or("", |open| tokens.before(open));
        // These hand on an lvalue, or write it: `asm("" : "=r"(p[0]))`.
        let keeps_lvalue = caller.ends_with('"')
            || matches!(caller, "_Generic" | "__builtin_choose_expr")
            || matches!(tokens.before(place.start), "__real__" | "__imag__" | "__extension__");
        if tokens.text(place.end) == "=" {
            Effect::store(place.start)
        } else if is_assignment(tokens.text(place.end)) {
            Effect::update(place.start)
        } else if keeps_lvalue {
            Effect::doubt(place.start)
        } else if matches!(ty.shape, Shape::Unknown | Shape::Forward(_)) {
            // It could be an array, and so a pointer.
            self.escape(place.start, ty)
        } else {
            Effect::LOAD
        }
    }

    fn use_pointer(&mut self, pointer: &Expression<'a>, target: &Type<'a>) -> Growth<'a> {
        let tokens = &self.analysis.unit.tokens;
        let &Expression { start, end, .. } = pointer;
        let (before, after) = (tokens.before(start), tokens.text(end));
        let ends_ternary = |text: &str| text == "," || is_assignment(text);
        let ends_sum = |text: &str| {
            ends_ternary(text)
                || matches!(text, "?" | ":")
                || precedence(text).is_some_and(|p| p < 9)
        };
        let is_test = |text: &str| precedence(text).is_some_and(|level| level < 8);
        let effect = match (before, after) {
            ("!" | "-", _) | (_, "=") => Effect::NONE,
            ("+", _) | (_, "+" | "-") => return self.widen(pointer, ends_sum),
            (_, "+=" | "-=") => {
                let end = self.boundary(end, |text| text == ",");
                return Growth::Wider(Expression { start, end, holds: pointer.holds.clone() });
            }
            _ if is_test(before) || is_test(after) || after == "?" => Effect::NONE,
            ("?", _) | (":", _) if self.in_ternary(start) => {
                return self.widen(pointer, ends_ternary);
            }
            ("=", _) => return self.assign(pointer, target),
            ("(" | "," | ";", ")" | "," | ";") if self.in_list(start) => self.pass(start, target),
            // A statement, unless it is the value of `({ .. })`.
            (_, ";" | ",") if before != "return" && self.is_discarded(start, end) => Effect::NONE,
            ("{" | ",", "}" | ",") | ("return", _) => self.escape(start, target),
            _ => Effect::doubt(start),
        };
        Growth::Ends(effect)
    }

    fn in_ternary(&self, start: usize) -> bool {
        let tokens = &self.analysis.unit.tokens;
        tokens.before(self.boundary_before(start, |text| text == "?")) == "?"
    }

    fn in_list(&self, start: usize) -> bool {
        let tokens = &self.analysis.unit.tokens;
        tokens
            .enclosing(start)
            .is_some_and(|open| tokens.text(open) == "(" && self.opens_list(open))
    }

    fn is_discarded(&self, start: usize, end: usize) -> bool {
        let tokens = &self.analysis.unit.tokens;
        let semicolon = self.boundary(end, |_| false);
        tokens.text(semicolon) == ";"
            && tokens.before(self.boundary_before(start, |_| false)) != "return"
            && (tokens.text(semicolon + 1), tokens.text(semicolon + 2)) != ("}", ")")
    }

    /// Where the expression that goes on at `at` ends.
    fn boundary(&self, at: usize, stops: impl Fn(&str) -> bool) -> usize {
        let closes = |text: &str| matches!(text, ")" | "]" | "}" | ";") || stops(text);
        self.analysis.unit.tokens.find(at..self.function.body.end, closes)
    }

    /// Where the expression that reaches `at` starts.
    fn boundary_before(&self, mut at: usize, stops: impl Fn(&str) -> bool) -> usize {
        let tokens = &self.analysis.unit.tokens;
        while at > self.function.body.start {
            let group = tokens.partner(at - 1).filter(|&open| open < at - 1);
            match (tokens.before(at), group) {
                (")", Some(open)) if is_control(tokens.before(open)) => break,
                (")" | "]", Some(open)) => at = open,
                ("(" | "[" | "{" | "}" | ";" | "return" | "else" | "do", _) => break,
                // In `&p[i] + 1`, the ampersand belongs to the sum.
                ("&", _) if !self.ends_operand(at - 2) => at -= 1,
                (text, _) if stops(text) => break,
                _ => at -= 1,
            }
        }
        at
    }

    fn widen(&mut self, pointer: &Expression<'a>, stops: impl Fn(&str) -> bool) -> Growth<'a> {
        let start = self.boundary_before(pointer.start, &stops);
        let end = self.boundary(pointer.end, &stops);
        if (start, end) == (pointer.start, pointer.end) {
            return Growth::Ends(Effect::doubt(start));
        }
        Growth::Wider(Expression { start, end, holds: pointer.holds.clone() })
    }

    /// The pointer is the right side of `=`.
    fn assign(&mut self, pointer: &Expression<'a>, target: &Type<'a>) -> Growth<'a> {
        let (tokens, variables) = (&self.analysis.unit.tokens, &self.function.variables);
        let (equals, name) = (pointer.start - 1, pointer.start - 2);
        let declared = variables.initialised_at.get(&equals);
        let assigned = variables.named_at.get(&name).filter(|_| tokens.before(name) != "*");
        let Some(&variable) = declared.or(assigned) else {
            // `*out = p` may put it in a writable pointer with no cast.
            let is_member = matches!(tokens.before(name), "." | "->");
            let effect = if is_member { self.escape(name, target) } else { Effect::doubt(name) };
            return Growth::Ends(effect);
        };
        match variables.all[variable].ty.shape {
            Shape::Pointer(_) if self.aliases.contains(&variable) => {}
            Shape::Pointer(_) => self.aliases.push(variable),
            // The difference of two pointers.
            Shape::Number(_) | Shape::Size | Shape::DeviceNumber if self.subtracts(pointer) => {
                return Growth::Ends(Effect::NONE);
            }
            _ => return Growth::Ends(Effect::doubt(pointer.start)),
        }
        if declared.is_some() {
            return Growth::Ends(Effect::NONE);
        }
        Growth::Wider(Expression { start: name, end: pointer.end, holds: pointer.holds.clone() })
    }

    fn subtracts(&self, sum: &Expression) -> bool {
        self.analysis.unit.tokens.find(sum.start..sum.end, |text| text == "-") < sum.end
    }

    /// The pointer is a whole argument of a call, or a whole clause of `if` or `for`.
    fn pass(&mut self, start: usize, target: &Type<'a>) -> Effect {
        let unit = self.analysis.unit;
        let Some(open) = unit.tokens.enclosing(start) else { return Effect::doubt(start) };
        let (callee, position) =
            (unit.tokens.before(open), unit.tokens.split(open + 1..start, ",").len());
        if let Some(overloads) = unit.by_name.get(callee) {
            let effects =
                overloads.iter().map(|&function| self.analysis.effect(function, position));
            return effects.fold(Effect::NONE, Effect::and);
        }
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| callee.starts_with(prefix));
        match callee {
            _ if is_control(callee) => Effect::NONE,
            _ if starts(&["vload", "atomic_load"]) => Effect::LOAD,
            "prefetch" | "printf" => Effect::LOAD,
            _ if starts(&["async_work_group_"]) && position > 0 => Effect::LOAD,
            _ if starts(&["vstore", "async_work_group_"]) => Effect::store(start),
            _ if starts(&["atomic_", "atom_"]) => Effect::update(start),
            "fract" | "frexp" | "lgamma_r" | "modf" | "remquo" | "sincos" => Effect::store(start),
            // These return the pointer.
            _ if starts(&["to_", "__"]) => Effect::doubt(start),
            _ => self.escape(start, target),
        }
    }

    /// The pointer goes out of sight. That is harmless only if it is `const` and must stay so.
    fn escape(&mut self, at: usize, target: &Type<'a>) -> Effect {
        let unit = self.analysis.unit;
        // Its new type is out of sight too: a caller's variable, or an item of an initialiser.
        let changes_type = unit.tokens.before(self.boundary_before(at, |_| false)) == "return"
            && !self.returns_const();
        let stays_const = target.is_read_only()
            && !changes_type
            && !unit.names.has_writable_pointer_member
            && !self.has_writable_pointer_array()
            && !self.analysis.may_drop_const(self.index)
            && (self.function.is_kernel || !self.any_kernel_may_drop_const());
        if stays_const { Effect::LOAD } else { Effect::doubt(at) }
    }

    fn returns_const(&self) -> bool {
        let tokens = &self.analysis.unit.tokens;
        let heading = self.function.heading.start..self.function.name;
        let star = tokens.find(heading.clone(), |text| text == "*");
        (heading.start..star).any(|at| tokens.text(at) == "const")
    }

    fn has_writable_pointer_array(&self) -> bool {
        self.function.variables.all.iter().any(|variable| {
            matches!(variable.ty.shape, Shape::Array(..))
                && variable.ty.element().target().is_some_and(|target| !target.is_read_only())
        })
    }

    /// A pointer that escapes from a helper may come back to whichever kernel called it.
    fn any_kernel_may_drop_const(&mut self) -> bool {
        let functions = &self.analysis.unit.functions;
        (0..functions.len())
            .any(|index| functions[index].is_kernel && self.analysis.may_drop_const(index))
    }
}

fn member<'a>(whole: &Type<'a>, name: &str) -> Option<Type<'a>> {
    match &whole.shape {
        Shape::Number(_) => Some(whole.clone()),
        Shape::Record(record) => record.members.iter().find_map(|(declared, ty)| match *declared {
            "" => member(ty, name),
            declared => (declared == name).then(|| ty.clone()),
        }),
        _ => None,
    }
}

pub(super) fn is_assignment(text: &str) -> bool {
    matches!(text, "=" | "+=" | "-=" | "*=" | "/=" | "%=" | "&=" | "|=" | "^=" | "<<=" | ">>=")
}

fn is_control(word: &str) -> bool {
    matches!(word, "if" | "while" | "for" | "switch")
}

fn precedes_expression(word: &str) -> bool {
    matches!(word, "return" | "else" | "do" | "sizeof" | "vec_step" | "typeof" | "__typeof__")
}
