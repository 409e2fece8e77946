//! A graph that has been checked and planned. Expansion only reads it.
//!
//! Most of it mirrors the runtime's tables. A row refers to another by its id, which is its
//! place in its table.

use std::collections::HashSet;
use std::ops::Range;

use gpu_graph_core::fusion::Body;
use gpu_graph_core::opencl_c::{self, Data, Form};
use gpu_graph_core::plan::Plan;
use gpu_graph_core::wrapping::Outline;
use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::{Block, Expr, Ident, Path, Token, Type};
use typed_index_collections::TiVec;

use crate::syntax::{Array, List, Part, Raw};

macro_rules! ids {
    ($($name:ident)*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(usize);

        impl From<usize> for $name {
            fn from(place: usize) -> Self {
                Self(place)
            }
        }

        impl From<$name> for usize {
            fn from(id: $name) -> Self {
                id.0
            }
        }

        impl ToTokens for $name {
            fn to_tokens(&self, tokens: &mut TokenStream) {
                self.0.to_tokens(tokens);
            }
        }
    )*};
}

ids!(ProgramId KernelId BufferId NodeId BlockId SegmentId InstructionId ExpressionId ExpectationId PickId);

#[derive(Default)]
pub struct Model<'a> {
    pub programs: TiVec<ProgramId, Program>,
    pub kernels: TiVec<KernelId, Kernel>,
    pub buffers: TiVec<BufferId, Buffer<'a>>,
    pub picks: TiVec<PickId, Pick<'a>>,
    /// The identities of the names that are groups, or may refer into one.
    pub group_names: HashSet<String>,
    pub nodes: TiVec<NodeId, Node<'a>>,
    pub blocks: TiVec<BlockId, String>,
    pub loops: Vec<BlockId>,
    /// The blocks that the constants may rule out.
    pub guards: Vec<(BlockId, Guard<'a>)>,
    pub segments: TiVec<SegmentId, Segment>,
    pub instructions: TiVec<InstructionId, Instruction>,
    pub expressions: TiVec<ExpressionId, Expression<'a>>,
    pub body: Vec<Item<'a>>,
    /// What rustc must check, because it depends on what a type's name stands for.
    pub expectations: TiVec<ExpectationId, Expectation>,
    pub type_checks: Vec<TypeCheck<'a>>,
    /// Each stage with those that it directly waits for.
    pub outline: Vec<(String, Vec<String>)>,
    pub warnings: Vec<Warning>,
}

pub struct Warning {
    pub message: String,
    pub span: Span,
}

/// What the constants must satisfy for a branch to run. A test is a `bool`, or a `let`.
pub struct Guard<'a> {
    /// The tests of its own that `new` can evaluate.
    pub needs: Vec<&'a Expr>,
    /// All the tests of each earlier branch that `new` can decide.
    pub unless: Vec<Vec<&'a Expr>>,
}

impl<'a> Guard<'a> {
    pub fn tests(&self) -> impl Iterator<Item = &'a Expr> {
        self.needs.iter().chain(self.unless.iter().flatten()).copied()
    }

    pub fn has_tests(&self) -> bool {
        self.tests().next().is_some()
    }
}

pub struct Program {
    pub name: String,
    pub read: opencl_c::Program,
}

pub struct Kernel {
    pub program: ProgramId,
    pub name: String,
    pub parameters: Vec<KernelParameter>,
    pub body: Result<Body, &'static str>,
    pub outline: Result<Outline, &'static str>,
    /// For each parameter, if `new` reads the kernel's program again.
    pub reliances: Vec<Reliance>,
}

/// Why the plan takes it that a kernel does not write through a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reliance {
    /// It does not take that.
    Nothing,
    /// The signature says so, and the real text must prove it.
    Proof,
    /// The call says so with `&x`, and the real text must not contradict it.
    Promise,
}

/// What holds of a kernel's parameter on every device. The names are empty if they are unknown.
#[derive(Clone)]
pub struct KernelParameter {
    pub name: String,
    pub type_name: String,
    pub form: Form,
    pub data: Data,
}

pub struct Buffer<'a> {
    pub name: String,
    /// A token, a pick and a parameter that is a group have none.
    pub array: Option<&'a Array>,
    pub role: Role,
}

impl Buffer<'_> {
    pub fn pick(&self) -> Option<PickId> {
        if let Role::Pick(pick) = self.role { Some(pick) } else { None }
    }

    /// It holds no data, and orders stages that no plan has together.
    pub fn token() -> Self {
        Self { name: "after".into(), array: None, role: Role::Token }
    }
}

/// The numbers are places in the heading, where the results follow the parameters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Parameter(usize),
    Result(usize),
    Scratch,
    Token,
    /// A list, a struct or an optional buffer. A list of scratch has no place.
    Group(Option<usize>),
    Pick(PickId),
}

/// A name for whichever buffer an expression gives.
pub struct Pick<'a> {
    pub source: Source<'a>,
    /// Missing for an argument of a subgraph.
    pub expression: Option<ExpressionId>,
    /// The buffers that it may be, and the groups that it may be in.
    pub among: Vec<BufferId>,
    /// Earlier picks, in its segment or its call, that may give the same buffer.
    pub may_be: Vec<BufferId>,
    /// What rustc must check of each member that it may be, and where.
    pub demands: Vec<(Demand, Span)>,
    pub is_view: bool,
    pub is_written: bool,
}

pub enum Source<'a> {
    Null,
    Named(BufferId),
    Member {
        path: &'a Expr,
        /// Missing unless the path starts with a group's own name.
        group: Option<BufferId>,
        /// Whether it is taken to differ from the fields of other names.
        is_field: bool,
        /// The last on its way, or else the group's name, if the text shows that.
        last_field: Option<String>,
        /// False if it only mentions groups that are read-only.
        may_write: bool,
    },
    View {
        whole: Box<Self>,
        start: Option<&'a Expr>,
        end: Option<&'a Expr>,
    },
    Cast(Box<Self>),
    Some(Box<Self>),
    Choice(&'a Expr, Box<[Self; 2]>),
}

impl Source<'_> {
    /// Itself, and all that it is made of.
    pub fn visit(&self, each: &mut impl FnMut(&Self)) {
        each(self);
        match self {
            Self::View { whole: inner, .. } | Self::Cast(inner) | Self::Some(inner) => {
                inner.visit(each)
            }
            Self::Choice(_, arms) => arms.iter().for_each(|arm| arm.visit(each)),
            Self::Null | Self::Named(_) | Self::Member { .. } => {}
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Demand {
    Buffer,
    Image,
    Element(ExpectationId),
}

pub struct Node<'a> {
    pub label: String,
    pub blocks: Vec<BlockId>,
    pub uses: Vec<Use>,
    pub after: Vec<NodeId>,
    pub work: Work<'a>,
}

#[derive(Clone, Copy)]
pub struct Use {
    pub buffer: BufferId,
    pub writes: bool,
}

impl Use {
    pub fn read(buffer: BufferId) -> Self {
        Self { buffer, writes: false }
    }

    pub fn write(buffer: BufferId) -> Self {
        Self { buffer, writes: true }
    }
}

pub type Bounds = [Option<ExpressionId>; 2];

pub enum Work<'a> {
    Kernel {
        kernel: KernelId,
        /// Empty if all ids start at zero.
        origin: Vec<Option<ExpressionId>>,
        global: Vec<ExpressionId>,
        local: Vec<ExpressionId>,
        arguments: Vec<Operand<'a>>,
    },
    Upload,
    Download,
    Gate(ExpressionId),
    Fill(Bounds, ExpressionId),
    Copy(Bounds, Bounds),
    Swap,
    Host(Vec<Bounds>, ExpressionId),
    Raw {
        is_cuda: bool,
        buffers: usize,
        code: ExpressionId,
    },
    Subgraph {
        path: &'a Path,
        constants: &'a [TokenStream],
        arguments: Vec<Option<BufferId>>,
        fence: Option<BufferId>,
    },
    Fence,
}

pub enum Operand<'a> {
    Buffer {
        may_load: bool,
        bounds: Bounds,
        is_cast: bool,
    },
    /// A buffer that the kernel cannot tell from none.
    Null,
    Value(ExpressionId),
    Local(&'a Type, ExpressionId),
}

/// Stages with no loop, branch, read-back or subgraph between them.
#[derive(Default)]
pub struct Segment {
    pub nodes: Vec<NodeId>,
    /// Its nodes are places in `nodes`.
    pub plan: Option<Plan>,
    pub instructions: Range<InstructionId>,
    /// The buffers that later segments only read.
    pub seals: Vec<BufferId>,
    /// Those that no later segment uses.
    pub closes: Vec<BufferId>,
    /// Scratch that no other segment uses.
    pub private: Vec<BufferId>,
}

pub enum Instruction {
    Require(ExpressionId),
    Declare(BufferId, Vec<ExpressionId>),
    Stage(NodeId),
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
    Expected(&'a Expr, ExpectationId),
    /// It has this primitive or element type.
    Typed(&'a Expr, TokenStream),
    /// It has the type of a pick's elements.
    Element(&'a Expr, PickId),
    /// It is made of floating-point literals, and takes its type on the device.
    Literal(&'a Expr),
    /// Only the device knows the type that it must have.
    Unknown(&'a Expr),
    Zero(&'a Type),
    Event(&'a Ident),
    Code(Code<'a>),
    Pick {
        id: PickId,
        is_pure: bool,
    },
}

impl<'a> Meaning<'a> {
    /// The user's expression, if it is a number or another value.
    pub fn expr(&self) -> Option<&'a Expr> {
        match *self {
            Self::Integer(expr)
            | Self::Condition(expr)
            | Self::Expected(expr, _)
            | Self::Typed(expr, _)
            | Self::Element(expr, _)
            | Self::Literal(expr)
            | Self::Unknown(expr) => Some(expr),
            Self::Zero(_) | Self::Event(_) | Self::Code(_) | Self::Pick { .. } => None,
        }
    }
}

/// The closure of a host stage or a raw one.
pub struct Code<'a> {
    pub block: &'a Block,
    pub parts: Vec<(&'a Part, BufferId)>,
    /// The values that it gets clones of, and where it uses each.
    pub captures: Vec<(&'a Ident, Span)>,
    pub raw: Option<&'a Raw>,
    pub reads_back: bool,
}

/// A statement of the generated body.
pub enum Item<'a> {
    Begin(SegmentId),
    Run {
        instructions: Range<InstructionId>,
        expressions: Range<ExpressionId>,
    },
    End,
    /// Gives a buffer's name a meaning in Rust expressions.
    Name(&'a Ident, BufferId),
    Resized(&'a Ident, BufferId),
    /// Makes a list of scratch. Its sizes are among the expressions.
    List {
        list: &'a List,
        buffer: BufferId,
        sizes: Vec<ExpressionId>,
        expressions: Range<ExpressionId>,
    },
    Rust(TokenStream),
    /// Makes room for the value of the next read-back.
    Expect,
    ReadBack(&'a TokenStream),
    Call {
        node: NodeId,
        unsafety: Option<Token![unsafe]>,
        arguments: Vec<Passed<'a>>,
        span: Span,
    },
    Block {
        heading: TokenStream,
        is_loop: bool,
        body: Vec<Item<'a>>,
    },
}

/// An argument of a subgraph.
pub enum Passed<'a> {
    Buffer {
        buffer: BufferId,
        writes: bool,
        span: Span,
    },
    /// A variable that may refer into a group, and is read then.
    Bare(BufferId, &'a Expr),
    /// One that may be another name for a buffer, as after `let source = x;`.
    Renamed(BufferId, &'a Expr),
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
    /// A buffer of this, where only rustc knows what the argument holds.
    Elements(Data),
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
