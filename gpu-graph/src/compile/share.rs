//! Gives private buffers whose lives cannot overlap one slot, and so one piece of memory.
//!
//! A buffer only takes over a slot if its first use follows every use of the last owner anyway. So
//! a chain of twenty scratch buffers needs two slots, and parallel branches gain no edge.

use std::collections::{BTreeSet, VecDeque};

use gpu_graph_core::hazards::Access;
use index_vec::{IndexVec, index_vec};

use super::fuse::Fused;
use super::order::Ordered;
use super::{SegmentBuffer, StaticSize};
use crate::index::indices;

indices! {
    /// A routine's place for one buffer of a pass.
    Slot,
}

/// Keeps the search short in a very wide graph.
const MOST_OFFERS: usize = 64;
/// A shared slot is as large as its largest owner, so sizes are only mixed once this many slots
/// would otherwise stand idle.
const MOST_IDLE_SLOTS: usize = 3;

/// A slot that a later buffer may take over.
struct Offer {
    slot: Slot,
    class: StaticSize,
    owner: SegmentBuffer,
    /// The fused kernels that take it as an argument. To those, no other argument is the same.
    groups: BTreeSet<usize>,
}

#[derive(Clone, Default)]
struct Lifespan {
    /// Places in the segment, in order.
    users: Vec<usize>,
    /// Memory that is swapped may end up with the user, and a device may refuse `__constant`
    /// memory that is much larger than its buffer.
    needs_own_memory: bool,
    /// The groups that need memory for it.
    groups: BTreeSet<usize>,
}

/// Each slot's owners, in the order in which they have it.
pub fn assign_slots(ordered: &Ordered, fused: &[Fused]) -> IndexVec<Slot, Vec<SegmentBuffer>> {
    let (Ordered { segment, ancestry, .. }, lives) = (ordered, lives(ordered, fused));
    let mut buffers: Vec<_> = lives.indices().filter(|&b| !lives[b].users.is_empty()).collect();
    buffers.sort_by_key(|&buffer| lives[buffer].users[0]);

    let (mut slots, mut offers) = (IndexVec::<Slot, Vec<_>>::new(), VecDeque::<Offer>::new());
    for buffer in buffers {
        let life = &lives[buffer];
        let Some(class) = segment.buffers[buffer].private.filter(|_| !life.needs_own_memory) else {
            slots.push(vec![buffer]);
            continue;
        };
        let (first, stage) = (life.users[0], &segment.stages[life.users[0]]);
        // It must not see what the last owner left.
        let starts_afresh =
            stage.use_of(buffer).is_some_and(|u| u.access == Access::Write && !u.may_load);
        let is_over = |offer: &Offer| {
            let mut users = lives[offer.owner].users.iter().rev();
            users.all(|&user| ancestry.follows(first, user))
                && offer.groups.is_disjoint(&life.groups)
        };
        let taken = starts_afresh.then(|| choose(&offers, class, is_over)).flatten();
        let (slot, mut groups) = match taken.and_then(|place| offers.remove(place)) {
            Some(offer) => (offer.slot, offer.groups),
            None => (slots.push(Vec::new()), BTreeSet::new()),
        };
        slots[slot].push(buffer);
        groups.extend(&life.groups);
        offers.push_back(Offer { slot, class, owner: buffer, groups });
        if offers.len() > MOST_OFFERS {
            offers.pop_front();
        }
    }
    slots
}

fn choose(
    offers: &VecDeque<Offer>,
    class: StaticSize,
    is_over: impl Fn(&Offer) -> bool,
) -> Option<usize> {
    let idle: Vec<_> = (0..offers.len()).filter(|&place| is_over(&offers[place])).collect();
    let is_buffer = |class| matches!(class, StaticSize::Buffer(_));
    idle.iter().copied().find(|&place| offers[place].class == class).or_else(|| {
        let others: Vec<_> = idle.iter().filter(|&&place| is_buffer(offers[place].class)).collect();
        (is_buffer(class) && others.len() >= MOST_IDLE_SLOTS).then(|| *others[0])
    })
}

fn lives(Ordered { segment, .. }: &Ordered, fused: &[Fused]) -> IndexVec<SegmentBuffer, Lifespan> {
    let mut lives = index_vec![Lifespan::default(); segment.buffers.len()];
    for (place, stage) in segment.stages.iter().enumerate() {
        for usage in &stage.uses {
            let life: &mut Lifespan = &mut lives[usage.buffer];
            life.users.push(place);
            life.needs_own_memory |= stage.is_swap() || stage.takes_as_constant(usage.buffer);
        }
    }
    for (number, group) in fused.iter().enumerate() {
        let uses = group.members.iter().flat_map(|&member| &segment.stages[member].uses);
        for usage in uses.filter(|usage| !group.in_registers.contains(&usage.buffer)) {
            lives[usage.buffer].groups.insert(number);
        }
    }
    lives
}
