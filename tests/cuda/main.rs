//! What only CUDA has, and kernels whose PTX is rewritten, against OpenCL on the same GPU.
//!
//! They need an NVIDIA GPU: `cargo test --features cuda --test cuda -- --ignored`.

mod barriers;
mod freeing;
mod graphs;
mod kernels;
mod missing;
mod replays;
#[allow(dead_code, reason = "these tests need only some of it")]
#[path = "../device/support.rs"]
mod support;

use gpu_graph::{Api, Context};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn cuda() -> Result<Context> {
    Ok(Context::builder().api(Api::Cuda).open()?)
}

/// What `work` gives, which must be the same through both APIs.
fn through_both<T: PartialEq>(work: impl Fn(&Context) -> Result<T>) -> Result<T> {
    let cuda = cuda()?;
    let opencl = Context::builder().api(Api::OpenCl).device(cuda.info().id).open()?;
    let (ours, theirs) = (work(&cuda)?, work(&opencl)?);
    assert!(ours == theirs, "CUDA and OpenCL disagree");
    Ok(ours)
}
