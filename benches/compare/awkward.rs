//! Prime sizes against round ones. With no local size, a driver picks a divisor of the global size.

use std::time::Duration;

use gpu_graph::__private::finish_builds;
use gpu_graph::{Buffer, Context, gpu_graph};

use crate::by_hand::{ByHand, Kernel, Memory};
use crate::edges::Edges;
use crate::report::Target::{self, AtMost};
use crate::report::timed;
use crate::settling::{settle, warm_up};
use crate::{Bench, Result, Sizes, assert_agree, have_same_bits, random};

/// Each is a prime size and a round one, as width and height.
type Pair = [[usize; 2]; 2];

const LINES: Sizes<Pair> = Sizes {
    gpu: [[16_777_213, 1], [1 << 24, 1]],
    cpu: [[4_194_301, 1], [1 << 22, 1]],
    small: [[65_521, 1], [1 << 16, 1]],
};
const PLANES: Sizes<Pair> = Sizes {
    gpu: [[4093, 4091], [4096, 4096]],
    cpu: [[2039, 2029], [2048, 2048]],
    small: [[251, 241], [256, 256]],
};
const PICTURES: Sizes<Pair> = Sizes {
    gpu: [[4093, 3067], [4096, 3072]],
    cpu: [[1021, 769], [1024, 768]],
    small: [[127, 97], [128, 96]],
};

gpu_graph! {
    graph Unguarded(w: usize, h: usize, input: &Buffer<f32>, output: &mut Buffer<f32>) {
        unsafe kernels "kernels/textbook/unguarded.cl";
        require input.len() == w * h && output.len() == w * h;
        if h == 1 {
            brighten[w](input, output);
        } else {
            shade[w, h](input, output);
        }
    }
}

/// A graph with its data, at one size.
struct Ours {
    graph: Unguarded,
    size: [usize; 2],
    input: Buffer<f32>,
    output: Buffer<f32>,
}

impl Ours {
    fn new(ctx: &Context, size: [usize; 2], data: &[f32]) -> Result<Self> {
        let (input, output) = (ctx.upload(data)?, ctx.zeros(data.len())?);
        ctx.synchronize()?;
        Ok(Self { graph: Unguarded::new(ctx)?, size, input, output })
    }

    fn settled(ctx: &Context, size: [usize; 2], data: &[f32]) -> Result<Self> {
        let mut ours = Self::new(ctx, size, data)?;
        let graph = ours.graph.clone();
        settle(ctx, || graph.explain(), || ours.time())?;
        Ok(ours)
    }

    fn time(&mut self) -> Result<Duration> {
        timed(|| self.graph.run(self.size[0], self.size[1], &self.input, &mut self.output))
    }
}

/// The same by hand.
struct Theirs {
    kernel: Kernel,
    global: Vec<usize>,
    _input: Memory,
    output: Memory,
}

impl Theirs {
    fn new(hand: &ByHand, [w, h]: [usize; 2], data: &[f32]) -> Self {
        let program = hand.program(include_str!("../../kernels/textbook/unguarded.cl"), "");
        let (name, global) = if h == 1 { ("brighten", vec![w]) } else { ("shade", vec![w, h]) };
        let (input, output) = (hand.upload(data), hand.memory(size_of_val(data)));
        Self { kernel: program.kernel(name, &[&input, &output]), global, _input: input, output }
    }

    fn time(&self, hand: &ByHand) -> Result<Duration> {
        hand.queue.time(|queue| queue.launch(&self.kernel, &self.global, &[]))
    }
}

pub fn awkward(bench: &mut Bench) -> Result {
    kernels(bench, bench.choose(LINES))?;
    kernels(bench, bench.choose(PLANES))?;
    edges(bench, bench.choose(PICTURES))
}

/// The ratio of two times, for each item.
fn per_item([prime, round]: [f64; 2], sizes: Pair) -> f64 {
    let [prime_items, round_items] = sizes.map(|[w, h]| (w * h) as f64);
    (prime / prime_items) / (round / round_items)
}

fn describe(sizes: Pair) -> String {
    sizes.map(|[w, h]| if h == 1 { w.to_string() } else { format!("{w} x {h}") }).join(" against ")
}

/// A context of its own knows nothing yet, while the driver's cache keeps builds out of the time.
fn first_launch(size: [usize; 2], data: &[f32]) -> Result<Duration> {
    let ctx = Context::builder().cache(None).open()?;
    warm_up(&ctx)?;
    let elapsed = Ours::new(&ctx, size, data)?.time();
    finish_builds(&ctx);
    elapsed
}

fn kernels(Bench { ctx, hand, report }: &mut Bench, sizes: Pair) -> Result {
    let data = sizes.map(|[w, h]| random(w * h));
    let times = report.race(
        &format!("{} items with no local size, first launch", describe(sizes)),
        3,
        [
            ("graph, prime", &mut || first_launch(sizes[0], &data[0])),
            ("graph, round", &mut || first_launch(sizes[1], &data[1])),
        ],
    )?;
    report.figure_on_this_device("prime / round, per item", per_item(times, sizes), AtMost(1.2));

    let mut prime = Ours::settled(ctx, sizes[0], &data[0])?;
    let mut round = Ours::settled(ctx, sizes[1], &data[1])?;
    let theirs = [0, 1].map(|which| Theirs::new(hand, sizes[which], &data[which]));
    // Two races, since whatever follows the long wait for a prime size by hand is slowed by it.
    let [their_prime, their_round] = report.race(
        &format!("{} items with no local size, by hand", describe(sizes)),
        41,
        [
            ("by hand, prime", &mut || theirs[0].time(hand)),
            ("by hand, round", &mut || theirs[1].time(hand)),
        ],
    )?;
    let [our_prime, our_round] = report.race(
        &format!("{} items with no local size, settled", describe(sizes)),
        41,
        [("graph, prime", &mut || prime.time()), ("graph, round", &mut || round.time())],
    )?;
    let mut is_exact = true;
    for (ours, theirs) in [prime, round].iter().zip(&theirs) {
        let (got, want) = (ours.output.to_vec()?, hand.download(&theirs.output, ours.output.len()));
        assert_agree(&got, &want);
        is_exact &= have_same_bits(&got, &want);
    }
    report.agreement(is_exact);
    let [ours, by_hand] =
        [[our_prime, our_round], [their_prime, their_round]].map(|times| per_item(times, sizes));
    report.figure_on_this_device("prime / round, per item", ours, AtMost(1.2));
    report.figure("the same by hand", by_hand, Target::None);
    Ok(())
}

fn edges(Bench { ctx, report, .. }: &mut Bench, sizes: Pair) -> Result {
    let graph = Edges::new(ctx)?;
    let pictures = sizes.map(|[w, h]| (0..3 * w * h).map(|_| fastrand::u8(..)).collect::<Vec<_>>());
    let run = |which: usize| {
        let [w, h] = sizes[which].map(|side| side as u32);
        graph.run(w, h, &pictures[which])
    };
    let first = run(0)?.edges;
    settle(ctx, || graph.explain(), || run(0).and(run(1)))?;
    let times = report.race(
        &format!("edges at {}, settled", describe(sizes)),
        21,
        [("graph, prime", &mut || timed(|| run(0))), ("graph, round", &mut || timed(|| run(1)))],
    )?;
    assert!(run(0)?.edges[..] == first[..], "the result has changed since the first launch");
    report.figure_on_this_device("prime / round, per pixel", per_item(times, sizes), AtMost(1.2));
    Ok(())
}
