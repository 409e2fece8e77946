//! An image pyramid, on images and samplers.

use gpu_graph::types::{Addressing, Filter, Sampler, Unorm8};
use gpu_graph::{Context, Result, gpu_graph};

type Rgba = [Unorm8; 4];

const SMOOTH: Sampler = Sampler::pixels(Filter::Linear, Addressing::ClampToEdge);

gpu_graph! {
    /// A picture at a half, a quarter and an eighth of its size.
    pub graph Pyramid(w: usize, h: usize, picture: &image2d[Rgba; w, h]) -> (
        half: image2d[Rgba; w.div_ceil(2), h.div_ceil(2)],
        quarter: image2d[Rgba; w.div_ceil(4), h.div_ceil(4)],
        eighth: image2d[Rgba; w.div_ceil(8), h.div_ceil(8)],
    ) {
        unsafe kernels "kernels/pyramid.cl";

        halve[half.width(), half.height()](picture, half, SMOOTH);
        halve[quarter.width(), quarter.height()](half, quarter, SMOOTH);
        halve[eighth.width(), eighth.height()](quarter, eighth, SMOOTH);
    }
}

fn reference(w: usize, h: usize, large: &[Rgba]) -> Vec<[f32; 4]> {
    let at = |x: usize, y: usize, c: usize| f32::from(large[y.min(h - 1) * w + x.min(w - 1)][c].0);
    let corners = (0..h).step_by(2).flat_map(|y| (0..w).step_by(2).map(move |x| (x, y)));
    let mean =
        |x, y, c| (at(x, y, c) + at(x + 1, y, c) + at(x, y + 1, c) + at(x + 1, y + 1, c)) / 4.0;
    corners.map(|(x, y)| [0, 1, 2, 3].map(|channel| mean(x, y, channel))).collect()
}

/// Checks each level of a random picture against the one before it.
pub fn verify(ctx: &Context, mut w: usize, mut h: usize) -> Result<()> {
    let picture: Vec<Rgba> =
        (0..w * h).map(|_| fastrand::u32(..).to_le_bytes().map(Unorm8)).collect();
    let out = Pyramid::new(ctx)?.run(w, h, &picture)?;
    for pair in [&picture[..], &out.half, &out.quarter, &out.eighth].windows(2) {
        let (got, want) = (pair[1].as_flattened(), reference(w, h, pair[0]).into_flattened());
        assert_eq!(got.len(), want.len());
        assert!(got.iter().zip(want).all(|(got, want)| (f32::from(got.0) - want).abs() <= 1.0));
        (w, h) = (w.div_ceil(2), h.div_ceil(2));
    }
    Ok(())
}

fn main() -> Result<()> {
    let ctx = Context::open()?;
    verify(&ctx, 101, 67)?;
    println!("three levels of 101 x 67 pixels on {} agree with plain Rust", ctx.info());
    Ok(())
}
