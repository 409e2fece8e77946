//! The covariance matrix of a set of observations.

use gpu_graph::{Buffer, gpu_graph};

use super::{COLUMNS, LINE, ROWS, cover, launch_grid, launch_line};
use crate::duel::{Duel, Speedup};
use crate::{Bench, Result, Sizes, random};

gpu_graph! {
    pub graph Covariance(m: usize, x: &mut Buffer<f32>, mean: &mut Buffer<f32>, cov: &mut Buffer<f32>) {
        unsafe kernels "kernels/textbook/covariance.cl";
        let n = mean.len();
        require x.len() == m * n && cov.len() == n * n;
        column_means[cover(n, LINE); LINE](x, mean, m, n);
        centre[cover(n, COLUMNS), cover(m, ROWS); COLUMNS, ROWS](x, mean, m, n);
        covary[cover(n, COLUMNS), cover(n, ROWS); COLUMNS, ROWS](x, cov, m, n);
    }
}

pub fn covariance(bench: &mut Bench) -> Result<Speedup> {
    let (m, n) = bench.choose(Sizes { gpu: (3000, 2000), cpu: (500, 300), small: (50, 40) });
    let source = include_str!("../../../kernels/textbook/covariance.cl");
    let duel = Duel::new(bench, source, [&random(m * n), &random(n), &random(n * n)])?;
    let [x, mean, cov] = &duel.memories;
    let [column_means, centre, covary] =
        [("column_means", mean), ("centre", mean), ("covary", cov)]
            .map(|(name, other)| duel.program.kernel(name, &[x, other, &(m as i32), &(n as i32)]));
    let graph = Covariance::new(&bench.ctx)?;
    duel.race(
        bench,
        &format!("covariance: {m} observations of {n} variables"),
        || graph.explain(),
        |[x, mean, cov]| graph.run(m, x, mean, cov),
        |queue| {
            launch_line(queue, &column_means, n);
            launch_grid(queue, &centre, n, m);
            launch_grid(queue, &covary, n, n);
        },
    )
}
