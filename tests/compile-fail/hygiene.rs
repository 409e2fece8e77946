use gpu_graph::gpu_graph;

macro_rules! with_preamble {
    ($($body:tt)*) => {
        gpu_graph! {
            graph G(n: u32) -> (x: [u32; N]) {
                const N: u32;
                $($body)*
            }
        }
    };
}

with_preamble! {
    fill(x, N);
    fill(x, n);
}

fn main() {}
