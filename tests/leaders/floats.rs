//! Floats must have the same bits in every run.

use gpu_graph::{Buffer, gpu_graph};

use crate::Results::Floats;
use crate::{PASSES, Result, compare, on_floats};

gpu_graph! {
    graph Normalise(x: &mut Buffer<f32>, s: &mut Buffer<f32>) {
        unsafe kernels inline "
            float block_sum(float v, __local float *scratch) {
                const int lid = get_local_id(0);
                scratch[lid] = v;
                for (int offset = get_local_size(0) / 2; offset > 0; offset >>= 1) {
                    barrier(CLK_LOCAL_MEM_FENCE);
                    if (lid < offset) scratch[lid] += scratch[lid + offset];
                }
                barrier(CLK_LOCAL_MEM_FENCE);
                return scratch[0];
            }
            __kernel void squares(__global float *x, __global const float *s, __global float *partial, __local float *scratch) {
                const size_t i = get_global_id(0);
                float v = fma(x[i], s[0], 0.01f);
                x[i] = v;
                float total = block_sum(fma(v, v, 0.0f), scratch);
                if (get_local_id(0) == 0) partial[get_group_id(0)] = total;
            }
            __kernel void total(__global const float *partial, __global float *s, __local float *scratch) {
                float all = block_sum(partial[get_local_id(0)], scratch);
                if (get_local_id(0) == 0) s[1] = all;
            }
            __kernel void factor(__global float *s) { s[0] = s[2] / sqrt(s[1]) * 128.0f; }";
        require x.len() == 128 * 128 && s.len() == 3;
        let partial: [f32; 128];
        for _ in 0..PASSES {
            squares[x.len(); 128](x, s, partial, local[f32; 128]);
            total[128; 128](partial, s, local[f32; 128]);
            factor[1](s);
        }
    }

    graph Means(x: &mut Buffer<f32>, s: &mut Buffer<f32>) {
        unsafe kernels inline "
            __kernel __attribute__((reqd_work_group_size(96, 1, 1)))
            void mean(__global float *x, __global float *s, __local float *row) {
                row[get_local_id(0)] = x[get_global_id(0)];
                barrier(CLK_LOCAL_MEM_FENCE);
                float sum = 0;
                for (int k = 0; k < 96; k += 8) sum += row[k];
                x[get_global_id(0)] = (sum + row[get_local_id(0)]) / (get_local_size(0) - 83);
                if (get_local_id(0) == 0) s[get_group_id(0)] = sum / get_local_size(0);
            }
            __kernel __attribute__((reqd_work_group_size(96, 1, 1)))
            void decay(__global float *s) { s[get_global_id(0)] = get_local_size(0) * 0.013f - s[get_global_id(0)]; }";
        require x.len() == 96 * 96 && s.len() == 96;
        for _ in 0..PASSES {
            mean[x.len()](x, s, local[f32; 96]);
            decay[96](s);
        }
    }

    // No leader: only small stages that make a float of the size of their group.
    graph Widths(x: &mut Buffer<f32>, s: &mut Buffer<f32>) {
        unsafe kernels inline "
            kernel void shift(global const float *x, global float *y) {
                size_t i = get_global_id(0);
                y[i] = get_local_size(0) * 0.1f - x[47 - i];
            }";
        require x.len() == 48 && s.len() == 48;
        for _ in 0..PASSES {
            shift[48; 12](x, s);
            shift[48; 12](s, x);
        }
    }

    graph Stored(x: &mut Buffer<f32>, s: &mut Buffer<f32>) {
        unsafe kernels inline "
            kernel void weigh(global float *x, global float *w, global const float *s, local float *l, local float *m) {
                size_t i = get_global_id(0), me = get_local_id(0);
                l[me] = 7.0f;
                m[me] = x[i];
                w[i] = 3.0f;
                float a = m[me] / w[get_global_id(0)];
                x[i] = a;
                float b = a / w[i], c = s[me] / l[get_local_id(0)];
                barrier(CLK_LOCAL_MEM_FENCE);
                x[i] = fma(fmax(b, c) / l[me], 2.0f, m[get_local_size(0) - 1 - me] / w[i]);
            }
            kernel void pick(global const float *x, global float *s) { s[get_global_id(0)] += x[get_global_id(0) * 150]; }";
        require x.len() == 64 * 160 && s.len() == 64;
        let w: [f32; x.len()];
        for _ in 0..PASSES {
            weigh[x.len(); 64](x, w, s, local[f32; 64], local[f32; 64]);
            pick[64](x, s);
            weigh[64; 64](x, w, s, local[f32; 64], local[f32; 64]);
        }
    }

    // `restrict` that the parameters of the kernel do not show.
    graph Hidden(x: &mut Buffer<f32>, s: &mut Buffer<f32>) {
        unsafe kernels inline "
            typedef global float *restrict floats;
            typedef local float *restrict tile;
            kernel void weigh(floats x, floats w, tile l, tile m) {
                size_t i = get_global_id(0), me = get_local_id(0);
                float v = x[i];
                l[me] = 7.0f;
                m[me] = v;
                w[i] = 3.0f;
                x[i] = v / l[me];
                float b = v / w[i];
                barrier(CLK_LOCAL_MEM_FENCE);
                x[i] = fma(b, 2.0f, fma(x[i], 1.0f, m[63 - me] / w[i] / 1.75f));
            }
            kernel void pick(global const float *x, global float *s) { s[get_global_id(0)] = x[get_global_id(0) * 150]; }";
        require x.len() == 64 * 160 && s.len() == 64;
        let w: [f32; x.len()];
        for _ in 0..PASSES {
            weigh[x.len(); 64](x, w, local[f32; 64], local[f32; 64]);
            pick[64](x, s);
            weigh[64; 64](x, w, local[f32; 64], local[f32; 64]);
        }
    }
}

#[test]
fn a_reduction_keeps_its_bits() -> Result {
    compare(Floats, Normalise::new, |ctx, g| on_floats(ctx, [128 * 128, 3], |x, s| g.run(x, s)))
}

#[test]
fn a_required_group_as_a_divisor_keeps_its_bits() -> Result {
    compare(Floats, Means::new, |ctx, g| on_floats(ctx, [96 * 96, 96], |x, s| g.run(x, s)))
}

#[test]
fn a_local_size_as_a_factor_keeps_its_bits() -> Result {
    compare(Floats, Widths::new, |ctx, g| on_floats(ctx, [48, 48], |x, s| g.run(x, s)))
}

#[test]
fn stored_constants_as_divisors_keep_their_bits() -> Result {
    compare(Floats, Stored::new, |ctx, g| on_floats(ctx, [64 * 160, 64], |x, s| g.run(x, s)))
}

#[test]
fn restrict_in_a_typedef_keeps_its_bits() -> Result {
    compare(Floats, Hidden::new, |ctx, g| on_floats(ctx, [64 * 160, 64], |x, s| g.run(x, s)))
}
