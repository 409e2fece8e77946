//! Turns stages that keep to their own elements into one kernel.
//!
//! A work-item of a fused kernel runs the same work-item of each stage in turn. That is what the
//! stages compute one after the other, provided that in every buffer which two of them share, and
//! one writes, no byte is touched by two work-items.
//!
//! | When | What | Where |
//! |---|---|---|
//! | In rustc | The reader gives each pointer's accesses as polynomials | [`Body`] |
//! | In `new` | Stages are grouped where those look promising | [`group`] |
//! | | Each group becomes a kernel that calls copies of its stages | [`Group::kernel`] |
//! | At each launch | The actual numbers prove the rule, or the stages run apart | [`Ownership`] |

mod body;
mod calls;
mod grouping;
mod outlook;
mod ownership;
mod sealing;
mod sharing;
mod source;
mod sum;

pub use body::{
    AccessType, Body, Declaration, Footprint, Formal, GroupUse, Guard, List, MemoryAccess,
    ParameterUse, StaticBody, Support, Text,
};
pub use grouping::{Grouping, Refusal, group};
pub(crate) use ownership::{MOST_COUNTERS, gcd};
pub use ownership::{Numbers, Ownership};
pub use source::{FusedEntry, FusedKernel, ITEMS_PER_WIDE_ITEM, extensions_of, misreading_check};
pub use sum::{Atom, Query, Sum, Term, WorkItemFunction};

/// In a body, this and a parameter's position wrap each access that a register could serve.
pub(crate) const ELEMENT_MACRO: &str = "GPU_GRAPH_ELEMENT_";

/// In a body, this and a parameter's position wrap the target of a store again, after the store.
pub(crate) const SEAL_MACRO: &str = "GPU_GRAPH_SEAL_";

/// A fused kernel needs these to mean what they do in OpenCL C.
pub(crate) const WORK_ITEM_WORDS: [&str; 3] = ["size_t", "get_global_id", "get_global_size"];

/// A program defines this macro if its driver does not preprocess it as the reader did. The bodies,
/// and what was proved about them, are then void, so a fused kernel refuses to build.
pub const MISREAD: &str = "GPU_GRAPH_MISREAD";

/// A step of a plan, as fusion sees it.
#[derive(Clone, Debug)]
pub struct FusionStep<'a> {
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
    /// Sets a buffer that nothing has used yet.
    Fill,
    /// Anything else.
    Other,
}

/// A kernel stage.
#[derive(Clone, Debug)]
pub struct Launch<'a> {
    /// Whether all its buffers are `restrict` when it runs apart.
    pub is_restricted: bool,
    /// Identifies its program.
    pub program: usize,
    /// What the program is built with: its options, and its constants as directives.
    pub settings: [&'a str; 2],
    /// Its kernel, or why that cannot be fused.
    pub body: Result<&'a Body, &'static str>,
    /// Its sizes.
    pub size: SizeKey,
    /// In order.
    pub arguments: Vec<Operand<'a>>,
}

/// A launch's sizes, as keys that are equal for sizes that are likely to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SizeKey {
    /// From one to three.
    pub dimensions: usize,
    /// The global size.
    pub global: usize,
    /// `None` if the driver chooses the local size.
    pub local: Option<usize>,
}

/// An argument of one of a group's members.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    /// The member's place in the plan.
    pub step: usize,
    /// The argument's position.
    pub argument: usize,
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

impl<'a> FusionStep<'a> {
    fn launch(&self) -> Option<&Launch<'a>> {
        match &self.work {
            Work::Kernel(launch) => Some(launch),
            _ => None,
        }
    }

    fn body(&self) -> Option<&'a Body> {
        self.launch()?.body.ok()
    }

    fn arguments(&self) -> &[Operand<'a>] {
        self.launch().map_or(&[], |launch| &launch.arguments)
    }

    /// Each argument with its parameter; none unless the step can be fused.
    fn bindings(&self) -> impl Iterator<Item = (Operand<'a>, &'a Formal)> {
        let formals = self.body().into_iter().flat_map(|body| body.formals.iter());
        self.arguments().iter().copied().zip(formals)
    }

    fn group_use(&self) -> GroupUse {
        self.body().map_or(GroupUse::None, |body| body.group_use)
    }

    fn has_loops(&self) -> bool {
        self.body().is_some_and(|body| body.has_loops)
    }
}
