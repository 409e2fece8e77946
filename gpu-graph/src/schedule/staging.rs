//! Bounds the host memory that host stages hold while they are not running.
//!
//! A stage's ranges are in host memory from its download until its upload has ended. Without a
//! bound, every queued stage would have its own copy.

use super::lanes::Lanes;
use super::ready::{JobId, Ready};
use crate::memory::HostBlock;
use crate::points::Points;

/// With this much waiting for the device or for a thread, no large stage starts. Neither of those
/// depends on a stage that has yet to start, so the wait always ends.
const MOST_BYTES: usize = 128 << 20;
/// Anything smaller is not worth the bookkeeping.
const LEAST_COUNTED_BYTES: usize = 64 << 10;

#[derive(Debug, Default)]
pub struct Staging {
    bytes: usize,
    /// Blocks that commands still use, with the bytes that they count for.
    in_use: Vec<(Points, Vec<HostBlock>, usize)>,
    waiting: Vec<JobId>,
}

impl Staging {
    /// Returns the bytes to [release](Self::release) later. Without room, the job is woken when
    /// there is some.
    pub fn admit(&mut self, bytes: usize, job: JobId) -> Option<usize> {
        if bytes < LEAST_COUNTED_BYTES {
            return Some(0);
        }
        if self.bytes >= MOST_BYTES {
            self.waiting.extend((self.waiting.last() != Some(&job)).then_some(job));
            return None;
        }
        self.bytes += bytes;
        Some(bytes)
    }

    pub fn release(&mut self, bytes: usize, ready: &mut Ready) {
        self.bytes -= bytes;
        if self.bytes < MOST_BYTES {
            self.waiting.drain(..).for_each(|job| ready.push(job));
        }
    }

    pub fn keep_until(&mut self, points: Points, blocks: Vec<HostBlock>) {
        let bytes = blocks.iter().map(HostBlock::len).sum();
        self.bytes += bytes;
        self.in_use.push((points, blocks, bytes));
    }

    #[inline]
    pub fn release_passed(&mut self, lanes: &Lanes, ready: &mut Ready) {
        if !self.in_use.is_empty() {
            let passed = self.in_use.extract_if(.., |(points, ..)| lanes.have_passed(points));
            let bytes = passed.map(|(.., bytes)| bytes).sum();
            self.release(bytes, ready);
        }
    }
}
