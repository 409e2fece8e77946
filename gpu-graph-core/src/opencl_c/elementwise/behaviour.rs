//! What a function does besides computing, with all those that it calls.

use std::collections::HashMap;

use super::super::brackets::Tokens;
use super::super::built_ins::is_one_of;
use super::super::types::{Space, Type};
use super::super::unit::{Function, Unit};
use super::FusionObstacle;
use crate::fusion::{Query, WorkItemFunction};

/// Those of `get_global_id(0)`.
pub const QUERY_TOKENS: usize = 4;
/// Calls that are followed one inside the other.
const CALL_DEPTH: usize = 64;
const TOO_DEEP: FusionObstacle = "calls too deep";
const UNREAD: FusionObstacle = "could not be read in full";
const BARRIERS: &str = "barrier work_group_barrier mem_fence read_mem_fence write_mem_fence \
    atomic_work_item_fence async_work_group_copy async_work_group_strided_copy wait_group_events";
/// The work-item functions whose results are the same for any shape of group.
const ABOUT_THE_RANGE: &str =
    "get_global_id get_global_size get_global_offset get_global_linear_id get_work_dim";

#[derive(Clone, Copy, Default)]
pub struct Behaviour {
    pub has_loops: bool,
    pub has_barriers: bool,
    pub uses_local: bool,
    /// Whether it calls a work-item function where a copy of its own text cannot replace the call.
    pub asks_elsewhere: bool,
    /// Whether such a call may tell it of its group.
    pub sees_group_elsewhere: bool,
    /// The same two for the calls that can be replaced.
    asks: bool,
    sees_group: bool,
}

pub struct Observer<'u, 't, 'a> {
    unit: &'u Unit<'t, 'a>,
    /// By function.
    known: HashMap<usize, Result<Behaviour, FusionObstacle>>,
}

/// The call that starts at `at`, if its axis is a literal.
pub fn query_at(tokens: &Tokens, at: usize) -> Option<Query> {
    let function = WorkItemFunction::named(tokens.text(at))?;
    let axis = tokens.text(at + 2).trim_end_matches(['u', 'U']);
    let axis = ["0", "1", "2"].iter().position(|&literal| literal == axis)?;
    ((tokens.text(at + 1), tokens.text(at + 3)) == ("(", ")")).then_some(Query(function, axis))
}

pub fn is_local_word(word: &str) -> bool {
    matches!(word, "local" | "__local")
}

/// Whether a variable of this type is `__local` memory, and not just a pointer to some.
pub fn is_local_memory(ty: &Type) -> bool {
    ty.element().space == Some(Space::Local)
}

fn leads_to_local(ty: &Type) -> bool {
    is_local_memory(ty) || ty.target().is_some_and(|target| leads_to_local(&target))
}

impl<'u, 't, 'a> Observer<'u, 't, 'a> {
    pub fn new(unit: &'u Unit<'t, 'a>) -> Self {
        Self { unit, known: HashMap::new() }
    }

    pub fn behaviour(&mut self, index: usize) -> Result<Behaviour, FusionObstacle> {
        self.follow(index, 0)
    }

    /// What a barrier does when some work-items have left is up to the driver, and so might change
    /// with the code around it. For a kernel whose habits are known.
    pub fn may_return_before_barrier(&self, kernel: &Function) -> bool {
        let tokens = &self.unit.tokens;
        let has_barriers =
            |callee| self.known.get(callee).is_some_and(|h| h.is_ok_and(|h| h.has_barriers));
        let is_barrier = |word| {
            is_one_of(word, BARRIERS)
                || self.unit.by_name.get(word).is_some_and(|all| all.iter().any(has_barriers))
        };
        let mut words = kernel.body.clone().filter(|&at| tokens.is_identifier(at));
        let Some(last) = words.rfind(|&at| is_barrier(tokens.text(at))) else { return false };
        // A loop may come round to the barrier again.
        let around = std::iter::successors(Some(last), |&at| tokens.enclosing(at));
        let outermost = around.take_while(|&at| at >= kernel.body.start).last().unwrap_or(last);
        (kernel.body.start..tokens.skip(outermost)).any(|at| tokens.text(at) == "return")
    }

    fn follow(&mut self, index: usize, depth: usize) -> Result<Behaviour, FusionObstacle> {
        if let Some(&known) = self.known.get(&index) {
            return known;
        }
        self.known.insert(index, Err(TOO_DEEP));
        let (tokens, function) = (&self.unit.tokens, &self.unit.functions[index]);
        // A typedef hides the keyword.
        let uses_local = function.variables.all.iter().any(|variable| leads_to_local(&variable.ty));
        let mut behaviour = Behaviour { uses_local, ..Behaviour::default() };
        let mut words = function.body.clone().filter(|&at| tokens.is_identifier(at));
        let found = match function.mystery {
            Some(_) => Err(UNREAD),
            None => words
                .try_for_each(|at| self.note_word(function, at, depth, &mut behaviour))
                .map(|()| behaviour),
        };
        self.known.insert(index, found);
        found
    }

    fn note_word(
        &mut self,
        function: &Function,
        at: usize,
        depth: usize,
        behaviour: &mut Behaviour,
    ) -> Result<(), FusionObstacle> {
        let (unit, word) = (self.unit, self.unit.tokens.text(at));
        // A variable often has its kernel's name, and there are no pointers to functions.
        let may_call = matches!(unit.tokens.text(at + 1), "(" | ")")
            && !function.variables.named_at.contains_key(&at);
        if let Some(callees) = unit.by_name.get(word).filter(|_| may_call) {
            callees
                .iter()
                .try_for_each(|&callee| self.note_call(word, callee, depth, behaviour))?;
        }
        let is_call = unit.tokens.text(at + 1) == "(";
        if is_call && unit.may_hide_code(word) {
            return Err(UNREAD);
        }
        let is_drivers = is_call && !unit.by_name.contains_key(word);
        let collective = ["barrier", "fence", "work_group_", "sub_group", "wait_group_"];
        match word.trim_matches('_') {
            // Many a `do { .. } while (0)` is counted too, which only errs on the safe side.
            "for" | "while" | "goto" => behaviour.has_loops = true,
            "static" | "printf" | "asm" | "enqueue_kernel" => {
                return Err("has effects outside its buffers");
            }
            "attribute" => {}
            _ if is_local_word(word) => behaviour.uses_local = true,
            _ if is_one_of(word, BARRIERS) => behaviour.has_barriers = true,
            // A compiler chooses anew for each kernel how large a sub-group is, or in which order
            // a group adds up.
            _ if is_drivers && collective.iter().any(|part| word.contains(part)) => {
                return Err("calls a function of sub-groups or whole groups");
            }
            _ if let Some(query) = query_at(&unit.tokens, at) => {
                behaviour.asks = true;
                behaviour.sees_group |= query.0.tells_of_group();
            }
            _ if word.starts_with("get_image_") => {}
            // A compiler's own built-ins may tell it where it runs too.
            _ if is_drivers && (word.starts_with("get_") || word.starts_with("__")) => {
                behaviour.asks_elsewhere = true;
                behaviour.sees_group_elsewhere |= !is_one_of(word, ABOUT_THE_RANGE);
            }
            // As in `(get_local_id)(0)`.
            _ if WorkItemFunction::named(word).is_some() => {
                (behaviour.asks_elsewhere, behaviour.sees_group_elsewhere) = (true, true);
            }
            _ => {}
        }
        Ok(())
    }

    fn note_call(
        &mut self,
        name: &str,
        callee: usize,
        depth: usize,
        behaviour: &mut Behaviour,
    ) -> Result<(), FusionObstacle> {
        if WorkItemFunction::named(name).is_some() {
            return Err("is in a program that defines a work-item function");
        } else if depth == CALL_DEPTH {
            return Err(TOO_DEEP);
        }
        let (theirs, function) = (self.follow(callee, depth + 1)?, &self.unit.functions[callee]);
        if function.is_kernel && theirs.uses_local {
            return Err("calls a kernel that uses `__local` memory");
        }
        behaviour.has_loops |= theirs.has_loops;
        behaviour.has_barriers |= theirs.has_barriers;
        behaviour.asks_elsewhere |= theirs.asks_elsewhere || theirs.asks;
        behaviour.sees_group_elsewhere |= theirs.sees_group_elsewhere || theirs.sees_group;
        Ok(())
    }
}
