//! The steps that turn a segment's expressions into a row.

use std::sync::Arc;

use super::value::IntegerType;
use super::{Bounds, Expression};
use crate::compile::{Kernel, LabelId};
use crate::device::{Bytes, Cell, Copying, Filling, Transfer, WorkSize};
use crate::index::indices;

indices! {
    /// A place among the buffers of a [`Definition`](super::Definition).
    BufferNumber,
}

#[derive(Debug)]
pub struct StagedBind {
    pub bind: Bind,
    /// The first stage that needs it, which its errors name.
    pub stage: Option<LabelId>,
}

#[derive(Debug)]
pub enum Bind {
    Require(Expression),
    /// Gives a buffer these sizes, or checks that it has them.
    Declare(BufferNumber, &'static [Expression]),
    Size {
        global: &'static [Expression],
        local: &'static [Expression],
        kernel: Arc<Kernel>,
        to: Cell<WorkSize>,
    },
    /// A launch of size zero has no arguments, so these are only carried out for another size.
    Argument {
        size: Cell<WorkSize>,
        kernel: Arc<Kernel>,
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
    /// Checks a buffer that goes to an image or to `__constant` memory.
    Fits(BufferNumber),
}
