//! Kernels whose spare work-items leave before a barrier. OpenCL forbids that, but NVIDIA's GPUs
//! allow it, so such kernels are common. In a resident group they would go wrong.

use gpu_graph::__private::{finish_builds, try_everything};
use gpu_graph::{Buffer, Context, gpu_graph};

use crate::{Result, through_both};

const GROUP: usize = 128;

gpu_graph! {
    graph Reverse(x: &mut Buffer<u32>, few: usize) {
        unsafe kernels inline "
            // Each group reverses its part, of which the last is short.
            kernel void returning(global uint *x, uint n, local uint *shared) {
                uint i = get_global_id(0), me = get_local_id(0), count = min(n - (i - me), 128u);
                if (i >= n) return;
                for (int round = 0; round < 3; round++) {
                    shared[me] = x[i];
                    barrier(CLK_LOCAL_MEM_FENCE);
                    x[i] = shared[count - 1 - me] + 1;
                    barrier(CLK_LOCAL_MEM_FENCE);
                }
            }
            kernel void skipping(global uint *x, uint n, uint len, local uint *shared) {
                uint me = get_local_id(0);
                if (me < n) {
                    shared[me] = x[len - 1 - me];
                    barrier(CLK_LOCAL_MEM_FENCE);
                    x[len - 1 - me] = 3 * shared[n - 1 - me];
                }
            }";
        require few <= GROUP && GROUP <= x.len();
        for _ in 0..20 {
            returning[x.len().next_multiple_of(GROUP); GROUP](x, x.len(), local[u32; GROUP]);
            skipping[GROUP; GROUP](x, few, x.len(), local[u32; GROUP]);
            returning[GROUP; GROUP](x, few, local[u32; GROUP]);
        }
    }
}

fn reverse(x: &mut [u32], few: usize) {
    let returning = |part: &mut [u32]| {
        part.reverse();
        part.iter_mut().for_each(|x| *x = x.wrapping_add(3));
    };
    for _ in 0..20 {
        x.chunks_mut(GROUP).for_each(returning);
        let last = x.rchunks_mut(few).next().expect("it is not empty");
        last.reverse();
        last.iter_mut().for_each(|x| *x = x.wrapping_mul(3));
        returning(&mut x[..few]);
    }
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn kernels_that_skip_a_barrier_keep_their_own_launches() -> Result {
    through_both(|ctx: &Context| {
        try_everything(ctx);
        let graph = Reverse::new(ctx)?;
        // Whole warps leave, and parts of one.
        for (len, few) in
            [(40 * GROUP + 64, 32), (40 * GROUP + 45, 77), (33 * GROUP + 1, 1)].repeat(2)
        {
            let mut want = Vec::from_iter(0..len as u32);
            let mut x = ctx.upload(&want)?;
            graph.run(&mut x, few)?;
            reverse(&mut want, few);
            assert!(x.to_vec()? == want, "{len}, {few}: {}", graph.explain());
            finish_builds(ctx);
        }
        let text = graph.explain();
        assert!(ctx.stats().resident_stages == 0 && text.contains("may not come to"), "{text}");
        Ok(())
    })
}
