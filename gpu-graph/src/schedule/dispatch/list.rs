//! Sends a command list: chooses its lanes, binds its memory, submits it, and books it.

use index_vec::IndexSlice;
use smallvec::SmallVec;

use super::{Dispatcher, Obstacle, Resolved};
use crate::Result;
use crate::compile::{PlannedList, Slot, StepKind};
use crate::device::{Branch, CommandId, Position, Refusal, Timing};
use crate::points::{LaneId, MOST_LANES, Points};
use crate::profile::{Activity, Granularity};
use crate::schedule::lanes::{Crossing, LaneSubmission, Lanes};

/// The lanes of one submission: one for each branch, or one for all.
#[derive(Default)]
struct Route(SmallVec<[LaneId; 4]>);

impl Route {
    #[inline]
    fn lane(&self, branch: Branch) -> LaneId {
        self.0.get(branch.index()).copied().unwrap_or(self.0[0])
    }
}

/// The waits of one submission that its lanes do not already keep.
#[derive(Default)]
pub(super) struct Crossings(pub Vec<Crossing>);

impl Crossings {
    /// Commands must come in their order.
    #[inline]
    pub fn add(&mut self, lanes: &Lanes, command: CommandId, lane: LaneId, points: &Points) {
        for point in points.iter().filter(|point| point.lane != lane) {
            let covers = |known: &Crossing| known.lane == lane && lanes.implies(known.point, point);
            if !lanes.implies(lanes.tail(lane), point) && !self.0.iter().any(covers) {
                self.0.push(Crossing { command, lane, point });
            }
        }
    }
}

impl Dispatcher<'_> {
    /// Returns how many rows are dealt with.
    #[inline]
    pub(super) fn send_list(
        &mut self,
        at: &Resolved,
        list: &PlannedList,
    ) -> Result<usize, Obstacle> {
        if list.last_on_device.is_none() {
            return Ok(self.swap_on_host(at, list));
        }
        let route = self.route(at, list)?;
        for &(slot, branch) in &list.bindings {
            if self.lacks_memory(at, slot) {
                let after = self.waits_at_start(at, list, branch, &route);
                self.provide(at, slot, route.lane(branch), &after)?;
            }
        }
        // A list's edges do not reach from row to row, but one lane's order does.
        let rows = if route.0.len() == 1 { at.item.rows } else { 1 };
        let (crossings, mut timings) = (self.crossings(at, list, &route), Vec::new());
        let sent = {
            let buffers = self.flight.batch.buffers_of(&at.passes);
            let mut memory = SmallVec::<[_; 8]>::new();
            for &(slot, _) in &list.bindings {
                memory.push(
                    self.shared.buffers[self.job.buffers[buffers[slot]].id()].memory.as_deref(),
                );
            }
            let submission = LaneSubmission {
                list: &list.commands,
                memory: IndexSlice::from_slice_mut(&mut memory),
                rows: self.flight.batch.rows_of(&at.passes, at.item.first_row, rows),
                lanes: &route.0,
                crossings: &crossings.0,
                timings: self.job.profiler.is_some().then_some(&mut timings),
                may_merge: self
                    .job
                    .profiler
                    .as_ref()
                    .is_none_or(|p| p.granularity() == Granularity::Launch),
            };
            // SAFETY: the recorder checked the ranges and arguments, `unsafe kernels` vouches for
            // the kernels, and the flight keeps the host memory until these lanes have passed.
            unsafe { self.shared.lanes.submit(submission) }
        };
        route.0.iter().for_each(|&lane| self.flight.points.add(self.shared.lanes.tail(lane)));
        self.flight.last_sent = list.last_on_device;
        if let Err(refusal) = sent {
            return Ok(self.recover(at, list, &route, refusal));
        }
        self.book_list(at, list, &route, rows);
        self.note_order(at, list, &route);
        if self.job.profiler.is_some() {
            self.profile_list(at, list, &route, rows, timings);
        }
        Ok(rows)
    }

    #[inline]
    fn route(&mut self, at: &Resolved, list: &PlannedList) -> Result<Route> {
        let mut route = Route::default();
        let count = if self.job.routing.uses_one_lane() { 1 } else { list.branches.len() };
        // A profile times each command by itself, so its branches need lanes to overlap.
        if count > 1
            && self.job.profiler.is_none()
            && self.shared.lanes.device().overlaps_branches(&list.commands)
        {
            return self.shared_route(at, list);
        }
        for branch in (0..count).map(Branch::new) {
            let after = self.waits_at_start(at, list, branch, &route);
            // With more branches than lanes, the first have taken them all.
            let taken = &route.0[..route.0.len().min(MOST_LANES)];
            let lane = self.job.routing.lane(&mut self.shared.lanes, &after, taken)?;
            route.0.push(lane);
        }
        Ok(route)
    }

    /// The same lane for each branch.
    fn shared_route(&mut self, at: &Resolved, list: &PlannedList) -> Result<Route> {
        let mut after = Points::default();
        after.merge(self.job.turn.starts_after());
        for entry in &list.entries {
            self.buffer(at, entry.slot).1.add_waits(entry.access, &mut after);
        }
        let lane = self.job.routing.lane(&mut self.shared.lanes, &after, &[])?;
        Ok(Route(SmallVec::from_elem(lane, list.branches.len())))
    }

    /// What a branch is known to follow from its first command on.
    #[inline]
    fn waits_at_start(
        &self,
        at: &Resolved,
        list: &PlannedList,
        branch: Branch,
        route: &Route,
    ) -> Points {
        let mut after = Points::default();
        if let Some(parent) = list.branches[branch].forks_from {
            after.add(self.shared.lanes.tail(route.lane(parent)));
        }
        after.merge(self.job.turn.starts_after());
        for entry in list.entries_at_start(branch) {
            self.buffer(at, entry.slot).1.add_waits(entry.access, &mut after);
        }
        after
    }

    #[inline]
    fn crossings(&self, at: &Resolved, list: &PlannedList, route: &Route) -> Crossings {
        let (lanes, mut crossings) = (&self.shared.lanes, Crossings::default());
        if !lanes.have_passed(self.job.turn.starts_after()) {
            for (branch, start) in list.branches.iter_enumerated() {
                crossings.add(
                    lanes,
                    start.command,
                    route.lane(branch),
                    self.job.turn.starts_after(),
                );
            }
        }
        // Branches may share a lane, so what the stream asks of a later one covers no entry.
        let of_stream = std::mem::take(&mut crossings.0);
        for entry in &list.entries {
            for (_, points) in self.buffer(at, entry.slot).1.commands.ahead_of(entry.access) {
                crossings.add(lanes, entry.command, route.lane(entry.branch), points);
            }
        }
        if !of_stream.is_empty() {
            crossings.0.extend(of_stream);
            crossings.0.sort_by_key(|crossing| crossing.command);
        }
        crossings
    }

    #[inline]
    fn book_list(&mut self, at: &Resolved, list: &PlannedList, route: &Route, rows: usize) {
        for exit in &list.exits {
            let end = self.shared.lanes.tail(route.lane(exit.branch));
            self.book_access(at, exit.slot, exit.access, &end.into());
        }
        self.swap_memory(at, list, rows);
    }

    #[inline]
    fn swap_memory(&mut self, at: &Resolved, list: &PlannedList, rows: usize) {
        // One swap undoes itself.
        let rows = if list.swaps.len() <= 1 { rows % 2 } else { rows };
        for &slots in (0..rows).flat_map(|_| &list.swaps) {
            let [a, b] = slots.map(|slot: Slot| self.buffer(at, slot).0.id());
            self.shared.buffers.swap_memory(a, b);
        }
    }

    /// Tells the lanes what later work may rely on, and what it is likely to wait for.
    #[inline]
    fn note_order(&mut self, at: &Resolved, list: &PlannedList, route: &Route) {
        let lanes = &mut self.shared.lanes;
        // The tail of a lane that two branches share is beyond the end of one of them.
        if route.0.len() > 1 && !list.joins.is_empty() {
            let mut branches = [0u8; MOST_LANES];
            route
                .0
                .iter()
                .for_each(|lane| branches[lane.index()] = 2.min(branches[lane.index()] + 1));
            for [waiter, ended] in
                list.joins.iter().map(|pair| pair.map(|branch| route.lane(branch)))
            {
                if branches[ended.index()] == 1 {
                    lanes.note_wait(waiter, lanes.tail(ended));
                }
            }
        }
        if at.step.is_awaited && !self.job.routing.uses_one_lane() {
            let last =
                list.commands.commands.last().map_or(Branch::new(0), |command| command.branch);
            lanes.mark(lanes.tail(route.lane(last)));
        }
    }

    /// For a list of nothing but swaps and empty stages.
    fn swap_on_host(&mut self, at: &Resolved, list: &PlannedList) -> usize {
        if self.job.profiler.is_some() {
            let launches = (0..at.item.rows).flat_map(|_| at.routine.launches(at.item.step));
            launches.for_each(|step| _ = self.profile(&self.resolve(at.item.part(step))));
        }
        self.swap_memory(at, list, at.item.rows);
        self.pass_ordering_on(at)
    }

    /// Books what went before a command that the device refused, fails that, and tries the rest of
    /// its row by itself. Returns how many rows are dealt with.
    #[cold]
    fn recover(
        &mut self,
        at: &Resolved,
        list: &PlannedList,
        route: &Route,
        refusal: Refusal,
    ) -> usize {
        let Refusal { position: Position { row, command: refused }, error } = refusal;
        if row > 0 {
            self.book_list(at, list, route, row);
        }
        let (item, mut error) = (at.item.without_first(row), Some(error));
        for ((id, command), step) in
            list.commands.commands.iter_enumerated().zip(at.routine.launches(item.step))
        {
            let part = self.resolve(item.part(step));
            if id > refused {
                self.advance(part.item);
                continue;
            }
            // Its waits may not have reached the device, so the earlier points stay.
            let end = Points::from(self.shared.lanes.tail(route.lane(command.branch)));
            self.book_failed(&part, &end);
            if let Some(error) = error.take_if(|_| id == refused) {
                // A fused kernel may be too much for the device where its stages are not.
                if self.handle_obstacle(error.into(), &part) == 0 {
                    self.hold(&part);
                }
            } else if let StepKind::List(own) = &part.step.task {
                self.swap_memory(&part, own, 1);
            }
        }
        row + 1
    }

    fn profile_list(
        &mut self,
        at: &Resolved,
        list: &PlannedList,
        route: &Route,
        rows: usize,
        timings: Vec<Timing>,
    ) {
        let (mut timings, mut residents) = (timings.into_iter().peekable(), Vec::new());
        for row in 0..rows {
            for ((id, command), step) in
                list.commands.commands.iter_enumerated().zip(at.routine.launches(at.item.step))
            {
                let node = self.profile(&self.resolve(at.item.part(step)));
                let (Some(node), Some(profiler)) = (node, &mut self.job.profiler) else { continue };
                let here = Position { row, command: id };
                if timings.peek().is_some_and(|next| next.first <= here && next.first != next.last)
                {
                    residents.extend(command.action.needs_device().then_some(node));
                }
                if let Some(timing) = timings.next_if(|timing| timing.last == here) {
                    let end = self.shared.lanes.tail(route.lane(command.branch));
                    let part =
                        profiler.note_residents(residents.drain(..)).unwrap_or(Activity::Whole);
                    profiler.note_command(node, part, timing, end);
                }
            }
        }
    }
}
