//! What each name means at a point of the text.

use std::collections::{HashMap, HashSet};

use syn::{Ident, Pat, Type};

use super::{Checker, suggest};
use crate::model::Item;
use crate::tokens::{bindings, identity, name_of};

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
    /// Each with its [`identity`], latest last.
    names: HashMap<String, Vec<(String, Named<'a>)>>,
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
        self.scope().names.entry(name_of(name)).or_default().push((identity(name), named));
    }

    pub(super) fn define_values(&mut self, pattern: &'a Pat) {
        for (name, ty) in bindings(pattern) {
            self.define(name, Named::Value(name, ty));
        }
    }

    /// All that bear a name, nearest first.
    fn bearers(&self, name: &str) -> impl Iterator<Item = &(String, Named<'a>)> {
        self.scopes
            .iter()
            .rev()
            .filter_map(move |scope| scope.names.get(name))
            .flat_map(|all| all.iter().rev())
    }

    /// A name that `macro_rules!` brought in does not hide its caller's, nor the other way round.
    pub(super) fn lookup(&self, name: &Ident) -> Option<Named<'a>> {
        let (text, wanted) = (name_of(name), identity(name));
        let exact = self.bearers(&text).find(|(identity, _)| *identity == wanted);
        exact.or_else(|| self.bearers(&text).next()).map(|&(_, named)| named)
    }

    pub(super) fn find_buffer(&self, name: &Ident) -> Option<usize> {
        match self.lookup(name) {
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
        match self.lookup(name) {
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
                let buffers =
                    names.filter(|(_, all)| matches!(all.last(), Some((_, Named::Buffer(_)))));
                let help = suggest(&text, "buffers", buffers.map(|(name, _)| name.as_str()));
                format!("there is no buffer `{name}`{help}")
            }
        }
    }

    /// The values in scope that bear a name. `macro_rules!` can make them several.
    pub(super) fn values_named(&self, name: &str) -> impl Iterator<Item = &'a Ident> {
        let mut seen = HashSet::new();
        let visible = self.bearers(name).filter(move |(identity, _)| seen.insert(identity));
        visible.filter_map(|&(_, named)| match named {
            Named::Value(ident, _) => Some(ident),
            _ => None,
        })
    }
}
