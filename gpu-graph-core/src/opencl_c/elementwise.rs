//! Proves which buffers a kernel touches only at its own global id, and copies its body in a form
//! that a fused kernel can call.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::access::{hands_on_lvalue, is_assignment};
use super::options::Options;
use super::portability::Portability;
use super::preprocess::Ending;
use super::types::{Shape, Space, Type};
use super::unit::{Function, Unit};
use crate::fusion::{Body, Formal, INDEX_MACRO, OWN_ID, Role};

/// Calls that are followed one inside the other.
const CALL_DEPTH: usize = 64;
const TOO_DEEP: Obstacle = "calls too deep";
const UNREAD: Obstacle = "could not be read in full";
/// Those of `get_global_id(0)`.
const ID_TOKENS: usize = 4;

/// Why a kernel cannot be fused. It continues a sentence that starts with the stage's name.
pub type Obstacle = &'static str;

pub(super) struct Copier<'u, 't, 'a> {
    unit: &'u Unit<'t, 'a>,
    portability: Portability<'u, 't, 'a>,
    /// By function.
    habits: HashMap<usize, Result<Habits, Obstacle>>,
}

/// What a function does, with those that it calls.
#[derive(Clone, Copy, Default)]
struct Habits {
    has_loops: bool,
    /// In its own text, where a copy can replace it.
    asks_id: bool,
    asks_place: bool,
}

impl<'u, 't, 'a> Copier<'u, 't, 'a> {
    pub fn new(unit: &'u Unit<'t, 'a>, ending: &'u Ending, options: &Options) -> Self {
        Self { unit, portability: Portability::new(unit, ending, options), habits: HashMap::new() }
    }

    pub fn copy(&mut self, index: usize) -> Result<Body, Obstacle> {
        let (tokens, function) = (&self.unit.tokens, &self.unit.functions[index]);
        let Habits { has_loops, asks_place, .. } =
            self.portability.check_program().and_then(|()| self.habits(index, 0))?;
        self.portability.check_kernel(function)?;
        let own_ids = self.own_ids(function);
        let mut wrappers = HashMap::new();
        let formals = function.parameters.iter().enumerate().map(|(position, parameter)| {
            let (specifiers, declarator) = parameter.reading.as_ref()?;
            let (name, range) = (declarator.name?, &parameter.tokens);
            let subscripts = function.variables.all[position].uses.iter().map(|&at| {
                let inside = tokens.inside(at + 1).filter(|_| tokens.text(at + 1) == "[")?;
                let is_own = self.is_own_id(inside.clone(), function, &own_ids);
                (is_own && !self.has_address_taken(at)).then_some(inside)
            });
            let subscripts: Option<Vec<_>> = subscripts.collect();
            let is_volatile = range.clone().any(|at| tokens.text(at) == "volatile");
            let target = declarator.ty.target().map(|target| self.unit.names.complete(&target));
            let role = match (&declarator.ty.shape, &target, subscripts.filter(|_| !is_volatile)) {
                (Shape::Pointer(_), Some(item @ Type { space: Some(Space::Global), .. }), own) => {
                    let role = match &item.shape {
                        // An attribute such as `ext_vector_type` makes another type of it.
                        _ if own.is_none() || item.alignment.unknown => Role::Global,
                        Shape::Number(number) if !item.is_enum => {
                            Role::OwnNumber(number.to_string())
                        }
                        Shape::Number(_) | Shape::Record(_) => {
                            Role::Own(specifiers.type_name.clone())
                        }
                        _ => Role::Global,
                    };
                    if !matches!(role, Role::Global) {
                        wrappers.extend(
                            own.into_iter()
                                .flatten()
                                .map(|inside| (inside.start, (position, inside.end))),
                        );
                    }
                    role
                }
                (Shape::Pointer(_) | Shape::Image | Shape::Sampler, ..) => {
                    Role::Other(size_of::<u64>())
                }
                _ => Role::Other(
                    self.unit.names.complete(&declarator.ty).layout().map_or(128, |l| l.size),
                ),
            };
            let (before, after) = (self.spell(range.start..name), self.spell(name + 1..range.end));
            Some(Formal { before, name: tokens.text(name).into(), after, role })
        });
        let formals: Option<Vec<_>> = formals.collect();
        let formals = formals.ok_or("has a parameter that could not be read")?;
        let mut text = String::new();
        self.write_copy(function.body.clone(), &wrappers, &mut text);
        Ok(Body { text, formals, has_loops, asks_place })
    }

    /// `wrappers` holds, by the start of each subscript to wrap, its parameter and its end.
    fn write_copy(
        &self,
        Range { start: mut at, end }: Range<usize>,
        wrappers: &HashMap<usize, (usize, usize)>,
        text: &mut String,
    ) {
        while at < end {
            if let Some(&(position, end)) = wrappers.get(&at) {
                *text += &format!("{INDEX_MACRO}{position}(");
                self.write_copy(at..end, &HashMap::new(), text);
                text.push(')');
                at = end;
            } else if self.asks_id_at(at) {
                *text += OWN_ID;
                at += ID_TOKENS;
            } else {
                *text += self.unit.tokens.text(at);
                at += 1;
            }
            text.push(' ');
        }
    }

    fn asks_id_at(&self, at: usize) -> bool {
        let words: [_; ID_TOKENS] = std::array::from_fn(|n| self.unit.tokens.text(at + n));
        matches!(words, ["get_global_id", "(", "0" | "0u" | "0U", ")"])
    }

    /// With a blank between all tokens, so that none run together.
    fn spell(&self, range: Range<usize>) -> String {
        range.map(|at| self.unit.tokens.text(at)).collect::<Vec<_>>().join(" ")
    }

    fn habits(&mut self, index: usize, depth: usize) -> Result<Habits, Obstacle> {
        if let Some(&known) = self.habits.get(&index) {
            return known;
        }
        self.habits.insert(index, Err(TOO_DEEP));
        let (unit, mut habits) = (self.unit, Habits::default());
        if unit.functions[index].mystery.is_some() {
            self.habits.insert(index, Err(UNREAD));
            return Err(UNREAD);
        }
        let mut words =
            unit.functions[index].body.clone().filter(|&at| unit.tokens.is_identifier(at));
        let found =
            words.try_for_each(|at| self.note_word(at, depth, &mut habits)).map(|()| habits);
        self.habits.insert(index, found);
        found
    }

    fn note_word(&mut self, at: usize, depth: usize, habits: &mut Habits) -> Result<(), Obstacle> {
        let (unit, word) = (self.unit, self.unit.tokens.text(at));
        let cooperates = ["barrier", "fence", "work_group_", "sub_group_", "wait_group_"];
        match word.trim_matches('_') {
            // Many a `do { .. } while (0)` is counted too, which only errs on the safe side.
            "for" | "while" | "goto" => habits.has_loops = true,
            "static" | "printf" | "asm" | "enqueue_kernel" => {
                return Err("has effects outside its buffers");
            }
            _ if cooperates.iter().any(|part| word.contains(part)) => {
                return Err("works as a group");
            }
            _ if self.asks_id_at(at) => habits.asks_id = true,
            // A compiler's own built-ins may tell it too.
            _ => {
                habits.asks_place |= word.starts_with("get_")
                    || (word.starts_with("__") && unit.tokens.text(at + 1) == "(")
            }
        }
        let is_call = unit.tokens.text(at + 1) == "(";
        if is_call && unit.may_hide_code(word) {
            return Err(UNREAD);
        }
        for &callee in unit.by_name.get(word).into_iter().flatten() {
            if depth == CALL_DEPTH || word == "get_global_id" {
                return Err(TOO_DEEP);
            }
            let theirs = self.habits(callee, depth + 1)?;
            habits.has_loops |= theirs.has_loops;
            habits.asks_place |= theirs.asks_place || theirs.asks_id;
        }
        Ok(())
    }

    /// The variables that hold `get_global_id(0)` for all their lives.
    fn own_ids(&self, function: &Function) -> HashSet<usize> {
        let (tokens, variables) = (&self.unit.tokens, &function.variables);
        let mut declarations: Vec<_> = variables.initialised_at.iter().collect();
        declarations.sort_unstable();
        let mut own = HashSet::new();
        for (&equals, &variable) in declarations {
            let end = tokens.find(equals..function.body.end, |text| matches!(text, "," | ";"));
            let is_fixed = || !variables.all[variable].uses.iter().any(|&at| self.may_change(at));
            if tokens.text(equals) == "="
                && self.holds_any_id(&variables.all[variable].ty)
                && self.is_own_id(equals + 1..end, function, &own)
                && is_fixed()
            {
                own.insert(variable);
            }
        }
        own
    }

    /// A launch is only fused up to `INT_MAX` work-items.
    fn holds_any_id(&self, ty: &Type) -> bool {
        match ty.shape {
            _ if ty.alignment.unknown => false,
            Shape::Number(n) => n.lanes == 1 && !n.scalar.is_float() && n.size() >= 4,
            Shape::Size => true,
            _ => false,
        }
    }

    fn is_own_id(
        &self,
        mut range: Range<usize>,
        function: &Function,
        own: &HashSet<usize>,
    ) -> bool {
        let tokens = &self.unit.tokens;
        while let Some(inside) =
            tokens.inside(range.start).filter(|_| tokens.text(range.start) == "(")
        {
            range = match function.variables.casts.get(&range.start) {
                Some(ty) if self.holds_any_id(ty) => inside.end + 1..range.end,
                None if inside.end + 1 == range.end => inside,
                _ => return false,
            };
        }
        match range.len() {
            ID_TOKENS => self.asks_id_at(range.start),
            1 => function.variables.named_at.get(&range.start).is_some_and(|v| own.contains(v)),
            _ => false,
        }
    }

    /// The token before an operand, looking through brackets that may only group it.
    fn operator_before(&self, mut at: usize) -> &'a str {
        while self.unit.tokens.before(at) == "(" {
            at -= 1;
        }
        self.unit.tokens.before(at)
    }

    fn has_address_taken(&self, at: usize) -> bool {
        self.operator_before(at) == "&" || self.is_handed_on(at)
    }

    fn may_change(&self, at: usize) -> bool {
        let tokens = &self.unit.tokens;
        let (mut start, mut end) = (at, at + 1);
        while tokens.before(start) == "(" && tokens.text(end) == ")" {
            (start, end) = (start - 1, end + 1);
        }
        let (before, after) = (tokens.before(start), tokens.text(end));
        matches!(before, "&" | "++" | "--")
            || matches!(after, "++" | "--")
            || is_assignment(after)
            || self.is_handed_on(at)
            || self.is_in_enum(at)
    }

    /// There the name may be that of a new constant, which hides the variable.
    fn is_in_enum(&self, at: usize) -> bool {
        let tokens = &self.unit.tokens;
        tokens.enclosing(at).is_some_and(|open| {
            tokens.text(open) == "{"
                && [open, open - 1].map(|at| tokens.before(at)).contains(&"enum")
        })
    }

    /// Whether the name stands in something like `_Generic(..)`, whose result may be its lvalue.
    fn is_handed_on(&self, at: usize) -> bool {
        let tokens = &self.unit.tokens;
        let mut starts = std::iter::successors(Some(at), |&inner| tokens.enclosing(inner));
        starts.any(|start| hands_on_lvalue(tokens.before(start)))
    }
}
