//! Who may write a buffer, whether anything has, and where its life ends.

use proc_macro2::Span;
use syn::{Expr, Ident};

use super::Checker;
use super::scope::Named;
use crate::model::{Buffer, Instruction, Item, Role};
use crate::syntax::{Array, Passing};
use crate::tokens::{as_name, name_of};

#[derive(Default)]
pub struct Life<'a> {
    pub name: Option<&'a Ident>,
    /// The depth of its scope.
    depth: usize,
    pub is_written: bool,
    /// The first read that comes before every write, and whether a later write may excuse it.
    early_read: Option<(Span, bool)>,
    /// Segments of its own scope. There are none until it is declared.
    declared_in: Option<usize>,
    last_write: usize,
    last_use: usize,
}

impl<'a> Checker<'a> {
    pub(super) fn add_buffer(&mut self, name: &'a Ident, array: &'a Array, role: Role) -> usize {
        self.model.buffers.push(Buffer {
            name: name_of(name),
            array: Some(array),
            role,
            may_swap: false,
        });
        let is_written = matches!(role, Role::Parameter(_));
        self.lives.push(Life {
            name: Some(name),
            depth: self.scopes.len() - 1,
            is_written,
            ..Life::default()
        });
        self.model.buffers.len() - 1
    }

    pub(super) fn add_token(&mut self) -> usize {
        self.model.buffers.push(Buffer {
            name: "after".into(),
            array: None,
            role: Role::Token,
            may_swap: false,
        });
        self.lives.push(Life::default());
        self.model.buffers.len() - 1
    }

    pub(super) fn declare(&mut self, buffer: usize, sizes: &'a [Expr]) {
        let sizes = self.sizes(sizes);
        self.instruct(Instruction::Declare(buffer, sizes));
        self.lives[buffer].declared_in = Some(self.segment());
        self.touch(buffer, true);
    }

    /// Brings a declared buffer into scope, for Rust code too if any may want it.
    pub(super) fn name_buffer(&mut self, name: &'a Ident, buffer: usize) {
        self.define(name, Named::Buffer(buffer));
        if self.mentioned.contains(&name_of(name)) {
            self.item(Item::Name(name, buffer));
        }
    }

    pub(super) fn is_declared(&self, buffer: usize) -> bool {
        self.lives[buffer].declared_in.is_some()
    }

    /// Extends a buffer's life to here, or to the end of the block of its own scope that is open.
    pub(super) fn touch(&mut self, buffer: usize, writes: bool) {
        if self.model.buffers[buffer].role == Role::Token {
            return;
        }
        let depth = self.lives[buffer].depth;
        if depth + 1 < self.scopes.len() {
            return self.scopes[depth].used_inside.push((buffer, writes));
        }
        let segment = self.segment();
        let life = &mut self.lives[buffer];
        life.last_use = segment;
        if writes {
            life.last_write = segment;
        }
    }

    pub(super) fn note_read(&mut self, buffer: usize, name: &Ident) {
        let life = &mut self.lives[buffer];
        // In a branch inside a loop, it may be reading what an earlier pass wrote.
        let around = &self.scopes[life.depth + 1..];
        let may_be_later =
            around.split_last().is_some_and(|(_, outer)| outer.iter().any(|s| s.is_loop));
        if !life.is_written {
            life.early_read.get_or_insert((name.span(), may_be_later));
        }
    }

    /// `how` says why it counts as a write, and `remedy` adds to the advice.
    pub(super) fn note_write(&mut self, buffer: usize, name: &Ident, how: &str, remedy: &str) {
        self.lives[buffer].is_written = true;
        let Role::Parameter(place) = self.model.buffers[buffer].role else { return };
        let advice = match &self.graph.parameters[place].passing {
            Passing::Resident { is_mut: true, .. } => return,
            Passing::Resident { .. } => "declare it `&mut`",
            _ => "write to scratch or to a result instead",
        };
        self.error(
            name,
            format!("`{name}` is a read-only parameter, but {how}\nhelp: {advice}{remedy}"),
        );
    }

    pub(super) fn refuse_buffer(&mut self, expr: &Expr) {
        if let Some(name) = as_name(expr).filter(|name| self.find_buffer(name).is_some()) {
            self.error(
                name,
                format!("`{name}` is a buffer, not a number; did you mean `{name}.len()`?"),
            );
        }
    }

    pub(super) fn end_lives(&mut self) {
        // A stage with an error may have been meant to write anything.
        let is_certain = !self.has_unknown_writes;
        for (buffer, life) in std::mem::take(&mut self.lives).iter().enumerate() {
            let (Some(name), Some(declared_in)) = (life.name, life.declared_in) else { continue };
            let role = self.model.buffers[buffer].role;
            match life.early_read.filter(|&(_, may_be_later)| !(may_be_later && life.is_written)) {
                Some((span, _)) if is_certain => self.error_at(span, format!(
                    "`{name}` is read here, but nothing has written it yet\n\
                     help: move the stage that writes it above this one, or start with `fill({name}, 0);`"
                )),
                None if is_certain && !life.is_written && matches!(role, Role::Result(_)) => {
                    self.error(name, format!("no stage writes the result `{name}`"));
                }
                _ => {}
            }
            let segments = &mut self.model.segments;
            segments[life.last_use].closes.push(buffer);
            if life.last_write < life.last_use {
                segments[life.last_write].seals.push(buffer);
            }
            if role == Role::Scratch && declared_in == life.last_use {
                segments[declared_in].private.push(buffer);
            }
        }
    }
}
