//! User events, and events from and for foreign code.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use gpu_graph::{Buffer, ErrorKind, Event, gpu_graph};
use opencl3::event::{self as cl, CL_COMPLETE};

use crate::support::{A_WHILE, Add, GatedSet, Result, Set, eventually, fails, open, slow};

#[test]
fn a_stage_waits_for_its_event_while_other_work_goes_on() -> Result {
    let ctx = open();
    let ((trigger, go), mut x, mut y) = (ctx.user_event()?, ctx.zeros(1)?, ctx.zeros(1)?);
    let mut run = GatedSet::new(&ctx)?.profiled().launch(&mut x, 5, &go)?;
    let mut behind = x.read()?;
    Add::new(&ctx)?.run(&mut y, 1)?;
    assert!(run.wait_timeout(A_WHILE)?.is_none() && behind.wait_timeout(A_WHILE)?.is_none());
    assert!(!go.is_complete() && !run.is_complete() && ctx.stats().kernels == 1);
    thread::spawn(move || trigger.complete());
    assert_eq!(behind.wait()?, [5]);
    assert!(run.wait()?.profile().stage("go").unwrap().duration.unwrap() >= A_WHILE);
    assert!(GatedSet::dag().depends_on("held", "go"));
    Ok(())
}

#[test]
fn an_event_may_be_completed_by_an_independent_stage() -> Result {
    gpu_graph! {
        graph Crossed(go: &Event, done: std::sync::mpsc::Sender<u32>) -> (a: [u32; 1], b: [u32; 1]) {
            unsafe kernels "kernels/tests.cl";
            set[1](a, 1, 0) after go;
            set[1](b, 2, 0);
            host(&b) { done.send(b[0])? };
        }
    }
    let ctx = open();
    let ((trigger, go), (done, news)) = (ctx.user_event()?, std::sync::mpsc::channel());
    let run = Crossed::new(&ctx)?.launch(&go, done)?;
    assert_eq!(news.recv()?, 2);
    trigger.complete();
    assert_eq!(run.wait()?.a, [1]);
    Ok(())
}

#[test]
fn stages_that_wait_do_not_stop_the_loops_below_them() -> Result {
    gpu_graph! {
        graph Beside(go: &Event, held: &mut [Buffer<u32>], count: &mut Buffer<u32>, passes: u32) {
            unsafe kernels "kernels/tests.cl";
            Add(&mut held[0], 1) after go;
            for _ in 0..passes / 100 { add[1](count, 1); }
            Add(&mut held[1], 2) after go;
            for _ in 0..passes { add[1](count, 1); }
            Add(&mut held[2], 3) after go;
            for _ in 0..passes / 10 { host(&mut count) { count[0] += 1 }; }
            for _ in 0..passes / 10 {
                let seen = host(&count) { count[0] };
                fill(count, seen + 1);
            }
        }
    }
    let ctx = open();
    let graph = Beside::new(&ctx)?;
    // The stages wait for an event, and then for an earlier launch.
    for waits_for_a_launch in [false, true] {
        let ((trigger, go), mut count) = (ctx.user_event()?, ctx.zeros(1)?);
        let (mut held, mut go_on) = ([ctx.zeros(1)?, ctx.zeros(1)?, ctx.zeros(1)?], go.clone());
        if waits_for_a_launch {
            let gated = GatedSet::new(&ctx)?;
            held.iter_mut().try_for_each(|x| gated.launch(x, 0, &go).map(drop))?;
            go_on = ctx.stream()?.record()?;
        }
        let run = graph.launch(&go_on, &mut held, &mut count, 2000)?;
        assert_eq!((count.to_vec()?, run.is_complete()), (vec![2420], false));
        trigger.complete();
        run.wait()?;
        assert_eq!(held.map(|x| x.to_vec().unwrap()), [[1], [2], [3]]);
    }
    Ok(())
}

#[test]
fn a_loop_whose_passes_wait_runs_only_a_little_ahead() -> Result {
    gpu_graph! {
        graph Endless(go: &Event, x: &mut Buffer<u32>, y: &mut Buffer<u32>, passes: Arc<AtomicUsize>) {
            unsafe kernels "kernels/tests.cl";
            loop {
                let amount = passes.fetch_add(1, Relaxed) % 2;
                add[1](x, amount) after go;
                // Whole batches of these go by between two that wait.
                for _ in 0..3000 { add[1](y, 1); }
            }
        }
    }
    let ctx = open();
    let ((_trigger, go), passes) = (ctx.user_event()?, Arc::<AtomicUsize>::default());
    let (mut x, mut y) = (ctx.zeros(1)?, ctx.zeros(1)?);
    let mut run = Endless::new(&ctx)?.launch(&go, &mut x, &mut y, passes.clone())?;
    eventually(|| passes.load(Relaxed) >= 2);
    assert!(run.wait_timeout(10 * A_WHILE)?.is_none());
    assert_eq!(passes.load(Relaxed), 2);
    run.cancel();
    fails(run.wait(), ErrorKind::Cancelled, &[]);
    Ok(())
}

#[test]
fn so_does_a_loop_that_waits_in_another_subgraph_each_pass() -> Result {
    gpu_graph! {
        graph Turns(go: &Event, x: &mut Buffer<u32>, passes: Arc<AtomicUsize>) {
            loop {
                match passes.fetch_add(1, Relaxed) % 3 {
                    0 => { GatedSet(&mut x, 0, go); }
                    1 => { GatedSet(&mut x, 1, go); }
                    _ => { GatedSet(&mut x, 2, go); }
                }
            }
        }
    }
    let ctx = open();
    let ((_trigger, go), passes) = (ctx.user_event()?, Arc::<AtomicUsize>::default());
    let mut run = Turns::new(&ctx)?.launch(&go, &mut ctx.zeros(1)?, passes.clone())?;
    assert!(run.wait_timeout(10 * A_WHILE)?.is_none());
    // Two batches, of at most 16 passes.
    assert!(passes.load(Relaxed) <= 32, "{passes:?}");
    run.cancel();
    fails(run.wait(), ErrorKind::Cancelled, &[]);
    Ok(())
}

#[test]
fn a_trigger_works_before_or_after_the_launch() -> Result {
    let ctx = open();
    let graph = GatedSet::new(&ctx)?;
    let endings: [(fn(gpu_graph::Trigger), _); 3] = [
        (|t| t.complete(), None),
        (|t| t.fail("no camera"), Some("no camera")),
        (drop, Some("dropped")),
    ];
    for ((end, reason), is_early) in
        endings.into_iter().flat_map(|ending| [(ending, true), (ending, false)])
    {
        let ((trigger, go), mut x) = (ctx.user_event()?, ctx.zeros(1)?);
        let end = move || thread::spawn(move || end(trigger)).join().unwrap();
        let run = if is_early {
            (end(), graph.launch(&mut x, 5, &go)?).1
        } else {
            (graph.launch(&mut x, 5, &go)?, end()).0
        };
        match reason {
            None => assert_eq!(run.wait().and(go.wait()).and(x.to_vec())?, [5]),
            Some(reason) => {
                assert_eq!(fails(run.wait(), ErrorKind::Event, &[reason]).stage(), Some("go"))
            }
        }
    }
    Ok(())
}

#[test]
fn one_launch_gates_another() -> Result {
    let ctx = open();
    let (graph, (trigger, go), mut x, mut y) =
        (GatedSet::new(&ctx)?, ctx.user_event()?, ctx.zeros(1)?, ctx.zeros(1)?);
    let first = graph.launch(&mut x, 1, &go)?;
    let mut second = graph.launch(&mut y, 2, &first.event())?;
    assert!(second.wait_timeout(A_WHILE)?.is_none());
    trigger.complete();
    second.wait()?;
    assert!(first.is_complete());
    Ok(())
}

#[test]
fn a_failure_runs_down_a_long_chain_of_launches() -> Result {
    let ctx = open();
    let (graph, (trigger, mut go), mut x) =
        (GatedSet::new(&ctx)?, ctx.user_event()?, ctx.zeros(1)?);
    for _ in 0..10_000 {
        go = graph.launch(&mut x, 1, &go)?.event();
    }
    trigger.fail("the root cause");
    assert!(fails(go.wait(), ErrorKind::Event, &["the root cause"]).to_string().len() < 1000);
    Ok(())
}

#[test]
fn an_opencl_event_can_be_imported() -> Result {
    let ctx = open();
    let graph = GatedSet::new(&ctx)?;
    for status in [CL_COMPLETE, -1] {
        let foreign = cl::Event::new(cl::create_user_event(ctx.as_raw()).unwrap());
        // SAFETY: the event was just made.
        let (go, mut x) = (unsafe { ctx.import_event(foreign.get()) }?, ctx.zeros(1)?);
        let mut run = graph.launch(&mut x, 5, &go)?;
        assert!(run.wait_timeout(A_WHILE)?.is_none());
        cl::set_user_event_status(foreign.get(), status).unwrap();
        drop(foreign);
        match status {
            CL_COMPLETE => assert_eq!(x.to_vec()?, [5]),
            _ => _ = fails(run.wait(), ErrorKind::Event, &["imported"]),
        }
    }
    Ok(())
}

#[test]
fn foreign_code_can_wait_for_a_run_and_read_its_buffer() -> Result {
    let ctx = open();
    let mut x: Buffer<u32> = ctx.zeros(1)?;
    let exported = cl::Event::new(Set::new(&ctx)?.launch(&mut x, 9, slow(&ctx))?.event().export()?);
    eventually(|| exported.command_execution_status().unwrap().0 == CL_COMPLETE);
    let context =
        ManuallyDrop::new(opencl3::context::Context::new(ctx.as_raw(), &[ctx.raw_device()]));
    let queue = opencl3::command_queue::CommandQueue::create_default(&context, 0)?;
    let (raw, mut seen) = (ManuallyDrop::new(opencl3::memory::Buffer::<u32>::new(x.as_raw())), [0]);
    // SAFETY: the read blocks, and the buffer has one element.
    unsafe { queue.enqueue_read_buffer(&raw, 1, 0, &mut seen, &[exported.get()]) }?;
    assert_eq!(seen, [9]);

    let (trigger, go) = ctx.user_event()?;
    let exported = cl::Event::new(go.export()?);
    drop((go, trigger));
    eventually(|| exported.command_execution_status().unwrap().0 < 0);
    Ok(())
}
