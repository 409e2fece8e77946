use gpu_graph::{Buffer, gpu_graph};

gpu_graph! {
    graph G(fixed: &Buffer<f32>, a: &mut Buffer<f32>, counts: &mut Buffer<u32>) {
        swap(a, fixed);
        swap(a, counts);
        swap(a, a);
        copy(a, a);
        host(&a[..1], &mut a[1..]) {};
        sawp(a, counts);
    }
}

fn main() {}
