use gpu_graph::gpu_graph;

gpu_graph! {
    graph Named() {
        unsafe kernels inline "kernel void k() {} kernel void only() {}" as exact;
        unsafe kernels inline "kernel void k() {}" as fast;
        unsafe kernels inline "" as fast;
        k[1]();
        fsat::k[1]();
        fast::only[1]();
    }

    graph Unnamed() {
        unsafe kernels inline "kernel void k() {}";
        fast::k[1]();
    }

    graph Strings() {
        unsafe kernels "a.cl" as fast options "-w";
        unsafe kernels inline include_str!("absent.cl");
        unsafe kernels include_str!("named_programs.rs");
        unsafe kernels env!("GPU_GRAPH_NO_SUCH_VARIABLE");
        unsafe kernels inline format!("{}", 1);
    }
}

fn main() {}
