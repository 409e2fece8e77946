//! What a launch costs, and what lanes gain.

use std::cell::RefCell;

use gpu_graph::{Api, Buffer, DeviceKind, gpu_graph};
use opencl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE};

use crate::report::Target::{AtLeast, AtMost};
use crate::report::{Target, timed};
use crate::settling::settle;
use crate::{Bench, OPTIONS, Result, assert_agree, cuda, random};

pub const GROUP: usize = 64;

pub const WAITS: [(bool, &str); 2] = [(false, "one wait at the end"), (true, "a wait after each")];

/// A graph that repeats its stages ten times for each `x10`.
macro_rules! repeated {
    ($name:ident $parameters:tt x10 $($more:ident)* { $($s:tt)* }) => {
        repeated!($name $parameters $($more)* { $($s)* $($s)* $($s)* $($s)* $($s)* $($s)* $($s)* $($s)* $($s)* $($s)* });
    };
    ($name:ident $parameters:tt { $($stages:tt)* }) => {
        gpu_graph! { graph $name $parameters { unsafe kernels "kernels/bench.cl"; $($stages)* } }
    };
}

pub(crate) use repeated;

repeated!(Chain (a: &mut Buffer<f32>, b: &Buffer<f32>) x10 x10 x10 { tick[GROUP; GROUP](a, b, 1.0); });
repeated!(Tick (a: &mut Buffer<f32>, b: &Buffer<f32>) { tick[GROUP; GROUP](a, b, 1.0); });
repeated!(Three (a: &mut Buffer<f32>, b: &Buffer<f32>, scale: f32) {
    tick[GROUP; GROUP](a, b, scale);
    tick[GROUP; GROUP](a, b, scale);
    tick[GROUP; GROUP](a, b, scale);
});

macro_rules! branches {
    ($($x:ident)*) => {
        repeated!(Branches (rounds: i32, $($x: &mut Buffer<f32>),*) {$(
            spin[GROUP; GROUP]($x, rounds);
            spin[GROUP; GROUP]($x, rounds);
            spin[GROUP; GROUP]($x, rounds);
            spin[GROUP; GROUP]($x, rounds);
        )*});

        fn run_branches(graph: &Branches, rounds: i32, [$($x),*]: &mut [Buffer<f32>; 16]) -> gpu_graph::Result<()> {
            graph.run(rounds, $($x),*).map(drop)
        }
    };
}

branches!(a b c d e f g h i j k l m n o p);

pub fn chain(bench: &mut Bench) -> Result {
    const ROW: &str = "chain of 1,000 tiny kernels that cannot fuse";
    let Bench { ctx, hand, report } = bench;
    let (data, graph) = (random(GROUP), Chain::new(ctx)?);
    let (mut a, b) = (ctx.upload(&data)?, ctx.upload(&data)?);
    settle(ctx, || graph.explain(), || graph.run(&mut a, &b))?;
    a.write(&data)?;
    let [plain, naive, input] = [(); 3].map(|()| hand.upload(&data));
    let ticks = [&plain, &naive].map(|sum| hand.kernels.kernel("tick", &[sum, &input, &1.0f32]));
    let unordered =
        hand.new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE);
    let mut with_events = || {
        let mut events = Vec::with_capacity(1000);
        unordered.time(|queue| {
            (0..1000).for_each(|_| {
                events.push(queue.launch_group_after(&ticks[1], GROUP, events.last()))
            })
        })
    };
    let [ours, by_hand, with_events] = report.race(
        ROW,
        41,
        [
            ("graph", &mut || timed(|| graph.run(&mut a, &b))),
            ("by hand, no events", &mut || {
                hand.queue.time(|q| (0..1000).for_each(|_| q.launch(&ticks[0], &[GROUP], &[GROUP])))
            }),
            ("out-of-order queue, a profiled event per node", &mut with_events),
        ],
    )?;
    [plain, naive]
        .iter()
        .try_for_each(|sum| a.to_vec().map(|a| assert_agree(&a, &hand.download(sum, GROUP))))?;
    report.figure("graph / by hand", ours / by_hand, AtMost(1.05));
    report.figure("out-of-order queue / graph", with_events / ours, AtLeast(2.0));
    a.write(&data)?;
    graph.run(&mut a, &b)?;
    if let Some((cuda, output)) = cuda::replay(bench, ROW, &["chain"], &data)? {
        assert_agree(&a.to_vec()?, &output);
        bench.report.figure("CUDA Graph / graph", cuda / ours, AtLeast(2.0));
    }
    Ok(())
}

/// A new scalar for each launch.
pub fn scales() -> impl ExactSizeIterator<Item = f32> {
    (0..if OPTIONS.small { 100 } else { 10_000 }).map(|launch| launch as f32 * 1e-8)
}

pub fn relaunch(Bench { ctx, hand, report }: &mut Bench) -> Result {
    let (data, graph) = (random(GROUP), Three::new(ctx)?);
    let (mut a, b, sum, input) =
        (ctx.upload(&data)?, ctx.upload(&data)?, hand.upload(&data), hand.upload(&data));
    let tick = hand.kernels.kernel("tick", &[&sum, &input]);
    settle(ctx, || graph.explain(), || graph.run(&mut a, &b, fastrand::f32()))?;
    a.write(&data)?;
    for (waits, how) in WAITS {
        let mut ours = || match waits {
            true => scales().try_for_each(|scale| graph.run(&mut a, &b, scale).map(drop)),
            false => scales()
                .try_for_each(|scale| graph.launch(&mut a, &b, scale).map(drop))
                .and(ctx.synchronize()),
        };
        let by_hand = |queue: &crate::by_hand::Queue| {
            for scale in scales() {
                tick.set(2, &scale);
                (0..3).for_each(|_| queue.launch(&tick, &[GROUP], &[GROUP]));
                if waits {
                    queue.finish();
                }
            }
        };
        let [ours, by_hand] = report.race(
            &format!("3 tiny stages, 10,000 launches with a new scalar, {how}"),
            15,
            [("graph", &mut || timed(&mut ours)), ("by hand", &mut || hand.queue.time(by_hand))],
        )?;
        assert_agree(&a.to_vec()?, &hand.download(&sum, GROUP));
        report.figure("graph / by hand", ours / by_hand, AtMost(1.2));
    }
    Ok(())
}

pub fn latency(Bench { ctx, hand, report }: &mut Bench) -> Result {
    let (data, graph) = (random(GROUP), Tick::new(ctx)?);
    let (mut a, b, sum, input) =
        (ctx.upload(&data)?, ctx.upload(&data)?, hand.upload(&data), hand.upload(&data));
    let tick = hand.kernels.kernel("tick", &[&sum, &input, &1.0f32]);
    settle(ctx, || graph.explain(), || graph.run(&mut a, &b))?;
    a.write(&data)?;
    let [ours, by_hand] = report.race(
        "one tiny kernel, from launch to result",
        2001,
        [
            ("graph", &mut || timed(|| graph.run(&mut a, &b))),
            ("enqueue and clFinish", &mut || {
                hand.queue.time(|queue| queue.launch(&tick, &[GROUP], &[GROUP]))
            }),
        ],
    )?;
    assert_agree(&a.to_vec()?, &hand.download(&sum, GROUP));
    report.figure("graph / by hand", ours / by_hand, AtMost(1.5));
    Ok(())
}

/// How many rounds of `spin` take a microsecond.
pub fn spin_rate(Bench { hand, .. }: &Bench) -> Result<f64> {
    const ROUNDS: i32 = 500_000;
    let memory = hand.upload(&random(GROUP));
    let spin = hand.kernels.kernel("spin", &[&memory, &ROUNDS]);
    let times = (0..5).map(|_| hand.queue.time(|queue| queue.launch(&spin, &[GROUP], &[GROUP])));
    let fastest = times.collect::<Result<Vec<_>>>()?.into_iter().min().unwrap_or_default();
    Ok(f64::from(ROUNDS) / (fastest.as_secs_f64() * 1e6))
}

pub fn branches(bench: &mut Bench) -> Result {
    const LANE_CHOICE_RUNS: usize = 32;
    let (rate, data) = (spin_rate(bench)?, random(GROUP));
    let (graph, queues) = (Branches::new(&bench.ctx)?, [(); 16].map(|()| bench.hand.new_queue(0)));
    for microseconds in [2.0, 20.0, 200.0] {
        let Bench { ctx, hand, report } = bench;
        let row = format!("16 branches of 4 kernels, {microseconds} us each");
        let rounds = (microseconds * rate) as i32;
        let buffers = (0..16).map(|_| ctx.upload(&data)).collect::<gpu_graph::Result<Vec<_>>>()?;
        let mut buffers: [_; 16] = buffers.try_into().map_err(|_| "there are 16")?;
        // The graph only asks for a resident kernel once it has found that one lane will do.
        (0..LANE_CHOICE_RUNS).try_for_each(|_| run_branches(&graph, rounds, &mut buffers))?;
        settle(ctx, || graph.explain(), || run_branches(&graph, rounds, &mut buffers))?;
        buffers.iter_mut().try_for_each(|buffer| buffer.write(&data))?;
        let memories = [(); 2].map(|()| [(); 16].map(|()| hand.upload(&data)));
        let [one, many] = memories
            .each_ref()
            .map(|all| all.each_ref().map(|x| hand.kernels.kernel("spin", &[x, &rounds])));
        let on_one = |queue: &crate::by_hand::Queue| {
            one.iter().cycle().take(64).for_each(|k| queue.launch(k, &[GROUP], &[GROUP]))
        };
        let on_many = |_: &_| {
            queues
                .iter()
                .zip(&many)
                .cycle()
                .take(64)
                .for_each(|(queue, k)| queue.launch(k, &[GROUP], &[GROUP]));
            queues.iter().for_each(|queue| queue.flush());
            queues.iter().for_each(|queue| queue.finish());
        };
        let [ours, one, many] = report.race(
            &row,
            101,
            [
                ("graph", &mut || timed(|| run_branches(&graph, rounds, &mut buffers))),
                ("by hand, one queue", &mut || hand.queue.time(on_one)),
                ("by hand, 16 queues", &mut || queues[0].time(on_many)),
            ],
        )?;
        for (buffer, memory) in buffers.iter().cycle().zip(memories.as_flattened()) {
            assert_agree(&buffer.to_vec()?, &hand.download(memory, GROUP));
        }
        report.figure("graph / the better by hand", ours / one.min(many), AtMost(1.1));
        if microseconds == 200.0 && ctx.info().kind == DeviceKind::Gpu {
            report.figure("one queue / graph", one / ours, AtLeast(8.0));
        }
        if ctx.api() == Api::Cuda
            && let Some((cuda, output)) =
                cuda::replay(bench, &row, &["branches", &rounds.to_string()], &data)?
        {
            buffers[0].write(&data)?;
            run_branches(&graph, rounds, &mut buffers)?;
            assert_agree(&buffers[0].to_vec()?, &output);
            bench.report.figure("graph / CUDA Graph", ours / cuda, AtMost(1.15));
        }
    }
    Ok(())
}

/// A captured graph of four interleaved chains, so that planning happens at run time.
pub fn scaling(Bench { ctx, report, .. }: &mut Bench) -> Result {
    let (stream, data) = (ctx.stream()?, random(GROUP));
    // Building a fused or resident kernel would be most of the time.
    ctx.set_fusion(false);
    let (tick, b) = (Tick::new(ctx)?.on(&stream), ctx.upload(&data)?);
    let sums =
        RefCell::new((0..4).map(|_| ctx.zeros(GROUP)).collect::<gpu_graph::Result<Vec<_>>>()?);
    let capture = |nodes: usize| {
        stream.begin_capture()?;
        (0..nodes)
            .try_for_each(|node| tick.launch(&mut sums.borrow_mut()[node % 4], &b).map(drop))?;
        stream.end_capture()
    };
    let (small, large) = (capture(1000)?, capture(10_000)?);
    small.run()?;
    assert_agree(&sums.borrow()[3].to_vec()?, &data.iter().map(|x| 250.0 * x).collect::<Vec<_>>());
    let [plan_small, plan_large, run_small, run_large] = report.race(
        "cost per node, from 1,000 to 10,000 nodes",
        11,
        [
            ("capture and plan 1,000", &mut || timed(|| capture(1000))),
            ("capture and plan 10,000", &mut || timed(|| capture(10_000))),
            ("replay 1,000", &mut || timed(|| small.run())),
            ("replay 10,000", &mut || timed(|| large.run())),
        ],
    )?;
    ctx.set_fusion(true);
    report.figure(
        "planning per node, 10,000 / 1,000",
        plan_large / plan_small / 10.0,
        Target::None,
    );
    report.figure("launch per node, 10,000 / 1,000", run_large / run_small / 10.0, Target::None);
    Ok(())
}
