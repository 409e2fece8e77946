//! Builds fused kernels, and decides at each pass whether one may stand in for its stages.

mod choice;
mod fused;
mod programs;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use gpu_graph_core::fusion::{self, Grouping};
use gpu_graph_core::hazards::Access;

use super::order::Ordered;
use super::{KernelCall, Labels, LoweredSegment, SegmentBuffer, Stage, StageKind};
use crate::device::{Action, KernelArgument, KernelLaunch, LaunchVariant, RowLayout};
use crate::tune::Tuners;
pub use choice::{Choice, LEAST_WIDE_SIZE};
pub use fused::Fused;
use fused::{argument_of, call_of};

pub fn group<'a>(
    ordered: &'a Ordered,
    labels: &'a Labels,
) -> (Vec<fusion::FusionStep<'a>>, Grouping) {
    let Ordered { segment, plan, .. } = ordered;
    let steps = segment.stages.iter().zip(&plan.steps).map(|(stage, planned)| fusion::FusionStep {
        label: &labels[stage.label].name,
        node: stage.label.index(),
        predecessors: planned.predecessors().collect(),
        buffers: stage.uses.iter().map(|usage| usage.buffer.index()).collect(),
        work: match &stage.work {
            StageKind::Kernel(call) => fusion::Work::Kernel(describe(call, stage, segment)),
            // An upload over a buffer that earlier stages use is no mere input.
            StageKind::Command(Action::Upload(..)) if planned.predecessors().next().is_none() => {
                fusion::Work::Upload
            }
            StageKind::Command(Action::Fill(..)) if planned.predecessors().next().is_none() => {
                fusion::Work::Fill
            }
            _ => fusion::Work::Other,
        },
    });
    let steps: Vec<_> = steps.collect();
    let grouping = fusion::group(&steps, |buffer| segment.buffers[buffer].private.is_some());
    (steps, grouping)
}

fn describe<'a>(
    call: &'a KernelCall,
    stage: &Stage,
    segment: &'a LoweredSegment,
) -> fusion::Launch<'a> {
    let arguments = call.arguments.iter().map(|&argument| match argument {
        KernelArgument::Memory(buffer)
        | KernelArgument::Shared(buffer, _)
        | KernelArgument::View(buffer, _) => fusion::Operand::Buffer {
            id: buffer.index(),
            name: &segment.buffers[buffer].name,
            writes: stage.use_of(buffer).is_some_and(|usage| usage.access == Access::Write),
        },
        // Should two cells get one key, `Choice` finds that their values differ.
        KernelArgument::Value(cell) => {
            fusion::Operand::Value(BuildHasherDefault::<DefaultHasher>::default().hash_one(cell))
        }
        KernelArgument::Null | KernelArgument::Local(_) => fusion::Operand::Value(0),
    });
    let source = &call.kernel.source;
    fusion::Launch {
        is_restricted: call.kernel.is_restricted,
        program: Arc::as_ptr(source).addr(),
        settings: [&source.text.options, &source.prelude],
        body: call.kernel.body.as_ref().map_err(|&reason| reason),
        size: call.size_key,
        arguments: arguments.collect(),
    }
}

/// The groups of each segment. Those whose kernels do not build are left out.
pub fn build(tuners: &Tuners, segments: &[Ordered], labels: &Labels) -> Vec<Vec<Fused>> {
    let groups_of = |ordered: &Ordered| -> Vec<_> {
        let (steps, grouping) = group(ordered, labels);
        let original = |&member: &usize| call_of(&ordered.segment, member).kernel.clone();
        let groups = grouping.groups.into_iter().map(|group| Fused {
            source: group.kernel(&steps),
            originals: group.members.iter().map(original).collect(),
            in_registers: group.in_registers.into_iter().map(SegmentBuffer::new).collect(),
            members: group.members,
            kernels: Vec::new(),
        });
        groups.collect()
    };
    let mut all: Vec<_> = segments.iter().map(groups_of).collect();
    programs::build(tuners, all.iter_mut().flatten());
    all.iter_mut().for_each(|groups| groups.retain(|fused| !fused.kernels.is_empty()));
    all
}

impl Fused {
    /// The group as one command, with the cells that it adds to the row.
    pub fn launch(
        &self,
        segment: &LoweredSegment,
        row: &mut RowLayout,
    ) -> (KernelLaunch<SegmentBuffer>, Choice) {
        let choice = Choice::new(self, segment, row);
        let common = self.source.arguments.iter().map(|&origin| argument_of(segment, origin));
        let common = common.chain(choice.zero.map(KernelArgument::Value));
        let last_arguments = [None, choice.wide.map(|wide| KernelArgument::Value(wide.items))];
        let variants =
            self.kernels.iter().zip(last_arguments).map(|(kernel, last)| LaunchVariant {
                kernel: kernel.clone(),
                arguments: common.clone().chain(last).collect(),
            });
        let fused_stages = self.members.len() as u32;
        (KernelLaunch { variants: variants.collect(), size: choice.size, fused_stages }, choice)
    }
}
