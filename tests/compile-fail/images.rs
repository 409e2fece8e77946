use gpu_graph::{Image2d, gpu_graph};

gpu_graph! {
    graph G(flat: &[f32; 4], volume: &image3d[f32; 2, 2, 1], picture: &Image2d<f32>) {
        unsafe kernels inline "
            kernel void paint(write_only image2d_t image) {}";
        paint[1](flat);
        paint[1](volume);
        paint[1](picture);
        host(&picture[..1]) {};
    }
}

fn main() {}
