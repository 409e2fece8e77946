//! Lays OpenCL's range over CUDA's grids.

use super::ptx::Range;
use crate::device::WorkSize;
use crate::{Error, ErrorKind, Result};

/// The most groups of one launch.
const GRID_EXTENT: [usize; 3] = [i32::MAX as usize, 65_535, 65_535];
const GROUP_EXTENT: [usize; 3] = [1024, 1024, 64];
/// What NVIDIA's OpenCL driver aims at, where a stage names no group.
const USUAL_GROUP: usize = 256;

/// The sizes of one launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Grid {
    pub groups: [u32; 3],
    pub group: [u32; 3],
}

impl Grid {
    pub fn group_count(&self) -> usize {
        self.groups.iter().map(|&count| count as usize).product()
    }

    pub fn group_size(&self) -> usize {
        self.group.iter().map(|&items| items as usize).product()
    }
}

/// Gives `launch` each of the grids that make up a range, or none of them if it fails. A group has at
/// most `most_items`.
#[inline]
pub fn cover(
    size: &WorkSize,
    most_items: usize,
    mut launch: impl FnMut(Grid, Range),
) -> Result<()> {
    let group = size.group().copied().unwrap_or_else(|| dividing_group(size, most_items));
    let fits = |axis: usize| {
        (1..=GROUP_EXTENT[axis]).contains(&group[axis])
            && size.global[axis].is_multiple_of(group[axis])
    };
    if !(0..3).all(fits) || group.iter().product::<usize>() > most_items {
        return Err(Error::new(
            ErrorKind::Driver,
            format!(
                "work-groups of {group:?} cannot run {:?} work-items: a group must divide the range, \
                 and for this kernel have at most {most_items} of them",
                size.global
            ),
        ));
    }
    let groups = [0, 1, 2].map(|axis| size.global[axis] / group[axis]);
    let first_item = |axis: usize, first_group: usize| {
        size.origin[axis].saturating_add(first_group * group[axis])
    };
    let last_grid = |axis: usize| (groups[axis] - 1) / GRID_EXTENT[axis] * GRID_EXTENT[axis];
    if (0..3).any(|axis| first_item(axis, last_grid(axis)).max(groups[axis]) > i32::MAX as usize) {
        return Err(Error::new(
            ErrorKind::Unsupported,
            format!(
                "{:?} work-items from {:?} on are too far out for NVIDIA's compiler, which keeps the \
                 first id and the number of groups in 31 bits",
                size.global, size.origin
            ),
        ));
    }
    let narrow = |numbers: [usize; 3]| numbers.map(|number| number as u32);
    for z in (0..groups[2]).step_by(GRID_EXTENT[2]) {
        for y in (0..groups[1]).step_by(GRID_EXTENT[1]) {
            let first = [0, y, z];
            let here = [0, 1, 2].map(|axis| (groups[axis] - first[axis]).min(GRID_EXTENT[axis]));
            let range = Range {
                first_group: narrow(first),
                first_item: narrow([0, 1, 2].map(|axis| first_item(axis, first[axis]))),
                groups: narrow(groups),
                dimensions: size.dimensions as u32,
            };
            launch(Grid { groups: narrow(here), group: narrow(group) }, range);
        }
    }
    Ok(())
}

/// The widest group that divides the range.
fn dividing_group(size: &WorkSize, most_items: usize) -> [usize; 3] {
    let mut room = most_items.min(USUAL_GROUP);
    [0, 1, 2].map(|axis| {
        let widest = room.min(GROUP_EXTENT[axis]).min(size.global[axis]);
        let items =
            (1..=widest).rfind(|&items| size.global[axis].is_multiple_of(items)).unwrap_or(1);
        room /= items;
        items
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grids(
        global: [usize; 3],
        origin: [usize; 3],
        local: [usize; 3],
    ) -> Result<Vec<(Grid, Range)>> {
        let (size, mut all) =
            (WorkSize { global, origin, local, dimensions: 3, variant: 0 }, vec![]);
        cover(&size, 512, |grid, range| all.push((grid, range))).map(|()| all)
    }

    // The figures are those that NVIDIA's OpenCL driver gives its kernels.
    #[test]
    fn a_range_is_told_as_opencl_tells_it() {
        let [(grid, range)] = grids([8, 6, 4], [11, 12, 13], [2; 3]).unwrap()[..] else { panic!() };
        assert_eq!(grid, Grid { groups: [4, 3, 2], group: [2; 3] });
        assert_eq!(bytemuck::cast::<_, [u32; 10]>(range), [0, 0, 0, 11, 12, 13, 4, 3, 2, 3]);

        let tall = grids([4, 200_000, 1], [0; 3], [2, 1, 1]).unwrap();
        assert_eq!(
            tall.iter().map(|it| it.0.groups[1]).collect::<Vec<_>>(),
            [65_535, 65_535, 65_535, 3395]
        );
        let last = bytemuck::cast::<_, [u32; 10]>(tall[3].1);
        assert_eq!(last[..9], [0, 196_605, 0, 0, 196_605, 0, 2, 200_000, 1]);
    }

    #[test]
    fn grids_cover_a_range_once() {
        let all = grids([3, 140_000, 131_072], [0, 5, 7], [3, 2, 1]).unwrap();
        assert_eq!(all.iter().map(|it| it.0.group_count()).sum::<usize>(), 70_000 * 131_072);
        assert_eq!((all.len(), all[5].1.first_item), (6, [0, 5 + 2 * 65_535, 7 + 2 * 65_535]));
    }

    #[test]
    fn a_group_that_is_left_open_divides_the_range() {
        let group = |global| grids(global, [0; 3], [0; 3]).unwrap()[0].0.group;
        assert_eq!(group([1 << 20, 1, 1]), [256, 1, 1]);
        assert_eq!(group([100, 100, 1]), [100, 2, 1]);
        assert_eq!(group([4093, 1, 128]), [1, 1, 64]);
    }

    #[test]
    fn what_cannot_run_is_refused() {
        let error = |global, origin, local| grids(global, origin, local).unwrap_err().to_string();
        assert!(error([1024, 1, 1], [0; 3], [1024, 1, 1]).contains("at most 512"));
        assert!(error([10, 1, 1], [0; 3], [4, 1, 1]).contains("must divide"));
        assert!(error([64, 1, 1], [1 << 31, 0, 0], [0; 3]).contains("31 bits"));
        assert!(error([1 << 31, 1, 1], [0; 3], [1; 3]).contains("31 bits"));
    }
}
