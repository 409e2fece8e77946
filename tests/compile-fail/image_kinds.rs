use gpu_graph::{Image1dBuffer, gpu_graph};

gpu_graph! {
    graph G(table: &Image1dBuffer<f32>, stack: &image2d_array[f32; 2, 2, 2]) {
        unsafe kernels inline "
            kernel void look(read_only image1d_t row, read_only image3d_t volume) {}";
        let volume: image3d[f32; 2, 2, 2];
        look[1](table, stack);
        copy(stack, volume);
        host(&table[..1]) {};
    }

    graph H() {
        let rows: image1d_array[f32; 4];
        let row: image1d[f32; 4, 1];
    }
}

fn main() {}
