//! A stage of many groups, whose last group goes on with the small stages after it.

use std::thread;

use gpu_graph::__private::{finish_builds, try_everything};
use gpu_graph::{Api, Buffer, Context, gpu_graph};

use super::optimizing;
use crate::support::Result;

/// More than one group takes, and a size that needs padding along each axis.
const SIZE: [usize; 3] = [41, 29, 7];
const LEN: usize = SIZE[0] * SIZE[1] * SIZE[2];
const SEEDS: usize = 13;

gpu_graph! {
    graph Breed(all: &mut Buffer<u32>, seeds: &mut Buffer<u32>, passes: u32, from: usize) {
        unsafe kernels inline "
            kernel void spread(global uint *all, global const uint *seeds, uint pass) {
                size_t x = get_global_id(0) - get_global_offset(0);
                size_t i = (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + x;
                all[i] = all[i] * 3 + seeds[i % 13] + pass * get_work_dim();
            }
            // It reads what every group has written, and overwrites what every group has read.
            kernel void gather(global const uint *all, uint len, global uint *seeds) {
                uint sum = get_global_offset(0);
                for (uint i = get_global_id(0); i < len; i += get_global_size(0)) sum = sum * 5 + all[i];
                seeds[get_global_id(0)] = sum;
            }";
        require all.len() > LEN && seeds.len() == SEEDS;
        for pass in 0..passes {
            spread[from..from + SIZE[0], 0..SIZE[1], 0..SIZE[2]](all, seeds, pass);
            gather[SEEDS](all, LEN, seeds);
        }
    }

    graph Total(x: &mut Buffer<u32>, width: usize, asks_group: bool) {
        unsafe kernels inline "
            uint sum_of_group(uint own, local uint *shared) {
                uint me = get_local_id(1) * get_local_size(0) + get_local_id(0);
                shared[me] = own;
                for (uint left = 32; left > 0; left /= 2) {
                    barrier(CLK_LOCAL_MEM_FENCE);
                    if (me < left) shared[me] += shared[me + left];
                }
                barrier(CLK_LOCAL_MEM_FENCE);
                return shared[0] + get_local_size(0);
            }
            uint group() { return get_group_id(0) + get_num_groups(0); }
            kernel void parts(global const uint *x, global uint *sums, local uint *shared) {
                uint sum = sum_of_group(x[get_global_id(1) * get_global_size(0) + get_global_id(0)], shared);
                if (get_local_id(0) + get_local_id(1) == 0) sums[get_group_id(0)] = sum * group();
            }
            kernel void whole(global const uint *sums, global uint *x, local uint *shared) {
                x[get_global_id(0)] += sum_of_group(sums[get_global_id(0)], shared);
            }
            kernel void whole_by_group(global const uint *sums, global uint *x, local uint *shared) {
                x[get_global_id(0)] += sum_of_group(sums[get_global_id(0)], shared) * group();
            }";
        require x.len() == 64 * 64 && 64 % width == 0;
        let sums: [u32; 64];
        for _ in 0..10 {
            if asks_group {
                parts[64 * width, 64 / width; width, 64 / width](x, sums, local[u32; 64]);
                whole_by_group[64; 64](sums, x, local[u32; 64]);
            } else {
                parts[64 * width, 64 / width; width, 64 / width](x, sums, local[u32; 64]);
                whole[64; 64](sums, x, local[u32; 64]);
            }
        }
    }
}

fn breed(graph: &Breed, ctx: &Context, passes: u32, from: usize) -> Result {
    // The last element lies behind the range.
    let (mut want, mut want_seeds) = (Vec::from_iter(0..=LEN as u32), [1; SEEDS]);
    let (mut all, mut seeds) = (ctx.upload(&want)?, ctx.upload(&want_seeds)?);
    graph.run(&mut all, &mut seeds, passes, from)?;
    for pass in 0..passes {
        for (x, seed) in want[..LEN].iter_mut().zip(want_seeds.iter().cycle()) {
            *x = x.wrapping_mul(3).wrapping_add(*seed).wrapping_add(pass * 3);
        }
        want_seeds = std::array::from_fn(|first| {
            let own = want[first..LEN].iter().step_by(SEEDS);
            own.fold(0, |sum: u32, &x| sum.wrapping_mul(5).wrapping_add(x))
        });
    }
    assert!(all.to_vec()? == want && seeds.to_vec()? == want_seeds, "{}", graph.explain());
    Ok(())
}

/// Also says whether its stages can lead on this driver.
fn settled() -> Result<(Context, Breed, bool)> {
    let ctx = optimizing()?;
    try_everything(&ctx);
    let graph = Breed::new(&ctx)?;
    for _ in 0..3 {
        breed(&graph, &ctx, 6, 0)?;
        finish_builds(&ctx);
    }
    let can_lead = ctx.api() == Api::OpenCl
        && ["NVIDIA CUDA", "Portable Computing Language"].contains(&&*ctx.info().platform);
    Ok((ctx, graph, can_lead))
}

#[test]
fn the_last_group_sees_what_all_have_written() -> Result {
    let (ctx, graph, can_lead) = settled()?;
    let before = ctx.stats().kernels;
    breed(&graph, &ctx, 20, 0)?;
    let (launches, text) = (ctx.stats().kernels - before, graph.explain());
    assert_eq!(text.contains("leads a resident group"), can_lead, "{text}");
    assert!(if can_lead { launches < 25 } else { launches == 40 }, "{launches}");
    Ok(())
}

#[test]
fn a_range_with_an_offset_leads_nothing() -> Result {
    let (ctx, graph, _) = settled()?;
    let before = ctx.stats().resident_stages;
    breed(&graph, &ctx, 4, 5)?;
    assert_eq!(ctx.stats().resident_stages, before);
    Ok(())
}

#[test]
fn threads_share_a_leader_but_not_its_counter() -> Result {
    let (ctx, graph, _) = settled()?;
    let work = || (0..5).for_each(|_| breed(&graph, &ctx, 20, 0).unwrap());
    thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));
    Ok(())
}

#[test]
fn a_reduction_ends_in_its_last_group_unless_a_helper_could_tell() -> Result {
    for (width, asks_group, may_join) in [(64, false, true), (8, false, false), (64, true, false)] {
        let (ctx, plain) = (optimizing()?, Context::builder().optimize(false).open()?);
        try_everything(&ctx);
        let (graph, start) = (Total::new(&ctx)?, Vec::from_iter(0..64 * 64));
        let (mut x, mut want) = (ctx.upload(&start)?, plain.upload(&start)?);
        let (as_written, mut launches) = (Total::new(&plain)?, 0);
        for _ in 0..3 {
            let before = ctx.stats().kernels;
            graph.run(&mut x, width, asks_group)?;
            launches = ctx.stats().kernels - before;
            as_written.run(&mut want, width, asks_group)?;
            assert!(x.to_vec()? == want.to_vec()?, "{}", graph.explain());
            finish_builds(&ctx);
        }
        let is_nvidia = ctx.api() == Api::OpenCl && ctx.info().platform == "NVIDIA CUDA";
        assert_eq!(launches < 20, may_join && is_nvidia, "{}", graph.explain());
    }
    Ok(())
}
