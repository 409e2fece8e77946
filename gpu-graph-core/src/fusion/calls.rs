//! Copies each member of a group into a function, and works out what the fused kernel passes to it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Write;

use super::sealing::{
    SEPARATOR, ZERO, define_separator, distinct_zero, is_passed_twice, must_stay_in_memory, seal,
};
use super::{
    AccessType, Body, Declaration, ELEMENT_MACRO, Footprint, FusionStep, Group, GroupUse, Operand,
    Origin, ParameterUse, Query, SEAL_MACRO, Support,
};
use crate::opencl_c::{Number, Scalar};

/// Stands for the fused kernel's name, which the names of its helpers start with.
pub(super) const NAME: &str = "GPU_GRAPH_FUSED";
/// In a statement, stands for the number of an item among those of its work-item.
pub(super) const ITEM: &str = "$item";

/// The pieces of a fused kernel.
#[derive(Default)]
pub(super) struct Calls {
    /// The members' functions.
    pub copies: String,
    pub parameters: Vec<String>,
    /// Where each parameter's argument comes from.
    pub arguments: Vec<Origin>,
    /// Integers that share a parameter.
    pub merged: Vec<[Origin; 2]>,
    /// The declarations of `__local` variables.
    pub locals: Vec<String>,
    pub queries: BTreeSet<Query>,
    /// The type of each register, by the start of its name.
    pub registers: BTreeMap<String, Number>,
    pub statements: Vec<MemberCall>,
}

/// What runs one member for one item.
pub(super) struct MemberCall {
    /// They only touch the item's registers, so they need no guard.
    pub seals: String,
    pub call: String,
}

/// Arguments that can share a parameter.
#[derive(PartialEq, Eq, Hash)]
enum Shared {
    Buffer(usize),
    Integer(u64, Scalar),
}

/// How the last member to use a buffer in memory reached it.
struct LastUse {
    pointer: String,
    has_sealed: bool,
}

pub(super) struct CallWriter<'g, 's> {
    group: &'g Group,
    steps: &'g [FusionStep<'s>],
    /// Whether values are [sealed](super::sealing) between members.
    seals: bool,
    /// Whether each member brings what it needs of its program.
    stands_alone: bool,
    calls: Calls,
    positions: HashMap<Shared, usize>,
    last_uses: HashMap<usize, LastUse>,
    zeros: usize,
}

/// One member's function and its call, as they grow.
struct Member<'s> {
    name: String,
    support: Option<&'s Support>,
    formals: Vec<String>,
    actuals: Vec<String>,
    /// Of the registers that earlier members have used.
    seals: String,
}

impl Member<'_> {
    fn pass(&mut self, formal: String, actual: String) {
        self.formals.push(formal);
        self.actuals.push(actual);
    }

    /// Gives the names that the member has brought a prefix of its own.
    fn rename(&self, text: &str) -> String {
        let Some(support) = self.support else { return text.into() };
        let words = text.split(' ').map(|word| match support.names.iter().any(|n| n == word) {
            true => format!("{}_{word}", self.name),
            false => word.into(),
        });
        words.collect::<Vec<_>>().join(" ")
    }

    fn declare(&self, Declaration { before, after, .. }: &Declaration, name: &str) -> String {
        self.rename(format!("{before} {name} {after}").trim_end())
    }
}

impl<'g, 's> CallWriter<'g, 's> {
    pub fn new(
        group: &'g Group,
        steps: &'g [FusionStep<'s>],
        seals: bool,
        stands_alone: bool,
    ) -> Self {
        let (calls, positions, last_uses) = Default::default();
        Self { group, steps, seals, stands_alone, calls, positions, last_uses, zeros: 0 }
    }

    pub fn write(mut self) -> Calls {
        self.calls.copies.extend(self.seals.then(define_separator));
        for (number, &step) in self.group.members.iter().enumerate() {
            if let Some(body) = self.steps[step].body() {
                self.add_member(format!("{NAME}_{number}"), step, body);
            }
        }
        self.calls
    }

    fn add_member(&mut self, name: String, step: usize, body: &Body) {
        let support = body.support.as_ref().filter(|_| self.stands_alone);
        let (formals, actuals, seals) = Default::default();
        let mut member = Member { name, support, formals, actuals, seals };
        for query in body.queries.iter() {
            let name = query.parameter();
            member.pass(format!("size_t {name}"), format!("{name}_{ITEM}"));
            self.calls.queries.insert(*query);
        }
        if self.seals {
            member.pass(format!("unsigned {ZERO}"), self.next_zero());
        }
        for local in body.locals.iter() {
            self.calls.locals.push(member.declare(local, &local.name));
            let pointer = member.declare(local, &format!("(*{})", local.name));
            member.pass(pointer, format!("&{}", local.name));
        }
        for (argument, (operand, formal)) in self.steps[step].bindings().enumerate() {
            let (origin, declaration) = (Origin { step, argument }, &formal.declaration);
            let own = member.declare(declaration, &declaration.name);
            let declare = |name: &str| member.declare(declaration, name);
            let actual = match (operand, &formal.role) {
                (
                    Operand::Buffer { id, writes, .. },
                    role @ (ParameterUse::Traced(_) | ParameterUse::Global),
                ) => self.buffer(&mut member, origin, id, role.footprint(), writes),
                (Operand::Value(key), &ParameterUse::Integer(ty)) => {
                    self.parameter(Some(Shared::Integer(key, ty)), origin, declare)
                }
                // A null pointer.
                (_, ParameterUse::Traced(_)) => {
                    self.define_macros(argument, "(e)", None);
                    self.parameter(None, origin, declare)
                }
                _ => self.parameter(None, origin, declare),
            };
            member.pass(own, actual);
        }
        let earlier = self.calls.statements.len();
        let separator = if self.seals && earlier > 0 {
            format!("{SEPARATOR}({earlier}) ")
        } else {
            String::new()
        };
        let Member { name, formals, actuals, .. } = &member;
        let support = support.map_or(String::new(), |support| member.rename(&support.text) + "\n");
        let formals = if formals.is_empty() { "void".into() } else { formals.join(", ") };
        _ = writeln!(
            self.calls.copies,
            "{support}__attribute__((always_inline)) void {name}({formals}) {{ {}}}",
            member.rename(&body.text)
        );
        let call = format!("{separator}{name}({});", actuals.join(", "));
        self.calls.statements.push(MemberCall { seals: member.seals, call });
    }

    /// Returns the pointer to pass.
    fn buffer(
        &mut self,
        member: &mut Member,
        origin: Origin,
        id: usize,
        footprint: Option<&Footprint>,
        writes: bool,
    ) -> String {
        let number = footprint.and_then(|footprint| match footprint.element {
            AccessType::Number(number) => Some(number),
            AccessType::Named(_) => None,
        });
        let register = self.group.in_registers.iter().position(|&other| other == id);
        if let Some((register, ty)) = register.zip(number) {
            self.pass_register(member, origin.argument, register, ty);
            // The copy may still move it, but nothing is loaded or stored through it.
            return "0".into();
        }
        let is_new = !self.last_uses.contains_key(&id);
        let restrict = if is_new && self.may_restrict(id) { "restrict " } else { "" };
        let declare = |name: &str| format!("__global void *{restrict}{name}");
        let name = self.parameter(Some(Shared::Buffer(id)), origin, declare);
        let is_alone = !is_passed_twice(&self.steps[origin.step], id);
        let can_seal = footprint.is_some_and(|footprint| footprint.can_seal && !footprint.rereads);
        let is_used_later = self.users(id).any(|user| user > origin.step);
        let sealed =
            number.filter(|_| self.seals && writes && is_alone && can_seal && is_used_later);
        self.define_macros(origin.argument, "(e)", sealed);
        let pointer = match self.last_uses.remove(&id) {
            Some(last) if last.has_sealed => last.pointer,
            Some(_) if self.seals => {
                format!("(__global void *)((__global char *){name} + {})", self.next_zero())
            }
            _ => name,
        };
        self.last_uses
            .insert(id, LastUse { pointer: pointer.clone(), has_sealed: sealed.is_some() });
        pointer
    }

    fn pass_register(&mut self, member: &mut Member, argument: usize, register: usize, ty: Number) {
        let (stem, formal) = (format!("gpu_graph_r{register}"), format!("gpu_graph_own{argument}"));
        let variable = format!("{stem}_{ITEM}");
        if self.calls.registers.insert(stem, ty).is_some() && self.seals {
            _ = write!(member.seals, "{}; ", seal(&variable, ty, &self.next_zero()));
        }
        self.define_macros(argument, &format!("(*{formal})"), None);
        member.pass(format!("{ty} *{formal}"), format!("&{variable}"));
    }

    /// `element` is what becomes of an access `e`.
    fn define_macros(&mut self, argument: usize, element: &str, sealed: Option<Number>) {
        let seal = sealed.map_or("(void)0".into(), |ty| seal("(e)", ty, ZERO));
        for (name, value) in [(ELEMENT_MACRO, element), (SEAL_MACRO, &seal)] {
            let name = format!("{name}{argument}");
            _ = writeln!(self.calls.copies, "#undef {name}\n#define {name}(e) {value}");
        }
    }

    /// Returns the name of the fused kernel's parameter for this argument.
    fn parameter(
        &mut self,
        shared: Option<Shared>,
        origin: Origin,
        declare: impl Fn(&str) -> String,
    ) -> String {
        let (calls, is_integer) = (&mut self.calls, matches!(shared, Some(Shared::Integer(..))));
        let next = calls.parameters.len();
        let position = shared.map_or(next, |shared| *self.positions.entry(shared).or_insert(next));
        let name = format!("gpu_graph_a{position}");
        if position == next {
            calls.parameters.push(declare(&name));
            calls.arguments.push(origin);
        } else if is_integer {
            calls.merged.push([calls.arguments[position], origin]);
        }
        name
    }

    /// Distinct buffers never overlap, unless nothing writes them. But compilers move accesses
    /// through a `restrict` pointer across barriers.
    fn may_restrict(&self, buffer: usize) -> bool {
        let steps = || self.group.members.iter().map(|&member| &self.steps[member]);
        let is_write = |operand: &Operand| matches!(*operand, Operand::Buffer { id, writes: true, .. } if id == buffer);
        let has_barriers = steps().any(|step| step.group_use() == GroupUse::Cooperation);
        !steps().any(|step| {
            (has_barriers && step.arguments().iter().any(is_write))
                || must_stay_in_memory(step, buffer)
        })
    }

    fn users(&self, buffer: usize) -> impl Iterator<Item = usize> {
        let members = self.group.members.iter().copied();
        members.filter(move |&member| self.steps[member].buffers.contains(&buffer))
    }

    fn next_zero(&mut self) -> String {
        self.zeros += 1;
        distinct_zero(self.zeros - 1)
    }
}
