//! Products of a matrix and a vector, both ways round.

use gpu_graph::{Buffer, gpu_graph};

use super::{LINE, cover, launch_line};
use crate::duel::{Duel, Speedup};
use crate::{Bench, Result, Sizes, random};

const SIDE: Sizes<usize> = Sizes { gpu: 4096, cpu: 2048, small: 300 };

gpu_graph! {
    graph Ax(n: usize, a: &Buffer<f32>, x: &Buffer<f32>, y: &mut Buffer<f32>) {
        unsafe kernels "kernels/textbook/ax.cl";
        require a.len() == n * n && x.len() == n && y.len() == n;
        apply[cover(n, LINE); LINE](a, x, y, n);
    }

    graph Aty(n: usize, a: &Buffer<f32>, y: &Buffer<f32>, x: &mut Buffer<f32>) {
        unsafe kernels "kernels/textbook/aty.cl";
        require a.len() == n * n && x.len() == n && y.len() == n;
        apply_transpose[cover(n, LINE); LINE](a, y, x, n);
    }

    graph Atax(a: &Buffer<f32>, x: &Buffer<f32>, ax: &mut Buffer<f32>, y: &mut Buffer<f32>) {
        unsafe kernels "kernels/textbook/atax.cl";
        let (m, n) = (ax.len(), x.len());
        require a.len() == m * n && y.len() == n;
        forward[cover(m, LINE); LINE](a, x, ax, m, n);
        back[cover(n, LINE); LINE](a, ax, y, m, n);
    }
}

pub fn ax(bench: &mut Bench) -> Result<Speedup> {
    let (n, source) = (bench.choose(SIDE), include_str!("../../../kernels/textbook/ax.cl"));
    let duel = Duel::new(bench, source, [&random(n * n), &random(n), &random(n)])?;
    let [a, x, y] = &duel.memories;
    let kernel = duel.program.kernel("apply", &[a, x, y, &(n as i32)]);
    let graph = Ax::new(&bench.ctx)?;
    duel.race(
        bench,
        &format!("ax: A x, {n} x {n}"),
        || graph.explain(),
        |[a, x, y]| graph.run(n, a, x, y),
        |queue| launch_line(queue, &kernel, n),
    )
}

pub fn aty(bench: &mut Bench) -> Result<Speedup> {
    let (n, source) = (bench.choose(SIDE), include_str!("../../../kernels/textbook/aty.cl"));
    let duel = Duel::new(bench, source, [&random(n * n), &random(n), &random(n)])?;
    let [a, y, x] = &duel.memories;
    let kernel = duel.program.kernel("apply_transpose", &[a, y, x, &(n as i32)]);
    let graph = Aty::new(&bench.ctx)?;
    duel.race(
        bench,
        &format!("aty: A^T y, {n} x {n}"),
        || graph.explain(),
        |[a, y, x]| graph.run(n, a, y, x),
        |queue| launch_line(queue, &kernel, n),
    )
}

pub fn atax(bench: &mut Bench) -> Result<Speedup> {
    let (m, n) = bench.choose(Sizes { gpu: (4000, 3000), cpu: (2000, 1500), small: (300, 200) });
    let source = include_str!("../../../kernels/textbook/atax.cl");
    let duel = Duel::new(bench, source, [&random(m * n), &random(n), &random(m), &random(n)])?;
    let [a, x, ax, y] = &duel.memories;
    let forward = duel.program.kernel("forward", &[a, x, ax, &(m as i32), &(n as i32)]);
    let back = duel.program.kernel("back", &[a, ax, y, &(m as i32), &(n as i32)]);
    let graph = Atax::new(&bench.ctx)?;
    duel.race(
        bench,
        &format!("atax: A^T A x, {m} x {n}"),
        || graph.explain(),
        |[a, x, ax, y]| graph.run(a, x, ax, y),
        |queue| {
            launch_line(queue, &forward, m);
            launch_line(queue, &back, n);
        },
    )
}
