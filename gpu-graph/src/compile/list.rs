//! A command list, and where it meets the work around it.
//!
//! The scheduler never looks at a list's commands. It waits at the list's *entries*, and books its
//! *exits*, so what a submission costs follows the number of buffers and not that of stages.

use std::collections::{BTreeMap, BTreeSet};

use gpu_graph_core::hazards::{Access, Hazards};
use index_vec::IndexVec;
use smallvec::SmallVec;

use super::{LabelId, Slot};
use crate::device::{Action, Binding, Branch, Command, CommandId, CommandList};

#[derive(Debug)]
pub struct PlannedList {
    pub commands: CommandList,
    /// The slot behind each binding, and the branch that uses it first.
    pub bindings: IndexVec<Binding, (Slot, Branch)>,
    pub branches: IndexVec<Branch, BranchStart>,
    /// The uses that no edge of the list orders after earlier work, in the order of the commands.
    pub entries: SmallVec<[Entry; 3]>,
    /// The uses that later work may have to wait for. They are in the order of the commands, since
    /// two slots may have one buffer.
    pub exits: SmallVec<[Exit; 3]>,
    /// Each branch that waits for the end of another, and that other one.
    pub joins: Vec<[Branch; 2]>,
    pub swaps: Vec<[Slot; 2]>,
    /// The last command that needs the device, if any does.
    pub last_on_device: Option<LabelId>,
}

/// How a branch starts.
#[derive(Clone, Copy, Debug)]
pub struct BranchStart {
    pub command: CommandId,
    /// An earlier branch that it waits for.
    pub forks_from: Option<Branch>,
}

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub command: CommandId,
    pub branch: Branch,
    pub slot: Slot,
    pub access: Access,
}

#[derive(Clone, Copy, Debug)]
pub struct Exit {
    pub branch: Branch,
    pub slot: Slot,
    pub access: Access,
}

/// A command to be, with what the segment's plan says of it.
pub(super) struct PlannedCommand<'a> {
    pub label: LabelId,
    pub action: &'a Action<Slot>,
    pub accesses: &'a [(Slot, Access)],
    pub place: usize,
    pub lane: usize,
    /// Places in the plan.
    pub waits: &'a [usize],
}

impl PlannedList {
    pub(super) fn new(members: &[PlannedCommand]) -> Self {
        let on_device = members.iter().rfind(|member| member.action.needs_device());
        let mut list = Self {
            commands: CommandList::new(IndexVec::with_capacity(members.len())),
            bindings: IndexVec::new(),
            branches: IndexVec::new(),
            entries: SmallVec::new(),
            exits: SmallVec::new(),
            joins: Vec::new(),
            swaps: Vec::new(),
            last_on_device: on_device.map(|member| member.label),
        };
        list.add_commands(members);
        list.find_joins();
        list.find_entries_and_exits(members);
        list
    }

    /// The entries of a branch's first command.
    #[inline]
    pub fn entries_at_start(&self, branch: Branch) -> impl Iterator<Item = &Entry> {
        let command = self.branches[branch].command;
        let first = self.entries.partition_point(|entry| entry.command < command);
        self.entries[first..].iter().take_while(move |entry| entry.command == command)
    }

    fn add_commands(&mut self, members: &[PlannedCommand]) {
        let (mut branch_of_lane, mut binding_of) = (BTreeMap::new(), BTreeMap::new());
        let commands = &mut self.commands.commands;
        for member in members {
            let id = commands.next_idx();
            // The scheduler sees to those outside the list.
            let inside = |place: &usize| members.binary_search_by_key(place, |m| m.place).ok();
            let waits: SmallVec<_> =
                member.waits.iter().filter_map(inside).map(CommandId::new).collect();
            waits.iter().for_each(|&other: &CommandId| commands[other].is_awaited = true);
            let branch = *branch_of_lane.entry(member.lane).or_insert_with(|| {
                let forks_from = waits.first().map(|&other| commands[other].branch);
                self.branches.push(BranchStart { command: id, forks_from })
            });
            let action = member.action.renamed(|slot| {
                *binding_of.entry(slot).or_insert_with(|| self.bindings.push((slot, branch)))
            });
            if let Action::Swap(a, b) = *member.action {
                self.swaps.push([a, b]);
            }
            commands.push(Command { action, branch, waits, is_awaited: false });
        }
    }

    fn find_joins(&mut self) {
        let commands = &self.commands.commands;
        let ends: BTreeMap<_, _> =
            commands.iter_enumerated().map(|(id, c)| (c.branch, id)).collect();
        for command in commands {
            let ended =
                command.waits.iter().filter(|&&other| ends[&commands[other].branch] == other);
            self.joins.extend(ended.map(|&other| [command.branch, commands[other].branch]));
        }
    }

    /// Applies the read/write rule, with `None` as the user that stands for all earlier work.
    fn find_entries_and_exits(&mut self, members: &[PlannedCommand]) {
        let untouched = || {
            let (mut hazards, outside) = (Hazards::default(), BTreeSet::from([None]));
            hazards.record(Access::Write, &outside);
            hazards.record(Access::Read, &outside);
            hazards
        };
        let (mut all, mut entered, mut last) = (BTreeMap::new(), BTreeSet::new(), BTreeMap::new());
        for (member, (command, &Command { branch, .. })) in
            members.iter().zip(self.commands.commands.iter_enumerated())
        {
            for &(slot, access) in member.accesses {
                let hazards = all.entry(slot).or_insert_with(untouched);
                let is_exposed = hazards.ahead_of(access).any(|(_, users)| users.contains(&None));
                if is_exposed && entered.insert((slot, access, branch)) {
                    self.entries.push(Entry { command, branch, slot, access });
                }
                hazards.record(access, &BTreeSet::from([Some(branch)]));
                last.insert((slot, access, branch), command);
            }
        }
        for (slot, hazards) in all {
            for (access, users) in hazards.ahead_of(Access::Write) {
                self.exits.extend(users.iter().flatten().map(|&branch| Exit {
                    branch,
                    slot,
                    access,
                }));
            }
        }
        self.exits.sort_by_key(|exit| last[&(exit.slot, exit.access, exit.branch)]);
    }
}
