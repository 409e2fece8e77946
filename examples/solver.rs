//! Conjugate gradients: scalars that are read back feed the next kernel and decide when to stop.

use gpu_graph::{Context, Result, gpu_graph};

gpu_graph! {
    /// Solves `A x = b`, where `A` has the given diagonal and -1 on either side of it.
    pub graph Solve(diagonal: &[f32; b.len()], b: &[f32], tolerance: f32, limit: u32)
        -> (x: [f32; b.len()], iterations: u32)
    {
        unsafe kernels "kernels/solver.cl";
        const GROUP: usize = 128;
        const GROUPS: usize = 32;

        let n = b.len();
        let r: [f32; n];
        let p: [f32; n];
        let q: [f32; n];
        let shares: [f32; GROUPS];

        fill(x, 0);
        copy(b, r);
        copy(b, p);
        products[GROUPS * GROUP](r, r, n, shares);
        let mut rr: f32 = host(&shares) { shares.iter().sum() };
        let goal = rr * tolerance * tolerance;

        let mut iterations = 0;
        while rr > goal && iterations < limit {
            apply[n](diagonal, p, q);
            products[GROUPS * GROUP](p, q, n, shares);
            let alpha = host(&shares) { rr / shares.iter().sum::<f32>() };
            combine[n](alpha, p, 1.0, x);
            combine[n](-alpha, q, 1.0, r);
            products[GROUPS * GROUP](r, r, n, shares);
            let next: f32 = host(&shares) { shares.iter().sum() };
            combine[n](1.0, r, next / rr, p);
            rr = next;
            iterations += 1;
        }
    }
}

/// Gaussian elimination, which a tridiagonal matrix makes short.
fn reference(diagonal: &[f32], b: &[f32]) -> Vec<f64> {
    let (mut pivots, mut x) = (Vec::<f64>::new(), Vec::<f64>::new());
    for (&entry, &b) in diagonal.iter().zip(b) {
        let factor = pivots.last().map_or(0.0, |pivot| 1.0 / pivot);
        x.push(f64::from(b) + factor * x.last().unwrap_or(&0.0));
        pivots.push(f64::from(entry) - factor);
    }
    for i in (0..x.len()).rev() {
        x[i] = (x[i] + x.get(i + 1).unwrap_or(&0.0)) / pivots[i];
    }
    x
}

/// Solves a random system, and returns the number of iterations.
pub fn verify(ctx: &Context, n: usize) -> Result<u32> {
    let diagonal: Vec<_> = (0..n).map(|_| 2.5 + fastrand::f32()).collect();
    let b: Vec<_> = (0..n).map(|_| fastrand::f32() - 0.5).collect();
    let out = Solve::new(ctx)?.run(&diagonal, &b, 1e-6, 200)?;
    let want = reference(&diagonal, &b);
    assert_eq!(out.x.len(), n);
    assert!(out.x.iter().zip(want).all(|(&got, want)| (f64::from(got) - want).abs() < 1e-4));
    Ok(out.iterations)
}

fn main() -> Result<()> {
    let ctx = Context::open()?;
    println!("1,009 unknowns on {}: {} iterations", ctx.info(), verify(&ctx, 1009)?);
    Ok(())
}
