//! Cancelling, poison, and runs that are let go of.

use std::sync::{Arc, Barrier};
use std::time::Duration;

use gpu_graph::ErrorKind::{self, Cancelled, Poisoned};
use gpu_graph::{Buffer, gpu_graph};

use crate::support::{A_WHILE, Add, GatedSet, Move, Result, Set, fails, open, slow};

fn poisoned(ctx: &gpu_graph::Context) -> Result<Buffer<u32>> {
    let ((trigger, go), mut x) = (ctx.user_event()?, ctx.upload(&[1, 1])?);
    GatedSet::new(ctx)?.launch(&mut x, 2, &go)?;
    trigger.fail("the cause");
    Ok(x)
}

#[test]
fn a_graph_runs_again_after_a_gated_launch_is_cancelled() -> Result {
    let ctx = open();
    let (graph, (trigger, go), mut x) = (GatedSet::new(&ctx)?, ctx.user_event()?, ctx.zeros(1)?);
    let run = graph.launch(&mut x, 1, &go)?;
    run.cancel();
    fails(run.wait(), Cancelled, &["GatedSet"]);
    fails(x.to_vec(), Poisoned, &["cancelled", "clear_error"]);
    x.clear_error();
    trigger.complete();
    assert_eq!(x.to_vec()?, [0]);
    graph.run(&mut x, 2, &go)?;
    assert_eq!(x.to_vec()?, [2]);
    Ok(())
}

#[test]
fn a_cancelled_run_ends_at_once_but_poisons_in_launch_order() -> Result {
    let ctx = open();
    let ((trigger, go), mut x) = (ctx.user_event()?, ctx.zeros(1)?);
    GatedSet::new(&ctx)?.launch(&mut x, 1, &go)?;
    let (before, run, after) = (x.read()?, Add::new(&ctx)?.launch(&mut x, 1)?, x.read()?);
    run.cancel();
    fails(run.wait(), Cancelled, &[]);
    trigger.complete();
    assert_eq!(before.wait()?, [1]);
    fails(after.wait(), Poisoned, &[]);
    Ok(())
}

#[test]
fn cancelling_what_the_device_already_has_changes_nothing() -> Result {
    let ctx = open();
    let mut x = ctx.zeros(1)?;
    let run = Set::new(&ctx)?.launch(&mut x, 1, slow(&ctx))?;
    run.cancel();
    assert_eq!(run.wait().and(x.to_vec())?, [1]);
    Ok(())
}

#[test]
fn a_host_stage_that_is_running_keeps_its_buffers_through_a_cancel() -> Result {
    gpu_graph! {
        graph Busy(x: &mut Buffer<u32>, meet: Arc<Barrier>) {
            let scratch: [u32; 1];
            host(&mut x, &mut scratch) {
                meet.wait();
                meet.wait();
                (x[0], scratch[0]) = (1, 1);
            };
            fill(scratch, 2);
            copy(scratch, x);
        }
    }
    let (ctx, meet) = (open(), Arc::new(Barrier::new(2)));
    let mut x = ctx.zeros(1)?;
    let run = Busy::new(&ctx)?.launch(&mut x, meet.clone())?;
    meet.wait();
    run.cancel();
    x.write(&[7])?;
    let other = ctx.upload(&[8])?;
    meet.wait();
    fails(run.wait(), Cancelled, &[]);
    assert_eq!([x.to_vec()?, other.to_vec()?], [[7], [8]]);
    Ok(())
}

#[test]
fn poison_spreads_to_what_is_written_from_it() -> Result {
    let ctx = open();
    let (x, mut y) = (poisoned(&ctx)?, ctx.zeros(2)?);
    let error = fails(Move::new(&ctx)?.run(&x, &mut y, 0), Poisoned, &["`from`", "the cause"]);
    assert_eq!(error.stage(), Some("pass"));
    fails(y.to_vec(), Poisoned, &["the cause"]);
    Ok(())
}

#[test]
fn only_replacing_everything_clears_poison() -> Result {
    gpu_graph! {
        graph Fill(x: &mut Buffer<u32>, end: usize) { fill(x[..end], 7); }
        graph Copy(from: &[u32], x: &mut Buffer<u32>) { copy(from, x); }
    }
    let ctx = open();
    let (fill, copy, sevens) = (Fill::new(&ctx)?, Copy::new(&ctx)?, ctx.upload(&[7, 7])?);
    type Cure<'a> = &'a dyn Fn(&mut Buffer<u32>) -> gpu_graph::Result<()>;
    let cures: [Cure; 5] = [
        &|x| x.write(&[7, 7]),
        &|x| x.fill(7),
        &|x| x.copy_from(&sevens),
        &|x| fill.run(x, 2).map(drop),
        &|x| copy.run(&[7, 7], x).map(drop),
    ];
    for cure in cures {
        let mut x = poisoned(&ctx)?;
        fails(fill.run(&mut x, 1), Poisoned, &[]);
        cure(&mut x)?;
        assert_eq!(x.to_vec()?, [7, 7]);
    }
    Ok(())
}

#[test]
fn a_timeout_leaves_the_run_usable() -> Result {
    let ctx = open();
    let ((trigger, go), mut x) = (ctx.user_event()?, ctx.zeros(1)?);
    let mut run = GatedSet::new(&ctx)?.launch(&mut x, 1, &go)?;
    assert!(run.wait_timeout(Duration::ZERO)?.is_none() && run.wait_timeout(A_WHILE)?.is_none());
    trigger.complete();
    assert!(run.wait_timeout(Duration::MAX)?.is_some());
    fails(run.wait(), ErrorKind::InvalidArgument, &["already returned"]);
    Ok(())
}

#[test]
fn a_run_that_is_dropped_or_forgotten_keeps_its_inputs() -> Result {
    gpu_graph! {
        graph Late(data: &[u32], other: &Buffer<u32>, x: &mut Buffer<u32>, delay: u32) -> (echo: [u32; data.len()]) {
            unsafe kernels "kernels/tests.cl";
            set[1](x, 0, delay);
            copy(data, x);
            copy(data, echo);
            blend[1](other, x, 0, 0);
        }
    }
    const LEN: usize = 1 << 18;
    let ctx = open();
    let (graph, delay, mut x) = (Late::new(&ctx)?, slow(&ctx), ctx.zeros(LEN)?);
    for (value, let_go) in [(1, drop as fn(_)), (2, std::mem::forget)] {
        let_go(graph.launch(&vec![value; LEN], &ctx.upload(&[value])?, &mut x, delay)?);
        // These would take over any memory that was freed too soon.
        let noise = (ctx.upload(&vec![99; LEN])?, ctx.upload(&[99])?, ctx.host_buffer::<u32>(LEN)?);
        let got = x.to_vec()?;
        assert!(got[0] == 38 * value && got[1..].iter().all(|&element| element == value));
        assert!(noise.2.iter().all(|&element| element == 0));
    }
    Ok(())
}
