use gpu_graph::{Buffer, gpu_graph};

gpu_graph! {
    graph Inner(a: &Buffer<f32>, b: &mut Buffer<f32>) {}

    graph G(counts: &Buffer<u32>, x: &mut Buffer<f32>) {
        Inner(&counts, &mut x);
        Inner(&x, &x);
        Inner(&x);
    }
}

fn main() {}
