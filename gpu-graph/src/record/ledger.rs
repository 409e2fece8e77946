//! Which buffer each variable of a launch stands for, and what is known of it.
//!
//! Scratch in a loop would be a new buffer on every pass. Instead, a variable *keeps* its buffer
//! when its life ends, and the next pass has that again if it fits. Then passes differ only in
//! their rows, and go to the device as one.

use std::collections::BTreeSet;
use std::sync::Arc;

use gpu_graph_core::hazards::Access;
use gpu_graph_core::opencl_c::Scalar;
use index_vec::IndexVec;

use super::built::{Built, ShapeId, Variable, VariableId};
use crate::device::{ImageShape, Layout, Shape};
use crate::index::indices;
use crate::memory::HostBlock;
use crate::schedule::{Batch, Claimed, Declaration, End, Handle, JobBufferId};

/// Kernels on more than this are long enough for the pool's work not to matter, and the pool lets
/// one variable have what another is done with.
const MOST_KEPT_BYTES: usize = 64 << 20;

indices! {
    /// A parameter or a result that lives on the host.
    TransferId,
    /// A result that stays on the device.
    HandoverId,
}

/// What a graph is given for a parameter or a result.
#[derive(Clone, Copy, Debug)]
pub enum Given {
    Buffer(JobBufferId),
    /// These get a buffer once their sizes are known.
    Upload(TransferId),
    Download(TransferId),
    Handover(HandoverId),
}

/// The part of its buffer that a name stands for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Window {
    pub shape: Shape,
    /// In bytes.
    pub start: usize,
    /// Of a pick's element. The definition has that of any other.
    pub scalar: Option<Scalar>,
    /// Whether it is a pick that is `None`. Every view of that is empty.
    pub is_missing: bool,
}

impl From<Shape> for Window {
    #[inline]
    fn from(shape: Shape) -> Self {
        Self { shape, start: 0, scalar: None, is_missing: false }
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Holder {
    given: Option<Given>,
    buffer: Option<JobBufferId>,
    ownership: Ownership,
    /// Whether it has had a buffer of its own before this one.
    is_recurring: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Ownership {
    /// It has no buffer, or a caller's.
    #[default]
    None,
    /// The buffer's life is for it to end.
    Own,
    Kept,
    Ended,
}

#[derive(Clone, Copy, Debug, Default)]
struct BufferRecord {
    /// What it has room for, and what it holds now.
    capacity: Layout,
    bytes: usize,
    is_written: bool,
    starts_at_zero: bool,
    /// Not every write of such a buffer is noted, so it always counts as written.
    is_users: bool,
}

#[derive(Debug, Default)]
pub struct Ledger {
    holders: IndexVec<VariableId, Holder>,
    windows: IndexVec<ShapeId, Window>,
    buffers: IndexVec<JobBufferId, BufferRecord>,
    /// Host memory with its number of elements. A result has none until it is declared.
    transfers: IndexVec<TransferId, Option<(Arc<HostBlock>, usize)>>,
    handovers: IndexVec<HandoverId, Option<Arc<Handle>>>,
    /// Each list of scratch, with the variables that it has added for its entries.
    lists: Vec<(VariableId, Vec<VariableId>)>,
    unused_numbers: Vec<JobBufferId>,
    kept_bytes: usize,
    changes: u64,
    /// Not in a launch's first batch: there, passes that are independent must stay so even behind
    /// an event, or in a capture.
    may_keep: bool,
}

impl Ledger {
    #[inline]
    pub fn start(&mut self, built: &Built) {
        debug_assert!(self.holders.is_empty() && self.buffers.is_empty(), "`clear` came last");
        self.holders.resize(built.variables.len(), Holder::default());
        self.windows.resize(built.shapes, Window::default());
    }

    #[inline]
    pub fn clear(&mut self) {
        self.holders.clear();
        self.buffers.clear();
        self.transfers.clear();
        self.handovers.clear();
        self.lists.clear();
        self.unused_numbers.clear();
        (self.kept_bytes, self.may_keep) = (0, false);
    }

    /// Starts a later batch. The scheduler is done with the buffers that had the `freed` numbers.
    pub fn resume(&mut self, freed: &mut Vec<JobBufferId>) {
        self.unused_numbers.append(freed);
        self.may_keep = true;
        self.debug_assert_consistent();
    }

    fn debug_assert_consistent(&self) {
        // With a long list, a look at all in every batch would take minutes.
        const MOST_CHECKED: usize = 256;
        if self.holders.len() > MOST_CHECKED {
            return;
        }
        let with = |ownership| {
            let holders = self.holders.iter().filter(move |holder| holder.ownership == ownership);
            holders.map(|holder| holder.buffer.expect("it owns or keeps one"))
        };
        debug_assert_eq!(
            with(Ownership::Kept).map(|id| self.buffers[id].capacity.bytes).sum::<usize>(),
            self.kept_bytes
        );
        debug_assert!(
            (with(Ownership::Own).chain(with(Ownership::Kept)))
                .chain(self.unused_numbers.iter().copied())
                .try_fold(BTreeSet::new(), |mut seen, id| seen.insert(id).then_some(seen))
                .is_some(),
            "a number is unused, or one variable's"
        );
    }

    /// Grows whenever a variable gets or loses a buffer, or one is first written.
    #[inline]
    pub fn changes(&self) -> u64 {
        self.changes
    }

    #[inline]
    pub fn shape(&self, shape: ShapeId) -> &Shape {
        &self.windows[shape].shape
    }

    #[inline]
    pub fn window(&self, id: ShapeId) -> &Window {
        &self.windows[id]
    }

    #[inline]
    pub fn set_window(&mut self, id: ShapeId, window: impl Into<Window>) {
        self.windows[id] = window.into();
    }

    #[inline]
    pub fn image_shape(&self, buffer: JobBufferId) -> Option<ImageShape> {
        self.buffers[buffer].capacity.image
    }

    /// The user's buffers must come before any other.
    #[inline]
    pub fn claim(
        &mut self,
        name: &'static str,
        handle: &Arc<Handle>,
        access: Access,
        batch: &mut Batch,
    ) -> JobBufferId {
        debug_assert_eq!(self.buffers.len(), batch.claims.len());
        batch.claims.push(Claimed { name, handle: handle.clone(), access });
        let capacity = handle.shape.layout();
        self.buffers.push(BufferRecord {
            capacity,
            bytes: capacity.bytes,
            is_written: true,
            starts_at_zero: false,
            is_users: true,
        })
    }

    pub fn add_transfer(&mut self, host_memory: Option<(Arc<HostBlock>, usize)>) -> TransferId {
        self.transfers.push(host_memory)
    }

    pub fn set_host_memory(&mut self, transfer: TransferId, block: Arc<HostBlock>, len: usize) {
        self.transfers[transfer] = Some((block, len));
    }

    pub fn host_memory(&self, transfer: TransferId) -> &Arc<HostBlock> {
        &self.transfers[transfer].as_ref().expect("a body declares its results").0
    }

    pub fn take_host_memory(&mut self, transfer: TransferId) -> (Arc<HostBlock>, usize) {
        self.transfers[transfer].take().expect("a body declares its results")
    }

    pub fn add_handover(&mut self) -> HandoverId {
        self.handovers.push(None)
    }

    /// Makes the buffer that was declared last that of a handle.
    pub fn hand_over(&mut self, result: HandoverId, handle: Arc<Handle>, batch: &mut Batch) {
        let (_, declaration) = batch.declared.last_mut().expect("a result is never kept");
        declaration.handle = Some(handle.id());
        batch.results.push(handle.clone());
        self.handovers[result] = Some(handle);
    }

    pub fn take_handle(&mut self, result: Option<Given>) -> Arc<Handle> {
        let Some(Given::Handover(result)) = result else { unreachable!("it is such a result") };
        self.handovers[result].take().expect("a body declares its results")
    }

    /// Has a pick stand for a buffer, or else for an empty one of its own.
    #[inline]
    pub fn refer(
        &mut self,
        pick: VariableId,
        about: &Variable,
        buffer: Option<JobBufferId>,
        batch: &mut Batch,
    ) {
        let holder = self.holders[pick];
        let is_null = holder.ownership == Ownership::Own;
        match buffer {
            None if is_null => {}
            Some(_) if holder.ownership == Ownership::None && holder.buffer == buffer => {}
            None => _ = self.open(pick, about, Layout::default(), None, batch),
            Some(id) => {
                if let (Ownership::Own | Ownership::Kept, Some(null)) =
                    (holder.ownership, holder.buffer)
                {
                    batch.end(End::OfUses(null));
                }
                self.give(pick, Given::Buffer(id), false);
            }
        }
    }

    /// The variable of an entry of a list of scratch. It may be the next that the list has ever had.
    pub fn entry(&mut self, list: VariableId, index: usize) -> VariableId {
        let place = self.lists.iter().position(|&(other, _)| other == list).unwrap_or_else(|| {
            self.lists.push((list, Vec::new()));
            self.lists.len() - 1
        });
        let entries = &mut self.lists[place].1;
        entries
            .get(index)
            .copied()
            .unwrap_or_else(|| *entries.push_mut(self.holders.push(Holder::default())))
    }

    /// `is_own` if the graph was launched with it, and not called.
    #[inline]
    pub fn give(&mut self, variable: VariableId, given: Given, is_own: bool) {
        let buffer = if let Given::Buffer(buffer) = given { Some(buffer) } else { None };
        self.changes += 1;
        let ownership = if is_own && buffer.is_some() { Ownership::Own } else { Ownership::None };
        self.holders[variable] =
            Holder { given: Some(given), buffer, ownership, is_recurring: false };
    }

    #[inline]
    pub fn given(&self, variable: VariableId) -> Option<Given> {
        self.holders[variable].given
    }

    #[inline]
    pub fn buffer(&self, variable: VariableId) -> JobBufferId {
        self.holders[variable].buffer.expect("the macro declares a buffer before its uses")
    }

    #[inline]
    pub fn has_had_a_buffer(&self, variable: VariableId) -> bool {
        self.holders[variable].buffer.is_some()
    }

    /// Starts the life of a buffer with unspecified contents.
    #[inline]
    pub fn open(
        &mut self,
        variable: VariableId,
        about: &Variable,
        layout: Layout,
        borrowed: Option<Arc<HostBlock>>,
        batch: &mut Batch,
    ) -> JobBufferId {
        self.changes += 1;
        // A `break` or a `continue` may have left the last one open.
        self.close_own(variable, about, batch);
        // A kernel may test for the null pointer that an empty buffer is.
        let (holder, may_have_room) =
            (self.holders[variable], about.may_have_room() && layout.bytes > 0);
        if let (Ownership::Kept, Some(id)) = (holder.ownership, holder.buffer) {
            debug_assert!(borrowed.is_none(), "only scratch is kept");
            let buffer = &mut self.buffers[id];
            self.kept_bytes -= buffer.capacity.bytes;
            if buffer.capacity == layout || (may_have_room && buffer.capacity.holds(&layout)) {
                (buffer.bytes, buffer.is_written) = (layout.bytes, false);
                self.holders[variable].ownership = Ownership::Own;
                return id;
            }
            batch.end(End::OfUses(id));
        }
        let is_recurring = holder.ownership != Ownership::None;
        let may_grow = is_recurring && may_have_room && layout.bytes < MOST_KEPT_BYTES;
        let capacity = if may_grow { layout.rounded_up() } else { layout };
        let buffer = BufferRecord {
            capacity,
            bytes: layout.bytes,
            is_written: false,
            starts_at_zero: about.starts_at_zero,
            is_users: false,
        };
        let id = self.unused_numbers.pop().unwrap_or_else(|| self.buffers.push(buffer));
        self.buffers[id] = buffer;
        batch
            .declared
            .push((id, Declaration { name: about.name, layout: capacity, borrowed, handle: None }));
        self.holders[variable] =
            Holder { buffer: Some(id), ownership: Ownership::Own, is_recurring, ..holder };
        id
    }

    /// Ends the life of the variable's own buffer if it has one, or the lives of its entries.
    #[inline]
    pub fn close(&mut self, variable: VariableId, about: &Variable, batch: &mut Batch) {
        if let Some(place) = self.lists.iter().position(|&(list, _)| list == variable) {
            for index in 0..self.lists[place].1.len() {
                self.close_own(self.lists[place].1[index], about, batch);
            }
        }
        self.close_own(variable, about, batch);
    }

    #[inline]
    fn close_own(&mut self, variable: VariableId, about: &Variable, batch: &mut Batch) {
        let holder = &mut self.holders[variable];
        let (Ownership::Own, Some(id)) = (holder.ownership, holder.buffer) else { return };
        self.changes += 1;
        let kept_bytes = self.kept_bytes + self.buffers[id].capacity.bytes;
        // With a buffer of its own, a host stage's pass can overlap the device's last.
        if self.may_keep
            && holder.is_recurring
            && !about.meets_host
            && !about.is_result
            && kept_bytes <= MOST_KEPT_BYTES
        {
            debug_assert!(!self.buffers[id].is_users, "only scratch is kept");
            (holder.ownership, self.kept_bytes) = (Ownership::Kept, kept_bytes);
        } else {
            holder.ownership = Ownership::Ended;
            batch.end(End::OfUses(id));
        }
    }

    /// Lets other runs read a buffer of the user's that the launch is done writing.
    #[inline]
    pub fn seal(&self, variable: VariableId, batch: &mut Batch) {
        if let Holder { given: Some(Given::Buffer(id)), ownership: Ownership::Own, .. } =
            self.holders[variable]
        {
            batch.end(End::OfWrites(id));
        }
    }

    #[inline]
    pub fn starts_at_zero(&self, buffer: JobBufferId) -> bool {
        self.buffers[buffer].starts_at_zero
    }

    /// Its size in bytes, if nothing has written it.
    #[inline]
    pub fn unwritten_bytes(&self, buffer: JobBufferId) -> Option<usize> {
        let BufferRecord { bytes, is_written, .. } = self.buffers[buffer];
        (!is_written).then_some(bytes)
    }

    #[inline]
    pub fn set_written(&mut self, buffer: JobBufferId, is_written: bool) {
        let buffer = &mut self.buffers[buffer];
        let was_written = std::mem::replace(&mut buffer.is_written, is_written || buffer.is_users);
        self.changes += u64::from(buffer.is_written != was_written);
    }
}
