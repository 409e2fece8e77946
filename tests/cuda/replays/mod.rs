//! Programs that repeat until graphs, patches, tuning and early launches have set in, against the
//! kernels as written, through OpenCL. Each stage adds to what is there, so that no fault fades.

mod changes;
mod code;
mod programs;

use gpu_graph::{Api, Buffer, Context};

use crate::Result;
use programs::Chain;

/// Too many for a resident group, and few enough to be launched early.
const N: usize = 48 * 256;
const RUNS: u32 = 90;

fn open(optimize: bool) -> Result<Context> {
    Ok(Context::builder().api(Api::Cuda).optimize(optimize).open()?)
}

fn reference(like: &Context, optimize: bool) -> Result<Context> {
    Ok(Context::builder().api(Api::OpenCl).device(like.info().id).optimize(optimize).open()?)
}

#[track_caller]
fn assert_same(ours: &[u32], theirs: &[u32], what: &str) {
    let wrong: Vec<_> = (0..ours.len()).filter(|&at| ours[at] != theirs[at]).collect();
    assert!(
        wrong.is_empty(),
        "{what}: {} of {} differ, from {}",
        wrong.len(),
        ours.len(),
        wrong[0]
    );
}

/// `work` gets four buffers, and must leave the same in them through CUDA, tuned or not.
fn agrees(work: impl Fn(&Context, &mut [Buffer<u32>; 4]) -> Result) -> Result {
    let outcome = |ctx: &Context| -> Result<Vec<u32>> {
        let mut buffers = [1, 2, 3, 4].map(|seed| numbers(ctx, N, seed));
        work(ctx, &mut buffers)?;
        Ok(buffers.iter().map(Buffer::to_vec).collect::<gpu_graph::Result<Vec<_>>>()?.concat())
    };
    let contexts = [open(true)?, open(false)?];
    let expected = outcome(&reference(&contexts[0], false)?)?;
    for (ctx, what) in contexts.iter().zip(["tuned", "as written"]) {
        assert_same(&outcome(ctx)?, &expected, what);
        assert!(ctx.stats().cuda_graph_launches > 0, "{what}: nothing became a graph");
    }
    Ok(())
}

fn numbers(ctx: &Context, len: usize, seed: u64) -> Buffer<u32> {
    let mut random = fastrand::Rng::with_seed(seed);
    ctx.upload(&Vec::from_iter((0..len).map(|_| random.u32(..)))).unwrap()
}

/// Counts up, but dwells on some numbers, so that launches both differ from the last and repeat it.
fn steps() -> impl Iterator<Item = u32> {
    (0..RUNS).flat_map(|step| std::iter::repeat_n(step, if step % 30 == 29 { 20 } else { 1 }))
}

fn chain(ctx: &Context, source: &str, options: &str) -> Result<Chain> {
    // SAFETY: each source here stays within the first `n` elements.
    Ok(unsafe { Chain::new(ctx, source, options) }?)
}
