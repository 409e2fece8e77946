//! Classes of sizes, and the work-group shapes that suit them.

use super::subject::Subject;
use crate::device::{DeviceKind, WorkSize};

pub type GroupShape = [usize; 3];

/// By the number of dimensions. Narrow ones suit a kernel that walks along a row of its own, and
/// small ones spread few, long work-items over the whole device.
const ON_A_GPU: [&[GroupShape]; 3] = [
    &[[256, 1, 1], [128, 1, 1], [64, 1, 1], [32, 1, 1], [16, 1, 1], [8, 1, 1], [512, 1, 1]],
    &[
        [64, 4, 1],
        [32, 8, 1],
        [32, 4, 1],
        [128, 1, 1],
        [256, 1, 1],
        [16, 16, 1],
        [8, 32, 1],
        [4, 32, 1],
        [32, 32, 1],
    ],
    &[
        [32, 4, 2],
        [64, 4, 1],
        [32, 4, 1],
        [128, 1, 1],
        [32, 2, 4],
        [16, 4, 4],
        [8, 8, 4],
        [4, 8, 8],
    ],
];
/// Few, since each costs a build in some drivers.
const ON_A_CPU: [&[GroupShape]; 3] = [
    &[[1024, 1, 1], [64, 1, 1], [8, 1, 1]],
    &[[512, 1, 1], [64, 16, 1], [16, 32, 1]],
    &[[512, 2, 1], [64, 8, 2], [16, 8, 8]],
];

/// Launches whose sizes are within a factor of two are tuned together. So a loop whose range
/// shrinks from pass to pass settles too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SizeClass {
    pub dimensions: u8,
    /// The exponent of each global size, rounded up.
    pub exponents: [u8; 3],
    /// What the stage asks for; zeros if nothing.
    pub local: [u16; 3],
}

impl SizeClass {
    #[inline]
    pub fn of(size: &WorkSize) -> Self {
        let exponents = size.global.map(|items| (usize::BITS - (items - 1).leading_zeros()) as u8);
        let local = size.local.map(|items| items.try_into().unwrap_or(u16::MAX));
        Self { dimensions: size.dimensions as u8, exponents, local }
    }

    /// The largest global size.
    pub fn bounds(self) -> [usize; 3] {
        self.exponents.map(|exponent| 1usize.checked_shl(exponent.into()).unwrap_or(usize::MAX))
    }

    pub fn most_items(self) -> usize {
        self.bounds().into_iter().fold(1, usize::saturating_mul)
    }

    pub fn own_group(self) -> Option<GroupShape> {
        (self.local[0] != 0).then(|| self.local.map(usize::from))
    }

    /// For the first launch. It follows from the class alone, since a kernel may have to keep it.
    pub fn first_group(self, subject: &Subject) -> GroupShape {
        let (device, has_loops) = (subject.device(), subject.kernel.outline.conduct.has_loops);
        if let Some(own) =
            self.own_group().filter(|&own| fits(own, subject.first.max_group_size, subject))
        {
            return own;
        }
        let mut items = if device.info().kind == DeviceKind::Cpu { 1024 } else { 256 };
        if has_loops {
            // Long work-items are worth spreading over all cores.
            let share = self.most_items() / (4 * device.info().compute_units.max(1) as usize);
            let least = if device.info().kind == DeviceKind::Cpu { 1 } else { 32 };
            items = [1024, 256, 64, 32, 8, 1]
                .into_iter()
                .find(|&n| n <= share.clamp(least, items))
                .unwrap_or(1);
        }
        let mut left = 1 << items.min(subject.largest_group()).max(1).ilog2();
        let (bounds, extents) = (self.bounds(), &device.limits().group_extent);
        [0, 1, 2].map(|axis| {
            // Padding adds at most an eighth, or fills one warp.
            let widest = (bounds[axis] / 16).max(bounds[axis].min(if axis == 0 { 32 } else { 1 }));
            let is_last =
                axis + 1 >= usize::from(self.dimensions) || self.most_items() == bounds[0];
            let wanted = if axis == 0 && !is_last && left <= 256 { left.min(64) } else { left };
            let extent = 1
                << extents.get(axis).map_or(1, |&most| wanted.min(widest).min(most)).max(1).ilog2();
            left /= extent;
            extent
        })
    }

    /// Those worth a try, after `first`.
    pub fn groups(self, first: GroupShape, subject: &Subject) -> Vec<GroupShape> {
        let device = subject.device();
        let table = if device.info().kind == DeviceKind::Cpu { ON_A_CPU } else { ON_A_GPU };
        let (bounds, mut groups) = (self.bounds(), vec![first]);
        // Tiny groups only help where there are few items, and with many a trial would be slow.
        let has_few_items = self.most_items() <= 512 * device.info().compute_units as usize;
        let is_worth_a_try = |group: GroupShape| {
            fits(group, subject.largest_group(), subject)
                && (has_few_items || group.iter().product::<usize>() >= 32)
        };
        for shape in table[usize::from(self.dimensions.clamp(1, 3)) - 1] {
            let group = [0, 1, 2].map(|axis| shape[axis].min(bounds[axis]));
            groups.extend((is_worth_a_try(group) && !groups.contains(&group)).then_some(group));
        }
        groups
    }
}

pub fn fits(group: GroupShape, most_items: usize, subject: &Subject) -> bool {
    let items = group.into_iter().fold(1, usize::saturating_mul);
    let extents = subject.device().limits().group_extent.iter().chain(&[1; 3]);
    (1..=most_items).contains(&items) && group.iter().zip(extents).all(|(n, most)| n <= most)
}

/// The launch that covers `size` with these groups, where a work-item does `items` along the last
/// dimension. `None` if the device could not count that far.
#[inline]
pub fn cover(size: &WorkSize, group: GroupShape, items: usize, most: u64) -> Option<WorkSize> {
    let mut global = size.global;
    if items > 1 {
        global[size.dimensions - 1] = global[size.dimensions - 1].div_ceil(items);
    }
    let mut all = items as u64;
    for (global, local) in global.iter_mut().zip(group) {
        *global = match local.is_power_of_two() {
            true => global.checked_add(local - 1)? & !(local - 1),
            false => global.checked_next_multiple_of(local)?,
        };
        all = all.checked_mul(*global as u64)?;
    }
    let farthest = size.origin.iter().max().map_or(0, |&first| first as u64);
    (all.checked_add(farthest)? <= most).then_some(WorkSize { global, local: group, ..*size })
}
