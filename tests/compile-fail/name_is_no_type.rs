use gpu_graph::gpu_graph;

#[derive(Clone)]
struct Point;

gpu_graph! {
    graph G(n: Point) {
        unsafe kernels inline "
            kernel void count(int n) {}";
        count[1](n);
    }
}

fn main() {}
