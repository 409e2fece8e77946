//! Turns recordings that repeat into graphs, keeps those, and patches what has changed.
//!
//! A recording is known by where it comes from and by its kernels. Values, sizes and buffers are no
//! part of that, so a loop's passes and a graph's launches all find the same CUDA Graph.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use super::recording::Recording;
use super::wiring::Wiring;

/// Making a graph costs as much as launching its nodes twice.
pub const DIRECT_RUNS: u8 = 2;
pub const MOST_GRAPHS: usize = 256;
pub const MOST_NODES: usize = 1 << 15;
const MOST_SIGHTINGS: usize = 4096;

/// A graph of the driver's. Where it fails, the launches go one by one.
pub trait Instance: Sized {
    type Maker: ?Sized;

    fn new(maker: &Self::Maker, recording: &Recording, wiring: &Wiring) -> Option<Self>;

    /// Gives a node the sizes and arguments that it has in `recording`, and says whether it could.
    fn patch(&mut self, recording: &Recording, wiring: &Wiring, node: usize) -> bool;
}

/// Where a recording comes from. It is only a hint: a list's address may be used again.
#[derive(Clone, Copy, Debug, Default)]
pub struct Source {
    pub list: usize,
    /// Launches of one graph wait for each other, so streams do not share any.
    pub stream: usize,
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
    wiring: Wiring,
    last_use: u64,
}

impl<G> Default for Graphs<G> {
    fn default() -> Self {
        Self { kept: HashMap::new(), nodes: 0, sightings: HashMap::new(), uses: 0, made: 0 }
    }
}

impl<G: Instance> Graphs<G> {
    /// A graph that does what `recording` says, if that has come often enough or `is_due` anyway.
    /// With a graph, `recording` is left with other contents.
    pub fn find(
        &mut self,
        maker: &G::Maker,
        source: Source,
        recording: &mut Recording,
        wiring: Wiring,
        is_due: bool,
    ) -> Option<&G> {
        let key = fingerprint(source, recording, &wiring);
        self.uses += 1;
        if let Some(kept) = self.kept.get_mut(&key) {
            if kept.update(recording, &wiring) {
                kept.last_use = self.uses;
                return self.kept.get(&key).map(|kept| &kept.instance);
            }
            self.forget(key);
            return None;
        }
        if !self.sight(key) && !is_due {
            return None;
        }
        self.sightings.remove(&key);
        let instance = G::new(maker, recording, &wiring)?;
        self.made += 1;
        self.nodes += recording.nodes().len();
        while (self.kept.len() >= MOST_GRAPHS || self.nodes > MOST_NODES)
            && let Some((&oldest, _)) = self.kept.iter().min_by_key(|(_, kept)| kept.last_use)
        {
            self.forget(oldest);
        }
        let kept = Kept { instance, recording: recording.clone(), wiring, last_use: self.uses };
        Some(&self.kept.entry(key).insert_entry(kept).into_mut().instance)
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

    fn forget(&mut self, key: u64) {
        self.nodes -= self.kept.remove(&key).map_or(0, |kept| kept.recording.nodes().len());
    }
}

impl<G: Instance> Kept<G> {
    /// Says whether the graph now does what `recording` did. If not, it is of no more use.
    fn update(&mut self, recording: &mut Recording, wiring: &Wiring) -> bool {
        let mut pairs = self.recording.nodes().iter().zip(recording.nodes());
        let is_patched = self.wiring == *wiring
            && pairs.all(|(old, new)| Arc::ptr_eq(&old.function, &new.function))
            && (0..recording.nodes().len()).all(|node| {
                self.recording.agrees_with(recording, node)
                    || self.instance.patch(recording, wiring, node)
            });
        if is_patched {
            mem::swap(&mut self.recording, recording);
        }
        is_patched
    }
}

/// Two that collide only cost time, since a graph is compared in full before it is used.
fn fingerprint(Source { list, stream }: Source, recording: &Recording, wiring: &Wiring) -> u64 {
    let nodes = recording.nodes().iter().enumerate().flat_map(|(place, node)| {
        let function = Arc::as_ptr(&node.function).addr();
        [function + usize::from(wiring.is_twin(place)), node.command.index()]
    });
    let is_chain = matches!(wiring, Wiring::Chain(_));
    [list, stream, is_chain.into()].into_iter().chain(nodes).fold(0, |hash: u64, word| {
        (hash.rotate_left(23) ^ word as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    })
}
