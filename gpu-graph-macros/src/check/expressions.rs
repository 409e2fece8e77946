//! The Rust expressions that stages need, with equal ones shared.

use std::collections::HashMap;
use std::mem;
use std::ops::Range;

use quote::ToTokens;
use typed_index_collections::TiVec;

use crate::model::{Expression, ExpressionId, Meaning};
use crate::tokens::{identity, is_pure, text_of};

#[derive(Default)]
pub struct Expressions<'a> {
    all: TiVec<ExpressionId, Expression<'a>>,
    /// The first that no item evaluates yet.
    first_pending: ExpressionId,
    /// No Rust statement comes between the pending ones, so equal ones are evaluated once.
    shared: HashMap<String, ExpressionId>,
    /// It grows whenever a variable may have changed.
    epoch: usize,
}

impl<'a> Expressions<'a> {
    pub fn add(&mut self, source: impl ToTokens, meaning: Meaning<'a>) -> ExpressionId {
        let key = sharing_key(&meaning);
        if key.is_none()
            && !matches!(
                meaning,
                Meaning::Code(_) | Meaning::Zero(_) | Meaning::Pick { is_pure: true, .. }
            )
        {
            // It may change a variable that an earlier expression reads.
            self.note_effect();
        }
        let next = self.all.next_key();
        let id = key.map_or(next, |key| *self.shared.entry(key).or_insert(next));
        if id == next {
            self.all.push(Expression { text: text_of(source), meaning });
        }
        id
    }

    pub fn epoch(&self) -> usize {
        self.epoch
    }

    pub fn note_effect(&mut self) {
        self.shared.clear();
        self.epoch += 1;
    }

    /// Those that were added since the last call.
    pub fn take_pending(&mut self) -> Range<ExpressionId> {
        self.note_effect();
        let end = self.all.next_key();
        mem::replace(&mut self.first_pending, end)..end
    }

    pub fn finish(self) -> TiVec<ExpressionId, Expression<'a>> {
        debug_assert_eq!(self.first_pending, self.all.next_key(), "an item evaluates each");
        self.all
    }
}

/// Equal only for expressions that have the same value in the same form.
fn sharing_key(meaning: &Meaning) -> Option<String> {
    let (expr, form) = match *meaning {
        Meaning::Integer(expr) => (expr, "integer".into()),
        Meaning::Expected(expr, expectation) => (expr, format!("{expectation:?}")),
        Meaning::Typed(expr, ref ty) => (expr, ty.to_string()),
        Meaning::Literal(expr) | Meaning::Unknown(expr) => (expr, "unknown".into()),
        _ => return None,
    };
    is_pure(expr).then(|| format!("{form} {}", identity(expr)))
}
