//! Builds fused kernels, and decides at each pass whether one may stand in for its stages.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use gpu_graph_core::fusion::{self, FusedKernel, Grouping, ITEMS_PER_WIDE_ITEM, Origin};
use gpu_graph_core::hazards::Access;

use super::order::Ordered;
use super::{KernelCall, Labels, Segment, SegmentBuffer, Source, Stage, Work};
use crate::Result;
use crate::device::{
    self, Action, Argument, Bytes, Call, Cell, Device, Launch, RowLayout, Word, WorkSize,
};

/// The variant of a fused launch whose stages must run apart in this pass.
const APART: usize = usize::MAX;
/// Below this, a large GPU would run short of work-items if each took several items.
const LEAST_WIDE_SIZE: usize = 1 << 22;
/// Leaves a driver that chooses the group size a good choice.
const ROUND_SIZE: usize = 256;

/// Stages of one segment, and the kernels that do their work.
#[derive(Debug)]
pub struct Fused {
    /// Their places in the segment, in order.
    pub members: Vec<usize>,
    /// Scratch that needs no memory unless they run apart.
    pub in_registers: Vec<SegmentBuffer>,
    source: FusedKernel,
    /// The plain one, and perhaps a wide one, with several items to each work-item.
    kernels: Vec<Arc<device::Kernel>>,
}

/// What must hold in a pass for a fused launch to be right.
#[derive(Debug)]
pub struct Choice {
    size: Cell<WorkSize>,
    /// They must be equal.
    member_sizes: Vec<Cell<WorkSize>>,
    /// Values that the kernel takes once, and that must therefore be equal.
    merged: Vec<[Bytes; 2]>,
    max_group_size: usize,
    /// The same for the wide kernel, and its argument for the members' size.
    wide: Option<(usize, Bytes)>,
}

pub fn group<'a>(ordered: &'a Ordered, labels: &'a Labels) -> (Vec<fusion::Step<'a>>, Grouping) {
    let Ordered { segment, plan, .. } = ordered;
    let steps = segment.stages.iter().zip(&plan.steps).map(|(stage, planned)| fusion::Step {
        label: &labels[stage.label].name,
        node: stage.label.index(),
        predecessors: planned.predecessors().collect(),
        buffers: stage.uses.iter().map(|usage| usage.buffer.index()).collect(),
        work: match &stage.work {
            Work::Kernel(call) => fusion::Work::Kernel(describe(call, stage, segment)),
            // An upload over a buffer that earlier stages use is no mere input.
            Work::Command(Action::Upload(..)) if planned.predecessors().next().is_none() => {
                fusion::Work::Upload
            }
            _ => fusion::Work::Other,
        },
    });
    let steps: Vec<_> = steps.collect();
    let grouping = fusion::group(&steps, |buffer| segment.buffers[buffer].private.is_some());
    (steps, grouping)
}

fn describe<'a>(call: &KernelCall, stage: &Stage, segment: &'a Segment) -> fusion::Launch<'a> {
    let arguments = call.arguments.iter().map(|&argument| match argument {
        Argument::Memory(buffer) | Argument::Shared(buffer, _) => fusion::Operand::Buffer {
            id: buffer.index(),
            name: &segment.buffers[buffer].name,
            writes: stage.use_of(buffer).is_some_and(|usage| usage.access == Access::Write),
        },
        // Should two cells get one key, `Choice` finds that their values differ.
        Argument::Value(cell) => {
            fusion::Operand::Value(BuildHasherDefault::<DefaultHasher>::default().hash_one(cell))
        }
        Argument::Null | Argument::Local(_) => fusion::Operand::Value(0),
    });
    fusion::Launch {
        program: Arc::as_ptr(&call.kernel.source).addr(),
        body: call.kernel.body,
        range: call.size_key.map(|key| key.to_string()),
        arguments: arguments.collect(),
    }
}

/// The groups of each segment. Those whose kernels do not build are left out.
pub fn build(device: &dyn Device, segments: &[Ordered], labels: &Labels) -> Vec<Vec<Fused>> {
    let groups_of = |ordered| -> Vec<_> {
        let (steps, grouping) = group(ordered, labels);
        let groups = grouping.groups.into_iter().map(|group| Fused {
            source: group.kernel(&steps),
            in_registers: group.in_registers.into_iter().map(SegmentBuffer::new).collect(),
            members: group.members,
            kernels: Vec::new(),
        });
        groups.collect()
    };
    let mut all: Vec<_> = segments.iter().map(groups_of).collect();
    let mut by_source = HashMap::<&Source, Vec<&mut Fused>>::new();
    for (Ordered { segment, .. }, groups) in segments.iter().zip(&mut all) {
        for fused in groups {
            let source = &call_of(segment, fused.members[0]).kernel.source;
            by_source.entry(source).or_default().push(fused);
        }
    }
    for (source, groups) in by_source {
        if let Err(error) = build_in(device, source, groups) {
            tracing::warn!(%error, "fused kernels did not build, so their stages run apart");
        }
    }
    all.iter_mut().for_each(|groups| groups.retain(|fused| !fused.kernels.is_empty()));
    all
}

/// One build serves all the groups of a program.
fn build_in(device: &dyn Device, source: &Source, groups: Vec<&mut Fused>) -> Result<()> {
    // A long chain is often the same group over and over.
    let (mut names, mut appendix) = (HashMap::new(), String::new());
    let name_of = |fused: &&mut Fused| {
        let next = format!("gpu_graph_fused_{}", names.len());
        let name = names.entry(fused.source.named("")).or_insert_with(|| {
            appendix += &fused.source.named(&next);
            next
        });
        name.clone()
    };
    let names: Vec<_> = groups.iter().map(name_of).collect();
    let program = source.build(device, &appendix)?;
    for (fused, name) in groups.into_iter().zip(names) {
        let Some(plain) = device.kernel(&program, &name)? else { continue };
        let wide = fused.source.has_wide.then(|| device.kernel(&program, &format!("{name}_wide")));
        let kernels = [plain].into_iter().chain(wide.transpose()?.flatten());
        fused.kernels = kernels.map(Arc::new).collect();
    }
    Ok(())
}

fn call_of(segment: &Segment, place: usize) -> &KernelCall {
    match &segment.stages[place].work {
        Work::Kernel(call) => call,
        _ => unreachable!("only kernel stages are fused"),
    }
}

impl Fused {
    /// The group as one command, with the cells that it adds to the row.
    pub fn launch(
        &self,
        segment: &Segment,
        row: &mut RowLayout,
    ) -> (Launch<SegmentBuffer>, Choice) {
        let argument = |origin: Origin| call_of(segment, origin.step).arguments[origin.argument];
        let wide =
            self.kernels.get(1).map(|wide| (wide.max_group_size, row.bytes(size_of::<u32>())));
        let last_arguments = [None, wide.map(|(_, items)| Argument::Value(items))];
        let variants = self.kernels.iter().zip(last_arguments).map(|(kernel, last)| Call {
            kernel: kernel.clone(),
            arguments: self.source.arguments.iter().copied().map(argument).chain(last).collect(),
        });
        let merged = self.source.merged.iter().filter_map(|pair| match pair.map(argument) {
            [Argument::Value(a), Argument::Value(b)] if a != b => Some([a, b]),
            _ => None,
        });
        let mut member_sizes = Vec::new();
        for size in self.members.iter().map(|&member| call_of(segment, member).size) {
            member_sizes.extend((!member_sizes.contains(&size)).then_some(size));
        }
        let (size, max_group_size) = (row.cell(), self.kernels[0].max_group_size);
        let fused_stages = self.members.len() as u32;
        let choice = Choice { size, member_sizes, merged: merged.collect(), max_group_size, wide };
        (Launch { variants: variants.collect(), size, fused_stages }, choice)
    }
}

impl Choice {
    /// Fills in the launch's own cells, once the members have theirs, and says whether it may go.
    #[inline]
    pub fn make(&self, row: &mut [Word]) -> bool {
        let size = self.size_for(row).unwrap_or(WorkSize { variant: APART, ..WorkSize::default() });
        self.size.set(row, size);
        size.variant != APART
    }

    /// Whether the choice that was made for this row lets a launch of that size go.
    #[inline]
    pub fn allows(size: Cell<WorkSize>, row: &[Word]) -> bool {
        size.get(row).variant != APART
    }

    fn size_for(&self, row: &mut [Word]) -> Option<WorkSize> {
        let (first, others) = self.member_sizes.split_first()?;
        let size = *first.get(row);
        let is_uniform = others.iter().all(|other| *other.get(row) == size)
            && self.merged.iter().all(|[a, b]| a.get(row) == b.get(row));
        // Past this, a kernel's `int` index would not be its global id.
        let items = i32::try_from(size.global[0]).ok().filter(|_| is_uniform)?;
        let group = size.group().map(|local| local[0]);
        let fits = |limit| group.is_none_or(|group| group <= limit);
        match self.wide {
            Some((limit, argument)) if size.global[0] >= LEAST_WIDE_SIZE && fits(limit) => {
                argument.get_mut(row).copy_from_slice(&items.to_ne_bytes());
                let fewer = size.global[0].div_ceil(ITEMS_PER_WIDE_ITEM);
                let global = [fewer.next_multiple_of(group.unwrap_or(ROUND_SIZE)), 1, 1];
                Some(WorkSize { global, variant: 1, ..size })
            }
            _ => fits(self.max_group_size).then_some(size),
        }
    }
}
