//! Work that repeats becomes CUDA Graphs, and computes what it did.

use cudarc::driver::sys::cuMemsetD32Async;
use gpu_graph::{Buffer, Context, ErrorKind, gpu_graph};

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

    graph Ragged(x: &mut Buffer<u32>, y: &mut Buffer<u32>) {
        unsafe kernels inline "
            kernel void gather(global const uint *from, global uint *to, uint n, uint below) {
                uint i = get_global_id(0);
                if (i < below) to[i] = 3 * from[n - 1 - i] + from[i] + 1;
            }";
        require x.len() == WIDE && y.len() == WIDE;
        for _ in 0..300 {
            gather[WIDE - 7](x, y, WIDE as u32, WIDE as u32);
            gather[1](y, x, WIDE as u32, 0);
            gather[WIDE - 300](y, x, WIDE as u32, 20_001);
        }
    }

    graph Greedy(n: usize, x: &mut Buffer<u32>, y: &mut Buffer<u32>, z: &mut Buffer<u32>) {
        unsafe kernels inline "
            kernel void bump(global uint *x) { x[get_local_id(0)] += 1; }
            kernel void hoard(global const uint *x, global uint *y) {
                volatile uint own[125000];
                own[x[0] % 125000] = 1;
                y[0] = own[x[1] % 125000];
            }";
        require x.len() >= 2 && y.len() >= 1 && z.len() >= 2;
        bump[2; 2](x);
        stage greedy = hoard[n](x, y);
        bump[2; 2](z);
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
fn a_kernel_whose_work_items_all_leave_at_once_still_orders_its_neighbours() -> Result {
    through_both(|ctx| {
        let (graph, mut x, mut y) = (Ragged::new(ctx)?, numbers(ctx)?, numbers(ctx)?);
        (0..20).try_for_each(|_| graph.run(&mut x, &mut y).map(drop))?;
        assert_eq!(ctx.stats().cuda_graph_launches > 20, ctx.api() == gpu_graph::Api::Cuda);
        Ok(x.to_vec()?)
    })
    .map(drop)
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

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn a_launch_like_the_last_runs_and_counts_as_that_did() -> Result {
    through_both(|ctx| {
        let (graph, mut all) = (Diamond::new(ctx)?, [numbers(ctx)?, numbers(ctx)?]);
        for run in 0..600 {
            graph.run(WIDE, run / 50 * 4, &mut all[run as usize / 20 % 2])?;
            if run % 97 == 0 {
                ctx.trim();
            }
        }
        assert_eq!(ctx.stats().kernels, 4 * 600);
        Ok([all[0].to_vec()?, all[1].to_vec()?])
    })
    .map(drop)
}

/// The driver sets private memory aside for all work-items that the device can hold: here, 135 GB on
/// an H100. It only tries that in the launch.
#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn a_launch_that_the_driver_refuses_fails_only_its_own_stage() -> Result {
    let ctx = cuda()?;
    let _ballast = ctx.zeros::<u8>(ctx.info().total_memory as usize / 5)?;
    let graph = Greedy::new(&ctx)?;
    let (mut x, mut y, mut z) = (ctx.zeros(2)?, ctx.zeros(1)?, ctx.zeros(2)?);
    for _ in 0..6 {
        let error = graph.run(1, &mut x, &mut y, &mut z).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{error:#}");
        assert!(format!("{error:#}").contains("greedy"), "{error:#}");
        y.clear_error();
    }
    graph.run(0, &mut x, &mut y, &mut z)?;
    assert_eq!([x.to_vec()?, z.to_vec()?], [[7, 7]; 2]);
    Ok(())
}
