//! Writes launches down as steps, for one launch of a resident kernel to run.

use std::sync::{Arc, LazyLock};

use gpu_graph_core::wrapping::Sight;
use index_vec::IndexSlice;

use super::resident::{BUFFERS, Residence, ResidentKernel, Tenant};
use crate::device::{
    Argument, Binding, BoundLaunch, Destination, Event, Memory, Operation, Position, Queue,
    Refusal, Sender, WorkSize,
};

/// One group takes longer over more than a launch would.
pub const MOST_ITEMS: usize = 8192;
const LOCAL_ALIGNMENT: usize = 128;

static ARGUMENTS: LazyLock<[Argument; BUFFERS]> =
    LazyLock::new(|| std::array::from_fn(|number| Argument::Memory(Binding::new(number))));

pub struct Tape<'m> {
    pub residence: Arc<Residence>,
    built: Arc<ResidentKernel>,
    /// Zeros follow the steps. The first word is filled in last.
    words: Vec<u32>,
    len: usize,
    buffers: [Option<&'m Memory>; BUFFERS],
    buffers_taken: usize,
    pub steps: u32,
    fused_stages: u32,
    most_items: usize,
    /// A step with barriers needs a group of exactly its own size.
    exact_group: Option<usize>,
    span: Option<[Position; 2]>,
}

impl<'m> Tape<'m> {
    pub fn new(residence: Arc<Residence>, built: Arc<ResidentKernel>) -> Self {
        let (words, buffers) = (vec![0; residence.layout.words], [None; BUFFERS]);
        let (buffers_taken, steps, fused_stages, most_items, exact_group, span) =
            Default::default();
        Self {
            residence,
            built,
            words,
            len: 1,
            buffers,
            buffers_taken,
            steps,
            fused_stages,
            most_items,
            exact_group,
            span,
        }
    }

    /// Adds a launch of at most [`MOST_ITEMS`], unless it does not fit.
    #[inline]
    pub fn push(
        &mut self,
        member: &Tenant,
        launch: &BoundLaunch<'_, 'm>,
        position: Position,
    ) -> bool {
        let (size, end) = (launch.size, self.len + member.step.words);
        let items: usize = size.global.iter().product();
        let exact_group =
            (member.kernel.outline.conduct.sight == Sight::Cooperation).then_some(items);
        let suits_group = exact_group.is_none_or(|items| {
            items <= self.built.widest && self.exact_group.is_none_or(|known| known == items)
        });
        if end > self.words.len()
            || !self.built.has(member)
            || !suits_group
            || !self.write_step(member, launch)
        {
            return false;
        }
        (self.len, self.steps) = (end, self.steps + 1);
        self.fused_stages += launch.fused_stages;
        self.most_items = self.most_items.max(items);
        self.exact_group = self.exact_group.or(exact_group);
        self.span = Some([self.span.map_or(position, |[first, _]| first), position]);
        true
    }

    #[inline]
    fn write_step(&mut self, member: &Tenant, launch: &BoundLaunch<'_, 'm>) -> bool {
        let Self { words, len, buffers, buffers_taken, residence, .. } = self;
        let step = &mut words[*len..][..member.step.words];
        let WorkSize { global: [x, y, z], local: [a, b, c], dimensions, .. } = *launch.size;
        let pair = |low: usize, high: usize| (low | high << 16) as u32;
        step.fill(0);
        (step[0], step[1]) = (pair(usize::from(member.number) | dimensions << 8, x), pair(y, z));
        if member.step.has_local_size {
            (step[2], step[3]) = (pair(a, b), pair(c, 0));
        }
        let mut local_bytes = 0;
        for (argument, place) in launch.arguments.iter().zip(&member.step.arguments) {
            let word = place.start / 4;
            match *argument {
                Argument::Value(cell) => {
                    bytemuck::cast_slice_mut(step)[place.clone()]
                        .copy_from_slice(cell.get(launch.row));
                }
                Argument::Local(cell) => {
                    step[word] = local_bytes as u32;
                    local_bytes += cell.get(launch.row).next_multiple_of(LOCAL_ALIGNMENT);
                }
                Argument::View(..) => return false,
                Argument::Memory(_) | Argument::Shared(..) | Argument::Null => {
                    let memory =
                        argument.buffer_in(launch.row).and_then(|binding| launch.memory[binding]);
                    let address = |memory: Option<&Memory>| memory.map(std::ptr::from_ref);
                    let known = buffers[..*buffers_taken]
                        .iter()
                        .position(|&other| address(other) == address(memory));
                    let number = known.unwrap_or(*buffers_taken);
                    let Some(slot) = buffers.get_mut(number) else { return false };
                    (*slot, *buffers_taken) = (memory, (number + 1).max(*buffers_taken));
                    step[word] |= (number as u32) << (place.start % 4 * 8);
                }
            }
        }
        local_bytes <= residence.layout.local_bytes
    }

    /// Returns its event if it `is_watched`.
    pub fn send(
        &mut self,
        queue: &Queue,

        is_watched: bool,
        sender: &mut Sender,
    ) -> Result<Option<Event>, Refusal> {
        let Some([first, position]) = self.span else { return Ok(None) };
        let group =
            self.exact_group.unwrap_or(self.most_items.next_multiple_of(32).min(self.built.widest));
        self.words[0] = self.len as u32;
        let launch = BoundLaunch {
            kernel: &self.built.kernel,
            size: &WorkSize::one_group(group),
            arguments: &*ARGUMENTS,
            memory: IndexSlice::from_slice(&self.buffers),
            row: &[],
            last_argument: bytemuck::cast_slice(&self.words),
            fused_stages: self.fused_stages,
        };
        let to = Destination { position, queue, waits: &[], signals: false };
        let event = sender
            .send(Operation::Launch(&launch), first, to, is_watched)
            .inspect_err(|_| self.residence.close())?;
        sender.stats.resident_stages += u64::from(self.steps);
        Ok(event)
    }
}
