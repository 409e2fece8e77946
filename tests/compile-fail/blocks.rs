use gpu_graph::gpu_graph;

gpu_graph! {
    graph G(n: u32) -> (y: [f32; n], total: f32, kept: [f32]) {
        stage early = fill(y, 0) after late;
        for _ in 0..n {
            const STEP: u32 = 1;
            let t: [f32; n];
            fill(t, 0);
        }
        stage late = copy(t, y);
        stage early = fill(y, 1) after y;
    }
}

fn main() {}
