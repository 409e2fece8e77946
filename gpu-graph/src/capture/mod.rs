//! Gathers launches into one owned graph, to be compiled like any other.

mod outline;
mod stretch;

use std::collections::HashMap;
use std::sync::Arc;

use gpu_graph_core::hazards::Access;
use index_vec::{IndexVec, index_vec};

pub use outline::dag;

use crate::compile::{
    Compiled, Compiler, Label, Labels, LoweredGraph, LoweredSegment, Routine, SegmentBuffer, Slot,
    StageKind, StaticSize,
};
use crate::device::{Action, Layout, RowLayout};
use crate::schedule::{
    Batch, BufferId, Claimed, Declaration, End, Executable, Handle, JobBufferId, Launch, Passes,
    Progress, Until,
};
use crate::{Error, ErrorKind, Result};
use stretch::{CapturedBuffer, Shift, Stretch};

/// A captured loop is unrolled, so this is what stops an endless one.
pub const MOST_CAPTURED_COMMANDS: usize = 1 << 20;
/// How the name of an empty buffer starts, which at most carries an `after`.
const TOKEN: &str = "after";

#[derive(Debug, Default)]
pub struct Capture {
    labels: Labels,
    stretches: Vec<Stretch>,
    /// Of the last stretch.
    scratch: ScratchTally,
    /// It has the extras and the host memory.
    batch: Box<Batch>,
    owners: IndexVec<CapturedBuffer, Provenance>,
    users_buffers: HashMap<BufferId, CapturedBuffer>,
    written: Vec<RecordedWrites>,
    label_counts: HashMap<String, usize>,
}

#[derive(Debug)]
enum Provenance {
    User(Claimed),
    Launch(Declaration),
}

/// A segment has all its memory at once, so one with much scratch ends, and gives that to the next.
#[derive(Debug, Default)]
struct ScratchTally {
    buffers: usize,
    bytes: usize,
}

impl ScratchTally {
    fn is_much(&self) -> bool {
        self.buffers >= 1024 || (self.buffers >= 8 && self.bytes >= 64 << 20)
    }
}

/// While this lives, using the buffer outside the capture is worth a warning.
#[derive(Debug)]
struct RecordedWrites(Arc<Handle>);

impl Drop for RecordedWrites {
    fn drop(&mut self) {
        self.0.end_recorded_writes();
    }
}

impl Capture {
    /// Takes what it needs out of the launch. It drops nothing of the user's.
    pub fn append(&mut self, launch: &mut Launch) -> Result<()> {
        let Launch { executable, batch, progress, .. } = launch;
        let compiled = &executable.compiled;
        if let Some(obstacle) = obstacle(compiled, batch, progress) {
            let message = format!("cannot be captured, because {obstacle}");
            return Err(Error::new(ErrorKind::Capture, message).in_graph(&compiled.name));
        }
        let mut buffers: IndexVec<JobBufferId, _> =
            batch.claims.iter().map(|claimed| self.claim(claimed)).collect();
        for (id, declaration) in &batch.declared {
            // Replays overlap, so they cannot all work in one block of host memory.
            let owner = Provenance::Launch(Declaration { borrowed: None, ..*declaration });
            let added = buffers.push(self.owners.push(owner));
            debug_assert_eq!(added, *id, "a first batch uses no number twice");
        }
        let first_extra = self.batch.extras.len();
        self.batch.extras.append(&mut batch.extras);
        self.batch.host_memory.append(&mut batch.host_memory);
        for passes in &batch.passes {
            let routine = &compiled.routines[passes.routine];
            for row in 0..passes.count {
                let mut stretch = self.take_open_stretch();
                let shift =
                    Shift { words: stretch.row.len(), extras: first_extra + passes.first_extra };
                stretch.row.extend(batch.rows_of(passes, row, 1).get(0));
                let renamed = self
                    .rename(routine, &mut stretch, |slot| buffers[batch.buffers_of(passes)[slot]]);
                for stage in &routine.source.stages {
                    let label = self.label(&compiled.name, &compiled.labels[stage.label]);
                    stretch
                        .add_stage(stage, self.labels.push(label), shift, |buffer| renamed[buffer]);
                }
                self.stretches.push(stretch);
            }
        }
        Ok(())
    }

    fn take_open_stretch(&mut self) -> Stretch {
        if self.scratch.is_much() {
            self.scratch = ScratchTally::default();
            return Stretch::default();
        }
        self.stretches.pop().unwrap_or_default()
    }

    fn claim(&mut self, claimed: &Claimed) -> CapturedBuffer {
        let reading = || Provenance::User(Claimed { access: Access::Read, ..claimed.clone() });
        let buffer = *self
            .users_buffers
            .entry(claimed.handle.id())
            .or_insert_with(|| self.owners.push(reading()));
        if let Provenance::User(ours) = &mut self.owners[buffer]
            && ours.access < claimed.access
        {
            ours.access = claimed.access;
            claimed.handle.begin_recorded_writes();
            self.written.push(RecordedWrites(claimed.handle.clone()));
        }
        buffer
    }

    /// The stretch's buffer for each of the routine's. Those that shared a slot there are apart again.
    fn rename(
        &mut self,
        routine: &Routine,
        stretch: &mut Stretch,
        in_slot: impl Fn(Slot) -> CapturedBuffer,
    ) -> IndexVec<SegmentBuffer, SegmentBuffer> {
        let mut renamed = index_vec![SegmentBuffer::new(0); routine.source.buffers.len()];
        for (slot, sharers) in routine.slots.iter_enumerated() {
            let (first, next) = (in_slot(slot), stretch.buffers.next_idx());
            renamed[sharers[0]] = stretch.number(first);
            let Provenance::Launch(declaration) = &self.owners[first] else { continue };
            let declaration = declaration.clone();
            if renamed[sharers[0]] == next {
                self.scratch.buffers += 1;
                self.scratch.bytes += declaration.layout.bytes;
            }
            for &later in &sharers[1..] {
                renamed[later] =
                    stretch.number(self.owners.push(Provenance::Launch(declaration.clone())));
            }
        }
        renamed
    }

    fn label(&mut self, graph: &str, label: &Label) -> Label {
        let mut name =
            if graph.is_empty() { label.name.clone() } else { format!("{graph}/{}", label.name) };
        let count = self.label_counts.entry(name.clone()).or_default();
        // A helper comes before its stage, and so has the number that the stage will get.
        let number = *count + 1;
        *count += usize::from(!label.is_helper);
        if number > 1 {
            name = format!("{name}#{number}");
        }
        Label { name, ..label.clone() }
    }

    /// Returns the graph, and the batch that a replay is a copy of.
    pub fn compile(self, compiler: &Compiler, name: &str) -> (Arc<Executable>, Box<Batch>) {
        let Self { labels, mut stretches, mut batch, owners, .. } = self;
        let lives = Lives::of(&stretches, &owners);
        let segments = stretches.iter_mut().map(|stretch| lives.segment_of(stretch)).collect();
        let compiled = compiler.compile(LoweredGraph { name: name.into(), labels, segments });

        let mut numbers = HashMap::new();
        for (buffer, owner) in owners.iter_enumerated() {
            if let Provenance::User(claimed) = owner {
                numbers.insert(buffer, JobBufferId::new(batch.claims.len()));
                batch.claims.push(claimed.clone());
            }
        }
        for ((id, routine), mut stretch) in compiled.routines.iter_enumerated().zip(stretches) {
            let (row_width, first_buffer, first_word) =
                (routine.row_width, batch.buffers.len(), batch.words.len());
            batch.passes.push(Passes {
                routine: id,
                count: 1,
                row_width,
                first_buffer,
                first_word,
                first_extra: 0,
            });
            stretch.row.resize(row_width, 0);
            routine.choose_kernels(&mut stretch.row);
            batch.words.append(&mut stretch.row);
            for sharers in &routine.slots {
                let first = stretch.buffers[sharers[0]];
                let declarations =
                    sharers.iter().filter_map(|&each| owners[stretch.buffers[each]].declaration());
                let largest = declarations.max_by_key(|declaration| declaration.layout);
                let next = JobBufferId::new(batch.claims.len() + batch.declared.len());
                let number = *numbers.entry(first).or_insert(next);
                batch.buffers.push(number);
                if let Some(largest) = largest {
                    batch.declared.extend((number == next).then(|| (number, largest.clone())));
                    if lives.stretches[first].last == id.index() {
                        batch.end(End::OfUses(number));
                    }
                }
            }
        }
        (Executable::new(compiled), batch)
    }
}

impl Provenance {
    fn declaration(&self) -> Option<&Declaration> {
        if let Self::Launch(declaration) = self { Some(declaration) } else { None }
    }
}

/// Which stretches use which buffers.
struct Lives<'a> {
    owners: &'a IndexVec<CapturedBuffer, Provenance>,
    stretches: IndexVec<CapturedBuffer, UsedIn>,
}

/// Places among a capture's stretches.
#[derive(Clone, Copy)]
struct UsedIn {
    first: usize,
    last: usize,
}

impl<'a> Lives<'a> {
    fn of(all: &[Stretch], owners: &'a IndexVec<CapturedBuffer, Provenance>) -> Self {
        let mut stretches = index_vec![UsedIn { first: usize::MAX, last: 0 }; owners.len()];
        for (place, stretch) in all.iter().enumerate() {
            for &buffer in &stretch.buffers {
                stretches[buffer] =
                    UsedIn { first: stretches[buffer].first.min(place), last: place };
            }
        }
        Self { owners, stretches }
    }

    /// Takes a stretch's segment, with the scratch that no other stretch uses marked as private.
    fn segment_of(&self, stretch: &mut Stretch) -> LoweredSegment {
        let (mut segment, mut keys) =
            (std::mem::take(&mut stretch.segment), HashMap::<Layout, usize>::new());
        segment.row = RowLayout::after(stretch.row.len());
        for (info, &buffer) in segment.buffers.iter_mut().zip(&stretch.buffers) {
            let Some(&Declaration { layout, .. }) = self.owners[buffer].declaration() else {
                continue;
            };
            let next = keys.len();
            let key = *keys.entry(layout).or_insert(next);
            let class = match layout.image {
                Some(_) => StaticSize::Image(key),
                None if layout.bytes > 0 => StaticSize::Buffer(key),
                None => {
                    info.name = format!("{TOKEN} {}", buffer.index());
                    StaticSize::Empty
                }
            };
            let UsedIn { first, last } = self.stretches[buffer];
            info.private = (first == last).then_some(class);
        }
        segment
    }
}

/// Why a launch cannot be captured.
fn obstacle(compiled: &Compiled, batch: &Batch, progress: &Progress) -> Option<&'static str> {
    let downloads = |passes: &Passes| {
        let mut stages = compiled.routines[passes.routine].source.stages.iter();
        stages.any(|stage| matches!(stage.work, StageKind::Command(Action::Download(..))))
    };
    match progress {
        Progress::Suspended(_, Until::ReadBack) => {
            Some("it reads a value back to decide what follows")
        }
        Progress::Suspended(_, Until::Room) => Some("its loops run for over a million steps"),
        _ => (batch.passes.iter().any(downloads) || !batch.results.is_empty())
            .then_some("nobody could receive its results; write to a `&mut Buffer`"),
    }
}
