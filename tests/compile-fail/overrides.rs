use gpu_graph::{Buffer, gpu_graph};

gpu_graph! {
    graph G(kept: &Buffer<f32>, out: &mut Buffer<f32>) {
        unsafe kernels inline "
            void elsewhere(global float *p);
            kernel void store(global float *p) { p[0] = 1; }
            kernel void hand_on(global float *p) { elsewhere(p); }";
        store[1](&out);
        hand_on[1](kept);
    }
}

fn main() {}
