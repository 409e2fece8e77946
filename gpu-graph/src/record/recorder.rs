//! Collects the passes of a launch's body into batches.

use std::cell::Cell;
use std::mem::{self, ManuallyDrop};
use std::ops::Deref;
use std::sync::Arc;
use std::task::Poll;
use std::{fmt, future};

use bytemuck::Pod;
use gpu_graph_core::hazards::Access;

use super::built::Built;
use super::ledger::{Given, Ledger};
use super::{BufferName, Sizes, Value};
use crate::compile::SegmentId;
use crate::device::Shape;
use crate::memory::Slices;
use crate::schedule::{Batch, Engine, Handle, JobBufferId, Mailbox, Until};
use crate::types::Pixel;
use crate::{Buffer, HostBuffer, Image, Result};

/// A buffer, as a subgraph takes it to read.
pub struct Reads<T: ?Sized> {
    /// Scratch that is private to a segment has none, and is never passed on.
    pub(super) given: Option<Given>,
    pub(super) sizes: Sizes<T>,
    /// In bytes. Only a view's is not zero.
    pub(super) start: usize,
}

/// A buffer that a subgraph may write.
#[derive(Debug)]
pub struct Writes<T: ?Sized>(pub Reads<T>);

impl<T: ?Sized> Reads<T> {
    #[inline]
    pub(super) fn new(given: Option<Given>, shape: Shape) -> Self {
        Self { given, sizes: Sizes::new(shape), start: 0 }
    }

    /// For one that is on the device.
    #[inline]
    pub(super) fn buffer(&self) -> JobBufferId {
        let Some(Given::Buffer(buffer)) = self.given else { unreachable!("it is on the device") };
        buffer
    }

    #[inline]
    pub fn named(self, buffer: usize) -> BufferName<T> {
        BufferName { sizes: self.sizes, buffer }
    }
}

impl<T: ?Sized> Deref for Reads<T> {
    type Target = Sizes<T>;

    #[inline]
    fn deref(&self) -> &Sizes<T> {
        &self.sizes
    }
}

impl<T: ?Sized> Clone for Reads<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Reads<T> {}

impl<T: ?Sized> fmt::Debug for Reads<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sizes.fmt(f)
    }
}

/// A launch's tables. The next launch on the same thread has them again, and allocates nothing.
#[derive(Debug, Default)]
pub(super) struct Tables {
    pub ledger: Ledger,
    /// By expression, while its stages are being bound. Closures and events do not stay here.
    pub values: Vec<Option<Value>>,
}

thread_local! {
    static SPARE: Cell<Option<Box<Tables>>> = const { Cell::new(None) };
}

/// Where the pass that is being recorded starts in the batch's words and extras.
#[derive(Clone, Copy, Debug)]
pub(super) struct OpenPass {
    pub first_word: usize,
    pub first_extra: usize,
}

/// How far the batch has come.
#[derive(Debug, Default)]
pub(super) struct Cursor {
    pub open_pass: Option<OpenPass>,
    /// Whether the last pass may have others joined to it.
    pub may_join: bool,
    /// Set if it may, and left the ledger as it found it: its segment, and the ledger's changes.
    pub steady: Option<(SegmentId, u64)>,
    /// The batch's commands, and the passes of loops, which count even if they record nothing.
    pub commands: usize,
    pub loop_passes: usize,
}

#[derive(Debug)]
pub struct Recorder {
    pub(super) engine: Arc<Engine>,
    pub(super) batch: ManuallyDrop<Box<Batch>>,
    pub(super) tables: ManuallyDrop<Box<Tables>>,
    pub(super) cursor: Cursor,
    /// Whether the device may work in host memory directly.
    pub(super) borrows_host_memory: bool,
    quota: usize,
    has_failed: bool,
}

impl Recorder {
    /// A loop yields once it has recorded `quota` commands.
    #[inline]
    pub(crate) fn new(
        built: &Built,
        engine: &Arc<Engine>,
        quota: usize,
        borrows_host_memory: bool,
    ) -> Self {
        let mut tables = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default();
        tables.ledger.start(built);
        if tables.values.len() < built.expressions {
            tables.values.resize_with(built.expressions, || None);
        }
        let (batch, tables) = (ManuallyDrop::new(Batch::new()), ManuallyDrop::new(tables));
        let (engine, cursor) = (engine.clone(), Cursor::default());
        Self { engine, batch, tables, cursor, borrows_host_memory, quota, has_failed: false }
    }

    pub fn slice<'a, T: Pod, As: ?Sized>(
        &mut self,
        data: &'a [T],
        slices: &mut Slices<'a>,
    ) -> Result<Reads<As>> {
        let shape = Shape::buffer(data.len(), size_of::<T>())?;
        self.engine.device().check(&shape)?;
        let block = slices.add(&self.engine.host_pool, bytemuck::cast_slice(data))?;
        let transfer = self.tables.ledger.add_transfer(Some((block, data.len())));
        Ok(Reads::new(Some(Given::Upload(transfer)), shape))
    }

    pub fn host_buffer<T: Pod>(&mut self, data: HostBuffer<T>) -> Result<Reads<[T]>> {
        let shape = Shape::buffer(data.len(), size_of::<T>())?;
        let transfer = self.tables.ledger.add_transfer(Some((data.into_block(), shape.len())));
        Ok(Reads::new(Some(Given::Upload(transfer)), shape))
    }

    pub fn result<T: ?Sized>(&mut self) -> Reads<T> {
        Reads::new(Some(Given::Download(self.tables.ledger.add_transfer(None))), Shape::default())
    }

    /// A result that stays on the device.
    pub fn resident_result<T: ?Sized>(&mut self) -> Reads<T> {
        Reads::new(Some(Given::Handover(self.tables.ledger.add_handover())), Shape::default())
    }

    pub(crate) fn take_handle<T: ?Sized>(&mut self, result: Reads<T>) -> Arc<Handle> {
        self.tables.ledger.take_handle(result.given)
    }

    pub fn buffer<T>(
        &mut self,
        name: &'static str,
        buffer: &Buffer<T>,
        writes: bool,
    ) -> Result<Reads<[T]>> {
        self.resident(name, &buffer.handle, writes)
    }

    pub fn image<P: Pixel, const N: usize, A>(
        &mut self,
        name: &'static str,
        image: &Image<P, N, A>,
        writes: bool,
    ) -> Result<Reads<Image<P, N, A>>> {
        self.resident(name, &image.handle, writes)
    }

    /// # Safety
    /// `result` has elements of `T`, and the buffer is only used once the run has succeeded.
    pub unsafe fn take_result<T: Pod, As: ?Sized>(&mut self, result: Reads<As>) -> HostBuffer<T> {
        let Some(Given::Download(transfer)) = result.given else { unreachable!("it is a result") };
        let (block, len) = self.tables.ledger.take_host_memory(transfer);
        // SAFETY: the caller's promise.
        unsafe { HostBuffer::new(block, len) }
    }

    #[inline]
    fn resident<T: ?Sized>(
        &mut self,
        name: &'static str,
        handle: &Arc<Handle>,
        writes: bool,
    ) -> Result<Reads<T>> {
        self.engine.check_owns(&handle.engine, format_args!("`{name}`"))?;
        let buffer = self.tables.ledger.claim(name, handle, Access::new(writes), &mut self.batch);
        Ok(Reads::new(Some(Given::Buffer(buffer)), handle.shape))
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.cursor.commands.max(self.cursor.loop_passes) >= self.quota
    }

    /// Whether a stage is known to have failed.
    #[inline]
    pub(super) fn has_failed(&self) -> bool {
        self.has_failed
    }

    /// Hands the batch to the scheduler, and goes on when that says so.
    pub(super) async fn suspend(&mut self, until: Until) {
        let (words, batch) = (self.batch.words.len(), mem::replace(&mut *self.batch, Batch::new()));
        self.hand_over(batch, Some(until));
        let mut has_yielded = false;
        future::poll_fn(|_| {
            if mem::replace(&mut has_yielded, true) { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
        // The next batch is likely to be much the same.
        self.batch.words.reserve(words);
        Mailbox::with(|mailbox| {
            self.tables.ledger.resume(&mut mailbox.freed);
            (self.quota, self.has_failed) = (mailbox.quota, mailbox.has_failed);
        });
    }

    #[inline]
    fn hand_over(&mut self, mut batch: Box<Batch>, until: Option<Until>) {
        // A pass that failed half-way is dropped.
        if let Some(OpenPass { first_extra, .. }) = mem::take(&mut self.cursor).open_pass {
            batch.extras.truncate(first_extra);
        }
        Mailbox::with(|mailbox| {
            debug_assert!(mailbox.batch.is_none(), "a poll leaves one batch");
            (mailbox.batch, mailbox.until) = (Some(batch), until);
        });
    }
}

/// However the body ends, the passes that it got through still run.
impl Drop for Recorder {
    fn drop(&mut self) {
        // SAFETY: each is taken once, here, and `hand_over` does not use the batch's field.
        let batch = unsafe { ManuallyDrop::take(&mut self.batch) };
        self.hand_over(batch, None);
        // SAFETY: as above.
        let mut tables = unsafe { ManuallyDrop::take(&mut self.tables) };
        tables.ledger.clear();
        _ = SPARE.try_with(|spare| spare.set(Some(tables)));
    }
}
