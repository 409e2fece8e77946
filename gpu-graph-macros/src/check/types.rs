//! What is left for rustc to check, because it depends on what a type's name stands for.

use std::collections::{HashMap, HashSet};

use typed_index_collections::TiVec;

use crate::model::{Expectation, ExpectationId, TypeCheck};
use crate::tokens::text_of;

#[derive(Default)]
pub struct Types<'a> {
    expectations: TiVec<ExpectationId, Expectation>,
    known_expectations: HashMap<Expectation, ExpectationId>,
    checks: Vec<TypeCheck<'a>>,
    /// One wrong type is one mistake, however often it is passed.
    known_fits: HashSet<String>,
}

impl<'a> Types<'a> {
    pub fn expect(&mut self, expectation: Expectation) -> ExpectationId {
        let known = self.known_expectations.entry(expectation);
        *known.or_insert_with_key(|new| self.expectations.push_and_get_key(new.clone()))
    }

    pub fn check(&mut self, check: TypeCheck<'a>) {
        let is_new = match check {
            TypeCheck::Fits { ty, data, .. } => {
                self.known_fits.insert(format!("{} {data:?}", text_of(ty)))
            }
            TypeCheck::Same { .. } => true,
        };
        self.checks.extend(is_new.then_some(check));
    }

    pub fn finish(self) -> (TiVec<ExpectationId, Expectation>, Vec<TypeCheck<'a>>) {
        (self.expectations, self.checks)
    }
}
