//! Works out which elements of its buffers a work-item touches, and copies a kernel's body in a
//! form that a fused kernel can call.
//!
//! A [`Tracer`] walks the [`statements`] in order, and knows each integer and each pointer as a
//! polynomial for as long as it can. Every use of a pointer must turn out to be an access at such an
//! offset, or a step towards one. One use that is neither makes the pointer *untraced*.

mod accesses;
mod behaviour;
mod changes;
mod copy;
mod file_scope;
mod flow;
mod guards;
mod locals;
mod roles;
mod statements;
mod tracer;
mod values;

use std::cell::OnceCell;
use std::collections::HashSet;

use super::options::Options;
use super::portability::Portability;
use super::preprocess::Ending;
use super::unit::{Function, Unit};
use crate::fusion::{Body, Formal, GroupUse};
use behaviour::{Behaviour, Observer, is_local_word, query_at};
use copy::Copy;
use file_scope::FileScope;
use tracer::{TracedAccesses, Tracer};

/// Why a kernel cannot be fused. It continues a sentence that starts with the stage's name.
pub type FusionObstacle = &'static str;

pub(super) struct Copier<'u, 't, 'a> {
    unit: &'u Unit<'t, 'a>,
    ending: &'u Ending,
    portability: Portability<'u, 't, 'a>,
    observer: Observer<'u, 't, 'a>,
    file_scope: OnceCell<FileScope<'a>>,
}

impl<'u, 't, 'a> Copier<'u, 't, 'a> {
    pub fn new(unit: &'u Unit<'t, 'a>, ending: &'u Ending, options: &Options) -> Self {
        let (portability, observer) =
            (Portability::new(unit, ending, options), Observer::new(unit));
        Self { unit, ending, portability, observer, file_scope: OnceCell::new() }
    }

    pub fn copy(&mut self, index: usize) -> Result<Body, FusionObstacle> {
        let (unit, function) = (self.unit, &self.unit.functions[index]);
        self.portability.check_program()?;
        let behaviour = self.observer.behaviour(index)?;
        let requires_group = self.check_tokens(function, behaviour)?;
        if self.observer.may_return_before_barrier(function) {
            return Err("may return before a barrier");
        }
        let file_scope = self.file_scope.get_or_init(|| FileScope::new(unit));
        let findings = Tracer::trace(unit, function, file_scope);

        let mut copy = Copy::new(&unit.tokens);
        let queries = copy.replace_queries(function.body.clone());
        let locals = locals::hoist(unit, function, &mut copy)?;
        let formals = (0..function.parameters.len()).map(|position| {
            let declaration = copy.parameter(&function.parameters[position])?;
            let role = roles::role(unit, function, position, findings.as_ref())?;
            Some(Formal { declaration, role })
        });
        let formals: Option<Vec<_>> = formals.collect();
        let formals = formals.ok_or("has a parameter that could not be read")?;
        copy.mark_accesses(&formals, findings.iter().flat_map(|findings| &findings.sightings));
        Ok(Body {
            text: copy.spell(function.body.clone()).into(),
            formals: formals.into(),
            locals: locals.into(),
            queries: queries.into(),
            asks_elsewhere: behaviour.asks_elsewhere,
            group_use: self.group_use(function, behaviour, findings.as_ref()).max(requires_group),
            has_loops: behaviour.has_loops,
            names_floats: unit.names_floats,
            support: file_scope.support(unit, self.ending, function),
        })
    }

    /// A copy may have `__local` memory, and do without an attribute that sets the group's size.
    /// Returns what such an attribute says of the kernel.
    fn check_tokens(
        &self,
        function: &Function,
        behaviour: Behaviour,
    ) -> Result<GroupUse, FusionObstacle> {
        let tokens = &self.unit.tokens;
        let sets_group_size = |&at: &usize| {
            tokens.text(at) == "__attribute__"
                && tokens.text(at + 3).trim_matches('_') == "reqd_work_group_size"
                && tokens.text(tokens.skip(at + 4)) == ")"
        };
        let attribute = function.heading.clone().find(sets_group_size);
        if attribute.is_none() && !behaviour.uses_local {
            return self.portability.check_kernel(function).map(|()| GroupUse::None);
        }
        (function.heading.start..function.body.end)
            .filter(|&at| at != function.name && Some(at) != attribute)
            .filter(|&at| !is_local_word(tokens.text(at)))
            .try_for_each(|at| self.portability.check_token(function, at))?;
        Ok(GroupUse::Shape)
    }

    fn group_use(
        &self,
        kernel: &Function,
        behaviour: Behaviour,
        findings: Option<&TracedAccesses>,
    ) -> GroupUse {
        let about_group = kernel.body.clone().filter(|&at| {
            query_at(&self.unit.tokens, at).is_some_and(|query| query.0.tells_of_group())
        });
        let about_group: HashSet<_> = about_group.collect();
        if behaviour.uses_local || behaviour.has_barriers {
            GroupUse::Cooperation
        } else if behaviour.sees_group_elsewhere {
            GroupUse::Shape
        } else if about_group.is_empty() {
            GroupUse::None
        } else if findings.is_some_and(|findings| about_group.is_subset(&findings.cancelled)) {
            GroupUse::ForGlobalId
        } else {
            GroupUse::Shape
        }
    }
}
