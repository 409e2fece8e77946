use gpu_graph::{Buffer, Buffers, gpu_graph};

#[derive(Buffers)]
struct Model {
    weights: Vec<Buffer<f32>>,
    eps: f32,
}

gpu_graph! {
    graph G(m: &Model, data: &[[f32; 2]], y: &mut Buffer<f32>) {
        unsafe kernels inline "kernel void scale(global const float *in, global float *out) { *out = *in; }";
        let levels: [[f32; 4] for _ in 0..3];
        scale[1](levels[0], m.weights[0]);
        for w in &m.weights {
            scale[1](y, w);
        }
        let mut current = &m.weights[0];
        scale[1](current, y);
        scale[1](data[0].weights, y);
        host(&mut y) { y[0] = m.eps; };
        Other(m);
    }

    graph Unwritten(y: &mut Buffer<f32>) {
        let levels: [[f32; 4] for _ in 0..3];
        copy(levels[0], y);
    }

    graph Other(m: &Model) {
        require m.eps > 0.0;
    }
}

gpu_graph! {
    graph Entries() {
        let levels: [f32 for _ in 0..3];
    }
}

#[derive(Buffers)]
enum Either {}

#[derive(Buffers)]
struct Borrowed<'a>(&'a Buffer<f32>);

fn main() {}
