//! What a launch costs where each stage needs one: they cannot fuse, nor share one work-group.

use gpu_graph::{Api, Buffer, gpu_graph};

use crate::by_hand::Queue;
use crate::launches::{WAITS, repeated, scales};
use crate::report::Target::{AtLeast, AtMost};
use crate::report::timed;
use crate::settling::settle;
use crate::{Bench, Result, Sizes, assert_agree, cuda, random};

const GROUP: usize = 256;
pub const WIDE: usize = 128 * GROUP;
const STEP: f32 = 0.001;

repeated!(Chain (a: &mut Buffer<f32>, b: &mut Buffer<f32>) x10 x10 {
    turn[WIDE; GROUP](a, b, WIDE, STEP); turn[WIDE; GROUP](b, a, WIDE, STEP);
    turn[WIDE; GROUP](a, b, WIDE, STEP); turn[WIDE; GROUP](b, a, WIDE, STEP);
    turn[WIDE; GROUP](a, b, WIDE, STEP); turn[WIDE; GROUP](b, a, WIDE, STEP);
    turn[WIDE; GROUP](a, b, WIDE, STEP); turn[WIDE; GROUP](b, a, WIDE, STEP);
    turn[WIDE; GROUP](a, b, WIDE, STEP); turn[WIDE; GROUP](b, a, WIDE, STEP);
});

repeated!(Three (a: &mut Buffer<f32>, b: &mut Buffer<f32>, step: f32) {
    turn[WIDE; GROUP](a, b, WIDE, step);
    turn[WIDE; GROUP](b, a, WIDE, step);
    turn[WIDE; GROUP](a, b, WIDE, step);
});

pub fn chain(bench: &mut Bench) -> Result {
    const ROW: &str = "chain of 1,000 kernels of 128 groups that cannot fuse";
    let Bench { ctx, hand, report } = bench;
    let (data, graph) = (random(WIDE), Chain::new(ctx)?);
    let (mut a, mut b, x, y) =
        (ctx.upload(&data)?, ctx.upload(&data)?, hand.upload(&data), hand.upload(&data));
    let turns = [(&x, &y), (&y, &x)]
        .map(|(from, to)| hand.kernels.kernel("turn", &[from, to, &(WIDE as i32), &STEP]));
    settle(ctx, || graph.explain(), || graph.run(&mut a, &mut b))?;
    a.write(&data)?;
    let by_hand = |queue: &Queue| {
        turns.iter().cycle().take(1000).for_each(|turn| queue.launch(turn, &[WIDE], &[GROUP]));
    };
    let [ours, by_hand] = report.race(
        ROW,
        41,
        [
            ("graph", &mut || timed(|| graph.run(&mut a, &mut b))),
            ("by hand, no events", &mut || hand.queue.time(by_hand)),
        ],
    )?;
    assert_agree(&a.to_vec()?, &hand.download(&x, WIDE));
    report.figure("graph / by hand", ours / by_hand, AtMost(1.05));
    if ctx.api() == Api::Cuda
        && let Some((cuda, output)) = cuda::replay(bench, ROW, &["turns"], &data)?
    {
        a.write(&data)?;
        graph.run(&mut a, &mut b)?;
        assert_agree(&a.to_vec()?, &output);
        bench.report.figure("CUDA Graph / graph", cuda / ours, AtLeast(1.2));
    }
    Ok(())
}

pub fn relaunch(bench: &mut Bench) -> Result {
    let rounds = bench.choose(Sizes { gpu: 15, cpu: 3, small: 1 });
    let Bench { ctx, hand, report } = bench;
    let (data, graph) = (random(WIDE), Three::new(ctx)?);
    let (mut a, mut b, x, y) =
        (ctx.upload(&data)?, ctx.upload(&data)?, hand.upload(&data), hand.upload(&data));
    let [there, back] = [(&x, &y), (&y, &x)]
        .map(|(from, to)| hand.kernels.kernel("turn", &[from, to, &(WIDE as i32)]));
    settle(ctx, || graph.explain(), || graph.run(&mut a, &mut b, fastrand::f32()))?;
    a.write(&data)?;
    for (waits, how) in WAITS {
        let mut ours = || match waits {
            true => scales().try_for_each(|step| graph.run(&mut a, &mut b, step).map(drop)),
            false => scales()
                .try_for_each(|step| graph.launch(&mut a, &mut b, step).map(drop))
                .and(ctx.synchronize()),
        };
        let by_hand = |queue: &Queue| {
            for step in scales() {
                for turn in [there.set(3, &step), back.set(3, &step), &there] {
                    queue.launch(turn, &[WIDE], &[GROUP]);
                }
                if waits {
                    queue.finish();
                }
            }
        };
        let [ours, by_hand] = report.race(
            &format!("3 stages of 128 groups, 10,000 launches with a new scalar, {how}"),
            rounds,
            [("graph", &mut || timed(&mut ours)), ("by hand", &mut || hand.queue.time(by_hand))],
        )?;
        assert_agree(&b.to_vec()?, &hand.download(&y, WIDE));
        report.figure("graph / by hand", ours / by_hand, AtMost(1.2));
        if ctx.api() == Api::Cuda {
            report.figure("by hand / graph", by_hand / ours, AtLeast(2.0));
        } else if !waits {
            // The host sets the pace, so this is all that the graph adds to the driver's calls.
            let extra = (ours - by_hand) / scales().len() as f64;
            report.figure("bookkeeping for one launch, us", extra, AtMost(1.5));
        }
    }
    Ok(())
}
