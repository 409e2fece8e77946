//! Stages of Rust code.
//!
//! A host stage gets host memory, *fetches* its ranges, *runs* on another thread, and *stores* what
//! it may have changed. A raw stage moves nothing: its code gets a lane, which has waited for its
//! inputs.

use std::mem;
use std::time::Instant;

use gpu_graph_core::hazards::Access;

use super::{Dispatcher, Obstacle, Resolved};
use crate::Result;
use crate::compile::{HostPart, HostStage, Slot};
use crate::device::Transfer;
use crate::memory::HostBlock;
use crate::points::Points;
use crate::schedule::host_code::{self, HostPhase, StageResources};
use crate::schedule::job::{ReadBackState, TaskResult};
use crate::schedule::{Extra, HostWork};

impl Dispatcher<'_> {
    pub(super) fn advance_host(
        &mut self,
        at: &Resolved,
        stage: &HostStage<Slot>,
    ) -> Result<(), Obstacle> {
        match mem::replace(&mut self.work(at, stage).phase, HostPhase::New) {
            HostPhase::New => {
                self.check(at)?;
                self.start_host(at, stage)
            }
            HostPhase::Pinned(resources, pinned) => {
                match pinned.map_err(Obstacle::from).and_then(|()| self.check(at)) {
                    Ok(()) => self.start_fetching(at, stage, resources),
                    Err(obstacle) => {
                        self.give_up(resources);
                        Err(obstacle)
                    }
                }
            }
            HostPhase::Fetching(resources, points) if self.job.verdict.is_stopped() => {
                self.work(at, stage).phase = HostPhase::Fetching(resources, points);
                Err(Obstacle::Stopped)
            }
            HostPhase::Fetching(resources, points) => self.run_after(at, stage, resources, points),
            HostPhase::Away => {
                self.work(at, stage).phase = HostPhase::Away;
                Err(Obstacle::Away)
            }
            HostPhase::Ran(resources, result, times) => {
                if let (Some(node), Some(profiler)) = (resources.node, &mut self.job.profiler) {
                    profiler.note_host(node, times);
                }
                let is_read_back = self.work(at, stage).is_read_back;
                if !is_read_back {
                    self.job.ticket.leave_host_stage();
                }
                self.finish_host(at, stage, resources, result)?;
                if is_read_back {
                    *self.job.code.read_back() = ReadBackState::Ran;
                }
                Ok(())
            }
        }
    }

    /// For a stage that is skipped, in whatever phase.
    pub(super) fn abandon_host(&mut self, at: &Resolved, stage: &HostStage<Slot>) {
        let work = self.work(at, stage);
        let (phase, is_read_back) =
            (mem::replace(&mut work.phase, HostPhase::New), work.is_read_back);
        debug_assert!(!matches!(phase, HostPhase::Away), "a stage that is away keeps its buffers");
        if let HostPhase::Fetching(resources, _) = phase {
            self.give_up(resources);
        }
        if is_read_back {
            *self.job.code.read_back() = ReadBackState::Skipped;
        }
    }

    fn work(&mut self, at: &Resolved, stage: &HostStage<Slot>) -> &mut HostWork {
        match &mut self.flight.batch.extras[at.passes.extra_index(stage.code)] {
            Extra::Code(work) => work,
            Extra::Event { .. } => unreachable!("a host stage's extra is its code"),
        }
    }

    fn start_host(&mut self, at: &Resolved, stage: &HostStage<Slot>) -> Result<(), Obstacle> {
        // A stage that went away to pin memory first would lose its place in line.
        for part in &stage.parts {
            if self.lacks_memory(at, part.buffer) {
                self.await_admission(at, part.buffer)?;
            }
        }
        let moved = stage.parts.iter().filter(|_| !stage.is_raw);
        let sizes: Vec<_> = moved.map(|part| part.range.get(self.row(at)).bytes).collect();
        let Some(admitted) = self.shared.staging.admit(sizes.iter().sum(), self.job.id) else {
            self.job.attendance.need_polling(&mut self.shared.effects);
            return Err(Obstacle::Waiting);
        };
        let pool = &self.signal.engine.host_pool;
        let blocks = sizes.iter().map_while(|&bytes| pool.take_idle(bytes)).collect();
        let mut resources = StageResources { blocks, admitted, ..StageResources::default() };
        if resources.blocks.len() == sizes.len() {
            return self.start_fetching(at, stage, resources);
        }
        // Pinning blocks, so it must not happen under the lock.
        let pool = pool.clone();
        self.send_away(at, stage, move || {
            let mut missing = sizes[resources.blocks.len()..].iter();
            let pinned = missing
                .try_for_each(|&bytes| pool.take(bytes).map(|block| resources.blocks.push(block)));
            HostPhase::Pinned(resources, pinned)
        })
    }

    /// Has another thread take the stage to its next phase.
    fn send_away(
        &mut self,
        at: &Resolved,
        stage: &HostStage<Slot>,
        work: impl FnOnce() -> HostPhase + Send + 'static,
    ) -> Result<(), Obstacle> {
        self.work(at, stage).phase = HostPhase::Away;
        let (rank, extra) = (self.rank(at), at.passes.extra_index(stage.code));
        let task = move || TaskResult::HostStage { rank, extra, phase: work() };
        self.job.attendance.spawn(self.signal, &mut self.shared.effects, task);
        Err(Obstacle::Away)
    }

    /// For a stage whose code will not run, or not yet.
    fn give_up(&mut self, resources: StageResources) {
        self.shared.staging.release(resources.admitted, &mut self.shared.ready);
        self.keep_until_sent(resources.blocks);
    }

    fn start_fetching(
        &mut self,
        at: &Resolved,
        stage: &HostStage<Slot>,
        mut resources: StageResources,
    ) -> Result<(), Obstacle> {
        match self.fetch(at, stage, &mut resources) {
            Ok(points) => {
                if !self.shared.lanes.have_passed(&points) {
                    self.wait_for(&points);
                }
                self.run_after(at, stage, resources, points)
            }
            Err(obstacle) => {
                self.give_up(resources);
                Err(obstacle)
            }
        }
    }

    /// Returns the points at which the code may run.
    fn fetch(
        &mut self,
        at: &Resolved,
        stage: &HostStage<Slot>,
        resources: &mut StageResources,
    ) -> Result<Points, Obstacle> {
        let after = self.waits_of(at);
        if stage.parts.is_empty() && !stage.is_raw {
            resources.node = self.profile(at);
            return Ok(after);
        }
        let lane = self.job.routing.lane(&mut self.shared.lanes, &after, &[])?;
        // What it will write gets memory now, so that nothing can hold it up after it has run.
        for part in &stage.parts {
            if self.lacks_memory(at, part.buffer) {
                self.provide(at, part.buffer, lane, &after)?;
            }
        }
        let (mut after, node) = (self.waits_of(at), self.profile(at));
        (resources.node, resources.lane) = (node, stage.is_raw.then_some(lane));
        if stage.is_raw {
            self.send_wait(at, lane, &after)?;
            return Ok(Points::default());
        }
        for (part, block) in stage.parts.iter().zip(&mut resources.blocks) {
            let row = self.row(at);
            let range = *part.range.get(row);
            if range.bytes == 0 || part.is_unwritten.is_some_and(|cell| *cell.get(row) != 0) {
                block.bytes_mut().fill(0);
                continue;
            }
            let transfer = Transfer::new(block.start(), range.offset, range.bytes);
            let sent = self.send_download(at, (part.buffer, transfer), lane, &after, node);
            after = self.shared.lanes.tail(lane).into();
            self.state_mut(at, part.buffer).commands.record(Access::Read, &after);
            sent?;
        }
        Ok(after)
    }

    /// Hands the code to a thread if the points have passed. Either way the stage is not over.
    fn run_after(
        &mut self,
        at: &Resolved,
        stage: &HostStage<Slot>,
        mut resources: StageResources,
        points: Points,
    ) -> Result<(), Obstacle> {
        if !self.shared.lanes.have_passed(&points) {
            self.work(at, stage).phase = HostPhase::Fetching(resources, points);
            return Err(Obstacle::Waiting);
        }
        let mut handles = Vec::new();
        if let Some(lane) = resources.lane {
            let memory = |part: &HostPart<Slot>| {
                let is_empty = part.range.get(self.row(at)).bytes == 0;
                self.buffer(at, part.buffer).1.memory.as_ref().filter(|_| !is_empty)
            };
            handles.push(self.shared.lanes.handle(lane));
            handles.extend(stage.parts.iter().map(|part| memory(part).map_or(0, |m| m.handle)));
        }
        let code = self.work(at, stage).code.take().expect("a stage runs once");
        let mut writes = stage
            .parts
            .iter()
            .map(|part| part.access == Access::Write)
            .collect::<Vec<_>>()
            .into_iter();
        let engine = (resources.admitted > 0).then(|| self.signal.engine.clone());
        let device = resources.lane.map(|_| self.shared.lanes.shared_device());
        // A read-back is a part of the graph's running, and seldom blocks.
        if !self.work(at, stage).is_read_back {
            self.job.ticket.enter_host_stage();
        }
        let queued = Instant::now();
        self.send_away(at, stage, move || {
            if let Some(engine) = engine {
                engine.with(|scheduler| scheduler.release_staging(resources.admitted));
            }
            let _admitted = device.as_ref().map(|device| device.admit_foreign_code());
            let started = Instant::now();
            let result = host_code::run(code, &mut resources.blocks, &handles);
            let times = [queued, started, Instant::now()];
            resources.blocks.retain(|_| writes.next() == Some(true));
            HostPhase::Ran(resources, result, times)
        })
    }

    fn finish_host(
        &mut self,
        at: &Resolved,
        stage: &HostStage<Slot>,
        resources: StageResources,
        result: Result<()>,
    ) -> Result<()> {
        let mut end = Points::default();
        let outcome = match resources.lane {
            // Even code that failed may have enqueued work.
            Some(lane) => {
                self.shared.lanes.extend(lane);
                end.add(self.shared.lanes.tail(lane));
                self.flight.last_sent = Some(at.step.label);
                result
            }
            None => result.and_then(|()| self.store(at, stage, &resources, &mut end)),
        };
        self.flight.points.merge(&end);
        self.keep_until_sent(resources.blocks);
        match outcome {
            Ok(()) => self.book(at, &end),
            Err(_) => self.book_failed(at, &end),
        }
        if at.step.is_awaited && !self.job.routing.uses_one_lane() {
            end.iter().for_each(|point| _ = self.shared.lanes.mark(point));
        }
        outcome
    }

    /// All that the stage waited for has passed, so its uploads wait for nothing.
    fn store(
        &mut self,
        at: &Resolved,
        stage: &HostStage<Slot>,
        resources: &StageResources,
        end: &mut Points,
    ) -> Result<()> {
        let written = stage.parts.iter().filter(|part| part.access == Access::Write);
        for (part, block) in written.zip(&resources.blocks).filter(|(_, block)| block.len() > 0) {
            let lane = self.job.routing.lane(&mut self.shared.lanes, end, &[])?;
            let offset = part.range.get(self.row(at)).offset;
            let moved = (part.buffer, Transfer::new(block.start(), offset, block.len()));
            let sent = self.send_upload(at, moved, lane, &Points::default(), resources.node);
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
}
