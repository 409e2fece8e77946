//! A graph that has been checked and planned. Expansion only reads it.
//!
//! Most of it mirrors the runtime's tables. Items refer to one another by their places.

use std::ops::Range;

use gpu_graph_core::fusion::Body;
use gpu_graph_core::opencl_c::{self, Data, Form};
use gpu_graph_core::plan::Plan;
use proc_macro2::{Span, TokenStream};
use syn::{Block, Expr, Ident, Path, Token, Type};

use crate::syntax::{Array, Part};

#[derive(Default)]
pub struct Model<'a> {
    pub programs: Vec<Program>,
    pub kernels: Vec<Kernel>,
    pub buffers: Vec<Buffer<'a>>,
    pub nodes: Vec<Node<'a>>,
    pub blocks: Vec<String>,
    pub segments: Vec<Segment>,
    pub instructions: Vec<Instruction>,
    pub expressions: Vec<Expression<'a>>,
    pub body: Vec<Item<'a>>,
    /// What rustc must check, because it depends on what a type's name stands for.
    pub expectations: Vec<Expectation>,
    pub type_checks: Vec<TypeCheck<'a>>,
    /// Each stage with those that it directly waits for.
    pub outline: Vec<(String, Vec<String>)>,
    pub warnings: Vec<Warning>,
}

pub struct Warning {
    pub message: String,
    pub span: Span,
}

pub struct Program {
    pub name: String,
    pub read: opencl_c::Program,
}

pub struct Kernel {
    pub program: usize,
    pub name: String,
    pub parameters: Vec<(Form, Data)>,
    pub body: Result<Body, &'static str>,
}

pub struct Buffer<'a> {
    pub name: String,
    /// A token has none.
    pub array: Option<&'a Array>,
    pub role: Role,
    pub may_swap: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Parameter(usize),
    Result(usize),
    Scratch,
    Token,
}

pub struct Node<'a> {
    pub label: String,
    pub blocks: Vec<usize>,
    pub uses: Vec<(usize, bool)>,
    pub after: Vec<usize>,
    pub work: Work<'a>,
}

pub type Bounds = [Option<usize>; 2];

pub enum Work<'a> {
    Kernel {
        kernel: usize,
        global: Vec<usize>,
        local: Vec<usize>,
        arguments: Vec<Operand<'a>>,
    },
    Upload,
    Download,
    Gate(usize),
    Fill(Bounds, usize),
    Copy(Bounds, Bounds),
    Swap,
    Host(Vec<Bounds>, usize),
    Raw(usize, usize),
    Subgraph {
        path: &'a Path,
        constants: &'a [TokenStream],
        arguments: Vec<Option<usize>>,
        fence: Option<usize>,
    },
    Fence,
}

pub enum Operand<'a> {
    Buffer,
    Value(usize),
    Local(&'a Type, usize),
}

/// Stages with no loop, branch, read-back or subgraph between them.
#[derive(Default)]
pub struct Segment {
    pub nodes: Vec<usize>,
    /// Its nodes are places in `nodes`.
    pub plan: Option<Plan>,
    pub instructions: Range<usize>,
    pub is_in_loop: bool,
    pub seals: Vec<usize>,
    pub closes: Vec<usize>,
    pub private: Vec<usize>,
}

pub enum Instruction {
    Require(usize),
    Declare(usize, Vec<usize>),
    Stage(usize),
}

pub struct Expression<'a> {
    pub text: String,
    pub meaning: Meaning<'a>,
}

/// How to evaluate some of the user's code.
pub enum Meaning<'a> {
    /// With checked arithmetic.
    Integer(&'a Expr),
    Condition(&'a Expr),
    /// Through one of the expectations.
    Expected(&'a Expr, usize),
    /// It has this primitive or element type.
    Typed(&'a Expr, TokenStream),
    /// It is made of floating-point literals, and takes its type on the device.
    Literal(&'a Expr),
    /// Only the device knows the type that it must have.
    Unknown(&'a Expr),
    Zero(&'a Type),
    Event(&'a Ident),
    Code(Code<'a>),
}

/// The closure of a host stage or a raw one.
pub struct Code<'a> {
    pub block: &'a Block,
    pub parts: Vec<(&'a Part, &'a Type)>,
    /// The values that it gets clones of, and where it uses each.
    pub captures: Vec<(&'a Ident, Span)>,
    pub raw: Option<(Token![unsafe], &'a Ident)>,
    pub reads_back: bool,
}

/// A statement of the generated body.
pub enum Item<'a> {
    Begin(usize),
    Run {
        instructions: Range<usize>,
        expressions: Range<usize>,
    },
    End,
    /// Gives a buffer's name a meaning in Rust expressions.
    Name(&'a Ident, usize),
    Rust(&'a TokenStream),
    /// Makes room for the value of the next read-back.
    Expect,
    ReadBack(usize, &'a TokenStream),
    Call {
        node: usize,
        unsafety: Option<Token![unsafe]>,
        arguments: Vec<Passed<'a>>,
        span: Span,
    },
    Block {
        heading: &'a TokenStream,
        is_loop: bool,
        body: Vec<Item<'a>>,
    },
}

/// An argument of a subgraph.
pub enum Passed<'a> {
    Buffer { buffer: usize, writes: bool, span: Span },
    Value(&'a Expr),
}

/// What a kernel's parameter takes, with the words for an argument that is something else.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Expectation {
    pub takes: Takes,
    /// Such as "`scale` takes `float factor`".
    pub message: String,
    pub signature: String,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Takes {
    Integer,
    /// A type of Rust's or of `gpu_graph::types`, and for a vector the array that may stand for it.
    Type(String, Option<(String, u8)>),
    Bytes(usize),
}

pub enum TypeCheck<'a> {
    /// A buffer's element, or a value's type, fits what a parameter points to or is.
    Fits {
        ty: &'a Type,
        data: Data,
        message: String,
        signature: String,
        span: Span,
    },
    Same {
        first: &'a Type,
        second: &'a Type,
        span: Span,
    },
}
