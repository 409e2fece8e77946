//! A long loop of a stage so small that one work-group can do it all.

use gpu_graph::{Buffer, gpu_graph};

use crate::duel::Duel;
use crate::report::Target::AtLeast;
use crate::settling::warm_up;
use crate::{Bench, Result, Sizes, random};

const SIDE: usize = 64;

gpu_graph! {
    graph Plate(steps: i32, u: &mut Buffer<f32>, next: &mut Buffer<f32>) {
        unsafe kernels "kernels/textbook/plate.cl";
        require u.len() == SIDE * SIDE && next.len() == SIDE * SIDE;
        for step in 0..steps {
            warm[SIDE, SIDE; 32, 8](u, next, step, SIDE);
            swap(u, next);
        }
    }
}

pub fn resident(bench: &mut Bench) -> Result {
    warm_up(&bench.ctx)?;
    let steps = bench.choose(Sizes { gpu: 10_000, cpu: 10_000, small: 100 });
    let (source, start) = (include_str!("../../kernels/textbook/plate.cl"), random(SIDE * SIDE));
    let duel = Duel::new(bench, source, [&start, &start])?;
    let [a, b] = &duel.memories;
    let kernels = [(a, b), (b, a)]
        .map(|(u, next)| duel.program.kernel("warm", &[u, next, &0, &(SIDE as i32)]));
    let graph = Plate::new(&bench.ctx)?;
    let speedup = duel.race(
        bench,
        &format!("{steps} steps of a plain stencil over {SIDE} x {SIDE} cells"),
        || graph.explain(),
        |[u, next]| graph.run(steps, u, next),
        |queue| {
            for (step, kernel) in (0..steps).zip(kernels.iter().cycle()) {
                queue.launch(kernel.set(2, &step), &[SIDE; 2], &[32, 8]);
            }
        },
    )?;
    bench.report.figure("by hand / graph, settled", speedup.settled, AtLeast(2.0));
    Ok(())
}
