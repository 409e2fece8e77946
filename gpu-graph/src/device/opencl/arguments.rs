//! Gives a kernel its arguments with as few calls as possible.
//!
//! A `cl_kernel` keeps its arguments, so only those that change need setting. A loop that swaps its
//! buffers would change them on every pass, so a kernel has several `cl_kernel`s, and each set of
//! buffers goes back to the one that had it last.

use std::ffi::{CString, c_void};
use std::sync::Arc;
use std::{fmt, ptr};

use qcell::{QCell, QCellOwner, QCellOwnerID};

use super::api::{Failure, Raw, call, create, handle};
use super::program::ProgramHandle;
use crate::device::{BoundLaunch, KernelArgument};

handle!(KernelHandle, clReleaseKernel);

/// Enough for a few stages that rotate a few buffers.
const MOST_INSTANCES: usize = 16;
/// A `cl_kernel` costs as much as hundreds of arguments, so a short run makes do with one.
const MISSES_PER_INSTANCE: usize = 8;

pub struct Instances {
    first: usize,
    state: QCell<InstanceSet>,
    program: Arc<ProgramHandle>,
    name: CString,
}

struct InstanceSet {
    all: Vec<Instance>,
    misses: usize,
}

struct Instance {
    /// A hash of the memory that it was last given. It is only a hint.
    buffers: u64,
    handle: KernelHandle,
    /// For each argument, a number that identifies what it holds, where there is one.
    current: Box<[Option<u64>]>,
    last_argument: Vec<u8>,
}

impl Instances {
    pub fn new(
        program: Arc<ProgramHandle>,
        name: CString,
        handle: KernelHandle,
        parameters: usize,
        owner: QCellOwnerID,
    ) -> Self {
        let first = handle.0.expose_provenance();
        let state = InstanceSet { all: vec![Instance::new(handle, parameters)], misses: 0 };
        Self { first, state: QCell::new(owner, state), program, name }
    }

    /// For queries.
    pub fn first(&self) -> Raw {
        super::api::raw(self.first)
    }

    /// Returns a `cl_kernel` that has these arguments until `owner` is next used.
    ///
    /// # Safety
    /// Each value is plain data, or a live sampler where the parameter is one.
    #[inline(always)]
    pub unsafe fn bind(
        &self,
        owner: &mut QCellOwner,
        &BoundLaunch { arguments, memory, row, last_argument, .. }: &BoundLaunch,
    ) -> Result<Raw, Failure> {
        let buffers = arguments.iter().filter_map(|argument| memory[argument.buffer()?]);
        let buffers = buffers.fold(0, |hash: u64, memory| hash.rotate_left(21) ^ memory.id);
        let state = self.state.rw(owner);
        let known = state.all.iter().position(|instance| instance.buffers == buffers);
        let index = known.unwrap_or_else(|| self.make_room(state, buffers));
        let instance = &mut state.all[index];
        for (position, argument) in arguments.iter().enumerate() {
            match *argument {
                KernelArgument::Memory(_) | KernelArgument::Shared(..) | KernelArgument::Null => {
                    let memory = argument.buffer_in(row).and_then(|binding| memory[binding]);
                    let (handle, id) = memory.map_or((0, 0), |m| (m.handle, m.id));
                    instance.set(position, Some(id), size_of::<Raw>(), (&raw const handle).cast())
                }
                KernelArgument::View(..) => unreachable!("`Views` has put memory in its place"),
                KernelArgument::Local(cell) => {
                    let bytes = *cell.get(row);
                    instance.set(position, Some(bytes as u64), bytes, ptr::null())
                }
                KernelArgument::Value(cell) => {
                    let word = cell.as_word(row);
                    if word.is_some() && instance.current[position] == word {
                        continue;
                    }
                    let bytes = cell.get(row);
                    instance.set(position, word, bytes.len(), bytes.as_ptr().cast())
                }
            }?;
        }
        if !last_argument.is_empty() && instance.last_argument != last_argument {
            instance.last_argument.clear();
            instance.set(
                arguments.len(),
                None,
                last_argument.len(),
                last_argument.as_ptr().cast(),
            )?;
            instance.last_argument.extend(last_argument);
        }
        Ok(instance.handle.0)
    }

    /// Returns the instance that is to take a set of buffers that none has.
    fn make_room(&self, state: &mut InstanceSet, buffers: u64) -> usize {
        state.misses = state.misses.wrapping_add(1);
        let may_grow =
            state.all.len() < MOST_INSTANCES && state.misses.is_multiple_of(MISSES_PER_INSTANCE);
        let created = may_grow.then(|| create!(clCreateKernel(self.program.0, self.name.as_ptr())));
        if let Some(Ok(raw)) = created {
            state.all.push(Instance::new(KernelHandle(raw), state.all[0].current.len()));
        }
        // While it grows, the others keep what they have. Once it is full, they take turns.
        let newest = state.all.len() - 1;
        let index =
            if newest + 1 < MOST_INSTANCES { newest } else { state.misses % MOST_INSTANCES };
        state.all[index].buffers = buffers;
        index
    }
}

impl Instance {
    fn new(handle: KernelHandle, parameters: usize) -> Self {
        Self {
            buffers: 0,
            handle,
            current: vec![None; parameters].into(),
            last_argument: Vec::new(),
        }
    }

    #[inline(always)]
    fn set(
        &mut self,
        position: usize,
        identity: Option<u64>,
        size: usize,
        value: *const c_void,
    ) -> Result<(), Failure> {
        let current = &mut self.current[position];
        if identity.is_none() || *current != identity {
            *current = None;
            call!(clSetKernelArg(self.handle.0, position as u32, size, value))?;
            *current = identity;
        }
        Ok(())
    }
}

impl fmt::Debug for Instances {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Instances").field(&self.name).finish()
    }
}
