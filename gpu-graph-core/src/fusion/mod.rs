//! Turns element-wise stages into one kernel.
//!
//! Work-item *i* of a fused kernel runs work-item *i* of each stage in turn. That is what the
//! stages compute one after the other, provided that every buffer which two of them share, and one
//! writes, is touched only at element *i*. [`group`] finds such stages; [`Group::kernel`] writes the
//! kernel, which calls a copy of each stage's body.

mod grouping;
mod source;

pub use grouping::{Grouping, Refusal, group};
pub use source::{FusedKernel, ITEMS_PER_WIDE_ITEM, Origin};

/// In a body, `INDEX_MACRO` followed by a parameter's position wraps each of its subscripts.
pub(crate) const INDEX_MACRO: &str = "GPU_GRAPH_INDEX_";

/// What stands for `get_global_id(0)` in a body.
pub(crate) const OWN_ID: &str = "gpu_graph_id";

/// A fused kernel needs these to mean what they do in OpenCL C.
pub(crate) const WORK_ITEM_WORDS: [&str; 3] = ["size_t", "get_global_id", "get_global_size"];

/// A program defines this macro if its driver does not preprocess it as the reader did. The bodies,
/// and what was proved about them, are then void, so a fused kernel refuses to build.
pub const MISREAD: &str = "GPU_GRAPH_MISREAD";

/// A kernel that can be called from a fused one. The reader owns its strings, and the macro's
/// tables borrow theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Body<Text = String, Formals = Vec<Formal>> {
    /// Its statements, preprocessed.
    pub text: Text,
    /// Its parameters.
    pub formals: Formals,
    /// Without loops, a work-item is too short to be worth overlapping with others.
    pub has_loops: bool,
    /// Whether it asks where it runs, other than for its own id.
    pub asks_place: bool,
}

/// A [`Body`] in the macro's tables.
pub type StaticBody = Body<&'static str, &'static [Formal<&'static str>]>;

/// A parameter's declaration, split at its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Formal<Text = String> {
    /// Its type.
    pub before: Text,
    /// Its name.
    pub name: Text,
    /// The rest of its declarator.
    pub after: Text,
    /// How the kernel uses it.
    pub role: Role<Text>,
}

/// How a kernel uses a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role<Text = String> {
    /// A `__global` pointer to this built-in type, used only at the work-item's own global id.
    OwnNumber(Text),
    /// The same for a struct or an enum.
    Own(Text),
    /// Any other `__global` pointer.
    Global,
    /// Anything else, with its size as an argument.
    Other(usize),
}

/// A step of a plan, as fusion sees it.
#[derive(Clone, Debug)]
pub struct Step<'a> {
    /// Its name in explanations.
    pub label: &'a str,
    /// Its place in the program's text.
    pub node: usize,
    /// The steps that it directly depends on, by their places in the plan.
    pub predecessors: Vec<usize>,
    /// Every buffer that it uses.
    pub buffers: Vec<usize>,
    /// What it does.
    pub work: Work<'a>,
}

/// What a step does.
#[derive(Clone, Debug)]
pub enum Work<'a> {
    /// Launches a kernel.
    Kernel(Launch<'a>),
    /// Brings data that depends on nothing.
    Upload,
    /// Anything else.
    Other,
}

/// A kernel stage.
#[derive(Clone, Debug)]
pub struct Launch<'a> {
    /// Identifies its program.
    pub program: usize,
    /// Its kernel, or why that cannot be fused.
    pub body: Result<&'a StaticBody, &'a str>,
    /// Equal for equal sizes; `None` unless there is just one dimension.
    pub range: Option<String>,
    /// In order.
    pub arguments: Vec<Operand<'a>>,
}

/// An argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand<'a> {
    /// A buffer or an image.
    Buffer {
        /// Identifies it.
        id: usize,
        /// Names it in explanations.
        name: &'a str,
        /// Whether the kernel may write it.
        writes: bool,
    },
    /// A value, with a key that is equal for values that should be.
    Value(u64),
}

/// Steps that can run as one kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// Their places in the plan, in order.
    pub members: Vec<usize>,
    /// Scratch that only they use, and that needs no memory.
    pub in_registers: Vec<usize>,
}

impl<'a> Step<'a> {
    fn launch(&self) -> Option<&Launch<'a>> {
        match &self.work {
            Work::Kernel(launch) => Some(launch),
            _ => None,
        }
    }

    /// Each argument with its parameter; none unless the step can be fused.
    fn bindings(&self) -> impl Iterator<Item = (Operand<'a>, &'a Formal<&'static str>)> {
        let launch = self.launch().and_then(|launch| Some((&launch.arguments, launch.body.ok()?)));
        launch.into_iter().flat_map(|(arguments, body)| arguments.iter().copied().zip(body.formals))
    }
}
