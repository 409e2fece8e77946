//! Generic graphs and source that is made at run time, on a driver that has neither `double` nor
//! `half`, and that may fail or keep quiet.

use gpu_graph::types::f16;
use gpu_graph::{Context, ErrorKind, Result, gpu_graph};

use crate::controls::Quirks;
use crate::support::{fails, with_driver};

gpu_graph! {
    graph Twice<REAL in [f16, f32, f64]>(x: &[REAL; 1], amount: REAL) -> (y: [REAL; 1]) {
        unsafe kernels runtime SOURCE
            declares "kernel void k(global const REAL *x, REAL amount, global REAL *y);" options FLAGS;
        const SOURCE: &str;
        const FLAGS: &str;
        let t: [REAL; 1];
        k[1](x, amount, t);
        k[1](t, amount, y);
    }

    graph Either(wide: &[f64; 1]) -> (y: [f64; 1]) {
        const WIDE: bool;
        if WIDE { unsafe Twice::<f64, "", "">(&wide, 1.0, &mut y); } else { copy(wide, y); }
    }
}

const SOURCE: &str = "kernel void k(global const REAL *x, AMOUNT amount, global REAL *y) {
    y[get_global_id(0)] = x[get_global_id(0)] + amount;
}";

fn build<R: TwiceReal>(ctx: &Context, flags: &str) -> Result<Twice<R>> {
    // SAFETY: the kernel keeps to its one element.
    unsafe { Twice::new(ctx, SOURCE, flags) }
}

fn run(ctx: &Context) -> Result<()> {
    assert_eq!(build::<f32>(ctx, "-D AMOUNT=REAL")?.run(&[1.0], 2.0)?.y, [5.0]);
    Ok(())
}

#[test]
fn a_type_that_the_device_lacks_is_an_error_only_where_it_is_built() -> Result<()> {
    with_driver(Quirks::GPU, |_| {
        let ctx = Context::open()?;
        run(&ctx)?;
        let lacks_double = ["`REAL` is `double`", "Gpu 0", "`cl_khr_fp64`"];
        fails(build::<f64>(&ctx, "-D AMOUNT=REAL"), ErrorKind::Unsupported, &lacks_double);
        fails(Either::new(&ctx, true), ErrorKind::Unsupported, &lacks_double);
        assert_eq!(Either::new(&ctx, false)?.run(&[1.5])?.y, [1.5]);
        let unbuildable = build::<f16>(&ctx, "-D AMOUNT=undeclared");
        fails(unbuildable, ErrorKind::Unsupported, &["`cl_khr_fp16`", "could not build SOURCE"]);
        Ok(())
    })
}

#[test]
fn source_is_checked_where_the_driver_describes_no_parameter() -> Result<()> {
    with_driver(Quirks { hides_argument_info: true, ..Quirks::CPU }, |_| {
        let ctx = Context::open()?;
        run(&ctx)?;
        assert_eq!(ctx.stats().fused_stages, 2);
        let mismatched = build::<f32>(&ctx, "-D AMOUNT=int");
        fails(mismatched, ErrorKind::Build, &["SOURCE:1: `int amount` of `k`", "one `float`"]);
        Ok(())
    })
}

#[test]
fn every_call_that_builds_or_runs_such_source_fails_in_turn() -> Result<()> {
    with_driver(Quirks::CPU, |driver| {
        let mut errors = 0;
        for call in 1.. {
            let ctx = Context::open()?;
            let (outcome, has_failed) = driver.with_failing_call(call, || run(&ctx));
            if let Err(error) = outcome {
                let names_cause = error.to_string().contains("CL_OUT_OF_RESOURCES");
                assert!(has_failed && names_cause, "call {call}: {error}");
                assert_eq!(error.graph(), Some("Twice<f32>"), "call {call}: {error}");
                errors += 1;
                run(&ctx)?;
            }
            drop(ctx);
            driver.assert_nothing_is_left(&format!("call {call}"));
            if !has_failed {
                break;
            }
        }
        // Most calls only serve wrappers or fused kernels, and a run does without those.
        assert!(errors >= 3, "{errors}");
        Ok(())
    })
}
