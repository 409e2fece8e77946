//! What each name means at a point of the text.

use std::collections::{HashMap, HashSet};

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Ident, Pat, Type};

use crate::model::BufferId;
use crate::tokens::{bindings, identity, mentions, name_of, variables};

#[derive(Clone, Copy)]
pub enum Named<'a> {
    Buffer(BufferId),
    Group(BufferId),
    /// With its type, where that is written.
    Value(&'a Ident, Option<&'a Type>),
    Constant(&'a Type),
    Event,
}

struct Definition<'a> {
    identity: String,
    named: Named<'a>,
    /// Set for a group, and for a variable that is made from one.
    reach: Option<Reach>,
}

/// Of an expression that mentions groups, and so may refer into them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reach {
    pub may_write: bool,
}

/// The definitions of each name, latest last.
type Scope<'a> = HashMap<String, Vec<Definition<'a>>>;

#[derive(Default)]
pub struct Scopes<'a> {
    top: Scope<'a>,
    /// Innermost last.
    inner: Vec<Scope<'a>>,
    /// The identities of all names that have had a reach.
    pub reaching: HashSet<String>,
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
        self.add(name, named, None);
    }

    pub fn define_group(&mut self, name: &Ident, group: BufferId, may_write: bool) {
        self.add(name, Named::Group(group), Some(Reach { may_write }));
    }

    /// Defines the variables of patterns that are matched against `value`.
    pub fn define_from(
        &mut self,
        patterns: impl IntoIterator<Item = &'a Pat>,
        value: impl ToTokens,
    ) {
        self.define_values(patterns, self.reach(value));
    }

    pub fn define_values(
        &mut self,
        patterns: impl IntoIterator<Item = &'a Pat>,
        reach: Option<Reach>,
    ) {
        for pattern in patterns {
            // `&mut v` for a subgraph must stay a place for its result.
            let reach = reach.filter(|_| mentions(pattern).all(|word| word != "mut"));
            for (name, ty) in bindings(pattern) {
                self.add(name, Named::Value(name, ty), reach);
            }
        }
    }

    fn add(&mut self, name: &Ident, named: Named<'a>, reach: Option<Reach>) {
        let scope = self.inner.last_mut().unwrap_or(&mut self.top);
        self.reaching.extend(reach.map(|_| identity(name)));
        let definition = Definition { identity: identity(name), named, reach };
        scope.entry(name_of(name)).or_default().push(definition);
    }

    pub fn reach(&self, tokens: impl ToTokens) -> Option<Reach> {
        let tokens = Some(tokens).filter(|_| !self.reaching.is_empty())?;
        variables(tokens).filter_map(|name| self.definition(&name)?.reach).max()
    }

    pub fn names_a_group(&self, tokens: impl ToTokens) -> bool {
        variables(tokens).any(|name| matches!(self.lookup(&name), Some(Named::Group(_))))
    }

    /// The same Rust code, with `&` for each `&mut` into a group. A body only has its mirror, and
    /// a stage may write a member through any reference.
    pub fn sharing(&self, tokens: &TokenStream) -> TokenStream {
        if self.reach(tokens).is_none() {
            return tokens.clone();
        }
        self.share(tokens, &|name| self.reach(name).is_some())
    }

    fn share(&self, tokens: &TokenStream, is_shared: &dyn Fn(&TokenTree) -> bool) -> TokenStream {
        let all = Vec::from_iter(tokens.clone());
        let each = all.iter().enumerate().filter_map(|(at, token)| {
            match (&all[..at], token, &all[at + 1..]) {
                (
                    [.., TokenTree::Punct(and)],
                    TokenTree::Ident(word),
                    [name @ TokenTree::Ident(_), ..],
                ) if and.as_char() == '&' && word == "mut" && is_shared(name) => None,
                (_, TokenTree::Group(group), _) if mentions(group).any(|word| word == "mut") => {
                    // In a call or a block, a variable is likelier to be plain data, or a new one.
                    let inside = self.share(&group.stream(), &|name| self.names_a_group(name));
                    let mut shared = Group::new(group.delimiter(), inside);
                    shared.set_span(group.span());
                    Some(shared.into())
                }
                _ => Some(token.clone()),
            }
        });
        each.collect()
    }

    /// All that are alive, hidden ones too.
    pub fn groups(&self) -> impl Iterator<Item = BufferId> {
        let all = self.nearest_first().flat_map(Scope::values).flatten();
        all.filter_map(|it| if let Named::Group(group) = it.named { Some(group) } else { None })
    }

    /// The same for buffers.
    pub fn buffers(&self) -> impl Iterator<Item = BufferId> {
        let all = self.nearest_first().flat_map(Scope::values).flatten();
        all.filter_map(|it| if let Named::Buffer(buffer) = it.named { Some(buffer) } else { None })
    }

    pub fn lookup(&self, name: &Ident) -> Option<Named<'a>> {
        self.definition(name).map(|definition| definition.named)
    }

    /// A name that `macro_rules!` brought in does not hide its caller's, nor the other way round.
    fn definition(&self, name: &Ident) -> Option<&Definition<'a>> {
        let (text, wanted) = (name_of(name), identity(name));
        let all = || {
            self.nearest_first().filter_map(|scope| scope.get(&text)).flat_map(|it| it.iter().rev())
        };
        all().find(|definition| definition.identity == wanted).or_else(|| all().next())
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
