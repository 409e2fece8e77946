//! A product that one stage stores is rounded before the next adds to it, however it gets there.

use gpu_graph::{Buffer, gpu_graph};

use super::Twins;
use crate::support::Result;

gpu_graph! {
    graph Handovers(case: &'static str, x: &Buffer<f32>, y: &mut Buffer<f32>, z: &mut Buffer<f32>) {
        unsafe kernels inline "
            #define I get_global_id(0)
            #define KERNEL(name, In, Out) kernel void name(global const In *in, global Out *out)
            KERNEL(times, float, float) { out[I] = in[I] * 1.7f; }
            KERNEL(plus, float, float) { out[I] = in[I] + 0.3f; }
            KERNEL(times_twice, float, float) { out[I] = in[I] * 1.7f; out[I] += 0.1f; out[I] *= 1.3f; }
            KERNEL(times_bits, float, uint) { out[I] = as_uint(in[I] * 1.7f); }
            KERNEL(plus_bits, uint, float) { out[I] = as_float(in[I]) + 0.3f; }
            KERNEL(times_vector, float, float4) { out[I] = in[I] * (float4)(1.1f, 1.3f, 1.7f, 1.9f); }
            KERNEL(plus_vector, float4, float) { out[I] = in[I].x + in[I].w; }
            KERNEL(to_bytes, float, char) { out[I] = in[I] * 100; }
            KERNEL(from_bytes, char, float) { out[I] = in[I] * 0.3f; }
            KERNEL(affine, float, float) { out[I] = (in[I] + 0.3f) * 1.7f; }
            kernel void scale(global float *x, float by) { x[I] *= by; }
            kernel void shift(global float *x, float by) { x[I] += by; }
            kernel void both(global const float *in, global float *a, global float *b) {
                a[I] = in[I] * 1.7f;
                b[I] = 0;
                b[I] = (a[I] + 0.3f) * 1.1f;
            }";
        if case == "register" { let t: [f32; 999]; times[999](x, t); plus[999](t, y); }
        if case == "memory" { times[999](x, y); plus[999](y, z); }
        if case == "in place" { scale[999](y, 1.7); shift[999](y, 1.7); }
        if case == "loaded again" { times_twice[999](x, y); plus[999](y, z); }
        if case == "two outputs" { let t: [f32; 999]; both[999](x, t, y); plus[999](y, z); }
        if case == "alike" { let t: [f32; 999]; affine[999](x, t); affine[999](t, y); }
        if case == "bits" { let t: [u32; 999]; times_bits[999](x, t); plus_bits[999](t, y); }
        if case == "vector" { let t: [[f32; 4]; 999]; times_vector[999](x, t); plus_vector[999](t, y); }
        if case == "bytes" { let t: [i8; 999]; to_bytes[999](x, t); from_bytes[999](t, y); }
    }
}

#[test]
fn fused_floats_have_the_same_bits() -> Result {
    let twins = Twins::new(Handovers::new)?;
    let cases = [
        "register",
        "memory",
        "in place",
        "loaded again",
        "two outputs",
        "alike",
        "bits",
        "vector",
        "bytes",
    ];
    for case in cases {
        let stages = twins.compare(case, |graph, [x, y, z]| graph.run(case, x, y, z).map(drop))?;
        assert_eq!(stages, 2, "{case}");
    }
    Ok(())
}
