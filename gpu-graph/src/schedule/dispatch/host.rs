//! Stages of Rust code.
//!
//! A host stage *fetches* its ranges, *runs* on another thread, and *stores* what it may have
//! changed. A raw stage moves nothing: its code gets a lane, which has waited for its inputs.

use std::mem;
use std::sync::LazyLock;
use std::time::Instant;

use gpu_graph_core::hazards::Access;
use index_vec::IndexSlice;

use super::list::Crossings;
use super::{Dispatcher, Obstacle, Site};
use crate::Result;
use crate::compile::{HostPart, HostStage, Slot};
use crate::device::{Action, Binding, Cell, CommandId, CommandList, Rows, Transfer};
use crate::memory::HostBlock;
use crate::profile::{Node, Part};
use crate::schedule::job::{Job, ReadBackState};
use crate::schedule::lanes::Order;
use crate::schedule::points::{LaneId, Point, Points};
use crate::schedule::scheduler::Resources;
use crate::schedule::{Extra, HostWork, host_code};

const ONLY: Binding = Binding::from_raw_unchecked(0);
static FETCH: LazyLock<CommandList> =
    LazyLock::new(|| CommandList::of_one(Action::Download(ONLY, Cell::FIRST)));
static STORE: LazyLock<CommandList> =
    LazyLock::new(|| CommandList::of_one(Action::Upload(ONLY, Cell::FIRST)));
static WAIT: LazyLock<CommandList> = LazyLock::new(|| CommandList::of_one(Action::Nothing));

#[derive(Debug)]
pub enum Phase {
    New,
    /// Its code may run once the points have passed.
    Fetching(Loan, Points),
    Running,
    /// With when it was queued, started and ended.
    Ran(Loan, Result<()>, [Instant; 3]),
}

/// What a stage has while it is under way.
#[derive(Debug, Default)]
pub struct Loan {
    /// One for each part. Once it has run, only for those that it writes.
    blocks: Vec<HostBlock>,
    /// What it counts for in [`Staging`](crate::schedule::staging::Staging).
    admitted: usize,
    /// That of a raw stage.
    lane: Option<LaneId>,
    node: Option<Node>,
}

impl Dispatcher<'_> {
    pub(super) fn advance_host(
        &mut self,
        site: &Site,
        stage: &HostStage<Slot>,
    ) -> Result<(), Obstacle> {
        match mem::replace(&mut self.work(site, stage).phase, Phase::New) {
            Phase::New => {
                self.check(site)?;
                self.start_host(site, stage)
            }
            Phase::Fetching(loan, points) if self.verdict.is_stopped() => {
                self.work(site, stage).phase = Phase::Fetching(loan, points);
                Err(Obstacle::Stopped)
            }
            Phase::Fetching(loan, points) => self.run_after(site, stage, loan, points),
            Phase::Running => {
                self.work(site, stage).phase = Phase::Running;
                Err(Obstacle::Waiting)
            }
            Phase::Ran(loan, result, times) => {
                if let (Some(node), Some(profiler)) = (loan.node, &mut self.profiler) {
                    profiler.note_host(node, times);
                }
                self.finish_host(site, stage, loan, result)?;
                if self.work(site, stage).is_read_back {
                    *self.read_back = ReadBackState::Ran;
                }
                Ok(())
            }
        }
    }

    /// For a stage that is skipped, in whatever phase.
    pub(super) fn abandon_host(&mut self, site: &Site, stage: &HostStage<Slot>) {
        let work = self.work(site, stage);
        let (phase, is_read_back) = (mem::replace(&mut work.phase, Phase::New), work.is_read_back);
        debug_assert!(!matches!(phase, Phase::Running), "running code keeps its buffers");
        if let Phase::Fetching(loan, _) = phase {
            self.shared.staging.release(loan.admitted, &mut self.shared.ready);
            self.keep_until_sent(loan.blocks);
        }
        if is_read_back {
            *self.read_back = ReadBackState::Skipped;
        }
    }

    fn work(&mut self, site: &Site, stage: &HostStage<Slot>) -> &mut HostWork {
        match &mut self.flight.batch.extras[site.passes.place_of(stage.code)] {
            Extra::Code(work) => work,
            Extra::Event { .. } => unreachable!("a host stage's extra is its code"),
        }
    }

    fn start_host(&mut self, site: &Site, stage: &HostStage<Slot>) -> Result<(), Obstacle> {
        let moved = stage.parts.iter().filter(|_| !stage.is_raw);
        let bytes = moved.map(|part| part.range.get(self.row(site)).bytes).sum();
        let Some(admitted) = self.shared.staging.admit(bytes, self.job) else {
            self.attendance.need_polling(&mut self.shared.effects);
            return Err(Obstacle::Waiting);
        };
        let mut loan = Loan { admitted, ..Loan::default() };
        match self.fetch(site, stage, &mut loan) {
            Ok(points) => {
                if !self.shared.lanes.have_passed(&points) {
                    self.wait_for(&points);
                }
                self.run_after(site, stage, loan, points)
            }
            Err(obstacle) => {
                self.shared.staging.release(admitted, &mut self.shared.ready);
                self.keep_until_sent(loan.blocks);
                Err(obstacle)
            }
        }
    }

    /// Returns the points at which the code may run.
    fn fetch(
        &mut self,
        site: &Site,
        stage: &HostStage<Slot>,
        loan: &mut Loan,
    ) -> Result<Points, Obstacle> {
        let after = self.waits_of(site);
        if stage.parts.is_empty() && !stage.is_raw {
            loan.node = self.profile(site);
            return Ok(after);
        }
        let has_contents = |part: &HostPart<Slot>| {
            let (buffer, state) = self.buffer(site, part.buffer);
            !part.is_unwritten && (buffer.borrowed.is_some() || state.memory.is_some())
        };
        let has_contents: Vec<_> = stage.parts.iter().map(has_contents).collect();
        let lane = self.routing.lane(&mut self.shared.lanes, &after, &[])?;
        // What it will write gets memory now, so that nothing can hold it up after it has run.
        for part in &stage.parts {
            if self.lacks_memory(site, part.buffer) {
                self.provide(site, part.buffer, lane, &after)?;
            }
        }
        let (mut after, node) = (self.waits_of(site), self.profile(site));
        (loan.node, loan.lane) = (node, stage.is_raw.then_some(lane));
        if stage.is_raw {
            self.send_one(site, &WAIT, None, lane, &after, None)?;
            return Ok(Points::default());
        }
        for (part, has_contents) in stage.parts.iter().zip(has_contents) {
            let range = *part.range.get(self.row(site));
            let block = loan.blocks.push_mut(self.signal.engine.host_pool.take(range.bytes)?);
            if !has_contents || range.bytes == 0 {
                block.bytes_mut().fill(0);
                continue;
            }
            let transfer = Transfer::new(block.start(), range.offset, range.bytes);
            let moved = Some((part.buffer, transfer));
            let sent =
                self.send_one(site, &FETCH, moved, lane, &after, node.map(|n| (n, Part::Fetch)));
            after = self.shared.lanes.tail(lane).into();
            self.state_mut(site, part.buffer).commands.record(Access::Read, &after);
            sent?;
        }
        Ok(after)
    }

    /// Hands the code to a thread if the points have passed. Either way the stage is not over.
    fn run_after(
        &mut self,
        site: &Site,
        stage: &HostStage<Slot>,
        mut loan: Loan,
        points: Points,
    ) -> Result<(), Obstacle> {
        if !self.shared.lanes.have_passed(&points) {
            self.work(site, stage).phase = Phase::Fetching(loan, points);
            return Err(Obstacle::Waiting);
        }
        let mut handles = Vec::new();
        if let Some(lane) = loan.lane {
            let memory = |part: &HostPart<Slot>| {
                let is_empty = part.range.get(self.row(site)).bytes == 0;
                self.buffer(site, part.buffer).1.memory.as_ref().filter(|_| !is_empty)
            };
            handles.push(self.shared.lanes.handle(lane));
            handles.extend(stage.parts.iter().map(|part| memory(part).map_or(0, |m| m.handle)));
        }
        let work = self.work(site, stage);
        work.phase = Phase::Running;
        let code = work.code.take().expect("a stage runs once");
        let mut writes = stage
            .parts
            .iter()
            .map(|part| part.access == Access::Write)
            .collect::<Vec<_>>()
            .into_iter();
        let (flight, extra) = (self.flight.number, site.passes.place_of(stage.code));
        let engine = (loan.admitted > 0).then(|| self.signal.engine.clone());
        let queued = Instant::now();
        self.attendance.spawn(self.signal, &mut self.shared.effects, move || {
            if let Some(engine) = engine {
                engine.with(|scheduler| scheduler.release_staging(loan.admitted));
            }
            let started = Instant::now();
            let result = host_code::run(code, &mut loan.blocks, &handles);
            let times = [queued, started, Instant::now()];
            loan.blocks.retain(|_| writes.next() == Some(true));
            move |job: &mut Job, _: &mut Resources| {
                job.continue_host_stage(flight, extra, Phase::Ran(loan, result, times));
            }
        });
        Err(Obstacle::Waiting)
    }

    fn finish_host(
        &mut self,
        site: &Site,
        stage: &HostStage<Slot>,
        loan: Loan,
        result: Result<()>,
    ) -> Result<()> {
        let mut end = Points::default();
        let outcome = match loan.lane {
            // Even code that failed may have enqueued work.
            Some(lane) => {
                self.shared.lanes.extend(lane);
                end.add(self.shared.lanes.tail(lane));
                self.flight.last_sent = Some(site.step.label);
                result
            }
            None => result.and_then(|()| self.store(site, stage, &loan, &mut end)),
        };
        self.flight.points.merge(&end);
        self.keep_until_sent(loan.blocks);
        match outcome {
            Ok(()) => self.book(site, &end),
            Err(_) => self.book_beside(site, &end),
        }
        if site.step.is_awaited && !self.routing.uses_one_lane() {
            end.iter().for_each(|point| _ = self.shared.lanes.mark(point));
        }
        outcome
    }

    /// All that the stage waited for has passed, so its uploads wait for nothing.
    fn store(
        &mut self,
        site: &Site,
        stage: &HostStage<Slot>,
        loan: &Loan,
        end: &mut Points,
    ) -> Result<()> {
        let written = stage.parts.iter().filter(|part| part.access == Access::Write);
        for (part, block) in written.zip(&loan.blocks).filter(|(_, block)| block.len() > 0) {
            let lane = self.routing.lane(&mut self.shared.lanes, end, &[])?;
            let offset = part.range.get(self.row(site)).offset;
            let moved = Some((part.buffer, Transfer::new(block.start(), offset, block.len())));
            let timed = loan.node.map(|node| (node, Part::Store));
            let sent = self.send_one(site, &STORE, moved, lane, &Points::default(), timed);
            end.add(self.shared.lanes.tail(lane));
            sent?;
        }
        Ok(())
    }

    /// Keeps blocks that the flight's commands may use.
    fn keep_until_sent(&mut self, blocks: Vec<HostBlock>) {
        if !blocks.is_empty() && !self.shared.lanes.have_passed(&self.flight.points) {
            self.shared.staging.keep_until(self.flight.points.clone(), blocks);
        }
    }

    /// Sends one of the lists above. The lane's tail then covers it.
    fn send_one(
        &mut self,
        site: &Site,
        list: &CommandList,
        moved: Option<(Slot, Transfer)>,
        lane: LaneId,
        after: &Points,
        timed: Option<(Node, Part)>,
    ) -> Result<()> {
        let (mut crossings, mut timings) = (Crossings::default(), Vec::new());
        crossings.add(&self.shared.lanes, CommandId::new(0), lane, after);
        let buffer = moved.map(|(slot, _)| self.buffer(site, slot).0.id());
        let mut memory = [buffer.and_then(|id| self.shared.buffers[id].memory.as_deref())];
        let row = moved.map(|(_, transfer)| transfer).unwrap_or_default().into_row();
        let order = Order {
            list,
            memory: IndexSlice::from_slice_mut(&mut memory),
            rows: Rows::one(&row),
            lanes: &[lane],
            crossings: &crossings.0,
            timings: timed.is_some().then_some(&mut timings),
        };
        // SAFETY: the recorder checked the range, and the block stays untouched with the stage, or
        // in staging, until the lane has passed.
        let sent = unsafe { self.shared.lanes.submit(order) };
        let tail @ Point { position, .. } = self.shared.lanes.tail(lane);
        self.flight.points.add(tail);
        self.flight.last_sent = Some(site.step.label);
        if let (Some((node, part)), Some(timing), Some(profiler)) =
            (timed, timings.pop(), &mut self.profiler)
        {
            profiler.note_command(node, part, timing, lane.index(), position);
        }
        sent.map_err(|refusal| refusal.error)
    }
}
