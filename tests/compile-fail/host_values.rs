use gpu_graph::gpu_graph;

gpu_graph! {
    graph G() {
        let mut total = 0;
        host() { total += 1 };
        require total > 0;
    }
}

fn main() {}
