//! Kernel calls: their sizes, and every kind of argument.

use bytemuck::{Pod, Zeroable};
use gpu_graph::ErrorKind::InvalidArgument;
use gpu_graph::gpu_graph;
use gpu_graph::types::{Addressing, Filter, Float3, Float4, Int2, Sampler, Unorm8, f16};

use crate::support::{Result, kind_of, open};

#[test]
fn global_and_local_sizes() -> Result {
    gpu_graph! {
        graph Sizes(group: u32) -> (y: [u32; 5]) {
            unsafe kernels inline "
                #define FIRST (get_global_id(0) + get_global_id(1) + get_global_id(2) == 0)
                #define DIGITS(size) (size(0) * 100 + size(1) * 10 + size(2))
                kernel void grid(global uint *y, int at) { if (FIRST) y[at] = DIGITS(get_global_size); }
                kernel void group(global uint *y, int at) { if (FIRST) y[at] = DIGITS(get_local_size); }
                __attribute__((reqd_work_group_size(2, 1, 1)))
                kernel void pairs(global uint *y) { if (FIRST) y[4] = DIGITS(get_local_size); }";
            grid[4](y, 0);
            grid[4, 3](y, 1);
            grid[4, 3, 2](y, 2);
            group[4, 3, 2; group, 3, 1](y, 3);
            pairs[6](y);
            grid[0](y, 0);
        }
    }
    let graph = Sizes::new(&open())?;
    assert_eq!(graph.run(2)?.y, [411, 431, 432, 231, 211]);
    assert_eq!(kind_of(graph.run(3)), InvalidArgument);
    Ok(())
}

#[test]
fn numbers_vectors_and_structs() -> Result {
    #[derive(Clone, Copy, Pod, Zeroable)]
    #[repr(C)]
    struct Body {
        position: Float3,
        mass: f32,
        padding: [f32; 3],
    }
    gpu_graph! {
        graph Typed(byte: u64, single: f32, body: Body, bodies: &[Body], flat: &[f32; 4], halves: &[f16; 1])
            -> (out: [Float4; 4])
        {
            unsafe kernels inline "
                typedef struct { float3 position; float mass; } Body;
                kernel void show(uchar a, float b, float c, double d, int2 e, float2 f, Body body,
                                 constant Body *bodies, global const float4 *flat,
                                 global const half *halves, global float4 *out) {
                    out[0] = (float4)(a, b, c, (float)d);
                    out[1] = (float4)(convert_float2(e), f);
                    out[2] = (float4)(body.position, bodies->mass);
                    out[3] = *flat * vload_half(0, halves);
                }";
            show[1](byte, single, 1.5, 2.5, Int2::new([-1, 7]), [8.0, 9.0], body, bodies, flat, halves, out);
        }
    }
    let body = Body { position: [1.0, 2.0, 3.0].into(), mass: 4.0, padding: [0.0; 3] };
    let graph = Typed::new(&open())?;
    let run = |byte| graph.run(byte, 0.5, body, &[body], &[2.0; 4], &[f16::from_f32(0.25)]);
    let want = [[255.0, 0.5, 1.5, 2.5], [-1.0, 7.0, 8.0, 9.0], [1.0, 2.0, 3.0, 4.0], [0.5; 4]];
    assert_eq!(run(255)?.out, want.map(Float4::new));
    assert_eq!(kind_of(run(256)), InvalidArgument);
    Ok(())
}

#[test]
fn local_memory() -> Result {
    gpu_graph! {
        graph Reverse(x: &[u32; 4], group: usize) -> (y: [u32; 4]) {
            unsafe kernels inline "kernel void reverse(global const uint *x, global uint *y, local uint *t) {
                t[get_local_id(0)] = x[get_global_id(0)];
                barrier(CLK_LOCAL_MEM_FENCE);
                y[get_global_id(0)] = t[get_local_size(0) - 1 - get_local_id(0)];
            }";
            reverse[4; group](x, y, local[u32; group]);
        }
    }
    assert_eq!(Reverse::new(&open())?.run(&[1, 2, 3, 4], 2)?.y, [2, 1, 4, 3]);
    Ok(())
}

#[test]
fn images_and_samplers() -> Result {
    gpu_graph! {
        graph Sample(x: &image2d[[Unorm8; 4]; 2, 1], sampler: Sampler, at: f32) -> (y: image2d[[f32; 4]; 1, 1]) {
            unsafe kernels inline "kernel void sample(read_only image2d_t x, sampler_t sampler, float at, write_only image2d_t y) {
                write_imagef(y, (int2)(0, 0), read_imagef(x, sampler, (float2)(at, 0.5f)));
            }";
            sample[1](x, sampler, at, y);
        }
    }
    let (graph, pixels) = (Sample::new(&open())?, [[Unorm8(0); 4], [Unorm8(255); 4]]);
    for (sampler, at, want) in [
        (Sampler::pixels(Filter::Nearest, Addressing::ClampToEdge), 5.0, 1.0),
        (Sampler::pixels(Filter::Nearest, Addressing::ClampToBorder), 5.0, 0.0),
        (Sampler::pixels(Filter::Linear, Addressing::ClampToEdge), 1.0, 0.5),
        (Sampler::normalized(Filter::Nearest, Addressing::Repeat), 1.25, 0.0),
        (Sampler::normalized(Filter::Nearest, Addressing::Mirror), 1.25, 1.0),
    ] {
        let got = graph.run(&pixels, sampler, at)?.y[0][0];
        assert!((got - want).abs() < 0.01, "{sampler:?} gives {got}");
    }
    let repeating_pixels = Sampler::pixels(Filter::Nearest, Addressing::Repeat);
    assert_eq!(kind_of(graph.run(&pixels, repeating_pixels, 0.0)), InvalidArgument);
    Ok(())
}
