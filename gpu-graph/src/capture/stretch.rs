//! Passes that follow one another in a capture, as one segment with one long row.

use std::collections::HashMap;

use gpu_graph_core::fusion::SizeKey;
use index_vec::IndexVec;

use crate::compile::{
    HostStage, KernelCall, LabelId, LoweredSegment, SegmentBuffer, Stage, StageKind, Use,
};
use crate::device::{Action, Bytes, Cell, KernelArgument, Word, WorkSize};
use crate::index::indices;

indices! {
    /// A buffer of the user's, or scratch of one of the launches.
    CapturedBuffer,
}

#[derive(Debug, Default)]
pub struct Stretch {
    pub segment: LoweredSegment,
    pub row: Vec<Word>,
    pub buffers: IndexVec<SegmentBuffer, CapturedBuffer>,
    numbers: HashMap<CapturedBuffer, SegmentBuffer>,
    /// Fusion looks for equal sizes and values, and knows them by their cells.
    sizes: HashMap<WorkSize, Cell<WorkSize>>,
    size_keys: HashMap<[usize; 3], usize>,
    values: HashMap<Vec<u8>, Bytes>,
}

/// Where one pass's row and extras have gone.
#[derive(Clone, Copy)]
pub struct Shift {
    pub words: usize,
    pub extras: usize,
}

impl Stretch {
    /// The segment's number for a buffer.
    pub fn number(&mut self, buffer: CapturedBuffer) -> SegmentBuffer {
        *self.numbers.entry(buffer).or_insert_with(|| {
            self.buffers.push(buffer);
            self.segment.add_buffer(format!("buffer {}", buffer.index()))
        })
    }

    /// Adds a stage of a pass whose row it has.
    pub fn add_stage(
        &mut self,
        stage: &Stage,
        label: LabelId,
        shift: Shift,
        rename: impl Fn(SegmentBuffer) -> SegmentBuffer,
    ) {
        let uses = stage.uses.iter().map(|&usage| Use { buffer: rename(usage.buffer), ..usage });
        let stage =
            Stage { label, uses: uses.collect(), work: self.work(&stage.work, shift, &rename) };
        self.segment.stages.push(stage);
    }

    fn work(
        &mut self,
        work: &StageKind,
        shift: Shift,
        rename: impl Fn(SegmentBuffer) -> SegmentBuffer,
    ) -> StageKind {
        let words = shift.words;
        match work {
            StageKind::Kernel(call) => self.launch(call, words, rename),
            StageKind::Command(action) => StageKind::Command(match action.renamed(rename) {
                Action::Upload(to, cell) => Action::Upload(to, cell.shifted(words)),
                Action::Download(from, cell) => Action::Download(from, cell.shifted(words)),
                Action::Copy(from, to, cell) => Action::Copy(from, to, cell.shifted(words)),
                Action::Fill(to, cell) => Action::Fill(to, cell.shifted(words)),
                action @ (Action::Nothing | Action::Swap(..)) => action,
                Action::Launch(_) => unreachable!("only compiling makes launches"),
            }),
            StageKind::Host(stage) => {
                let mut stage =
                    HostStage { code: stage.code + shift.extras, ..stage.renamed(rename) };
                for part in &mut stage.parts {
                    part.range = part.range.shifted(words);
                    part.is_unwritten = part.is_unwritten.map(|cell| cell.shifted(words));
                }
                StageKind::Host(stage)
            }
            StageKind::Gate(event) => StageKind::Gate(*event + shift.extras),
            StageKind::ClearError => StageKind::ClearError,
        }
    }

    fn launch(
        &mut self,
        call: &KernelCall,
        words: usize,
        rename: impl Fn(SegmentBuffer) -> SegmentBuffer,
    ) -> StageKind {
        let (row, own_cell): (&[Word], _) = (&self.row, call.size.shifted(words));
        let value = *own_cell.get(row);
        if value.is_empty() {
            return StageKind::Command(Action::Nothing);
        }
        let size = *self.sizes.entry(value).or_insert(own_cell);
        let mut key = |extent: &[usize; 3]| {
            let next = self.size_keys.len();
            *self.size_keys.entry(*extent).or_insert(next)
        };
        let (global, local) = (key(&value.global), value.group().map(key));
        let size_key = SizeKey { dimensions: value.dimensions, global, local };
        let arguments = call.arguments.iter().map(|argument| match argument.renamed(&rename) {
            KernelArgument::Value(cell) => {
                let cell = cell.shifted(words);
                KernelArgument::Value(*self.values.entry(cell.get(row).to_vec()).or_insert(cell))
            }
            KernelArgument::Shared(_, bytes) if *bytes.shifted(words).get(row) == 0 => {
                KernelArgument::Null
            }
            KernelArgument::Shared(buffer, _) => KernelArgument::Memory(buffer),
            KernelArgument::View(buffer, span) => KernelArgument::View(buffer, span.shifted(words)),
            KernelArgument::Local(cell) => KernelArgument::Local(cell.shifted(words)),
            other => other,
        });
        let kernel = call.kernel.clone();
        StageKind::Kernel(KernelCall { kernel, size, size_key, arguments: arguments.collect() })
    }
}
