//! Decides, from the numbers of a pass, whether a fused kernel is right, and which one to launch.

use std::collections::BTreeMap;

use gpu_graph_core::fusion::{ITEMS_PER_WIDE_ITEM, Numbers, Origin, Ownership};

use super::fused::{Fused, argument_of, call_of};
use crate::compile::LoweredSegment;
use crate::device::{Bytes, Cell, KernelArgument, RowLayout, Word, WorkSize};

/// The variant of a fused launch whose stages must run apart in this pass.
const APART: usize = usize::MAX;
/// Below this, a large GPU would run short of work-items if each took several items.
pub const LEAST_WIDE_SIZE: usize = 1 << 22;
/// Leaves a driver that chooses the group size a good choice.
const ROUND_SIZE: usize = 256;

/// What must hold in a pass for a fused launch to be right.
#[derive(Debug)]
pub struct Choice {
    pub(super) size: Cell<WorkSize>,
    /// The argument that keeps the members' arithmetic apart.
    pub(super) zero: Option<Bytes>,
    pub(super) wide: Option<MultiItem>,
    /// They must be equal, except that some may have no local size.
    member_sizes: Vec<Cell<WorkSize>>,
    /// Values that the kernel takes once, and that must therefore be equal.
    merged: Vec<[Bytes; 2]>,
    max_group_size: usize,
    ownership: Ownership,
    /// What that may ask for: the members' values, and the graph's constants.
    arguments: BTreeMap<Origin, Bytes>,
    constants: BTreeMap<String, u64>,
}

/// The kernel with several items to each work-item.
#[derive(Clone, Copy, Debug)]
pub(super) struct MultiItem {
    max_group_size: usize,
    /// Its argument for the members' size.
    pub items: Bytes,
}

impl Choice {
    pub(super) fn new(fused: &Fused, segment: &LoweredSegment, row: &mut RowLayout) -> Self {
        let Fused { members, source, originals, kernels, .. } = fused;
        let value = |origin| match argument_of(segment, origin) {
            KernelArgument::Value(cell) => Some(cell),
            _ => None,
        };
        let merged = source.merged.iter().filter_map(|&[a, b]| Some([value(a)?, value(b)?]));
        let mut member_sizes = Vec::new();
        for size in members.iter().map(|&member| call_of(segment, member).size) {
            member_sizes.extend((!member_sizes.contains(&size)).then_some(size));
        }
        let origins = source.ownership.steps().flat_map(|step| {
            (0..call_of(segment, step).arguments.len())
                .map(move |argument| Origin { step, argument })
        });
        let mut word = || row.bytes(size_of::<u32>());
        Self {
            zero: source.takes_zero.then(&mut word),
            wide: kernels
                .get(1)
                .map(|k| MultiItem { max_group_size: k.max_group_size, items: word() }),
            size: row.cell(),
            member_sizes,
            merged: merged.filter(|[a, b]| a != b).collect(),
            max_group_size: kernels[0].max_group_size,
            ownership: source.ownership.clone(),
            arguments: origins.filter_map(|origin| Some((origin, value(origin)?))).collect(),
            constants: whole_constants(&originals[0].source.prelude),
        }
    }

    /// Fills in the launch's own cells, once the members have theirs, and says whether it may go.
    #[inline]
    pub fn make(&self, row: &mut [Word]) -> bool {
        let size = self.size_for(row).unwrap_or(WorkSize { variant: APART, ..WorkSize::default() });
        self.size.set(row, size);
        self.zero.iter().for_each(|zero| zero.set_word(row, 0));
        size.variant != APART
    }

    /// Whether the choice that was made for this row lets a launch of that size go.
    #[inline]
    pub fn allows(size: Cell<WorkSize>, row: &[Word]) -> bool {
        size.get(row).variant != APART
    }

    fn size_for(&self, row: &mut [Word]) -> Option<WorkSize> {
        let size = self.common_size(row)?;
        if size.is_empty() {
            return Some(size);
        }
        // Past this, a kernel's `int` would not hold its global id.
        let is_right = size.starts_at_zero()
            && size.global.iter().all(|&extent| i32::try_from(extent).is_ok())
            && self.merged.iter().all(|[a, b]| a.get(row) == b.get(row))
            && self.ownership.holds(&FusedPass { choice: self, size: &size, row });
        let group = size.group().map(|local| local.iter().product::<usize>());
        let fits = |limit| is_right && group.is_none_or(|group| group <= limit);
        match self.wide {
            Some(wide) if size.global[0] >= LEAST_WIDE_SIZE && fits(wide.max_group_size) => {
                wide.items.get_mut(row).copy_from_slice(&(size.global[0] as u32).to_ne_bytes());
                let fewer = size.global[0].div_ceil(ITEMS_PER_WIDE_ITEM);
                let global = [fewer.next_multiple_of(group.unwrap_or(ROUND_SIZE)), 1, 1];
                Some(WorkSize { global, variant: 1, ..size })
            }
            _ => fits(self.max_group_size).then_some(size),
        }
    }

    /// Every member that depends on its work-group has a local size, and so gets that.
    fn common_size(&self, row: &[Word]) -> Option<WorkSize> {
        let (first, others) = self.member_sizes.split_first()?;
        others.iter().map(|cell| cell.get(row)).try_fold(*first.get(row), |size, other| {
            let is_same = (size.global, size.dimensions) == (other.global, other.dimensions)
                && other.starts_at_zero();
            let local = match (size.group(), other.group()) {
                (Some(ours), Some(theirs)) if ours != theirs => return None,
                (ours, theirs) => ours.or(theirs).copied().unwrap_or_default(),
            };
            is_same.then_some(WorkSize { local, ..size })
        })
    }
}

/// Those of a program's constants that are integers, and not negative.
fn whole_constants(prelude: &str) -> BTreeMap<String, u64> {
    let constants = prelude.lines().filter_map(|line| {
        let (name, value) = line.strip_prefix("#define ")?.split_once(' ')?;
        Some((name.into(), value.trim_end_matches(['U', 'L']).parse().ok()?))
    });
    constants.collect()
}

struct FusedPass<'a> {
    choice: &'a Choice,
    size: &'a WorkSize,
    row: &'a [Word],
}

impl Numbers for FusedPass<'_> {
    fn global_size(&self) -> [usize; 3] {
        self.size.global
    }

    fn local_size(&self) -> Option<[usize; 3]> {
        self.size.group().copied()
    }

    fn argument(&self, origin: Origin) -> Option<u64> {
        let bytes = self.choice.arguments.get(&origin)?.get(self.row);
        let narrow = bytes.try_into().map(|bytes| u32::from_ne_bytes(bytes).into());
        narrow.or_else(|_| bytes.try_into().map(u64::from_ne_bytes)).ok()
    }

    fn constant(&self, name: &str) -> Option<u64> {
        self.choice.constants.get(name).copied()
    }
}
