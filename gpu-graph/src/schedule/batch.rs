//! Passes whose buffers and numbers are known, ready for the scheduler.

use std::cell::RefCell;
use std::sync::Arc;

use gpu_graph_core::hazards::Access;
use index_vec::{IndexSlice, IndexVec};
use smallvec::SmallVec;

use super::{BufferId, Handle, HostWork, Signal};
use crate::compile::{ExtraId, SegmentId, Slot};
use crate::device::{Layout, Rows, Word};
use crate::index::{JobBufferId, indices};
use crate::memory::HostBlock;

indices! {
    /// A place among the [`Passes`] of a batch.
    PassesId,
}

/// It lives until the device is done with its passes.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// The user's buffers, in a job's first batch. They take its first numbers, in this order.
    pub claims: SmallVec<[Claimed; 4]>,
    pub passes: IndexVec<PassesId, Passes>,
    /// What the passes put in their slots.
    pub buffers: Vec<JobBufferId>,
    /// Their rows.
    pub words: Vec<Word>,
    pub extras: Vec<Extra>,
    /// What their rows point to.
    pub host_memory: Vec<Arc<HostBlock>>,
    /// The handles that its declarations name.
    pub results: Vec<Arc<Handle>>,
    /// The job's own buffers that first appear here. A new number is the next unused one.
    pub declared: Vec<(JobBufferId, Declaration)>,
    /// Each with the first passes that come after it.
    pub ends: Vec<(PassesId, End)>,
}

/// One or more passes through a routine, over the same buffers, with a row each.
#[derive(Clone, Copy, Debug)]
pub struct Passes {
    pub routine: SegmentId,
    pub count: usize,
    pub row_width: usize,
    /// Where they start in the batch's lists.
    pub first_buffer: usize,
    pub first_word: usize,
    pub first_extra: usize,
}

/// The default is an empty buffer, which only carries an order.
#[derive(Clone, Debug, Default)]
pub struct Declaration {
    pub name: &'static str,
    pub layout: Layout,
    /// Host memory for the device to work in directly.
    pub borrowed: Option<Arc<HostBlock>>,
    /// Set if it is to outlive the job. Nobody else has that handle yet.
    pub handle: Option<BufferId>,
}

/// Lets other jobs have a buffer, or its memory, before this one is over.
#[derive(Clone, Copy, Debug)]
pub enum End {
    OfWrites(JobBufferId),
    OfUses(JobBufferId),
}

#[derive(Clone, Debug)]
pub struct Claimed {
    pub name: &'static str,
    pub handle: Arc<Handle>,
    pub access: Access,
}

#[derive(Clone, Debug)]
pub enum Extra {
    Code(Box<HostWork>),
    Event { signal: Arc<Signal>, is_watched: bool },
}

thread_local! {
    /// Launching in a loop would otherwise spend more on these lists than on anything else.
    #[expect(clippy::vec_box, reason = "a batch is passed around in its box")]
    static SPARE: RefCell<Vec<Box<Batch>>> = const { RefCell::new(Vec::new()) };
}

impl Batch {
    #[inline]
    pub fn new() -> Box<Self> {
        SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten().unwrap_or_default()
    }

    /// It drops the user's closures, so it must not be called under a lock.
    pub(super) fn recycle(mut self: Box<Self>) {
        const MOST_SPARE: usize = 32;
        const MOST_WORDS: usize = 16 << 10;
        let Self { claims, passes, buffers, words, extras, host_memory, results, declared, ends } =
            &mut *self;
        if words.capacity() + buffers.capacity() + 8 * passes.raw.capacity() <= MOST_WORDS {
            claims.clear();
            passes.clear();
            buffers.clear();
            words.clear();
            extras.clear();
            host_memory.clear();
            results.clear();
            declared.clear();
            ends.clear();
            _ = SPARE.try_with(|spare| {
                let mut spare = spare.borrow_mut();
                (spare.len() < MOST_SPARE).then(|| spare.push(self))
            });
        }
    }

    /// Adds one pass whose row, buffers and extras are all that the batch has.
    pub fn with_only_pass(mut self: Box<Self>, routine: SegmentId) -> Box<Self> {
        let (row_width, [first_buffer, first_word, first_extra]) = (self.words.len(), [0; 3]);
        self.passes.push(Passes {
            routine,
            count: 1,
            row_width,
            first_buffer,
            first_word,
            first_extra,
        });
        self
    }

    #[inline]
    pub fn end(&mut self, end: End) {
        self.ends.push((self.passes.next_idx(), end));
    }

    /// Those that its gates wait for.
    pub fn events(&self) -> impl Iterator<Item = &Arc<Signal>> {
        self.extras.iter().filter_map(|extra| match extra {
            Extra::Event { signal, .. } => Some(signal),
            Extra::Code(_) => None,
        })
    }

    /// By slot. It may go on beyond the routine's last.
    #[inline]
    pub fn buffers_of(&self, passes: &Passes) -> &IndexSlice<Slot, [JobBufferId]> {
        IndexSlice::from_slice(&self.buffers[passes.first_buffer..])
    }

    /// `count` rows, from that of the pass `first` on.
    #[inline]
    pub fn rows_of(&self, passes: &Passes, first: usize, count: usize) -> Rows<'_> {
        debug_assert!(first + count <= passes.count);
        Rows::new(
            &self.words[passes.first_word + first * passes.row_width..],
            passes.row_width,
            count,
        )
    }

    pub fn row_mut(&mut self, passes: &Passes, pass: usize) -> &mut [Word] {
        debug_assert!(pass < passes.count);
        &mut self.words[passes.first_word + pass * passes.row_width..][..passes.row_width]
    }
}

impl Passes {
    #[inline]
    pub fn end_of_rows(&self) -> usize {
        self.first_word + self.count * self.row_width
    }

    /// Only a single pass has any.
    pub fn extra_index(&self, extra: ExtraId) -> usize {
        debug_assert_eq!(self.count, 1);
        self.first_extra + extra.index()
    }
}

impl Extra {
    pub fn event(signal: Arc<Signal>) -> Self {
        Self::Event { signal, is_watched: false }
    }
}
