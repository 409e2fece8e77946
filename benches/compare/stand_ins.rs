//! Stand-ins for the optimiser's interface, until the library has it.

use gpu_graph::Context;

/// `graph.explain()`.
pub trait Explain {
    fn explain(&self) -> String {
        String::new()
    }
}

impl<Graph> Explain for Graph {}

/// `Context::builder().cache(None).open()`.
pub fn open_without_cache() -> gpu_graph::Result<Context> {
    Context::open()
}

/// `gpu_graph::__private::finish_builds`.
pub fn finish_builds(_: &Context) {}

/// `ctx.stats().builds`.
pub fn builds(_: &Context) -> u64 {
    0
}
