//! A pool of host memory that the device reaches quickly.
//!
//! Pinning costs about as much as copying many times over, so blocks are kept for reuse, and small
//! ones are cut from shared slabs.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex};
use std::{mem, slice};

use crate::device::{self, Device, Pinned};
use crate::sync::{debug_assert_unlocked, lock};
use crate::{Error, ErrorKind, Result};

/// Every block is aligned to this, which bounds the alignment of an element.
pub const ALIGNMENT: usize = 256;
const PAGE: usize = 4096;
const SLAB_BYTES: usize = 1 << 20;
const LARGEST_IN_SLAB: usize = 64 << 10;
const MOST_IDLE_BYTES: usize = 2 << 30;

/// One allocation, zeroed when it is made.
#[derive(Debug)]
enum Slab {
    Pinned(#[expect(dead_code, reason = "it is held for its destructor")] Pinned),
    Heap(NonNull<u8>, Layout),
}

// SAFETY: a slab only owns its memory. Blocks, which do not overlap, give the access.
unsafe impl Send for Slab {}
// SAFETY: as above.
unsafe impl Sync for Slab {}

impl Drop for Slab {
    fn drop(&mut self) {
        if let Self::Heap(start, layout) = *self {
            // SAFETY: `HostPool::slab` allocated it with this layout.
            unsafe { alloc::dealloc(start.as_ptr(), layout) }
        }
    }
}

#[derive(Clone, Debug)]
struct SlabPart {
    start: NonNull<u8>,
    slab: Arc<Slab>,
}

// SAFETY: the pointer stays valid as long as the slab beside it, on any thread.
unsafe impl Send for SlabPart {}
// SAFETY: as above.
unsafe impl Sync for SlabPart {}

#[derive(Debug, Default)]
struct Idle {
    by_capacity: BTreeMap<usize, Vec<SlabPart>>,
    bytes: usize,
}

#[derive(Debug)]
pub struct HostPool {
    idle: Mutex<Idle>,
    device: Arc<dyn Device>,
}

/// Initialised host memory that returns to its pool on drop.
#[derive(Debug)]
pub struct HostBlock {
    span: SlabPart,
    len: usize,
    capacity: usize,
    missing: AtomicUsize,
    pool: Arc<HostPool>,
}

impl HostPool {
    pub fn new(device: Arc<dyn Device>) -> Arc<Self> {
        Arc::new(Self { idle: Mutex::default(), device })
    }

    /// Frees all that no block uses. A slab stays as long as any of its blocks does.
    pub fn trim(&self) {
        let unused = mem::take(&mut *lock(&self.idle));
        drop(unused);
    }

    /// A block with unspecified contents, if the pool has one. It never calls the device.
    pub fn take_idle(self: &Arc<Self>, len: usize) -> Option<HostBlock> {
        let (capacity, mut idle) = (capacity_for(len), lock(&self.idle));
        let span = idle.by_capacity.get_mut(&capacity)?.pop()?;
        idle.bytes -= capacity;
        Some(HostBlock { span, len, capacity, missing: 0.into(), pool: self.clone() })
    }

    /// A block with unspecified contents. Pinning a new one may block.
    pub fn take(self: &Arc<Self>, len: usize) -> Result<HostBlock> {
        if let Some(block) = self.take_idle(len) {
            return Ok(block);
        }
        debug_assert_unlocked();
        let capacity = capacity_for(len);
        let bytes = if len <= LARGEST_IN_SLAB { SLAB_BYTES } else { capacity };
        let first = self.slab(bytes).or_else(|_| {
            self.trim();
            self.slab(bytes)
        })?;
        for offset in (capacity..bytes).step_by(capacity) {
            // SAFETY: the offset is inside the slab.
            let start = unsafe { first.start.add(offset) };
            self.put_back(SlabPart { start, ..first.clone() }, capacity);
        }
        Ok(HostBlock { span: first, len, capacity, missing: 0.into(), pool: self.clone() })
    }

    fn slab(&self, bytes: usize) -> Result<SlabPart> {
        // Where pinning fails, ordinary memory still works; transfers are just slower.
        let pinned = self.device.pin(bytes);
        if let Some(pinned) = pinned.filter(|pinned| pinned.start.addr().get() % ALIGNMENT == 0) {
            let start = pinned.start;
            // SAFETY: the mapping is writable and `bytes` long, and nothing else knows it yet.
            unsafe { start.write_bytes(0, bytes) };
            return Ok(SlabPart { start, slab: Arc::new(Slab::Pinned(pinned)) });
        }
        let heap = Layout::from_size_align(bytes, PAGE).ok().and_then(|layout| {
            // SAFETY: no capacity is zero.
            let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
            Some(SlabPart { start, slab: Arc::new(Slab::Heap(start, layout)) })
        });
        let message = || format!("the host could not allocate {bytes} bytes");
        heap.ok_or_else(|| Error::new(ErrorKind::OutOfMemory, message()))
    }

    fn put_back(&self, span: SlabPart, capacity: usize) {
        let mut evicted = Vec::new();
        let mut idle = lock(&self.idle);
        idle.bytes += capacity;
        idle.by_capacity.entry(capacity).or_default().push(span);
        while idle.bytes > MOST_IDLE_BYTES {
            // Other sizes go first: they are the ones that a steady program has left behind.
            let mut sizes = idle.by_capacity.iter().rev().filter(|(_, spans)| !spans.is_empty());
            let size =
                sizes.find(|(size, _)| **size != capacity).map_or(capacity, |(&size, _)| size);
            evicted.extend(idle.by_capacity.get_mut(&size).and_then(Vec::pop));
            idle.bytes -= size;
        }
    }
}

impl HostBlock {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn pool(&self) -> &Arc<HostPool> {
        &self.pool
    }

    pub fn is_pinned(&self) -> bool {
        matches!(*self.span.slab, Slab::Pinned(_))
    }

    pub fn start(&self) -> *mut u8 {
        self.span.start.as_ptr()
    }

    /// How many bytes at its end are still being copied from a slice. Nothing may read those.
    #[inline]
    pub fn missing(&self) -> usize {
        self.missing.load(Acquire)
    }

    pub(super) fn set_missing(&self, bytes: usize) {
        self.missing.store(bytes, Release);
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the block is initialised and this long. A command that uses a block keeps it out
        // of everyone's reach until it ends, so `&mut self` is the only way in.
        unsafe { slice::from_raw_parts_mut(self.start(), self.len) }
    }
}

impl Drop for HostBlock {
    fn drop(&mut self) {
        self.pool.put_back(self.span.clone(), self.capacity);
    }
}

fn capacity_for(len: usize) -> usize {
    match len {
        ..=LARGEST_IN_SLAB => len.next_power_of_two().max(ALIGNMENT),
        _ => device::Layout { image: None, bytes: len }.rounded_up().bytes,
    }
}
