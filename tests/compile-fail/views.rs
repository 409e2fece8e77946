use gpu_graph::gpu_graph;

gpu_graph! {
    graph G(x: &gpu_graph::Buffer<u32>, y: &mut gpu_graph::Buffer<f32>, picture: &gpu_graph::Image2d<f32>, odd: bool) {
        unsafe kernels inline "
            kernel void scale(global const float *in, global float *out) { *out = *in; }
            kernel void look(read_only image2d_t picture, global float *out) { *out = get_image_width(picture); }";
        scale[1](x[1..], y);
        scale[1](if odd { y } else { x }, y);
        scale[1](y, if odd { y } else { x as _ });
        scale[1](y[0], y);
        scale[1](match odd { true => y, false => y }, y);
        look[1](picture[1..], y);
        look[1](None, y);
        copy(y[odd], y);
        fill(y as _, 0);
        host(&if odd { y } else { y }) {};
    }
}

gpu_graph! {
    graph OpenEnded(y: &mut gpu_graph::Buffer<f32>) {
        unsafe kernels inline "kernel void clear(global float *out) { out[get_global_id(0)] = 0; }";
        clear[1..](y);
    }
}

gpu_graph! {
    graph References(x: &[&gpu_graph::Buffer<f32>]) {}
}

fn main() {}
