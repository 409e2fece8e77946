//! The steps that turn a segment's expressions into a row.

use std::sync::Arc;

use super::value::IntegerType;
use super::{Bounds, Expression};
use crate::compile::{KnownKernel, LabelId};
use crate::device::{Bytes, Cell, Copying, Filling, Span, Transfer, WorkSize};
use crate::index::indices;

indices! {
    /// A place among the buffers of a [`Definition`](super::Definition).
    BufferNumber,
}

/// The room in a row for the value that fills a pick, whose element is not known in advance.
pub const MOST_PICKED_FILL_BYTES: usize = 256;

#[derive(Debug)]
pub struct StagedBind {
    pub bind: Bind,
    /// The first stage that needs it, which its errors name.
    pub stage: Option<LabelId>,
}

#[derive(Debug)]
pub enum Bind {
    Require(Expression),
    /// Fails, in a branch that `new` did not build because it could not run.
    RuledOut,
    /// Gives a buffer these sizes, or checks that it has them.
    Declare(BufferNumber, &'static [Expression]),
    /// Has a name stand for the buffer that an expression gives.
    Pick(BufferNumber, Expression),
    Size {
        global: &'static [Expression],
        origin: &'static [Option<Expression>],
        local: &'static [Expression],
        kernel: Arc<KnownKernel>,
        to: Cell<WorkSize>,
    },
    /// A launch of size zero has no arguments, so these are only carried out for another size.
    Argument {
        size: Cell<WorkSize>,
        kernel: Arc<KnownKernel>,
        position: usize,
        bind: ArgumentBind,
    },
    /// Checks that a launch's `__local` memory fits, the kernel's own with that of these cells.
    LocalTotal {
        size: Cell<WorkSize>,
        own: u64,
        arguments: Vec<Cell<usize>>,
    },
    /// The whole of a parameter or a result, which has host memory.
    Transfer(BufferNumber, Cell<Transfer>),
    /// What a host stage sees of a buffer.
    Range(BufferNumber, Bounds, Cell<Transfer>),
    /// Checks that two ranges which a host stage changes do not overlap.
    Separate([(BufferNumber, Cell<Transfer>); 2]),
    Fill {
        to: (BufferNumber, Bounds),
        value: Expression,
        cell: Cell<Filling>,
    },
    Copy {
        from: (BufferNumber, Bounds),
        to: (BufferNumber, Bounds),
        cell: Cell<Copying>,
    },
    /// A copy of a whole buffer to another of its shape.
    Duplicate(BufferNumber, Cell<Copying>),
    /// A fill of a whole buffer with zeros.
    Clear(BufferNumber, Cell<Filling>),
    /// The bytes of a buffer.
    Measure(BufferNumber, Cell<usize>),
    Swap(BufferNumber, BufferNumber),
    /// The first goes aside, the second to the first, and what is aside to the second.
    SwapByCopies([BufferNumber; 2], [Cell<Copying>; 3]),
    Event(Expression),
    Code(Expression),
}

#[derive(Clone, Copy, Debug)]
pub enum ArgumentBind {
    Value(Expression, Bytes),
    /// The same, for a parameter of an integer type.
    Integer(Expression, Bytes, IntegerType),
    /// With the size of an element, and their number.
    Local(usize, Expression, Cell<usize>),
    /// Checks a whole buffer that goes to an image or to `__constant` memory.
    Fits(BufferNumber),
    /// Checks what only a pass knows of a pick: its kind, and its element unless that `is_cast`.
    Picked {
        buffer: BufferNumber,
        is_cast: bool,
    },
    View {
        buffer: BufferNumber,
        bounds: Bounds,
        writes: bool,
        to: Cell<Span>,
    },
}
