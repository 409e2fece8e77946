//! What reaches the driver when nothing fails.

use std::sync::atomic::Ordering::SeqCst;

use gpu_graph::{Context, Priority, Result};

use crate::controls::Quirks;
use crate::graphs::{Mark, Mixed, Walk, run, walk};
use crate::support::{Driver, with_driver};

#[test]
fn a_long_loop_sets_only_the_argument_that_changes() -> Result<()> {
    with_driver(Quirks::CPU, |driver| {
        const STEPS: u32 = 5000;
        let ctx = Context::open()?;
        walk(&Walk::new(&ctx)?, &mut ctx.zeros(1)?, STEPS)?;
        let set = driver.arguments.load(SeqCst);
        // Pass by pass, it would be three for each step.
        assert!(set < 2 * u64::from(STEPS), "{set}");
        Ok(())
    })
}

#[test]
fn priorities_order_submission_and_reach_the_driver() -> Result<()> {
    with_driver(Quirks::CPU, |driver| {
        let ctx = Context::open()?;
        let (graph, (trigger, go)) = (Mark::new(&ctx)?, ctx.user_event()?);
        assert!(ctx.priorities_supported());
        for priority in [Priority::Low, Priority::Normal, Priority::High] {
            graph.on(&ctx.stream_with("", priority)?).launch(&mut ctx.zeros(1)?, &go)?;
        }
        driver.priorities.store(0, SeqCst);
        trigger.complete();
        ctx.synchronize()?;
        assert_eq!(driver.priorities.load(SeqCst), 0x124);
        Ok(())
    })
}

#[test]
fn results_are_not_used_before_a_wait_has_made_them_visible() -> Result<()> {
    with_driver(Quirks { reads_land_at_waits: true, ..Quirks::GPU }, |driver| {
        let ctx = Context::open()?;
        run(&Mixed::new(&ctx)?, &mut ctx.zeros(3)?)?;
        assert!(driver.late_reads.load(SeqCst) > 0);
        Ok(())
    })
}

#[test]
fn bursts_of_launches_leave_no_handles_on_a_cpu() -> Result<()> {
    with_driver(Quirks::CPU, launch_in_bursts)
}

#[test]
fn bursts_of_launches_leave_no_handles_on_a_gpu() -> Result<()> {
    with_driver(Quirks::GPU, launch_in_bursts)
}

fn launch_in_bursts(driver: Driver) -> Result<()> {
    let ctx = Context::open()?;
    let (graph, (trigger, go), mut x) = (Mark::new(&ctx)?, ctx.user_event()?, ctx.zeros(1)?);
    trigger.complete();
    let mut handles = Vec::new();
    for _ in 0..5 {
        (0..2000).try_for_each(|_| graph.launch(&mut x, &go).map(drop))?;
        ctx.synchronize()?;
        handles.push(driver.live_handles.load(SeqCst));
    }
    assert!(handles[4] <= handles[0] + 2, "{handles:?}");
    Ok(())
}
