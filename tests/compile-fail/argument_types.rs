use gpu_graph::gpu_graph;

gpu_graph! {
    graph G(n: u32, wide: f64, whole: i32, counts: &[u32; n], x: &[f32; n]) -> (y: [f32; n]) {
        unsafe kernels inline "
            kernel void scale(global const float *in, global float *out, float factor, uint n) {
                out[get_global_id(0)] = factor * in[get_global_id(0) % n];
            }";
        scale[n](counts, y, wide, n);
        scale[n](x, y, whole, 0.5);
        scale[n](x, y, 2, x);
        scale[x](n, local[f32; 4], 1.0, n);
    }
}

fn main() {}
