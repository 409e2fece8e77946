use gpu_graph::gpu_graph;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Particle {
    position: [f32; 3],
    velocity: [f32; 3],
    mass: f32,
}

gpu_graph! {
    graph G(one: Particle) {
        unsafe kernels inline "
            typedef struct { float3 position; float drift[3]; float mass; } Particle;
            kernel void step(global Particle *all) { all->mass = 0; }
            kernel void spawn(Particle one) {}";
        spawn[1](one);
    }
}

fn main() {}
