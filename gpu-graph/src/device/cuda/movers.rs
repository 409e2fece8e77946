//! Fills and copies. Small ones are kernels, so that they stand in a graph like any other launch.

use std::sync::Arc;

use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
use cudarc::driver::sys::{CUdeviceptr, CUstream};

use super::driver::{Failure, call};
use super::module::Module;
use super::owner::Owner;
use super::recording::{LoadedKernel, Recording};
use crate::Result;
use crate::device::operation::{Operation, Place};
use crate::device::{Position, Word, WorkSize};

/// Beyond this, the bytes cost more than the call, and the driver moves them faster.
const MOST_BYTES: usize = 1 << 20;
const GROUP: usize = 256;

#[derive(Debug)]
pub struct Movers {
    fill: Arc<LoadedKernel>,
    copy: Arc<LoadedKernel>,
    linger: Arc<LoadedKernel>,
}

pub fn address(place: Place) -> CUdeviceptr {
    (place.memory.handle + place.offset) as CUdeviceptr
}

/// Their PTX, for a device of this major compute capability.
fn text(capability: usize) -> String {
    let architecture = capability.min(9);
    format!(".version 7.8\n.target sm_{architecture}0\n{}", include_str!("movers.ptx"))
}

impl Movers {
    pub fn load(owner: &Arc<Owner>) -> Result<Self> {
        let capability = owner.primary.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let module = Module::load(owner, &text(capability))?;
        Ok(Self {
            fill: module.function("gpu_graph_fill")?,
            copy: module.function("gpu_graph_copy")?,
            linger: module.function("gpu_graph_linger")?,
        })
    }

    /// Writes a launch down that keeps the device busy while the host makes a few calls.
    pub fn linger(&self, into: &mut Recording, position: Position) -> Result<()> {
        const CYCLES: Word = 30_000;
        into.push_words(&self.linger, &WorkSize::one_group(1), &[CYCLES], position)
    }

    /// Writes the operation down as a launch, if it can be one.
    pub fn record(&self, operation: Operation, into: &mut Recording, position: Position) -> bool {
        let in_words = |place: Place, bytes: usize| {
            bytes <= MOST_BYTES && (place.offset | bytes).is_multiple_of(4)
        };
        let mut push = |function, to, bytes: usize, rest: &[Word]| {
            let (count, mut arguments) = (bytes / 4, [0; 4]);
            arguments[..2].copy_from_slice(&[address(to), count as Word]);
            arguments[2..][..rest.len()].copy_from_slice(rest);
            let global = [count.next_multiple_of(GROUP), 1, 1];
            let size = WorkSize { global, ..WorkSize::one_group(GROUP) };
            into.push_words(function, &size, &arguments[..2 + rest.len()], position).is_ok()
        };
        match operation {
            Operation::Fill { to, bytes, element } if in_words(to, bytes) => {
                repeated::<16>(element).is_some_and(|pattern| {
                    push(&self.fill, to, bytes, &bytemuck::cast::<_, [Word; 2]>(pattern))
                })
            }
            Operation::Copy { from, to, bytes } if in_words(from, bytes) && in_words(to, bytes) => {
                push(&self.copy, to, bytes, &[address(from)])
            }
            _ => false,
        }
    }
}

/// The `N` bytes that a run of `element` repeats, if it does.
fn repeated<const N: usize>(element: &[u8]) -> Option<[u8; N]> {
    let pattern = std::array::from_fn(|at| element[at % element.len()]);
    let period = 1 << element.len().trailing_zeros().min(N.trailing_zeros());
    element.chunks(period).all(|chunk| *chunk == pattern[..period]).then_some(pattern)
}

/// Fills through the driver.
pub fn fill(
    to: CUdeviceptr,
    bytes: usize,
    element: &[u8],
    stream: CUstream,
) -> Result<(), Failure> {
    if let Some([byte]) = repeated(element) {
        return call!(cuMemsetD8Async(to, byte, bytes, stream));
    }
    if let Some(word) = repeated(element).filter(|_| (to as usize | bytes).is_multiple_of(4)) {
        return call!(cuMemsetD32Async(to, u32::from_ne_bytes(word), bytes / 4, stream));
    }
    // The first element is uploaded, and then doubled.
    call!(cuMemcpyHtoDAsync_v2(to, element.as_ptr().cast(), element.len(), stream))?;
    let mut filled = element.len();
    while filled < bytes {
        let count = filled.min(bytes - filled);
        call!(cuMemcpyDtoDAsync_v2(to + filled as CUdeviceptr, to, count, stream))?;
        filled += count;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::repeated;

    #[test]
    fn a_pattern_is_only_found_where_the_element_repeats_it() {
        assert_eq!(repeated(&[1, 2]), Some([1, 2, 1, 2]));
        assert_eq!(repeated(&[7; 3]), Some([7; 4]));
        assert_eq!(repeated(&[1, 2, 3, 4, 1, 2, 3, 4, 1, 2, 3, 4]), Some([1, 2, 3, 4]));
        assert_eq!(repeated::<4>(&[1, 2, 3]), None);
        assert_eq!(repeated::<4>(&[1, 2, 3, 4, 1, 2]), None);
        assert_eq!(repeated::<1>(&[1, 2]), None);
    }
}
