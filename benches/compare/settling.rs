//! Brings a context, or a graph, to the state in which it is measured.

use std::time::{Duration, Instant};

use gpu_graph::__private::finish_builds;
use gpu_graph::{Buffer, Context, gpu_graph};

use crate::{OPTIONS, Result};

const MOST_RUNS: usize = 200;
const MOST_TIME: Duration = Duration::from_secs(30);

gpu_graph! {
    graph Apart(x: &Buffer<f32>) {
        unsafe kernels inline "
            kernel void reverse(global const float *in, global float *out) {
                out[get_global_id(0)] = in[get_global_size(0) - 1 - get_global_id(0)];
            }";
        let a: [f32; x.len()];
        let b: [f32; x.len()];
        let c: [f32; x.len()];
        reverse[x.len()](x, a);
        reverse[x.len()](x, b);
        reverse[x.len()](x, c);
    }
}

/// Makes a context create its queues and threads, so that no graph's first launch pays for them.
pub fn warm_up(ctx: &Context) -> Result {
    Apart::new(ctx)?.run(&ctx.zeros(1 << 20)?)?;
    finish_builds(ctx);
    Ok(())
}

/// How many runs a graph took to choose its kernels, or `None` if it is still choosing.
pub type Runs = Option<usize>;

/// Runs a graph until it has chosen its kernels.
pub fn settle<T, E: Into<Box<dyn std::error::Error>>>(
    ctx: &Context,
    explain: impl Fn() -> String,
    mut run: impl FnMut() -> std::result::Result<T, E>,
) -> Result<Runs> {
    let (start, mut runs) = (Instant::now(), 0);
    let settled = loop {
        run().map_err(Into::into)?;
        finish_builds(ctx);
        runs += 1;
        if !explain().contains("tuning") {
            break Some(runs);
        } else if runs == MOST_RUNS || start.elapsed() > MOST_TIME {
            println!("\nthe next graph has NOT SETTLED after {runs} runs");
            break None;
        }
    };
    if OPTIONS.explain {
        println!("\n{}", explain().trim_end());
    }
    Ok(settled)
}
