//! What each name means at a point of the text.

use std::collections::HashMap;

use syn::{Ident, Pat, Type};

use super::{Checker, suggest};
use crate::model::Item;
use crate::tokens::{bindings, mentions, name_of};

#[derive(Clone, Copy)]
pub enum Named<'a> {
    Buffer(usize),
    /// With its type, where that is written.
    Value(&'a Ident, Option<&'a Type>),
    Constant(&'a Type),
    Event,
}

#[derive(Default)]
pub struct Scope<'a> {
    names: HashMap<String, Named<'a>>,
    pub items: Vec<Item<'a>>,
    /// Missing for the graph's own body, and for a bare block.
    pub block: Option<usize>,
    pub is_loop: bool,
    /// Buffers of this scope that an inner block uses, and whether it writes them.
    pub used_inside: Vec<(usize, bool)>,
}

impl Scope<'_> {
    pub fn inner(block: Option<usize>, is_loop: bool) -> Self {
        Self { block, is_loop, ..Self::default() }
    }
}

impl<'a> Checker<'a> {
    pub(super) fn scope(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("the graph's own scope is never closed")
    }

    pub(super) fn define(&mut self, name: &Ident, named: Named<'a>) {
        self.scope().names.insert(name_of(name), named);
    }

    pub(super) fn define_values(&mut self, pattern: &'a Pat) {
        for (name, ty) in bindings(pattern) {
            self.define(name, Named::Value(name, ty));
        }
    }

    pub(super) fn lookup(&self, name: &str) -> Option<Named<'a>> {
        self.scopes.iter().rev().find_map(|scope| scope.names.get(name)).copied()
    }

    pub(super) fn find_buffer(&self, name: &Ident) -> Option<usize> {
        match self.lookup(&name_of(name)) {
            Some(Named::Buffer(buffer)) => Some(buffer),
            _ => None,
        }
    }

    /// Reports a name that is no buffer.
    pub(super) fn buffer(&mut self, name: &Ident) -> Option<usize> {
        let found = self.find_buffer(name);
        if found.is_none() {
            self.error(name, self.why_no_buffer(name));
            self.has_unknown_writes = true;
        }
        found
    }

    pub(super) fn why_no_buffer(&self, name: &Ident) -> String {
        let text = name_of(name);
        match self.lookup(&text) {
            Some(Named::Event) => {
                format!("`{name}` is an event, not a buffer; wait for it with `after {name}`")
            }
            Some(_) => format!("`{name}` is a value, not a buffer"),
            None if self.model.buffers.iter().any(|buffer| buffer.name == text) => {
                format!(
                    "`{name}` is not declared here; scratch lasts from its `let` to the end of that block"
                )
            }
            None => {
                let names = self.scopes.iter().flat_map(|scope| &scope.names);
                let buffers = names.filter(|(_, named)| matches!(named, Named::Buffer(_)));
                let help = suggest(&text, "buffers", buffers.map(|(name, _)| name.as_str()));
                format!("there is no buffer `{name}`{help}")
            }
        }
    }

    /// The values in scope that some code may use.
    pub(super) fn values_in(&self, code: &syn::Block) -> Vec<&'a Ident> {
        let mut names: Vec<_> = mentions(code).collect();
        names.sort_unstable();
        names.dedup();
        let values = names.iter().filter_map(|name| match self.lookup(name)? {
            Named::Value(ident, _) => Some(ident),
            _ => None,
        });
        values.collect()
    }
}
