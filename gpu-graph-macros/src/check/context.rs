//! The parts that every check needs, and the steps that take more than one of them.

use syn::{Expr, Ident};

use super::buffers::Buffers;
use super::diagnostics::{Diagnostics, suggest};
use super::scopes::{Named, Scopes};
use super::script::Script;
use super::survey::Survey;
use super::types::Types;
use crate::model::{BufferId, ExpressionId, Instruction, Item, Meaning, NodeId, Role, Use, Work};
use crate::syntax::{Array, Graph, Passing};
use crate::tokens::{as_name, name_of};

/// A stage's uses and its work, unless it names something that is not there.
pub type Checked<'a> = Option<(Vec<Use>, Work<'a>)>;

pub struct Context<'a> {
    pub graph: &'a Graph,
    pub scopes: Scopes<'a>,
    pub buffers: Buffers<'a>,
    pub script: Script<'a>,
    pub types: Types<'a>,
    pub diagnostics: Diagnostics,
}

impl<'a> Context<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let (scopes, buffers, script, types, diagnostics) = Default::default();
        Self { graph, scopes, buffers, script, types, diagnostics }
    }

    pub fn add_stage(&mut self, label: String, uses: Vec<Use>, work: Work<'a>) -> NodeId {
        self.buffers.extend_lives(&uses, &mut self.script);
        self.script.add_stage(label, uses, work)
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

    pub fn note_read(&mut self, buffer: BufferId, name: &Ident) {
        self.buffers.note_read(buffer, name.span(), &self.script);
    }

    /// `how` says why it counts as a write, and `remedy` adds to the advice.
    pub fn note_write(&mut self, buffer: BufferId, name: &Ident, how: &str, remedy: &str) {
        self.buffers.set_written(buffer, true);
        let Role::Parameter(place) = self.buffers.get(buffer).role else { return };
        let advice = match &self.graph.parameters[place].passing {
            Passing::Resident { is_mut: true, .. } => return,
            Passing::Resident { .. } => "declare it `&mut`",
            _ => "write to scratch or to a result instead",
        };
        let message =
            format!("`{name}` is a read-only parameter, but {how}\nhelp: {advice}{remedy}");
        self.diagnostics.error(name, message);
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
