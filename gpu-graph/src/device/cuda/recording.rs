//! Launches that are written down for one stream, with all that the driver will want of them.

use std::any::Any;
use std::ops;
use std::sync::Arc;

use cudarc::driver::sys;

use super::driver::Raw;
use super::grid::{self, Grid};
use super::ptx::{EntryPoint, PtxParameter};
use crate::device::{Binding, BoundLaunch, KernelArgument, Position, Word, WorkSize};
use crate::{Error, Result};

/// For a `__local` argument whose type does not say, as with `void`.
const LEAST_ALIGNMENT: usize = 16;

/// A kernel that is loaded.
#[derive(Debug)]
pub struct LoadedKernel {
    pub plain: Raw<sys::CUfunc_st>,
    /// The same, for launching early.
    pub twin: Option<Raw<sys::CUfunc_st>>,
    pub entry: EntryPoint,
    /// In one group.
    pub most_items: usize,
    pub _module: Arc<dyn Any + Send + Sync>,
}

/// One launch of one grid.
#[derive(Clone, Debug)]
pub struct GridNode {
    pub function: Arc<LoadedKernel>,
    pub grid: Grid,
    pub shared_bytes: u32,
    /// See [`BoundLaunch::is_brief`].
    pub is_brief: bool,
    /// The first command that it does the work of, or of a part of it.
    pub position: Position,
    arguments: ops::Range<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Recording {
    nodes: Vec<GridNode>,
    /// Each argument starts a word, and zeros fill its last.
    words: Vec<Word>,
}

impl Recording {
    pub fn nodes(&self) -> &[GridNode] {
        &self.nodes
    }

    pub fn clear(&mut self) {
        self.nodes.clear();
        self.words.clear();
    }

    /// Writes a launch down, unless the driver would refuse it.
    #[inline]
    pub fn push(
        &mut self,
        function: &Arc<LoadedKernel>,
        launch: &BoundLaunch,
        position: Position,
    ) -> Result<()> {
        let start = self.words.len();
        let shared_bytes = self.write_arguments(&function.entry.parameters, launch);
        let size = match launch.kernel.required_group {
            Some(local) if launch.size.group().is_none() => &WorkSize { local, ..*launch.size },
            _ => launch.size,
        };
        let first = self.nodes.len();
        let pushed =
            shared_bytes.and_then(|it| self.push_grids(function, size, it, start, position));
        self.nodes[first..].iter_mut().for_each(|node| node.is_brief = launch.is_brief);
        pushed.inspect_err(|_| self.words.truncate(start))
    }

    /// The same for a kernel whose parameters are all words.
    pub fn push_words(
        &mut self,
        function: &Arc<LoadedKernel>,
        size: &WorkSize,
        arguments: &[Word],
        position: Position,
    ) -> Result<()> {
        debug_assert_eq!(arguments.len(), function.entry.parameters.len());
        let start = self.words.len();
        self.words.extend(arguments);
        self.push_grids(function, size, 0, start, position)
    }

    /// Returns how much shared memory the `__local` ones take.
    #[inline]
    fn write_arguments(
        &mut self,
        parameters: &[PtxParameter],
        launch: &BoundLaunch,
    ) -> Result<usize> {
        let BoundLaunch { arguments, memory, row, last_argument, .. } = *launch;
        let misfit = |position: usize| {
            Error::invalid(format!("argument {} does not fit the kernel's parameter", position + 1))
        };
        let count = arguments.len() + usize::from(!last_argument.is_empty());
        if count != parameters.len() {
            return Err(misfit(count.min(parameters.len())));
        }
        let mut shared_bytes: usize = 0;
        for (position, &parameter) in parameters.iter().enumerate() {
            let address = |binding: Option<Binding>, offset: usize| {
                binding.and_then(|it| memory[it]).map_or(0, |it| (it.handle + offset) as Word)
            };
            let word;
            let bytes = match (arguments.get(position), parameter) {
                (Some(KernelArgument::Local(cell)), PtxParameter::Local { alignment }) => {
                    let offset = shared_bytes.next_multiple_of(alignment.max(LEAST_ALIGNMENT));
                    shared_bytes = offset + cell.get(row);
                    self.words.push(offset as Word);
                    continue;
                }
                (Some(KernelArgument::Local(_)), _) | (_, PtxParameter::Local { .. }) => {
                    return Err(misfit(position));
                }
                (None, _) => last_argument,
                (Some(KernelArgument::Value(cell)), _) => cell.get(row),
                (Some(&KernelArgument::View(binding, span)), _) => {
                    let part = span.get(row).bytes();
                    word = address((!part.is_empty()).then_some(binding), part.start);
                    bytemuck::bytes_of(&word)
                }
                (Some(pointer), _) => {
                    word = address(pointer.buffer_in(row), 0);
                    bytemuck::bytes_of(&word)
                }
            };
            if bytes.len() != parameter.bytes() {
                return Err(misfit(position));
            }
            append(&mut self.words, bytes);
        }
        Ok(shared_bytes)
    }

    /// The kernel's own arguments are the words from `start` on.
    #[inline]
    fn push_grids(
        &mut self,
        function: &Arc<LoadedKernel>,
        size: &WorkSize,
        shared_bytes: usize,
        start: usize,
        position: Position,
    ) -> Result<()> {
        let Self { nodes, words } = self;
        let (own, shared_bytes) = (start..words.len(), shared_bytes as u32);
        let mut is_first = true;
        grid::cover(size, function.most_items, |grid, range| {
            if !std::mem::take(&mut is_first) {
                words.extend_from_within(own.clone());
            }
            let start = words.len() - own.len();
            append(words, bytemuck::bytes_of(&range));
            let (function, arguments) = (function.clone(), start..words.len());
            nodes.push(GridNode {
                function,
                grid,
                shared_bytes,
                is_brief: false,
                position,
                arguments,
            });
        })
    }

    /// The words of each of a node's arguments, and then those of its range.
    #[inline]
    pub fn arguments(&self, node: usize) -> impl Iterator<Item = &[Word]> {
        let GridNode { function, arguments, .. } = &self.nodes[node];
        let (mut rest, mut parameters) =
            (Some(&self.words[arguments.clone()]), function.entry.parameters.iter());
        std::iter::from_fn(move || match parameters.next() {
            Some(next) => rest.as_mut()?.split_off(..next.bytes().div_ceil(size_of::<Word>())),
            None => rest.take(),
        })
    }

    /// Whether a node has the sizes and arguments that it has in another recording.
    #[inline]
    pub fn agrees_with(&self, other: &Self, node: usize) -> bool {
        let (ours, theirs) = (&self.nodes[node], &other.nodes[node]);
        (ours.grid, ours.shared_bytes) == (theirs.grid, theirs.shared_bytes)
            && self.words[ours.arguments.clone()] == other.words[theirs.arguments.clone()]
    }
}

#[inline]
fn append(words: &mut Vec<Word>, bytes: &[u8]) {
    let (whole, rest) = bytes.as_chunks();
    words.extend(whole.iter().map(|&word| Word::from_ne_bytes(word)));
    if !rest.is_empty() {
        // The host is little-endian, as the device is.
        words.push(rest.iter().rfold(0, |word, &byte| word << 8 | Word::from(byte)));
    }
}
