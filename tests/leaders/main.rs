//! Ordinary kernels of many groups, each followed by small stages, against `optimize(false)`.
//!
//! Most of them only lead a resident group through NVIDIA's OpenCL. `--nocapture` shows which do.

mod arguments;
mod floats;
mod groups;
mod launches;
mod nvidia;

use std::ops::Deref;

use gpu_graph::__private::{finish_builds, try_everything};
use gpu_graph::{Buffer, Context, DeclaredGraph};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const PASSES: u32 = 50;
const ROUNDS: usize = 7;

#[derive(Clone, Copy, PartialEq)]
enum Results {
    Integers,
    /// The same bits in every run, and close to those of the plain context.
    Floats,
}

/// Runs a graph until it has settled, both as a user would and with every way tried.
fn compare<P, G: Deref<Target = DeclaredGraph<P>>>(
    results: Results,
    new: impl Fn(&Context) -> gpu_graph::Result<G>,
    run: impl Fn(&Context, &G) -> Result<Vec<u32>>,
) -> Result {
    let plain = Context::builder().optimize(false).open()?;
    let want = run(&plain, &new(&plain)?)?;
    for tries_everything in [false, true] {
        let ctx = Context::builder().optimize(true).cache(None).open()?;
        if tries_everything {
            try_everything(&ctx);
        }
        let (graph, mut first, mut has_led) = (new(&ctx)?, None, false);
        for round in 0..ROUNDS {
            let (got, text) = (run(&ctx, &graph)?, graph.explain());
            let first = first.get_or_insert_with(|| got.clone());
            let is_close = |(&got, &want): (&u32, &u32)| {
                let [got, want] = [got, want].map(f32::from_bits);
                (got - want).abs() <= 1e-3 * want.abs().max(1.0)
            };
            let is_right = match results {
                Results::Integers => got == want,
                Results::Floats => got == *first && got.iter().zip(&want).all(is_close),
            };
            assert!(is_right, "in round {round}, trying everything: {tries_everything}\n{text}");
            has_led |= text.contains("leads");
            finish_builds(&ctx);
        }
        println!("{} resident stages; a stage has led: {has_led}", ctx.stats().resident_stages);
    }
    Ok(())
}

fn noise(len: usize) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| random.u32(..)).collect()
}

/// Runs a graph on a large and a small buffer of noise, and gives both back.
fn on_noise<T>(
    ctx: &Context,
    lens: [usize; 2],
    run: impl FnOnce(&mut Buffer<u32>, &mut Buffer<u32>) -> gpu_graph::Result<T>,
) -> Result<Vec<u32>> {
    let (mut x, mut s) = (ctx.upload(&noise(lens[0]))?, ctx.upload(&noise(lens[1]))?);
    run(&mut x, &mut s)?;
    Ok([x.to_vec()?, s.to_vec()?].concat())
}

fn on_floats<T>(
    ctx: &Context,
    lens: [usize; 2],
    run: impl FnOnce(&mut Buffer<f32>, &mut Buffer<f32>) -> gpu_graph::Result<T>,
) -> Result<Vec<u32>> {
    let floats = |len| Vec::from_iter(noise(len).iter().map(|&it| 0.5 + it as f32 / 4.3e9));
    let (mut x, mut s) = (ctx.upload(&floats(lens[0]))?, ctx.upload(&floats(lens[1]))?);
    run(&mut x, &mut s)?;
    Ok([x.to_vec()?, s.to_vec()?].concat().into_iter().map(f32::to_bits).collect())
}
