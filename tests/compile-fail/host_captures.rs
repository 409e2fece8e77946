use gpu_graph::{Buffer, gpu_graph};

struct Unique(u32);

gpu_graph! {
    graph Changes(x: &Buffer<u32>) {
        let mut seen = vec![0];
        host(&x) {
            if x.is_empty() {
                return;
            }
            seen[0] = x[0];
        };
    }

    graph CannotClone(x: &mut Buffer<u32>) {
        let unique = Unique(1);
        host(&mut x) { x[0] = unique.0 };
    }
}

fn main() {}
