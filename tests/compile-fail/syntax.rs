use gpu_graph::gpu_graph;

gpu_graph! {
    graph G(n: u32, x: &[f32; n]) -> (y: [f32; n]) {
        unsafe kernels inline "
            kernel void scale(global const float *in, global float *out, float factor, uint n) {
                out[get_global_id(0)] = factor * in[get_global_id(0) % n];
            }";
        kernels "a.cl";
        scale[n, n; 8](x, y, 1.0, n);
        stage s = scale(x, y, 1.0, n);
        let t: [f32];
        host(x) {};
        raw(queue, &x) {};
        return;
    }
}

fn main() {}
