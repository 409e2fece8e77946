//! Gathers a profile while a job runs, in memory that does not grow with its loops.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use gpu_graph_core::dag::Kind;
use gpu_graph_core::hazards::{Access, Hazards};
use gpu_graph_core::plan::Plan;
use index_vec::{IndexVec, index_vec};

use super::{Profile, Sample, SampleId, StageProfile};
use crate::compile::{Compiled, Label, LabelId};
use crate::device::{Device, Timing};
use crate::index::{JobBufferId, indices};
use crate::points::{LaneId, Point};

const KEPT_ITERATIONS: u64 = 256;

indices! {
    /// A place among the iterations that get samples.
    KeptId,
}

/// What a profile has a row for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Granularity {
    /// Each stage runs by itself.
    Stage,
    /// The graph runs as it always does.
    Launch,
}

/// A host stage has three. Every other stage is whole, or runs in a resident group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Activity {
    Fetch,
    Whole,
    Store,
    /// The launch of such a group, which goes by the first of its stages in the text.
    Resident(LabelId),
}

/// One iteration of a stage or a launch.
#[derive(Clone, Copy, Debug)]
pub struct Iteration {
    label: LabelId,
    kept: Option<KeptId>,
}

#[derive(Debug)]
struct KeptIteration {
    label: LabelId,
    iteration: u64,
    after: Vec<KeptId>,
    measurements: Vec<Measurement>,
}

/// Queued, submitted, start and end: in the device's nanoseconds if it has a lane, else in those
/// since the launch.
#[derive(Debug)]
struct Measurement {
    part: Activity,
    lane: Option<LaneId>,
    times: [Option<u64>; 4],
    /// When the host handed it over, in nanoseconds since the launch.
    sent: u64,
}

/// A command that may not have ended.
#[derive(Debug)]
struct Pending {
    node: Iteration,
    part: Activity,
    timing: Timing,
    end: Point,
}

#[derive(Clone, Copy, Debug, Default)]
struct Total {
    count: u64,
    duration: Option<Duration>,
    bytes: u64,
}

#[derive(Debug)]
pub struct Profiler {
    granularity: Granularity,
    launched: Instant,
    iterations: IndexVec<LabelId, u64>,
    totals: HashMap<(LabelId, Activity), Total>,
    /// By a resident group's row, all that have run in it.
    residents: HashMap<LabelId, BTreeSet<LabelId>>,
    kept: IndexVec<KeptId, KeptIteration>,
    /// The iterations that have used each buffer.
    hazards: HashMap<JobBufferId, Hazards<Vec<KeptId>>>,
    pending: Vec<Pending>,
    /// Adds to a device time to give nanoseconds since the launch.
    clock_offset: Option<i128>,
}

impl Activity {
    fn row_of(self, label: LabelId) -> (LabelId, Self) {
        if let Self::Resident(first) = self { (first, self) } else { (label, self) }
    }
}

impl Profiler {
    /// The run's time starts here.
    pub fn new(compiled: &Compiled, granularity: Granularity) -> Box<Self> {
        let (totals, residents, kept, hazards, pending, clock_offset) = Default::default();
        let (launched, iterations) = (Instant::now(), index_vec![0; compiled.labels.len()]);
        Box::new(Self {
            granularity,
            launched,
            iterations,
            totals,
            residents,
            kept,
            hazards,
            pending,
            clock_offset,
        })
    }

    #[inline]
    pub fn granularity(&self) -> Granularity {
        self.granularity
    }

    /// The number stands for another buffer from now on.
    pub fn forget(&mut self, buffer: JobBufferId) {
        self.hazards.remove(&buffer);
    }

    /// Iterations must begin after all that they depend on.
    pub fn begin(
        &mut self,
        label: LabelId,
        accesses: impl Iterator<Item = (JobBufferId, Access)> + Clone,
    ) -> Iteration {
        let (iteration, place) = (self.iterations[label], self.kept.next_idx());
        self.iterations[label] += 1;
        if iteration >= KEPT_ITERATIONS {
            return Iteration { label, kept: None };
        }
        let ahead = |(buffer, access)| Some(self.hazards.get(&buffer)?.ahead_of(access));
        let after = accesses.clone().filter_map(ahead).flatten().flat_map(|(_, users)| users);
        let after = after.copied().collect();
        for (buffer, access) in accesses {
            self.hazards.entry(buffer).or_default().record(access, &vec![place]);
        }
        self.kept.push(KeptIteration { label, iteration, after, measurements: Vec::new() });
        Iteration { label, kept: Some(place) }
    }

    pub fn note_command(&mut self, node: Iteration, part: Activity, timing: Timing, end: Point) {
        self.pending.push(Pending { node, part, timing, end });
    }

    /// The part for a launch that has run these, if there are any.
    pub fn note_residents(&mut self, nodes: impl Iterator<Item = Iteration>) -> Option<Activity> {
        let mut labels: BTreeSet<_> = nodes.map(|node| node.label).collect();
        let first = *labels.first()?;
        self.residents.entry(first).or_default().append(&mut labels);
        Some(Activity::Resident(first))
    }

    pub fn note_host(&mut self, node: Iteration, [queued, start, end]: [Instant; 3]) {
        let times = [queued, queued, start, end].map(|instant| Some(self.since_launch(instant)));
        let sent = self.since_launch(queued);
        self.add(node, Measurement { part: Activity::Whole, lane: None, times, sent }, 0);
    }

    /// An event lasts from the launch until the scheduler finds it complete.
    pub fn note_gate(&mut self, node: Iteration) {
        self.note_host(node, [self.launched, self.launched, Instant::now()]);
    }

    fn since_launch(&self, instant: Instant) -> u64 {
        instant.duration_since(self.launched).as_nanos() as u64
    }

    /// Asks the device about the commands that have ended.
    pub fn collect(&mut self, device: &dyn Device, has_passed: impl Fn(Point) -> bool) {
        let ended: Vec<_> = self.pending.extract_if(.., |p| has_passed(p.end)).collect();
        for Pending { node, part, timing, end } in ended {
            let (times, sent) = (device.times(&timing.event), self.since_launch(timing.sent));
            // The driver stamps a command after the host did, so the largest gap is the truest.
            if let Some(stamp) = times.into_iter().flatten().next() {
                let offset = i128::from(sent) - i128::from(stamp);
                self.clock_offset = self.clock_offset.max(Some(offset));
            }
            self.add(node, Measurement { part, lane: Some(end.lane), times, sent }, timing.bytes);
        }
    }

    fn add(&mut self, node: Iteration, measurement: Measurement, bytes: usize) {
        let total = self.totals.entry(measurement.part.row_of(node.label)).or_default();
        total.count += 1;
        total.bytes += bytes as u64;
        let [.., start, end] = measurement.times;
        if let Some(nanoseconds) = start.zip(end).and_then(|(start, end)| end.checked_sub(start)) {
            *total.duration.get_or_insert_default() += Duration::from_nanos(nanoseconds);
        }
        if let Some(place) = node.kept {
            self.kept[place].measurements.push(measurement);
        }
    }

    /// `context` tells the run's context from others in the process's trace.
    pub fn finish(
        mut self: Box<Self>,
        compiled: &Compiled,
        device: &dyn Device,
        context: usize,
    ) -> Box<Profile> {
        self.join_clocks();
        let rows = self.rows(compiled);
        for node in &mut self.kept {
            node.measurements.retain(|_| compiled.labels[node.label].is_listed);
            node.measurements.sort_by_key(|measurement| measurement.part);
        }
        let lanes = self.kept.iter().flat_map(|node| &node.measurements).filter_map(|m| m.lane);
        let mut profile = Box::new(Profile {
            graph: compiled.name.clone(),
            device: device.info().name.clone(),
            stages: rows.iter().map(|&row| self.describe(row, compiled)).collect(),
            elapsed: self.launched.elapsed(),
            launched: self.launched,
            queues: Vec::from_iter(lanes.collect::<BTreeSet<_>>()),
            clock_offset: self.clock_offset,
            order: Vec::new(),
            is_partial: self.iterations.iter().any(|&count| count > KEPT_ITERATIONS),
        });
        self.add_samples(&mut profile, &rows.into_iter().zip(0..).collect());
        super::trace::append(&profile, context);
        profile
    }

    /// PoCL-Remote times kernels by the server's clock, and copies by the client's. Commands that
    /// seem to start far outside the run get an estimate of their own, made in the same way.
    fn join_clocks(&mut self) {
        let Some(offset) = self.clock_offset else { return };
        let longest_wait = (self.launched.elapsed() + Duration::from_secs(1)).as_nanos();
        let mut strays = Vec::new();
        for measurement in self.kept.iter_mut().flat_map(|node| &mut node.measurements) {
            let Some(start) = measurement.lane.and(measurement.times[2]) else { continue };
            let shift = i128::from(measurement.sent) - (i128::from(start) + offset);
            if shift.unsigned_abs() > longest_wait {
                strays.push((shift, &mut measurement.times));
            }
        }
        let Some(shift) = strays.iter().map(|&(shift, _)| shift).max() else { return };
        let shifted = |time: Option<u64>| u64::try_from(i128::from(time?) + shift).ok();
        for (_, times) in strays {
            *times = [None, None, shifted(times[2]), shifted(times[3])];
        }
    }

    /// In the order of the text, with a fused launch ahead of its first stage.
    fn rows(&self, compiled: &Compiled) -> Vec<(LabelId, Activity)> {
        let labels = &compiled.labels;
        let has_run = |&label: &LabelId| self.iterations[label] > 0;
        // A group is shown as it ran: as one launch, as its stages, or in a loop as both.
        let mut hidden = HashSet::<LabelId>::new();
        for (label, Label { members, .. }) in labels.iter_enumerated() {
            if self.granularity == Granularity::Launch && !members.iter().any(has_run) {
                hidden.extend(members);
            } else if !members.is_empty() {
                hidden.insert(label);
            }
        }
        hidden.extend(self.residents.values().flatten());
        // The library's own commands are unrelated, so only those that ran are shown.
        let is_expected = |label: &LabelId| !compiled.name.is_empty() && !hidden.contains(label);
        let expected = labels.indices().filter(is_expected).map(|label| (label, Activity::Whole));
        let rows =
            expected.chain(self.totals.keys().copied()).filter(|row| labels[row.0].is_listed);
        let place = |(label, part): (LabelId, Activity)| match labels[label].members.first() {
            Some(&first) => (first, false, part),
            None => (label, true, part),
        };
        let sorted: BTreeMap<_, _> = rows.map(|row| (place(row), row)).collect();
        sorted.into_values().collect()
    }

    fn describe(
        &self,
        row @ (label, part): (LabelId, Activity),
        compiled: &Compiled,
    ) -> StageProfile {
        let launches = match part {
            Activity::Resident(first) => Vec::from_iter(self.residents[&first].iter().copied()),
            _ => vec![label],
        };
        let stages =
            launches.iter().flat_map(|launch| match &compiled.labels[*launch].members[..] {
                [] => std::slice::from_ref(launch),
                members => members,
            });
        let stages: Vec<_> = stages.map(|&stage| compiled.labels[stage].name.clone()).collect();
        let label = &compiled.labels[label];
        // A group may have hundreds of stages, and a table is as wide as its longest name.
        let all = match &stages[..] {
            [first, between @ .., last] if between.len() > 2 => {
                format!("{first} + {} more + {last}", between.len())
            }
            _ => stages.join(" + "),
        };
        let (name, kind) = match part {
            Activity::Fetch => (format!("{} (download)", label.name), Kind::Download),
            Activity::Store => (format!("{} (upload)", label.name), Kind::Upload),
            Activity::Resident(_) => (format!("{all} (resident)"), Kind::Kernel),
            Activity::Whole => (all, label.kind),
        };
        let Total { count, duration, bytes } = self.totals.get(&row).copied().unwrap_or_default();
        StageProfile { name, stages, count, duration, bytes, samples: Vec::new(), kind }
    }

    fn add_samples(&self, profile: &mut Profile, rows: &HashMap<(LabelId, Activity), usize>) {
        // Only direct dependencies are worth an arrow.
        let places = |kept: &KeptIteration| kept.after.iter().map(|id| id.index()).collect();
        let after: Vec<Vec<_>> = self.kept.iter().map(places).collect();
        let steps = Plan::of_sorted(&after).0.steps;
        let mut direct = vec![Vec::new(); steps.len()];
        for step in &steps {
            direct[step.node] = step.predecessors().map(|earlier| steps[earlier].node).collect();
        }
        let mut ends = Vec::<Vec<SampleId>>::new();
        for (node, direct) in self.kept.iter().zip(direct) {
            // An iteration that had nothing to time passes its dependencies on.
            let earlier = direct.into_iter().flat_map(|earlier| &ends[earlier]).copied();
            let mut after = Vec::from_iter(earlier.collect::<BTreeSet<_>>());
            for measurement in &node.measurements {
                let offset = measurement.lane.and(self.clock_offset).unwrap_or(0);
                let [queued, submitted, start, end] = measurement.times.map(|time| {
                    u64::try_from(i128::from(time?) + offset).ok().map(Duration::from_nanos)
                });
                let lane =
                    measurement.lane.and_then(|lane| profile.queues.binary_search(&lane).ok());
                let row = rows[&measurement.part.row_of(node.label)];
                let samples = &mut profile.stages[row].samples;
                let this = SampleId { row, place: samples.len() };
                let (iteration, after) =
                    (node.iteration, std::mem::replace(&mut after, vec![this]));
                samples.push(Sample { iteration, lane, queued, submitted, start, end, after });
                profile.order.push(this);
            }
            ends.push(after);
        }
    }
}
