//! Gathers a profile while a job runs, in memory that does not grow with its loops.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use gpu_graph_core::dag::Kind;

use super::{Profile, Sample, SampleId, StageProfile};
use crate::driver::{self, Event};
use crate::execution::{Batch, OpId, Point, Stages};

const KEPT_ITERATIONS: u64 = 256;

/// A host stage has three; every other stage is whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    Fetch,
    Whole,
    Store,
}

/// A command whose times the driver will know once it has ended.
#[derive(Debug)]
pub struct Enqueued {
    pub at: Instant,
    pub event: Arc<Event>,
    pub point: Point,
    pub bytes: usize,
}

/// Sorts as the rows of the table do: a stage's row, the part, and the stage.
type RowKey = (usize, Part, usize);

/// Queued, submitted, start and end: in the device's nanoseconds if it has a lane, else in those
/// since the launch.
#[derive(Debug)]
struct Timing {
    row: RowKey,
    lane: Option<usize>,
    times: [Option<u64>; 4],
}

#[derive(Debug, Default)]
struct Total {
    count: u64,
    duration: Option<Duration>,
    bytes: u64,
}

#[derive(Debug)]
struct KeptOp {
    iteration: u64,
    after: Vec<OpId>,
    timings: Vec<Timing>,
}

#[derive(Debug, Default)]
struct History {
    write: Option<OpId>,
    reads: Vec<OpId>,
}

#[derive(Debug)]
pub struct Profiler {
    stages: Arc<Stages>,
    context: Arc<driver::Context>,
    launched: Instant,
    iterations: Vec<u64>,
    totals: BTreeMap<RowKey, Total>,
    kept: BTreeMap<OpId, KeptOp>,
    /// By slot.
    histories: HashMap<usize, History>,
    pending: Vec<(OpId, RowKey, Enqueued)>,
    /// Adds to a device time to give nanoseconds since the launch.
    clock_offset: Option<i128>,
}

impl Profiler {
    pub fn new(
        stages: &Arc<Stages>,
        context: &Arc<driver::Context>,
        launched: Instant,
    ) -> Box<Self> {
        // The library's own stages are unrelated, so only those that run are shown.
        let listed = stages.all.iter().enumerate().filter(|_| !stages.graph.is_empty());
        let rows = listed.filter_map(|(index, stage)| Some((stage.row?, Part::Whole, index)));
        Box::new(Self {
            stages: stages.clone(),
            context: context.clone(),
            launched,
            iterations: vec![0; stages.all.len()],
            totals: rows.map(|row| (row, Total::default())).collect(),
            kept: BTreeMap::new(),
            histories: HashMap::new(),
            pending: Vec::new(),
            clock_offset: None,
        })
    }

    /// Notes which op depends on which.
    pub fn register(&mut self, batch: &Batch) {
        batch.declared.iter().for_each(|(slot, _)| _ = self.histories.remove(slot));
        for (index, op) in batch.ops.iter().enumerate() {
            let (id, stage, iteration) =
                (batch.id_of(index), &self.stages.all[op.stage], self.iterations[op.stage]);
            self.iterations[op.stage] += 1;
            if iteration >= KEPT_ITERATIONS {
                continue;
            }
            let mut after: Vec<_> =
                stage.predecessors.iter().map(|&back| id - back as OpId).collect();
            let pass = batch.id_of(op.pass);
            for (usage, &slot) in stage.uses.iter().zip(batch.slots_of(op, stage)) {
                let History { write, reads } = self.histories.entry(slot).or_default();
                let readers = reads.iter().filter(|_| usage.writes);
                after.extend(write.iter().chain(readers).filter(|&&earlier| earlier < pass));
                if usage.writes {
                    (*write, *reads) = (Some(id), Vec::new());
                } else {
                    reads.push(id);
                }
            }
            self.kept.insert(id, KeptOp { iteration, after, timings: Vec::new() });
        }
    }

    fn row(&self, batch: &Batch, index: usize, part: Part) -> Option<RowKey> {
        let stage = batch.ops[index].stage;
        Some((self.stages.all[stage].row?, part, stage))
    }

    fn since_launch(&self, instant: Instant) -> u64 {
        instant.duration_since(self.launched).as_nanos() as u64
    }

    pub fn note_command(&mut self, batch: &Batch, index: usize, part: Part, command: Enqueued) {
        self.pending
            .extend(self.row(batch, index, part).map(|row| (batch.id_of(index), row, command)));
    }

    pub fn note_host(&mut self, batch: &Batch, index: usize, [queued, start, end]: [Instant; 3]) {
        let times = [queued, queued, start, end].map(|instant| Some(self.since_launch(instant)));
        if let Some(row) = self.row(batch, index, Part::Whole) {
            self.add(batch.id_of(index), Timing { row, lane: None, times }, 0);
        }
    }

    /// An event lasts from the launch until the scheduler finds it complete.
    pub fn note_gate(&mut self, batch: &Batch, index: usize) {
        self.note_host(batch, index, [self.launched, self.launched, Instant::now()]);
    }

    /// Asks the driver about the commands that have ended.
    pub fn collect(&mut self, has_passed: impl Fn(Point) -> bool) {
        let ended: Vec<_> = self.pending.extract_if(.., |(.., c)| has_passed(c.point)).collect();
        for (op, row, command) in ended {
            let times = command.event.times();
            // The driver stamps a command after the host did, so the largest gap is the truest.
            if let Some(stamp) = times.into_iter().flatten().next() {
                let offset = i128::from(self.since_launch(command.at)) - i128::from(stamp);
                self.clock_offset = self.clock_offset.max(Some(offset));
            }
            self.add(op, Timing { row, lane: Some(command.point.lane), times }, command.bytes);
        }
    }

    fn add(&mut self, op: OpId, timing: Timing, bytes: usize) {
        let total = self.totals.entry(timing.row).or_default();
        total.count += 1;
        total.bytes += bytes as u64;
        let [.., start, end] = timing.times;
        if let Some(nanoseconds) = start.zip(end).and_then(|(start, end)| end.checked_sub(start)) {
            *total.duration.get_or_insert_default() += Duration::from_nanos(nanoseconds);
        }
        self.kept
            .get_mut(&op)
            .into_iter()
            .zip([timing])
            .for_each(|(op, timing)| op.timings.push(timing));
    }

    pub fn finish(mut self) -> Profile {
        let elapsed = self.launched.elapsed();
        let mut stages: Vec<_> =
            self.totals.iter().map(|(&row, total)| self.describe(row, total)).collect();
        let places: HashMap<_, _> = self.totals.keys().zip(0..).collect();
        let lanes = self.kept.values().flat_map(|op| &op.timings).filter_map(|timing| timing.lane);
        let queues = Vec::from_iter(lanes.collect::<BTreeSet<_>>());
        let (mut order, mut ends) = (Vec::new(), HashMap::<OpId, Vec<SampleId>>::new());
        for (&id, op) in &mut self.kept {
            // An op that had nothing to time passes its dependencies on.
            let earlier = op.after.iter().filter_map(|earlier| ends.get(earlier)).flatten();
            let mut after = Vec::from_iter(earlier.copied().collect::<BTreeSet<_>>());
            op.timings.sort_by_key(|timing| timing.row);
            for timing in &op.timings {
                let offset = timing.lane.and(self.clock_offset).unwrap_or(0);
                let [queued, submitted, start, end] = timing.times.map(|time| {
                    u64::try_from(i128::from(time?) + offset).ok().map(Duration::from_nanos)
                });
                let lane = timing.lane.and_then(|queue| queues.binary_search(&queue).ok());
                let samples = &mut stages[places[&timing.row]].samples;
                let this = (places[&timing.row], samples.len());
                let (iteration, after) = (op.iteration, std::mem::replace(&mut after, vec![this]));
                samples.push(Sample { iteration, lane, queued, submitted, start, end, after });
                order.push(this);
            }
            ends.insert(id, after);
        }
        let profile = Profile {
            graph: self.stages.graph.clone(),
            device: self.context.device.info.name.clone(),
            is_partial: self.iterations.iter().any(|&count| count > KEPT_ITERATIONS),
            launched: self.launched,
            stages,
            elapsed,
            queues,
            order,
        };
        super::trace::append(&profile, self.context.raw().addr());
        profile
    }

    fn describe(&self, (_, part, stage): RowKey, total: &Total) -> StageProfile {
        let stage = &self.stages.all[stage];
        let (name, kind) = match part {
            Part::Fetch => (format!("{} (download)", stage.label), Kind::Download),
            Part::Whole => (stage.label.clone(), stage.kind),
            Part::Store => (format!("{} (upload)", stage.label), Kind::Upload),
        };
        let &Total { count, duration, bytes } = total;
        StageProfile { name, count, duration, bytes, samples: Vec::new(), kind }
    }
}
