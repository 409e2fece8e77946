//! Stencil loops in one, two and three dimensions. Each takes an even number of steps, so that the
//! graph's buffers end up where the baseline's are.

use gpu_graph::{Buffer, gpu_graph};

use super::{COLUMNS, LINE, ROWS, cover, launch_grid, launch_line};
use crate::duel::{Duel, Speedup};
use crate::{Bench, Result, Sizes, random};

// Both are within the limits of stability.
const RATE: f32 = 0.4;
const COURANT: f32 = 0.5;

gpu_graph! {
    graph Rod(n: usize, steps: usize, u: &mut Buffer<f32>, next: &mut Buffer<f32>) {
        unsafe kernels "kernels/textbook/rod.cl";
        require u.len() == n && next.len() == n;
        for _ in 0..steps {
            conduct[cover(n, LINE); LINE](u, next, RATE, n);
            swap(u, next);
        }
    }

    graph Poisson(
        n: usize,
        h: f32,
        sweeps: usize,
        u: &mut Buffer<f32>,
        next: &mut Buffer<f32>,
        f: &Buffer<f32>,
    ) {
        unsafe kernels "kernels/textbook/poisson.cl";
        require u.len() == n * n && next.len() == n * n && f.len() == n * n;
        for _ in 0..sweeps {
            relax[cover(n, COLUMNS), cover(n, ROWS); COLUMNS, ROWS](u, next, f, h, n);
            swap(u, next);
        }
    }

    graph Wave(n: usize, steps: usize, u: &mut Buffer<f32>, previous: &mut Buffer<f32>) {
        unsafe kernels "kernels/textbook/wave.cl";
        require u.len() == n * n * n && previous.len() == n * n * n;
        for _ in 0..steps {
            leapfrog[cover(n, COLUMNS), cover(n, ROWS), n; COLUMNS, ROWS, 1](u, previous, COURANT, n);
            swap(u, previous);
        }
    }
}

pub fn rod(bench: &mut Bench) -> Result<Speedup> {
    let (n, steps) =
        bench.choose(Sizes { gpu: (1_000_000, 1000), cpu: (200_000, 200), small: (1000, 10) });
    let (source, start) = (include_str!("../../../kernels/textbook/rod.cl"), random(n));
    let duel = Duel::new(bench, source, [&start, &start])?;
    let [a, b] = &duel.memories;
    let kernels = [(a, b), (b, a)]
        .map(|(u, next)| duel.program.kernel("conduct", &[u, next, &RATE, &(n as i32)]));
    let graph = Rod::new(&bench.ctx)?;
    duel.race(
        bench,
        &format!("rod: {steps} steps of the heat equation on {n} points"),
        || graph.explain(),
        |[u, next]| graph.run(n, steps, u, next),
        |queue| (0..steps).for_each(|step| launch_line(queue, &kernels[step % 2], n)),
    )
}

pub fn poisson(bench: &mut Bench) -> Result<Speedup> {
    let (n, sweeps) = bench.choose(Sizes { gpu: (2048, 200), cpu: (512, 50), small: (40, 10) });
    let (source, start) = (include_str!("../../../kernels/textbook/poisson.cl"), random(n * n));
    let duel = Duel::new(bench, source, [&start, &start, &random(n * n)])?;
    let ([a, b, f], h) = (&duel.memories, 1.0 / (n - 1) as f32);
    let kernels = [(a, b), (b, a)]
        .map(|(u, next)| duel.program.kernel("relax", &[u, next, f, &h, &(n as i32)]));
    let graph = Poisson::new(&bench.ctx)?;
    duel.race(
        bench,
        &format!("poisson: {sweeps} Jacobi sweeps over {n} x {n} points"),
        || graph.explain(),
        |[u, next, f]| graph.run(n, h, sweeps, u, next, f),
        |queue| (0..sweeps).for_each(|sweep| launch_grid(queue, &kernels[sweep % 2], n, n)),
    )
}

pub fn wave(bench: &mut Bench) -> Result<Speedup> {
    let (n, steps) = bench.choose(Sizes { gpu: (256, 50), cpu: (96, 20), small: (12, 4) });
    let (source, start) = (include_str!("../../../kernels/textbook/wave.cl"), random(n * n * n));
    let duel = Duel::new(bench, source, [&start, &start])?;
    let [a, b] = &duel.memories;
    let kernels = [(a, b), (b, a)].map(|(u, previous)| {
        duel.program.kernel("leapfrog", &[u, previous, &COURANT, &(n as i32)])
    });
    let (global, local) = ([cover(n, COLUMNS), cover(n, ROWS), n], [COLUMNS, ROWS, 1]);
    let graph = Wave::new(&bench.ctx)?;
    duel.race(
        bench,
        &format!("wave: {steps} leapfrog steps on {n} x {n} x {n} points"),
        || graph.explain(),
        |[u, previous]| graph.run(n, steps, u, previous),
        |queue| (0..steps).for_each(|step| queue.launch(&kernels[step % 2], &global, &local)),
    )
}
