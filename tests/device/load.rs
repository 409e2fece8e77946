//! Nothing grows with use. Each test has a process to itself.

use std::thread;

use gpu_graph::{Buffer, Context, gpu_graph};

use crate::support::{
    Move, Result, Set, eventually, is_alone, is_long, open, process_figure, slow,
};

/// Does the work ten times, and checks that the last eight cost no memory or threads.
fn assert_flat(mut tenth: impl FnMut() -> Result) -> Result {
    const SLACK_KIB: usize = 8 << 10;
    let figures = || ["VmRSS", "Threads"].map(process_figure);
    (0..2).try_for_each(|_| tenth())?;
    let before = figures();
    (0..8).try_for_each(|_| tenth())?;
    println!("KiB and threads: {before:?}, then {:?}", figures());
    eventually(|| figures()[0] < before[0] + SLACK_KIB && figures()[1] <= before[1] + 4);
    Ok(())
}

#[test]
fn launches_from_eight_threads_that_read_one_buffer() -> Result {
    // One slow timing starts the driver's compiler at any point, and that takes 100 MiB.
    if is_alone(&[("GPU_GRAPH_OPTIMIZE", "0")]) {
        let ctx = open();
        let (graph, shared, launches) =
            (Move::new(&ctx)?, ctx.upload(&[7])?, if is_long() { 1_000_000 } else { 100_000 });
        let work = || -> Result {
            let mut own = ctx.zeros(1)?;
            for _ in 0..launches / 80 / 50 {
                (0..49).try_for_each(|_| graph.launch(&shared, &mut own, 0).map(drop))?;
                graph.run(&shared, &mut own, 0)?;
            }
            assert_eq!(own.to_vec()?, [7]);
            Ok(())
        };
        assert_flat(|| {
            thread::scope(|s| {
                [(); 8].map(|()| s.spawn(work)).into_iter().try_for_each(|t| t.join().unwrap())
            })
        })?;
        assert!(
            ctx.stats().kernels == launches && ctx.stats().device_allocations <= 20,
            "{:?}",
            ctx.stats()
        );
    }
    Ok(())
}

#[test]
fn a_loop_of_a_million_passes() -> Result {
    gpu_graph! {
        graph Long(x: &mut Buffer<u32>, passes: u32) {
            unsafe kernels "kernels/tests.cl";
            for _ in 0..passes {
                let next: [u32; 1];
                rotate_left[1](x, next);
                swap(x, next);
            }
            // These go as repeats.
            for pass in 0..passes {
                add[1](x, pass % 2 * 2);
            }
        }
    }
    if is_alone(&[]) {
        let ctx = open();
        let (graph, mut x) = (Long::new(&ctx)?, ctx.zeros(1)?);
        // A compiler takes memory too, once: in the build, and on PoCL again in the first launch.
        for _ in 0..4 {
            graph.run(&mut x, 5_000)?;
            gpu_graph::__private::finish_builds(&ctx);
        }
        let (before, mut run, mut peak) =
            (process_figure("VmRSS"), graph.launch(&mut x, 1_000_000)?, 0);
        while run.wait_timeout(crate::support::A_WHILE)?.is_none() {
            peak = peak.max(process_figure("VmRSS"));
        }
        println!("KiB: {before}, at most {peak}");
        assert!(peak < before + (16 << 10) && ctx.stats().device_allocations < 10);
        assert_eq!(x.to_vec()?, [1_020_000]);
    }
    Ok(())
}

#[test]
fn contexts_that_are_opened_and_dropped() -> Result {
    if is_alone(&[]) {
        let (_watched, threads) = (open(), process_figure("Threads"));
        let once = || Context::open()?.upload(&[1u8]).and_then(|mut x| x.fill(2));
        assert_flat(|| {
            (0..if is_long() { 100 } else { 10 }).try_for_each(|_| once())?;
            eventually(|| process_figure("Threads") <= threads + 8);
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn exit_with_work_in_flight() -> Result {
    if is_alone(&[]) {
        let ctx = open();
        let (graph, delay, mut x) = (Set::new(&ctx)?, slow(&ctx), ctx.zeros(3)?);
        (0..10).try_for_each(|_| graph.launch(&mut x, 1, delay).and(x.read()).map(drop))?;
        std::process::exit(0);
    }
    Ok(())
}

#[test]
fn a_million_bytes_are_not_left_with_an_event_that_cancelled_runs_have_waited_for() -> Result {
    if is_alone(&[]) {
        let ctx = open();
        let (graph, mut x, (_trigger, go)) =
            (crate::support::GatedSet::new(&ctx)?, ctx.zeros(1)?, ctx.user_event()?);
        // Jobs would pile up behind the zeros for as long as a busy machine keeps those waiting.
        ctx.synchronize()?;
        let mut cancel = |runs: usize| -> Result<usize> {
            for _ in 0..runs {
                let run = graph.launch(&mut x, 1, &go)?;
                run.cancel();
                assert!(run.wait().is_err());
                x.clear_error();
            }
            Ok(process_figure("VmRSS"))
        };
        let (before, after) = (cancel(1000)?, cancel(50_000)?);
        assert!(after < before + 512, "{before} and then {after} KiB");
    }
    Ok(())
}
