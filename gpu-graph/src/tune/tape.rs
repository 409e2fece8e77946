//! Writes launches down as steps, for one launch of a resident kernel to run.

use std::sync::{Arc, LazyLock};

use gpu_graph_core::wrapping::Part;
use index_vec::IndexSlice;

use super::crew::Crew;
use super::resident::{BUFFERS, Residence, ResidentKernel, Tenant};
use crate::device::{
    Binding, BoundLaunch, Destination, Event, KernelArgument, Memory, Operation, Position, Queue,
    Refusal, Sender, WorkSize,
};

const LOCAL_ALIGNMENT: usize = 128;

static ARGUMENTS: LazyLock<[KernelArgument; BUFFERS]> =
    LazyLock::new(|| std::array::from_fn(|number| KernelArgument::Memory(Binding::new(number))));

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
    crew: Crew,
    /// Where a leader's groups count themselves off. It takes the place of the last buffer.
    counter: Option<Arc<Memory>>,
    span: Option<[Position; 2]>,
}

impl<'m> Tape<'m> {
    pub fn new(residence: Arc<Residence>, built: Arc<ResidentKernel>) -> Self {
        let (words, buffers) = (vec![0; residence.layout.words], [None; BUFFERS]);
        let (buffers_taken, steps, fused_stages, counter, span) = Default::default();
        Self {
            residence,
            crew: Crew::new(built.widest),
            built,
            words,
            len: 1,
            buffers,
            buffers_taken,
            steps,
            fused_stages,
            counter,
            span,
        }
    }

    /// The largest group that it can be launched with.
    pub fn widest(&self) -> usize {
        self.built.widest
    }

    /// Starts a new tape with a launch that keeps its own groups, which cover `range`.
    pub fn led_by(
        mut self,
        member: &Tenant,
        launch: &BoundLaunch<'_, 'm>,
        range: WorkSize,
        to: Destination,
    ) -> Option<Self> {
        let crew = Crew::led_by(range, self.built.widest)?;
        self.counter = Some(self.residence.counter_for(to.queue)?);
        self.add(member, launch, crew, to.position).then_some(self)
    }

    /// Adds a launch that suits one group, unless it does not fit.
    #[inline]
    pub fn push(
        &mut self,
        member: &Tenant,
        launch: &BoundLaunch<'_, 'm>,
        position: Position,
    ) -> bool {
        let crew = self.crew.with(&member.kernel.outline.conduct, launch.size);
        crew.is_some_and(|crew| self.add(member, launch, crew, position))
    }

    #[inline]
    fn add(
        &mut self,
        member: &Tenant,
        launch: &BoundLaunch<'_, 'm>,
        crew: Crew,
        position: Position,
    ) -> bool {
        let end = self.len + member.step.words;
        if end > self.words.len() || !self.built.has(member) || !self.write_step(member, launch) {
            return false;
        }
        (self.len, self.steps, self.crew) = (end, self.steps + 1, crew);
        self.fused_stages += launch.fused_stages;
        self.span = Some([self.span.map_or(position, |[first, _]| first), position]);
        true
    }

    #[inline]
    fn write_step(&mut self, member: &Tenant, launch: &BoundLaunch<'_, 'm>) -> bool {
        let Self { words, len, buffers, buffers_taken, residence, counter, .. } = self;
        let step = &mut words[*len..][..member.step.words];
        let buffers = &mut buffers[..BUFFERS - usize::from(counter.is_some())];
        let WorkSize { global: [x, y, z], local: [a, b, c], dimensions, .. } = *launch.size;
        let pair = |low: usize, high: usize| (low | high << 16) as u32;
        let kind = usize::from(member.number) | dimensions << 8;
        step.fill(0);
        match member.step.part {
            Part::Step => (step[0], step[1]) = (pair(kind, x), pair(y, z)),
            Part::Leader => step[..4].copy_from_slice(&[kind, x, y, z].map(|it| it as u32)),
        }
        if member.step.has_local_size {
            (step[2], step[3]) = (pair(a, b), pair(c, 0));
        }
        let mut local_bytes = 0;
        for (argument, place) in launch.arguments.iter().zip(&member.step.arguments) {
            let word = place.start / 4;
            match *argument {
                KernelArgument::Value(cell) => {
                    bytemuck::cast_slice_mut(step)[place.clone()]
                        .copy_from_slice(cell.get(launch.row));
                }
                KernelArgument::Local(cell) => {
                    step[word] = local_bytes as u32;
                    local_bytes += cell.get(launch.row).next_multiple_of(LOCAL_ALIGNMENT);
                }
                KernelArgument::View(..) => return false,
                KernelArgument::Memory(_) | KernelArgument::Shared(..) | KernelArgument::Null => {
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
        let mut buffers = self.buffers;
        buffers[BUFFERS - 1] = self.counter.as_deref().or(buffers[BUFFERS - 1]);
        self.words[0] = self.len as u32;
        let launch = BoundLaunch {
            kernel: &self.built.kernel,
            size: &self.crew.range(),
            arguments: &*ARGUMENTS,
            memory: IndexSlice::from_slice(&buffers),
            row: &[],
            last_argument: bytemuck::cast_slice(&self.words),
            fused_stages: self.fused_stages,
            is_brief: true,
        };
        let to = Destination { position, queue, waits: &[], signals: false };
        let event = sender
            .send(Operation::Launch(&launch), first, to, is_watched)
            .inspect_err(|_| self.residence.close())?;
        sender.stats.resident_stages += u64::from(self.steps);
        Ok(event)
    }
}
