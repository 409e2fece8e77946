//! The graphs that several tests run.

use gpu_graph::types::{Addressing, Filter, Sampler};
use gpu_graph::{Buffer, Event, Result, gpu_graph};

gpu_graph! {
    /// A bit of everything: transfers, two lanes, fusion, a host stage, a loop and an image.
    pub graph Mixed(input: &[u32; 3], kept: &mut Buffer<u32>) -> (out: [u32; 3], odd: [[u8; 3]; 3], red: [f32; 1]) {
        unsafe kernels inline "
            #define I get_global_id(0)
            kernel void twice(global const uint *x, global uint *y) { y[I] = 2 * x[I]; }
            kernel void flip(global const uint *x, global uint *y) { for (int k = 0; k < 1; k++) y[I] = x[2 - I]; }
            kernel void add(global const uint *x, global uint *y, uint k) { y[I] += k * x[I]; }
            kernel void look(read_only image2d_t image, sampler_t s, global float *red) { *red = read_imagef(image, s, (int2)(0)).x; }";
        let a: [u32; 3];
        let b: [u32; 3];
        let picture: image2d[[f32; 4]; 1, 1];
        twice[3](input, a);
        twice[3](a, out);
        flip[3](input, b);
        copy(b, kept);
        fill(odd, [1, 2, 3]);
        fill(picture, [0.5; 4]);
        look[1](picture, Sampler::pixels(Filter::Nearest, Addressing::ClampToEdge), red);
        host(&b, &mut out) { out[0] += b[0] };
        let passes = host(&b[1..2]) { b[0] };
        for k in 0..passes {
            add[3](b, out, k + 1);
        }
    }

    pub graph Walk(x: &mut Buffer<u32>, steps: u32) {
        unsafe kernels inline "kernel void walk(global const uint *x, global uint *y, uint step) { *y = 3 * *x + step; }";
        let y: [u32; 1];
        fill(x, 0);
        for step in 0..steps {
            walk[1](x, y, step);
            swap(x, y);
        }
    }

    pub graph Mark(x: &mut Buffer<u32>, go: &Event) {
        unsafe kernels inline "kernel void mark(global uint *x) { *x = 1; }";
        mark[1](x) after go;
    }
}

/// Panics if the run succeeds with a wrong answer.
pub fn run(graph: &Mixed, kept: &mut Buffer<u32>) -> Result<()> {
    let out = graph.run(&[1, 2, 3], kept)?;
    assert_eq!(
        (&out.out[..], &out.odd[..], out.red[0]),
        (&[16, 14, 15][..], &[[1, 2, 3]; 3][..], 0.5)
    );
    assert_eq!(kept.to_vec()?, [3, 2, 1]);
    Ok(())
}

pub fn walk(graph: &Walk, x: &mut Buffer<u32>, steps: u32) -> Result<()> {
    graph.run(x, steps)?;
    assert_eq!(
        x.to_vec()?,
        [(0..steps).fold(0u32, |x, step| x.wrapping_mul(3).wrapping_add(step))]
    );
    Ok(())
}
