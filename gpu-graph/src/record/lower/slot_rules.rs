//! Works out what a pass through a segment puts in its slots, and what becomes of those buffers.

use std::collections::BTreeMap;

use gpu_graph_core::hazards::Access;
use index_vec::{IndexVec, index_vec};

use crate::compile::{Routine, SegmentBuffer, SegmentId, Slot, Stage, StageKind};
use crate::device::{Action, Cell, Word};
use crate::record::built::{ShapeId, SlotRules, SlotSource, Variable, VariableId};

/// [`SlotRules`], before the segment's buffers have slots.
#[derive(Debug, Default)]
pub struct DraftSlotRules {
    scopes: IndexVec<SegmentBuffer, BufferScope>,
    seals: Vec<VariableId>,
    closes: Vec<VariableId>,
    clears: Vec<(SegmentBuffer, SegmentId)>,
    fetched: Vec<(SegmentBuffer, Cell<Word>)>,
    /// For each buffer that the pass changes, the one whose earlier contents it has, if any.
    contents: BTreeMap<SegmentBuffer, Option<SegmentBuffer>>,
}

#[derive(Debug)]
pub enum BufferScope {
    /// `is_written` if it is so whenever a pass begins.
    Named { variable: VariableId, is_written: bool },
    /// A token has no shape.
    Private { shape: Option<ShapeId>, about: Variable },
}

impl DraftSlotRules {
    /// For the segment's next buffer.
    pub fn add_buffer(&mut self, scope: BufferScope) {
        self.scopes.push(scope);
    }

    /// After a pass, nothing writes the `seals`, and nothing uses the `closes`.
    pub fn set_ends(&mut self, seals: Vec<VariableId>, closes: Vec<VariableId>) {
        (self.seals, self.closes) = (seals, closes);
    }

    /// Notes what the stage does with each of its buffers.
    pub fn note_uses(&mut self, stage: &Stage, variables: &mut IndexVec<VariableId, Variable>) {
        for usage in &stage.uses {
            let about = match &mut self.scopes[usage.buffer] {
                BufferScope::Named { variable, .. } => &mut variables[*variable],
                BufferScope::Private { about, .. } => about,
            };
            about.is_swapped |= stage.is_swap();
            about.is_constant |= stage.takes_as_constant(usage.buffer);
            about.meets_host |= matches!(stage.work, StageKind::Host(_) | StageKind::Gate(_));
        }
    }

    /// Stages must come in their order. `add_clear` adds a routine that clears one buffer.
    pub fn follow_contents(&mut self, stage: &Stage, mut add_clear: impl FnMut() -> SegmentId) {
        let earlier = |contents: &BTreeMap<_, _>, buffer| {
            contents.get(&buffer).copied().unwrap_or(Some(buffer))
        };
        if let StageKind::Command(Action::Swap(a, b)) = stage.work {
            let swapped = [(a, earlier(&self.contents, b)), (b, earlier(&self.contents, a))];
            return self.contents.extend(swapped);
        }
        if let StageKind::Host(host) = &stage.work {
            let parts = host.parts.iter();
            let fetched =
                parts.filter_map(|it| earlier(&self.contents, it.buffer).zip(it.is_unwritten));
            self.fetched.extend(fetched);
        }
        for written in stage.uses.iter().filter(|usage| usage.access == Access::Write) {
            let adds_into = stage.use_of(written.buffer).is_some_and(|usage| usage.may_load);
            if let Some(original) = earlier(&self.contents, written.buffer).filter(|_| adds_into)
                && !matches!(self.scopes[original], BufferScope::Named { is_written: true, .. })
            {
                self.clears.push((original, add_clear()));
            }
            self.contents.insert(written.buffer, None);
        }
    }

    pub fn finish(
        self,
        routine: &Routine,
        variables: &mut IndexVec<VariableId, Variable>,
    ) -> SlotRules {
        let Self { scopes, seals, mut closes, clears, fetched, contents } = self;
        let mut slot_of = index_vec![Slot::new(0); scopes.len()];
        let slots = routine.slots.iter_enumerated().map(|(slot, owners)| {
            let (mut shapes, mut all) = (Vec::new(), None::<Variable>);
            for &owner in owners {
                slot_of[owner] = slot;
                match scopes[owner] {
                    BufferScope::Named { variable, .. } => return SlotSource::Named(variable),
                    BufferScope::Private { shape, about } => {
                        shapes.extend(shape.filter(|shape| !shapes.contains(shape)));
                        all.get_or_insert(about).include(about);
                    }
                }
            }
            SlotSource::Private(*closes.push_mut(variables.push(all.unwrap_or_default())), shapes)
        });
        let slots = slots.collect();
        let (mut written, mut moved) = (Vec::new(), Vec::new());
        for (buffer, earlier) in contents {
            match (&scopes[buffer], earlier) {
                (BufferScope::Private { .. } | BufferScope::Named { is_written: true, .. }, _) => {}
                (_, None) => written.push(slot_of[buffer]),
                (_, Some(earlier)) => moved.push([slot_of[buffer], slot_of[earlier]]),
            }
        }
        let clears =
            clears.into_iter().map(|(buffer, routine)| (slot_of[buffer], routine)).collect();
        let fetched = fetched.into_iter().map(|(buffer, cell)| (slot_of[buffer], cell)).collect();
        SlotRules { slots, clears, fetched, written, moved, seals, closes }
    }
}
