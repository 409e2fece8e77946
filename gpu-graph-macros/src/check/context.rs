//! The parts that every check needs, and the steps that take more than one of them.

use syn::spanned::Spanned;
use syn::{Expr, Ident};

use super::buffers::Buffers;
use super::diagnostics::{Diagnostics, suggest};
use super::picks::Picks;
use super::scopes::{Named, Scopes};
use super::script::Script;
use super::survey::Survey;
use super::trail::{Key, Trail};
use super::types::Types;
use crate::model::{
    BufferId, Demand, ExpressionId, Instruction, Item, Meaning, NodeId, Pick, Role, Source, Use,
    Work,
};
use crate::syntax::{Array, Graph, Passing};
use crate::tokens::{as_name, name_of, text_of};

/// A stage's uses and its work, unless it names something that is not there.
pub type Checked<'a> = Option<(Vec<Use>, Work<'a>)>;

pub struct Context<'a> {
    pub graph: &'a Graph,
    pub scopes: Scopes<'a>,
    pub buffers: Buffers<'a>,
    pub picks: Picks<'a>,
    pub script: Script<'a>,
    pub types: Types<'a>,
    pub diagnostics: Diagnostics,
}

impl<'a> Context<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let (scopes, buffers, picks, script, types, diagnostics) = Default::default();
        Self { graph, scopes, buffers, picks, script, types, diagnostics }
    }

    pub fn add_stage(&mut self, label: String, uses: Vec<Use>, work: Work<'a>) -> NodeId {
        self.extend_lives(&uses);
        self.script.add_stage(label, uses, work)
    }

    /// A use of a pick is one of all that it picks among.
    pub fn extend_lives(&mut self, uses: &[Use]) {
        let each = uses.iter().flat_map(|&used| {
            self.candidates(used.buffer).into_iter().map(move |buffer| Use { buffer, ..used })
        });
        self.buffers.extend_lives(&each.collect::<Vec<_>>(), &mut self.script);
    }

    pub fn add_pick(
        &mut self,
        name: String,
        pick: Pick<'a>,
        trail: Trail,
        key: Option<Key>,
    ) -> BufferId {
        let buffer = self.buffers.add_lifeless(name, Role::Pick(self.picks.next_id()));
        pick.among.iter().for_each(|&candidate| self.buffers.pin(candidate));
        self.picks.add(buffer, pick, trail, key, self.script.segments());
        buffer
    }

    pub fn pick(&self, buffer: BufferId) -> Option<&Pick<'a>> {
        self.buffers.get(buffer).pick().map(|pick| self.picks.get(pick))
    }

    /// The buffers and groups that it picks among, or else itself.
    fn candidates(&self, buffer: BufferId) -> Vec<BufferId> {
        self.pick(buffer).map_or(vec![buffer], |pick| pick.among.clone())
    }

    /// Those of them whose types the macro knows.
    pub fn named_in(&self, buffer: BufferId) -> Vec<BufferId> {
        let is_named = |&it: &BufferId| !matches!(self.buffers.get(it).role, Role::Group(_));
        self.candidates(buffer).into_iter().filter(is_named).collect()
    }

    /// Has rustc check the members that a pick may be.
    pub fn demand(&mut self, buffer: BufferId, demand: Demand, place: &Expr) {
        let Some(pick) = self.buffers.get(buffer).pick() else { return };
        let demands = &mut self.picks.get_mut(pick).demands;
        if demands.iter().all(|(known, _)| *known != demand) {
            demands.push((demand, place.span()));
        }
    }

    pub fn add_buffer(&mut self, name: &'a Ident, array: &'a Array, role: Role) -> BufferId {
        self.buffers.add(name, array, role, self.script.depth())
    }

    pub fn declare(&mut self, buffer: BufferId, sizes: &'a [Expr]) {
        let sizes = self.sizes(sizes);
        self.script.add_instruction(Instruction::Declare(buffer, sizes));
        self.buffers.declare(buffer, self.script.segment());
    }

    /// Brings a declared buffer into scope, for Rust code too if any may want it.
    pub fn name_buffer(&mut self, name: &'a Ident, buffer: BufferId, survey: &Survey) {
        self.scopes.define(name, Named::Buffer(buffer));
        if survey.is_mentioned(name) {
            self.script.add_item(Item::Name(name, buffer));
        }
    }

    /// Reports a name that is no buffer.
    pub fn buffer(&mut self, name: &Ident) -> Option<BufferId> {
        let found = self.scopes.buffer(name);
        if found.is_none() {
            self.diagnostics.error(name, self.why_no_buffer(name));
            self.diagnostics.assume_writes();
        }
        found
    }

    pub fn why_no_buffer(&self, name: &Ident) -> String {
        let text = name_of(name);
        match self.scopes.lookup(name) {
            Some(Named::Event) => {
                format!("`{name}` is an event, not a buffer; wait for it with `after {name}`")
            }
            Some(Named::Value(..)) if self.scopes.groups().next().is_some() => format!(
                "`{name}` is a value, not a buffer\n\
                 note: a variable can stand for a member of a list or a struct, unless it is `mut`"
            ),
            Some(_) => format!("`{name}` is a value, not a buffer"),
            None if self.buffers.find(|buffer| buffer.name == text).is_some() => format!(
                "`{name}` is not declared here; scratch lasts from its `let` to the end of that block"
            ),
            None => {
                let help = suggest(&text, "buffers", self.scopes.buffer_names());
                format!("there is no buffer `{name}`{help}")
            }
        }
    }

    pub fn note_read(&mut self, buffer: BufferId, place: &Expr) {
        let (candidates, is_picked) = (self.candidates(buffer), self.pick(buffer).is_some());
        let mut is_anywhere = false;
        self.pick(buffer).iter().for_each(|pick| {
            pick.source
                .visit(&mut |it| is_anywhere |= matches!(it, Source::Member { group: None, .. }));
        });
        for candidate in candidates.into_iter().filter(|_| !is_anywhere) {
            self.buffers.note_read(candidate, place.span(), is_picked, &self.script);
        }
    }

    /// `how` says why it counts as a write, and `remedy` adds to the advice.
    pub fn note_write(&mut self, buffer: BufferId, place: &Expr, how: &str, remedy: &str) {
        self.candidates(buffer).into_iter().for_each(|it| self.buffers.set_written(it, true));
        let (mut certain, mut is_read_only) = (vec![buffer], false);
        if let Some(pick) = self.buffers.get(buffer).pick().map(|pick| self.picks.get_mut(pick)) {
            pick.is_written = true;
            pick.source.visit(&mut |source| match *source {
                Source::Named(it) | Source::Member { group: Some(it), .. } => certain.push(it),
                Source::Member { may_write, .. } => is_read_only |= !may_write,
                _ => {}
            });
        }
        let problem = certain.into_iter().find_map(|buffer| {
            let about = self.buffers.get(buffer);
            let (Role::Parameter(place) | Role::Group(Some(place))) = about.role else {
                return None;
            };
            let advice = match self.graph.parameters[place].passing {
                Passing::Resident { is_mut, .. }
                | Passing::Optional { is_mut, .. }
                | Passing::Group { is_mut, .. } => (!is_mut).then_some("declare it `&mut`")?,
                _ => "write to scratch or to a result instead",
            };
            Some((format!("`{}` is a read-only parameter", about.name), advice))
        });
        let in_read_only =
            || (format!("`{}` is in a read-only parameter", text_of(place)), "declare that `&mut`");
        if let Some((problem, advice)) = problem.or_else(|| is_read_only.then(in_read_only)) {
            self.diagnostics.error(place, format!("{problem}, but {how}\nhelp: {advice}{remedy}"));
        }
    }

    pub fn sizes(&mut self, sizes: &'a [Expr]) -> Vec<ExpressionId> {
        sizes.iter().map(|size| self.size(size)).collect()
    }

    pub fn size(&mut self, size: &'a Expr) -> ExpressionId {
        self.refuse_buffer(size);
        self.script.add_expression(size, Meaning::Integer(size))
    }

    pub fn refuse_buffer(&mut self, expr: &Expr) {
        if let Some(name) = as_name(expr).filter(|name| self.scopes.buffer(name).is_some()) {
            let message =
                format!("`{name}` is a buffer, not a number; did you mean `{name}.len()`?");
            self.diagnostics.error(name, message);
        }
    }
}
