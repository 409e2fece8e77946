//! A failure while a kernel is being tuned, or in a resident group, is as any other.

use std::sync::atomic::Ordering::SeqCst;

use gpu_graph::__private::{finish_builds, try_everything};
use gpu_graph::{Buffer, Context, ErrorKind, Result, gpu_graph};

use crate::controls::{Loss, Quirks};
use crate::graphs::{Walk, walk};
use crate::support::{Driver, fails, with_driver};

gpu_graph! {
    graph Add(x: &mut Buffer<u32>, amount: u32) {
        unsafe kernels inline "kernel void add(global uint *x, uint k) { x[get_global_id(0)] += k; }";
        add[x.len()](x, amount);
    }
}

fn exhaustive() -> Result<Context> {
    let ctx = Context::open()?;
    try_everything(&ctx);
    Ok(ctx)
}

#[test]
fn a_trial_that_is_lost_fails_its_run_whichever_event_tells() -> Result<()> {
    with_driver(Quirks { loss: Loss::FailsNextEvent, ..Quirks::CPU }, lose_trials)
}

#[test]
fn a_trial_that_is_lost_fails_its_run_if_only_its_own_event_tells() -> Result<()> {
    with_driver(Quirks { loss: Loss::FailsOwnEvent, ..Quirks::GPU }, lose_trials)
}

fn lose_trials(driver: Driver) -> Result<()> {
    let ctx = exhaustive()?;
    let (graph, mut x) = (Add::new(&ctx)?, ctx.zeros::<u32>(7)?);
    for _ in 0..8 {
        driver.lose_kernel(1);
        let lost = graph.launch(&mut x, 1)?;
        // This launch looks at the trials that have ended.
        drop(graph.launch(&mut ctx.zeros(7)?, 1));
        fails(lost.wait(), ErrorKind::Driver, &["in flight"]);
        ctx.synchronize()?;
        finish_builds(&ctx);
        x.fill(0)?;
    }
    driver.lose_kernel(1);
    fails(graph.profiled().run(&mut x, 1), ErrorKind::Driver, &["in flight"]);
    Ok(())
}

#[test]
fn a_call_that_fails_never_makes_a_kernel_run_twice_or_not_at_all() -> Result<()> {
    with_driver(Quirks::GPU, |driver| {
        let ctx = exhaustive()?;
        let (graph, mut x, mut made_good) = (Add::new(&ctx)?, ctx.zeros::<u32>(7)?, 0);
        for call in (1..=9).cycle().take(90) {
            x.fill(0)?;
            ctx.synchronize()?;
            let (outcome, has_failed) = driver.with_failing_call(call, || graph.run(&mut x, 5));
            if outcome.is_ok() {
                assert_eq!(x.to_vec()?, [5; 7], "call {call}");
                made_good += u32::from(has_failed);
            }
            finish_builds(&ctx);
        }
        assert!(made_good > 0);
        Ok(())
    })
}

#[test]
fn a_resident_launch_that_is_refused_or_lost_fails_its_run_and_not_the_next() -> Result<()> {
    with_driver(Quirks { loss: Loss::FailsNextEvent, ..Quirks::CPU }, |driver| {
        let ctx = exhaustive()?;
        let (graph, mut x) = (Walk::new(&ctx)?, ctx.zeros(1)?);
        for _ in 0..3 {
            walk(&graph, &mut x, 12)?;
            finish_builds(&ctx);
        }
        assert!(ctx.stats().resident_stages > 0);
        driver.lose_kernel(1);
        fails(walk(&graph, &mut x, 12), ErrorKind::Driver, &["in flight"]);
        let kernels = driver.kernels.load(SeqCst);
        walk(&graph, &mut x, 12)?;
        assert!(driver.kernels.load(SeqCst) - kernels < 12);
        let refused = (1..100).find_map(|call| {
            let outcome = driver.with_failing_call(call, || graph.run(&mut x, 12)).0;
            outcome.err().filter(|error| error.stage() == Some("walk"))
        });
        assert!(refused.is_some() && x.to_vec().is_err());
        walk(&graph, &mut x, 12)
    })
}
