//! What a loop costs whose passes are not all alike.

use gpu_graph::{Buffer, gpu_graph};

use crate::launches::GROUP;
use crate::report::Target::AtMost;
use crate::report::timed;
use crate::settling::settle;
use crate::wide::WIDE;
use crate::{Bench, Result, assert_agree, random};

const PASSES: usize = 2500;
/// A pass is shorter than the longest by fewer groups than this.
const LENGTHS: usize = 48;

fn length(longest: usize, pass: usize) -> usize {
    longest - pass * 7 % LENGTHS * GROUP
}

gpu_graph! {
    graph MirrorTwice(n: usize, from: &Buffer<f32>, to: &mut Buffer<f32>) {
        unsafe kernels "kernels/bench.cl";
        require n <= from.len() && n <= to.len();
        let between: [f32; n];
        mirror[n; GROUP](from, between, n);
        mirror[n; GROUP](between, to, n);
    }

    graph Varied(x: &mut Buffer<f32>) {
        unsafe kernels "kernels/bench.cl";
        require x.len() >= LENGTHS * GROUP;
        for pass in 0..PASSES {
            let n = length(x.len(), pass);
            let sum: [f32; n];
            fill(sum, 0);
            add_mirrored[n; GROUP](x, sum, n);
            MirrorTwice(n, &sum, &mut x);
        }
    }
}

pub fn varied(bench: &mut Bench) -> Result {
    race(bench, 64 * GROUP)
}

/// Even the shortest pass is too large for one group.
pub fn varied_wide(bench: &mut Bench) -> Result {
    race(bench, WIDE + LENGTHS * GROUP)
}

fn race(Bench { ctx, hand, report }: &mut Bench, longest: usize) -> Result {
    let (graph, data) = (Varied::new(ctx)?, random(longest));
    let (mut ours, [x, sum, between]) = (ctx.upload(&data)?, [(); 3].map(|()| hand.upload(&data)));
    settle(ctx, || graph.explain(), || graph.run(&mut ours))?;
    ours.write(&data)?;
    let kernels = [
        hand.kernels.kernel("add_mirrored", &[&x, &sum]),
        hand.kernels.kernel("mirror", &[&sum, &between]),
        hand.kernels.kernel("mirror", &[&between, &x]),
    ];
    let by_hand = |queue: &crate::by_hand::Queue| {
        for n in (0..PASSES).map(|pass| length(longest, pass)) {
            queue.clear(&sum, 4 * n);
            kernels
                .iter()
                .for_each(|kernel| queue.launch(kernel.set(2, &(n as i32)), &[n], &[GROUP]));
        }
    };
    let [graph, by_hand] = report.race(
        &format!(
            "2,500 passes with scratch, a fill, a subgraph and sizes that vary up to {longest}"
        ),
        15,
        [
            ("graph", &mut || timed(|| graph.run(&mut ours))),
            ("by hand", &mut || hand.queue.time(by_hand)),
        ],
    )?;
    assert_agree(&ours.to_vec()?, &hand.download(&x, longest));
    report.figure("graph / by hand", graph / by_hand, AtMost(1.1));
    Ok(())
}
