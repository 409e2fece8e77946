//! What waiting costs the host.

use std::thread;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;
use gpu_graph::{Buffer, gpu_graph};

use crate::launches::{GROUP, spin_rate};
use crate::report::Target::{self, AtMost};
use crate::report::timed;
use crate::{Bench, Result, assert_agree, random};

gpu_graph! {
    graph Spin(x: &mut Buffer<f32>, rounds: i32) {
        unsafe kernels "kernels/bench.cl";
        spin[GROUP; GROUP](x, rounds);
    }
}

/// Notes what share of a core the whole process used meanwhile. A CPU device's work is part of it.
fn metered(shares: &mut Vec<f64>, work: impl FnOnce() -> Result<Duration>) -> Result<Duration> {
    let (used, start) = (ProcessTime::now(), Instant::now());
    let elapsed = work()?;
    shares.push(100.0 * used.elapsed().div_duration_f64(start.elapsed()));
    Ok(elapsed)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn waiting(bench: &mut Bench) -> Result {
    let (rounds, data) = ((1e6 * spin_rate(bench)?) as i32, random(GROUP));
    let Bench { ctx, hand, report } = bench;
    let (graph, mut x, mut y, memory) =
        (Spin::new(ctx)?, ctx.upload(&data)?, ctx.upload(&data)?, hand.upload(&data));
    let spin = hand.kernels.kernel("spin", &[&memory, &rounds]);
    let [mut blocking_use, mut async_use, mut driver_use, mut idle_use] =
        [(); 4].map(|()| Vec::new());
    let [blocking, awaited, by_hand] = report.race(
        "waiting for a kernel of one second",
        3,
        [
            ("run", &mut || metered(&mut blocking_use, || timed(|| graph.run(&mut x, rounds)))),
            ("await", &mut || {
                metered(&mut async_use, || {
                    timed(|| pollster::block_on(graph.launch(&mut y, rounds)?))
                })
            }),
            ("clFinish", &mut || {
                metered(&mut driver_use, || {
                    hand.queue.time(|q| q.launch(&spin, &[GROUP], &[GROUP]))
                })
            }),
        ],
    )?;
    [x, y].iter().try_for_each(|ours| {
        ours.to_vec().map(|ours| assert_agree(&ours, &hand.download(&memory, GROUP)))
    })?;
    report.figure("run / clFinish", blocking / by_hand, AtMost(1.02));
    report.figure("await / clFinish", awaited / by_hand, AtMost(1.02));
    report.figure("run, % of a core", median(blocking_use), AtMost(10.0));
    report.figure("await, % of a core", median(async_use), AtMost(10.0));
    report.figure("clFinish, % of a core", median(driver_use), Target::None);
    thread::sleep(Duration::from_millis(100));
    metered(&mut idle_use, || {
        thread::sleep(Duration::from_secs(2));
        Ok(Duration::ZERO)
    })?;
    report.figure("an idle context, % of a core", idle_use[0], Target::None);
    Ok(())
}
