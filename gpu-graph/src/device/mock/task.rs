//! What the mock's commands do.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::{ptr, slice};

use crate::device::KernelArgument;
use crate::device::operation::{BoundLaunch, Operation, Place};
use crate::sync::lock;

/// Rust that stands in for a kernel of one dimension.
#[derive(Clone, Copy, Debug)]
pub struct MockKernel {
    pub name: &'static str,
    pub parameters: usize,
    /// Does the work of one global id.
    pub run: fn(usize, &Arguments),
}

/// A kernel's arguments, by position. Each is an array of `u32`, and a value is an array of one.
#[derive(Debug)]
pub struct Arguments(Vec<StorageRange>);

impl Arguments {
    pub fn get(&self, position: usize, index: usize) -> u32 {
        self.0[position].with(|bytes| bytemuck::pod_read_unaligned(&bytes[4 * index..][..4]))
    }

    pub fn set(&self, position: usize, index: usize, value: u32) {
        self.0[position]
            .with(|bytes| bytes[4 * index..][..4].copy_from_slice(&value.to_ne_bytes()));
    }
}

#[derive(Debug, Default)]
pub struct Storage(Mutex<Vec<u8>>);

impl Storage {
    pub fn with_rubbish(bytes: usize) -> Self {
        Self(Mutex::new(vec![0xA5; bytes]))
    }
}

#[derive(Debug)]
pub struct StorageRange(Arc<Storage>, Range<usize>);

impl StorageRange {
    fn new(Place { memory, offset }: Place, bytes: usize) -> Self {
        Self(memory._object.open::<Arc<Storage>>().clone(), offset..offset + bytes)
    }

    fn of_value(bytes: &[u8]) -> Self {
        Self(Arc::new(Storage(bytes.to_vec().into())), 0..bytes.len())
    }

    fn with<R>(&self, work: impl FnOnce(&mut [u8]) -> R) -> R {
        work(&mut lock(&self.0.0)[self.1.clone()])
    }
}

/// An [`Operation`] that owns what it needs, but for host memory, which it has by address.
#[derive(Debug)]
pub enum Task {
    Nothing,
    Launch { kernel: MockKernel, items: Range<usize>, arguments: Arguments },
    Write { from: usize, to: StorageRange },
    Read { from: StorageRange, to: usize },
    Copy { from: StorageRange, to: StorageRange },
    Fill { to: StorageRange, element: Vec<u8> },
}

impl Task {
    pub fn clear(storage: &Arc<Storage>, bytes: usize) -> Self {
        Self::Fill { to: StorageRange(storage.clone(), 0..bytes), element: vec![0] }
    }

    pub fn of(operation: Operation) -> Self {
        match operation {
            Operation::Marker | Operation::Publish { .. } => Self::Nothing,
            Operation::Launch(&BoundLaunch { kernel, size, arguments, memory, row, .. }) => {
                let arguments = arguments.iter().map(|&argument| {
                    let memory = argument.buffer_in(row).and_then(|binding| memory[binding]);
                    let (memory, bytes) = match (argument, memory) {
                        (KernelArgument::Value(cell), _) => {
                            return StorageRange::of_value(cell.get(row));
                        }
                        (_, None) => return StorageRange::of_value(&[]),
                        (KernelArgument::View(_, span), Some(memory)) => {
                            (memory, span.get(row).bytes())
                        }
                        (_, Some(memory)) => (memory, 0..memory.layout.bytes),
                    };
                    StorageRange::new(Place { memory, offset: bytes.start }, bytes.len())
                });
                let arguments = Arguments(arguments.collect());
                let items = size.origin[0]..size.origin[0] + size.global[0];
                Self::Launch { kernel: *kernel.object.open(), items, arguments }
            }
            Operation::Write { from, to, bytes } => {
                Self::Write { from: from.expose_provenance(), to: StorageRange::new(to, bytes) }
            }
            Operation::Read { from, to, bytes } => {
                Self::Read { from: StorageRange::new(from, bytes), to: to.expose_provenance() }
            }
            Operation::Copy { from, to, bytes } => Self::Copy {
                from: StorageRange::new(from, bytes),
                to: StorageRange::new(to, bytes),
            },
            Operation::Fill { to, bytes, element } => {
                Self::Fill { to: StorageRange::new(to, bytes), element: element.into() }
            }
        }
    }

    /// # Safety
    /// The host memory that it names is valid, and nothing else uses it meanwhile.
    pub unsafe fn run(self) {
        match self {
            Self::Nothing => {}
            Self::Launch { kernel, items, arguments } => {
                items.for_each(|item| (kernel.run)(item, &arguments));
            }
            Self::Write { from, to } => to.with(|to| {
                let from = ptr::with_exposed_provenance(from);
                // SAFETY: the caller's promise.
                to.copy_from_slice(unsafe { slice::from_raw_parts(from, to.len()) });
            }),
            Self::Read { from, to } => from.with(|from| {
                let to = ptr::with_exposed_provenance_mut::<u8>(to);
                // SAFETY: the caller's promise.
                unsafe { to.copy_from_nonoverlapping(from.as_ptr(), from.len()) };
            }),
            Self::Copy { from, to } => {
                let bytes = from.with(|from| from.to_vec());
                to.with(|to| to.copy_from_slice(&bytes));
            }
            Self::Fill { to, element } => to.with(|to| {
                to.chunks_mut(element.len()).for_each(|each| each.copy_from_slice(&element));
            }),
        }
    }
}
