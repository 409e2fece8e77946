//! Copies the slices of a launch to pinned memory, in such a way that their upload can begin early.
//!
//! One core copies several times slower than the bus to a GPU does, so several threads share the
//! work. They take small chunks in order, and so each block fills from its start.

use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock};
use std::thread;

use super::{HostBlock, HostPool};
use crate::Result;

/// What a thread copies at a time.
const CHUNK_BYTES: usize = 256 << 10;
/// What is worth an upload of its own: the bus needs several times longer for it than the driver
/// does to queue it.
const PIECE_BYTES: usize = 2 << 20;
const MOST_THREADS: usize = 12;

/// Slices that have blocks, but are yet to be copied there.
#[derive(Debug, Default)]
pub struct Slices<'a>(Vec<(&'a [u8], Arc<HostBlock>)>);

/// Work for another thread. The copy does not depend on when it runs, or whether.
pub type Help = Box<dyn FnOnce() + Send>;

impl<'a> Slices<'a> {
    /// A block for a copy of `bytes`. If they are many, it [lacks](HostBlock::missing) them until
    /// [`copy`](Self::copy).
    pub(crate) fn add(&mut self, pool: &Arc<HostPool>, bytes: &'a [u8]) -> Result<Arc<HostBlock>> {
        let mut block = pool.take(bytes.len())?;
        if bytes.len() <= PIECE_BYTES {
            block.bytes_mut().copy_from_slice(bytes);
            return Ok(Arc::new(block));
        }
        block.set_missing(bytes.len());
        Ok(self.0.push_mut((bytes, Arc::new(block))).1.clone())
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Fills all the blocks. `on_piece` hears whenever they have grown by a piece, but not of the end.
    pub(crate) fn copy(&mut self, mut hire: impl FnMut(Help), mut on_piece: impl FnMut()) {
        // Asking reads files, which would add a twentieth to a run on a 4K picture.
        static CORES: LazyLock<usize> =
            LazyLock::new(|| thread::available_parallelism().map_or(1, NonZeroUsize::get));
        let slices = std::mem::take(&mut self.0);
        let mut progress = CopyUnderWay::new(&slices);
        let bytes: usize = slices.iter().map(|(slice, _)| slice.len()).sum();
        for _ in 1..bytes.div_ceil(PIECE_BYTES / 2).min(MOST_THREADS).min(*CORES) {
            let chunks = progress.chunks.clone();
            hire(Box::new(move || while chunks.copy_next() {}));
        }
        let mut unannounced = 0;
        while !progress.is_complete() {
            if unannounced >= PIECE_BYTES {
                unannounced = 0;
                on_piece();
            }
            unannounced += progress.advance();
        }
    }
}

struct Chunk {
    from: *const u8,
    to: *mut u8,
    len: usize,
    #[cfg_attr(
        not(target_arch = "x86_64"),
        expect(dead_code, reason = "there is one way to copy")
    )]
    is_for_the_bus: bool,
    /// Which slice it is of, and how much of that comes after it.
    slice: usize,
    bytes_behind: usize,
    is_copied: AtomicBool,
}

// SAFETY: only the one thread that takes a chunk follows its pointers.
unsafe impl Send for Chunk {}
// SAFETY: as above.
unsafe impl Sync for Chunk {}

impl Chunk {
    /// # Safety
    /// Both its ranges are valid, and nothing else uses the one that it writes.
    #[cfg_attr(
        not(target_arch = "x86_64"),
        expect(unused_mut, reason = "the plain copy does it all")
    )]
    unsafe fn copy(&self) {
        let mut copied = 0;
        // Stores that pass the caches by save reading the block first, and the device need not
        // fetch it out of them. That takes a tenth off a run of `edges`.
        #[cfg(target_arch = "x86_64")]
        if self.is_for_the_bus {
            use std::arch::x86_64::{_mm_loadu_si128, _mm_sfence, _mm_stream_si128};
            copied = self.len - self.len % 16;
            // SAFETY: the caller's promise. Blocks and chunks are aligned to more than 16 bytes.
            unsafe {
                for at in (0..copied).step_by(16) {
                    _mm_stream_si128(
                        self.to.add(at).cast(),
                        _mm_loadu_si128(self.from.add(at).cast()),
                    );
                }
                _mm_sfence();
            }
        }
        // SAFETY: the caller's promise.
        unsafe {
            self.to.add(copied).copy_from_nonoverlapping(self.from.add(copied), self.len - copied)
        };
    }
}

struct Chunks {
    all: Vec<Chunk>,
    taken: AtomicUsize,
}

impl Chunks {
    /// Returns whether there was one left to take.
    fn copy_next(&self) -> bool {
        let Some(chunk) = self.all.get(self.taken.fetch_add(1, Relaxed)) else { return false };
        // SAFETY: `CopyUnderWay` keeps the slice and the block until every chunk is copied, and nothing
        // reads the part of a block that is missing.
        unsafe { chunk.copy() };
        chunk.is_copied.store(true, Release);
        true
    }
}

/// The launching thread's side of a copy. It does not let go of the slices before the end.
struct CopyUnderWay<'a> {
    slices: &'a [(&'a [u8], Arc<HostBlock>)],
    chunks: Arc<Chunks>,
    /// The chunks before this one are copied, and their blocks say so.
    first_missing: usize,
}

impl<'a> CopyUnderWay<'a> {
    fn new(slices: &'a [(&'a [u8], Arc<HostBlock>)]) -> Self {
        let all = slices.iter().enumerate().flat_map(|(slice, (bytes, block))| {
            bytes.chunks(CHUNK_BYTES).zip((0..).step_by(CHUNK_BYTES)).map(move |(from, offset)| {
                Chunk {
                    from: from.as_ptr(),
                    to: block.start().wrapping_add(offset),
                    len: from.len(),
                    is_for_the_bus: block.is_pinned(),
                    slice,
                    bytes_behind: bytes.len() - offset - from.len(),
                    is_copied: false.into(),
                }
            })
        });
        let chunks = Arc::new(Chunks { all: all.collect(), taken: 0.into() });
        Self { slices, chunks, first_missing: 0 }
    }

    fn is_complete(&self) -> bool {
        self.first_missing == self.chunks.all.len()
    }

    /// Copies a chunk if there is one, and returns by how many bytes the blocks have grown.
    fn advance(&mut self) -> usize {
        // The other threads have one chunk each at most, which takes less time than waking up.
        if !self.chunks.copy_next() {
            thread::yield_now();
        }
        let missing = self.chunks.all[self.first_missing..].iter();
        let mut grown = 0;
        for chunk in missing.take_while(|chunk| chunk.is_copied.load(Acquire)) {
            self.slices[chunk.slice].1.set_missing(chunk.bytes_behind);
            self.first_missing += 1;
            grown += chunk.len;
        }
        grown
    }
}

impl Drop for CopyUnderWay<'_> {
    fn drop(&mut self) {
        while !self.is_complete() {
            self.advance();
        }
    }
}
