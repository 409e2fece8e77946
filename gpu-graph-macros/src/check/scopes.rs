//! What each name means at a point of the text.

use std::collections::{HashMap, HashSet};

use syn::{Ident, Pat, Type};

use crate::model::BufferId;
use crate::tokens::{bindings, identity, name_of};

#[derive(Clone, Copy)]
pub enum Named<'a> {
    Buffer(BufferId),
    /// With its type, where that is written.
    Value(&'a Ident, Option<&'a Type>),
    Constant(&'a Type),
    Event,
}

struct Definition<'a> {
    identity: String,
    named: Named<'a>,
}

/// The definitions of each name, latest last.
type Scope<'a> = HashMap<String, Vec<Definition<'a>>>;

#[derive(Default)]
pub struct Scopes<'a> {
    top: Scope<'a>,
    /// Innermost last.
    inner: Vec<Scope<'a>>,
}

impl<'a> Scopes<'a> {
    pub fn open(&mut self) {
        self.inner.push(Scope::new());
    }

    pub fn close(&mut self) {
        let closed = self.inner.pop();
        debug_assert!(closed.is_some(), "the graph's own scope is never closed");
    }

    pub fn define(&mut self, name: &Ident, named: Named<'a>) {
        let scope = self.inner.last_mut().unwrap_or(&mut self.top);
        let definition = Definition { identity: identity(name), named };
        scope.entry(name_of(name)).or_default().push(definition);
    }

    pub fn define_values(&mut self, patterns: impl IntoIterator<Item = &'a Pat>) {
        for (name, ty) in patterns.into_iter().flat_map(bindings) {
            self.define(name, Named::Value(name, ty));
        }
    }

    /// A name that `macro_rules!` brought in does not hide its caller's, nor the other way round.
    pub fn lookup(&self, name: &Ident) -> Option<Named<'a>> {
        let (text, wanted) = (name_of(name), identity(name));
        let exact = self.definitions(&text).find(|definition| definition.identity == wanted);
        exact.or_else(|| self.definitions(&text).next()).map(|definition| definition.named)
    }

    pub fn buffer(&self, name: &Ident) -> Option<BufferId> {
        match self.lookup(name) {
            Some(Named::Buffer(buffer)) => Some(buffer),
            _ => None,
        }
    }

    pub fn is_value(&self, name: &Ident) -> bool {
        matches!(self.lookup(name), Some(Named::Value(..)))
    }

    pub fn buffer_names(&self) -> impl Iterator<Item = &str> {
        self.nearest_first().flatten().filter_map(|(name, definitions)| {
            matches!(definitions.last()?.named, Named::Buffer(_)).then_some(name.as_str())
        })
    }

    /// The values in scope that bear a name. `macro_rules!` can make them several.
    pub fn values_named(&self, name: &str) -> impl Iterator<Item = &'a Ident> {
        let mut seen = HashSet::new();
        let visible = self.definitions(name).filter(move |it| seen.insert(&it.identity));
        visible.filter_map(|definition| match definition.named {
            Named::Value(ident, _) => Some(ident),
            _ => None,
        })
    }

    fn nearest_first(&self) -> impl Iterator<Item = &Scope<'a>> {
        self.inner.iter().rev().chain([&self.top])
    }

    fn definitions(&self, name: &str) -> impl Iterator<Item = &Definition<'a>> {
        self.nearest_first()
            .filter_map(move |scope| scope.get(name))
            .flat_map(|all| all.iter().rev())
    }
}
