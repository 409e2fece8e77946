//! What it costs to reach buffers through a struct's layers, and through views of them.

use gpu_graph::{Buffer, Buffers, gpu_graph};

use crate::report::Target::AtMost;
use crate::report::timed;
use crate::settling::settle;
use crate::{Bench, Result, Sizes, assert_agree, random};

const LAYERS: usize = 30;
const GROUP: usize = 64;

#[derive(Buffers)]
struct Layer {
    /// Two matrices that widen, one that narrows, and a bias.
    weights: Buffer<f32>,
    keep: f32,
}

#[derive(Buffers)]
struct Model {
    layers: Vec<Layer>,
}

gpu_graph! {
    graph Forward(m: &Model, x: &mut Buffer<f32>) {
        unsafe kernels "kernels/layers.cl";
        let n = x.len();
        let arena: [f32; 4 * n];
        for layer in &m.layers {
            require layer.weights.len() == 3 * n * n + n;
            project[2 * n * GROUP](layer.weights[..2 * n * n], x, n, arena[..2 * n]);
            gate[n; GROUP](arena[..n], arena[n..2 * n], arena[2 * n..3 * n]);
            project[n * GROUP](layer.weights[2 * n * n..3 * n * n], arena[2 * n..3 * n], n, arena[3 * n..]);
            settle[n; GROUP](arena[3 * n..], layer.weights[3 * n * n..], layer.keep, x);
        }
    }
}

/// By hand, every sub-buffer is made and every argument is set beforehand.
pub fn layers(bench: &mut Bench) -> Result {
    let n = bench.choose(Sizes { gpu: 768, cpu: 256, small: 256 });
    let Bench { ctx, hand, report } = bench;
    let weights = |_| Vec::from_iter(random(3 * n * n + n).iter().map(|w| (w - 0.5) / 32.0));
    let (weights, data): (Vec<_>, _) = ((0..LAYERS).map(weights).collect(), random(n));
    let layers =
        weights.iter().map(|weights| Ok(Layer { weights: ctx.upload(weights)?, keep: 0.9 }));
    let model = Model { layers: layers.collect::<Result<_>>()? };
    let (graph, mut ours) = (Forward::new(ctx)?, ctx.upload(&data)?);
    settle(ctx, || graph.explain(), || graph.run(&model, &mut ours))?;
    ours.write(&data)?;

    let program = hand.program(include_str!("../../kernels/layers.cl"), "");
    let (x, arena, count) = (hand.upload(&data), hand.memory(4 * 4 * n), n as i32);
    let [both, a, b, gated, change] =
        [0..2, 0..1, 1..2, 2..3, 3..4].map(|part| arena.floats(part.start * n..part.end * n));
    let whole: Vec<_> = weights.iter().map(|weights| hand.upload(weights)).collect();
    let ranges = || [0..2 * n * n, 2 * n * n..3 * n * n, 3 * n * n..3 * n * n + n];
    let parts: Vec<_> = whole.iter().map(|whole| ranges().map(|it| whole.floats(it))).collect();
    let launches = parts.iter().flat_map(|[widen, narrow, bias]| {
        [
            (program.kernel("project", &[widen, &x, &count, &both]), 2 * n * GROUP),
            (program.kernel("gate", &[&a, &b, &gated]), n),
            (program.kernel("project", &[narrow, &gated, &count, &change]), n * GROUP),
            (program.kernel("settle", &[&change, bias, &0.9f32, &x]), n),
        ]
    });
    let launches: Vec<_> = launches.collect();
    let by_hand = |queue: &crate::by_hand::Queue| {
        launches.iter().for_each(|(kernel, items)| queue.launch(kernel, &[*items], &[GROUP]));
    };
    let [graph, by_hand] = report.race(
        &format!("{LAYERS} layers of a struct, of four kernels each, through views; width {n}"),
        101,
        [
            ("graph", &mut || timed(|| graph.run(&model, &mut ours))),
            ("by hand", &mut || hand.queue.time(by_hand)),
        ],
    )?;
    assert_agree(&ours.to_vec()?, &hand.download(&x, n));
    report.figure("graph / by hand", graph / by_hand, AtMost(1.1));
    Ok(())
}
