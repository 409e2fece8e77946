use gpu_graph::{Buffer, gpu_graph};

gpu_graph! {
    graph G(n: u32, x: &[f32; n], kept: &Buffer<f32>) {
        unsafe kernels inline "
            kernel void scale(global const float *in, global float *out, float factor, uint n) {
                out[get_global_id(0)] = factor * in[get_global_id(0) % n];
            }";
        scale[n](x, kept, 1.0, n);
        fill(x, 0);
        host(&mut kept) {};
    }
}

fn main() {}
