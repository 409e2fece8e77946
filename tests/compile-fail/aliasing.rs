use gpu_graph::{Buffer, gpu_graph};

gpu_graph! {
    graph G(from: &Buffer<f32>, to: &mut Buffer<f32>) {
        copy(from, to);
    }
}

fn main() {
    let ctx = gpu_graph::Context::open().unwrap();
    let mut x = ctx.zeros(1).unwrap();
    G::new(&ctx).unwrap().run(&x, &mut x).unwrap();
}
