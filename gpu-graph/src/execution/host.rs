//! Stages of Rust code.
//!
//! A host stage *fetches* its ranges, *runs* on another thread, and *stores* what it may have
//! changed. A raw stage moves nothing: its code gets a lane, between two markers.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;
use std::{fmt, mem, ptr, slice};

use bytemuck::Pod;

use super::batch::State;
use super::commands::{Request, Route, memory};
use super::job::Job;
use super::points::Points;
use super::scheduler::Resources;
use super::submission::{Outcome, Submission};
use super::{Action, Op};
use crate::driver::Raw;
use crate::error::Foreign;
use crate::memory::HostBlock;
use crate::profile::Part;
use crate::{Error, ErrorKind, Result};

/// A closure that a captured graph can run again.
pub trait HostCode: Send {
    fn run(self: Box<Self>, lent: &mut Lent) -> Result<(), Foreign>;
    fn duplicate(&self) -> Box<dyn HostCode>;
}

impl<F: FnOnce(&mut Lent) -> Result<(), Foreign> + Clone + Send + 'static> HostCode for F {
    fn run(self: Box<Self>, lent: &mut Lent) -> Result<(), Foreign> {
        self(lent)
    }

    fn duplicate(&self) -> Box<dyn HostCode> {
        Box::new(self.clone())
    }
}

/// What a stage's code works on, in the order of its arguments.
#[doc(hidden)]
#[derive(Debug)]
pub struct Lent<'a> {
    blocks: slice::IterMut<'a, HostBlock>,
    /// The queue, and then the buffers.
    handles: slice::Iter<'a, usize>,
}

impl<'a> Lent<'a> {
    pub fn slice<T: Pod>(&mut self) -> &'a mut [T] {
        self.blocks.next().map_or(&mut [], |block| bytemuck::cast_slice_mut(block.bytes_mut()))
    }

    pub fn handle(&mut self) -> Raw {
        ptr::with_exposed_provenance_mut(self.handles.next().copied().unwrap_or(0))
    }
}

pub struct HostWork {
    code: Option<Box<dyn HostCode>>,
    /// In bytes, one for each of the op's first uses.
    ranges: Vec<Range<usize>>,
    is_raw: bool,
    blocks: Vec<HostBlock>,
    lane: usize,
    phase: Phase,
}

enum Phase {
    Fetching(Points),
    Running,
    Ran(Result<()>, [Instant; 3]),
}

impl HostWork {
    pub fn new(code: Option<Box<dyn HostCode>>, ranges: Vec<Range<usize>>, is_raw: bool) -> Self {
        let phase = Phase::Fetching(Points::default());
        Self { code, ranges, is_raw, blocks: Vec::new(), lane: 0, phase }
    }
}

/// Only work that has not started is ever cloned.
impl Clone for HostWork {
    fn clone(&self) -> Self {
        Self::new(self.code.as_ref().map(|code| code.duplicate()), self.ranges.clone(), self.is_raw)
    }
}

impl fmt::Debug for HostWork {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostWork").field("ranges", &self.ranges).finish_non_exhaustive()
    }
}

fn work_of(op: &mut Op) -> &mut HostWork {
    match &mut op.action {
        Action::Host(work) => work,
        _ => unreachable!("only host stages come here"),
    }
}

impl Submission<'_> {
    fn work(&mut self, index: usize) -> &mut HostWork {
        work_of(&mut self.batch.ops[index])
    }

    pub fn start_host(&mut self, index: usize, after: Points) -> Result<Outcome> {
        let ranges = self.work(index).ranges.clone();
        let slots = (0..ranges.len()).map(|n| &self.job.slots[self.slot(index, n)]);
        let has_contents: Vec<_> = slots
            .map(|slot| slot.backing.is_some() || memory(&self.shared.buffers, slot).is_some())
            .collect();
        // What it will write gets storage now, so that nothing can hold it up after it has run.
        let mut route = Route { lane: 0, after };
        if self.work(index).is_raw || !ranges.is_empty() {
            match self.route(index, route.after, (0..ranges.len()).map(|n| (0, n)))? {
                Some(found) => route = found,
                None => return Ok(Outcome::Held),
            }
        }
        self.work(index).lane = route.lane;
        if self.work(index).is_raw {
            // SAFETY: a marker touches no memory.
            unsafe { self.send(index, Part::Whole, &route, Request::Marker, false) }?;
        } else {
            let fetched = self.fetch(index, &ranges, &has_contents, route)?;
            fetched.iter().for_each(|point| _ = self.shared.lanes.mark(point));
            self.shared.lanes.watch(&fetched, self.job.id);
            self.shared.effects.hurry |= !self.job.is_attended;
            self.work(index).phase = Phase::Fetching(fetched);
        }
        self.batch.ops[index].state = State::Started;
        self.continue_host(index)
    }

    /// Returns the points at which the code may run.
    fn fetch(
        &mut self,
        index: usize,
        ranges: &[Range<usize>],
        has_contents: &[bool],
        route: Route,
    ) -> Result<Points> {
        let moves = |n: &usize| has_contents[*n] && !ranges[*n].is_empty();
        let last = (0..ranges.len()).rfind(moves);
        for (n, range) in ranges.iter().enumerate() {
            let mut block = self.job.signal.engine.host_pool.take(range.len())?;
            if !moves(&n) {
                block.bytes_mut().fill(0);
            }
            let (from, to) = ((self.slot(index, n), range.start), block.start());
            self.work(index).blocks.push(block);
            if moves(&n) {
                let read = Request::Read { from, to, bytes: range.len() };
                // SAFETY: the op keeps the block, untouched, until the read has ended.
                unsafe { self.send(index, Part::Fetch, &route, read, last == Some(n)) }?;
            }
        }
        Ok(last.map_or(route.after, |_| self.shared.lanes.tail(route.lane).into()))
    }

    pub fn continue_host(&mut self, index: usize) -> Result<Outcome> {
        let work = work_of(&mut self.batch.ops[index]);
        match mem::replace(&mut work.phase, Phase::Running) {
            Phase::Fetching(_) if self.job.is_stopped => {
                self.job.note_stop(&self.stage(index).label);
                return Ok(Outcome::Skipped);
            }
            Phase::Fetching(points) if self.shared.lanes.have_passed(&points) => self.run(index),
            Phase::Ran(result, times) => return self.store(index, result, times),
            unchanged => work.phase = unchanged,
        }
        Ok(Outcome::Held)
    }

    fn run(&mut self, index: usize) {
        let work = self.work(index);
        let (code, mut blocks) = (work.code.take(), mem::take(&mut work.blocks));
        let (lane, count, mut handles) = (work.lane, work.ranges.len(), Vec::new());
        if work.is_raw {
            let buffers = (0..count).map(|n| {
                let memory = memory(&self.shared.buffers, &self.job.slots[self.slot(index, n)]);
                memory.map_or(ptr::null_mut(), |memory| memory.raw())
            });
            let all = [self.shared.lanes.queue(lane).raw()].into_iter().chain(buffers);
            handles.extend(all.map(|raw| raw.expose_provenance()));
        }
        let (op, queued) = (self.batch.id_of(index), Instant::now());
        self.job.spawn(self.shared, move || {
            let started = Instant::now();
            let mut lent = Lent { blocks: blocks.iter_mut(), handles: handles.iter() };
            let ran = catch_unwind(AssertUnwindSafe(|| {
                let ran = code.map_or(Ok(()), |code| code.run(&mut lent));
                ran.map_err(|cause| Error::from_user(ErrorKind::Host, cause))
            }));
            let result = ran.unwrap_or_else(|panic| Err(Error::from_panic(&*panic)));
            let phase = Phase::Ran(result, [queued, started, Instant::now()]);
            move |job: &mut Job, _: &mut Resources| {
                if let Some(work) = job.batches.iter_mut().find_map(|b| b.op_mut(op)).map(work_of) {
                    (work.phase, work.blocks) = (phase, blocks);
                }
            }
        });
    }

    fn store(&mut self, index: usize, result: Result<()>, times: [Instant; 3]) -> Result<Outcome> {
        if let Some(profiler) = &mut self.job.profiler {
            profiler.note_host(self.batch, index, times);
        }
        let mut route = Route { lane: self.work(index).lane, after: Points::default() };
        if self.work(index).is_raw {
            // SAFETY: a marker touches no memory. Even code that failed may have enqueued work.
            let marked = unsafe { self.send(index, Part::Whole, &route, Request::Marker, true) };
            result.and(marked)?;
            return Ok(Outcome::Submitted(self.shared.lanes.tail(route.lane).into()));
        }
        result?;
        let (ranges, uses) = (self.work(index).ranges.clone(), &self.stage(index).uses);
        let changed = |n: &usize| uses[*n].writes && !ranges[*n].is_empty();
        let Some(last) = (0..ranges.len()).rfind(changed) else {
            return Ok(Outcome::Submitted(route.after));
        };
        // Storage that was new to the stage may still be being cleared.
        for n in (0..ranges.len()).filter(changed) {
            let buffer = self.job.slots[self.slot(index, n)].claim.buffer;
            route.after.merge(&self.shared.buffers[buffer].written);
        }
        route.lane =
            self.route(index, route.after.clone(), [].into_iter())?.map_or(route.lane, |r| r.lane);
        for n in (0..ranges.len()).filter(changed) {
            let (from, to) =
                (self.work(index).blocks[n].start(), (self.slot(index, n), ranges[n].start));
            let write = Request::Write { from, to, bytes: ranges[n].len() };
            // SAFETY: the op keeps the block, untouched, until the batch retires.
            unsafe {
                self.send(index, Part::Store, &route, write, n == last && self.wants_event(index))
            }?;
        }
        Ok(Outcome::Submitted(self.shared.lanes.tail(route.lane).into()))
    }
}
