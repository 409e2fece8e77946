//! Spells a kernel's tokens again, with the changes that a fused kernel needs.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::super::brackets::Tokens;
use super::super::unit::ParameterTokens;
use super::accesses::{Sighting, Usage};
use super::behaviour::{QUERY_TOKENS, query_at};
use crate::fusion::{Declaration, ELEMENT_MACRO, Formal, ParameterUse, Query, SEAL_MACRO};

pub struct Copy<'c, 't, 'a> {
    tokens: &'c Tokens<'t, 'a>,
    /// By the first token that goes: the position after the last, and what comes instead.
    replacements: HashMap<usize, (usize, String)>,
    /// What is added before and after a token.
    prefixes: HashMap<usize, String>,
    suffixes: HashMap<usize, String>,
}

impl<'c, 't, 'a> Copy<'c, 't, 'a> {
    pub fn new(tokens: &'c Tokens<'t, 'a>) -> Self {
        let (replacements, prefixes, suffixes) = Default::default();
        Self { tokens, replacements, prefixes, suffixes }
    }

    pub fn replace(&mut self, range: Range<usize>, text: String) {
        self.replacements.insert(range.start, (range.end, text));
    }

    /// Puts a parameter in the place of each call of a work-item function, and returns the calls.
    pub fn replace_queries(&mut self, range: Range<usize>) -> Vec<Query> {
        let mut queries = BTreeSet::new();
        for at in range {
            if let Some(query) = query_at(self.tokens, at) {
                self.replace(at..at + QUERY_TOKENS, query.parameter());
                queries.insert(query);
            }
        }
        queries.into_iter().collect()
    }

    /// Adds the macros through which a fused kernel redirects accesses and seals stores.
    pub fn mark_accesses<'s>(
        &mut self,
        formals: &[Formal],
        sightings: impl Iterator<Item = &'s Sighting<'s>>,
    ) {
        let (mut elements, mut seals) = (Vec::new(), Vec::new());
        for Sighting { parameter, tokens, usage, .. } in sightings {
            let ParameterUse::Traced(footprint) = &formals[*parameter].role else { continue };
            if footprint.fits_register {
                elements.push((parameter, tokens));
            }
            if let Usage::Target { end, .. } = usage
                && footprint.can_seal
                && !footprint.rereads
            {
                let target = self.spell(tokens.clone());
                seals.push((end - 1, format!(", {SEAL_MACRO}{parameter} ( {target}) ")));
            }
        }
        for (parameter, tokens) in elements {
            self.prefixes.insert(tokens.start, format!("{ELEMENT_MACRO}{parameter} ( "));
            self.suffixes.insert(tokens.end - 1, ") ".into());
        }
        for (last, seal) in seals {
            self.suffixes.entry(last).or_default().push_str(&seal);
        }
    }

    /// With a blank after each token, so that none run together.
    pub fn spell(&self, Range { start: mut at, end }: Range<usize>) -> String {
        let mut text = String::new();
        while at < end {
            text.extend(self.prefixes.get(&at).map(String::as_str));
            let word;
            (at, word) = match self.replacements.get(&at) {
                Some((end, replacement)) => (*end, replacement.as_str()),
                None => (at + 1, self.tokens.text(at)),
            };
            text.extend([word, " "]);
            text.extend(self.suffixes.get(&(at - 1)).map(String::as_str));
        }
        text
    }

    pub fn declaration(
        &self,
        before: Range<usize>,
        name: String,
        after: Range<usize>,
    ) -> Declaration {
        let [before, after] = [before, after].map(|range| self.spell(range).trim_end().to_owned());
        Declaration { before: before.into(), name: name.into(), after: after.into() }
    }

    pub fn parameter(&self, parameter: &ParameterTokens) -> Option<Declaration> {
        let (name, all) = (parameter.reading.as_ref()?.1.name?, &parameter.tokens);
        Some(self.declaration(all.start..name, self.tokens.text(name).into(), name + 1..all.end))
    }
}
