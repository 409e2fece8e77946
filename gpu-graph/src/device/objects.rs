//! What a device makes. Each wraps an object of that device's own, which only it can open.

use std::any::Any;
use std::collections::HashMap;
use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use gpu_graph_core::opencl_c::Space;

use super::Layout;
use crate::Error;

#[derive(Clone, Debug)]
pub(super) struct Object(Arc<dyn Any + Send + Sync>);

// Every device keeps its objects whole through a panic, since no user code runs inside its calls.
impl UnwindSafe for Object {}
impl RefUnwindSafe for Object {}

impl Object {
    pub fn new(object: impl Any + Send + Sync) -> Self {
        Self(Arc::new(object))
    }

    #[inline]
    pub fn open<T: Any>(&self) -> &T {
        self.0.downcast_ref().expect("a device only gets objects of its own")
    }
}

#[derive(Clone, Debug)]
pub struct Program {
    /// Whether it came from a binary. Its kernels then need not describe their parameters.
    pub is_loaded: bool,
    pub(super) object: Object,
}

#[derive(Clone, Debug)]
pub struct Event(pub(super) Object);

#[derive(Clone, Debug)]
pub enum Status {
    Pending,
    Complete,
    Failed(Error),
}

#[derive(Debug)]
pub struct Queue {
    /// What foreign code knows it by.
    pub handle: usize,
    pub(super) _object: Object,
}

#[derive(Clone, Debug)]
pub struct Kernel {
    /// The largest group that is worth asking the driver for. It may be more than it has stated.
    pub max_group_size: usize,
    /// The largest that the driver has promised to run.
    pub stated_group_size: usize,
    pub preferred_group_multiple: usize,
    /// The bytes of `__local` memory that it declares itself.
    pub own_local_memory: u64,
    pub private_memory: u64,
    pub required_group: Option<[usize; 3]>,
    pub parameter_count: usize,
    /// What an [`Optimizer`](super::Optimizer) knows it by. With one, it is only launched through that.
    pub tuner: Option<Arc<dyn Any + Send + Sync>>,
    pub(super) object: Object,
}

// As for `Object`.
impl UnwindSafe for Kernel {}
impl RefUnwindSafe for Kernel {}

/// A kernel's parameter as the device describes it.
#[derive(Debug)]
pub struct Declared {
    pub name: String,
    /// With typedefs unresolved.
    pub type_name: String,
    pub space: Option<Space>,
    pub is_image: bool,
}

/// A buffer or an image.
#[derive(Debug)]
pub struct Memory {
    /// What foreign code knows it by.
    pub handle: usize,
    pub layout: Layout,
    /// The address of the host memory that it borrows, if it does.
    pub borrowed: Option<usize>,
    /// Set if foreign code made it. That code expects its buffer's contents here, whatever happens.
    pub adopted: Option<Origin>,
    /// The handle of the buffer that holds its bytes: its own, that behind a 1D image buffer, or none.
    pub(super) buffer: Option<usize>,
    /// Unlike the handle, never used again for other memory. It is not zero.
    pub(super) id: u64,
    /// What a device has made for views of it, by their bytes. They go before it does.
    pub(super) parts: Mutex<HashMap<Range<usize>, Arc<Self>>>,
    pub(super) _object: Object,
}

/// Where memory lies in the buffer that it is a part of. That may be itself.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub parent: usize,
    pub offset: usize,
}

impl Memory {
    pub(super) fn new(handle: usize, layout: Layout, object: impl Any + Send + Sync) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = NEXT_ID.fetch_add(1, Relaxed);
        let buffer = layout.image.is_none().then_some(handle);
        Self {
            handle,
            layout,
            borrowed: None,
            adopted: None,
            buffer,
            id,
            parts: Mutex::default(),
            _object: Object::new(object),
        }
    }

    /// Whether it is the library's to use again for another buffer.
    pub fn is_own(&self) -> bool {
        self.borrowed.is_none() && self.adopted.is_none()
    }

    /// Whether a byte of one is also a byte of the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other]
            .map(|memory| memory.adopted.unwrap_or(Origin { parent: memory.handle, offset: 0 }));
        ours.parent == theirs.parent
            && ours.offset < theirs.offset + other.layout.bytes
            && theirs.offset < ours.offset + self.layout.bytes
    }
}

/// Page-locked host memory, with unspecified contents.
#[derive(Debug)]
pub struct Pinned {
    pub start: NonNull<u8>,
    pub(super) _object: Object,
}
