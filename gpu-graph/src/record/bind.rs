//! The steps that turn a segment's expressions into a row.

use std::sync::Arc;

use super::value::IntegerType;
use super::{Bounds, Expression};
use crate::compile::{Kernel, LabelId};
use crate::device::{Bytes, Cell, Copying, Filling, Transfer, WorkSize};

#[derive(Debug)]
pub struct StagedBind {
    pub bind: Bind,
    /// The first stage that needs it, which its errors name.
    pub stage: Option<LabelId>,
}

/// Buffers are numbered as in the definition.
#[derive(Debug)]
pub enum Bind {
    Require(Expression),
    /// Gives a buffer these sizes, or checks that it has them.
    Declare(usize, &'static [Expression]),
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
    Transfer(usize, Cell<Transfer>),
    /// What a host stage sees of a buffer.
    Range(usize, Bounds, Cell<Transfer>),
    Fill {
        to: (usize, Bounds),
        value: Expression,
        cell: Cell<Filling>,
    },
    Copy {
        from: (usize, Bounds),
        to: (usize, Bounds),
        cell: Cell<Copying>,
    },
    /// A copy of a whole buffer to another of its shape.
    Duplicate(usize, Cell<Copying>),
    /// A fill of a whole buffer with zeros.
    Clear(usize, Cell<Filling>),
    /// The bytes of a buffer.
    Measure(usize, Cell<usize>),
    Swap(usize, usize),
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
    Fits(usize),
}
