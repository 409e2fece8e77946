#![deny(deprecated)]

use gpu_graph::gpu_graph;

gpu_graph! {
    graph G() -> (y: [u32; 1]) {
        unsafe kernels inline "kernel void k(global uint *y) {
            #ifdef GIVEN
            *y = 1;
            #elif defined(OFF) || defined(ON) || defined(COUNT) || TESTED
            *y = 2;
            #endif
        }";
        const GIVEN: bool;
        const OFF: bool = false;
        const ON: bool = true;
        const COUNT: u32 = 0;
        const TESTED: bool;
        k[1](y);
    }

    #[allow(deprecated)]
    graph Allowed() {
        unsafe kernels inline "#ifdef OFF\n#endif";
        const OFF: bool = false;
    }
}

fn main() {}
