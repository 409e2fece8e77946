use gpu_graph::gpu_graph;

gpu_graph! {
    unsafe graph Trusting() {}

    graph Caller() {
        Trusting();
    }
}

fn main() {
    Trusting::new(&gpu_graph::Context::open().unwrap()).unwrap().run().unwrap();
}
