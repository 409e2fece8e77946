//! Data that goes up, through a kernel and down again, in chunks.

use std::time::Duration;

use gpu_graph::{HostBuffer, Run, gpu_graph};

use crate::report::Target::{self, AtLeast};
use crate::report::timed;
use crate::{Bench, Result, assert_agree, random};

const CHUNKS: usize = 16;
const LEN: usize = 8 << 20;

gpu_graph! {
    graph Pinned(x: HostBuffer<f32>) -> (y: [f32; x.len()]) {
        unsafe kernels "kernels/bench.cl";
        map00[x.len(); 256](x, y, x.len());
    }

    graph Sliced(x: &[f32]) -> (y: [f32; x.len()]) {
        unsafe kernels "kernels/bench.cl";
        map00[x.len(); 256](x, y, x.len());
    }
}

/// Sends the chunks through some queues in turn, each with its own buffers.
fn by_hand<'a>(
    bench: &Bench,
    queues: usize,
    input: &'a [&'a [f32]],
    output: &'a mut [&mut [f32]],
) -> impl FnMut() -> Result<Duration> + 'a {
    let lanes = (0..queues).map(|_| {
        let [x, y] = [(); 2].map(|()| bench.hand.memory(4 * LEN));
        (
            bench.hand.new_queue(0),
            bench.hand.kernels.kernel("map00", &[&x, &y, &(LEN as i32)]),
            x,
            y,
        )
    });
    let lanes: Vec<_> = lanes.collect();
    move || {
        lanes[0].0.time(|_| {
            for ((input, output), (queue, kernel, x, y)) in
                input.iter().zip(&mut *output).zip(lanes.iter().cycle())
            {
                queue.write(x, input, false);
                queue.launch(kernel, &[LEN], &[256]);
                queue.read(y, output, false);
                queue.flush();
            }
            lanes.iter().for_each(|lane| lane.0.finish());
        })
    }
}

fn finish<O>(
    runs: impl Iterator<Item = gpu_graph::Result<Run<O>>>,
    outputs: &mut Vec<O>,
) -> Result<Duration> {
    outputs.clear();
    timed(|| {
        runs.collect::<gpu_graph::Result<Vec<_>>>()?
            .into_iter()
            .try_for_each(|run| run.wait().map(|out| outputs.push(out)))
    })
}

fn report_rate(bench: &mut Bench, ours: f64, by_hand: f64, target: f64) {
    bench.report.figure(
        "graph, GB/s up and down",
        (2 * CHUNKS * 4 * LEN) as f64 / ours / 1e3,
        Target::None,
    );
    bench.report.figure("by hand / graph", by_hand / ours, AtLeast(target));
}

pub fn pinned(bench: &mut Bench) -> Result {
    let (ctx, graph, mut outputs) = (bench.ctx.clone(), Pinned::new(&bench.ctx)?, Vec::new());
    let filled = |chunk: &'static mut [f32]| -> &[f32] {
        chunk.copy_from_slice(&random(LEN));
        chunk
    };
    let input: Vec<_> = (0..CHUNKS).map(|_| filled(bench.hand.pinned(LEN))).collect();
    let mut output: Vec<_> = (0..CHUNKS).map(|_| bench.hand.pinned(LEN)).collect();
    let mut ours = || {
        let chunks = input.iter().map(|data| {
            ctx.host_buffer(LEN).map(|mut chunk| {
                chunk.copy_from_slice(data);
                chunk
            })
        });
        let chunks = chunks.collect::<gpu_graph::Result<Vec<_>>>()?;
        finish(chunks.into_iter().map(|chunk| graph.launch(chunk)), &mut outputs)
    };
    let mut theirs = by_hand(bench, 3, &input, &mut output);
    let [ours, by_hand] = bench.report.race(
        "16 chunks of 32 MiB, from HostBuffers",
        11,
        [("graph", &mut ours), ("by hand, pinned memory on three queues", &mut theirs)],
    )?;
    drop(theirs);
    outputs.iter().zip(output).for_each(|(ours, theirs)| assert_agree(&ours.y, theirs));
    report_rate(bench, ours, by_hand, 0.9);
    Ok(())
}

pub fn slices(bench: &mut Bench) -> Result {
    let (graph, mut outputs) = (Sliced::new(&bench.ctx)?, Vec::new());
    let (data, mut results) = (random(CHUNKS * LEN), vec![0.0; CHUNKS * LEN]);
    let (input, mut output): (Vec<_>, Vec<_>) =
        (data.chunks(LEN).collect(), results.chunks_mut(LEN).collect());
    let mut theirs = by_hand(bench, 1, &input, &mut output);
    let [ours, by_hand] = bench.report.race(
        "16 chunks of 32 MiB, from plain slices",
        11,
        [
            ("graph", &mut || finish(input.iter().map(|chunk| graph.launch(chunk)), &mut outputs)),
            ("by hand, pageable memory", &mut theirs),
        ],
    )?;
    drop(theirs);
    outputs.iter().zip(output).for_each(|(ours, theirs)| assert_agree(&ours.y, theirs));
    report_rate(bench, ours, by_hand, 2.0);
    Ok(())
}
