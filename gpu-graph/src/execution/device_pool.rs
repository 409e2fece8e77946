//! A pool of device memory.
//!
//! Storage comes back as soon as its last command is *submitted*, with the points at which it
//! falls idle. A later stage that follows those points anyway takes it at no cost, so buffers
//! whose lifetimes cannot overlap share storage, and parallel branches gain no edge.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::OpId;
use super::buffers::BufferState;
use super::points::Points;
use crate::driver::{self, Memory};
use crate::memory::{HostBlock, ImageShape, Shape, size_class};
use crate::{Error, ErrorKind, Result};

const MOST_FREE_BLOCKS: usize = 16_384;
/// Past this much busy storage of one size, launches queue for it instead of allocating more.
const ENOUGH_BUSY_BYTES: usize = 256 << 20;
const ENOUGH_BUSY_BLOCKS: std::ops::RangeInclusive<usize> = 3..=64;

/// A job's number and the first op of one of its passes.
pub type Pass = (u64, OpId);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Layout {
    image: Option<ImageShape>,
    bytes: usize,
}

#[derive(Debug)]
pub struct Storage {
    pub memory: Memory,
    /// Missing where the memory is the host's, and so not the pool's to keep.
    layout: Option<Layout>,
}

impl Storage {
    /// # Safety
    /// As for [`Memory::over`].
    pub unsafe fn over(context: &driver::Context, block: &HostBlock) -> Result<Self> {
        // SAFETY: the caller's promise.
        let memory = unsafe { Memory::over(context, block.start(), block.len()) }?;
        Ok(Self { memory, layout: None })
    }

    pub fn capacity(&self) -> usize {
        self.layout.map_or(0, |layout| layout.bytes)
    }
}

#[derive(Debug)]
struct Free {
    storage: Storage,
    busy_until: Points,
    last_user: Option<Pass>,
    age: u64,
}

#[derive(Debug)]
pub struct DevicePool {
    /// Oldest first.
    free: BTreeMap<Layout, VecDeque<Free>>,
    free_blocks: usize,
    free_bytes: usize,
    returns: u64,
    /// When the device lets go of what [`trim`](Self::trim) has released.
    pub trimmed_at: Points,
    pub bytes: usize,
    pub allocations: u64,
    context: Arc<driver::Context>,
}

impl DevicePool {
    pub fn new(context: Arc<driver::Context>) -> Self {
        let (free, trimmed_at) = Default::default();
        let (free_blocks, free_bytes, returns, bytes, allocations) = (0, 0, 0, 0, 0);
        Self { free, free_blocks, free_bytes, returns, trimmed_at, bytes, allocations, context }
    }

    fn layout(&self, shape: Shape) -> Layout {
        let largest =
            usize::try_from(self.context.device.info.max_allocation).unwrap_or(usize::MAX);
        let rounded = size_class(shape.bytes()).min(largest).max(shape.bytes());
        Layout { image: shape.image, bytes: shape.image.map_or(rounded, |_| shape.bytes()) }
    }

    /// Free storage that fits, with the points to wait for before using it.
    pub fn reuse(
        &mut self,
        shape: Shape,
        user: Pass,
        costs_no_wait: impl Fn(&Points) -> bool,
    ) -> Option<(Storage, Points)> {
        let least = self.layout(shape);
        let most = Layout { bytes: least.bytes.saturating_add(least.bytes / 2), ..least };
        let (fewest, plenty) = ENOUGH_BUSY_BLOCKS.into_inner();
        // The newest are the likeliest to be behind this stage, and the oldest to be idle.
        let candidates = self.free.range(least..=most).flat_map(|(&layout, list)| {
            let newest = (0..list.len()).rev().take(plenty);
            let oldest = 0..list.len().saturating_sub(plenty).min(plenty);
            newest.chain(oldest).map(move |index| (layout, index, &list[index]))
        });
        let at_once = candidates.clone().find(|(.., free)| costs_no_wait(&free.busy_until));
        let (layout, index, _) = at_once.or_else(|| {
            let of_others = candidates.filter(|(.., free)| free.last_user != Some(user));
            let enough = (ENOUGH_BUSY_BYTES / least.bytes).clamp(fewest, plenty);
            of_others.clone().nth(enough - 1)?;
            of_others.min_by_key(|(.., free)| free.age)
        })?;
        self.remove(layout, index).map(|free| (free.storage, free.busy_until))
    }

    /// New storage, which the caller must clear.
    pub fn allocate(&mut self, shape: Shape) -> Result<Storage> {
        let layout = self.layout(shape);
        // Drivers overcommit, and then page or get the process killed.
        if (self.bytes + layout.bytes) as u64 > self.context.device.info.total_memory {
            return Err(Error::new(ErrorKind::OutOfMemory, "the device is full"));
        }
        let memory = match layout.image {
            Some(image) => Memory::image(&self.context, image),
            None => Memory::buffer(&self.context, layout.bytes),
        }?;
        self.bytes += layout.bytes;
        self.allocations += 1;
        Ok(Storage { memory, layout: Some(layout) })
    }

    pub fn discard(&mut self, storage: Storage) {
        self.bytes -= storage.capacity();
    }

    /// Takes the storage of a buffer that has ended.
    pub fn put_back(&mut self, buffer: BufferState, last_user: Option<Pass>) {
        let BufferState { storage, written: mut busy_until, read_since, .. } = buffer;
        let Some(storage @ Storage { layout: Some(layout), .. }) = storage.map(|storage| *storage)
        else {
            return;
        };
        busy_until.merge(&read_since);
        self.returns += 1;
        self.free_blocks += 1;
        self.free_bytes += layout.bytes;
        let free = Free { storage, busy_until, last_user, age: self.returns };
        self.free.entry(layout).or_default().push_back(free);
        let most_bytes = self.context.device.info.total_memory / 2;
        while self.free_bytes as u64 > most_bytes || self.free_blocks > MOST_FREE_BLOCKS {
            self.release_oldest();
        }
    }

    /// Gives all free storage back to the driver, and says whether there was any.
    pub fn trim(&mut self) -> bool {
        let had_any = self.free_blocks > 0;
        while self.free_blocks > 0 {
            self.release_oldest();
        }
        had_any
    }

    fn release_oldest(&mut self) {
        self.free.retain(|_, list| !list.is_empty());
        let oldest =
            self.free.iter().min_by_key(|(_, list)| list[0].age).map(|(&layout, _)| layout);
        if let Some(free) = oldest.and_then(|layout| self.remove(layout, 0)) {
            // The driver keeps it until its commands have ended.
            self.trimmed_at.merge(&free.busy_until);
            self.discard(free.storage);
        }
    }

    fn remove(&mut self, layout: Layout, index: usize) -> Option<Free> {
        let free = self.free.get_mut(&layout)?.remove(index)?;
        self.free_blocks -= 1;
        self.free_bytes -= layout.bytes;
        Some(free)
    }
}
