use gpu_graph::{Context, gpu_graph};

gpu_graph! {
    graph Wrong<REAL in [f32, f64]>(x: &[REAL], factor: f64) -> (y: [REAL; 1]) {
        unsafe kernels inline "kernel void k(global const float *x, REAL factor, global REAL *y) {}";
        k[1](x, factor, y);
        k[1](x, y);
        missing[1](y);
    }

    graph Clear<REAL in [f32, f64]>() -> (y: [REAL; 1]) {
        fill(y, 0);
    }
}

fn main() -> gpu_graph::Result<()> {
    let _: Clear<u8>;
    Ok(drop(Context::open()?))
}
