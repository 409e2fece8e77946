//! The graphs that the tests repeat.

use gpu_graph::types::{Short3, Uint3};
use gpu_graph::{Buffer, gpu_graph};

use super::N;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Table(pub [u32; 512]);

gpu_graph! {
    /// `step` may be any kernel that reads the first `n` of one buffer and updates those of the other.
    pub graph Chain(n: usize, passes: u32, step: u32, x: &mut Buffer<u32>, y: &mut Buffer<u32>) {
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

    pub graph Mix(n: usize, step: u32, from: &Buffer<u32>, to: &mut Buffer<u32>) {
        unsafe kernels inline "
            kernel void mix_in(global const uint *from, global uint *to, uint n, uint step) {
                uint i = get_global_id(0), value = from[n - 1 - i];
                to[i] = 3 * to[i] + (value ^ value >> 7) + step;
            }";
        require n <= from.len() && n <= to.len();
        mix_in[n](from, to, n as u32, step);
    }

    pub graph Swaps(passes: u32, x: &mut Buffer<u32>, y: &mut Buffer<u32>, z: &mut Buffer<u32>) {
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

    pub graph Views(a: usize, b: usize, n: usize, x: &mut Buffer<u32>, y: &mut Buffer<u32>) {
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

    pub graph Values(step: u32, table: Table, x: &mut Buffer<u32>, y: &mut Buffer<u32>) {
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

    pub graph Shared(group: usize, room: usize, x: &mut Buffer<u32>, y: &mut Buffer<u32>) {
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

    pub graph Constants(len: usize, x: &mut Buffer<u32>) {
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

    pub graph Histogram(bins: usize, x: &mut Buffer<u32>) {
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

    pub graph SlowReader(delay: u32, x: &mut Buffer<u32>, y: &mut Buffer<u32>) {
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

    pub graph Branches(sizes: [usize; 4], step: u32, x: &mut Buffer<u32>, a: &mut Buffer<u32>,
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

    pub graph TwoParts(a: &mut Buffer<u32>, b: &mut Buffer<u32>, from: &Buffer<u32>) {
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

    pub graph Overlap(at: usize, x: &mut Buffer<u32>, y: &Buffer<u32>) {
        TwoParts(&mut x[..9000], &mut x[at..at + 3000], &y);
    }

    pub graph Moves(at: usize, len: usize, value: u8, x: &mut Buffer<u8>, y: &mut Buffer<[u8; 3]>,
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

    pub graph Fallible(fails: bool, x: &mut Buffer<u32>, y: &mut Buffer<u32>, z: &mut Buffer<u32>) {
        host(&mut z[..1]) { z[0] += if fails { "" } else { "1" }.parse::<u32>()? };
        Swaps(2, &mut x, &mut y, &mut z);
    }

    pub graph Tall(h: usize, step: u32, x: &mut Buffer<u32>, y: &mut Buffer<u32>) {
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

    pub graph Varying(passes: usize, seed: usize, x: &mut Buffer<u32>, y: &mut Buffer<u32>) {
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

    pub graph Temporaries(n: usize, x: &mut Buffer<u32>) -> (kept: Buffer<u32>) {
        let kept: [u32; n];
        for pass in 0..4 {
            let t: [u32; n + pass * 5000];
            Mix(n, 1, &x, &mut t);
            Mix(n, 2, &t, &mut kept);
            Mix(n, 3, &kept, &mut x);
        }
    }
}
