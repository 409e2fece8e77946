//! What large applications need of the language: views, lists, structs, choices and sizes that
//! change. With no device, every test fails.

mod aliases;
mod groups;
mod ids;
mod optional;
mod random;
mod sizes;
mod slabs;
#[allow(dead_code, reason = "the other tests of devices use the rest")]
#[path = "../device/support.rs"]
mod support;
mod views;

use gpu_graph::__private::try_everything;
use gpu_graph::Context;

use support::Result;

/// One that runs kernels as they are written, and one that tries every variant of them.
fn both_contexts() -> Result<[Context; 2]> {
    let [plain, eager] = [false, true].map(|on| Context::builder().optimize(on).cache(None).open());
    Ok([plain?, eager.inspect(try_everything)?])
}

fn counting(len: usize) -> Vec<u32> {
    (0..len as u32).collect()
}
