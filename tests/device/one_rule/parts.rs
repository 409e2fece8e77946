//! The steps of a random program that work on slices, and its calls of a kernel outside a graph.

use fastrand::Rng;
use gpu_graph::{Buffer, BufferSlice, BufferSliceMut, Call, Context, Kernel};

use super::interpreter::{BUFFERS, Interpreter, blend};
use crate::support::Result;

/// The elements of the arena, a buffer that is only ever used in parts.
const ARENA: usize = 3;

/// One element.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// All of one of the buffers that graphs use.
    Buffer(usize),
    Arena(usize),
}

/// The program's buffers and an arena, with what the interpreter expects of each.
pub struct Memory {
    pub buffers: Vec<Buffer<u32>>,
    pub model: Interpreter,
    arena: Buffer<u32>,
    in_arena: [u32; ARENA],
    is_arena_poisoned: bool,
}

pub fn blend_kernel(ctx: &Context) -> Result<Kernel> {
    // SAFETY: the source is the tests' own.
    Ok(unsafe { ctx.program(include_str!("../../../kernels/tests.cl"), "") }?.kernel("blend")?)
}

impl Place {
    pub fn pick(random: &mut Rng) -> Self {
        match random.bool() {
            true => Self::Buffer(random.usize(..BUFFERS)),
            false => Self::Arena(random.usize(..ARENA)),
        }
    }

    pub fn in_the_arena() -> impl Iterator<Item = Self> {
        (0..ARENA).map(Self::Arena)
    }
}

impl Memory {
    pub fn new(ctx: &Context) -> Result<Self> {
        Ok(Self {
            buffers: (0..BUFFERS).map(|_| ctx.zeros(1)).collect::<gpu_graph::Result<_>>()?,
            model: Interpreter::default(),
            arena: ctx.zeros(ARENA)?,
            in_arena: [0; ARENA],
            is_arena_poisoned: false,
        })
    }

    pub fn slice(&self, place: Place) -> gpu_graph::Result<BufferSlice<'_, u32>> {
        match place {
            Place::Buffer(buffer) => self.buffers[buffer].slice(..),
            Place::Arena(at) => self.arena.slice(at..=at),
        }
    }

    fn slice_mut(&mut self, place: Place) -> gpu_graph::Result<BufferSliceMut<'_, u32>> {
        match place {
            Place::Buffer(buffer) => self.buffers[buffer].slice_mut(..),
            Place::Arena(at) => self.arena.slice_mut(at..=at),
        }
    }

    /// `None` if its buffer is poisoned.
    pub fn expected(&self, place: Place) -> Option<u32> {
        match place {
            Place::Buffer(at) => (!self.model.poisoned[at]).then_some(self.model.values[at]),
            Place::Arena(at) => (!self.is_arena_poisoned).then_some(self.in_arena[at]),
        }
    }

    /// Notes a write, which fails if it has no value. Only all of a buffer cures its poison.
    /// Returns whether it succeeds.
    fn expect(&mut self, place: Place, value: Option<u32>) -> bool {
        let (cell, is_poisoned, value) = match place {
            Place::Buffer(at) => (&mut self.model.values[at], &mut self.model.poisoned[at], value),
            Place::Arena(at) => {
                let value = value.filter(|_| !self.is_arena_poisoned);
                (&mut self.in_arena[at], &mut self.is_arena_poisoned, value)
            }
        };
        (*cell, *is_poisoned) = (value.unwrap_or(*cell), value.is_none());
        value.is_some()
    }

    /// A command may report its failure at once, or leave it to its buffer.
    fn note(&mut self, to: Place, value: Option<u32>, outcome: gpu_graph::Result<()>) -> Result {
        if self.expect(to, value) { Ok(outcome?) } else { Ok(()) }
    }

    pub fn set(&mut self, to: Place, value: u32) -> Result {
        let mut slice = self.slice_mut(to)?;
        let outcome =
            if value.is_multiple_of(2) { slice.fill(value) } else { slice.write(&[value]) };
        self.note(to, Some(value), outcome)
    }

    /// Between one of the buffers and an element of the arena.
    pub fn copy(&mut self, random: &mut Rng) -> Result {
        let (which, at) = (random.usize(..BUFFERS), random.usize(..ARENA));
        let (buffer, arena) = (&mut self.buffers[which], &mut self.arena);
        let (from, to, outcome) = if random.bool() {
            let outcome = arena.slice_mut(at..=at)?.copy_from(&buffer.slice(..)?);
            (Place::Buffer(which), Place::Arena(at), outcome)
        } else {
            let outcome = buffer.slice_mut(..)?.copy_from(&arena.slice(at..=at)?);
            (Place::Arena(at), Place::Buffer(which), outcome)
        };
        self.note(to, self.expected(from), outcome)
    }

    pub fn clear_arenas_error(&mut self) {
        self.arena.clear_error();
        self.is_arena_poisoned = false;
    }

    /// The two places may be one. A buffer that graphs use goes whole, and not as a slice.
    pub fn call(
        &mut self,
        blend: &Kernel,
        [a, x]: [Place; 2],
        salt: u32,
        delay: u32,
    ) -> Result<Call> {
        let call = match a {
            Place::Buffer(buffer) => blend.call().arg(&self.buffers[buffer]),
            Place::Arena(_) => blend.call().arg(self.slice(a)?),
        };
        let call = match x {
            Place::Buffer(buffer) => call.arg(&mut self.buffers[buffer]),
            Place::Arena(_) => call.arg(self.slice_mut(x)?),
        };
        Ok(call.arg(salt).arg(delay).global([1]))
    }

    /// Notes a launch of such a call, and returns whether it succeeds.
    pub fn expect_call(&mut self, [a, x]: [Place; 2], salt: u32, is_stopped: bool) -> bool {
        let inputs = self.expected(a).zip(self.expected(x)).filter(|_| !is_stopped);
        self.expect(x, inputs.map(|(a, x)| blend(a, x, salt)))
    }
}
