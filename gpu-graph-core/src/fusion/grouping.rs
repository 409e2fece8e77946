//! Finds the stages that may be fused, and that lose nothing by it.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Group, Operand, Role, Step, Work};

const MOST_MEMBERS: usize = 64;
/// Every full-profile device takes 1,024 bytes of arguments, and a wide kernel has one of its own.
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

/// How the members of a group use a buffer.
#[derive(Clone, Copy)]
struct Sharing {
    writes: bool,
    role: Role<&'static str>,
    /// A member that does not use it at its own id, or with the first one's type.
    stray: Option<usize>,
}

#[derive(Default)]
struct Growing {
    members: Vec<usize>,
    has_loops: bool,
    buffers: BTreeMap<usize, Sharing>,
    values: HashSet<(u64, &'static str)>,
    argument_bytes: usize,
}

/// Groups the steps of one plan. `is_scratch` says whether a buffer ends with the plan.
pub fn group(steps: &[Step], is_scratch: impl Fn(usize) -> bool) -> Grouping {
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
            let is_own = matches!(sharing.role, Role::OwnNumber(_)) && sharing.stray.is_none();
            is_scratch(buffer) && is_private && is_own
        });
        Group {
            in_registers: in_registers.map(|(&buffer, _)| buffer).collect(),
            members: group.members,
        }
    });
    Grouping { groups: groups.collect(), refusals }
}

fn is_own(role: Role<&str>) -> bool {
    matches!(role, Role::Own(_) | Role::OwnNumber(_))
}

impl Growing {
    fn add(&mut self, place: usize, step: &Step) {
        self.members.push(place);
        self.has_loops |= has_loops(step);
        self.argument_bytes += self.added_bytes(step);
        for (operand, formal) in step.bindings() {
            match operand {
                Operand::Value(key) => _ = self.values.insert((key, formal.before)),
                Operand::Buffer { id, writes, .. } => {
                    let role = formal.role;
                    let sharing =
                        self.buffers.entry(id).or_insert(Sharing { writes, role, stray: None });
                    sharing.writes |= writes;
                    if !is_own(role) || role != sharing.role {
                        sharing.stray.get_or_insert(place);
                    }
                }
            }
        }
    }

    /// At most, since buffers in registers turn out to need none.
    fn added_bytes(&self, step: &Step) -> usize {
        let sizes = step.bindings().map(|(operand, formal)| match (operand, formal.role) {
            (Operand::Value(key), _) if self.values.contains(&(key, formal.before)) => 0,
            (_, Role::Other(size)) => size.next_multiple_of(4),
            (Operand::Buffer { id, .. }, _) if self.buffers.contains_key(&id) => 0,
            _ => size_of::<u64>(),
        });
        sizes.sum()
    }
}

fn has_loops(step: &Step) -> bool {
    step.launch().is_some_and(|launch| launch.body.is_ok_and(|body| body.has_loops))
}

struct Candidate<'s, 'a> {
    steps: &'s [Step<'a>],
    successors: &'s [Vec<usize>],
    place: usize,
}

impl Candidate<'_, '_> {
    fn may_join(&self, group: &Growing) -> Result<(), String> {
        let (first, step) = (&self.steps[group.members[0]], &self.steps[self.place]);
        let (Some(theirs), Some(ours)) = (first.launch(), step.launch()) else { return Ok(()) };
        for (label, launch) in [(first.label, theirs), (step.label, ours)] {
            launch.body.map_err(|obstacle| format!("`{label}` {obstacle}"))?;
            launch
                .range
                .as_ref()
                .ok_or_else(|| format!("`{label}` has more than one dimension"))?;
        }
        if theirs.program != ours.program {
            return Err("their kernels are in different programs".into());
        }
        if theirs.range != ours.range {
            return Err("their sizes differ".into());
        }
        self.shares_only_own_elements(group)?;
        self.loses_no_overlap(group)?;
        let bytes = group.argument_bytes + group.added_bytes(step);
        if group.members.len() == MOST_MEMBERS || bytes > MOST_ARGUMENT_BYTES {
            return Err("the fused kernel is as large as one may be".into());
        }
        Ok(())
    }

    fn shares_only_own_elements(&self, group: &Growing) -> Result<(), String> {
        let step = &self.steps[self.place];
        for (operand, formal) in step.bindings() {
            let Operand::Buffer { id, name, .. } = operand else { continue };
            let writes =
                |other| matches!(other, Operand::Buffer { id: i, writes: true, .. } if i == id);
            let is_written = step.bindings().any(|(other, _)| writes(other));
            let Some(sharing) = group.buffers.get(&id).filter(|s| s.writes || is_written) else {
                continue;
            };
            let stray = sharing.stray.or((!is_own(formal.role)).then_some(self.place));
            if let Some(stray) = stray {
                let label = self.steps[stray].label;
                return Err(format!("`{label}` may use `{name}` at another work-item's index"));
            }
            if formal.role != sharing.role {
                return Err(format!("they give the elements of `{name}` different types"));
            }
        }
        Ok(())
    }

    /// A group starts when all its inputs are there, and its outputs come at its end.
    fn loses_no_overlap(&self, group: &Growing) -> Result<(), String> {
        let (first, step) = (group.members[0], &self.steps[self.place]);
        let is_member = |place: &usize| group.members.contains(place);
        let is_fed = step.predecessors.iter().any(is_member);
        let delays_group = |&&earlier: &&usize| {
            let is_cheap =
                is_fed && !group.has_loops && matches!(self.steps[earlier].work, Work::Upload);
            !(is_member(&earlier) || self.steps[first].predecessors.contains(&earlier) || is_cheap)
        };
        if let Some(&earlier) = step.predecessors.iter().find(delays_group) {
            return Err(format!("`{}` also waits for `{}`", step.label, self.steps[earlier].label));
        }
        let follows_last =
            group.members.last().is_some_and(|last| step.predecessors.contains(last));
        let mut waiting = group.members.iter().flat_map(|&member| &self.successors[member]);
        let delays_others = has_loops(step) && waiting.any(|s| !is_member(s) && *s != self.place);
        let is_long = group.has_loops || has_loops(step);
        if self.place < first || (is_long && !follows_last) || delays_others {
            return Err("they may be faster side by side".into());
        }
        Ok(())
    }
}
