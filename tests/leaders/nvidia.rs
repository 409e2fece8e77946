//! Kernels that OpenCL forbids and NVIDIA's GPUs run. They must not lead.

use gpu_graph::{Buffer, gpu_graph};

use crate::Results::Integers;
use crate::{PASSES, Result, compare, on_noise};

gpu_graph! {
    // Groups stop once any has found something. The work-items of one group may see that a round apart.
    graph Search(x: &mut Buffer<u32>, s: &mut Buffer<u32>) {
        unsafe kernels inline "
            kernel void search(volatile global uint *found, global const uint *x, local uint *l) {
                uint me = get_local_id(0), h = x[get_global_id(0)];
                for (uint round = 0; round < 16; round++) {
                    for (uint k = 0; k < me / 32 * 4; k++) h = h * h + k;
                    if (*found) return;
                    l[me] = h;
                    barrier(CLK_LOCAL_MEM_FENCE);
                    if (round == 3 && get_global_id(0) == 777) atomic_xchg(found, l[0] | 1);
                }
            }
            kernel void count(global const uint *found, global uint *s) { s[get_global_id(0)] += 1 + (*found & 1); }
            kernel void clear(global uint *found) { *found = 0; }";
        require x.len() == 256 * 64 && s.len() == 256;
        let found: [u32; 1];
        fill(found, 0);
        for _ in 0..PASSES {
            search[x.len(); 256](found, x, local[u32; 256]);
            count[256](found, s);
            clear[1](found);
        }
    }

    // A barrier between groups, which all fit the device as the kernel is written. It gives up in the
    // end, and says so, where the usual one would hang.
    graph Meet(x: &mut Buffer<u32>, s: &mut Buffer<u32>) {
        unsafe kernels inline "
            kernel void meet(volatile global uint *s, global uint *x, local uint *l) {
                if (get_local_id(0) == 0) {
                    atomic_inc(s);
                    uint tries = 0;
                    while (s[0] < get_num_groups(0) && s[1] == 0) if (++tries == 200000) s[1] = 0xdead;
                    l[0] = 1;
                }
                barrier(CLK_LOCAL_MEM_FENCE);
                x[get_global_id(0)] += l[0];
            }
            kernel void again(global uint *s) { s[0] = 0; }";
        require s.len() == 2;
        fill(s, 0);
        for _ in 0..PASSES {
            meet[x.len(); 32](s, x, local[u32; 1]);
            again[1](s);
        }
    }
}

#[test]
#[ignore = "it needs an NVIDIA GPU, which does not wait for work-items that have ended"]
fn a_search_that_stops_early() -> Result {
    compare(Integers, Search::new, |ctx, g| on_noise(ctx, [256 * 64, 256], |x, s| g.run(x, s)))
}

#[test]
#[ignore = "it needs an NVIDIA GPU to itself, on which 16 groups fit a multiprocessor"]
fn a_barrier_between_groups() -> Result {
    compare(Integers, Meet::new, |ctx, g| {
        on_noise(ctx, [32 * 16 * ctx.info().compute_units as usize, 2], |x, s| g.run(x, s))
    })
}
