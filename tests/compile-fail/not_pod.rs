use gpu_graph::gpu_graph;

gpu_graph! {
    graph G() {
        let letters: [char; 4];
    }
}

fn main() {}
