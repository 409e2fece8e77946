//! Knows a submission that is just like the last of its list, and the graphs that ran that.
//!
//! Its launches then need not be looked up, tuned, recorded and compared one by one.

use std::collections::HashMap;

use super::graphs::{GraphVersion, MOST_GRAPHS, RecordingKey};
use crate::Stats;
use crate::device::operation::Table;
use crate::device::{Position, Rows, Word};

/// After so many in a row, one goes the long way, so that tuning notices a kernel that has grown.
pub const MOST_SHORTCUTS: u32 = 15;

/// A graph, and the first command that it ran.
pub type Launched = (GraphVersion, Position);

/// All that decides what a list's launches are given.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Inputs(Vec<Word>);

impl Inputs {
    #[inline]
    pub fn set(&mut self, rows: Rows, memory: &Table) {
        self.0.clear();
        // A row may have no words.
        self.0.push(rows.len() as Word);
        self.0.extend(memory.iter().map(|memory| memory.map_or(0, |it| it.handle as Word)));
        (0..rows.len()).for_each(|row| self.0.extend(rows.get(row)));
    }
}

/// What a submission has added to the [`Stats`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts([u64; 4]);

impl Counts {
    pub fn of(stats: &Stats) -> Self {
        Self([stats.commands, stats.kernels, stats.fused_stages, stats.events])
    }

    pub fn since(self, before: Self) -> Self {
        Self(std::array::from_fn(|place| self.0[place] - before.0[place]))
    }

    pub fn add_to(self, Stats { commands, kernels, fused_stages, events, .. }: &mut Stats) {
        let sums = [commands, kernels, fused_stages, events];
        sums.into_iter().zip(self.0).for_each(|(sum, count)| *sum += count);
    }
}

#[derive(Debug, Default)]
pub struct Repeat {
    inputs: Inputs,
    pub graphs: Vec<Launched>,
    pub counts: Counts,
    shortcuts_left: u32,
}

#[derive(Debug, Default)]
pub struct Repeats(HashMap<RecordingKey, Repeat>);

impl Repeats {
    #[inline]
    pub fn find(&mut self, source: RecordingKey, inputs: &Inputs) -> Option<&Repeat> {
        let last = self.0.get_mut(&source).filter(|last| last.inputs == *inputs)?;
        last.shortcuts_left = last.shortcuts_left.checked_sub(1)?;
        Some(last)
    }

    /// For a submission that was nothing but these graphs. `inputs` is left with other contents.
    pub fn note(
        &mut self,
        source: RecordingKey,
        inputs: &mut Inputs,
        graphs: &[Launched],
        counts: Counts,
    ) {
        if self.0.len() >= MOST_GRAPHS {
            self.0.clear();
        }
        let last = self.0.entry(source).or_default();
        std::mem::swap(&mut last.inputs, inputs);
        graphs.clone_into(&mut last.graphs);
        (last.counts, last.shortcuts_left) = (counts, MOST_SHORTCUTS);
    }
}
