//! Factorisations of a matrix, a column at a time.

use gpu_graph::{Buffer, gpu_graph};

use super::{COLUMNS, LINE, ROWS, cover, launch_grid, launch_line};
use crate::duel::{Duel, Speedup};
use crate::{Bench, Result, Sizes, random};

gpu_graph! {
    graph Lu(n: usize, a: &mut Buffer<f32>) {
        unsafe kernels "kernels/textbook/lu.cl";
        require a.len() == n * n;
        for k in 0..n - 1 {
            let rest = n - 1 - k;
            multipliers[cover(rest, LINE); LINE](a, k, n);
            eliminate[cover(rest, COLUMNS), cover(rest, ROWS); COLUMNS, ROWS](a, k, n);
        }
    }

    pub graph GramSchmidt(n: usize, a: &mut Buffer<f32>, r: &mut Buffer<f32>, q: &mut Buffer<f32>) {
        unsafe kernels "kernels/textbook/gram_schmidt.cl";
        require a.len() == n * n && r.len() == n * n && q.len() == n * n;
        for k in 0..n {
            column_norm[1; 1](a, r, k, n);
            unit_column[cover(n, LINE); LINE](a, r, q, k, n);
            project_out[cover(n, LINE); LINE](a, r, q, k, n);
        }
    }
}

/// A matrix with a heavy diagonal, which needs no pivoting and does not amplify rounding errors.
fn well_conditioned(n: usize) -> Vec<f32> {
    let mut matrix = random(n * n);
    matrix.iter_mut().step_by(n + 1).for_each(|diagonal| *diagonal += n as f32);
    matrix
}

pub fn lu(bench: &mut Bench) -> Result<Speedup> {
    let n = bench.choose(Sizes { gpu: 2048, cpu: 512, small: 40 });
    let source = include_str!("../../../kernels/textbook/lu.cl");
    let duel = Duel::new(bench, source, [&well_conditioned(n)])?;
    let [a] = &duel.memories;
    let [multipliers, eliminate] =
        ["multipliers", "eliminate"].map(|name| duel.program.kernel(name, &[a, &0, &(n as i32)]));
    let graph = Lu::new(&bench.ctx)?;
    duel.race(
        bench,
        &format!("lu: A = L U, {n} x {n}"),
        || graph.explain(),
        |[a]| graph.run(n, a),
        |queue| {
            for k in 0..n - 1 {
                let rest = n - 1 - k;
                launch_line(queue, multipliers.set(1, &(k as i32)), rest);
                launch_grid(queue, eliminate.set(1, &(k as i32)), rest, rest);
            }
        },
    )
}

pub fn gram_schmidt(bench: &mut Bench) -> Result<Speedup> {
    let n = bench.choose(Sizes { gpu: 1024, cpu: 256, small: 40 });
    let source = include_str!("../../../kernels/textbook/gram_schmidt.cl");
    let zeros = vec![0.0; n * n];
    let duel = Duel::new(bench, source, [&well_conditioned(n), &zeros, &zeros])?;
    let [a, r, q] = &duel.memories;
    let column_norm = duel.program.kernel("column_norm", &[a, r, &0, &(n as i32)]);
    let [unit_column, project_out] = ["unit_column", "project_out"]
        .map(|name| duel.program.kernel(name, &[a, r, q, &0, &(n as i32)]));
    let graph = GramSchmidt::new(&bench.ctx)?;
    duel.race(
        bench,
        &format!("gram-schmidt: A = Q R, {n} x {n}"),
        || graph.explain(),
        |[a, r, q]| graph.run(n, a, r, q),
        |queue| {
            for k in 0..n as i32 {
                queue.launch(column_norm.set(2, &k), &[1], &[1]);
                launch_line(queue, unit_column.set(3, &k), n);
                launch_line(queue, project_out.set(3, &k), n);
            }
        },
    )
}
