//! Works out how a pass through a segment is tied to a launch's buffers.

use std::collections::BTreeMap;

use gpu_graph_core::dag::Kind;
use gpu_graph_core::hazards::Access;
use index_vec::{IndexVec, index_vec};

use super::Lowered;
use crate::compile::{
    Label, LabelId, Routine, Segment, SegmentBuffer, SegmentId, Slot, Stage, Use, Work,
};
use crate::device::{Action, Cell};
use crate::record::built::{Filler, ShapeId, Ties, Variable, VariableId};

/// [`Ties`], before the segment's buffers have slots.
#[derive(Debug, Default)]
pub struct Draft {
    pub origins: IndexVec<SegmentBuffer, Origin>,
    pub seals: Vec<VariableId>,
    pub closes: Vec<VariableId>,
    clears: Vec<(SegmentBuffer, SegmentId)>,
    /// For each buffer that the pass changes, the one whose earlier contents it has, if any.
    contents: BTreeMap<SegmentBuffer, Option<SegmentBuffer>>,
}

#[derive(Debug)]
pub enum Origin {
    /// `is_written` if it is so whenever a pass begins.
    Named { variable: VariableId, is_written: bool },
    /// A token has no shape.
    Private { shape: Option<ShapeId>, about: Variable },
}

impl Draft {
    /// Notes what the stages do with each buffer, and adds the routines that clear some.
    pub(super) fn study(&mut self, segment: &Segment, all: &mut Lowered) {
        for stage in &segment.stages {
            for usage in &stage.uses {
                let about = match &mut self.origins[usage.buffer] {
                    Origin::Named { variable, .. } => &mut all.variables[*variable],
                    Origin::Private { about, .. } => about,
                };
                about.is_swapped |= stage.is_swap();
                about.is_constant |= stage.takes_as_constant(usage.buffer);
                about.meets_host |= matches!(stage.work, Work::Host(_) | Work::Gate(_));
            }
            self.follow_contents(stage, all);
        }
    }

    fn follow_contents(&mut self, stage: &Stage, all: &mut Lowered) {
        let earlier = |contents: &BTreeMap<_, _>, buffer| {
            contents.get(&buffer).copied().unwrap_or(Some(buffer))
        };
        if let Work::Command(Action::Swap(a, b)) = stage.work {
            let swapped = [(a, earlier(&self.contents, b)), (b, earlier(&self.contents, a))];
            return self.contents.extend(swapped);
        }
        for written in stage.uses.iter().filter(|usage| usage.access == Access::Write) {
            let adds_into = stage.use_of(written.buffer).is_some_and(|usage| usage.may_load);
            if let Some(original) = earlier(&self.contents, written.buffer).filter(|_| adds_into)
                && !matches!(self.origins[original], Origin::Named { is_written: true, .. })
            {
                self.clears.push((original, add_clear(stage.label, all)));
            }
            self.contents.insert(written.buffer, None);
        }
    }

    pub(super) fn finish(
        self,
        routine: &Routine,
        variables: &mut IndexVec<VariableId, Variable>,
    ) -> Ties {
        let Self { origins, seals, mut closes, clears, contents } = self;
        let mut slot_of = index_vec![Slot::new(0); origins.len()];
        let slots = routine.slots.iter_enumerated().map(|(slot, owners)| {
            let (mut shapes, mut all) = (Vec::new(), None::<Variable>);
            for &owner in owners {
                slot_of[owner] = slot;
                match origins[owner] {
                    Origin::Named { variable, .. } => return Filler::Named(variable),
                    Origin::Private { shape, about } => {
                        shapes.extend(shape.filter(|shape| !shapes.contains(shape)));
                        all.get_or_insert(about).include(about);
                    }
                }
            }
            Filler::Private(*closes.push_mut(variables.push(all.unwrap_or_default())), shapes)
        });
        let slots = slots.collect();
        let (mut written, mut moved) = (Vec::new(), Vec::new());
        for (buffer, earlier) in contents {
            match (&origins[buffer], earlier) {
                (Origin::Private { .. } | Origin::Named { is_written: true, .. }, _) => {}
                (_, None) => written.push(slot_of[buffer]),
                (_, Some(earlier)) => moved.push([slot_of[buffer], slot_of[earlier]]),
            }
        }
        let clears =
            clears.into_iter().map(|(buffer, routine)| (slot_of[buffer], routine)).collect();
        Ties { slots, clears, written, moved, seals, closes }
    }
}

/// Adds a segment that fills its one buffer, on behalf of a stage.
fn add_clear(stage: LabelId, all: &mut Lowered) -> SegmentId {
    let mut segment = Segment::default();
    let (buffer, helper) =
        (segment.add_buffer(""), Label::helper(&all.graph.labels[stage], Kind::Fill));
    segment.stages.push(Stage {
        label: all.graph.labels.push(helper),
        uses: [Use::overwrites(buffer)].into_iter().collect(),
        work: Work::Command(Action::Fill(buffer, Cell::FIRST)),
    });
    // The frame fills its slot itself.
    let origins = index_vec![Origin::Private { shape: None, about: Variable::default() }];
    all.drafts.push(Draft { origins, ..Draft::default() });
    all.graph.segments.push(segment)
}
