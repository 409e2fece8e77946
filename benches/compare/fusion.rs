//! What fusion gains.

use std::time::{Duration, Instant};

use gpu_graph::{Buffer, Run, gpu_graph};

use crate::by_hand::{ByHand, Kernel, Memory};
use crate::report::Target::{self, AtLeast, AtMost};
use crate::report::timed;
use crate::settling::settle;
use crate::{Bench, Result, assert_agree, cuda, random};

/// A graph in which each kernel reads what the one before it wrote, into the buffer after it.
macro_rules! pipeline {
    ($name:ident($input:ident, $output:ident) $($steps:ident)*) => {
        pipeline!(@ $name $input $output n [] $input $($steps)*);
    };
    (@ $name:ident $input:ident $output:ident $n:ident [$($stages:tt)*] $from:ident $kernel:ident $last:ident) => {
        gpu_graph! {
            graph $name($n: usize, $input: &Buffer<f32>, $output: &mut Buffer<f32>) {
                unsafe kernels "kernels/bench.cl";
                require $input.len() == $n && $output.len() == $n;
                $($stages)*
                $kernel[$n; 256]($from, $last, $n);
            }
        }
    };
    (@ $name:ident $input:ident $output:ident $n:ident [$($stages:tt)*] $from:ident $kernel:ident $to:ident $($rest:ident)+) => {
        pipeline!(@ $name $input $output $n [$($stages)* let $to: [f32; $n]; $kernel[$n; 256]($from, $to, $n);] $to $($rest)+);
    };
}

pipeline!(Two(input, output) map00 t0 map01 output);
pipeline!(Eight(input, output) map00 t0 map01 t1 map02 t2 map03 t3 map04 t4 map05 t5 map06 t6 map07 output);
pipeline! {
    SixtyFour(input, output)
    map00 t00 map01 t01 map02 t02 map03 t03 map04 t04 map05 t05 map06 t06 map07 t07
    map10 t10 map11 t11 map12 t12 map13 t13 map14 t14 map15 t15 map16 t16 map17 t17
    map20 t20 map21 t21 map22 t22 map23 t23 map24 t24 map25 t25 map26 t26 map27 t27
    map30 t30 map31 t31 map32 t32 map33 t33 map34 t34 map35 t35 map36 t36 map37 t37
    map40 t40 map41 t41 map42 t42 map43 t43 map44 t44 map45 t45 map46 t46 map47 t47
    map50 t50 map51 t51 map52 t52 map53 t53 map54 t54 map55 t55 map56 t56 map57 t57
    map60 t60 map61 t61 map62 t62 map63 t63 map64 t64 map65 t65 map66 t66 map67 t67
    map70 t70 map71 t71 map72 t72 map73 t73 map74 t74 map75 t75 map76 t76 map77 output
}

/// The first `count` kernels, from `input` to `output` by way of `spare`.
fn one_by_one(
    hand: &ByHand,
    count: usize,
    [input, output, spare]: &[Memory; 3],
    n: usize,
) -> Vec<Kernel> {
    let kernels = (0..count).map(|step| {
        let (from, to) = if step % 2 == 1 { (spare, output) } else { (output, spare) };
        let from = if step == 0 { input } else { from };
        hand.kernels.kernel(&format!("map{step:02o}"), &[from, to, &(n as i32)])
    });
    kernels.collect()
}

/// Returns the graph's time, that of launching the kernels one by one, and the output.
fn race(
    Bench { ctx, hand, report }: &mut Bench,
    row: &str,
    (count, rounds): (usize, usize),
    data: &[f32],
    explain: impl Fn() -> String,
    run: impl Fn(&Buffer<f32>, &mut Buffer<f32>) -> gpu_graph::Result<()>,
) -> Result<(f64, f64, Vec<f32>)> {
    let n = data.len();
    let (input, mut output) = (ctx.upload(data)?, ctx.zeros(n)?);
    let memories = [hand.upload(data), hand.memory(4 * n), hand.memory(4 * n)];
    let kernels = one_by_one(hand, count, &memories, n);
    settle(ctx, explain, || run(&input, &mut output))?;
    let [ours, by_hand] = report.race(
        row,
        rounds,
        [
            ("graph", &mut || timed(|| run(&input, &mut output))),
            ("by hand, one by one", &mut || {
                hand.queue.time(|q| kernels.iter().for_each(|k| q.launch(k, &[n], &[256])))
            }),
        ],
    )?;
    let output = output.to_vec()?;
    assert_agree(&output, &hand.download(&memories[1], n));
    Ok((ours, by_hand, output))
}

pub fn large(bench: &mut Bench) -> Result {
    const N: usize = 1 << 26;
    let graph = Eight::new(&bench.ctx)?;
    let run = |input: &_, output: &mut _| graph.run(N, input, output).map(drop);
    let (ours, by_hand, _) = race(
        bench,
        "8 element-wise kernels over 2^26 floats",
        (8, 21),
        &random(N),
        || graph.explain(),
        run,
    )?;
    bench.report.figure("by hand / graph", by_hand / ours, AtLeast(7.0));
    Ok(())
}

pub fn small(bench: &mut Bench) -> Result {
    const ROW: &str = "64 different element-wise stages over 4,096 floats";
    let (graph, data) = (SixtyFour::new(&bench.ctx)?, random(4096));
    let run = |input: &_, output: &mut _| graph.run(data.len(), input, output).map(drop);
    let (ours, by_hand, output) = race(bench, ROW, (64, 101), &data, || graph.explain(), run)?;
    bench.report.figure("by hand / graph", by_hand / ours, Target::None);
    if let Some((cuda, theirs)) = cuda::replay(bench, ROW, &["maps"], &data)? {
        assert_agree(&output, &theirs);
        bench.report.figure("CUDA Graph / graph", cuda / ours, AtLeast(2.0));
    }
    Ok(())
}

/// The time until `launch` returns, on a device that is idle.
fn launching<O>(launch: impl FnOnce() -> gpu_graph::Result<Run<O>>) -> Result<Duration> {
    let start = Instant::now();
    let (run, elapsed) = (launch()?, start.elapsed());
    Ok(run.wait().map(|_| elapsed)?)
}

pub fn launch(Bench { ctx, report, .. }: &mut Bench) -> Result {
    const N: usize = 4096;
    let (two, many, input) = (Two::new(ctx)?, SixtyFour::new(ctx)?, ctx.upload(&random(N))?);
    let (mut first, mut second) = (ctx.zeros(N)?, ctx.zeros(N)?);
    settle(ctx, || two.explain(), || two.run(N, &input, &mut first))?;
    settle(ctx, || many.explain(), || many.run(N, &input, &mut second))?;
    let [two, many] = report.race(
        "time in `launch` for stages that fuse",
        2001,
        [
            ("2 stages", &mut || launching(|| two.launch(N, &input, &mut first))),
            ("64 stages", &mut || launching(|| many.launch(N, &input, &mut second))),
        ],
    )?;
    report.figure("64 stages / 2 stages", many / two, AtMost(1.5));
    Ok(())
}
