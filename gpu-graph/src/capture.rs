//! Gathers launches into one owned graph, to be compiled like any other.

use std::collections::HashMap;
use std::sync::Arc;

use gpu_graph_core::dag::{self, Reason};
use gpu_graph_core::hazards::{Access, Hazards};
use index_vec::{IndexVec, index_vec};

use crate::Dag;
use crate::compile::{
    self, BufferInfo, Compiled, Compiler, Graph, HostStage, KernelCall, Label, Labels, Routine,
    Segment, SegmentBuffer, SegmentId, SizeClass, Stage, Use, Work,
};
use crate::dag::FusionReport;
use crate::device::{Action, Argument, Bytes, Cell, Layout, RowLayout, Word, WorkSize};
use crate::schedule::{
    Batch, BufferId, Claimed, Declaration, Executable, Handle, JobBufferId, Launch, Passes,
    Progress, Until,
};
use crate::{Error, ErrorKind, Result};

/// A captured loop is unrolled, so this is what stops an endless one.
pub const MOST_CAPTURED_COMMANDS: usize = 1 << 20;

/// One segment with the stages of every pass so far, and one long row with all their rows.
#[derive(Debug, Default)]
pub struct Capture {
    labels: Labels,
    segment: Segment,
    /// It has the row, the extras and the host memory.
    batch: Box<Batch>,
    origins: IndexVec<SegmentBuffer, Origin>,
    users_buffers: HashMap<BufferId, SegmentBuffer>,
    written: Vec<RecordedWrites>,
    label_counts: HashMap<String, usize>,
    /// Fusion looks for equal sizes and values, and knows them by their cells.
    sizes: HashMap<WorkSize, (Cell<WorkSize>, usize)>,
    values: HashMap<Vec<u8>, Bytes>,
    size_classes: HashMap<Layout, usize>,
}

#[derive(Debug)]
enum Origin {
    User(Claimed),
    Own(Declaration),
}

/// While this lives, using the buffer outside the capture is worth a warning.
#[derive(Debug)]
struct RecordedWrites(Arc<Handle>);

impl Drop for RecordedWrites {
    fn drop(&mut self) {
        self.0.end_recorded_writes();
    }
}

/// Where one pass's row and extras have gone.
#[derive(Clone, Copy)]
struct Shift {
    words: usize,
    extras: usize,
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
            let added = buffers.push(self.declare(Declaration { borrowed: None, ..*declaration }));
            debug_assert_eq!(added, *id, "a first batch uses no number twice");
        }
        let first_extra = self.batch.extras.len();
        self.batch.extras.append(&mut batch.extras);
        self.batch.host_memory.append(&mut batch.host_memory);
        for passes in &batch.passes {
            for row in 0..passes.count {
                let shift = Shift {
                    words: self.batch.words.len(),
                    extras: first_extra + passes.first_extra,
                };
                self.batch.words.extend(batch.rows_of(passes, row, 1).get(0));
                let routine = &compiled.routines[passes.routine];
                let renamed = self.rename(routine, |slot| buffers[batch.buffers_of(passes)[slot]]);
                for stage in &routine.source.stages {
                    let label = self.label(&compiled.name, &compiled.labels[stage.label]);
                    let uses = stage
                        .uses
                        .iter()
                        .map(|&usage| Use { buffer: renamed[usage.buffer], ..usage });
                    let work = self.work(&stage.work, shift, |buffer| renamed[buffer]);
                    self.segment.stages.push(Stage {
                        label: self.labels.push(label),
                        uses: uses.collect(),
                        work,
                    });
                }
            }
        }
        Ok(())
    }

    fn claim(&mut self, claimed: &Claimed) -> SegmentBuffer {
        let reading = || Origin::User(Claimed { access: Access::Read, ..claimed.clone() });
        let known = self.users_buffers.get(&claimed.handle.id()).copied();
        let buffer = known.unwrap_or_else(|| self.add_buffer(reading(), None));
        self.users_buffers.insert(claimed.handle.id(), buffer);
        if let Origin::User(ours) = &mut self.origins[buffer]
            && ours.access < claimed.access
        {
            ours.access = claimed.access;
            claimed.handle.begin_recorded_writes();
            self.written.push(RecordedWrites(claimed.handle.clone()));
        }
        buffer
    }

    fn declare(&mut self, declaration: Declaration) -> SegmentBuffer {
        let (layout, next) = (declaration.layout, self.size_classes.len());
        let key = *self.size_classes.entry(layout).or_insert(next);
        let class = match layout.image {
            Some(_) => SizeClass::Image(key),
            None if layout.bytes == 0 => SizeClass::TOKEN,
            None => SizeClass::Buffer(key),
        };
        self.add_buffer(Origin::Own(declaration), Some(class))
    }

    fn add_buffer(&mut self, origin: Origin, private: Option<SizeClass>) -> SegmentBuffer {
        let name = format!("buffer {}", self.origins.push(origin).index());
        self.segment.buffers.push(BufferInfo { name, private })
    }

    /// Our buffer for each of the routine's source. Those that shared a slot there are apart again.
    fn rename(
        &mut self,
        routine: &Routine,
        in_slot: impl Fn(compile::Slot) -> SegmentBuffer,
    ) -> IndexVec<SegmentBuffer, SegmentBuffer> {
        let mut renamed = index_vec![SegmentBuffer::new(0); routine.source.buffers.len()];
        for (slot, owners) in routine.slots.iter_enumerated() {
            renamed[owners[0]] = in_slot(slot);
            for &later in &owners[1..] {
                let Origin::Own(declaration) = &self.origins[in_slot(slot)] else {
                    unreachable!("only private buffers share")
                };
                renamed[later] = self.declare(declaration.clone());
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

    fn work(
        &mut self,
        work: &Work,
        shift: Shift,
        rename: impl Fn(SegmentBuffer) -> SegmentBuffer,
    ) -> Work {
        let words = shift.words;
        match work {
            Work::Kernel(call) => self.launch(call, words, rename),
            Work::Command(action) => Work::Command(match action.renamed(rename) {
                Action::Upload(to, cell) => Action::Upload(to, cell.shifted(words)),
                Action::Download(from, cell) => Action::Download(from, cell.shifted(words)),
                Action::Copy(from, to, cell) => Action::Copy(from, to, cell.shifted(words)),
                Action::Fill(to, cell) => Action::Fill(to, cell.shifted(words)),
                action @ (Action::Nothing | Action::Swap(..)) => action,
                Action::Launch(_) => unreachable!("only compiling makes launches"),
            }),
            Work::Host(stage) => {
                let mut stage =
                    HostStage { code: stage.code + shift.extras, ..stage.renamed(rename) };
                stage.parts.iter_mut().for_each(|part| part.range = part.range.shifted(words));
                Work::Host(stage)
            }
            Work::Gate(event) => Work::Gate(*event + shift.extras),
            Work::ClearError => Work::ClearError,
        }
    }

    fn launch(
        &mut self,
        call: &KernelCall,
        words: usize,
        rename: impl Fn(SegmentBuffer) -> SegmentBuffer,
    ) -> Work {
        let (row, own_cell): (&[Word], _) = (&self.batch.words, call.size.shifted(words));
        let (value, next) = (*own_cell.get(row), self.sizes.len());
        if value.is_empty() {
            return Work::Command(Action::Nothing);
        }
        let (size, key) = *self.sizes.entry(value).or_insert((own_cell, next));
        let arguments = call.arguments.iter().map(|argument| match argument.renamed(&rename) {
            Argument::Value(cell) => {
                let cell = cell.shifted(words);
                Argument::Value(*self.values.entry(cell.get(row).to_vec()).or_insert(cell))
            }
            Argument::Local(cell) => Argument::Local(cell.shifted(words)),
            other => other,
        });
        let (kernel, size_key) = (call.kernel.clone(), (value.dimensions == 1).then_some(key));
        Work::Kernel(KernelCall { kernel, size, size_key, arguments: arguments.collect() })
    }

    /// Returns the graph, and the one pass that a replay is a copy of.
    pub fn compile(self, compiler: &Compiler, name: &str) -> (Arc<Executable>, Box<Batch>) {
        let Self { labels, mut segment, mut batch, origins, .. } = self;
        segment.row = RowLayout::after(batch.words.len());
        let compiled =
            compiler.compile(Graph { name: name.into(), labels, segments: index_vec![segment] });
        let routine = &compiled.routines[0];
        batch.words.resize(routine.row_width, 0);
        routine.choose_kernels(&mut batch.words);

        let mut numbers = HashMap::new();
        for (buffer, origin) in origins.iter_enumerated() {
            if let Origin::User(claimed) = origin {
                numbers.insert(buffer, JobBufferId::new(batch.claims.len()));
                batch.claims.push(claimed.clone());
            }
        }
        for owners in &routine.slots {
            let declarations = owners.iter().filter_map(|&owner| match &origins[owner] {
                Origin::Own(declaration) => Some(declaration),
                Origin::User(_) => None,
            });
            let id = match declarations.max_by_key(|declaration| declaration.layout) {
                Some(largest) => {
                    let id = JobBufferId::new(batch.claims.len() + batch.declared.len());
                    batch.declared.push_mut((id, largest.clone())).0
                }
                None => numbers[&owners[0]],
            };
            batch.buffers.push(id);
        }
        (Executable::new(compiled), batch.with_only_pass(SegmentId::new(0)))
    }
}

/// Why a launch cannot be captured.
fn obstacle(compiled: &Compiled, batch: &Batch, progress: &Progress) -> Option<&'static str> {
    let downloads = |passes: &Passes| {
        let mut stages = compiled.routines[passes.routine].source.stages.iter();
        stages.any(|stage| matches!(stage.work, Work::Command(Action::Download(..))))
    };
    match progress {
        Progress::Suspended(_, Until::ReadBack) => {
            Some("it reads a value back to decide what follows")
        }
        Progress::Suspended(_, Until::Room) => Some("its loops run for over a million steps"),
        _ => batch
            .passes
            .iter()
            .any(downloads)
            .then_some("nobody could receive its results; write to a `&mut Buffer`"),
    }
}

/// The stages of a captured graph, in the order of the calls.
pub fn dag(compiled: &Compiled) -> Dag {
    let (segment, labels) = (&compiled.routines[0].source, &compiled.labels);
    let mut stages: Vec<_> =
        segment.stages.iter().filter(|stage| !labels[stage.label].is_helper).collect();
    stages.sort_by_key(|stage| stage.label);
    let (mut builder, mut tokens) = (dag::Builder::default(), HashMap::new());
    for stage in stages {
        let is_token =
            |usage: &&Use| segment.buffers[usage.buffer].private == Some(SizeClass::TOKEN);
        let accesses =
            stage.uses.iter().filter(|usage| !is_token(usage)).map(|usage| dag::Access {
                buffer: usage.buffer.index(),
                name: &segment.buffers[usage.buffer].name,
                writes: usage.access == Access::Write,
            });
        let node = builder
            .add(dag::Node::new(&labels[stage.label].name, labels[stage.label].kind), accesses);
        for usage in stage.uses.iter().filter(is_token) {
            let hazards: &mut Hazards<Vec<usize>> = tokens.entry(usage.buffer).or_default();
            for &earlier in hazards.ahead_of(usage.access).flat_map(|(_, users)| users) {
                builder.link(earlier, node, Reason::After);
            }
            hazards.record(usage.access, &vec![node]);
        }
    }
    let ((grouping, steps), mut report) =
        (compile::explain_fusion(segment, labels), FusionReport::default());
    report.add(
        &grouping,
        |step| labels[steps[step]].name.clone(),
        |id| segment.buffers[id].name.clone(),
    );
    Dag::new(&compiled.name, builder.finish().expect("every edge points to a later node"), report)
}
