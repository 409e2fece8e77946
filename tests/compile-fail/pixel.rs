use gpu_graph::gpu_graph;

gpu_graph! {
    graph G() {
        let rgb: image2d[[u8; 3]; 1, 1];
    }
}

fn main() {}
