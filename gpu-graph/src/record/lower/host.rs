//! Lowers stages of Rust code.

use super::aliases::Aliases;
use super::draft::SegmentDraft;
use crate::compile::{HostPart, HostStage, SegmentBuffer, Stage, StageKind, Use};
use crate::record::bind::{Bind, BufferNumber};
use crate::record::{Bounds, Expression, Node};

const WHOLE: Bounds = [None; 2];

/// Returns the stage after any that prepare for it.
///
/// A new buffer starts as zeros. If the stage has all of it, that is left to the host, which
/// then need not wait for the device. Otherwise it is cleared as for a kernel that adds into it.
pub fn lower(
    draft: &mut SegmentDraft,
    aliases: &Aliases,
    node: &Node,
    mut stage: Stage,
    ranges: &[Bounds],
    code: Expression,
) -> Vec<Stage> {
    let (mut parts, mut written) = (Vec::new(), Vec::new());
    for (place, &bounds) in ranges.iter().enumerate() {
        let ((buffer, writes), part) = (node.uses[place], part(draft, node, &stage, place, bounds));
        // What another name has written in this pass is not known to this one.
        let has_one_name = !aliases.may_have_another_name(buffer);
        let is_unwritten = has_one_name.then(|| draft.row().cell());
        stage.uses[place].may_load |= bounds != WHOLE || !has_one_name;
        written.extend(writes.then_some((BufferNumber::new(buffer), part.range)));
        parts.push(HostPart { is_unwritten, ..part });
    }
    for (later, &ours) in written.iter().enumerate() {
        for &theirs in &written[..later] {
            if aliases.may_be_same(ours.0.index(), theirs.0.index()) {
                draft.bind(Bind::Separate([theirs, ours]), Some(stage.label));
            }
        }
    }
    let code = draft.bind_extra(Bind::Code(code), stage.label);
    stage.work = StageKind::Host(HostStage { code, parts, is_raw: false });
    let mut stages = draft.clear_what_it_adds_into(node, &stage);
    stages.push(stage);
    stages
}

pub fn lower_raw(
    draft: &mut SegmentDraft,
    node: &Node,
    stage: Stage,
    buffers: usize,
    code: Expression,
) -> Stage {
    let parts = (0..buffers).map(|place| part(draft, node, &stage, place, WHOLE)).collect();
    let code = draft.bind_extra(Bind::Code(code), stage.label);
    Stage { work: StageKind::Host(HostStage { code, parts, is_raw: true }), ..stage }
}

fn part(
    draft: &mut SegmentDraft,
    node: &Node,
    stage: &Stage,
    place: usize,
    bounds: Bounds,
) -> HostPart<SegmentBuffer> {
    let (Use { buffer, access, .. }, range) = (stage.uses[place], draft.row().cell());
    draft.bind(Bind::Range(node.uses[place].0.into(), bounds, range), Some(stage.label));
    HostPart { buffer, access, range, is_unwritten: None }
}
