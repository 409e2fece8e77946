use gpu_graph::gpu_graph;

gpu_graph! {
    graph G() {
        unsafe kernels inline "#define BLOCK 8";
        unsafe kernels inline "kernel void twin() {}";
        unsafe kernels inline "kernel void twin() {}";
        unsafe kernels inline "#include <missing.h>";
        const BLOCK: u32 = 16;
        twin[1]();
    }
}

fn main() {}
