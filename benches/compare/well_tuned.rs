//! Kernels that leave nothing to gain, and so must lose nothing.

use gpu_graph::{Buffer, gpu_graph};

use crate::duel::{Duel, Speedup};
use crate::report::Target::AtLeast;
use crate::settling::warm_up;
use crate::{Bench, Result, Sizes, random};

const SOURCE: &str = include_str!("../../kernels/textbook/well_tuned.cl");
const FLOATS: Sizes<usize> = Sizes { gpu: 1 << 26, cpu: 1 << 23, small: 1 << 12 };
const GROUP: usize = 256;
const GROUPS: usize = 1024;
const SCALE: f32 = 1.5;

gpu_graph! {
    graph Tiled(n: usize, a: &Buffer<f32>, b: &Buffer<f32>, c: &mut Buffer<f32>) {
        unsafe kernels "kernels/textbook/well_tuned.cl";
        require a.len() == n * n && b.len() == n * n && c.len() == n * n;
        tiled_product[n, n](a, b, c, n);
    }

    graph Triad(x: &Buffer<f32>, y: &Buffer<f32>, z: &mut Buffer<f32>) {
        unsafe kernels "kernels/textbook/well_tuned.cl";
        require x.len() == z.len() && y.len() == z.len();
        triad[z.len() / 4; GROUP](x, y, z, SCALE);
    }

    graph Sum(x: &Buffer<f32>, shares: &mut Buffer<f32>, total: &mut Buffer<f32>) {
        unsafe kernels "kernels/textbook/well_tuned.cl";
        require shares.len() == GROUPS && total.len() == 1;
        tree_sum[GROUPS * GROUP](x, shares, x.len() / 4);
        tree_sum[GROUP](shares, total, GROUPS / 4);
    }
}

pub fn well_tuned(bench: &mut Bench) -> Result {
    warm_up(&bench.ctx)?;
    for program in [tiled, triad, sum] {
        let speedup = program(bench)?;
        bench.report.figure("by hand / graph, settled", speedup.settled, AtLeast(0.97));
    }
    Ok(())
}

fn tiled(bench: &mut Bench) -> Result<Speedup> {
    let n = bench.choose(Sizes { gpu: 2048, cpu: 384, small: 48 });
    let duel = Duel::new(bench, SOURCE, [&random(n * n), &random(n * n), &random(n * n)])?;
    let [a, b, c] = &duel.memories;
    let kernel = duel.program.kernel("tiled_product", &[a, b, c, &(n as i32)]);
    let graph = Tiled::new(&bench.ctx)?;
    duel.race(
        bench,
        &format!("a tiled matrix product, {n} x {n}"),
        || graph.explain(),
        |[a, b, c]| graph.run(n, a, b, c),
        |queue| queue.launch(&kernel, &[n, n], &[16, 16]),
    )
}

fn triad(bench: &mut Bench) -> Result<Speedup> {
    let n = bench.choose(FLOATS);
    let duel = Duel::new(bench, SOURCE, [&random(n), &random(n), &vec![0.0; n]])?;
    let [x, y, z] = &duel.memories;
    let kernel = duel.program.kernel("triad", &[x, y, z, &SCALE]);
    let graph = Triad::new(&bench.ctx)?;
    duel.race(
        bench,
        &format!("a vectorised stream over {n} floats"),
        || graph.explain(),
        |[x, y, z]| graph.run(x, y, z),
        |queue| queue.launch(&kernel, &[n / 4], &[GROUP]),
    )
}

fn sum(bench: &mut Bench) -> Result<Speedup> {
    let n = bench.choose(FLOATS);
    let duel = Duel::new(bench, SOURCE, [&random(n), &[0.0; GROUPS], &[0.0]])?;
    let [x, shares, total] = &duel.memories;
    let [to_shares, to_total] = [(x, shares, n), (shares, total, GROUPS)]
        .map(|(from, to, len)| duel.program.kernel("tree_sum", &[from, to, &(len as i32 / 4)]));
    let graph = Sum::new(&bench.ctx)?;
    duel.race(
        bench,
        &format!("a tree reduction of {n} floats"),
        || graph.explain(),
        |[x, shares, total]| graph.run(x, shares, total),
        |queue| {
            queue.launch(&to_shares, &[GROUPS * GROUP], &[GROUP]);
            queue.launch(&to_total, &[GROUP], &[GROUP]);
        },
    )
}
