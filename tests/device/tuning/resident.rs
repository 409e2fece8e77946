//! Small stages as steps of one work-group.

use std::time::Duration;

use gpu_graph::__private::{finish_builds, try_everything};
use gpu_graph::{Buffer, Context, DeviceKind, ErrorKind, gpu_graph};

use super::{optimizing, repeat_until};
use crate::support::{Result, fails};

const LEN: usize = 37;

gpu_graph! {
    graph Rotate(x: &mut Buffer<u32>, steps: u32, bad_step: u32) {
        unsafe kernels "tests/device/tuning/kernels.cl";
        let next: [u32; x.len()];
        for step in 0..steps {
            require step != bad_step;
            stage there = rotate_by_one[x.len()](x, next, step);
            stage back = rotate_by_one[x.len()](next, x, 1);
        }
    }

    graph Mirror(x: &mut Buffer<u32>, is_flat: bool) {
        unsafe kernels "tests/device/tuning/kernels.cl";
        require x.len() == 32;
        if is_flat {
            for _ in 0..21 {
                mirror[32; 32](x, local[u32; 32]);
            }
        } else {
            for _ in 0..21 {
                mirror[8, 4; 8, 4](x, local[u32; 32]);
            }
        }
    }

    graph StirOften(x: &mut Buffer<u32>, rounds: u32) {
        unsafe kernels "tests/device/tuning/kernels.cl";
        for pass in 0..20u32 {
            stir[x.len()](x, rounds, pass);
        }
    }
}

fn rotate(graph: &Rotate, ctx: &Context, steps: u32) -> Result {
    let mut want: Vec<u32> = (0..LEN as u32).collect();
    let mut x = ctx.upload(&want)?;
    graph.run(&mut x, steps, u32::MAX)?;
    for add in (0..steps).flat_map(|step| [step, 1]) {
        want.rotate_left(1);
        want.iter_mut().for_each(|x| *x = x.wrapping_mul(3).wrapping_add(add));
    }
    assert_eq!(x.to_vec()?, want);
    Ok(())
}

fn resident_graph(ctx: &Context) -> Result<Rotate> {
    let graph = Rotate::new(ctx)?;
    repeat_until(ctx, || rotate(&graph, ctx, 40), || ctx.stats().resident_stages > 0)?;
    Ok(graph)
}

#[test]
fn a_loop_takes_few_launches_and_has_each_passs_values() -> Result {
    let ctx = optimizing()?;
    let (graph, before) = (resident_graph(&ctx)?, ctx.stats());
    rotate(&graph, &ctx, 500)?;
    let (after, text) = (ctx.stats(), graph.explain());
    assert!(after.resident_stages - before.resident_stages > 900, "{after:?}");
    assert!(after.kernels - before.kernels < 500, "{after:?}");
    assert!(text.contains("resident group") && after.builds == 2, "{text}");
    Ok(())
}

#[test]
fn a_helper_that_asks_for_its_place_only_joins_in_one_dimension() -> Result {
    for (is_flat, width) in [(true, 32), (false, 8)] {
        let ctx = optimizing()?;
        try_everything(&ctx);
        let graph = Mirror::new(&ctx)?;
        for _ in 0..3 {
            let mut x = ctx.upload(&Vec::from_iter(0..32))?;
            graph.run(&mut x, is_flat)?;
            assert_eq!(x.to_vec()?, Vec::from_iter((0..32).rev().map(|x| x + 21 * width)));
            finish_builds(&ctx);
        }
        let may_join = is_flat && ctx.info().kind != DeviceKind::Cpu;
        assert_eq!(ctx.stats().resident_stages > 0, may_join, "{}", graph.explain());
    }
    Ok(())
}

#[test]
fn without_fusion_each_stage_keeps_its_launch() -> Result {
    let ctx = optimizing()?;
    ctx.set_fusion(false);
    let graph = Rotate::new(&ctx)?;
    for _ in 0..3 {
        rotate(&graph, &ctx, 100)?;
        finish_builds(&ctx);
    }
    assert_eq!((ctx.stats().kernels, ctx.stats().builds), (600, 1));
    Ok(())
}

#[test]
fn a_failure_poisons_and_an_endless_loop_can_be_cancelled() -> Result {
    let ctx = optimizing()?;
    let (graph, mut x) = (resident_graph(&ctx)?, ctx.zeros::<u32>(LEN)?);
    fails(graph.run(&mut x, 900, 700), ErrorKind::InvalidArgument, &["step != bad_step"]);
    fails(x.to_vec(), ErrorKind::Poisoned, &[]);
    x.fill(0)?;
    let mut run = graph.launch(&mut x, u32::MAX, u32::MAX)?;
    assert!(run.wait_timeout(Duration::from_millis(50))?.is_none());
    run.cancel();
    fails(run.wait(), ErrorKind::Cancelled, &[]);
    rotate(&graph, &ctx, 40)
}

#[test]
fn one_profile_has_every_stage_and_the_other_the_real_launches() -> Result {
    let ctx = optimizing()?;
    let (graph, mut x) = (resident_graph(&ctx)?, ctx.zeros::<u32>(LEN)?);
    let out = graph.profiled().run(&mut x, 50, u32::MAX)?;
    let rows = out.profile().stages().iter().map(|row| (&*row.name, row.count));
    assert_eq!(rows.collect::<Vec<_>>(), [("there", 50), ("back", 50)]);

    let before = ctx.stats().kernels;
    let out = graph.profiled_launches().run(&mut x, 50, u32::MAX)?;
    let rows = out.profile().stages();
    let group =
        rows.iter().find(|row| row.name == "there + back (resident)").expect("it has a row");
    assert!(group.stages == ["there", "back"] && group.duration.is_some(), "{group:?}");
    assert_eq!(rows.iter().map(|row| row.count).sum::<u64>(), ctx.stats().kernels - before);
    Ok(())
}

#[test]
fn a_replay_is_resident_too() -> Result {
    let ctx = optimizing()?;
    try_everything(&ctx);
    let (graph, stream) = (resident_graph(&ctx)?, ctx.stream()?);
    let (mut x, mut y) = (ctx.upload(&[5u32; LEN])?, ctx.upload(&[5u32; LEN])?);
    stream.begin_capture()?;
    drop(graph.on(&stream).launch(&mut x, 10, u32::MAX)?);
    let (captured, before) = (stream.end_capture()?, ctx.stats().resident_stages);
    captured.run()?;
    assert_eq!(ctx.stats().resident_stages - before, 20);
    graph.profiled().run(&mut y, 10, u32::MAX)?;
    assert_eq!(x.to_vec()?, y.to_vec()?);
    assert!(captured.explain().contains("resident group"), "{}", captured.explain());
    Ok(())
}

#[test]
fn stages_that_are_long_keep_the_whole_device() -> Result {
    let ctx = optimizing()?;
    let rounds = if ctx.info().platform == "Oclgrind" { 2 } else { 20_000 };
    let (graph, mut x) = (StirOften::new(&ctx)?, ctx.zeros::<u32>(512)?);
    for _ in 0..8 {
        graph.run(&mut x, rounds)?;
        finish_builds(&ctx);
    }
    assert_eq!((ctx.stats().resident_stages, ctx.stats().kernels), (0, 160));
    Ok(())
}
