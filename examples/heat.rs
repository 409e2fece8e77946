//! Heat diffusion: a time loop with `swap`, `__local` tiles and a step argument.

use gpu_graph::{Buffer, Context, Result, gpu_graph};

gpu_graph! {
    /// Advances a field of temperatures, which stays on the device.
    pub graph Heat(w: u32, h: u32, steps: u32, field: &mut Buffer<f32>) {
        unsafe kernels "kernels/heat.cl";
        const TILE: u32 = 16;
        require field.len() == w * h && w * h <= i32::MAX;

        let next: [f32; w * h];
        for step in 0..steps {
            diffuse[w.next_multiple_of(TILE), h.next_multiple_of(TILE); TILE, TILE](
                field, next, w, h, step, local[f32; (TILE + 2).pow(2)],
            );
            swap(field, next);
        }
    }
}

fn reference(w: usize, h: usize, steps: u32, mut field: Vec<f32>) -> Vec<f32> {
    for step in 0..steps {
        let at = |x: usize, y: usize| field[y.min(h - 1) * w + x.min(w - 1)];
        let cells = (0..h).flat_map(|y| (0..w).map(move |x| (x, y)));
        let next = cells.map(|(x, y)| {
            let around = at(x.max(1) - 1, y) + at(x + 1, y) + at(x, y.max(1) - 1) + at(x, y + 1);
            let is_heated = (x, y) == (w / 2, h / 2) && step % 8 < 3;
            0.5 * at(x, y) + 0.125 * around + f32::from(u8::from(is_heated))
        });
        field = next.collect();
    }
    field
}

/// Returns the largest difference from plain Rust.
pub fn verify(ctx: &Context, w: u32, h: u32, steps: u32) -> Result<f32> {
    let start: Vec<f32> = (0..w * h).map(|_| fastrand::f32()).collect();
    let mut field = ctx.upload(&start)?;
    Heat::new(ctx)?.run(w, h, steps, &mut field)?;
    let (got, want) = (field.to_vec()?, reference(w as usize, h as usize, steps, start));
    let errors: Vec<_> = got.iter().zip(&want).map(|(got, want)| (got - want).abs()).collect();
    assert!(errors.iter().all(|&error| error < 1e-3));
    Ok(errors.into_iter().fold(0.0, f32::max))
}

fn main() -> Result<()> {
    let ctx = Context::open()?;
    let error = verify(&ctx, 61, 47, 101)?;
    println!("101 steps on {}: within {error:e} of plain Rust", ctx.info());
    Ok(())
}
