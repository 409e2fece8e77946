use gpu_graph::{Buffer, gpu_graph};

gpu_graph! {
    graph Inner(a: &Buffer<f32>, b: &mut Buffer<f32>) {}

    graph G(fixed: &Buffer<f32>, x: &mut Buffer<f32>) {
        Inner(&x, &mut x);
        Inner(x, &mut fixed);
    }
}

fn main() {}
