//! A graph as the macro compiled it. Items refer to one another by their places in these tables.

use std::ops::Range;

use gpu_graph_core::fusion::StaticBody;
use gpu_graph_core::opencl_c::{Element, ImageKind};
use gpu_graph_core::wrapping::Outline;

use crate::build::ProgramText;
use crate::compile::Expected;
use crate::types::Format;

/// A number for the body's evaluator, and a place in [`Definition::expressions`].
pub type Expression = usize;

#[derive(Debug)]
pub struct Definition {
    pub name: &'static str,
    pub programs: &'static [ProgramText],
    pub kernels: &'static [KernelRow],
    pub buffers: &'static [BufferRow],
    /// In the order of the text.
    pub nodes: &'static [Node],
    /// The first line of each loop and branch.
    pub blocks: &'static [&'static str],
    /// The blocks that are loops.
    pub loops: &'static [usize],
    pub segments: &'static [Segment],
    /// In the order of the text.
    pub instructions: &'static [Instruction],
    /// As the user wrote them.
    pub expressions: &'static [&'static str],
}

#[derive(Debug)]
pub struct KernelRow {
    pub program: usize,
    pub name: &'static str,
    pub parameters: &'static [Expected],
    pub body: Result<&'static StaticBody, &'static str>,
    pub outline: Result<&'static Outline, &'static str>,
    /// For each parameter, if `new` reads the kernel's program again.
    pub reliances: &'static [Reliance],
}

/// Why the plan takes it that a kernel does not write through a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reliance {
    /// It does not take that.
    Nothing,
    /// The signature says so, and the real text must prove it.
    Proof,
    /// The call says so with `&x`, and the real text must not contradict it.
    Promise,
}

#[derive(Debug)]
pub struct BufferRow {
    pub name: &'static str,
    pub element: Element,
    pub image: Option<(Format, ImageKind)>,
    pub role: BufferRole,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BufferRole {
    /// With its place among the arguments of a call from another graph.
    Parameter(usize),
    Result(usize),
    Scratch,
    /// Empty; it carries an order from one segment to another.
    Token,
    /// A list, a struct or an optional buffer, which only picks use. A parameter has its place.
    Group(Option<usize>),
    /// Its element and its shape are only known in each pass.
    Pick(&'static Pick),
}

/// A name for whichever buffer an expression gives.
#[derive(Debug, PartialEq, Eq)]
pub struct Pick {
    /// Missing for an argument of a subgraph, which the body passes itself.
    pub expression: Option<Expression>,
    /// The buffers that it may be, and the groups that it may be in.
    pub among: &'static [usize],
    /// Earlier picks, in its segment or its call, that may give the same buffer.
    pub may_be: &'static [usize],
    /// For each member that it may be, the last field on the way there, or else the group's name.
    /// Missing where a variable hides that.
    pub fields: Option<&'static [&'static str]>,
    pub is_view: bool,
    pub is_written: bool,
}

#[derive(Debug)]
pub struct Node {
    pub label: &'static str,
    /// Outermost first.
    pub blocks: &'static [usize],
    /// Each buffer, and whether the node writes it. Those that `work` needs come first.
    pub uses: &'static [(usize, bool)],
    pub after: &'static [usize],
    pub work: Work,
}

#[derive(Debug)]
pub enum Work {
    Kernel {
        kernel: usize,
        /// Where the ids end.
        global: &'static [Expression],
        /// Where they start. It is empty if all start at zero.
        origin: &'static [Option<Expression>],
        local: &'static [Expression],
        arguments: &'static [Operand],
    },
    Upload,
    Download,
    Gate(Expression),
    Fill(Bounds, Expression),
    Copy(Bounds, Bounds),
    Swap,
    Host(&'static [Bounds], Expression),
    /// A `raw` or a `cuda` stage, with its number of buffers.
    Raw(crate::Api, usize, Expression),
    /// Only in the outline: the callee records its own stages.
    Subgraph {
        definition: fn() -> &'static Definition,
        /// For each argument, the buffer if it is one.
        arguments: &'static [Option<usize>],
        /// A token that each of the callee's stages reads, if the call takes part in `after`.
        fence: Option<usize>,
    },
    /// Only in a plan: it writes the token of a call, before the call or after it.
    Fence,
}

#[derive(Clone, Copy, Debug)]
pub enum Operand {
    /// The node's next use.
    Buffer {
        may_load: bool,
        bounds: Bounds,
        /// Whether it is passed `as _`.
        is_cast: bool,
    },
    /// A buffer that the kernel cannot tell from none.
    Null,
    Value(Expression),
    Local(Element, Expression),
}

/// A range's start and end, where they are given.
pub type Bounds = [Option<Expression>; 2];

/// Straight-line stages, planned together.
#[derive(Debug)]
pub struct Segment {
    /// Each node with the places of its direct predecessors, which come before it.
    pub steps: &'static [(usize, &'static [usize])],
    pub instructions: Range<usize>,
    /// Buffers that nothing later writes.
    pub seals: &'static [usize],
    /// Buffers that nothing later uses.
    pub closes: &'static [usize],
    /// Scratch that nothing outside the segment uses.
    pub private: &'static [usize],
}

#[derive(Debug)]
pub enum Instruction {
    Require(Expression),
    /// Gives a buffer these sizes, for the first time or anew, or checks that it has them.
    Declare(usize, &'static [Expression]),
    Stage(usize),
}
