//! Takes the operations of one submission to their streams.
//!
//! Launches are not sent as they come, but recorded until something else must go to the driver, or
//! the recording is long enough. It is then sent as a graph if it has come before, and else launch by
//! launch. So a graph holds what the optimizer has chosen, and a launch that is to be timed simply
//! stands between two.

use std::sync::Arc;
use std::{mem, ptr};

use cudarc::driver::sys::CUstream;

use super::driver::{Failure, call};
use super::event::{Stamp, Stamps};
use super::graphs::{Graphs, Source};
use super::late_failures::LateFailures;
use super::launch::{self, Graph};
use super::movers::{self, Movers, address};
use super::owner::Owner;
use super::recording::{Function, Recording};
use super::wiring::Wiring;
use crate::device::objects::Object;
use crate::device::operation::Enqueue;
use crate::device::replay::replay;
use crate::device::{
    Action, CommandList, Destination, Event, Kernel, Operation, Position, Queue, Refusal,
    Submission,
};
use crate::{Error, Result};

/// A graph of fewer nodes is no faster than its launches.
const FEWEST_NODES: usize = 3;
/// A chain is cut about here, so that the device runs one piece while the host records the next.
/// The first pieces are shorter, so that it starts soon.
const PIECE: usize = 256;
const FIRST_PIECE: usize = 64;
/// Branches are not cut, since a cut would make them wait for each other.
const MOST_BRANCHED_COMMANDS: usize = 4096;

/// What a [`Kernel`] holds.
#[derive(Debug)]
pub struct Loaded {
    pub function: Arc<Function>,
    /// OpenCL's, which knows its parameters.
    pub compiled: Kernel,
}

/// All that lasts from one submission to the next.
#[derive(Debug)]
pub struct Submitter {
    pub late_failures: LateFailures,
    graphs: Graphs<Graph>,
    /// It is empty between submissions.
    recording: Recording,
    movers: Movers,
    multiprocessors: usize,
    owner: Arc<Owner>,
}

pub fn stream(queue: &Queue) -> CUstream {
    ptr::with_exposed_provenance_mut(queue.handle)
}

impl Submitter {
    pub fn new(owner: Arc<Owner>, multiprocessors: usize) -> Result<Self> {
        let (late_failures, graphs, recording) = Default::default();
        let movers = Movers::load(&owner)?;
        Ok(Self { late_failures, graphs, recording, movers, multiprocessors, owner })
    }

    pub fn forget_graphs(&mut self) {
        self.graphs = Graphs::default();
    }

    /// See [`Device::overlaps_branches`](crate::device::Device::overlaps_branches).
    pub fn overlaps_branches(&mut self, list: &CommandList) -> bool {
        let mut actions = list.commands.iter().map(|command| &command.action);
        list.commands.len() <= MOST_BRANCHED_COMMANDS
            && actions.all(|action| matches!(action, Action::Launch(_)) || !action.needs_device())
            && self.graphs.sight(ptr::from_ref(list).addr() as u64)
    }

    /// # Safety
    /// As for [`Device::submit`](crate::device::Device::submit).
    pub unsafe fn submit(&mut self, submission: Submission) -> Result<(), Refusal> {
        let _entered = self.owner.enter();
        let Submission { list, memory, rows, queues, waits, stats, timings, optimizer } =
            submission;
        let has_branches =
            queues.len() > 1 && queues.iter().all(|it| it.handle == queues[0].handle);
        let stream = stream(queues[0]);
        let mut pass = Pass {
            with: self,
            list,
            stream,
            has_branches,
            rows: [0; 2],
            is_loop: rows.len() > 1,
            sent: 0,
            graph_launches: 0,
        };
        let lent = Submission { list, memory, rows, queues, waits, stats, timings, optimizer };
        let outcome = replay(lent, &mut pass);
        // The list itself is known to repeat, or its branches would not share a stream.
        pass.send_recording(has_branches && pass.sent == 0);
        stats.cuda_graph_launches += pass.graph_launches;
        stats.cuda_graphs += mem::take(&mut self.graphs.made);
        outcome
    }
}

/// One submission on its way.
struct Pass<'a> {
    with: &'a mut Submitter,
    list: &'a CommandList,
    /// That of the recording.
    stream: CUstream,
    /// Whether all branches have one stream, whose order then serves for the list's edges.
    has_branches: bool,
    /// The first and the last that the recording has a launch from.
    rows: [usize; 2],
    /// Whether there are several.
    is_loop: bool,
    /// The nodes of earlier recordings.
    sent: usize,
    graph_launches: u64,
}

impl Pass<'_> {
    /// Returns with the recording ready for a command.
    #[inline]
    fn turn_to(&mut self, to: Destination) -> Result<(), Failure> {
        let (len, row) = (self.with.recording.nodes().len(), to.position.row);
        // After an even number of passes, buffers that a loop swaps are back, and need no patch.
        let is_between_pairs = row != self.rows[1] && (row - self.rows[0]).is_multiple_of(2);
        let piece = PIECE.min(FIRST_PIECE + self.sent);
        let is_full = len >= if is_between_pairs || !self.is_loop { piece } else { piece + PIECE };
        // A wait holds back all of the recording. Branches accept that, to stay in one graph.
        if !self.has_branches
            && (is_full || !to.waits.is_empty() || self.stream != stream(to.queue))
        {
            self.send_recording(false);
        }
        if self.with.recording.nodes().is_empty() {
            self.rows[0] = row;
        }
        (self.stream, self.rows[1]) = (stream(to.queue), row);
        to.waits.iter().try_for_each(|event| event.0.open::<Stamps>().end.hold(self.stream))
    }

    #[inline]
    fn perform(&mut self, operation: Operation, Position { command, .. }: Position) -> Result<()> {
        let Submitter { recording, movers, .. } = self.with;
        match operation {
            Operation::Launch(launch) => {
                recording.push(&launch.kernel.object.open::<Loaded>().function, launch, command)
            }
            Operation::Marker => Ok(()),
            _ if movers.record(operation, recording, command) => Ok(()),
            _ => {
                self.send_recording(false);
                self.transfer(operation)
            }
        }
    }

    /// The caller of `submit` vouches for the ranges and the host memory.
    fn transfer(&self, operation: Operation) -> Result<()> {
        let stream = self.stream;
        Ok(match operation {
            Operation::Write { from, to, bytes } => {
                call!(cuMemcpyHtoDAsync_v2(address(to), from.cast(), bytes, stream))
            }
            Operation::Read { from, to, bytes } => {
                call!(cuMemcpyDtoHAsync_v2(to.cast(), address(from), bytes, stream))
            }
            Operation::Copy { from, to, bytes } => {
                call!(cuMemcpyDtoDAsync_v2(address(to), address(from), bytes, stream))
            }
            Operation::Fill { to, bytes, element } => {
                movers::fill(address(to), bytes, element, stream)
            }
            Operation::Publish { .. } | Operation::Launch(_) | Operation::Marker => {
                return Err(Error::invalid("no buffer borrows host memory through CUDA"));
            }
        }?)
    }

    /// With `is_due`, it becomes a graph even if it has not come before.
    fn send_recording(&mut self, is_due: bool) {
        let Submitter { late_failures, graphs, recording, multiprocessors, owner, .. } = self.with;
        let len = recording.nodes().len();
        self.sent += len;
        let graph = (len >= FEWEST_NODES || (self.has_branches && len > 1)).then(|| {
            let wiring = match self.has_branches {
                true => Wiring::branches(recording, self.list),
                false => Wiring::chain(recording, *multiprocessors),
            };
            let source =
                Source { list: ptr::from_ref(self.list).addr(), stream: self.stream.addr() };
            graphs.find(owner, source, recording, wiring, is_due)
        });
        let sent = match graph.flatten() {
            Some(graph) => {
                self.graph_launches += 1;
                graph.launch(self.stream)
            }
            None => launch::directly(recording, self.stream),
        };
        if let Err(failure) = sent {
            late_failures.note(self.stream.addr(), failure);
        }
        recording.clear();
    }

    /// Sends the recording, and makes an event that follows it.
    fn end(&mut self, start: Option<Arc<Stamp>>) -> Result<Option<Event>> {
        self.send_recording(false);
        let end = Stamp::record(&self.with.owner, self.stream, start.is_some())?;
        Ok(Some(Event(Object::new(Stamps { start, end }))))
    }
}

impl Enqueue for Pass<'_> {
    fn enqueue(&mut self, operation: Operation, to: Destination) -> Result<Option<Event>> {
        self.turn_to(to)?;
        self.perform(operation, to.position)?;
        if to.signals && !self.has_branches { self.end(None) } else { Ok(None) }
    }

    fn enqueue_timed(&mut self, operation: Operation, to: Destination) -> Result<Option<Event>> {
        self.send_recording(false);
        self.turn_to(to)?;
        let start = Stamp::record(&self.with.owner, self.stream, true)?;
        self.perform(operation, to.position)?;
        self.end(Some(start.into()))
    }
}
