//! Keeps a global size of 2^32 or more from being truncated.
//!
//! AMD's driver cannot run such a launch, but only checks the size if there is a local size too.
//! With none, it silently keeps the low 32 bits. So such a launch always gets one, which a driver
//! that can run it might have chosen itself.

use crate::device::{Kernel, Limits, WorkSize};

/// `None` leaves the choice to the driver.
#[inline(always)]
pub fn local_size(size: &WorkSize, kernel: &Kernel, limits: &Limits) -> Option<[usize; 3]> {
    size.group().copied().or_else(|| {
        let huge = size.global.iter().position(|&items| u32::try_from(items).is_err())?;
        let extent = limits.group_extent.get(huge).copied().unwrap_or(1);
        Some(widest_group(size, huge, extent.min(kernel.max_group_size)))
    })
}

/// The largest group along one dimension that divides the launch.
#[cold]
fn widest_group(size: &WorkSize, dimension: usize, most: usize) -> [usize; 3] {
    let divides = |&items: &usize| size.global[dimension].is_multiple_of(items);
    let mut group = [1; 3];
    group[dimension] = (1..=most).rfind(divides).unwrap_or(1);
    group
}
