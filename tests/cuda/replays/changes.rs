//! Buffers, values, sizes and threads that change from launch to launch.

use std::thread;

use gpu_graph::{Buffer, Context, ErrorKind, Priority};

use super::programs::*;
use super::*;

const MIX: &str = "
    kernel void mix_in(global const uint *from, global uint *to, uint n, uint step) {
        uint i = get_global_id(0), value = from[n - 1 - i];
        to[i] = 3 * to[i] + (value ^ value >> 7) + step;
    }";

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn swaps_rotate_three_buffers() -> Result {
    agrees(|ctx, [x, y, z, _]| {
        let graph = Swaps::new(ctx)?;
        for step in steps() {
            graph.launch([1, 2, 3, 45, 0][step as usize / 7 % 5], x, y, z)?;
        }
        Ok(())
    })
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn views_offsets_and_null_pointers_change() -> Result {
    agrees(|ctx, [x, y, ..]| {
        let graph = Views::new(ctx)?;
        for step in steps().map(|step| step as usize) {
            graph.launch(step % 7, step * 5 % 131, 9000 + step % 4 * 777, x, y)?;
        }
        Ok(())
    })
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn values_of_every_size_change() -> Result {
    agrees(|ctx, [x, y, ..]| {
        let (graph, mut table) = (Values::new(ctx)?, Table([1; 512]));
        for step in steps() {
            table.0[511 - step as usize] = step;
            graph.launch(step / 2, table, x, y)?;
        }
        Ok(())
    })
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn groups_and_local_memory_change() -> Result {
    agrees(|ctx, [x, y, ..]| {
        let graph = Shared::new(ctx)?;
        for step in steps().map(|step| step as usize) {
            graph.launch([32, 256, 96][step / 2 % 3], [256, 9000, 1001, 300][step % 4], x, y)?;
        }
        Ok(())
    })
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn a_constant_table_is_written_by_the_kernel_before() -> Result {
    agrees(|ctx, [x, ..]| {
        let graph = Constants::new(ctx)?;
        for step in steps() {
            graph.launch([1, 64, 4096][step as usize / 4 % 3], x)?;
        }
        Ok(())
    })
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn atomics_add_into_scratch_that_starts_as_zeros() -> Result {
    agrees(|ctx, [x, ..]| {
        let graph = Histogram::new(ctx)?;
        for step in steps() {
            graph.launch([3, 256, 300_000][step as usize / 4 % 3], x)?;
        }
        Ok(())
    })
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn a_writer_waits_for_a_slow_reader() -> Result {
    agrees(|ctx, [x, y, ..]| {
        let graph = SlowReader::new(ctx)?;
        for step in steps() {
            graph.launch(step % 3 * 150, x, y)?;
        }
        Ok(())
    })
}

fn sizes(step: u32) -> [usize; 4] {
    [0, 1, 2, 3].map(|bit| if (step / 5) >> bit & 1 == 0 { N - step as usize % 2 } else { 0 })
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn empty_stages_keep_the_order_of_branches() -> Result {
    agrees(|ctx, [x, a, b, c]| {
        let graph = Branches::new(ctx)?;
        for step in steps() {
            graph.launch(sizes(step), step, x, a, b, c)?;
        }
        Ok(())
    })
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn branches_follow_other_lanes_and_are_profiled_now_and_then() -> Result {
    agrees(|ctx, [x, a, b, c]| {
        let (graph, mix) = (Branches::new(ctx)?, Mix::new(ctx)?);
        for step in steps() {
            mix.launch(N, step, x, a)?;
            mix.launch(N, step, b, c)?;
            match step % 11 {
                9 => drop(graph.profiled().launch([N; 4], 1, x, a, b, c)?),
                10 => drop(graph.profiled_launches().launch([N; 4], 1, x, a, b, c)?),
                _ => drop(graph.launch([N; 4], 1, x, a, b, c)?),
            }
            c.slice_mut(..3)?.write(&[step; 3])?;
        }
        Ok(())
    })
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn views_that_overlap_are_no_branches() -> Result {
    agrees(|ctx, [x, y, a, b]| {
        let (graph, parts) = (Overlap::new(ctx)?, TwoParts::new(ctx)?);
        for step in steps() {
            parts.launch(a, b, x)?;
            graph.launch([9000, 100][step as usize / 6 % 2], x, y)?;
        }
        Ok(())
    })
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn fills_and_copies_of_any_alignment_stand_between_kernels() -> Result {
    agrees(|ctx, [out, ..]| {
        let (graph, len) = (Moves::new(ctx)?, 4 * N);
        let mut x = ctx.zeros(len)?;
        let (mut y, mut z, mut w) = (ctx.zeros(len)?, ctx.zeros(len)?, ctx.zeros(len)?);
        for step in steps().map(|step| step as usize) {
            let (at, len) = ([0, 4, 1, 12][step / 4 % 4], [20_000, 4, 1003, 0, 36][step / 3 % 5]);
            graph.launch(at, len, (step % 3) as u8, &mut x, &mut y, &mut z, &mut w)?;
        }
        Ok(out.copy_from(&x.cast()?)?)
    })
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn a_graph_repeats_after_a_failure() -> Result {
    agrees(|ctx, [x, y, z, kept]| {
        let graph = Fallible::new(ctx)?;
        for step in 0..30 {
            if step % 10 == 6 {
                kept.copy_from(x)?;
                assert_eq!(graph.run(true, x, y, z).unwrap_err().kind(), ErrorKind::Host);
                [&mut *x, y, z].into_iter().try_for_each(|it| it.copy_from(kept))?;
            }
            graph.launch(false, x, y, z)?;
        }
        Ok(())
    })
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn a_graph_repeats_after_it_was_cancelled() -> Result {
    agrees(|ctx, [x, y, a, b]| {
        let graph = chain(ctx, MIX, "")?;
        for step in 0..4 {
            let run = graph.launch(N, u32::MAX - 9, step, a, b)?;
            graph.run(N, 300, step, x, y)?;
            run.cancel();
            assert_eq!(run.wait().unwrap_err().kind(), ErrorKind::Cancelled);
            a.copy_from(x)?;
            b.copy_from(y)?;
            graph.launch(N, 300, step, a, b)?;
        }
        Ok(())
    })
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn a_range_takes_now_one_grid_and_now_several() -> Result {
    agrees(|ctx, [out, ..]| {
        let (graph, len) = (Tall::new(ctx)?, 140_000);
        let (mut x, mut y) = (numbers(ctx, len, 5), numbers(ctx, len, 6));
        for step in 0..40 {
            graph.launch(
                [len, 65_535, 65_536, 300][step % 4] - step / 20,
                step as u32,
                &mut x,
                &mut y,
            )?;
        }
        let folded: Vec<u32> =
            x.to_vec()?.chunks(16).map(|it| it.iter().fold(0, |a, b| a ^ b)).collect();
        Ok(out.slice_mut(..folded.len())?.write(&folded)?)
    })
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn sizes_go_in_and_out_of_resident_groups() -> Result {
    agrees(|ctx, [x, y, ..]| {
        let graph = Varying::new(ctx)?;
        for run in 0..60 {
            graph.launch(150 + run / 20, run / 5, x, y)?;
            if run == 10 {
                ctx.synchronize()?;
                gpu_graph::__private::finish_builds(ctx);
            }
        }
        Ok(())
    })
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn buffers_and_graphs_are_dropped_in_flight() -> Result {
    agrees(|ctx, [x, y, ..]| {
        let (temporaries, mut graph) = (Temporaries::new(ctx)?, chain(ctx, MIX, "")?);
        for step in 0..60 {
            graph.launch(N, 20, step, x, &mut y.try_clone()?)?;
            temporaries.launch(N - step as usize % 3, x)?;
            match step % 20 {
                7 | 13 => ctx.trim(),
                19 => graph = chain(ctx, MIX, &format!("-D UNUSED={}", step / 40))?,
                _ => {}
            }
        }
        Ok(())
    })
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn more_graphs_repeat_than_are_kept() -> Result {
    agrees(|ctx, [x, y, ..]| {
        let (mix, stream) = (Mix::new(ctx)?, ctx.stream()?);
        let mut captures = Vec::new();
        for step in 0..280 {
            stream.begin_capture()?;
            for _ in 0..2 {
                mix.on(&stream).launch(N, step, x, y)?;
                mix.on(&stream).launch(N, step, y, x)?;
            }
            captures.push(stream.end_capture()?);
        }
        for capture in captures.iter().chain(&captures[..40]) {
            (0..4).try_for_each(|_| capture.launch().map(drop))?;
        }
        Ok(())
    })
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn random_captures_keep_their_order() -> Result {
    agrees(|ctx, out| {
        let (mix, parts, stream) = (Mix::new(ctx)?, TwoParts::new(ctx)?, ctx.stream()?);
        let mut all = Vec::from_iter((0..12).map(|seed| numbers(ctx, N, seed)));
        let mut random = fastrand::Rng::with_seed(1);
        for capture in 0..8 {
            stream.begin_capture()?;
            for step in 0..60 {
                random.shuffle(&mut all);
                let [a, b, c, ..] = &mut all[..] else { unreachable!() };
                match random.u8(..20) {
                    0 => drop(parts.on(&stream).launch(a, b, c)?),
                    1 if capture % 4 == 3 => stream.copy(a, b)?,
                    _ => drop(mix.on(&stream).launch(
                        [0, 300, N - 1, N][random.usize(..4)],
                        step,
                        a,
                        b,
                    )?),
                }
            }
            let graph = stream.end_capture()?;
            (0..12).try_for_each(|_| graph.launch().map(drop))?;
        }
        all.iter().try_for_each(|it| mix.launch(N, 0, it, &mut out[0]).map(drop))?;
        Ok(())
    })
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn streams_of_all_priorities_share_buffers() -> Result {
    agrees(|ctx, all| {
        let (graph, mut random) = (chain(ctx, MIX, "")?, fastrand::Rng::with_seed(2));
        let priorities = [Priority::High, Priority::Normal, Priority::Low];
        let streams = priorities.map(|priority| ctx.stream_with("any", priority).unwrap());
        for step in 0..400 {
            random.shuffle(all);
            let [x, y, ..] = all;
            graph.on(&streams[random.usize(..3)]).launch(N, 3, step / 50, x, y)?;
        }
        Ok(())
    })
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn threads_share_a_graph() -> Result {
    agrees(|ctx, all| {
        let (graph, branches) = (chain(ctx, MIX, "")?, Branches::new(ctx)?);
        let work = |x: &mut Buffer<u32>| -> gpu_graph::Result<()> {
            let [mut a, mut b, mut c] = [5, 6, 7].map(|seed| numbers(ctx, N, seed));
            for step in 0..40 {
                graph.launch(N, 40, step / 10, x, &mut a)?;
                branches.launch(sizes(step), 1, x, &mut a, &mut b, &mut c)?;
            }
            Ok(())
        };
        thread::scope(|scope| all.iter_mut().for_each(|x| _ = scope.spawn(|| work(x).unwrap())));
        Ok(())
    })
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn contexts_come_and_go_on_several_threads() -> Result {
    let work = |ctx: Context| -> Result<Vec<u32>> {
        let (graph, mut x) = (chain(&ctx, MIX, "")?, numbers(&ctx, N, 1));
        for step in 0..10 {
            graph.launch(N, 50, step, &mut x, &mut numbers(&ctx, N, 2))?;
        }
        let read = x.read()?;
        drop((graph, x, ctx));
        Ok(read.wait()?.to_vec())
    };
    let expected = work(reference(&open(true)?, false)?)?;
    let rounds =
        || (0..3).for_each(|_| assert_same(&work(open(true).unwrap()).unwrap(), &expected, "x"));
    thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(rounds)));
    Ok(())
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn direct_calls_take_slices_and_work_in_place() -> Result {
    agrees(|ctx, [x, y, ..]| {
        // SAFETY: the source is ours.
        let kernel = unsafe { ctx.program(MIX, "") }?.kernel("mix_in")?;
        let (stream, n) = (ctx.stream()?, 9216);
        stream.begin_capture()?;
        for step in 0..200 {
            let call = kernel.call().arg(x.slice(step..)?).arg(y.slice_mut(step % 5..)?);
            // SAFETY: both slices have `n` elements or more.
            unsafe { call.arg(n).arg(step).global([n]).on(&stream).launch() }?;
            let call = kernel.call().arg(y.slice(..N / 2)?).arg(y.slice_mut(N / 2..)?);
            // SAFETY: as above, for a half.
            unsafe { call.arg(N / 2).arg(1).global([N / 2]).on(&stream).launch() }?;
            std::mem::swap(x, y);
        }
        let graph = stream.end_capture()?;
        Ok((0..30).try_for_each(|_| graph.launch().map(drop))?)
    })
}
