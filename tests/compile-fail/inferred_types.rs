use gpu_graph::gpu_graph;

type Real = f64;

gpu_graph! {
    graph G(n: u32, x: &[Real; n]) -> (y: [f32; n]) {
        unsafe kernels inline "
            kernel void scale(global const float *in, global float *out, float factor, uint n) {
                out[get_global_id(0)] = factor * in[get_global_id(0) % n];
            }";
        let (factor, count) = (f64::from(n), "many");
        scale[n](x, y, factor, count);
        scale[factor](y, y, 1.0, n);
        copy(x, y);
    }
}

fn main() {}
