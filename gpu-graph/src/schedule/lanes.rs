//! The in-order queues of a context, and how far each has come.
//!
//! Commands have no events of their own. A *mark* is an event that ends with some position of a
//! lane; to wait for a point is to wait for the first mark at or after it, and if there is none,
//! the lane gets one at its tail.

use std::collections::VecDeque;
use std::sync::Arc;

use index_vec::{IndexSlice, IndexVec};
use smallvec::SmallVec;

use super::ready::JobId;
use super::timers::Timers;
use crate::device::{
    Api, Binding, CommandId, CommandList, Device, Event, Layout, Memory, Queue, QueueClass,
    Refusal, Rows, Status, Submission, Timing,
};
use crate::points::{LaneId, MOST_LANES, Point, Points};
use crate::tune::Relay;
use crate::{Error, ErrorKind, Result, Stats};

const MOST_LANES_OF_A_CLASS: usize = 32;
// Three priorities, each timed or not.
const _: () = assert!(6 * MOST_LANES_OF_A_CLASS <= MOST_LANES);

#[derive(Debug)]
struct Lane {
    queue: Queue,
    class: QueueClass,
    submitted: u64,
    /// How many submissions have ended, well or badly.
    ended: u64,
    /// How many are known to have ended well, or were blamed on their jobs.
    completed: u64,
    needs_flush: bool,
    marks: VecDeque<(u64, Event)>,
    /// By position.
    watchers: VecDeque<(u64, JobId)>,
    /// By other lane, the last wait for it.
    waits: IndexVec<LaneId, Wait>,
}

/// From our position on, all that we do follows theirs.
#[derive(Clone, Copy, Debug, Default)]
struct Wait {
    theirs: u64,
    ours: u64,
}

/// A point of another lane that a command must wait for.
#[derive(Clone, Copy, Debug)]
pub struct Crossing {
    pub command: CommandId,
    /// The command's own.
    pub lane: LaneId,
    pub point: Point,
}

/// A [`Submission`], in terms of lanes.
#[derive(Debug)]
pub struct LaneSubmission<'a, 'm> {
    pub list: &'a CommandList,
    pub memory: &'a mut IndexSlice<Binding, [Option<&'m Memory>]>,
    pub rows: Rows<'a>,
    pub lanes: &'a [LaneId],
    pub crossings: &'a [Crossing],
    pub timings: Option<&'a mut Vec<Timing>>,
    /// Whether several launches may go as one.
    pub may_merge: bool,
}

/// A failure that the device reported after it had accepted the commands.
#[derive(Debug)]
pub struct DeviceFault(Error);

impl DeviceFault {
    pub fn to_error(&self) -> Error {
        let message = "the device failed while this work was in flight, so its results are void";
        self.0.leads_to(ErrorKind::Driver, message)
    }
}

#[derive(Debug)]
pub struct Lanes {
    all: IndexVec<LaneId, Lane>,
    /// Spreads work when every lane is busy.
    turn: usize,
    fault: Option<DeviceFault>,
    is_flush_requested: bool,
    timers: Timers,
    stats: Stats,
    device: Arc<dyn Device>,
}

impl Lanes {
    pub fn new(device: Arc<dyn Device>) -> Self {
        let (all, turn, fault, is_flush_requested, timers, stats) = Default::default();
        Self { all, turn, fault, is_flush_requested, timers, stats, device }
    }

    #[inline]
    pub fn device(&self) -> &dyn Device {
        &*self.device
    }

    pub fn shared_device(&self) -> Arc<dyn Device> {
        self.device.clone()
    }

    pub fn stats(&self) -> Stats {
        Stats { lanes: self.all.len() as u64, ..self.stats }
    }

    /// What foreign code knows the lane's queue by.
    pub fn handle(&self, lane: LaneId) -> usize {
        self.all[lane].queue.handle
    }

    #[inline]
    pub fn tail(&self, lane: LaneId) -> Point {
        Point { lane, position: self.all[lane].submitted }
    }

    /// When all that has been submitted ends.
    pub fn tails(&self) -> Points {
        let mut points = Points::default();
        self.all.indices().for_each(|lane| points.add(self.tail(lane)));
        points
    }

    #[inline]
    pub fn has_passed(&self, point: Point) -> bool {
        self.all[point.lane].completed >= point.position
    }

    #[inline]
    pub fn have_passed(&self, points: &Points) -> bool {
        points.iter().all(|point| self.has_passed(point))
    }

    /// Whether a command that waits for `later` is known to follow `earlier` anyway.
    #[inline]
    pub fn implies(&self, later: Point, earlier: Point) -> bool {
        let wait = || self.all[later.lane].waits.get(earlier.lane);
        (later.lane == earlier.lane && later.position >= earlier.position)
            || wait().is_some_and(|w| w.theirs >= earlier.position && w.ours <= later.position)
            || self.has_passed(earlier)
    }

    /// A lane on which a command waits for nothing but `after`, and that is not `taken`, for as long
    /// as there are enough. So a launch gets a lane for each branch, and launches that overlap get
    /// different ones.
    #[inline]
    pub fn choose(
        &mut self,
        class: QueueClass,
        after: &Points,
        taken: &[LaneId],
    ) -> Result<LaneId> {
        // Through CUDA a timed lane costs nothing, and another would need graphs of its own.
        let is_timed = class.is_timed || self.timers.are_on() || self.device.api() == Api::Cuda;
        let class = QueueClass { is_timed, ..class };
        let continued = after.iter().find(|point| {
            let lane = &self.all[point.lane];
            lane.submitted == point.position && lane.class == class && !taken.contains(&point.lane)
        });
        continued.map_or_else(|| self.choose_free(class, after, taken), |point| Ok(point.lane))
    }

    fn choose_free(
        &mut self,
        class: QueueClass,
        after: &Points,
        taken: &[LaneId],
    ) -> Result<LaneId> {
        let of_class = || self.all.indices().filter(|&lane| self.all[lane].class == class);
        let is_free = |lane: &LaneId| {
            let tail = self.tail(*lane);
            let is_behind =
                self.has_passed(tail) || after.iter().any(|point| self.implies(point, tail));
            is_behind && !taken.contains(lane)
        };
        if let Some(lane) = of_class().find(is_free) {
            return Ok(lane);
        }
        if of_class().count() == MOST_LANES_OF_A_CLASS {
            let lane = of_class().nth(self.turn).expect("there are that many");
            self.turn = (self.turn + 1) % MOST_LANES_OF_A_CLASS;
            return Ok(lane);
        }
        let queue = self.device.create_queue(class)?;
        let (submitted, ended, completed, needs_flush, marks, watchers, waits) = Default::default();
        let lane =
            Lane { queue, class, submitted, ended, completed, needs_flush, marks, watchers, waits };
        Ok(self.all.push(lane))
    }

    /// Counts one more submission on a lane. One that failed counts too, since a part of it may be
    /// in the queue.
    #[inline]
    pub fn extend(&mut self, lane: LaneId) {
        self.all[lane].submitted += 1;
        self.all[lane].needs_flush = true;
    }

    pub fn allocate(&mut self, layout: Layout, lane: LaneId) -> Result<Memory> {
        self.extend(lane);
        self.device.allocate(layout, &self.all[lane].queue)
    }

    /// Afterwards, the tails of its lanes cover what was sent.
    ///
    /// # Safety
    /// As for [`Device::submit`].
    #[inline]
    pub unsafe fn submit(&mut self, submission: LaneSubmission) -> Result<(), Refusal> {
        let LaneSubmission { list, memory, rows, lanes, crossings, timings, may_merge } =
            submission;
        debug_assert!(crossings.is_sorted_by_key(|crossing| crossing.command));
        let mut waits = Vec::new();
        for crossing in crossings {
            waits.extend(self.mark(crossing.point).map(|event| (crossing.command, event.clone())));
        }
        lanes.iter().for_each(|&lane| self.extend(lane));
        {
            let mut queues = SmallVec::<[_; 4]>::new();
            lanes.iter().for_each(|&lane| queues.push(&self.all[lane].queue));
            let (queues, waits, stats) = (&queues[..], &waits[..], &mut self.stats);
            let may_time = lanes.iter().all(|&lane| self.all[lane].class.is_timed);
            let optimizer = &mut Relay::new(may_merge, may_time);
            let submission =
                Submission { list, memory, rows, queues, waits, stats, timings, optimizer };
            // SAFETY: the caller's promise.
            unsafe { self.device.submit(submission) }?;
            self.timers.note_submission(optimizer.wants_times(), stats);
        }
        crossings.iter().for_each(|crossing| self.note_wait(crossing.lane, crossing.point));
        Ok(())
    }

    /// Notes that a lane's tail follows a point.
    pub fn note_wait(&mut self, lane: LaneId, point: Point) {
        let Lane { waits, submitted, .. } = &mut self.all[lane];
        waits.resize(waits.len().max(point.lane.index() + 1), Wait::default());
        if waits[point.lane].theirs < point.position {
            waits[point.lane] = Wait { theirs: point.position, ours: *submitted };
        }
    }

    /// An event that ends no sooner than the point, unless that has ended.
    pub fn mark(&mut self, point: Point) -> Option<&Event> {
        let lane = &mut self.all[point.lane];
        if lane.ended >= point.position {
            return None;
        }
        let first = lane.marks.partition_point(|(position, _)| *position < point.position);
        if first == lane.marks.len() {
            let Ok(event) = self.device.mark(&lane.queue) else {
                self.drain(point.lane);
                return None;
            };
            lane.marks.push_back((lane.submitted, event));
            lane.needs_flush = true;
            self.stats.events += 1;
        }
        Some(&self.all[point.lane].marks[first].1)
    }

    /// Has [`commit`](Self::commit) wake a job as each of the points passes. It may ask again.
    #[inline]
    pub fn watch(&mut self, points: &Points, job: JobId) {
        for Point { lane, position } in points.iter() {
            let Lane { watchers, completed, .. } = &mut self.all[lane];
            match watchers.back() {
                _ if *completed >= position => {}
                Some(&(last, _)) if last >= position => {
                    let place = watchers.partition_point(|(other, _)| *other <= position);
                    if place == 0 || watchers[place - 1] != (position, job) {
                        watchers.insert(place, (position, job));
                    }
                }
                _ => watchers.push_back((position, job)),
            }
        }
    }

    pub fn needs_polling(&self) -> bool {
        self.all.iter().any(|lane| lane.completed < lane.submitted)
    }

    /// A queue need not start work, nor end an event that another waits for, until it is flushed.
    #[inline]
    pub fn request_flush(&mut self) {
        self.is_flush_requested = true;
    }

    #[inline]
    pub fn flush_if_requested(&mut self) {
        if std::mem::take(&mut self.is_flush_requested) {
            self.flush();
        }
    }

    fn flush(&mut self) {
        for id in self.all.indices() {
            let lane = &mut self.all[id];
            if std::mem::take(&mut lane.needs_flush) && self.device.flush(&lane.queue).is_err() {
                self.drain(id);
            }
        }
    }

    /// Asks the device how far each lane has come. After a fault, every lane has ended, and all
    /// that had not passed before is suspect.
    pub fn poll(&mut self) -> Option<DeviceFault> {
        for lane in self.all.indices() {
            self.mark(self.tail(lane));
        }
        self.flush();
        // Repeat, so that a failure is seen no later than the end of what waited for it.
        while self.all.indices().fold(false, |moved, lane| self.poll_lane(lane) | moved) {}
        self.fault.as_ref()?;
        self.all.indices().for_each(|lane| self.drain(lane));
        self.fault.take()
    }

    fn poll_lane(&mut self, id: LaneId) -> bool {
        let lane = &mut self.all[id];
        let before = lane.ended;
        while let Some((position, event)) = lane.marks.front() {
            match self.device.status(event) {
                Ok(Status::Pending) if *position > lane.ended => break,
                Ok(Status::Pending | Status::Complete) => {}
                Ok(Status::Failed(error)) | Err(error) => {
                    self.fault.get_or_insert(DeviceFault(error));
                    return false;
                }
            }
            lane.ended = lane.ended.max(*position);
            lane.marks.pop_front();
        }
        lane.ended > before
    }

    /// Accepts what the last poll found, and wakes the jobs that watched for it.
    pub fn commit(&mut self, after_fault: bool, mut wake: impl FnMut(JobId)) {
        for lane in &mut self.all {
            if after_fault {
                lane.marks.clear();
            }
            lane.completed = lane.ended;
            while let Some((_, job)) = lane.watchers.pop_front_if(|(at, _)| *at <= lane.completed) {
                wake(job);
            }
        }
    }

    /// The last resort when events fail: block until the lane is empty.
    #[cold]
    fn drain(&mut self, id: LaneId) {
        // It may be waiting for any of the others.
        self.all.iter().for_each(|lane| _ = self.device.flush(&lane.queue));
        let lane = &mut self.all[id];
        if let Err(error) = self.device.finish(&lane.queue) {
            self.fault.get_or_insert(DeviceFault(error));
        }
        lane.ended = lane.submitted;
    }
}
