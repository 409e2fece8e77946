//! A pool of device memory, whose size follows what can run at once and not what is queued.
//!
//! Memory comes back as soon as its last command is *submitted*, with the points at which it falls
//! idle. A later step that follows those points anyway takes it at no cost. Any other gets memory
//! of its own, so that it can overlap, until plenty of about that size is busy; then it queues.
//!
//! Idle memory is kept for the next launch. When a size comes up that the pool lacks, sizes that
//! have not been used for longest make way. Should those come up again after all, the program is a
//! steady one, and the pool learns to keep more.

use std::collections::{BTreeMap, VecDeque};

use gpu_graph_core::hazards::Access;

use super::claims::BufferState;
use super::lanes::Lanes;
use crate::device::{DeviceInfo, Layout, Memory};
use crate::points::{LaneId, Points};
use crate::{Error, ErrorKind, Result, Stats};

const MOST_FREE_BLOCKS: usize = 16_384;
/// How many blocks of one size are looked at, from each end of their list.
const SEARCH_DEPTH: usize = 64;
/// Below this much, memory is not worth a wait or a call to the driver.
const LITTLE: usize = 64 << 20;
/// How many sizes that made way are remembered.
const MOST_EVICTED: usize = 32;

#[derive(Debug)]
struct Free {
    memory: Box<Memory>,
    busy_until: Points,
    age: u64,
}

/// What to do for a buffer that needs memory.
#[derive(Debug)]
pub enum Advice {
    /// Use this, after these points.
    Reuse(Box<Memory>, Points),
    Allocate,
    /// Ask again once these points have passed.
    Wait(Points),
}

#[derive(Debug, Default)]
pub struct Pool {
    /// Oldest first.
    free: BTreeMap<Layout, VecDeque<Free>>,
    free_blocks: usize,
    free_bytes: usize,
    returns: u64,
    allowance: Allowance,
    /// When the device lets go of what was given back to it.
    released_at: Points,
    bytes: usize,
    allocations: u64,
    largest_block: usize,
    device_bytes: u64,
}

/// How much idle memory to keep when more must be allocated.
#[derive(Debug, Default)]
struct Allowance {
    most_in_use: usize,
    learnt: usize,
    evicted: VecDeque<Layout>,
}

impl Pool {
    pub fn new(device: &DeviceInfo) -> Self {
        let largest_block = usize::try_from(device.max_allocation).unwrap_or(usize::MAX);
        Self { largest_block, device_bytes: device.total_memory, ..Self::default() }
    }

    pub fn add_to(&self, stats: Stats) -> Stats {
        Stats { device_allocations: self.allocations, device_bytes: self.bytes as u64, ..stats }
    }

    pub fn released_at(&self) -> &Points {
        &self.released_at
    }

    pub fn free_memory(&self) -> impl Iterator<Item = &Memory> {
        self.free.values().flatten().map(|free| &*free.memory)
    }

    fn block_for(&self, wanted: Layout) -> Layout {
        let bytes = wanted.rounded_up().bytes.min(self.largest_block).max(wanted.bytes);
        Layout { bytes, ..wanted }
    }

    /// Free blocks from `least` up to this many bytes. The newest are the likeliest to be behind a
    /// step, and the oldest to be idle.
    fn fitting(
        &self,
        least: Layout,
        most: usize,
    ) -> impl Iterator<Item = (Layout, usize, &Free)> + Clone {
        self.free.range(least..=Layout { bytes: most, ..least }).flat_map(|(&layout, list)| {
            let newest = (0..list.len()).rev().take(SEARCH_DEPTH);
            let oldest = 0..list.len().saturating_sub(SEARCH_DEPTH).min(SEARCH_DEPTH);
            newest.chain(oldest).map(move |place| (layout, place, &list[place]))
        })
    }

    pub fn advise(
        &mut self,
        wanted: Layout,
        lanes: &Lanes,
        costs_no_wait: impl Fn(&Points) -> bool,
    ) -> Advice {
        let block = self.block_for(wanted);
        let close_enough = block.bytes.saturating_add(block.bytes / 2);
        let mut close = self.fitting(block, close_enough);
        let mut found = close.clone().find(|(.., free)| costs_no_wait(&free.busy_until));
        if found.is_none() {
            // Looking for a crowd takes longer the more blocks there are.
            let has_many = close.nth(SEARCH_DEPTH - 1).is_some();
            let crowd = if has_many { None } else { self.oldest_of_a_crowd(block, lanes) };
            if has_many || crowd.is_some() {
                // A small buffer may be `__constant` memory, which must not be much larger.
                let most = if block.bytes < 1 << 20 {
                    close_enough
                } else {
                    block.bytes.saturating_mul(4)
                };
                found = self.fitting(block, most).min_by_key(|(.., free)| free.age);
            }
            if let (None, Some(oldest)) = (found, crowd) {
                return Advice::Wait(oldest.busy_until.clone());
            }
        }
        let found = found.map(|(layout, place, _)| (layout, place));
        drop(close);
        match found.and_then(|(layout, place)| self.remove(layout, place)) {
            Some(free) => Advice::Reuse(free.memory, free.busy_until),
            None => Advice::Allocate,
        }
    }

    /// The oldest of the busy blocks of about this size, if they are enough to keep a device busy.
    fn oldest_of_a_crowd(&self, block: Layout, lanes: &Lanes) -> Option<&Free> {
        // An upload, a kernel and a download may each have their own, and a few more can wait.
        const FEWEST: usize = 3;
        let enough =
            block.bytes.saturating_mul((4 * LITTLE / block.bytes).clamp(FEWEST, 8)).max(LITTLE);
        if self.free_bytes < enough {
            return None;
        }
        let similar = block.bytes / 4..=block.bytes.saturating_mul(4);
        let lists = self.free.iter().filter(|(layout, _)| similar.contains(&layout.bytes));
        let busy =
            lists.flat_map(|(_, list)| list).filter(|free| !lanes.have_passed(&free.busy_until));
        let bytes: usize = busy.clone().map(|free| free.memory.layout.bytes).sum();
        busy.clone().nth(FEWEST - 1).filter(|_| bytes >= enough)?;
        busy.min_by_key(|free| free.age)
    }

    /// New memory, which is zero once the lane's tail has passed.
    pub fn allocate(
        &mut self,
        wanted: Layout,
        lanes: &mut Lanes,
        lane: LaneId,
    ) -> Result<Box<Memory>> {
        let block = self.block_for(wanted);
        let allowed = self.allowance.before_allocating(block, self.bytes - self.free_bytes);
        while self.free_bytes > allowed
            && let Some(layout) = self.release_oldest(|free| lanes.have_passed(&free.busy_until))
        {
            self.allowance.note_eviction(layout);
        }
        // Drivers overcommit, and then page or get the process killed.
        if self.shortfall(wanted) > 0 {
            return Err(Error::new(ErrorKind::OutOfMemory, "the device is full"));
        }
        let memory = lanes.allocate(block, lane)?;
        self.bytes += block.bytes;
        self.allocations += 1;
        Ok(Box::new(memory))
    }

    /// By how much new memory would exceed what the device says it has.
    pub fn shortfall(&self, wanted: Layout) -> usize {
        let needed = (self.bytes + self.block_for(wanted).bytes) as u64;
        needed.saturating_sub(self.device_bytes) as usize
    }

    /// Takes the memory of a buffer that has ended.
    pub fn put_back(&mut self, mut buffer: BufferState) {
        let Some(memory) = buffer.memory.take().filter(|memory| memory.is_own()) else {
            return;
        };
        let (layout, mut busy_until) = (memory.layout, Points::default());
        buffer.add_waits(Access::Write, &mut busy_until);
        self.returns += 1;
        self.free_blocks += 1;
        self.free_bytes += layout.bytes;
        self.free.entry(layout).or_default().push_back(Free {
            memory,
            busy_until,
            age: self.returns,
        });
        while self.free_bytes as u64 > self.device_bytes / 2 || self.free_blocks > MOST_FREE_BLOCKS
        {
            self.release_oldest(|_| true);
        }
    }

    /// Gives all free memory back to the device, and says whether there was any.
    pub fn trim(&mut self) -> bool {
        let had_any = self.free_blocks > 0;
        for free in std::mem::take(&mut self.free).into_values().flatten() {
            self.release(free);
        }
        (self.free_blocks, self.free_bytes, self.allowance) = Default::default();
        had_any
    }

    fn release_oldest(&mut self, may_go: impl Fn(&Free) -> bool) -> Option<Layout> {
        self.free.retain(|_, list| !list.is_empty());
        let oldest = self.free.iter().filter(|(_, list)| may_go(&list[0]));
        let (&layout, _) = oldest.min_by_key(|(_, list)| list[0].age)?;
        let free = self.remove(layout, 0)?;
        self.release(free);
        Some(layout)
    }

    /// The device keeps it until its commands have ended.
    fn release(&mut self, free: Free) {
        self.released_at.merge(&free.busy_until);
        self.bytes -= free.memory.layout.bytes;
    }

    fn remove(&mut self, layout: Layout, place: usize) -> Option<Free> {
        let free = self.free.get_mut(&layout)?.remove(place)?;
        self.free_blocks -= 1;
        self.free_bytes -= layout.bytes;
        Some(free)
    }
}

impl Allowance {
    /// Returns how many free bytes may stay.
    fn before_allocating(&mut self, block: Layout, in_use: usize) -> usize {
        self.most_in_use = self.most_in_use.max(in_use + block.bytes);
        let place = self.evicted.iter().position(|&evicted| evicted == block);
        self.learnt = match place.and_then(|place| self.evicted.remove(place)) {
            Some(_) => self.learnt + block.bytes,
            None => self.learnt.saturating_sub(block.bytes),
        };
        LITTLE + self.most_in_use + self.learnt
    }

    fn note_eviction(&mut self, block: Layout) {
        self.evicted.push_back(block);
        if self.evicted.len() > MOST_EVICTED {
            self.evicted.pop_front();
        }
    }
}
