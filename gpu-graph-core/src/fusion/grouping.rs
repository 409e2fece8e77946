//! Finds the stages that may be fused, and that lose nothing by it.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::sealing::must_stay_in_memory;
use super::sharing::Sharing;
use super::{FusionStep, Group, GroupUse, Launch, Operand, ParameterUse, Work};
use crate::opencl_c::Scalar;

const MOST_MEMBERS: usize = 64;
/// Every full-profile device takes 1,024 bytes of arguments, and a fused kernel has two of its own.
const MOST_ARGUMENT_BYTES: usize = 1016;

/// What [`group`] decided.
#[derive(Clone, Debug, Default)]
pub struct Grouping {
    /// Each has two members or more.
    pub groups: Vec<Group>,
    /// One for each kernel stage that could not join its neighbour.
    pub refusals: Vec<Refusal>,
}

/// Why two neighbours run apart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// Their places in the plan, the earlier one first.
    pub steps: [usize; 2],
    /// A phrase that can follow "because".
    pub reason: String,
}

#[derive(Default)]
struct Growing {
    members: Vec<usize>,
    has_loops: bool,
    buffers: BTreeMap<usize, Sharing>,
    integers: HashSet<(u64, Scalar)>,
    argument_bytes: usize,
}

/// Groups the steps of one plan. `is_scratch` says whether a buffer ends with the plan.
pub fn group(steps: &[FusionStep], is_scratch: impl Fn(usize) -> bool) -> Grouping {
    let mut successors = vec![Vec::new(); steps.len()];
    let mut users = HashMap::<usize, Vec<usize>>::new();
    for (place, step) in steps.iter().enumerate() {
        step.predecessors.iter().for_each(|&earlier| successors[earlier].push(place));
        step.buffers.iter().for_each(|&buffer| users.entry(buffer).or_default().push(place));
    }
    let mut kernels: Vec<_> = (0..steps.len()).filter(|&at| steps[at].launch().is_some()).collect();
    kernels.sort_by_key(|&place| steps[place].node);

    let (mut growing, mut group_of) = (Vec::<Growing>::new(), HashMap::<usize, usize>::new());
    let mut refusals = Vec::new();
    for (order, &place) in kernels.iter().enumerate() {
        let feeding = steps[place].predecessors.iter().filter(|p| group_of.contains_key(p));
        let feeding = feeding.copied().max_by_key(|&earlier| steps[earlier].node);
        let neighbours =
            feeding.into_iter().chain(order.checked_sub(1).map(|before| kernels[before]));
        let mut verdicts = neighbours.map(|neighbour| {
            let candidate = Candidate { steps, successors: &successors, place };
            let group = group_of[&neighbour];
            let refusal = |reason| Refusal { steps: [neighbour, place], reason };
            candidate.may_join(&growing[group]).map(|()| group).map_err(refusal)
        });
        let first = verdicts.next();
        let joined = first.clone().into_iter().chain(verdicts).find_map(Result::ok);
        let group = joined.unwrap_or_else(|| {
            refusals.extend(first.and_then(Result::err));
            growing.push(Growing::default());
            growing.len() - 1
        });
        growing[group].add(place, &steps[place]);
        group_of.insert(place, group);
    }

    let groups = growing.into_iter().filter(|group| group.members.len() > 1).map(|mut group| {
        group.members.sort_unstable();
        let in_registers = group.buffers.iter().filter(|&(&buffer, sharing)| {
            let is_private = users[&buffer].iter().all(|user| group.members.contains(user));
            let needs_memory = |&user: &usize| must_stay_in_memory(&steps[user], buffer);
            is_scratch(buffer)
                && is_private
                && sharing.fits_register(steps)
                && !users[&buffer].iter().any(needs_memory)
        });
        Group {
            in_registers: in_registers.map(|(&buffer, _)| buffer).collect(),
            members: group.members,
        }
    });
    Grouping { groups: groups.collect(), refusals }
}

impl Growing {
    fn add(&mut self, place: usize, step: &FusionStep) {
        self.members.push(place);
        self.has_loops |= step.has_loops();
        self.argument_bytes += self.added_bytes(step);
        for (operand, formal) in step.bindings() {
            match (operand, &formal.role) {
                (Operand::Value(key), &ParameterUse::Integer(ty)) => {
                    _ = self.integers.insert((key, ty))
                }
                (Operand::Value(_), _) => {}
                (Operand::Buffer { id, writes, .. }, role) => {
                    self.buffers.entry(id).or_default().add(place, step, role, writes);
                }
            }
        }
    }

    /// At most, since buffers in registers turn out to need none.
    fn added_bytes(&self, step: &FusionStep) -> usize {
        let sizes = step.bindings().map(|(operand, formal)| match (operand, &formal.role) {
            (Operand::Value(key), &ParameterUse::Integer(ty))
                if self.integers.contains(&(key, ty)) =>
            {
                0
            }
            (_, ParameterUse::Integer(ty)) => ty.size().next_multiple_of(4),
            (_, ParameterUse::Other(size)) => size.next_multiple_of(4),
            (Operand::Buffer { id, .. }, _) if self.buffers.contains_key(&id) => 0,
            _ => size_of::<u64>(),
        });
        sizes.sum()
    }
}

struct Candidate<'s, 'a> {
    steps: &'s [FusionStep<'a>],
    successors: &'s [Vec<usize>],
    place: usize,
}

impl Candidate<'_, '_> {
    fn may_join(&self, group: &Growing) -> Result<(), String> {
        let (first, step) = (&self.steps[group.members[0]], &self.steps[self.place]);
        let (Some(theirs), Some(ours)) = (first.launch(), step.launch()) else { return Ok(()) };
        for (label, launch) in [(first.label, theirs), (step.label, ours)] {
            let body = launch.body.map_err(|obstacle| format!("`{label}` {obstacle}"))?;
            if body.group_use >= GroupUse::Shape && launch.size.local.is_none() {
                return Err(format!(
                    "`{label}` depends on its work-group, and has no local size: the driver might \
                     choose another for a fused kernel"
                ));
            }
        }
        self.suits_sizes(group, ours)?;
        self.keeps_cooperation_last(group)?;
        let shared = self.shares_only_own_elements(group)?;
        self.builds_with(group, ours, &shared)?;
        self.loses_no_overlap(group)?;
        let bytes = group.argument_bytes + group.added_bytes(step);
        if group.members.len() == MOST_MEMBERS || bytes > MOST_ARGUMENT_BYTES {
            return Err("the fused kernel is as large as one may be".into());
        }
        Ok(())
    }

    fn members<'g>(&'g self, group: &'g Growing) -> impl Iterator<Item = &'g FusionStep<'g>> {
        group.members.iter().map(|&member| &self.steps[member])
    }

    /// A stage with no local size takes that of a stage that needs its own.
    fn suits_sizes(&self, group: &Growing, ours: &Launch) -> Result<(), String> {
        let all = || self.members(group).chain([&self.steps[self.place]]);
        let is_needed = all().any(|step| step.group_use() >= GroupUse::Shape);
        let suits = |theirs: &Launch| {
            let (a, b) = (ours.size, theirs.size);
            (a.dimensions, a.global) == (b.dimensions, b.global)
                && (a.local == b.local || (is_needed && a.local.and(b.local).is_none()))
        };
        match self.members(group).filter_map(FusionStep::launch).all(suits) {
            true => Ok(()),
            false => Err("their sizes differ".into()),
        }
    }

    /// Work-items then reach its barriers just as they would in a kernel of its own.
    fn keeps_cooperation_last(&self, group: &Growing) -> Result<(), String> {
        let cooperates = |step: &&FusionStep| step.group_use() == GroupUse::Cooperation;
        let is_last = group.members.iter().all(|&member| member < self.place);
        let early = (!is_last).then_some(&self.steps[self.place]);
        match self.members(group).chain(early).find(cooperates) {
            Some(step) => Err(format!("`{}` works as a group, so it must come last", step.label)),
            None => Ok(()),
        }
    }

    /// Returns how the buffers that it shares with the group would be used.
    fn shares_only_own_elements(
        &self,
        group: &Growing,
    ) -> Result<BTreeMap<usize, Sharing>, String> {
        let (step, mut shared, mut names) = (&self.steps[self.place], BTreeMap::new(), Vec::new());
        for (operand, formal) in step.bindings() {
            let Operand::Buffer { id, name, writes } = operand else { continue };
            let Some(theirs) = group.buffers.get(&id) else { continue };
            let sharing = shared.entry(id).or_insert_with(|| theirs.clone());
            sharing.add(self.place, step, &formal.role, writes);
            names.push((id, name));
        }
        for (id, name) in names.into_iter().filter(|(id, _)| shared[id].is_contested()) {
            if let Some(stray) = shared[&id].stray(self.steps) {
                let label = self.steps[stray].label;
                return Err(format!("`{label}` may use `{name}` at another work-item's index"));
            }
            if shared[&id].has_several_types() {
                return Err(format!("they give the elements of `{name}` different types"));
            }
        }
        Ok(shared)
    }

    /// Stages of several programs are built without those, each with copies of what it needs.
    fn builds_with(
        &self,
        group: &Growing,
        ours: &Launch,
        shared: &BTreeMap<usize, Sharing>,
    ) -> Result<(), String> {
        let launches = || self.members(group).filter_map(FusionStep::launch);
        if launches().all(|theirs| theirs.program == ours.program) {
            return Ok(());
        }
        // Before OpenCL C 1.2, one program's pragma could change the type of another's literals.
        let is_old = ["CL1.0", "CL1.1"].iter().any(|version| ours.settings[0].contains(version));
        if is_old || launches().any(|theirs| theirs.settings != ours.settings) {
            return Err("their programs have options or constants that keep them apart".into());
        }
        let is_bound = |step: &&FusionStep| step.body().is_none_or(|body| body.support.is_none());
        if let Some(step) = self.members(group).chain([&self.steps[self.place]]).find(is_bound) {
            return Err(format!("`{}` cannot be copied out of its program", step.label));
        }
        // To a compiler, two copies of a struct are two types, which never overlap.
        let mut buffers = group.buffers.values().chain(shared.values());
        match buffers.any(|sharing| sharing.is_contested() && sharing.has_named_type()) {
            true => Err("they are in different programs, and share a struct or an enum".into()),
            false => Ok(()),
        }
    }

    /// A group starts when all its inputs are there, and its outputs come at its end.
    fn loses_no_overlap(&self, group: &Growing) -> Result<(), String> {
        let (first, step) = (group.members[0], &self.steps[self.place]);
        let is_member = |place: &usize| group.members.contains(place);
        let is_fed = step.predecessors.iter().any(is_member);
        let delays_group = |&&earlier: &&usize| {
            let is_brief = match self.steps[earlier].work {
                Work::Upload => true,
                // A reduction often adds into a total that has just been cleared.
                Work::Fill => step.group_use() == GroupUse::Cooperation,
                _ => false,
            };
            let is_cheap = is_fed && !group.has_loops && is_brief;
            !(is_member(&earlier) || self.steps[first].predecessors.contains(&earlier) || is_cheap)
        };
        if let Some(&earlier) = step.predecessors.iter().find(delays_group) {
            return Err(format!("`{}` also waits for `{}`", step.label, self.steps[earlier].label));
        }
        let follows_last =
            group.members.last().is_some_and(|last| step.predecessors.contains(last));
        let mut waiting = group.members.iter().flat_map(|&member| &self.successors[member]);
        let delays_others = step.has_loops() && waiting.any(|s| !is_member(s) && *s != self.place);
        let is_long = group.has_loops || step.has_loops();
        if self.place < first || (is_long && !follows_last) || delays_others {
            return Err("they may be faster side by side".into());
        }
        Ok(())
    }
}
