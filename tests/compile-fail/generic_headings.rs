use gpu_graph::gpu_graph;

gpu_graph! { graph Unlisted<REAL>() {} }
gpu_graph! { graph Empty<REAL in []>() {} }
gpu_graph! { graph Unspelled<INDEX in [u32, usize]>() {} }
gpu_graph! { graph Repeated<REAL in [f32, f64, f32]>() {} }
gpu_graph! { graph Twice<REAL in [f32], REAL in [f64]>() {} }
gpu_graph! { graph Number<const N: u32>() {} }
gpu_graph! { graph Shadowed<T in [f32]>() { const T: u32; } }
gpu_graph! {
    graph Many<A in [i8, u8, i16, u16, i32, u32], B in [i8, u8, i16, u16, i32], C in [i8, u8, i16, u16, i32]>() {}
}

fn main() {}
