//! Submits a list one command at a time, for a device that cannot take it whole.

use std::ptr;
use std::time::Instant;

use index_vec::{IndexSlice, IndexVec};
use smallvec::SmallVec;

use super::{
    Action, Binding, Call, CommandId, Event, Memory, Queue, Refusal, Submission, Timing, Word,
    WorkSize,
};
use crate::{Result, Stats};

pub type Table<'m> = IndexSlice<Binding, [Option<&'m Memory>]>;

/// A command with its bindings and cells looked up. No size is zero.
#[derive(Clone, Copy, Debug)]
pub enum Operation<'a> {
    Launch {
        call: &'a Call,
        size: &'a WorkSize,
        memory: &'a Table<'a>,
        row: &'a [Word],
    },
    Write {
        from: *const u8,
        to: Place<'a>,
        bytes: usize,
    },
    Read {
        from: Place<'a>,
        to: *mut u8,
        bytes: usize,
    },
    /// Brings the host memory that a buffer borrows up to date.
    Publish {
        memory: &'a Memory,
        bytes: usize,
    },
    Copy {
        from: Place<'a>,
        to: Place<'a>,
        bytes: usize,
    },
    /// `element` is one element of a buffer, or one pixel of an image.
    Fill {
        to: Place<'a>,
        bytes: usize,
        element: &'a [u8],
    },
    /// Only waits.
    Marker,
}

/// A byte offset in a buffer, or a whole image.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    pub memory: &'a Memory,
    pub offset: usize,
}

/// A device that takes one operation at a time.
pub trait Enqueue {
    /// Queues an operation behind some events, and returns its event if it `signals`.
    fn enqueue(
        &mut self,
        queue: &Queue,
        operation: Operation,
        waits: &[&Event],
        signals: bool,
    ) -> Result<Option<Event>>;
}

#[inline]
pub fn replay(submission: Submission, mut device: impl Enqueue) -> Result<(), Refusal> {
    // Most submissions involve no event, and the loop is half as long when the compiler knows that.
    match submission {
        Submission { queues: [_], waits: [], timings: None, .. } => {
            enqueue_all::<false>(submission, &mut device)
        }
        _ => enqueue_all::<true>(submission, &mut device),
    }
}

#[inline(never)]
fn enqueue_all<const HAS_EVENTS: bool>(
    submission: Submission,
    device: &mut impl Enqueue,
) -> Result<(), Refusal> {
    let Submission { list, memory, rows, queues, mut waits, stats, mut timings } = submission;
    // On one queue, the order of the list is all that its edges need.
    let has_edges = HAS_EVENTS && queues.len() > 1;
    debug_assert!(rows.len() == 1 || !has_edges, "edges do not reach from row to row");
    let mut events = IndexVec::<CommandId, Option<Event>>::new();
    events.resize(if has_edges { list.commands.len() } else { 0 }, None);

    for number in 0..rows.len() {
        let row = rows.get(number);
        for (id, command) in list.commands.iter_enumerated() {
            if let Action::Swap(a, b) = command.action {
                memory.swap(a, b);
            }
            let refused = |error| Refusal { row: number, command: id, error };
            let operation = resolve(&command.action, memory, row);
            if !HAS_EVENTS {
                if let Some(operation) = operation {
                    device.enqueue(queues[0], operation, &[], false).map_err(refused)?;
                    count(&command.action, operation, stats);
                }
                continue;
            }
            let mut awaited = SmallVec::<[&Event; 4]>::new();
            while let [(waiter, event), later @ ..] = waits
                && *waiter == id
            {
                awaited.push(event);
                waits = later;
            }
            let mut queue = queues[0];
            if has_edges {
                queue = queues[command.branch.index()];
                awaited.extend(command.waits.iter().filter_map(|&other| events[other].as_ref()));
            }
            let signals = has_edges && command.is_awaited;
            let operation = match operation {
                Some(operation) => operation,
                None if signals || !awaited.is_empty() => Operation::Marker,
                None => continue,
            };
            let is_timed = timings.is_some() && !matches!(operation, Operation::Marker);
            let sent = is_timed.then(Instant::now);
            let event =
                device.enqueue(queue, operation, &awaited, signals || is_timed).map_err(refused)?;
            let bytes = count(&command.action, operation, stats);
            drop(awaited);
            let Some(event) = event else { continue };
            stats.events += 1;
            if let (Some(sent), Some(timings)) = (sent, &mut timings) {
                timings.push(Timing {
                    row: number,
                    command: id,
                    sent,
                    event: event.clone(),
                    bytes,
                });
            }
            if signals {
                events[id] = Some(event);
            }
        }
    }
    Ok(())
}

/// `None` if there is nothing for the device to do.
#[inline(always)]
fn resolve<'a>(action: &'a Action, memory: &'a Table, row: &'a [Word]) -> Option<Operation<'a>> {
    let place = |binding: Binding, offset| Some(Place { memory: memory[binding]?, offset });
    let (operation, bytes) = match *action {
        Action::Nothing | Action::Swap(..) => return None,
        Action::Launch(ref launch) => {
            let size = launch.size.get(row);
            let call = || &launch.variants[size.variant];
            return (!size.is_empty()).then(|| Operation::Launch {
                call: call(),
                size,
                memory,
                row,
            });
        }
        Action::Upload(to, cell) => {
            let (transfer, bytes) = (cell.get(row), cell.get(row).bytes);
            let to = place(to, transfer.offset)?;
            if to.memory.borrowed == Some(transfer.host) {
                return None;
            }
            let from = ptr::with_exposed_provenance(transfer.host);
            (Operation::Write { from, to, bytes }, bytes)
        }
        Action::Download(from, cell) => {
            let (transfer, bytes) = (cell.get(row), cell.get(row).bytes);
            let from = place(from, transfer.offset)?;
            if from.memory.borrowed == Some(transfer.host) {
                return Some(Operation::Publish { memory: from.memory, bytes });
            }
            let to = ptr::with_exposed_provenance_mut(transfer.host);
            (Operation::Read { from, to, bytes }, bytes)
        }
        Action::Copy(from, to, cell) => {
            let (copying, bytes) = (cell.get(row), cell.get(row).bytes);
            let (from, to) = (place(from, copying.from)?, place(to, copying.to)?);
            (Operation::Copy { from, to, bytes }, bytes)
        }
        Action::Fill(to, cell) => {
            let (filling, bytes) = (cell.get(row), cell.get(row).bytes);
            let element = cell.followed_by(filling.element_bytes).get(row);
            (Operation::Fill { to: place(to, filling.offset)?, bytes, element }, bytes)
        }
    };
    (bytes > 0).then_some(operation)
}

/// Adds an operation to the counters, and returns the bytes that it moves.
#[inline(always)]
fn count(action: &Action, operation: Operation, stats: &mut Stats) -> usize {
    stats.commands += u64::from(!matches!(operation, Operation::Marker));
    match operation {
        Operation::Marker => 0,
        Operation::Launch { .. } => {
            stats.kernels += 1;
            if let Action::Launch(launch) = action {
                stats.fused_stages += u64::from(launch.fused_stages);
            }
            0
        }
        Operation::Write { bytes, .. } => {
            stats.bytes_uploaded += bytes as u64;
            bytes
        }
        Operation::Read { bytes, .. } => {
            stats.bytes_downloaded += bytes as u64;
            bytes
        }
        Operation::Publish { bytes, .. }
        | Operation::Copy { bytes, .. }
        | Operation::Fill { bytes, .. } => bytes,
    }
}
