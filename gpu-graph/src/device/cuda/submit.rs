//! Takes the operations of one submission to their streams.
//!
//! Launches are not sent as they come, but recorded until something else must go to the driver, or
//! the recording is long enough. It is then sent as a graph if it has come before, and else launch by
//! launch. So a graph holds what the optimizer has chosen, and a launch that is to be timed simply
//! stands between two. If the driver refuses a launch by then, all that follows it is dropped, and the
//! submission ends there.

use std::sync::Arc;
use std::{mem, ptr};

use cudarc::driver::sys::CUstream;

use super::driver::{Failure, call};
use super::event::{Stamp, Stamps};
use super::graphs::{self, Graphs, RecordingKey};
use super::launch::{self, CudaGraph};
use super::movers::{self, Movers, address};
use super::owner::Owner;
use super::recording::{LoadedKernel, Recording};
use super::repeats::{Counts, Inputs, Launched, Repeats};
use super::wiring;
use crate::device::objects::Object;
use crate::device::operation::Enqueue;
use crate::device::replay::replay;
use crate::device::{
    Action, CommandList, Destination, Event, Kernel, Operation, Position, Queue, Refusal,
    Submission,
};
use crate::{Error, Result, Stats};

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
    pub function: Arc<LoadedKernel>,
    /// OpenCL's, which knows its parameters.
    pub compiled: Kernel,
}

/// All that lasts from one submission to the next.
#[derive(Debug)]
pub struct Submitter {
    /// See [`Device::warm_ups`](crate::device::Device::warm_ups).
    pub warm_ups: u64,
    graphs: Graphs<CudaGraph>,
    repeats: Repeats,
    /// These three belong to one submission, and are only kept for their room.
    inputs: Inputs,
    recording: Recording,
    launched: Vec<Launched>,
    movers: Movers,
    multiprocessors: usize,
    owner: Arc<Owner>,
}

pub fn stream(queue: &Queue) -> CUstream {
    ptr::with_exposed_provenance_mut(queue.handle)
}

impl Submitter {
    pub fn new(owner: Arc<Owner>, multiprocessors: usize) -> Result<Self> {
        let (warm_ups, graphs, repeats, inputs, recording, launched) = Default::default();
        let movers = Movers::load(&owner)?;
        Ok(Self {
            warm_ups,
            graphs,
            repeats,
            inputs,
            recording,
            launched,
            movers,
            multiprocessors,
            owner,
        })
    }

    pub fn forget_graphs(&mut self) {
        (self.graphs, self.repeats) = Default::default();
    }

    /// See [`Device::overlaps_branches`](crate::device::Device::overlaps_branches).
    pub fn overlaps_branches(&mut self, list: &CommandList) -> bool {
        let mut actions = list.commands.iter().map(|command| &command.action);
        let can_be_a_graph = list.commands.len() <= MOST_BRANCHED_COMMANDS
            && actions.all(|action| matches!(action, Action::Launch(_)) || !action.needs_device());
        let is_due = can_be_a_graph && self.graphs.sight(graphs::hash(list.id));
        self.warm_ups += u64::from(can_be_a_graph && !is_due);
        is_due
    }

    /// # Safety
    /// As for [`Device::submit`](crate::device::Device::submit).
    pub unsafe fn submit(&mut self, submission: Submission) -> Result<(), Refusal> {
        let _entered = self.owner.enter();
        let Submission { list, memory, rows, queues, waits, stats, timings, optimizer } =
            submission;
        let stream = stream(queues[0]);
        let has_one_stream = queues.iter().all(|it| it.handle == queues[0].handle);
        let has_branches = has_one_stream && queues.len() > 1;
        let source = RecordingKey { list: list.id, stream: stream.addr(), has_branches };
        let may_repeat = has_one_stream
            && waits.is_empty()
            && timings.is_none()
            && list.commands.len() * rows.len() >= FEWEST_NODES;
        if may_repeat {
            self.inputs.set(rows, memory);
            if let Some(outcome) = self.repeat(source, stream, stats) {
                return outcome;
            }
        }
        let before = Counts::of(stats);
        self.launched.clear();
        let mut pass = Delivery {
            with: self,
            list,
            stream,
            has_branches,
            branches: if has_branches { queues.len() } else { 1 },
            is_profiled: timings.is_some(),
            rows: [0; 2],
            is_loop: rows.len() > 1,
            sent: 0,
            is_all_graphs: true,
            refusal: None,
        };
        let lent = Submission { list, memory, rows, queues, waits, stats, timings, optimizer };
        let outcome = replay(lent, &mut pass);
        // The list itself is known to repeat, or its branches would not share a stream.
        pass.send_recording(has_branches && pass.sent == 0);
        let Delivery { is_all_graphs, refusal, .. } = pass;
        let made = mem::take(&mut self.graphs.made);
        self.warm_ups += made;
        stats.cuda_graphs += made;
        stats.cuda_graph_launches += self.launched.len() as u64;
        refusal.map_or(outcome, Err)?;
        if may_repeat && is_all_graphs && optimizer.has_settled() {
            let counts = Counts::of(stats).since(before);
            self.repeats.note(source, &mut self.inputs, &self.launched, counts);
        }
        Ok(())
    }

    /// Launches the graphs that the same inputs led to last time, if all are still as they were.
    #[inline]
    fn repeat(
        &mut self,
        source: RecordingKey,
        stream: CUstream,
        stats: &mut Stats,
    ) -> Option<Result<(), Refusal>> {
        let (last, graphs) = (self.repeats.find(source, &self.inputs)?, &mut self.graphs);
        last.graphs.iter().try_for_each(|&(ticket, _)| graphs.redeem(ticket).map(drop))?;
        last.counts.add_to(stats);
        stats.cuda_graph_launches += last.graphs.len() as u64;
        Some(last.graphs.iter().try_for_each(|&(ticket, position)| {
            let graph = graphs.redeem(ticket).expect("it was there a moment ago");
            graph.launch(stream).map_err(|failure| Refusal { position, error: failure.into() })
        }))
    }
}

/// One submission on its way.
struct Delivery<'a> {
    with: &'a mut Submitter,
    list: &'a CommandList,
    /// That of the recording.
    stream: CUstream,
    /// Whether all branches have one stream, whose order then serves for the list's edges.
    has_branches: bool,
    /// How many of them then run side by side.
    branches: usize,
    is_profiled: bool,
    /// The first and the last that the recording has a launch from.
    rows: [usize; 2],
    /// Whether there are several.
    is_loop: bool,
    /// The nodes of earlier recordings.
    sent: usize,
    /// Whether nothing else has gone to the driver.
    is_all_graphs: bool,
    /// Of a launch that had been recorded.
    refusal: Option<Refusal>,
}

impl Delivery<'_> {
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
    fn perform(&mut self, operation: Operation, position: Position) -> Result<()> {
        let Submitter { recording, movers, .. } = self.with;
        match operation {
            Operation::Launch(launch) => {
                recording.push(&launch.kernel.object.open::<Loaded>().function, launch, position)
            }
            Operation::Marker => Ok(()),
            _ if movers.record(operation, recording, position) => Ok(()),
            _ => {
                self.send_recording(false);
                self.is_all_graphs = false;
                if self.refusal.is_some() { Ok(()) } else { self.transfer(operation) }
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
        if let Some(first) = self.with.recording.nodes().first().map(|node| node.position)
            && self.refusal.is_none()
        {
            self.refusal = self.launch_recording(first, is_due).err();
        }
        self.with.recording.clear();
    }

    fn launch_recording(&mut self, first: Position, is_due: bool) -> Result<(), Refusal> {
        let Submitter { warm_ups, graphs, recording, launched, multiprocessors, owner, .. } =
            self.with;
        let (len, list, has_branches) = (recording.nodes().len(), self.list, self.has_branches);
        self.sent += len;
        // What is left after the last full piece must not keep the submission from being repeated.
        let is_rest = self.is_all_graphs && !launched.is_empty();
        if len >= FEWEST_NODES || (has_branches && len > 1) || is_rest {
            let source = RecordingKey { list: list.id, stream: self.stream.addr(), has_branches };
            let twins = wiring::twins(recording, *multiprocessors, self.branches);
            let edges = |recording: &Recording| match has_branches {
                true => wiring::branches(recording, list),
                false => wiring::chain(recording),
            };
            if let Some((ticket, graph)) =
                graphs.find(owner, source, recording, twins, edges, is_due)
            {
                if graph.launch(self.stream).is_ok() {
                    launched.push((ticket, first));
                    return Ok(());
                }
                // One by one, the launches show which of them is at fault.
                *recording = graphs.withdraw(ticket);
            }
            *warm_ups += 1;
        }
        self.is_all_graphs = false;
        launch::directly(recording, self.stream).map_err(|(node, failure)| Refusal {
            position: recording.nodes()[node].position,
            error: failure.into(),
        })
    }

    /// Sends the recording, and makes an event that follows it.
    fn end(&mut self, start: Option<Arc<Stamp>>) -> Result<Option<Event>> {
        self.send_recording(false);
        if self.refusal.is_some() {
            return Ok(None);
        }
        let end = Stamp::record(&self.with.owner, self.stream, start.is_some())?;
        Ok(Some(Event(Object::new(Stamps { start, end }))))
    }
}

impl Enqueue for Delivery<'_> {
    fn enqueue(&mut self, operation: Operation, to: Destination) -> Result<Option<Event>> {
        self.turn_to(to)?;
        self.perform(operation, to.position)?;
        if to.signals && !self.has_branches { self.end(None) } else { Ok(None) }
    }

    fn enqueue_timed(&mut self, operation: Operation, to: Destination) -> Result<Option<Event>> {
        self.send_recording(false);
        self.is_all_graphs = false;
        self.turn_to(to)?;
        if !self.is_profiled {
            // On an idle device, a trial's time would be that of the host's calls.
            self.with.movers.linger(&mut self.with.recording, to.position)?;
            self.send_recording(false);
            self.with.warm_ups += 1;
        }
        if self.refusal.is_some() {
            return Ok(None);
        }
        let start = Stamp::record(&self.with.owner, self.stream, true)?;
        self.perform(operation, to.position)?;
        let is_one_grid = self.with.recording.nodes().len() == 1;
        let event = self.end(Some(start.into()));
        // Nothing of it is in the stream then, so tuning can try another way.
        self.refusal.take_if(|_| is_one_grid).map_or(event, |refusal| Err(refusal.error))
    }
}
