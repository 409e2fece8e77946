//! Every call to the driver fails in turn.

use gpu_graph::{Context, Result};

use crate::controls::Quirks;
use crate::graphs::{Mixed, Walk, run, walk};
use crate::support::{Driver, with_driver};

#[test]
fn in_a_whole_program_on_a_cpu() -> Result<()> {
    with_driver(Quirks::CPU, whole_program)
}

#[test]
fn in_a_whole_program_on_a_gpu() -> Result<()> {
    with_driver(Quirks::GPU, whole_program)
}

#[test]
fn in_a_long_loop_on_a_cpu() -> Result<()> {
    with_driver(Quirks::CPU, long_loop)
}

#[test]
fn in_a_long_loop_on_a_gpu() -> Result<()> {
    with_driver(Quirks::GPU, long_loop)
}

fn whole_program(driver: Driver) -> Result<()> {
    let mut errors = 0;
    for call in 1.. {
        let mut built = None;
        let (outcome, has_failed) = driver.with_failing_call(call, || {
            let ctx = Context::open()?;
            let (graph, kept) = built.insert((Mixed::new(&ctx)?, ctx.zeros(3)?));
            run(graph, kept)
        });
        if let Err(error) = &outcome {
            assert!(
                has_failed && error.to_string().contains("CL_OUT_OF_RESOURCES"),
                "call {call}: {error}"
            );
            assert!(
                built.is_none()
                    || error.stage().is_some()
                    || error.to_string().contains("`picture`"),
                "call {call}: {error}"
            );
            errors += 1;
        }
        built.into_iter().try_for_each(|(graph, mut kept)| run(&graph, &mut kept))?;
        driver.assert_nothing_is_left(&format!("call {call}"));
        if !has_failed {
            // Many calls only serve wrappers, fused kernels or the cache, and a run does without those.
            assert!(errors > call / 4, "{errors} of {call}");
            println!("{call} calls, {errors} of them reported and the rest made good");
            break;
        }
    }
    Ok(())
}

fn long_loop(driver: Driver) -> Result<()> {
    const STEPS: u32 = 41;
    let ctx = Context::open()?;
    // Each step must have calls of its own, and a resident group would take over at any time.
    ctx.set_fusion(false);
    let (graph, mut x) = (Walk::new(&ctx)?, ctx.zeros(1)?);
    let mut blamed = 0;
    for call in 1.. {
        walk(&graph, &mut x, STEPS)?;
        let (outcome, has_failed) = driver.with_failing_call(call, || walk(&graph, &mut x, STEPS));
        if let Err(error) = outcome {
            assert!(has_failed && error.stage().is_some(), "call {call}: {error}");
            if error.stage() == Some("walk") {
                assert!(x.to_vec().is_err(), "call {call} leaves stale data");
                blamed += 1;
            }
        }
        if !has_failed {
            break;
        }
    }
    assert!(blamed >= 2 * STEPS, "{blamed}");
    Ok(())
}
