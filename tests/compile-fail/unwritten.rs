use gpu_graph::gpu_graph;

gpu_graph! {
    graph G(n: u32) -> (y: [f32; n], z: [f32; n]) {
        unsafe kernels inline "
            kernel void scale(global const float *in, global float *out, float factor, uint n) {
                out[get_global_id(0)] = factor * in[get_global_id(0) % n];
            }";
        let t: [f32; n];
        scale[n](t, y, 1.0, n);
        fill(t, 0);
    }
}

fn main() {}
