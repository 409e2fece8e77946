//! Gives a kernel a part of a buffer, where no wrapper moves the pointer for it.
//!
//! A sub-buffer moves no data, but must start at a multiple of the device's alignment. Any other
//! view is *staged*: copied to memory of its own before the launch, and back afterwards if the
//! kernel may have written it.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use index_vec::IndexVec;

use super::api::{Failure, Raw};
use super::memory;
use super::queue::{Enqueued, Target};
use crate::device::operation::Place;
use crate::device::{Binding, BoundLaunch, KernelArgument, Layout, Limits, Memory, Span};
use crate::sync::lock;
use crate::{Error, Result};

/// Of one buffer.
const MOST_SUB_BUFFERS: usize = 1024;

#[derive(Debug)]
pub struct Views {
    alignment: usize,
    constant_bytes: usize,
    staging: Mutex<HashMap<StagingKey, Arc<Memory>>>,
}

/// A queue runs one launch at a time, so the next can have the same memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct StagingKey {
    queue: usize,
    /// Among the launch's views.
    place: usize,
}

/// A view of one launch, however many of its arguments have it.
struct View<'m> {
    whole: &'m Memory,
    bytes: Range<usize>,
    is_written: bool,
    positions: Vec<usize>,
}

/// What the kernel gets for a view.
enum Stand {
    Whole,
    SubBuffer(Arc<Memory>),
    Staged(Arc<Memory>),
}

impl Views {
    pub fn new(limits: &Limits) -> Self {
        let (alignment, constant_bytes) =
            (limits.sub_buffer_alignment, limits.constant_buffer as usize);
        Self { alignment, constant_bytes, staging: Mutex::default() }
    }

    /// Commands in flight keep what they use.
    pub fn trim(&self) {
        lock(&self.staging).clear();
    }

    /// `enqueue` gets the same launch without views.
    pub fn launch(
        &self,
        context: Raw,
        launch: &BoundLaunch,
        target: Target,
        enqueue: impl FnOnce(&BoundLaunch, Target) -> Enqueued,
    ) -> Result<Enqueued> {
        let views = View::all_of(launch);
        let queue = target.queue.addr();
        let stands = views
            .iter()
            .enumerate()
            .map(|(place, view)| self.stand_for(view, context, StagingKey { queue, place }));
        let stands = stands.collect::<Result<Vec<_>, _>>()?;
        let (mut table, mut staged) = (IndexVec::from(launch.memory.raw.to_vec()), Vec::new());
        let no_view = |&argument| {
            if let KernelArgument::View(..) = argument { KernelArgument::Null } else { argument }
        };
        let mut arguments: Vec<_> = launch.arguments.iter().map(no_view).collect();
        for (view, stand) in views.iter().zip(&stands) {
            let binding: Binding = table.push(Some(match stand {
                Stand::Whole => view.whole,
                Stand::SubBuffer(memory) => memory,
                Stand::Staged(memory) => {
                    view.check_copy_among(&views)?;
                    staged.push((view, Place { memory, offset: 0 }));
                    memory
                }
            }));
            view.positions.iter().for_each(|&at| arguments[at] = KernelArgument::Memory(binding));
        }
        let launch = BoundLaunch { arguments: &arguments, memory: &table, ..*launch };
        Ok(match staged[..] {
            [] => enqueue(&launch, target),
            _ => with_copies(&staged, target, |target| enqueue(&launch, target)),
        })
    }

    fn stand_for(&self, view: &View, context: Raw, key: StagingKey) -> Result<Stand, Failure> {
        let Range { start, end } = view.bytes;
        // What is only read may be `__constant` memory, which a device refuses if it is too large.
        let may_have_room = view.is_written || end - start > self.constant_bytes;
        let suits = |memory: &Memory| {
            let room = if may_have_room { usize::MAX } else { self.constant_bytes };
            (end - start..=room).contains(&memory.layout.bytes)
        };
        if start == 0 && suits(view.whole) {
            return Ok(Stand::Whole);
        }
        // This fails for memory that other code has made as a sub-buffer.
        if start.is_multiple_of(self.alignment)
            && let Ok(part) = view.sub_buffer()
        {
            return Ok(Stand::SubBuffer(part));
        }
        let (layout, mut staging) =
            (Layout { image: None, bytes: end - start }, lock(&self.staging));
        let memory = match staging.get(&key).filter(|kept| suits(kept)) {
            Some(kept) => kept.clone(),
            None => Arc::new(memory::create(context, layout)?),
        };
        staging.insert(key, memory.clone());
        Ok(Stand::Staged(memory))
    }
}

fn with_copies(
    staged: &[(&View, Place)],
    target: Target,
    launch: impl FnOnce(Target) -> Enqueued,
) -> Enqueued {
    let [first, middle, last] = target.split();
    for (number, (view, copy)) in staged.iter().enumerate() {
        let target = if number == 0 { first } else { middle };
        target.copy(view.start(), *copy, view.bytes.len())?;
    }
    let written: Vec<_> = staged.iter().filter(|(view, _)| view.is_written).collect();
    let event = launch(if written.is_empty() { last } else { middle })?;
    written.iter().enumerate().try_fold(event, |_, (number, (view, copy))| {
        let target = if number + 1 == written.len() { last } else { middle };
        target.copy(*copy, view.start(), view.bytes.len())
    })
}

impl<'m> View<'m> {
    /// Empty ones are left out, and so become null pointers.
    fn all_of(launch: &BoundLaunch<'_, 'm>) -> Vec<Self> {
        let mut views = Vec::<Self>::new();
        for (position, argument) in launch.arguments.iter().enumerate() {
            let KernelArgument::View(binding, cell) = *argument else { continue };
            let span: &Span = cell.get(launch.row);
            let (bytes, is_written) = (span.bytes(), span.is_written());
            let Some(whole) = launch.memory[binding].filter(|_| !bytes.is_empty()) else {
                continue;
            };
            match views.iter_mut().find(|view| view.whole.id == whole.id && view.bytes == bytes) {
                Some(same) => {
                    same.is_written |= is_written;
                    same.positions.push(position);
                }
                None => views.push(Self { whole, bytes, is_written, positions: vec![position] }),
            }
        }
        views
    }

    /// Making one costs more than a launch, so it stays with its buffer.
    fn sub_buffer(&self) -> Result<Arc<Memory>, Failure> {
        let mut parts = lock(&self.whole.parts);
        if let Some(known) = parts.get(&self.bytes) {
            return Ok(known.clone());
        }
        if parts.len() == MOST_SUB_BUFFERS {
            parts.clear();
        }
        let made = Arc::new(memory::sub_buffer(self.whole, self.bytes.clone())?);
        parts.insert(self.bytes.clone(), made.clone());
        Ok(made)
    }

    fn start(&self) -> Place<'m> {
        Place { memory: self.whole, offset: self.bytes.start }
    }

    /// A copy would not see what the kernel writes through another pointer, nor the other way round.
    fn check_copy_among(&self, all: &[Self]) -> Result<()> {
        let clash = all.iter().find(|other| {
            let (ours, theirs) = (&self.bytes, &other.bytes);
            other.whole.id == self.whole.id
                && ours != theirs
                && ours.start.max(theirs.start) < ours.end.min(theirs.end)
                && (self.is_written || other.is_written)
        });
        clash.map_or(Ok(()), |other| {
            let [ours, theirs] = [self, other].map(|view| view.positions[0] + 1);
            Err(Error::invalid(format!(
                "argument {ours} starts at byte {} of its buffer, where this kernel can only have a \
                 copy, but it overlaps argument {theirs} and one of them is written; end the views \
                 so that they do not overlap",
                self.bytes.start
            )))
        })
    }
}
