use gpu_graph::gpu_graph;

type Flag = Option<u32>;

gpu_graph! {
    graph Redefined() {
        unsafe kernels inline "#ifdef FAST\n#undef FAST\n#endif";
        const FAST: Option<u32>;
    }

    graph Unfitting(x: &[u32; 1]) {
        unsafe kernels inline "kernel void k(global uint *x) {
            #ifdef FAST
            *x = 1;
            #endif
        }";
        const FAST: Option<u32>;
        const MODE: u32 = 0;
        k[1](x);
        if MODE == 1 { k[1](&x, 1); }
    }

    graph Aliased() {
        const FAST: Flag;
    }
}

fn main() {}
