//! Proves which buffers a kernel touches only at its own global id, and copies its body in a form
//! that a fused kernel can call.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::access::is_assignment;
use super::types::{Shape, Space, Type};
use super::unit::{Function, Unit};
use crate::fusion::{Body, Formal, INDEX_MACRO, Role};

/// Calls that are followed one inside the other.
const CALL_DEPTH: usize = 64;

/// Why a kernel cannot be fused. It continues a sentence that starts with the stage's name.
pub type Obstacle = &'static str;

/// What the preprocessor knows at the end of a program, where the copies go.
pub(super) struct Ending {
    /// The symbols that are macros there.
    pub macros: HashSet<usize>,
    pub sets_contraction: bool,
}

pub(super) struct Copier<'u, 't, 'a> {
    unit: &'u Unit<'t, 'a>,
    ending: &'u Ending,
    /// By function: whether it or one that it calls has a loop.
    loops: HashMap<usize, Result<bool, Obstacle>>,
}

impl<'u, 't, 'a> Copier<'u, 't, 'a> {
    pub fn new(unit: &'u Unit<'t, 'a>, ending: &'u Ending) -> Self {
        Self { unit, ending, loops: HashMap::new() }
    }

    pub fn copy(&mut self, index: usize) -> Result<Body, Obstacle> {
        let (tokens, function) = (&self.unit.tokens, &self.unit.functions[index]);
        // Fused kernels are built as a program of their own, which would have its own variables.
        if self.unit.has_variables {
            return Err("is in a program with variables");
        }
        let has_loops = self.has_loops(index, 0)?;
        let whole = function.heading.start..function.body.end;
        let obstacle =
            whole.into_iter().find_map(|at| match tokens.text(at).trim_start_matches('_') {
                "local" => Some("uses `__local` memory"),
                "attribute__" | "kernel_exec" if at < function.heading.end => {
                    Some("has an attribute")
                }
                "constant" if at > function.heading.end => Some("declares lasting variables"),
                _ if tokens.is_identifier(at)
                    && self.ending.macros.contains(&tokens.all[at].symbol) =>
                {
                    Some("uses a name that is a macro further down")
                }
                _ => None,
            });
        if let Some(obstacle) =
            obstacle.or(self.ending.sets_contraction.then_some("is under `FP_CONTRACT`"))
        {
            return Err(obstacle);
        }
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
                (Shape::Pointer(_), Some(Type { space: Some(Space::Global), shape, .. }), own) => {
                    let role = match (shape, &own) {
                        (Shape::Number(number), Some(_)) => Role::OwnNumber(number.to_string()),
                        (Shape::Record(_), Some(_)) => Role::Own(specifiers.type_name.clone()),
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
        let (mut text, mut at) = (String::new(), function.body.start);
        while at < function.body.end {
            match wrappers.get(&at) {
                Some(&(position, end)) => {
                    text += &format!("{INDEX_MACRO}{position}({}) ", self.spell(at..end));
                    at = end;
                }
                None => {
                    text += tokens.text(at);
                    text.push(' ');
                    at += 1;
                }
            }
        }
        Ok(Body { text, formals, has_loops })
    }

    /// With a blank between all tokens, so that none run together.
    fn spell(&self, range: Range<usize>) -> String {
        range.map(|at| self.unit.tokens.text(at)).collect::<Vec<_>>().join(" ")
    }

    fn has_loops(&mut self, index: usize, depth: usize) -> Result<bool, Obstacle> {
        const TOO_DEEP: Obstacle = "calls too deep";
        if let Some(&known) = self.loops.get(&index) {
            return known;
        }
        self.loops.insert(index, Err(TOO_DEEP));
        let unit = self.unit;
        let words = unit.functions[index].body.clone().filter(|&at| unit.tokens.is_identifier(at));
        let found = words.map(|at| unit.tokens.text(at)).try_fold(false, |has_loops, word| {
            let cooperates = ["barrier", "fence", "work_group_", "sub_group_", "wait_group_"];
            match word.trim_matches('_') {
                // Many a `do { .. } while (0)` is counted too, which only errs on the safe side.
                "for" | "while" | "goto" => Ok(true),
                "static" | "printf" | "asm" | "enqueue_kernel" => {
                    Err("has effects outside its buffers")
                }
                _ if cooperates.iter().any(|part| word.contains(part)) => Err("works as a group"),
                _ => unit.by_name.get(word).into_iter().flatten().try_fold(
                    has_loops,
                    |found, &callee| {
                        if depth == CALL_DEPTH || word == "get_global_id" {
                            return Err(TOO_DEEP);
                        }
                        Ok(self.has_loops(callee, depth + 1)? || found)
                    },
                ),
            }
        });
        self.loops.insert(index, found);
        found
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
        let words: Vec<_> = range.clone().take(5).map(|at| tokens.text(at)).collect();
        match words[..] {
            ["get_global_id", "(", "0" | "0u" | "0U", ")"] => true,
            [_] => function.variables.named_at.get(&range.start).is_some_and(|v| own.contains(v)),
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
        self.operator_before(at) == "&"
    }

    fn may_change(&self, at: usize) -> bool {
        let tokens = &self.unit.tokens;
        let (mut start, mut end) = (at, at + 1);
        while tokens.before(start) == "(" && tokens.text(end) == ")" {
            (start, end) = (start - 1, end + 1);
        }
        let (before, after) = (tokens.before(start), tokens.text(end));
        matches!(before, "&" | "++" | "--") || matches!(after, "++" | "--") || is_assignment(after)
    }
}
