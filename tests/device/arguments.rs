//! Types, conversions and sizes.

use bytemuck::{Pod, Zeroable};
use gpu_graph::ErrorKind::{Build, InvalidArgument, OutOfMemory};
use gpu_graph::types::{Float3, Float4, Int2, f16};
use gpu_graph::{Buffer, gpu_graph};

use crate::support::{Result, fails, open};

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Point {
    position: Float3,
    mass: f32,
    padding: [f32; 3],
}

gpu_graph! {
    graph Typed(p: Point, points: &[Point; 1], flat: &[f32; 4], halves: &[f16; 1]) -> (out: [Float4; 3]) {
        unsafe kernels inline r#"
            typedef struct { float3 position; float mass; } Point;
            kernel void show(float a, uchar b, int2 c, float4 d, Point p, global const Point *points,
                             global const float4 *flat, global const half *halves, global float4 *out) {
                out[0] = (float4)(a, b, c.x, c.y) + d;
                out[1] = (float4)(p.position + points->position, p.mass * points->mass);
                out[2] = flat[0] * vload_half(0, halves);
            }
        "#;
        show[1](2.5, 200u64, Int2::new([-1, 7]), [0.0, 0.0, 0.0, 1.0], p, points, flat, halves, out);
    }

    graph Narrow(a: i64, b: u8) -> (x: [u32; 1]) {
        unsafe kernels "kernels/tests.cl";
        set[1](x, a * b - 1, 0);
    }

    graph Sized(n: u64, m: i32, group: u32, tile: u64) -> (x: [u32; n * n / m]) {
        unsafe kernels "kernels/tests.cl";
        iota[x.len()](x);
        stage reverse = reverse_groups[x.len(); group](x, local[u32; tile]);
    }

    graph ByDevice(x: &[f32; 1], bonus: f32) -> (y: [f32; 1]) {
        unsafe kernels inline r#"
            #if WIDE
            typedef double real; typedef ulong count; typedef struct { float a, b; } Extra;
            #else
            typedef float real; typedef uchar count; typedef struct { float a; } Extra;
            #endif
            kernel void scale(global const real *x, global real *y, real a, count b, Extra e) { y[0] = a * x[0] + b + e.a; }
        "#;
        const WIDE: bool;
        scale[1](x, y, 0.5, 3, bonus);
    }
}

#[test]
fn values_and_elements_take_the_kernels_types() -> Result {
    let point = Point { position: [1.0, 2.0, 3.0].into(), mass: 4.0, padding: [0.0; 3] };
    let out =
        Typed::new(&open())?.run(point, &[point], &[1.0, 2.0, 3.0, 4.0], &[f16::from_f32(0.5)])?;
    let want = [[2.5, 200.0, -1.0, 8.0], [2.0, 4.0, 6.0, 16.0], [0.5, 1.0, 1.5, 2.0]];
    assert_eq!(out.out, want.map(Float4::new));
    Ok(())
}

#[test]
fn integers_convert_with_a_check() -> Result {
    let ctx = open();
    let graph = Narrow::new(&ctx)?;
    assert_eq!(graph.run(1 << 25, 128)?.x, [u32::MAX]);
    fails(
        graph.launch(1 << 25, 129),
        InvalidArgument,
        &["`a * b - 1`", "out of range", "uint value"],
    );
    fails(graph.launch(0, 0), InvalidArgument, &["is -1"]);
    Ok(())
}

#[test]
fn sizes_are_checked_in_every_build() -> Result {
    let ctx = open();
    let graph = Sized::new(&ctx)?;
    assert_eq!(graph.run(2, 1, 2, 2)?.x, [1, 0, 3, 2]);
    fails(graph.launch(2, 0, 1, 1), InvalidArgument, &["`n * n / m`", "divides by zero"]);
    fails(graph.launch(2, -1, 1, 1), InvalidArgument, &["is -4"]);
    fails(graph.launch(u64::MAX, 1, 1, 1), InvalidArgument, &["overflows"]);
    fails(graph.launch(1 << 32, 2, 1, 1), OutOfMemory, &["address space"]);
    Ok(())
}

#[test]
fn a_bad_local_size_is_named_before_anything_runs() -> Result {
    let ctx = open();
    let graph = Sized::new(&ctx)?;
    let error =
        fails(graph.launch(100, 10, 64, 64), InvalidArgument, &["1000", "64", "next_multiple_of"]);
    assert_eq!((error.graph(), error.stage()), (Some("Sized"), Some("reverse")));
    fails(graph.launch(2, 1, 0, 1), InvalidArgument, &["local size 0"]);
    fails(graph.launch(1024, 1, 1 << 20, 1), InvalidArgument, &["1048576 work-items"]);
    assert_eq!(ctx.stats().commands, 0);
    Ok(())
}

#[test]
fn local_memory_of_zero_or_over_the_limit_is_an_error() -> Result {
    let ctx = open();
    let (graph, limit) = (Sized::new(&ctx)?, ctx.info().local_memory);
    fails(graph.launch(2, 1, 2, 0), InvalidArgument, &["reverse", "`__local`", "empty"]);
    fails(graph.launch(2, 1, 2, limit), InvalidArgument, &["reverse", &limit.to_string()]);
    Ok(())
}

#[test]
fn zero_elements_work_and_do_nothing() -> Result {
    gpu_graph! {
        graph Empty(x: &[u32], y: &mut Buffer<u32>) -> (z: [u32; x.len()], one: [u32; 1]) {
            unsafe kernels "kernels/tests.cl";
            let scratch: [u32; x.len()];
            pass[x.len()](x, scratch, 0);
            fill(y, 1);
            copy(scratch, z);
            host(&z, &mut y) { assert!(z.is_empty() && y.is_empty()) };
            fill(one, 7);
            add[0](one, 1);
        }
    }
    let ctx = open();
    let mut y = ctx.upload(&[])?;
    let out = Empty::new(&ctx)?.run(&[], &mut y)?;
    assert!(out.z.is_empty() && y.to_vec()?.is_empty() && ctx.host_buffer::<u8>(0)?.is_empty());
    assert_eq!((out.one[0], ctx.stats().kernels), (7, 0));
    Ok(())
}

#[test]
fn an_allocation_over_the_limit_gives_both_sizes() -> Result {
    let ctx = open();
    let (graph, limit) = (Sized::new(&ctx)?, ctx.info().max_allocation);
    fails(
        ctx.zeros::<u8>(limit as usize + 1),
        OutOfMemory,
        &[&limit.to_string(), &(limit + 1).to_string()],
    );
    fails(
        graph.launch(1 << 20, 1, 1, 1),
        OutOfMemory,
        &["`x`", "4398046511104", &limit.to_string()],
    );
    assert_eq!(graph.run(1, 1, 1, 1)?.x, [0]);
    Ok(())
}

#[test]
fn what_only_the_device_knows_is_checked_in_new() -> Result {
    let ctx = open();
    assert_eq!(ByDevice::new(&ctx, false)?.run(&[8.0], 10.0)?.y, [17.0]);
    fails(ByDevice::new(&ctx, true), Build, &["scale", "`double`", "`x`, a buffer of `f32`"]);
    Ok(())
}

#[test]
fn a_value_whose_size_only_the_device_knows_is_checked_at_launch() -> Result {
    gpu_graph! {
        graph Packet(p: [f32; 7]) -> (y: [f32; 1]) {
            unsafe kernels inline "typedef struct { float3 a; float b[COUNT]; } P; kernel void k(P p, global float *y) { *y = p.a.x; }";
            const COUNT: u32;
            k[1](p, y);
        }
    }
    fails(Packet::new(&open(), 4)?.launch([0.0; 7]), InvalidArgument, &["28 bytes", "32 bytes"]);
    Ok(())
}

#[test]
fn a_parameter_list_that_depends_on_the_device_is_checked_in_new() -> Result {
    gpu_graph! {
        graph Optional() -> (y: [u32; 1]) {
            unsafe kernels inline "
                kernel void k(global uint *y
                #if EXTRA
                    , uint extra
                #endif
                ) { *y = 5; }";
            const EXTRA: u8;
            k[1](y);
        }
    }
    let ctx = open();
    assert_eq!(Optional::new(&ctx, 0)?.run()?.y, [5]);
    fails(Optional::new(&ctx, 1), Build, &["1 arguments", "uint extra"]);
    Ok(())
}
