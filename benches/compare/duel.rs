//! One program as a graph and as a bare loop: the same kernels, ranges and data on both sides.

use std::time::Duration;

use gpu_graph::__private::finish_builds;
use gpu_graph::Buffer;

use crate::by_hand::{Memory, Program, Queue};
use crate::report::{Target, timed};
use crate::settling::settle;
use crate::{Bench, Result, assert_agree, have_same_bits};

/// About how long the timed rounds of one program take.
const BUDGET: Duration = Duration::from_millis(300);

/// How many times faster the graph is.
pub struct Speedup {
    pub first: f64,
    pub settled: f64,
}

/// The `N` buffers of a program, once for each side and once as they were at the start.
pub struct Duel<const N: usize> {
    pub program: Program,
    pub memories: [Memory; N],
    original_memories: [Memory; N],
    original_buffers: Vec<Buffer<f32>>,
}

impl<const N: usize> Duel<N> {
    pub fn new(Bench { ctx, hand, .. }: &Bench, source: &str, data: [&[f32]; N]) -> Result<Self> {
        Ok(Self {
            program: hand.program(source, ""),
            memories: data.map(|data| hand.upload(data)),
            original_memories: data.map(|data| hand.upload(data)),
            original_buffers: data
                .into_iter()
                .map(|data| ctx.upload(data))
                .collect::<gpu_graph::Result<_>>()?,
        })
    }

    /// Neither side may have run yet. So each first launch includes what the driver puts off until
    /// then, such as loading the program, and neither includes an allocation.
    pub fn race<Output>(
        &self,
        Bench { ctx, hand, report }: &mut Bench,
        row: &str,
        explain: impl Fn() -> String,
        run: impl Fn(&mut [Buffer<f32>; N]) -> gpu_graph::Result<Output>,
        by_hand: impl Fn(&Queue),
    ) -> Result<Speedup> {
        let buffers = self.original_buffers.iter().map(|original| ctx.zeros(original.len()));
        let buffers = buffers.collect::<gpu_graph::Result<Vec<_>>>()?;
        let mut buffers: [_; N] = buffers.try_into().map_err(|_| "there is one for each")?;
        let ours = |buffers: &mut [Buffer<f32>; N]| {
            for (buffer, original) in buffers.iter_mut().zip(&self.original_buffers) {
                buffer.copy_from(original)?;
            }
            ctx.synchronize()?;
            timed(|| run(buffers))
        };
        let mut theirs = || {
            self.restore(&hand.queue);
            hand.queue.time(&by_hand)
        };
        let check = |buffers: &[Buffer<f32>; N]| -> Result<bool> {
            buffers.iter().zip(&self.memories).try_fold(true, |is_exact, (buffer, memory)| {
                let (got, want) = (buffer.to_vec()?, hand.download(memory, buffer.len()));
                assert_agree(&got, &want);
                Ok(is_exact && have_same_bits(&got, &want))
            })
        };

        let our_first = ours(&mut buffers)?;
        // Builds in the background would take a core from the other side.
        finish_builds(ctx);
        let their_first = theirs()?;
        let was_exact = check(&buffers)?;

        let runs = settle(ctx, explain, || ours(&mut buffers))?;
        let rounds = (BUDGET.div_duration_f64(theirs()?) as usize).clamp(3, 41);
        let [graph, bare] = report.race(
            row,
            rounds,
            [("graph", &mut || ours(&mut buffers)), ("by hand", &mut theirs)],
        )?;
        report.time("graph, first launch", our_first);
        report.time("by hand, first launch", their_first);
        report.agreement(check(&buffers)? && was_exact);
        if let Some(runs) = runs {
            report.figure("runs after the first until settled", runs as f64, Target::None);
        }
        Ok(Speedup { first: their_first.div_duration_f64(our_first), settled: bare / graph })
    }

    fn restore(&self, queue: &Queue) {
        for (index, original) in self.original_memories.iter().enumerate() {
            queue.copy(original, &self.memories[index], 4 * self.original_buffers[index].len());
        }
        queue.finish();
    }
}
