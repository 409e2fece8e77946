//! Products of matrices.

use gpu_graph::{Buffer, gpu_graph};

use super::{COLUMNS, ROWS, cover, launch_grid};
use crate::duel::{Duel, Speedup};
use crate::{Bench, Result, Sizes, random};

const ALPHA: f32 = 1.5;
const BETA: f32 = 0.75;

gpu_graph! {
    pub graph Product(n: usize, a: &Buffer<f32>, b: &Buffer<f32>, c: &mut Buffer<f32>) {
        unsafe kernels "kernels/textbook/product.cl";
        require a.len() == n * n && b.len() == n * n && c.len() == n * n;
        multiply_add[cover(n, COLUMNS), cover(n, ROWS); COLUMNS, ROWS](a, b, c, ALPHA, BETA, n);
    }

    graph TwoProducts(
        n: usize,
        a: &Buffer<f32>,
        b: &Buffer<f32>,
        c: &Buffer<f32>,
        ab: &mut Buffer<f32>,
        abc: &mut Buffer<f32>,
    ) {
        unsafe kernels "kernels/textbook/two_products.cl";
        require [a.len(), b.len(), c.len(), ab.len(), abc.len()] == [n * n; 5];
        multiply[cover(n, COLUMNS), cover(n, ROWS); COLUMNS, ROWS](a, b, ab, n, n, n);
        multiply[cover(n, COLUMNS), cover(n, ROWS); COLUMNS, ROWS](ab, c, abc, n, n, n);
    }

    graph RankK(n: usize, rank: usize, a: &Buffer<f32>, c: &mut Buffer<f32>) {
        unsafe kernels "kernels/textbook/rank_k.cl";
        require a.len() == n * rank && c.len() == n * n;
        rank_update[cover(n, COLUMNS), cover(n, ROWS); COLUMNS, ROWS](a, c, ALPHA, n, rank);
    }
}

pub fn product(bench: &mut Bench) -> Result<Speedup> {
    let n = bench.choose(Sizes { gpu: 2048, cpu: 256, small: 40 });
    let source = include_str!("../../../kernels/textbook/product.cl");
    let duel = Duel::new(bench, source, [&random(n * n), &random(n * n), &random(n * n)])?;
    let [a, b, c] = &duel.memories;
    let kernel = duel.program.kernel("multiply_add", &[a, b, c, &ALPHA, &BETA, &(n as i32)]);
    let graph = Product::new(&bench.ctx)?;
    duel.race(
        bench,
        &format!("product: C = alpha A B + beta C, {n} x {n}"),
        || graph.explain(),
        |[a, b, c]| graph.run(n, a, b, c),
        |queue| launch_grid(queue, &kernel, n, n),
    )
}

pub fn two_products(bench: &mut Bench) -> Result<Speedup> {
    let n = bench.choose(Sizes { gpu: 1500, cpu: 250, small: 40 });
    let source = include_str!("../../../kernels/textbook/two_products.cl");
    let data = [(); 5].map(|()| random(n * n));
    let duel = Duel::new(bench, source, data.each_ref().map(Vec::as_slice))?;
    let ([a, b, c, ab, abc], side) = (&duel.memories, &(n as i32));
    let kernels = [[a, b, ab], [ab, c, abc]].map(|[left, right, to]| {
        duel.program.kernel("multiply", &[left, right, to, side, side, side])
    });
    let graph = TwoProducts::new(&bench.ctx)?;
    duel.race(
        bench,
        &format!("two-products: (A B) C, {n} x {n}"),
        || graph.explain(),
        |[a, b, c, ab, abc]| graph.run(n, a, b, c, ab, abc),
        |queue| kernels.iter().for_each(|kernel| launch_grid(queue, kernel, n, n)),
    )
}

pub fn rank_k(bench: &mut Bench) -> Result<Speedup> {
    let (n, rank) = bench.choose(Sizes { gpu: (2048, 1024), cpu: (384, 128), small: (40, 24) });
    let source = include_str!("../../../kernels/textbook/rank_k.cl");
    let duel = Duel::new(bench, source, [&random(n * rank), &random(n * n)])?;
    let [a, c] = &duel.memories;
    let kernel = duel.program.kernel("rank_update", &[a, c, &ALPHA, &(n as i32), &(rank as i32)]);
    let graph = RankK::new(&bench.ctx)?;
    duel.race(
        bench,
        &format!("rank-k: C += alpha A A^T, where A is {n} x {rank}"),
        || graph.explain(),
        |[a, c]| graph.run(n, rank, a, c),
        |queue| launch_grid(queue, &kernel, n, n),
    )
}
