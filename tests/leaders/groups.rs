//! Groups of every shape, and the usual algorithms with barriers.

use gpu_graph::{Buffer, gpu_graph};

use crate::Results::Integers;
use crate::{PASSES, Result, compare, on_noise};

gpu_graph! {
    graph Product(c: &mut Buffer<u32>, a: &mut Buffer<u32>) {
        unsafe kernels inline "
            #define TS 16
            __kernel void gemm(const int N, const int K, const __global uint *A, __global uint *C, __local uint *As, __local uint *Bs) {
                const int row = get_local_id(1), col = get_local_id(0);
                const int gr = TS * get_group_id(1) + row, gc = TS * get_group_id(0) + col;
                uint acc = 0;
                for (int t = 0; t < K / TS; t++) {
                    As[row * TS + col] = A[gr * K + TS * t + col];
                    Bs[row * TS + col] = A[(TS * t + row) * N + gc];
                    barrier(CLK_LOCAL_MEM_FENCE);
                    for (int k = 0; k < TS; k++) acc += As[row * TS + k] * Bs[k * TS + col];
                    barrier(CLK_LOCAL_MEM_FENCE);
                }
                C[gr * N + gc] += acc;
            }
            // As many work-items as a group of the product, in another shape.
            __kernel void turn(__global const uint *C, __global uint *A, __local uint *tile) {
                int x = get_local_id(0), y = get_local_id(1), w = get_local_size(0), h = get_local_size(1);
                tile[x * h + y] = C[(y * w + x) * 36];
                barrier(CLK_LOCAL_MEM_FENCE);
                A[(y * w + x) * 12] ^= tile[y * w + x] >> 3;
            }
            __kernel void bump(__global uint *A) { A[get_global_id(1) * 96 + get_global_id(0)] += get_global_size(1); }";
        require c.len() == 96 * 96 && a.len() == 96 * 32;
        for _ in 0..PASSES {
            gemm[96, 96; 16, 16](96, 32, a, c, local[u32; 256], local[u32; 256]);
            turn[8, 32; 8, 32](c, a, local[u32; 256]);
            bump[95, 31](a);
        }
    }

    graph Volume(x: &mut Buffer<u32>, s: &mut Buffer<u32>, group: [usize; 3]) {
        unsafe kernels inline "
            size_t in_group(void) { return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0); }
            size_t in_grid(void) { return (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0); }
            kernel void blur(global uint *x, global const uint *s, local uint *brick) {
                size_t n = get_local_size(0) * get_local_size(1) * get_local_size(2);
                if (get_group_id(2) == 1 && get_group_id(0) % 2) return;
                brick[in_group()] = x[in_grid()];
                barrier(CLK_LOCAL_MEM_FENCE);
                x[in_grid()] += 3 * brick[(in_group() + 1) % n] + s[in_grid() % 24] + get_num_groups(1) * get_work_dim();
            }
            kernel void probe(global const uint *x, global uint *s) {
                uint i = get_global_id(1) * get_global_size(0) + get_global_id(0);
                s[i] = x[i * 417] + get_group_id(0) + 7 * get_group_id(1) + 31 * get_local_id(1)
                    + 101 * get_num_groups(1) + 1009 * get_local_size(2) + 5 * get_local_id(2) + get_work_dim();
            }";
        require x.len() == 24 * 30 * 14 && s.len() == 24;
        for _ in 0..PASSES / 2 {
            blur[24, 30, 14; group[0], group[1], group[2]](x, s, local[u32; group.iter().product::<usize>()]);
            probe[6, 4; 3, 2](x, s);
        }
    }

    // One kernel is a leader and a step, and its size crosses the limit of a step.
    graph Shrink(x: &mut Buffer<u32>, s: &mut Buffer<u32>) {
        unsafe kernels inline "
            kernel void reduce(global const uint *in, global uint *out, uint n, local uint *sdata) {
                uint tid = get_local_id(0), i = get_global_id(0);
                sdata[tid] = i < n ? in[i] : 0;
                barrier(CLK_LOCAL_MEM_FENCE);
                for (uint s = get_local_size(0) / 2; s > 0; s >>= 1) {
                    if (tid < s) sdata[tid] += sdata[tid + s];
                    barrier(CLK_LOCAL_MEM_FENCE);
                }
                if (tid == 0) out[get_group_id(0)] = sdata[0];
            }
            kernel void add(global uint *x, global const uint *s) { x[get_global_id(0)] += (s[0] >> 7) + get_global_size(0); }";
        require x.len() == 20_000 && s.len() == 1;
        let first: [u32; 313];
        let second: [u32; 5];
        for pass in 0..PASSES as usize {
            let n = 1 + pass * 7919 % 20_000;
            let (m, k) = (n.div_ceil(64), n.div_ceil(64 * 64));
            reduce[m * 64; 64](x, first, n, local[u32; 64]);
            reduce[k * 64; 64](first, second, m, local[u32; 64]);
            reduce[64; 64](second, s, k, local[u32; 64]);
            add[n](x, s);
            add[n % 50](x, s);
        }
    }

    graph Sort(x: &mut Buffer<u32>, s: &mut Buffer<u32>) {
        unsafe kernels inline "
            kernel void bitonic(global uint *keys, global const uint *salt, local uint *aux) {
                int i = get_local_id(0), wg = get_local_size(0);
                keys += get_group_id(0) * wg;
                aux[i] = keys[i] * 2654435761u + salt[i];
                barrier(CLK_LOCAL_MEM_FENCE);
                for (int length = 1; length < wg; length <<= 1) {
                    bool direction = (i & (length << 1)) != 0;
                    for (int inc = length; inc > 0; inc >>= 1) {
                        int j = i ^ inc;
                        uint mine = aux[i], theirs = aux[j];
                        bool smaller = theirs < mine || (theirs == mine && j < i);
                        barrier(CLK_LOCAL_MEM_FENCE);
                        aux[i] = smaller ^ (j < i) ^ direction ? theirs : mine;
                        barrier(CLK_LOCAL_MEM_FENCE);
                    }
                }
                keys[i] = aux[i];
            }
            kernel void medians(global const uint *keys, global uint *s) { s[get_global_id(0)] = keys[get_global_id(0) * 64 + 32]; }";
        require x.len() == 64 * 64 && s.len() == 64;
        let pivots: [u32; 64];
        for _ in 0..PASSES {
            bitonic[x.len(); 64](x, s, local[u32; 64]);
            medians[64](x, pivots);
            bitonic[64; 64](pivots, s, local[u32; 64]);
            medians[1](pivots, s);
        }
    }
}

#[test]
fn tiled_product() -> Result {
    compare(Integers, Product::new, |ctx, g| on_noise(ctx, [96 * 96, 96 * 32], |x, s| g.run(x, s)))
}

#[test]
fn odd_3d_groups() -> Result {
    compare(Integers, Volume::new, |ctx, g| {
        on_noise(ctx, [24 * 30 * 14, 24], |x, s| {
            [[4, 5, 2], [1, 3, 7], [1, 1, 1]]
                .into_iter()
                .try_for_each(|group| g.run(x, s, group).map(drop))
        })
    })
}

#[test]
fn changing_sizes() -> Result {
    compare(Integers, Shrink::new, |ctx, g| on_noise(ctx, [20_000, 1], |x, s| g.run(x, s)))
}

#[test]
fn bitonic_sort() -> Result {
    compare(Integers, Sort::new, |ctx, g| on_noise(ctx, [64 * 64, 64], |x, s| g.run(x, s)))
}
