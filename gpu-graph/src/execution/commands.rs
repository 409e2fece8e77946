//! Turns an op that may go into commands on a lane.

use std::time::Instant;

use super::buffers::Buffers;
use super::device_pool::Storage;
use super::points::Points;
use super::slots::Slot;
use super::submission::{Outcome, Submission};
use super::{Action, Argument, Call};
use crate::driver::{Command, Memory, Place, WorkSize};
use crate::profile::{Enqueued, Part};
use crate::{Error, ErrorKind, Result};

/// Where an op's commands go.
pub struct Route {
    pub lane: usize,
    pub after: Points,
}

/// A command, with its buffers named by slot.
#[derive(Clone, Copy)]
pub enum Request<'a> {
    Kernel(&'a Call, &'a WorkSize),
    Write {
        from: *const u8,
        to: (usize, usize),
        bytes: usize,
    },
    Read {
        from: (usize, usize),
        to: *mut u8,
        bytes: usize,
    },
    Copy {
        from: (usize, usize),
        to: (usize, usize),
        bytes: usize,
    },
    /// `element` is the start and length of a value in the batch.
    Fill {
        to: (usize, usize),
        bytes: usize,
        element: (usize, usize),
    },
    Publish(usize),
    Marker,
}

impl Submission<'_> {
    /// For kernels, transfers, fills and copies.
    #[inline]
    pub fn enqueue_op(&mut self, index: usize, after: Points) -> Result<Outcome> {
        let slot = |use_index| self.slot(index, use_index);
        let is_backed = || self.job.slots[slot(0)].backing.is_some();
        let (request, bytes, uses) = match (&self.batch.ops[index].action, &self.stage(index).call)
        {
            (&Action::Kernel { size, .. }, Some(call)) => {
                return self.launch(index, index, call, size, after);
            }
            (Action::Upload(_), _) if is_backed() => return Ok(Outcome::Submitted(after)),
            (Action::Upload(block), _) => {
                let bytes = block.len();
                (Request::Write { from: block.start(), to: (slot(0), 0), bytes }, bytes, 1)
            }
            (Action::Download(block), _) if is_backed() => {
                (Request::Publish(slot(0)), block.len(), 1)
            }
            (Action::Download(block), _) => {
                let bytes = block.len();
                (Request::Read { from: (slot(0), 0), to: block.start(), bytes }, bytes, 1)
            }
            (Action::Fill { to, element }, _) => {
                let (bytes, element) = (to.len(), (element.start, element.len()));
                (Request::Fill { to: (slot(0), to.start), bytes, element }, bytes, 1)
            }
            (Action::Copy { from, to }, _) => {
                let bytes = to.len();
                (Request::Copy { from: (slot(0), *from), to: (slot(1), to.start), bytes }, bytes, 2)
            }
            _ => return Ok(Outcome::Submitted(after)),
        };
        if bytes == 0 {
            return Ok(Outcome::Submitted(after));
        }
        let Some(route) = self.route(index, after, (0..uses).map(|n| (0, n)))? else {
            return Ok(Outcome::Held);
        };
        // SAFETY: the batch owns the host memory, and the recorder checked the ranges.
        unsafe { self.send(index, Part::Whole, &route, request, self.wants_event(index)) }?;
        Ok(Outcome::Submitted(self.shared.lanes.tail(route.lane).into()))
    }

    /// Launches the kernel of the ops from `first` to `last`, which are one op unless it is fused.
    #[inline]
    pub fn launch(
        &mut self,
        first: usize,
        last: usize,
        call: &Call,
        size: WorkSize,
        after: Points,
    ) -> Result<Outcome> {
        let buffers = call.arguments.iter().filter_map(|argument| match *argument {
            Argument::Memory { member, use_index } => Some((member, use_index)),
            _ => None,
        });
        let Some(route) = self.route(first, after, buffers)? else { return Ok(Outcome::Held) };
        self.set_arguments(first, call)?;
        let (request, signal) = (Request::Kernel(call, &size), self.wants_event(last));
        // SAFETY: the arguments are set, and `unsafe kernels` vouches for what the kernel does.
        unsafe { self.send(first, Part::Whole, &route, request, signal) }?;
        Ok(Outcome::Launched(self.shared.lanes.tail(route.lane)))
    }

    /// The lock is held from here to the enqueue, so no other thread's arguments get between.
    #[inline(always)]
    pub fn set_arguments(&mut self, first: usize, call: &Call) -> Result<()> {
        let kernel = call.kernel.handle.rw(&mut self.shared.kernels);
        for (position, argument) in call.arguments.iter().enumerate() {
            match argument {
                Argument::Memory { member, use_index } => {
                    let slot =
                        self.batch.slots[self.batch.ops[first + member].first_slot + use_index];
                    kernel.set_memory(position, memory(&self.shared.buffers, &self.job.slots[slot]))
                }
                Argument::Local(at) => kernel
                    .set_local(position, bytemuck::pod_read_unaligned(self.batch.value(first, at))),
                Argument::Items => {
                    let items = self.batch.ops[first].items() as u32;
                    // SAFETY: a wide kernel's last parameter is a `uint`.
                    unsafe { kernel.set_value(position, &items.to_ne_bytes()) }
                }
                // SAFETY: `new` matched the parameter with the driver's account of it, and the
                // context keeps its samplers for good.
                Argument::Value(at) => unsafe {
                    kernel.set_value(position, self.batch.value(first, at))
                },
            }?;
        }
        Ok(())
    }

    /// Only for another lane's wait list. The end of a batch gets markers once all is sent: on
    /// NVIDIA, an event delays its own kernel and those of the queues that share its channel.
    #[inline]
    pub fn wants_event(&self, index: usize) -> bool {
        self.stage(index).signals && !self.job.pacing.is_narrow
    }

    /// Chooses a lane and gives storage to the buffers, each named by a distance from `index` and
    /// a use. `None` means that the op must wait for memory.
    #[inline]
    pub fn route(
        &mut self,
        index: usize,
        after: Points,
        buffers: impl Iterator<Item = (usize, usize)>,
    ) -> Result<Option<Route>> {
        let lane = match self.job.only_lane {
            Some(lane) => lane,
            None => self.shared.lanes.choose(self.job.class, &after)?,
        };
        self.job.only_lane = self.job.pacing.is_narrow.then_some(lane);
        let mut route = Route { lane, after };
        for (member, use_index) in buffers {
            let slot = &self.job.slots[self.slot(index + member, use_index)];
            if lacks_storage(&self.shared.buffers, slot)
                && !self.provide(index + member, use_index, &mut route)?
            {
                return Ok(None);
            }
        }
        Ok(Some(route))
    }

    fn provide(&mut self, index: usize, use_index: usize, route: &mut Route) -> Result<bool> {
        let slot_index = self.slot(index, use_index);
        let Slot { shape, name, claim, ref backing, .. } = self.job.slots[slot_index];
        if let Some(block) = backing {
            // SAFETY: the job keeps the block until its commands have ended, and only then can
            // anyone else reach it.
            let storage = unsafe { Storage::over(&self.job.signal.engine.driver, block) }?;
            self.shared.buffers[claim.buffer].storage = Some(Box::new(storage));
            return Ok(true);
        }
        let user = (self.job.id.number, self.batch.id_of(self.batch.ops[index].pass));
        let lanes = &self.shared.lanes;
        let anyway = || route.after.iter().chain([lanes.tail(route.lane)]);
        let is_behind = |busy: &Points| busy.iter().all(|p| anyway().any(|q| lanes.implies(q, p)));
        let mut found = self.shared.pool.reuse(shape, user, is_behind);
        while found.is_none() {
            match self.allocate(slot_index, route.lane) {
                Ok(storage) => found = Some((storage, self.shared.lanes.tail(route.lane).into())),
                Err(error) if error.kind() != ErrorKind::OutOfMemory => return Err(error),
                Err(_) if self.shared.pool.trim() => {}
                Err(_) if !self.shared.lanes.have_passed(&self.shared.pool.trimmed_at) => {
                    self.shared.lanes.watch(&self.shared.pool.trimmed_at, self.job.id);
                    return Ok(false);
                }
                Err(error) => return Err(self.out_of_memory(&error, name, shape.bytes())),
            }
        }
        let (storage, busy_until) = found.unzip();
        let buffer = &mut self.shared.buffers[claim.buffer];
        buffer.storage = storage.map(Box::new);
        buffer.written.merge(&busy_until.unwrap_or_default());
        route.after.merge(&buffer.written);
        self.job.has_unplanned_waits |= !self.stage(index).uses[use_index].writes;
        Ok(true)
    }

    /// Clearing it also makes a lazy driver allocate now, when a failure can still be mended.
    fn allocate(&mut self, slot: usize, lane: usize) -> Result<Storage> {
        static ZEROS: [u8; 16] = [0; 16];
        let shape = self.job.slots[slot].shape;
        let storage = self.shared.pool.allocate(shape)?;
        let (to, bytes) = (Place { memory: &storage.memory, offset: 0 }, storage.capacity());
        let element = &ZEROS[..1 << bytes.trailing_zeros().min(4)];
        let clear = Command::Fill { to, bytes, element };
        // SAFETY: the only host memory is static.
        let cleared = unsafe { self.shared.lanes.enqueue(lane, &Points::default(), clear, false) };
        match cleared {
            Ok(_) => Ok(storage),
            Err(failure) => {
                self.shared.pool.discard(storage);
                Err(failure.into())
            }
        }
    }

    fn out_of_memory(&self, cause: &Error, name: &str, bytes: usize) -> Error {
        let purpose = if name.is_empty() { String::new() } else { format!(" for `{name}`") };
        let (used, device) = (self.shared.pool.bytes, &self.job.signal.engine.driver.device.info);
        let effect = format_args!(
            "could not allocate {bytes} bytes{purpose} while this context holds {used} of the \
             device's {}; drop some buffers or split the work",
            device.total_memory
        );
        cause.leads_to(ErrorKind::OutOfMemory, effect)
    }

    /// Enqueues one command. Its point is then the tail of the lane.
    ///
    /// # Safety
    /// As for [`Queue::enqueue`](crate::driver::Queue::enqueue).
    #[inline]
    pub unsafe fn send(
        &mut self,
        index: usize,
        part: Part,
        route: &Route,
        request: Request,
        signal: bool,
    ) -> Result<()> {
        let shared = &mut *self.shared;
        let place = |(slot, offset): (usize, usize)| {
            let memory = memory(&shared.buffers, &self.job.slots[slot]);
            Place { memory: memory.expect("`route` gave it storage"), offset }
        };
        let (command, bytes) = match request {
            Request::Kernel(call, size) => {
                shared.stats.kernels += 1;
                (Command::Kernel(call.kernel.handle.ro(&shared.kernels), size), 0)
            }
            Request::Write { from, to, bytes } => {
                shared.stats.bytes_uploaded += bytes as u64;
                (Command::Write { from, to: place(to), bytes }, bytes)
            }
            Request::Read { from, to, bytes } => {
                shared.stats.bytes_downloaded += bytes as u64;
                (Command::Read { from: place(from), to, bytes }, bytes)
            }
            Request::Copy { from, to, bytes } => {
                (Command::Copy { from: place(from), to: place(to), bytes }, bytes)
            }
            Request::Fill { to, bytes, element: (start, len) } => {
                let element = &self.batch.values[start..][..len];
                (Command::Fill { to: place(to), bytes, element }, bytes)
            }
            Request::Publish(slot) => {
                let bytes = self.job.slots[slot].shape.bytes();
                (Command::Publish(place((slot, 0)).memory, bytes), bytes)
            }
            Request::Marker => (Command::Marker, 0),
        };
        shared.stats.commands += 1;
        let is_timed = self.job.profiler.is_some() && !matches!(request, Request::Marker);
        let at = is_timed.then(Instant::now);
        // SAFETY: the caller's promise.
        let sent =
            unsafe { shared.lanes.enqueue(route.lane, &route.after, command, signal || is_timed) };
        let timed = sent.map(|event| at.and_then(|at| Some((at, event?.clone()))));
        let point = shared.lanes.tail(route.lane);
        self.batch.tracking.points.add(point);
        if let (Some((at, event)), Some(profiler)) = (timed?, &mut self.job.profiler) {
            profiler.note_command(self.batch, index, part, Enqueued { at, event, point, bytes });
        }
        Ok(())
    }
}

#[inline]
pub fn lacks_storage(buffers: &Buffers, slot: &Slot) -> bool {
    memory(buffers, slot).is_none() && slot.shape.bytes() > 0
}

#[inline]
pub fn memory<'a>(buffers: &'a Buffers, slot: &Slot) -> Option<&'a Memory> {
    buffers[slot.claim.buffer].storage.as_ref().map(|storage| &storage.memory)
}
