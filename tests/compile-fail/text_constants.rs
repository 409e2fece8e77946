use gpu_graph::{Context, gpu_graph};

gpu_graph! {
    graph Spelling() {
        const SOURCE: &str;
        unsafe kernels SOURCE;
        unsafe kernels runtime SOURCE;
        unsafe kernels runtime "kernel void k() {}" declares "kernel void k();";
        unsafe kernels "a.cl" options "-w", "-Werror";
    }

    graph Calls(x: &[f32; 1]) {
        unsafe kernels runtime SOURCE declares "kernel void k(global float *x);" options FLAGS;
        unsafe kernels inline "" options NUMBER;
        const SOURCE: &str;
        const NUMBER: u32;
        require !SOURCE.is_empty();
        k[1](x);
        k[1](&x, 1);
        other[1](x);
    }

    graph Callee() {
        unsafe kernels runtime SOURCE declares "";
        const SOURCE: &str;
    }

    graph Caller() {
        const SOURCE: &str;
        Callee::<SOURCE>();
    }

    graph Hidden() {
        Callee::<{ concat!("", "") }>();
    }
}

fn main() -> gpu_graph::Result<()> {
    Callee::new(&Context::open()?, "").map(drop)
}
