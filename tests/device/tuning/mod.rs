//! What the library does to kernels that nobody edits. `tests/variants` compares every variant with
//! the plain kernel; these tests are about which runs when, and what that costs.

mod cache;
mod guards;
mod leaders;
mod near_misses;
mod resident;
mod settling;

use gpu_graph::__private::finish_builds;
use gpu_graph::Context;

use crate::support::Result;

/// One that optimises whatever the environment says, and that no earlier run has taught anything.
fn optimizing() -> Result<Context> {
    Ok(Context::builder().optimize(true).cache(None).open()?)
}

/// Runs something until `is_done`, and returns how often that took.
#[track_caller]
fn repeat_until(
    ctx: &Context,
    mut run: impl FnMut() -> Result,
    is_done: impl Fn() -> bool,
) -> Result<usize> {
    for runs in 1..=2000 {
        run()?;
        finish_builds(ctx);
        if is_done() {
            return Ok(runs);
        }
    }
    panic!("it never happened")
}
