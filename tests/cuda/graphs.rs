//! Work that repeats becomes CUDA Graphs, and computes what it did.

use cudarc::driver::sys::cuMemsetD32Async;
use gpu_graph::{Buffer, Context, gpu_graph};

use crate::{Result, cuda, through_both};

/// Too many for a resident group, and few enough to be launched early.
const WIDE: usize = 128 * 256;

gpu_graph! {
    graph Turn(n: usize, step: u32, from: &Buffer<u32>, to: &mut Buffer<u32>) {
        unsafe kernels inline "
            kernel void turn(global const uint *from, global uint *to, uint n, uint step) {
                uint i = get_global_id(0);
                to[i] = 3 * from[(i + 4099) % n] + from[n - 1 - i] + step;
            }";
        require n <= from.len() && n <= to.len();
        turn[n; 256](from, to, n as u32, step);
    }

    graph Passes(passes: u32, n: usize, first: u32, x: &mut Buffer<u32>) {
        unsafe kernels inline "
            kernel void turn(global const uint *from, global uint *to, uint n, uint step) {
                uint i = get_global_id(0);
                to[i] += 3 * from[(i + 4099) % n] + from[n - 1 - i] + step;
            }";
        require n <= x.len();
        let next: [u32; x.len()];
        for pass in 0..passes {
            fill(next, pass);
            turn[n; 256](x, next, n as u32, first + pass);
            copy(next[0..64], x[64..128]);
            turn[n; 256](next, x, n as u32, pass);
            swap(x, next);
        }
    }

    graph Diamond(n: usize, step: u32, x: &mut Buffer<u32>) {
        unsafe kernels inline "
            kernel void mix(global const uint *a, global const uint *b, global uint *to, uint n, uint step) {
                uint i = get_global_id(0), value = a[n - 1 - i];
                for (uint round = 0; round < step % 4 * 2000; round++) value = value * 1664525 + round;
                to[i] = value + 5 * b[(i + 4099) % n] + step;
            }";
        require x.len() == WIDE && n <= WIDE;
        let left: [u32; WIDE];
        let right: [u32; WIDE];
        let further: [u32; WIDE];
        mix[n; 256](x, x, left, n as u32, step);
        mix[n; 256](x, x, right, n as u32, step + 1);
        mix[n; 256](right, right, further, n as u32, step + 2);
        mix[n; 256](left, further, x, n as u32, step + 3);
    }

    graph Foreign(x: &mut Buffer<u32>, y: &mut Buffer<u32>) {
        require x.len() == WIDE;
        Turn(WIDE, 1, &y, &mut x);
        unsafe cuda(stream, &mut x) { cuMemsetD32Async(x, 2, WIDE, stream.cast()).result()? };
        Turn(WIDE, 1, &x, &mut y);
    }
}

fn numbers(ctx: &Context) -> Result<Buffer<u32>> {
    Ok(ctx.upload(&Vec::from_iter(0..WIDE as u32))?)
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn a_loop_with_new_values_sizes_and_buffers_agrees_with_opencl() -> Result {
    through_both(|ctx| {
        let (graph, mut all) = (Passes::new(ctx)?, [numbers(ctx)?, numbers(ctx)?]);
        for run in 0..12 {
            graph.launch(1001, WIDE - 256 * (run % 3), run as u32, &mut all[run % 2])?;
        }
        Ok([all[0].to_vec()?, all[1].to_vec()?])
    })
    .map(drop)
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn what_repeats_is_patched_and_not_instantiated_again() -> Result {
    let ctx = gpu_graph::Context::builder().api(gpu_graph::Api::Cuda).optimize(false).open()?;
    let (graph, mut x) = (Passes::new(&ctx)?, numbers(&ctx)?);
    graph.run(1, WIDE, 0, &mut x)?;
    assert_eq!(ctx.stats().cuda_graphs, 0);
    (0..100).try_for_each(|run| graph.run(4, WIDE, run, &mut x).map(drop))?;
    let before = ctx.stats();
    for run in 0..20 {
        graph.run(4, WIDE - 256 * run, run as u32, &mut numbers(&ctx)?)?;
    }
    let after = ctx.stats();
    assert!(after.cuda_graphs <= before.cuda_graphs + 1, "{before:?} {after:?}");
    assert!(after.cuda_graph_launches >= before.cuda_graph_launches + 18, "{before:?} {after:?}");
    Ok(())
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn branches_keep_their_edges() -> Result {
    through_both(|ctx| {
        let (graph, mut x) = (Diamond::new(ctx)?, numbers(ctx)?);
        for step in 0..600 {
            graph.run(WIDE - 256 * (step % 2), step as u32, &mut x)?;
        }
        assert_eq!(ctx.stats().cuda_graph_launches > 100, ctx.api() == gpu_graph::Api::Cuda);
        Ok(x.to_vec()?)
    })
    .map(drop)
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn a_cuda_stage_stands_between_its_neighbours() -> Result {
    let ctx = cuda()?;
    let (graph, mut x, mut y) = (Foreign::new(&ctx)?, numbers(&ctx)?, numbers(&ctx)?);
    for _ in 0..5 {
        graph.run(&mut x, &mut y)?;
        assert_eq!(y.to_vec()?, [9; WIDE]);
    }
    Ok(())
}
