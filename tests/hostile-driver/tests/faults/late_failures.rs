//! The driver accepts a kernel, and only later shows that it never ran.

use std::sync::atomic::Ordering::SeqCst;

use gpu_graph::{Context, ErrorKind, Result};

use crate::controls::{Loss, Quirks};
use crate::graphs::{Mixed, Walk, run, walk};
use crate::support::{Driver, fails, with_driver};

#[test]
fn an_error_on_the_next_event_is_reported() -> Result<()> {
    with_driver(Quirks { loss: Loss::FailsNextEvent, ..Quirks::CPU }, lose_each_kernel_in_turn)
}

#[test]
fn an_error_on_only_the_failed_command_is_reported() -> Result<()> {
    with_driver(Quirks { loss: Loss::FailsOwnEvent, ..Quirks::GPU }, lose_each_kernel_in_turn)
}

#[test]
fn a_hang_that_polling_never_shows_is_reported() -> Result<()> {
    with_driver(Quirks { loss: Loss::Hangs, ..Quirks::GPU }, lose_each_kernel_in_turn)
}

#[test]
fn events_do_not_pile_up_behind_a_hung_command() -> Result<()> {
    with_driver(Quirks { loss: Loss::Hangs, ..Quirks::GPU }, |driver| {
        const STEPS: u32 = 500;
        let ctx = Context::open()?;
        let (graph, mut x) = (Walk::new(&ctx)?, ctx.zeros(1)?);
        driver.lose_kernel(1);
        fails(walk(&graph, &mut x, 1), ErrorKind::Driver, &["in flight"]);
        walk(&graph, &mut x, STEPS)?;
        let handles = driver.live_handles.load(SeqCst);
        assert!(handles < STEPS.into(), "{handles}");
        Ok(())
    })
}

fn lose_each_kernel_in_turn(driver: Driver) -> Result<()> {
    let ctx = Context::open()?;
    let (graph, mut kept) = (Mixed::new(&ctx)?, ctx.zeros(3)?);
    run(&graph, &mut kept)?;
    let kernels = driver.kernels.load(SeqCst);
    assert!(kernels > 1);
    for kernel in 1..=kernels {
        kept.fill(0)?;
        driver.lose_kernel(kernel);
        let error = run(&graph, &mut kept).expect_err("a kernel was lost");
        assert!(error.stage().is_some() && error.to_string().contains("in flight"), "{error}");
        assert!(kept.to_vec().map_or(true, |kept| kept == [3, 2, 1]), "stale data");
        run(&graph, &mut kept)?;
    }
    Ok(())
}
