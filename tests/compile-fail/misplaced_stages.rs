use gpu_graph::{Buffer, gpu_graph};

gpu_graph! {
    graph First(x: &Buffer<u32>) -> (first: u32) {
        let first = host(&x) { x[0] };
    }

    graph InConditions(x: &Buffer<u32>, part: std::ops::Range<usize>) {
        if host(&x) { x[0] > 0 } {}
        let sum = 1 + host(&x) { x[0] };
        let flags: [bool; 4];
    }

    graph InExpressions(x: &mut Buffer<u32>, twice: bool) -> (pair: [u32; 2]) {
        unsafe kernels inline "kernel void clear(global uint *x) { x[0] = 0; }";
        let passes = if twice { clear[1](x); 2 } else { 1 };
        let first = First(&x);
        let pair = [first, passes];
    }
}

fn main() {}
