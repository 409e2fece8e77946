//! Command lists, and what can become of their commands.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use index_vec::IndexVec;
use smallvec::SmallVec;

use super::{Bytes, Cell, Copying, Event, Filling, Kernel, Span, Transfer, Word, WorkSize};
use crate::Error;
use crate::index::indices;

indices! {
    /// A command's place in its list.
    CommandId,
    /// Commands of a list that run one after another, and so can share a queue.
    Branch,
    /// A place in a submission's table of memory.
    Binding,
}

/// Unlike its address, it is never used again for another list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ListId(u64);

/// Commands and the edges between them. It never changes, and names no memory and no value.
#[derive(Debug)]
pub struct CommandList {
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    pub id: ListId,
    /// Each comes after all that it depends on.
    pub commands: IndexVec<CommandId, Command>,
}

#[derive(Debug)]
pub struct Command {
    pub action: Action,
    /// It follows the earlier commands of its branch.
    pub branch: Branch,
    /// And these, which are on other branches.
    pub waits: SmallVec<[CommandId; 2]>,
    /// Whether another command's `waits` name it.
    pub is_awaited: bool,
}

/// What a command does, with its buffers named by a `B`. One whose size is zero only passes its
/// ordering on.
#[derive(Clone, Debug)]
pub enum Action<B = Binding> {
    Nothing,
    Launch(KernelLaunch<B>),
    Upload(B, Cell<Transfer>),
    Download(B, Cell<Transfer>),
    /// From the first to the second.
    Copy(B, B, Cell<Copying>),
    Fill(B, Cell<Filling>),
    /// Exchanges two bindings, for later commands and later rows.
    Swap(B, B),
}

#[derive(Clone, Debug)]
pub struct KernelLaunch<B = Binding> {
    /// Ways to compute the same. The size says which to take.
    pub variants: SmallVec<[LaunchVariant<B>; 1]>,
    pub size: Cell<WorkSize>,
    /// How many stages it does the work of, if it is fused, and else zero.
    pub fused_stages: u32,
}

#[derive(Clone, Debug)]
pub struct LaunchVariant<B = Binding> {
    pub kernel: Arc<Kernel>,
    pub arguments: Box<[KernelArgument<B>]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelArgument<B = Binding> {
    Memory(B),
    /// Memory that buffers of other sizes share. With no bytes in the cell, it is a null pointer.
    Shared(B, Cell<usize>),
    /// A part of a buffer, at any offset. An empty one is a null pointer. If one buffer of a call is
    /// given so, all are that the kernel may see overlap it.
    View(B, Cell<Span>),
    /// A null pointer.
    Null,
    Value(Bytes),
    /// `__local` memory, with its size in bytes.
    Local(Cell<usize>),
}

/// A command in one row of a submission.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub row: usize,
    pub command: CommandId,
}

/// A command whose times the device will know once it has ended.
#[derive(Debug)]
pub struct Timing {
    /// They differ for one launch that has done the work of all between them.
    pub first: Position,
    pub last: Position,
    pub sent: Instant,
    pub event: Event,
    /// What it moves.
    pub bytes: usize,
}

/// The command at which a submission ended. All before it are in their queues, and so may a part of
/// it be.
#[derive(Debug)]
pub struct Refusal {
    pub position: Position,
    pub error: Error,
}

impl CommandList {
    pub fn new(commands: IndexVec<CommandId, Command>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self { id: ListId(NEXT_ID.fetch_add(1, Relaxed)), commands }
    }

    pub fn of_one(action: Action) -> Self {
        Self::in_order([action])
    }

    /// With all its commands on one branch.
    pub fn in_order(actions: impl IntoIterator<Item = Action>) -> Self {
        let branch = Branch::new(0);
        let command =
            |action| Command { action, branch, waits: SmallVec::new(), is_awaited: false };
        Self::new(actions.into_iter().map(command).collect())
    }
}

impl<B: Copy> Action<B> {
    /// The same with other names for its buffers.
    pub fn renamed<C>(&self, mut rename: impl FnMut(B) -> C) -> Action<C> {
        match *self {
            Self::Nothing => Action::Nothing,
            Self::Launch(KernelLaunch { ref variants, size, fused_stages }) => {
                let variants =
                    variants.iter().map(|LaunchVariant { kernel, arguments }| LaunchVariant {
                        kernel: kernel.clone(),
                        arguments: arguments.iter().map(|each| each.renamed(&mut rename)).collect(),
                    });
                Action::Launch(KernelLaunch { variants: variants.collect(), size, fused_stages })
            }
            Self::Upload(to, cell) => Action::Upload(rename(to), cell),
            Self::Download(from, cell) => Action::Download(rename(from), cell),
            Self::Copy(from, to, cell) => Action::Copy(rename(from), rename(to), cell),
            Self::Fill(to, cell) => Action::Fill(rename(to), cell),
            Self::Swap(a, b) => Action::Swap(rename(a), rename(b)),
        }
    }

    /// Whether it may ever give the device something to do.
    pub fn needs_device(&self) -> bool {
        !matches!(self, Self::Nothing | Self::Swap(..))
    }
}

impl<B: Copy> KernelArgument<B> {
    /// The buffer that it may point to.
    pub fn buffer(self) -> Option<B> {
        match self {
            Self::Memory(buffer) | Self::Shared(buffer, _) | Self::View(buffer, _) => Some(buffer),
            Self::Null | Self::Value(_) | Self::Local(_) => None,
        }
    }

    /// The buffer that it points to with this row.
    #[inline(always)]
    pub fn buffer_in(self, row: &[Word]) -> Option<B> {
        match self {
            Self::Shared(_, bytes) if *bytes.get(row) == 0 => None,
            _ => self.buffer(),
        }
    }

    pub fn renamed<C>(self, rename: impl FnOnce(B) -> C) -> KernelArgument<C> {
        match self {
            Self::Memory(buffer) => KernelArgument::Memory(rename(buffer)),
            Self::Shared(buffer, bytes) => KernelArgument::Shared(rename(buffer), bytes),
            Self::View(buffer, span) => KernelArgument::View(rename(buffer), span),
            Self::Null => KernelArgument::Null,
            Self::Value(bytes) => KernelArgument::Value(bytes),
            Self::Local(cell) => KernelArgument::Local(cell),
        }
    }
}
