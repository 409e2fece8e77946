//! Every call to the driver fails in turn, under views, lists and a result that stays on the device.

use gpu_graph::{Buffer, Context, Result, gpu_graph};

use crate::controls::Quirks;
use crate::support::{Driver, with_driver};

gpu_graph! {
    /// Its views are shifted by a wrapper, sub-buffers, and copied.
    graph Parts(ws: &[Buffer<u32>]) -> (y: Buffer<u32>) {
        unsafe kernels inline "
            kernel void twice(global const uint *x, global uint *y) { y[get_global_id(0)] = 2 * x[get_global_id(0)]; }
            kernel void flip(global const uint *x, global uint *y) {
                local uint kept[2];
                kept[get_local_id(0)] = x[get_local_id(0)];
                barrier(CLK_LOCAL_MEM_FENCE);
                y[get_local_id(0)] = kept[1 - get_local_id(0)];
            }";
        let levels: [[u32; 1026] for _ in ws];
        let y: [u32; 0];
        resize(y, 5);
        fill(y, 0);
        for l in 0..ws.len() {
            twice[2](ws[l][1..], levels[l][1024..]);
            flip[2; 2](levels[l][1024..], y[1 + 2 * l..3 + 2 * l]);
        }
    }
}

#[test]
fn on_a_cpu() -> Result<()> {
    with_driver(Quirks::CPU, every_call_fails)
}

#[test]
fn on_a_gpu() -> Result<()> {
    with_driver(Quirks::GPU, every_call_fails)
}

fn run(graph: &Parts, ctx: &Context) -> Result<()> {
    let y = graph.run(&[ctx.upload(&[0, 1, 2])?, ctx.upload(&[0, 3, 4])?])?.y;
    y.to_vec().map(|y| assert_eq!(y, [0, 4, 2, 8, 6]))
}

fn every_call_fails(driver: Driver) -> Result<()> {
    let mut errors = 0;
    for call in 1.. {
        let mut built = None;
        let (outcome, has_failed) = driver.with_failing_call(call, || {
            let ctx = Context::open()?;
            let (graph, ctx) = built.insert((Parts::new(&ctx)?, ctx));
            run(graph, ctx)
        });
        if let Err(error) = outcome {
            let is_blamed = format!("{error:#}").contains("CL_OUT_OF_RESOURCES");
            assert!(has_failed && is_blamed, "call {call}: {error:#}");
            errors += 1;
        }
        built.into_iter().try_for_each(|(graph, ctx)| run(&graph, &ctx))?;
        driver.assert_nothing_is_left(&format!("call {call}"));
        if !has_failed {
            assert!(errors > call / 4, "{errors} of {call}");
            break;
        }
    }
    Ok(())
}
