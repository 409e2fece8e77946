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

    graph Caller<T in [f32, u8]>() -> (y: [T; 1]) {
        Clear(&mut y);
        Clear::<T>(&mut y);
        Plain::<f32>();
    }

    graph Plain() {}
}

fn main() -> gpu_graph::Result<()> {
    let _: Clear<u8>;
    Ok(drop(Context::open()?))
}
