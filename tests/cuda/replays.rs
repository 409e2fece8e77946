//! Programs that repeat until graphs, patches, tuning and early launches have set in, against the
//! kernels as written, through OpenCL. Each stage adds to what is there, so that no fault fades.

use std::thread;

use gpu_graph::types::{Short3, Uint3};
use gpu_graph::{Api, Buffer, Context, ErrorKind, Priority, gpu_graph};

use crate::Result;

/// Too many for a resident group, and few enough to be launched early.
const N: usize = 48 * 256;
const RUNS: u32 = 90;

const MIX: &str = "
    kernel void mix_in(global const uint *from, global uint *to, uint n, uint step) {
        uint i = get_global_id(0), value = from[n - 1 - i];
        to[i] = 3 * to[i] + (value ^ value >> 7) + step;
    }";

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Table([u32; 512]);

gpu_graph! {
    /// `step` may be any kernel that reads the first `n` of one buffer and updates those of the other.
    graph Chain(n: usize, passes: u32, step: u32, x: &mut Buffer<u32>, y: &mut Buffer<u32>) {
        unsafe kernels runtime SOURCE declares
            "kernel void mix_in(global const uint *from, global uint *to, uint n, uint step);" options FLAGS;
        const SOURCE: &str;
        const FLAGS: &str;
        require n <= x.len() && n <= y.len();
        for pass in 0..passes {
            mix_in[n; 64](&x, y, n as u32, step);
            mix_in[n; 64](&y, x, n as u32, step + pass);
        }
    }

    graph Mix(n: usize, step: u32, from: &Buffer<u32>, to: &mut Buffer<u32>) {
        unsafe kernels inline "
            kernel void mix_in(global const uint *from, global uint *to, uint n, uint step) {
                uint i = get_global_id(0), value = from[n - 1 - i];
                to[i] = 3 * to[i] + (value ^ value >> 7) + step;
            }";
        require n <= from.len() && n <= to.len();
        mix_in[n](from, to, n as u32, step);
    }

    graph Swaps(passes: u32, x: &mut Buffer<u32>, y: &mut Buffer<u32>, z: &mut Buffer<u32>) {
        unsafe kernels inline "
            kernel void mix_in(global const uint *from, global uint *to) {
                to[get_global_id(0)] += 3 * from[get_global_size(0) - 1 - get_global_id(0)] + 1;
            }";
        for _ in 0..passes {
            mix_in[N](x, y);
            swap(x, z);
            mix_in[N](y, x);
            mix_in[N](x, z);
            swap(x, y);
        }
    }

    graph Views(a: usize, b: usize, n: usize, x: &mut Buffer<u32>, y: &mut Buffer<u32>) {
        unsafe kernels inline "
            kernel void mix_in(global const uint *from, global uint *to, uint n) {
                uint i = get_global_id(0);
                to[i] = 3 * to[i] + (from ? from[n - 1 - i] : 9);
            }
            kernel void bytes(global const uchar *from, global uchar *to) {
                to[get_global_id(0)] += from[get_global_id(0) / 2];
            }
            kernel void ranged(global const uint *from, global uint *to) {
                to[get_global_id(0)] += from[get_global_size(0) - 1] + get_global_offset(0);
            }";
        for pass in 0..4 {
            mix_in[n](x[a..a + n], y[b..b + n], n as u32);
            mix_in[n / 2](y[..n / 2], y[n / 2..n], n as u32 / 2);
            bytes[n](y[b..] as _, x[a..] as _);
            mix_in[n](if (a + pass) % 3 == 0 { None } else { y[a..] }, x[b..], n as u32);
            ranged[b..b + n](x, y);
        }
    }

    graph Values(step: u32, table: Table, x: &mut Buffer<u32>, y: &mut Buffer<u32>) {
        unsafe kernels inline "
            typedef struct { uchar bytes[3]; } Odd;
            typedef struct { uint words[512]; } Table;
            kernel void small(char a, global const uint *from, ushort b, Odd c, global uint *to,
                              uchar d, long e, char2 f, double g, short3 h) {
                uint i = get_global_id(0);
                to[i] = 3 * to[i] + from[i ^ 4095] + a + 5 * b + 7 * c.bytes[i % 3] + 11 * d
                    + (e >> i % 40) + f.x * f.y + (uint)g + h.x + 2 * h.y + 3 * h.z;
            }
            kernel void large(uchar a, ulong16 b, global const uint *from, uchar c, Table d, uint3 e,
                              global uint *to) {
                uint i = get_global_id(0);
                to[i] += a + b.s0 + 3 * b.s7 + 5 * b.sf + c * d.words[from[i ^ 4095] % 512] + e.x * e.z;
            }";
        for pass in 0..3u32 {
            let v = step * 77 + pass;
            let (odd, pair) = ([v as u8, 2, step as u8], [v as i8, -3]);
            let (long, shorts) = (-(i64::from(v) << 33), Short3::from([v as i16, -2, 5]));
            let (longs, words) = ([u64::from(v) << 9; 16], Uint3::from([v, 1, step]));
            small[N](v as i8, x, v as u16, odd, y, step as u8, long, pair, f64::from(v), shorts);
            large[N](v as u8, longs, y, 3, table, words, x);
        }
    }

    graph Shared(group: usize, room: usize, x: &mut Buffer<u32>, y: &mut Buffer<u32>) {
        unsafe kernels inline "
            kernel void turn(global const uint *from, local uchar *low, local ulong4 *wide, local uint *far,
                             uint room, global uint *to) {
                uint i = get_global_id(0), me = get_local_id(0), other = get_local_size(0) - 1 - me;
                uint value = from[get_global_size(0) - 1 - i];
                low[me] = value, wide[me] = value >> 3, far[room - 1 - me] = value >> 5;
                barrier(CLK_LOCAL_MEM_FENCE);
                to[i] += low[other] + wide[other].w + far[room - 1 - other];
            }";
        require group <= room;
        for _ in 0..4 {
            turn[N; group](x, local[u8; group + 3], local[[u64; 4]; group], local[u32; room], room as u32, y);
            turn[N; group](y, local[u8; group], local[[u64; 4]; group], local[u32; group], group as u32, x);
        }
    }

    graph Constants(len: usize, x: &mut Buffer<u32>) {
        unsafe kernels inline "
            constant uint PRIMES[4] = {3, 5, 7, 11};
            kernel void pick(global const uint *from, global uint *table, uint len) {
                table[get_global_id(0) % len] = from[get_global_id(0) % len * 3];
            }
            kernel void look_up(constant uint *table, uint len, global uint *to) {
                uint i = get_global_id(0);
                to[i] = to[i] * PRIMES[i % 4] + table[i % len] + table[0];
            }";
        require len * 3 <= x.len();
        let table: [u32; len];
        for _ in 0..5 {
            pick[len](x, table, len as u32);
            look_up[N](table, len as u32, x);
        }
    }

    graph Histogram(bins: usize, x: &mut Buffer<u32>) {
        unsafe kernels inline "
            kernel void count(global const uint *x, global uint *counts, uint bins) {
                atomic_add(&counts[x[get_global_id(0)] / 8 % bins], get_global_id(0));
            }
            kernel void spread(global const uint *counts, global uint *x, uint bins) {
                x[get_global_id(0)] += counts[get_global_id(0) % bins];
            }";
        for _ in 0..5 {
            let counts: [u32; bins];
            count[N](x, counts, bins as u32);
            spread[N](counts, x, bins as u32);
        }
    }

    graph SlowReader(delay: u32, x: &mut Buffer<u32>, y: &mut Buffer<u32>) {
        unsafe kernels inline "
            kernel void read_late(global const uint *from, global uint *to, uint delay) {
                uint i = get_global_id(0), at = i;
                for (uint round = 0; round < delay; round++) at = at * 1664525 + round;
                to[i] += from[at % 12288];
            }
            kernel void overwrite(global uint *to, uint value) {
                to[get_global_id(0)] = value + get_global_id(0);
            }
            kernel void leave(global uint *to, uint below) {
                if (get_global_id(0) >= below) return;
                to[get_global_id(0)] += 1;
            }";
        for pass in 0..6u32 {
            read_late[N; 256](x, y, delay);
            leave[N; 256](x, 0);
            overwrite[N; 256](x, pass);
            read_late[N; 256](y, x, delay);
            fill(y[..100], pass);
            leave[N; 256](x, 77);
        }
    }

    graph Branches(sizes: [usize; 4], step: u32, x: &mut Buffer<u32>, a: &mut Buffer<u32>,
                   b: &mut Buffer<u32>, c: &mut Buffer<u32>) {
        unsafe kernels inline "
            kernel void quick(global const uint *from, global uint *to, uint step) {
                to[get_global_id(0)] += 3 * from[12287 - get_global_id(0)] + step;
            }
            kernel void slow(global const uint *from, global uint *to, uint step) {
                uint i = get_global_id(0), at = i;
                for (uint round = 0; round < 1500; round++) at = at * 1664525 + step;
                to[i] += from[at % 12288];
            }";
        slow[N](x, a, step);
        quick[sizes[0]](a, b, step);
        quick[sizes[1]](x, c, step);
        quick[N](c, x, step);
        slow[sizes[2]](c, a, step);
        swap(b, c);
        quick[sizes[3]](b, x, step);
        quick[N](x, b, step);
        quick[N](a, c, step);
    }

    graph TwoParts(a: &mut Buffer<u32>, b: &mut Buffer<u32>, from: &Buffer<u32>) {
        unsafe kernels inline "
            kernel void part(global const uint *from, global uint *to, uint delay) {
                uint i = get_global_id(0), value = from[i];
                for (uint round = 0; round < delay; round++) value = value * 1664525 + round;
                to[i] = 3 * to[i] + value;
            }";
        require a.len() <= from.len() && b.len() <= from.len();
        part[a.len()](from, a, 2000);
        part[b.len()](from, b, 0);
        part[a.len()](from, a, 0);
        part[b.len()](from, b, 1);
    }

    graph Overlap(at: usize, x: &mut Buffer<u32>, y: &Buffer<u32>) {
        TwoParts(&mut x[..9000], &mut x[at..at + 3000], &y);
    }

    graph Moves(at: usize, len: usize, value: u8, x: &mut Buffer<u8>, y: &mut Buffer<[u8; 3]>,
                z: &mut Buffer<[u32; 6]>, w: &mut Buffer<[u16; 4]>) {
        unsafe kernels inline "
            kernel void fold(global const uchar *y, global const uchar *z, global const uchar *w,
                             global uchar *x) {
                uint i = get_global_id(0);
                x[i] = 3 * x[i] + y[i * 3 + i % 3] + z[i * 24 + i % 24] + w[i * 8 + i % 8];
            }";
        for pass in 0..3u8 {
            let v = u32::from(value);
            fill(y[at..at + len], [value, pass, value]);
            fill(z[at..at + len], [v, 1, v, 1, v, u32::from(pass)]);
            fill(w[at..at + len], [v as u16, 2, 3, pass.into()]);
            fill(x[at..at + len % 64], value);
            fold[x.len()](y as _, z as _, w as _, x);
            copy(x[at..at + len], x[x.len() - len..]);
        }
    }

    graph Fallible(fails: bool, x: &mut Buffer<u32>, y: &mut Buffer<u32>, z: &mut Buffer<u32>) {
        host(&mut z[..1]) { z[0] += if fails { "" } else { "1" }.parse::<u32>()? };
        Swaps(2, &mut x, &mut y, &mut z);
    }

    graph Tall(h: usize, step: u32, x: &mut Buffer<u32>, y: &mut Buffer<u32>) {
        unsafe kernels inline "
            kernel void tall(global const uint *from, global uint *to, uint step) {
                uint row = get_group_id(1), rows = get_num_groups(1);
                to[get_global_id(1) - get_global_offset(1)] += from[rows - 1 - row] + step;
            }";
        require h <= x.len() && h <= y.len();
        tall[1, h; 1, 1](x, y, step);
        tall[0..1, 5..h + 5; 1, 1](y, x, step);
        tall[1, h / 2; 1, 1](x, y, step);
    }

    graph Varying(passes: usize, seed: usize, x: &mut Buffer<u32>, y: &mut Buffer<u32>) {
        unsafe kernels inline "
            kernel void mix_in(global const uint *from, global uint *to, uint step) {
                to[get_global_id(0)] += 3 * from[get_global_size(0) - 1 - get_global_id(0)] + step;
            }";
        for pass in 0..passes {
            let sizes = [0, 1, 33, 700, 4096, 9001, N];
            mix_in[sizes[(pass * seed) % 7]](x, y, pass);
            mix_in[sizes[(pass / 3 + seed) % 7]](y, x, seed);
        }
    }

    graph Temporaries(n: usize, x: &mut Buffer<u32>) -> (kept: Buffer<u32>) {
        let kept: [u32; n];
        for pass in 0..4 {
            let t: [u32; n + pass * 5000];
            Mix(n, 1, &x, &mut t);
            Mix(n, 2, &t, &mut kept);
            Mix(n, 3, &kept, &mut x);
        }
    }
}

fn open(optimize: bool) -> Result<Context> {
    Ok(Context::builder().api(Api::Cuda).optimize(optimize).open()?)
}

fn reference(like: &Context, optimize: bool) -> Result<Context> {
    Ok(Context::builder().api(Api::OpenCl).device(like.info().id).optimize(optimize).open()?)
}

#[track_caller]
fn assert_same(ours: &[u32], theirs: &[u32], what: &str) {
    let wrong: Vec<_> = (0..ours.len()).filter(|&at| ours[at] != theirs[at]).collect();
    assert!(
        wrong.is_empty(),
        "{what}: {} of {} differ, from {}",
        wrong.len(),
        ours.len(),
        wrong[0]
    );
}

/// `work` gets four buffers, and must leave the same in them through CUDA, tuned or not.
fn agrees(work: impl Fn(&Context, &mut [Buffer<u32>; 4]) -> Result) -> Result {
    let outcome = |ctx: &Context| -> Result<Vec<u32>> {
        let mut buffers = [1, 2, 3, 4].map(|seed| numbers(ctx, N, seed));
        work(ctx, &mut buffers)?;
        Ok(buffers.iter().map(Buffer::to_vec).collect::<gpu_graph::Result<Vec<_>>>()?.concat())
    };
    let contexts = [open(true)?, open(false)?];
    let expected = outcome(&reference(&contexts[0], false)?)?;
    for (ctx, what) in contexts.iter().zip(["tuned", "as written"]) {
        assert_same(&outcome(ctx)?, &expected, what);
        assert!(ctx.stats().cuda_graph_launches > 0, "{what}: nothing became a graph");
    }
    Ok(())
}

fn numbers(ctx: &Context, len: usize, seed: u64) -> Buffer<u32> {
    let mut random = fastrand::Rng::with_seed(seed);
    ctx.upload(&Vec::from_iter((0..len).map(|_| random.u32(..)))).unwrap()
}

/// Counts up, but dwells on some numbers, so that launches both differ from the last and repeat it.
fn steps() -> impl Iterator<Item = u32> {
    (0..RUNS).flat_map(|step| std::iter::repeat_n(step, if step % 30 == 29 { 20 } else { 1 }))
}

fn chain(ctx: &Context, source: &str, options: &str) -> Result<Chain> {
    // SAFETY: each source here stays within the first `n` elements.
    Ok(unsafe { Chain::new(ctx, source, options) }?)
}

/// `body` updates `to[i]`, and may use all that `before` defines.
fn source(before: &str, body: &str) -> String {
    format!(
        "{before} kernel void mix_in(global const uint *from, global uint *to, uint n, uint step) {{
            uint i = get_global_id(0);
            {body}
        }}"
    )
}

fn kernel_agrees(source: &str, options: &str) -> Result {
    agrees(|ctx, [x, y, ..]| {
        let graph = chain(ctx, source, options)?;
        for step in steps() {
            graph.launch(N - 64 * (step as usize % 3), 4, step, x, y)?;
        }
        Ok(())
    })
}

/// Every launch from the same numbers gives the bits that OpenCL gives.
fn rounds_alike(body: &str, options: &str) -> Result {
    let source = source("", &format!("float v = from[n - 1 - i] % 9973 * 0.37f + 0.11f; {body}"));
    for optimize in [false, true] {
        let ctx = open(optimize)?;
        let outcomes = |ctx: &Context, runs| -> Result<Vec<Vec<u32>>> {
            let (graph, start) = (chain(ctx, &source, options)?, numbers(ctx, N, 1));
            let run = |_| {
                let (mut x, mut y) = (start.try_clone()?, start.try_clone()?);
                graph.launch(N, 3, 7, &mut x, &mut y)?;
                x.read()
            };
            let reads = (0..runs).map(run).collect::<gpu_graph::Result<Vec<_>>>()?;
            reads.into_iter().map(|read| Ok(read.wait()?.to_vec())).collect()
        };
        let expected = outcomes(&reference(&ctx, optimize)?, 1)?;
        for (run, bits) in outcomes(&ctx, 50)?.iter().enumerate() {
            assert_same(bits, &expected[0], &format!("run {run}, optimize {optimize}"));
        }
    }
    Ok(())
}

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

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn restrict_pointers_see_what_the_kernel_before_wrote() -> Result {
    let source = "
        kernel void mix_in(global const uint *restrict from, global uint *restrict to, uint n, uint step) {
            uint first = from[0], i = get_global_id(0);
            if (i % 5 == step % 5 && i > 0) return;
            to[i] = 3 * to[i] + first + from[n - 1 - i] + from[from[i] % n];
        }";
    kernel_agrees(source, "")
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn local_variables_atomics_and_asynchronous_copies() -> Result {
    let body = "
        local uint tile[64], sum;
        if (get_local_id(0) == 0) sum = step;
        event_t copied = async_work_group_copy(tile, from + n - 64 - 64 * get_group_id(0), 64, 0);
        wait_group_events(1, &copied);
        barrier(CLK_LOCAL_MEM_FENCE);
        atomic_add(&sum, tile[get_local_id(0)]);
        barrier(CLK_LOCAL_MEM_FENCE);
        prefetch(from + i, 1);
        atomic_add(to + (i ^ 63), sum + tile[i % 64 ^ 1]);
        mem_fence(CLK_GLOBAL_MEM_FENCE);";
    kernel_agrees(&source("__attribute__((reqd_work_group_size(64, 1, 1)))", body), "")
}

const HELPERS: &str = r#"
    typedef struct { uint a; ulong b; uchar c[5]; } Bundle;
    constant char NAME[] = "a;b//c{";
    constant uint ODD[] = {1, 3, 5}, EVEN[] = {2, 4, 6};
    constant uint *constant TABLES[] = {ODD, EVEN};
    __attribute__((noinline)) uint place(void) { return get_global_id(0) + get_num_groups(0); }
    __attribute__((noinline)) Bundle bundle(uint v) {
        Bundle made = {v, place(), {1, 2, 3, 4, v}};
        return made;
    }
    __attribute__((noinline)) void add(global uint *to, Bundle it) { *to += it.a + it.b + it.c[it.a % 5]; }"#;
const WITH_HELPERS: &str = "
    uint own[24], v = from[n - 1 - i];
    for (int k = 0; k < 24; k++) own[k] = v >> k;
    switch (v % 9) {
        case 0: v += NAME[i % 7]; break;
        case 1: v *= TABLES[i % 2][step % 3]; break;
        case 2: v ^= own[i % 24]; break;
        case 3: v = rotate(v, step); break;
        case 4: v = mul_hi(v, v); break;
        case 5: v += popcount(v) + clz(v); break;
        case 6: v = ((ulong)v << 20) / (i + 1); break;
        case 7: to[i] += 1; return;
    }
    add(to + i, bundle(v));";

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn calls_tables_and_switches() -> Result {
    kernel_agrees(&source(HELPERS, WITH_HELPERS), "")
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn tables_beside_a_kernel_with_a_constant_parameter() -> Result {
    let other = "kernel void other(constant uint *c, global uint *to) { *to = *c; }";
    kernel_agrees(&(source(HELPERS, WITH_HELPERS) + other), "")
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn code_that_is_not_optimized() -> Result {
    let other = "kernel void other(constant uint *c, local uint *l, global uint *to) { *l = *c; *to = *l; }";
    kernel_agrees(&(source(HELPERS, WITH_HELPERS) + other), "-cl-opt-disable")
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn code_with_line_numbers() -> Result {
    kernel_agrees(&source(HELPERS, WITH_HELPERS), "-nv-line-info")
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn a_kernel_calls_a_kernel() -> Result {
    let inner = "
        __attribute__((noinline)) kernel void inner(global uint *to, uint v) {
            to[get_global_id(0)] += v;
        }";
    kernel_agrees(&source(inner, "inner(to, 3 * from[n - 1 - i] + step);"), "")
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn opencl_c_3() -> Result {
    let body = "
        to[get_global_linear_id()] +=
            3 * from[n - 1 - i] + get_local_linear_id() + get_enqueued_local_size(0);";
    kernel_agrees(&source("", body), "-cl-std=CL3.0")
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn a_product_from_before_a_branch_is_added_alike() -> Result {
    let body = "
        float p = (float)i * (step * 0.013f);
        if (p > 1000.0f) return;
        to[i] += as_uint(p + as_float((to[i] & 0x7fffff) | 0x42000000)) + from[n - 1 - i];";
    rounds_alike(body, "")
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn products_that_must_not_contract_round_alike() -> Result {
    rounds_alike("{\n#pragma OPENCL FP_CONTRACT OFF\n to[i] += as_uint(v * v + 0.3f * v); }", "")
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn relaxed_arithmetic_rounds_alike() -> Result {
    rounds_alike(
        "to[i] += as_uint(v / (i + 1) + sqrt(v) * v + native_sin(v));",
        "-cl-fast-relaxed-math",
    )
}
