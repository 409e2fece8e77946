//! Makes the traces that `scripts/check-trace` gives to Perfetto.
//!
//! It writes two profiles into the folder that it is given, and then keeps two contexts as busy as
//! it can, for `GPU_GRAPH_TRACE` to record.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs, thread};

use gpu_graph::{Buffer, Context, Event, Run, gpu_graph};

const CONTEXTS: usize = 2;
const THREADS_PER_CONTEXT: usize = 2;
/// Of each of the two graphs.
const RUNS_PER_THREAD: usize = 500;
/// Runs that one event holds back.
const RUNS_PER_EVENT: usize = 25;

gpu_graph! {
    graph Busy(x: &[u32; 64], delay: u32, go: &Event) -> (y: [u32; 64]) {
        unsafe kernels "kernels/tests.cl";
        let left: [u32; 64];
        let right: [u32; 64];
        stage early = pass[64](x, left, delay);
        stage beside = pass[64](x, right, delay);
        stage fused = add[64](right, 1);
        stage look = host(&mut left) { left[0] += 1 };
        for _ in 0..2 {
            stage held = rotate_left[64](left, y) after go;
            stage join = blend[64](right, y, 0, 0);
        }
    }

    graph Brief(x: &mut Buffer<u32>, delay: u32) {
        unsafe kernels "kernels/tests.cl";
        set[1](x, 0, delay);
    }
}

/// Each run starts right behind the one before it, where an error of the clock makes them overlap.
fn launch_in_a_row(ctx: &Context) -> gpu_graph::Result<()> {
    let (graph, mut x) = (Brief::new(ctx)?, ctx.zeros(1)?);
    // The rest queue up behind a slow one.
    graph.launch(&mut x, 1 << 27)?;
    (1..RUNS_PER_THREAD).try_for_each(|_| graph.launch(&mut x, 5000).map(drop))?;
    x.to_vec().map(drop)
}

/// Opens the events last to first, so that runs end in another order than they began.
fn launch_behind_events(ctx: &Context, graph: &Busy) -> gpu_graph::Result<()> {
    let (mut triggers, mut runs) = (Vec::new(), Vec::new());
    for _ in 0..RUNS_PER_THREAD / RUNS_PER_EVENT {
        let (trigger, go) = ctx.user_event()?;
        triggers.push(trigger);
        for delay in 0..RUNS_PER_EVENT as u32 {
            runs.push(graph.launch(&[1; 64], 10 * delay, &go)?);
        }
    }
    triggers.into_iter().rev().for_each(|trigger| trigger.complete());
    runs.into_iter().map(Run::wait).try_for_each(|output| output.map(drop))
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(env::args_os().nth(1).ok_or("usage: traces FOLDER")?);
    let contexts = (0..CONTEXTS).map(|_| Context::open()).collect::<Result<Vec<_>, _>>()?;
    let graphs = contexts.iter().map(Busy::new).collect::<Result<Vec<_>, _>>()?;

    let (trigger, go) = contexts[0].user_event()?;
    trigger.complete();
    for (file, graph) in
        [("stages.json", graphs[0].profiled()), ("launches.json", graphs[0].profiled_launches())]
    {
        fs::write(folder.join(file), graph.run(&[1; 64], 0, &go)?.profile().to_chrome_trace())?;
    }

    thread::scope(|scope| {
        for (ctx, graph) in contexts.iter().zip(&graphs) {
            for _ in 0..THREADS_PER_CONTEXT {
                scope.spawn(|| {
                    launch_in_a_row(ctx).and_then(|()| launch_behind_events(ctx, graph)).unwrap();
                });
            }
        }
    });
    Ok(())
}
