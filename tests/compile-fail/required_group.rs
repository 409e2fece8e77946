use gpu_graph::gpu_graph;

gpu_graph! {
    graph G(n: u32) -> (y: [f32; n]) {
        unsafe kernels inline "
            kernel __attribute__((reqd_work_group_size(16, 16, 1))) void tile(global float *y) { *y = 0; }";
        const SIDE: u32 = 8;
        tile[n, n; SIDE, SIDE](y);
        tile[n](y);
    }
}

fn main() {}
