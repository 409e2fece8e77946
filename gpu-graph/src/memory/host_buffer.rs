//! Typed host memory for transfers.

use std::alloc::{Layout, handle_alloc_error};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::{fmt, slice};

use bytemuck::Pod;

use super::host_pool::{ALIGNMENT, HostBlock};

/// Pinned host memory that derefs to `[T]` and returns to its context's pool on drop.
///
/// Results arrive in one, and a `HostBuffer` parameter uploads with no staging copy. Get an empty
/// one from [`Context::host_buffer`](crate::Context::host_buffer). It is ordinary memory to every
/// other context, and it may outlive its own.
///
/// ```
/// # let ctx = gpu_graph::Context::open()?;
/// let mut values = ctx.upload(&[3, 1, 2])?.read()?.wait()?;
/// values.sort();
/// assert_eq!(Vec::from(values), [1, 2, 3]);
/// # Ok::<(), gpu_graph::Error>(())
/// ```
pub struct HostBuffer<T> {
    /// A download holds a second reference until it ends; only then does the user see this one.
    block: Arc<HostBlock>,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> HostBuffer<T> {
    /// # Safety
    /// `block` holds `len` elements, and nothing else accesses it once the buffer is dereferenced.
    pub(crate) unsafe fn new(block: Arc<HostBlock>, len: usize) -> Self {
        const { assert!(align_of::<T>() <= ALIGNMENT, "an element may be aligned to 256 at most") };
        Self { block, len, element: PhantomData }
    }

    pub(crate) fn into_block(self) -> Arc<HostBlock> {
        self.block
    }
}

/// The clone comes from the same pool. Like a `Vec`, it ends the process if the host has no memory.
impl<T: Pod> Clone for HostBuffer<T> {
    fn clone(&self) -> Self {
        let block = self.block.pool().take(size_of_val(&**self));
        let mut block = block.unwrap_or_else(|_| handle_alloc_error(Layout::for_value(&**self)));
        block.bytes_mut().copy_from_slice(bytemuck::cast_slice(self));
        // SAFETY: the block has that size and no other owner.
        unsafe { Self::new(Arc::new(block), self.len) }
    }
}

impl<T: Pod> From<HostBuffer<T>> for Vec<T> {
    fn from(buffer: HostBuffer<T>) -> Self {
        buffer.to_vec()
    }
}

impl<T: Pod> Deref for HostBuffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the block is aligned and initialised, any bytes are a `T`, and `new` has the rest.
        unsafe { slice::from_raw_parts(self.block.start().cast(), self.len) }
    }
}

impl<T: Pod> DerefMut for HostBuffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`. A `T` has no padding, so the bytes stay initialised.
        unsafe { slice::from_raw_parts_mut(self.block.start().cast(), self.len) }
    }
}

impl<T: Pod> AsRef<[T]> for HostBuffer<T> {
    fn as_ref(&self) -> &[T] {
        self
    }
}

impl<T: Pod> AsMut<[T]> for HostBuffer<T> {
    fn as_mut(&mut self) -> &mut [T] {
        self
    }
}

impl<'a, T: Pod> IntoIterator for &'a HostBuffer<T> {
    type Item = &'a T;
    type IntoIter = slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T: Pod + PartialEq, Other: AsRef<[T]> + ?Sized> PartialEq<Other> for HostBuffer<T> {
    fn eq(&self, other: &Other) -> bool {
        **self == *other.as_ref()
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for HostBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
