//! Collects what a launch's body does into batches.

use std::marker::PhantomData;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::{fmt, future, mem};

use bytemuck::Pod;

use crate::execution::{Batch, Declaration, Mailbox, OpId, Until};
use crate::memory::{Handle, HostBlock, Shape};
use crate::step::same_context;
use crate::sync::lock;
use crate::types::Pixel;
use crate::{Buffer, Context, HostBuffer, Image, Result};

/// Where a buffer of a graph's body is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Binding {
    Slot(usize),
    /// It comes from the host or goes there, and gets a slot once its sizes are known.
    Transfer(usize),
}

/// A buffer, as a body's expressions see it and as a subgraph takes it to read.
pub struct Reads<T: ?Sized> {
    pub(super) binding: Binding,
    shape: Shape,
    element: PhantomData<fn(&T)>,
}

/// A buffer that a subgraph may write.
#[derive(Debug)]
pub struct Writes<T: ?Sized>(pub Reads<T>);

impl<T: ?Sized> Reads<T> {
    pub(super) fn new(binding: Binding, shape: Shape) -> Self {
        Self { binding, shape, element: PhantomData }
    }

    pub fn len(&self) -> usize {
        self.shape.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<P, const N: usize> Reads<Image<P, N>> {
    pub fn width(&self) -> usize {
        self.shape.extent()[0]
    }

    pub fn height(&self) -> usize {
        self.shape.extent()[1]
    }

    pub fn depth(&self) -> usize {
        self.shape.extent()[2]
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
        write!(f, "{} on the device", self.shape)
    }
}

/// Host memory with its number of elements. A result has none until it is declared.
pub(super) type Transfer = Option<(Arc<HostBlock>, usize)>;

#[derive(Debug)]
pub struct Recorder {
    pub(super) context: Context,
    pub(super) batch: Batch,
    /// The ops of whole passes. A pass that fails half-way is dropped.
    pub(super) committed: usize,
    /// By slot.
    pub(super) shapes: Vec<Shape>,
    pub(super) transfers: Vec<Transfer>,
    /// Whether the device may work in host memory directly.
    pub(super) lends_host_memory: bool,
    /// The ops of earlier batches.
    pub(super) ops_before: OpId,
    pub(super) mailbox: Arc<Mutex<Mailbox>>,
    /// Passes of loops since the last batch, which count even if they record nothing.
    pub(super) passes: usize,
    pub(super) quota: usize,
    /// Not in the first batch, which may be captured.
    pub(super) may_repeat: bool,
    pub(super) has_failed: bool,
    free_slots: Vec<usize>,
}

impl Recorder {
    pub(super) fn new(context: &Context, quota: usize, lends_host_memory: bool) -> Self {
        Self {
            context: context.clone(),
            batch: Batch::default(),
            committed: 0,
            shapes: Vec::new(),
            transfers: Vec::new(),
            lends_host_memory,
            ops_before: 0,
            mailbox: Arc::new(Mutex::new(Mailbox { quota, ..Mailbox::default() })),
            passes: 0,
            quota,
            may_repeat: false,
            has_failed: false,
            free_slots: Vec::new(),
        }
    }

    pub fn slice<T: Pod, As: ?Sized>(&mut self, data: &[T]) -> Result<Reads<As>> {
        let shape = Shape::buffer(data.len(), size_of::<T>())?;
        self.context.check(shape)?;
        let block = self.context.engine().host_pool.stage(bytemuck::cast_slice(data))?;
        Ok(self.transfer(Some((Arc::new(block), data.len())), shape))
    }

    pub fn host_buffer<T: Pod>(&mut self, data: HostBuffer<T>) -> Result<Reads<[T]>> {
        let shape = Shape::buffer(data.len(), size_of::<T>())?;
        Ok(self.transfer(Some((data.into_block(), shape.len())), shape))
    }

    pub fn result<T: ?Sized>(&mut self) -> Reads<T> {
        self.transfer(None, Shape::default())
    }

    pub fn buffer<T>(
        &mut self,
        name: &'static str,
        buffer: &Buffer<T>,
        writes: bool,
    ) -> Result<Reads<[T]>> {
        self.resident(name, &buffer.handle, writes)
    }

    pub fn image<P: Pixel, const N: usize>(
        &mut self,
        name: &'static str,
        image: &Image<P, N>,
        writes: bool,
    ) -> Result<Reads<Image<P, N>>> {
        self.resident(name, &image.handle, writes)
    }

    /// # Safety
    /// `result` has elements of `T`, and the buffer is only used once the run has succeeded.
    pub unsafe fn take_result<T: Pod, As: ?Sized>(&mut self, result: Reads<As>) -> HostBuffer<T> {
        let Binding::Transfer(index) = result.binding else {
            unreachable!("a result is a transfer")
        };
        let (block, len) = self.transfers[index].take().expect("a body declares its results");
        // SAFETY: the caller's promise.
        unsafe { HostBuffer::new(block, len) }
    }

    fn transfer<T: ?Sized>(&mut self, transfer: Transfer, shape: Shape) -> Reads<T> {
        self.transfers.push(transfer);
        Reads::new(Binding::Transfer(self.transfers.len() - 1), shape)
    }

    fn resident<T: ?Sized>(
        &mut self,
        name: &'static str,
        handle: &Arc<Handle>,
        writes: bool,
    ) -> Result<Reads<T>> {
        same_context(self.context.engine(), &handle.engine, format_args!("`{name}`"))?;
        let slot = self.declare(Declaration::shared(name, handle, writes));
        Ok(Reads::new(Binding::Slot(slot), handle.shape))
    }

    pub(super) fn declare(&mut self, declaration: Declaration) -> usize {
        let slot = self.free_slots.pop().unwrap_or(self.shapes.len());
        self.shapes.resize(self.shapes.len().max(slot + 1), Shape::default());
        self.shapes[slot] = declaration.shape;
        self.batch.declared.push((slot, declaration));
        slot
    }

    /// Hands the batch to the scheduler, and goes on when that says so.
    pub(super) async fn suspend(&mut self, until: Until) {
        let (ops, slots, values) =
            (self.batch.ops.len(), self.batch.slots.len(), self.batch.values.len());
        self.hand_over(Some(until));
        let mut has_yielded = false;
        future::poll_fn(|_| {
            if mem::replace(&mut has_yielded, true) { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
        // The next batch is likely to be much the same.
        self.batch.ops.reserve(ops);
        self.batch.slots.reserve(slots);
        self.batch.values.reserve(values);
        let mut mailbox = lock(&self.mailbox);
        self.free_slots.append(&mut mailbox.freed);
        (self.quota, self.has_failed, self.passes) = (mailbox.quota, mailbox.has_failed, 0);
        self.may_repeat = mailbox.may_repeat;
    }

    fn hand_over(&mut self, until: Option<Until>) {
        self.batch.ops.truncate(mem::take(&mut self.committed));
        self.ops_before += self.batch.ops.len() as OpId;
        let mut mailbox = lock(&self.mailbox);
        (mailbox.batch, mailbox.until) = (mem::take(&mut self.batch), until);
    }
}

/// However the body ends, the stages that it got through still run.
impl Drop for Recorder {
    fn drop(&mut self) {
        self.hand_over(None);
    }
}
