use gpu_graph::gpu_graph;

gpu_graph! {
    graph G() {
        let flags: [bool; 4];
    }
}

fn main() {}
