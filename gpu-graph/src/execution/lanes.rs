//! The in-order queues of a context, and how far each has come.
//!
//! Most commands have no event. A *mark* is an event that ends with some position of a lane; to
//! wait for a point is to wait for the first mark at or after it, and if there is none, a marker
//! command makes one.

use std::collections::VecDeque;
use std::sync::Arc;

use smallvec::SmallVec;

use super::job::JobId;
use super::points::{MOST_LANES, Point, Points};
use crate::driver::{self, Command, Event, Failure, Queue, Status};
use crate::{Error, ErrorKind, Priority};

const MOST_LANES_OF_A_CLASS: usize = 32;
// Three priorities, each profiled or not.
const _: () = assert!(6 * MOST_LANES_OF_A_CLASS <= MOST_LANES);

/// What a queue is created with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class {
    pub profiled: bool,
    pub priority: Priority,
}

#[derive(Debug)]
struct Lane {
    queue: Queue,
    class: Class,
    submitted: u64,
    /// How many commands have ended, well or badly.
    ended: u64,
    /// How many are known to have ended well, or were blamed on their jobs.
    completed: u64,
    needs_flush: bool,
    marks: VecDeque<(u64, Arc<Event>)>,
    /// By position.
    watchers: VecDeque<(u64, JobId)>,
    /// By other lane, the last wait for it.
    waits: Vec<Wait>,
}

impl Lane {
    /// # Safety
    /// As for [`Queue::enqueue`].
    #[inline(always)]
    unsafe fn enqueue(
        &mut self,
        command: Command,
        waits: &[driver::Raw],
        signal: bool,
    ) -> Result<Option<Event>, Failure> {
        self.submitted += 1;
        self.needs_flush = true;
        // SAFETY: the caller's promise.
        unsafe { self.queue.enqueue(command, waits, signal) }
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Wait {
    theirs: u64,
    ours: u64,
}

/// A failure that the driver reported after it had accepted the commands.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub failure: Failure,
    pub at_or_before: Point,
}

impl Fault {
    pub fn into_error(self) -> Error {
        let message = "the device failed while this work was in flight, so its results are void";
        Error::from(self.failure).leads_to(ErrorKind::Driver, message)
    }
}

#[derive(Debug)]
pub struct Lanes {
    all: Vec<Lane>,
    /// Spreads work when every lane is busy.
    turn: usize,
    fault: Option<Fault>,
    pub events_created: u64,
    context: Arc<driver::Context>,
}

impl Lanes {
    pub fn new(context: Arc<driver::Context>) -> Self {
        Self { all: Vec::new(), turn: 0, fault: None, events_created: 0, context }
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn queue(&self, lane: usize) -> &Queue {
        &self.all[lane].queue
    }

    pub fn tail(&self, lane: usize) -> Point {
        Point { lane, position: self.all[lane].submitted }
    }

    pub fn has_passed(&self, point: Point) -> bool {
        self.all[point.lane].completed >= point.position
    }

    pub fn have_passed(&self, points: &Points) -> bool {
        points.iter().all(|point| self.has_passed(point))
    }

    /// Whether a command that waits for `later` is known to follow `earlier` anyway.
    pub fn implies(&self, later: Point, earlier: Point) -> bool {
        let wait = self.all[later.lane].waits.get(earlier.lane);
        (later.lane == earlier.lane && later.position >= earlier.position)
            || wait.is_some_and(|w| w.theirs >= earlier.position && w.ours <= later.position)
            || self.has_passed(earlier)
    }

    /// A lane on which a command waits for nothing but `after`. This is the planner's rule, so one
    /// launch gets its plan's lanes, and launches that overlap get different ones.
    #[inline]
    pub fn choose(&mut self, class: Class, after: &Points) -> Result<usize, Failure> {
        let continues = |point: &Point| {
            let lane = &self.all[point.lane];
            lane.submitted == point.position && lane.class == class
        };
        let continued = after.only().filter(continues).or_else(|| after.iter().find(continues));
        continued.map_or_else(|| self.choose_free(class, after), |point| Ok(point.lane))
    }

    fn choose_free(&mut self, class: Class, after: &Points) -> Result<usize, Failure> {
        let of_class: SmallVec<[usize; MOST_LANES_OF_A_CLASS]> =
            (0..self.all.len()).filter(|&lane| self.all[lane].class == class).collect();
        let is_free = |lane: &&usize| {
            let tail = self.tail(**lane);
            self.has_passed(tail) || after.iter().any(|point| self.implies(point, tail))
        };
        if let Some(&lane) = of_class.iter().find(is_free) {
            return Ok(lane);
        }
        if of_class.len() == MOST_LANES_OF_A_CLASS {
            self.turn += 1;
            return Ok(of_class[self.turn % of_class.len()]);
        }
        self.all.push(Lane {
            queue: Queue::new(&self.context, class.profiled, class.priority)?,
            class,
            submitted: 0,
            ended: 0,
            completed: 0,
            needs_flush: false,
            marks: VecDeque::new(),
            watchers: VecDeque::new(),
            waits: Vec::new(),
        });
        Ok(self.all.len() - 1)
    }

    /// Enqueues a command to run after some points. It takes the lane's next position even if it
    /// fails, since a part of it may be in the queue.
    ///
    /// # Safety
    /// As for [`Queue::enqueue`].
    #[inline(always)]
    pub unsafe fn enqueue(
        &mut self,
        lane: usize,
        after: &Points,
        command: Command,
        signal: bool,
    ) -> Result<Option<&Arc<Event>>, Failure> {
        let event = if after.only().is_some_and(|point| point.lane == lane) {
            // SAFETY: the caller's promise.
            unsafe { self.all[lane].enqueue(command, &[], signal) }
        } else {
            // SAFETY: the caller's promise.
            unsafe { self.enqueue_across(lane, after, command, signal) }
        };
        let Some(event) = event? else { return Ok(None) };
        self.events_created += 1;
        let this = &mut self.all[lane];
        this.marks.push_back((this.submitted, Arc::new(event)));
        Ok(this.marks.back().map(|(_, event)| event))
    }

    /// # Safety
    /// As for [`Queue::enqueue`].
    unsafe fn enqueue_across(
        &mut self,
        lane: usize,
        after: &Points,
        command: Command,
        signal: bool,
    ) -> Result<Option<Event>, Failure> {
        let mut events = SmallVec::<[driver::Raw; 4]>::new();
        let tail = self.tail(lane);
        for point in after.iter().filter(|point| point.lane != lane) {
            if !self.implies(tail, point) {
                events.extend(self.mark(point).map(|event| event.raw()));
            }
        }
        let this = &mut self.all[lane];
        // SAFETY: the marks keep the events alive, and the caller vouches for the command.
        let event = unsafe { this.enqueue(command, &events, signal) }?;
        for point in after.iter().filter(|point| point.lane != lane) {
            this.waits.resize(this.waits.len().max(point.lane + 1), Wait::default());
            if this.waits[point.lane].theirs < point.position {
                this.waits[point.lane] = Wait { theirs: point.position, ours: this.submitted };
            }
        }
        Ok(event)
    }

    /// An event that ends no sooner than the point, unless that has ended.
    pub fn mark(&mut self, point: Point) -> Option<&Event> {
        let lane = &mut self.all[point.lane];
        if lane.ended >= point.position {
            return None;
        }
        let first = lane.marks.partition_point(|(position, _)| *position < point.position);
        if first == lane.marks.len() {
            // SAFETY: a marker touches no memory.
            match unsafe { lane.queue.enqueue(Command::Marker, &[], true) } {
                Ok(Some(event)) => lane.marks.push_back((lane.submitted, Arc::new(event))),
                _ => {
                    self.drain(point.lane);
                    return None;
                }
            }
            lane.needs_flush = true;
            self.events_created += 1;
        }
        Some(&self.all[point.lane].marks[first].1)
    }

    /// Has [`commit`](Self::commit) wake a job as each of the points passes.
    pub fn watch(&mut self, points: &Points, job: JobId) {
        for Point { lane, position } in points.iter() {
            let lane = &mut self.all[lane];
            if lane.completed < position {
                let place = lane.watchers.partition_point(|(other, _)| *other <= position);
                lane.watchers.insert(place, (position, job));
            }
        }
    }

    pub fn needs_polling(&self) -> bool {
        self.all.iter().any(|lane| lane.completed < lane.submitted)
    }

    /// A queue need not start work, nor end an event that another waits for, until it is flushed.
    pub fn flush(&mut self) {
        for index in 0..self.all.len() {
            let lane = &mut self.all[index];
            if std::mem::take(&mut lane.needs_flush) && lane.queue.flush().is_err() {
                self.drain(index);
            }
        }
    }

    /// Asks the driver how far each lane has come. After a fault, every lane has ended, and all
    /// that had not passed before is suspect.
    pub fn poll(&mut self) -> Option<Fault> {
        for lane in 0..self.all.len() {
            self.mark(self.tail(lane));
        }
        self.flush();
        // Repeat, so that a failure is seen no later than the end of what waited for it.
        while (0..self.all.len()).fold(false, |moved, lane| self.poll_lane(lane) | moved) {}
        self.fault?;
        (0..self.all.len()).for_each(|lane| self.drain(lane));
        self.fault.take()
    }

    fn poll_lane(&mut self, index: usize) -> bool {
        let lane = &mut self.all[index];
        let before = lane.ended;
        while let Some((position, event)) = lane.marks.front() {
            match event.status() {
                Ok(Status::Pending) if *position > lane.ended => break,
                Ok(Status::Pending | Status::Complete) => {}
                Ok(Status::Failed(failure)) | Err(failure) => {
                    let at_or_before = Point { lane: index, position: *position };
                    self.fault.get_or_insert(Fault { failure, at_or_before });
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
    fn drain(&mut self, index: usize) {
        // It may be waiting for any of the others.
        self.all.iter().for_each(|lane| _ = lane.queue.flush());
        let at_or_before = self.tail(index);
        let lane = &mut self.all[index];
        if let Err(failure) = lane.queue.finish() {
            self.fault.get_or_insert(Fault { failure, at_or_before });
        }
        lane.ended = lane.submitted;
    }
}
