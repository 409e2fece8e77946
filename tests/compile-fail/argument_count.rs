use gpu_graph::gpu_graph;

gpu_graph! {
    graph G(n: u32, x: &[f32; n]) -> (y: [f32; n]) {
        unsafe kernels inline "
            kernel void scale(global const float *in, global float *out, float factor, uint n) {
                out[get_global_id(0)] = factor * in[get_global_id(0) % n];
            }";
        scale[n](x, y, 1.0);
    }
}

fn main() {}
