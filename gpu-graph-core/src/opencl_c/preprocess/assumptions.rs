//! The conditions that only a device can settle, as one configuration settles them.

use std::collections::HashMap;

#[derive(Default)]
pub(in super::super) struct Assumptions {
    /// In the order in which they were met.
    conditions: Vec<String>,
    truths: HashMap<String, bool>,
}

impl Assumptions {
    pub fn len(&self) -> usize {
        self.conditions.len()
    }

    pub fn truth(&self, condition: &str) -> Option<bool> {
        self.truths.get(condition).copied()
    }

    /// A condition is false when it is first met.
    pub fn settle(&mut self, condition: String) -> bool {
        *self.truths.entry(condition).or_insert_with_key(|condition| {
            self.conditions.push(condition.clone());
            false
        })
    }

    /// The same up to the condition at `place`, which is true instead, and nothing after it.
    pub fn flipped_at(&self, place: usize) -> Self {
        let conditions = self.conditions[..=place].to_vec();
        let truths = conditions
            .iter()
            .enumerate()
            .map(|(at, condition)| (condition.clone(), at == place || self.truths[condition]));
        Self { truths: truths.collect(), conditions }
    }

    /// All of them as one condition for `#if`.
    pub fn spell(&self) -> String {
        let terms = self.conditions.iter().map(|condition| {
            format!(" && {}({condition})", if self.truths[condition] { "" } else { "!" })
        });
        format!("(1{})", terms.collect::<String>())
    }
}
