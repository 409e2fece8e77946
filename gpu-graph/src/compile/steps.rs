//! Cuts a segment into steps.
//!
//! A list goes to the device in one call, so lists are as long as they can be. One ends before a
//! host stage, which must wait for the device, and after a command that a host stage waits for, so
//! that the stage need not wait for the rest.

use std::collections::BTreeMap;
use std::ops::Range;

use gpu_graph_core::dag::Kind;
use gpu_graph_core::hazards::Access;
use gpu_graph_core::plan::{self, Plan};
use index_vec::{IndexVec, index_vec};
use smallvec::{SmallVec, smallvec};

use super::fuse::{Choice, Fused};
use super::list::PlannedCommand;
use super::order::Ordered;
use super::{
    Label, LabelId, Labels, LoweredSegment, PlannedList, Routine, SegmentBuffer, Slot, Stage,
    StageKind, Step, StepId, StepKind,
};
use crate::device::{Action, KernelLaunch, LaunchVariant, RowLayout};

/// A stage, or a fused group of them: what becomes one command, unless it is for the host.
struct Unit {
    step: Step,
    action: Option<Action<Slot>>,
}

struct Cutter<'a> {
    segment: &'a LoweredSegment,
    slot_of: IndexVec<SegmentBuffer, Slot>,
    labels: &'a mut Labels,
    row: RowLayout,
    steps: IndexVec<StepId, Step>,
    choices: Vec<Choice>,
}

pub fn cut(
    ordered: Ordered,
    fused: &[Fused],
    slots: IndexVec<Slot, Vec<SegmentBuffer>>,
    labels: &mut Labels,
) -> Routine {
    let Ordered { segment, plan: stage_plan, .. } = ordered;
    let mut slot_of = index_vec![Slot::new(0); segment.buffers.len()];
    for (slot, owners) in slots.iter_enumerated() {
        owners.iter().for_each(|&owner| slot_of[owner] = slot);
    }
    let (row, steps, choices) = (segment.row, IndexVec::new(), Vec::new());
    let mut cutter = Cutter { segment: &segment, slot_of, labels, row, steps, choices };

    let (plan, members) = contract(&stage_plan, fused);
    let units = plan.steps.iter().map(|planned| {
        let unit = match members[planned.node] {
            Members::Stage(place) => cutter.stage(place),
            Members::Group(group) => cutter.group(group, &stage_plan),
        };
        Unit { step: Step { is_awaited: planned.signals, ..unit.step }, ..unit }
    });
    let units: Vec<_> = units.collect();
    let is_work = |unit: &&Unit| unit.action.as_ref().is_none_or(Action::needs_device);
    let weight = units.iter().filter(is_work).count();
    let outermost = cutter.gather(units, &plan);
    let outermost = cutter.add(outermost);

    let Cutter { row, steps, choices, .. } = cutter;
    let involves_host = segment.stages.iter().any(|stage| {
        matches!(
            stage.work,
            StageKind::Host(_) | StageKind::Gate(_) | StageKind::Command(Action::Download(..))
        )
    });
    let row_width = row.width();
    Routine { source: segment, slots, row_width, weight, involves_host, steps, outermost, choices }
}

#[derive(Clone, Copy)]
enum Members<'a> {
    Stage(usize),
    Group(&'a Fused),
}

/// Plans the stages again, with each group as one node.
fn contract<'a>(stages: &Plan, fused: &'a [Fused]) -> (Plan, Vec<Members<'a>>) {
    let mut group_of = vec![None; stages.steps.len()];
    for group in fused {
        group.members.iter().for_each(|&member| group_of[member] = Some(group));
    }
    // Later members only wait for the group, for what its first waits for, and for uploads. Those
    // wait for nothing, so with them in front, each node follows its predecessors.
    let is_source = |place: &usize| {
        group_of[*place].is_none() && stages.steps[*place].predecessors().next().is_none()
    };
    let places = 0..stages.steps.len();
    let places = places.clone().filter(is_source).chain(places.filter(|place| !is_source(place)));
    let (mut members, mut node_of) = (Vec::new(), vec![0; group_of.len()]);
    for place in places {
        node_of[place] = match group_of[place] {
            Some(group) if group.members[0] != place => node_of[group.members[0]],
            group => {
                members.push(group.map_or(Members::Stage(place), Members::Group));
                members.len() - 1
            }
        };
    }
    let mut predecessors = vec![Vec::new(); members.len()];
    for (step, &node) in stages.steps.iter().zip(&node_of) {
        let earlier = step.predecessors().map(|place| node_of[place]);
        predecessors[node].extend(earlier.filter(|&earlier| earlier != node));
        debug_assert!(predecessors[node].iter().all(|&earlier| earlier < node));
    }
    (Plan::of_sorted(&predecessors).0, members)
}

impl Cutter<'_> {
    fn stage(&self, place: usize) -> Unit {
        let stage = &self.segment.stages[place];
        let (accesses, slot) = (self.accesses([stage]), |buffer| self.slot_of[buffer]);
        let task = match &stage.work {
            StageKind::Kernel(call) => {
                let (kernel, arguments) = (call.kernel.built.clone(), call.arguments.clone());
                let variants = smallvec![LaunchVariant { kernel, arguments }];
                let launch = KernelLaunch { variants, size: call.size, fused_stages: 0 };
                return Unit::command(stage.label, Action::Launch(launch).renamed(slot), accesses);
            }
            StageKind::Command(action) => {
                return Unit::command(stage.label, action.renamed(slot), accesses);
            }
            StageKind::Host(host) => StepKind::Host(host.renamed(slot)),
            StageKind::Gate(event) => StepKind::Gate(*event),
            StageKind::ClearError => StepKind::ClearError,
        };
        Unit { step: step(stage.label, task, accesses), action: None }
    }

    fn group(&mut self, group: &Fused, plan: &Plan) -> Unit {
        let stages = group.members.iter().map(|&member| &self.segment.stages[member]);
        let mut members: Vec<_> = stages.clone().map(|stage| stage.label).collect();
        members.sort_unstable();
        let names: Vec<_> = members.iter().map(|&label| self.labels[label].name.as_str()).collect();
        let label = Label { members, ..Label::new(names.join(" + "), Kind::Kernel, true) };

        let (launch, choice) = group.launch(self.segment, &mut self.row);
        let (size, action) = (launch.size, Action::Launch(launch).renamed(|b| self.slot_of[b]));
        let mut unit = Unit::command(self.labels.push(label), action, self.accesses(stages));
        let parts = group.members.iter().map(|&member| Step {
            is_awaited: plan.steps[member].signals,
            ..self.stage(member).step
        });
        let parts = parts.collect();
        (unit.step.parts, unit.step.fused) = (self.add(parts), smallvec![size]);
        self.choices.push(choice);
        unit
    }

    fn accesses<'s>(&self, stages: impl IntoIterator<Item = &'s Stage>) -> Accesses {
        let uses = stages.into_iter().flat_map(|stage| &stage.uses);
        combine(uses.map(|usage| (self.slot_of[usage.buffer], usage.access)))
    }

    /// Returns the outermost steps. `units` are in the order of the plan.
    fn gather(&mut self, units: Vec<Unit>, plan: &Plan) -> Vec<Step> {
        let mut feeds_host = vec![false; units.len()];
        for (unit, planned) in units.iter().zip(&plan.steps) {
            if matches!(unit.step.task, StepKind::Host(_)) {
                planned.predecessors().for_each(|earlier| feeds_host[earlier] = true);
            }
        }
        let (mut gates, mut steps, mut run) = (Vec::new(), Vec::new(), Vec::new());
        for (place, (unit, planned)) in units.into_iter().zip(&plan.steps).enumerate() {
            let is_free = planned.predecessors().next().is_none();
            match unit.action {
                Some(action) => run.push((place, planned, unit.step, action)),
                // In front, it cuts no list in two.
                None if is_free && matches!(unit.step.task, StepKind::Gate(_)) => {
                    gates.push(unit.step);
                    continue;
                }
                None => {
                    steps.extend(self.list(std::mem::take(&mut run)).into_iter().chain([unit.step]))
                }
            }
            if feeds_host[place] {
                steps.extend(self.list(std::mem::take(&mut run)));
            }
        }
        gates.into_iter().chain(steps).chain(self.list(run)).collect()
    }

    /// One step for commands that follow one another in the plan.
    fn list(&mut self, mut run: Vec<(usize, &plan::Step, Step, Action<Slot>)>) -> Option<Step> {
        if run.len() < 2 {
            return run.pop().map(|(_, _, step, _)| step);
        }
        let members = run.iter().map(|(place, planned, step, action)| PlannedCommand {
            label: step.label,
            action,
            accesses: &step.accesses,
            place: *place,
            lane: planned.lane,
            waits: &planned.waits,
        });
        let list = PlannedList::new(&members.collect::<Vec<_>>());
        let parts: Vec<_> = run.into_iter().map(|(_, _, step, _)| step).collect();
        let accesses = combine(parts.iter().flat_map(|part| part.accesses.iter().copied()));
        let mut whole = step(parts[0].label, StepKind::List(list.into()), accesses);
        whole.is_awaited = parts.last()?.is_awaited;
        whole.fused = parts.iter().flat_map(|part| part.fused.iter().copied()).collect();
        whole.parts = self.add(parts);
        Some(whole)
    }

    fn add(&mut self, steps: Vec<Step>) -> Range<StepId> {
        let start = self.steps.next_idx();
        self.steps.extend(steps);
        start..self.steps.next_idx()
    }
}

impl Unit {
    fn command(label: LabelId, action: Action<Slot>, accesses: Accesses) -> Self {
        let member = PlannedCommand {
            label,
            action: &action,
            accesses: &accesses,
            place: 0,
            lane: 0,
            waits: &[],
        };
        let list = PlannedList::new(&[member]);
        Self { step: step(label, StepKind::List(list.into()), accesses), action: Some(action) }
    }
}

type Accesses = SmallVec<[(Slot, Access); 4]>;

fn step(label: LabelId, task: StepKind, accesses: Accesses) -> Step {
    let parts = StepId::new(0)..StepId::new(0);
    Step { label, task, accesses, parts, is_awaited: false, fused: SmallVec::new() }
}

/// Each slot once, as written if anything writes it.
fn combine(accesses: impl Iterator<Item = (Slot, Access)>) -> Accesses {
    let mut all = BTreeMap::new();
    for (slot, access) in accesses {
        let known = all.entry(slot).or_insert(access);
        *known = access.max(*known);
    }
    all.into_iter().collect()
}
