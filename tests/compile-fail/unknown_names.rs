use gpu_graph::gpu_graph;

gpu_graph! {
    graph G(n: u32, x: &[f32; n]) -> (y: [f32; n]) {
        unsafe kernels inline "
            kernel void scale(global const float *in, global float *out, float factor, uint n) {
                out[get_global_id(0)] = factor * in[get_global_id(0) % n];
            }";
        let smooth: [f32; n];
        stage blur = scael[n](x, smooth, 1.0, n);
        scale[n](smoth, y, 1.0, n) after blurr;
    }
}

// The stub keeps this from adding errors of its own.
fn main() {
    let graph = G::new(&gpu_graph::Context::open().unwrap()).unwrap();
    println!("{:?}", graph.run(1, &[1.0]).unwrap().y);
}
