use gpu_graph::gpu_graph;

gpu_graph! {
    graph G(out: &mut [f32]) {

    }
}

fn main() {}
