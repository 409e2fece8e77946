use gpu_graph::gpu_graph;

gpu_graph! {
    graph G(x: &mut gpu_graph::Buffer<f32>, ws: &mut [gpu_graph::Buffer<f32>]) -> (y: [f32; 4], z: gpu_graph::Buffer<f32>) {
        let picture: image2d[f32; 2, 2];
        resize(x, 2);
        resize(y, 2);
        resize(ws[0], 2);
        resize(picture, 2);
        fill(y, 0);
    }
}

fn main() {}
