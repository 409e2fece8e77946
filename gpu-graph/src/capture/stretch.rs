//! Passes that follow one another in a capture, as one segment with one long row.

use std::collections::HashMap;

use gpu_graph_core::fusion::SizeKey;
use index_vec::IndexVec;

use super::CapturedBuffer;
use crate::compile::{HostStage, KernelCall, LabelId, Segment, SegmentBuffer, Stage, Use, Work};
use crate::device::{Action, Argument, Bytes, Cell, Word, WorkSize};

#[derive(Debug, Default)]
pub struct Stretch {
    pub segment: Segment,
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
        let (row, own_cell): (&[Word], _) = (&self.row, call.size.shifted(words));
        let value = *own_cell.get(row);
        if value.is_empty() {
            return Work::Command(Action::Nothing);
        }
        let size = *self.sizes.entry(value).or_insert(own_cell);
        let mut key = |extent: &[usize; 3]| {
            let next = self.size_keys.len();
            *self.size_keys.entry(*extent).or_insert(next)
        };
        let (global, local) = (key(&value.global), value.group().map(key));
        let size_key = SizeKey { dimensions: value.dimensions, global, local };
        let arguments = call.arguments.iter().map(|argument| match argument.renamed(&rename) {
            Argument::Value(cell) => {
                let cell = cell.shifted(words);
                Argument::Value(*self.values.entry(cell.get(row).to_vec()).or_insert(cell))
            }
            Argument::Shared(_, bytes) if *bytes.shifted(words).get(row) == 0 => Argument::Null,
            Argument::Shared(buffer, _) => Argument::Memory(buffer),
            Argument::View(buffer, span) => Argument::View(buffer, span.shifted(words)),
            Argument::Local(cell) => Argument::Local(cell.shifted(words)),
            other => other,
        });
        let kernel = call.kernel.clone();
        Work::Kernel(KernelCall { kernel, size, size_key, arguments: arguments.collect() })
    }
}
