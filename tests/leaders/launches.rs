//! Every way in which a graph is launched.

use std::thread;

use gpu_graph::{Buffer, ErrorKind, gpu_graph};

use crate::Results::Integers;
use crate::{PASSES, Result, compare, noise, on_noise};

gpu_graph! {
    graph Heat(u: &mut Buffer<u32>, s: &mut Buffer<u32>, passes: u32) {
        unsafe kernels inline "
            kernel void jacobi(global const uint *restrict u, global uint *restrict next, int w, int h) {
                int x = get_global_id(0), y = get_global_id(1);
                if (x == 0 || y == 0 || x == w - 1 || y == h - 1) return;
                next[y * w + x] = u[y * w + x - 1] + u[y * w + x + 1] + 3 * u[(y - 1) * w + x] + u[(y + 1) * w + x];
            }
            kernel void rows(global uint *u, int w, int h) { int x = get_global_id(0); u[x] = u[(h - 2) * w + x]; u[(h - 1) * w + x] = u[w + x]; }
            kernel void columns(global uint *u, global uint *s, int w) {
                int y = get_global_id(0);
                u[y * w] = u[y * w + w - 2] + s[y];
                s[y] += u[y * w + w - 1] = u[y * w + 1];
            }";
        require u.len() == 131 * 77 && s.len() == 77;
        let (a, b) = (131, 77);
        let now: [u32; u.len()];
        let next: [u32; u.len()];
        copy(u, now);
        fill(next, 0);
        for _ in 0..passes {
            jacobi[a, b](now, next, a, b);
            rows[a](next, a, b);
            columns[b](next, s, a);
            swap(now, next);
        }
        copy(now, u);
    }

    graph Equalise(x: &mut Buffer<u32>, bins: &mut Buffer<u32>, passes: u32) {
        unsafe kernels inline "
            kernel void histogram(global const uint *x, global uint *bins, local uint *mine) {
                mine[get_local_id(0)] = 0;
                barrier(CLK_LOCAL_MEM_FENCE);
                atomic_inc(&mine[x[get_global_id(0)] >> 24]);
                barrier(CLK_LOCAL_MEM_FENCE);
                atomic_add(&bins[get_local_id(0)], mine[get_local_id(0)]);
            }
            kernel void prefix(global uint *bins, local uint *t) {
                int lid = get_local_id(0), n = get_local_size(0), out = 0, in = 1;
                t[lid] = bins[lid];
                barrier(CLK_LOCAL_MEM_FENCE);
                for (int d = 1; d < n; d *= 2) {
                    out = 1 - out; in = 1 - out;
                    t[out * n + lid] = t[in * n + lid] + (lid >= d ? t[in * n + lid - d] : 0);
                    barrier(CLK_LOCAL_MEM_FENCE);
                }
                bins[lid] = t[out * n + lid];
            }
            kernel void remap(global uint *x, global const uint *bins) { size_t i = get_global_id(0); x[i] = x[i] * 2654435761u + bins[x[i] >> 24]; }
            kernel void fade(global uint *bins) { bins[get_global_id(0)] >>= 9; }";
        require x.len() % 256 == 0 && bins.len() == 256;
        for _ in 0..passes {
            histogram[x.len(); 256](x, bins, local[u32; 256]);
            prefix[256; 256](bins, local[u32; 512]);
            remap[x.len()](x, bins);
            fade[256](bins);
        }
    }

    // The last group reads from all over a buffer that the others have just written.
    graph Skim(x: &mut Buffer<u32>) {
        unsafe kernels inline "
            kernel void stir(global uint *x, global const uint *s) { size_t i = get_global_id(0); x[i] = x[i] * 3 + s[i & 255]; }
            kernel void skim(global const uint *x, global uint *s, uint n) { uint i = get_global_id(0); s[i] += x[n - 1 - (i * 40503u + s[i] % 977) % n]; }";
        let a: [u32; 256];
        fill(a, 1);
        for _ in 0..PASSES {
            stir[x.len()](x, a);
            skim[256](x, a, x.len());
        }
    }
}

const HEAT: [usize; 2] = [131 * 77, 77];

#[test]
fn swaps() -> Result {
    compare(Integers, Heat::new, |ctx, g| on_noise(ctx, HEAT, |x, s| g.run(x, s, 51)))
}

#[test]
fn large_handovers_at_once() -> Result {
    compare(Integers, Skim::new, |ctx, g| {
        on_noise(ctx, [131_075, 10_001], |x, y| {
            let runs = [g.launch(x)?, g.launch(y)?];
            runs.into_iter().try_for_each(|run| run.wait().map(drop))
        })
    })
}

const PIXELS: [usize; 2] = [256 * 40, 256];

#[test]
fn captures() -> Result {
    compare(Integers, Equalise::new, |ctx, g| {
        on_noise(ctx, PIXELS, |x, s| {
            g.run(x, s, 20)?;
            let stream = ctx.stream()?;
            stream.begin_capture()?;
            drop(g.on(&stream).launch(x, s, 3)?);
            stream.fill(s, 1)?;
            drop(g.on(&stream).launch(x, s, 2)?);
            let replay = stream.end_capture()?;
            (0..5).try_for_each(|_| replay.run().and(replay.on(&stream).run()).map(drop))
        })
    })
}

#[test]
fn streams_that_threads_share() -> Result {
    compare(Integers, Equalise::new, |ctx, g| {
        let work = |groups: usize| {
            on_noise(ctx, [256 * groups, 256], |x, s| {
                let streams = [ctx.stream()?, ctx.stream()?];
                for turn in 0..6 {
                    drop(g.on(&streams[turn % 2]).launch(x, s, 4)?);
                }
                g.run(x, s, 3)
            })
        };
        thread::scope(|scope| {
            let threads = [33, 40, 47, 64].map(|groups| scope.spawn(move || work(groups)));
            let results = threads.into_iter().map(|it| it.join().unwrap());
            Ok(results.collect::<Result<Vec<_>>>()?.concat())
        })
    })
}

#[test]
fn profiles() -> Result {
    compare(Integers, Equalise::new, |ctx, g| {
        on_noise(ctx, PIXELS, |x, s| {
            g.run(x, s, 30)?;
            g.profiled_launches().run(x, s, 20)?;
            g.profiled().run(x, s, 2).map(drop)
        })
    })
}

#[test]
fn cancellation() -> Result {
    compare(Integers, Heat::new, |ctx, g| {
        let (mut x, mut s) = (ctx.upload(&noise(HEAT[0]))?, ctx.upload(&noise(HEAT[1]))?);
        let endless = g.launch(&mut x, &mut s, u32::MAX)?;
        thread::sleep(std::time::Duration::from_millis(5));
        endless.cancel();
        assert_eq!(endless.wait().unwrap_err().kind(), ErrorKind::Cancelled);
        on_noise(ctx, HEAT, |x, s| g.run(x, s, PASSES))
    })
}
