//! Boosts a picture's detail through a Laplacian pyramid, of a depth that is chosen at run time.
//!
//! `cargo run --release --example laplacian -- [DEPTH]`

use clap::Parser;
use gpu_graph::{Context, Result, gpu_graph};

gpu_graph! {
    /// Splits a picture into `depth` bands of detail, and adds them up again, times `gain`.
    pub graph Enhance(x: &[f32; w * h], w: usize, h: usize, depth: u32, gain: f32, tile: usize) -> (y: [f32; w * h]) {
        unsafe kernels "kernels/laplacian.cl";
        require w * h <= i32::MAX && depth < 32;

        let size = |l: u32| (w.div_ceil(1 << l), h.div_ceil(1 << l));
        let tiled = |n: usize| n.next_multiple_of(tile);
        let levels: [[f32; size(l).0 * size(l).1] for l in 0..=depth];

        copy(x, levels[0]);
        for l in 0..depth {
            let ((w, h), (half_w, half_h)) = (size(l), size(l + 1));
            reduce[tiled(half_w), tiled(half_h); tile, tile](levels[l], w, h, levels[l + 1]);
            expand[tiled(w), tiled(h); tile, tile](levels[l + 1], -1.0, levels[l], 1.0, w, h);
        }
        for l in (0..depth).rev() {
            let (w, h) = size(l);
            expand[tiled(w), tiled(h); tile, tile](levels[l + 1], 1.0, levels[l], gain, w, h);
        }
        copy(levels[0], y);
    }
}

/// The side of the largest square group, up to 16, that both kernels can have on this device.
fn tile(graph: &Enhance) -> Result<usize> {
    let items = graph.kernel("reduce")?.max_group_size();
    Ok(items.min(graph.kernel("expand")?.max_group_size()).isqrt().min(16))
}

fn reference(fine: &[f32], w: usize, h: usize, depth: u32, gain: f32) -> Vec<f32> {
    if depth == 0 {
        return fine.to_vec();
    }
    let (half_w, half_h) = (w.div_ceil(2), h.div_ceil(2));
    let taps = || (0..5).zip([1.0, 4.0, 6.0, 4.0, 1.0]);
    let at = |x: usize, y: usize| fine[y.clamp(2, h + 1) * w + x.clamp(2, w + 1) - 2 * w - 2];
    let blur = |x, y| {
        let row = |dy| taps().map(|(dx, tap)| tap * at(2 * x + dx, 2 * y + dy)).sum::<f32>();
        taps().map(|(dy, tap)| tap * row(dy)).sum::<f32>() / 256.0
    };
    let coarse: Vec<_> = (0..half_w * half_h).map(|i| blur(i % half_w, i / half_w)).collect();
    let enlarge = |picture: &[f32], i: usize| {
        let around = |n: usize, len: usize| [n / 2, n.div_ceil(2).min(len - 1)];
        let row = |y: usize| around(i % w, half_w).map(|x| picture[y * half_w + x]);
        around(i / w, half_h).map(row).as_flattened().iter().sum::<f32>() / 4.0
    };
    let enhanced = reference(&coarse, half_w, half_h, depth - 1, gain);
    (0..w * h).map(|i| gain * (fine[i] - enlarge(&coarse, i)) + enlarge(&enhanced, i)).collect()
}

/// Checks a random picture against plain Rust.
pub fn verify(ctx: &Context, w: usize, h: usize, depth: u32) -> Result<()> {
    let (graph, x) = (Enhance::new(ctx)?, Vec::from_iter((0..w * h).map(|_| fastrand::f32())));
    let y = graph.run(&x, w, h, depth, 1.5, tile(&graph)?)?.y;
    let wanted = reference(&x, w, h, depth, 1.5);
    assert_eq!(y.len(), wanted.len());
    assert!(y.iter().zip(wanted).all(|(got, want)| (got - want).abs() < 1e-4));
    Ok(())
}

#[derive(Parser)]
struct Options {
    /// How often the picture is halved
    #[arg(default_value_t = 5)]
    depth: u32,
}

fn main() -> Result<()> {
    let (Options { depth }, ctx) = (Options::parse(), Context::open()?);
    verify(&ctx, 101, 67, depth)?;
    println!("{depth} levels of 101 x 67 pixels on {} agree with plain Rust", ctx.info());
    Ok(())
}
