use gpu_graph::{Buffer, Buffers, Image2d, gpu_graph};

#[derive(Buffers)]
struct Model {
    counts: Buffer<u32>,
    weights: Vec<Buffer<f32>>,
    picture: Image2d<f32>,
    eps: f32,
}

struct Underived(#[allow(dead_code)] Buffer<f32>);

#[derive(Buffers)]
struct Outer {
    inner: Underived,
}

gpu_graph! {
    graph G(m: &mut Model, y: &mut Buffer<f32>) {
        unsafe kernels inline "
            kernel void scale(global const float *in, global float *out) { *out = *in; }
            kernel void look(read_only image2d_t picture, global float *out) { *out = get_image_width(picture); }";
        scale[1](m.counts, y);
        scale[1](m.weights, y);
        scale[1](m.picture, y);
        scale[1](m.eps, y);
        scale[1](m.wieghts[0], y);
        look[1](m.weights[0], y);
        fill(m.weights[0], [1.0, 2.0]);
    }
}

gpu_graph! {
    graph Read(x: &Buffer<f32>) {}

    graph Unordered(m: &Model) {
        Read(*m.weights[0]);
    }
}

fn main() {}
