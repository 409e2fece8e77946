//! Turns recordings that repeat into graphs, keeps those, and patches what has changed.
//!
//! A recording is known by where it comes from and by its kernels. Values, sizes and buffers are no
//! part of that, so a loop's passes and a graph's launches all find the same CUDA Graph.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::mem;
use std::sync::Arc;

use super::recording::Recording;
use super::wiring::{Nodes, Wiring};
use crate::device::list::ListId;

/// Making a graph costs as much as launching its nodes twice.
pub const DIRECT_RUNS: u8 = 2;
pub const MOST_GRAPHS: usize = 256;
pub const MOST_NODES: usize = 1 << 15;
const MOST_SIGHTINGS: usize = 4096;

/// A graph of the driver's. Where it fails, the launches go one by one.
pub trait Instantiated: Sized {
    type Maker: ?Sized;

    fn new(maker: &Self::Maker, recording: &Recording, wiring: &Wiring) -> Option<Self>;

    /// Gives a node the sizes and arguments that it has in `recording`, and says whether it could.
    fn patch(&mut self, recording: &Recording, wiring: &Wiring, node: usize) -> bool;
}

/// Where a recording comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RecordingKey {
    pub list: ListId,
    /// Launches of one graph wait for each other, so streams do not share any.
    pub stream: usize,
    /// Whether the nodes have the list's edges, and are no chain.
    pub has_branches: bool,
}

/// Names a graph for as long as it is neither patched nor forgotten.
#[derive(Clone, Copy, Debug)]
pub struct GraphVersion {
    key: u64,
    last_change: u64,
}

#[derive(Debug)]
pub struct Graphs<G> {
    kept: HashMap<u64, Kept<G>>,
    nodes: usize,
    /// How often each has been seen that has no graph.
    sightings: HashMap<u64, u8>,
    uses: u64,
    /// How many have been instantiated since this was last taken.
    pub made: u64,
}

#[derive(Debug)]
struct Kept<G> {
    /// It goes first, since the recording keeps its kernels loaded.
    instance: G,
    /// As it was last launched.
    recording: Recording,
    source: RecordingKey,
    wiring: Wiring,
    /// In the count of uses.
    last_use: u64,
    last_change: u64,
}

impl<G> Default for Graphs<G> {
    fn default() -> Self {
        Self { kept: HashMap::new(), nodes: 0, sightings: HashMap::new(), uses: 0, made: 0 }
    }
}

impl<G: Instantiated> Graphs<G> {
    /// A graph that does what `recording` says, if that has come often enough or `is_due` anyway.
    /// With a graph, `recording` is left with other contents. The `edges` must follow from the
    /// source and the nodes' commands, since they are only asked for once.
    pub fn find(
        &mut self,
        maker: &G::Maker,
        source: RecordingKey,
        recording: &mut Recording,
        twins: Vec<bool>,
        edges: impl FnOnce(&Recording) -> Vec<Nodes>,
        is_due: bool,
    ) -> Option<(GraphVersion, &G)> {
        let key = fingerprint(source, recording, &twins);
        self.uses += 1;
        if let Some(kept) = self.kept.get_mut(&key) {
            kept.last_use = self.uses;
            if kept.source == source && kept.wiring.twins == twins && kept.update(recording) {
                let ticket = GraphVersion { key, last_change: kept.last_change };
                return self.kept.get(&key).map(|kept| (ticket, &kept.instance));
            }
            self.forget(key);
            return None;
        }
        if !self.sight(key) && !is_due {
            return None;
        }
        self.sightings.remove(&key);
        let wiring = Wiring { twins, edges: edges(recording) };
        let instance = G::new(maker, recording, &wiring)?;
        self.made += 1;
        self.nodes += recording.nodes().len();
        while (self.kept.len() >= MOST_GRAPHS || self.nodes > MOST_NODES)
            && let Some((&oldest, _)) = self.kept.iter().min_by_key(|(_, kept)| kept.last_use)
        {
            self.forget(oldest);
        }
        let (recording, last_use, last_change) = (recording.clone(), self.uses, self.uses);
        let kept = Kept { instance, recording, source, wiring, last_use, last_change };
        let kept = self.kept.entry(key).insert_entry(kept).into_mut();
        Some((GraphVersion { key, last_change }, &kept.instance))
    }

    /// The graph, if it is as it was when the ticket was given.
    #[inline]
    pub fn redeem(&mut self, ticket: GraphVersion) -> Option<&G> {
        let kept = self.kept.get_mut(&ticket.key)?;
        self.uses += 1;
        kept.last_use = self.uses;
        (kept.last_change == ticket.last_change).then_some(&kept.instance)
    }

    /// Forgets the graph that [`find`](Self::find) has just given, and returns its recording.
    pub fn withdraw(&mut self, ticket: GraphVersion) -> Recording {
        self.forget(ticket.key).expect("it was there a moment ago")
    }

    /// Notes that something has come, and says whether it has had its direct runs before.
    pub fn sight(&mut self, key: u64) -> bool {
        if self.sightings.len() >= MOST_SIGHTINGS {
            self.sightings.clear();
        }
        let count = self.sightings.entry(key).or_default();
        *count = count.saturating_add(1);
        *count > DIRECT_RUNS
    }

    fn forget(&mut self, key: u64) -> Option<Recording> {
        let recording = self.kept.remove(&key)?.recording;
        self.nodes -= recording.nodes().len();
        Some(recording)
    }
}

impl<G: Instantiated> Kept<G> {
    /// Says whether the graph now does what `recording` did. If not, it is of no more use.
    fn update(&mut self, recording: &mut Recording) -> bool {
        let mut pairs = self.recording.nodes().iter().zip(recording.nodes());
        let is_patched = pairs.all(|(old, new)| {
            Arc::ptr_eq(&old.function, &new.function)
                && old.position.command == new.position.command
        }) && (0..recording.nodes().len()).all(|node| {
            self.recording.agrees_with(recording, node) || {
                self.last_change = self.last_use;
                self.instance.patch(recording, &self.wiring, node)
            }
        });
        if is_patched {
            mem::swap(&mut self.recording, recording);
        }
        is_patched
    }
}

pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// Two that collide only cost time, since a graph is compared in full before it is used.
fn fingerprint(source: RecordingKey, recording: &Recording, twins: &[bool]) -> u64 {
    let words = recording.nodes().iter().zip(twins).flat_map(|(node, &is_twin)| {
        [Arc::as_ptr(&node.function).addr() + usize::from(is_twin), node.position.command.index()]
    });
    words.fold(hash(source), |hash, word| {
        (hash.rotate_left(23) ^ word as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    })
}
