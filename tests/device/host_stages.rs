//! Stages of Rust code.

use std::error::Error as _;
use std::num::ParseIntError;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex};
use std::time::Duration;

use gpu_graph::{Buffer, Context, ErrorKind, gpu_graph};

use crate::support::{Add, GatedSet, Result, eventually, fails, open, slow};

gpu_graph! {
    graph Fallible(text: String, x: &mut Buffer<u32>, other: &mut Buffer<u32>) {
        unsafe kernels "kernels/tests.cl";
        stage parse = host(&mut x) {
            assert_ne!(text, "panic", "asked to");
            x[0] = text.parse()?;
        };
        add[1](x, 1);
        add[1](other, 1);
    }
}

#[test]
fn a_host_stage_sees_the_kernel_before_it_and_feeds_the_next() -> Result {
    gpu_graph! {
        graph Between(delay: u32) -> (y: [u32; 2]) {
            unsafe kernels "kernels/tests.cl";
            let x: [u32; 1];
            set[1](x, 20, delay);
            host(&x, &mut y) { y.copy_from_slice(&[x[0], x[0] + 1]) };
            add[2](y, 1);
        }
    }
    let ctx = open();
    assert_eq!(Between::new(&ctx)?.run(slow(&ctx))?.y, [21, 22]);
    Ok(())
}

#[test]
fn only_the_named_ranges_move_and_only_as_needed() -> Result {
    gpu_graph! {
        graph Parts(x: &Buffer<u32>, y: &mut Buffer<u32>) {
            let fresh: [u32; 100];
            host(&x[1..3], &mut y[90..], &mut fresh) { (y[0], fresh[0]) = (x[0] + x[1] + y[1], 1) };
        }
    }
    let ctx = open();
    let data: Vec<u32> = (0..100).collect();
    let (x, mut y, before) = (ctx.upload(&data)?, ctx.upload(&data)?, ctx.stats());
    Parts::new(&ctx)?.run(&x, &mut y)?;
    let after = ctx.stats();
    assert_eq!(after.bytes_downloaded - before.bytes_downloaded, 4 * (2 + 10));
    assert_eq!(after.bytes_uploaded - before.bytes_uploaded, 4 * (10 + 100));
    assert_eq!(y.to_vec()?[89..92], [89, 94, 91]);
    Ok(())
}

#[test]
fn an_error_or_a_panic_skips_the_successors_and_names_the_stage() -> Result {
    let ctx = open();
    let (graph, mut x, mut other) = (Fallible::new(&ctx)?, ctx.zeros(1)?, ctx.zeros(1)?);
    let error = fails(
        graph.run("x".into(), &mut x, &mut other),
        ErrorKind::Host,
        &["`parse`", "invalid digit"],
    );
    assert!(error.source().unwrap().is::<ParseIntError>());
    x.clear_error();
    fails(
        graph.run("panic".into(), &mut x, &mut other),
        ErrorKind::Host,
        &["`parse`", "panicked", "asked to"],
    );
    x.clear_error();
    assert_eq!([x.to_vec()?, other.to_vec()?], [[0], [2]]);
    graph.run("41".into(), &mut x, &mut other)?;
    assert_eq!(x.to_vec()?, [42]);
    Ok(())
}

#[test]
fn host_stages_overlap_one_another_and_the_device() -> Result {
    gpu_graph! {
        graph Meeting(all: Arc<Barrier>) -> (x: [u32; 1]) {
            unsafe kernels "kernels/tests.cl";
            host() { all.wait(); };
            host() { all.wait(); };
            set[1](x, 1, 0);
            host(&x) { all.wait(); };
        }
    }
    let ctx = open();
    let graph = Meeting::new(&ctx)?;
    assert_eq!(graph.run(Arc::new(Barrier::new(3)))?.x, [1]);
    assert_eq!(pollster::block_on(graph.launch(Arc::new(Barrier::new(3)))?)?.x, [1]);
    Ok(())
}

#[test]
fn kernels_and_host_stages_alternate_a_thousand_times() -> Result {
    gpu_graph! {
        graph Alternate(x: &mut Buffer<u32>, rounds: u32) {
            unsafe kernels "kernels/tests.cl";
            for _ in 0..rounds {
                add[1](x, 1);
                host(&mut x) { x[0] += 2 };
                add[1](x, 3);
                host(&mut x) { x[0] += 4 };
                add[1](x, 5);
            }
        }
    }
    let ctx = open();
    let (graph, mut x) = (Alternate::new(&ctx)?, ctx.zeros(1)?);
    graph.run(&mut x, 1000)?;
    (0..1000).try_for_each(|_| graph.launch(&mut x, 1).map(drop))?;
    assert_eq!(x.to_vec()?, [30_000]);
    Ok(())
}

type Shared = Arc<Mutex<Buffer<u32>>>;

gpu_graph! {
    graph Inside(x: &mut Buffer<u32>, code: Arc<dyn Fn() -> gpu_graph::Result<()> + Send + Sync>) {
        host(&mut x) { code()? };
    }
}

#[test]
fn blocking_on_the_own_run_is_an_error() -> Result {
    let ctx = open();
    let (graph, add, shared) =
        (Inside::new(&ctx)?, Add::new(&ctx)?, Shared::new(ctx.zeros(1)?.into()));
    type Wait = fn(&Context, &Add, &Shared) -> gpu_graph::Result<()>;
    let waits: [Wait; 4] = [
        |_, _, x| x.lock().unwrap().to_vec().map(drop),
        |ctx, _, _| ctx.synchronize(),
        |_, add, x| add.run(&mut x.lock().unwrap(), 1).map(drop),
        |_, _, x| pollster::block_on(x.lock().unwrap().read()?).map(drop),
    ];
    for wait in waits {
        let (inner, add, x) = (ctx.clone(), add.clone(), shared.clone());
        let mut buffer = shared.lock().unwrap();
        buffer.clear_error();
        let run = graph.launch(&mut buffer, Arc::new(move || wait(&inner, &add, &x)))?;
        drop(buffer);
        fails(run.wait(), ErrorKind::Host, &["cannot end before"]);
    }
    Ok(())
}

#[test]
fn callbacks_that_block_leave_a_thread_for_host_stages() -> Result {
    gpu_graph! { graph Late(x: &mut Buffer<u32>, go: &gpu_graph::Event) { host(&mut x) { x[0] = 3 } after go; } }
    let ctx = open();
    let ((trigger, go), mut x, (sender, results)) =
        (ctx.user_event()?, ctx.zeros(1)?, std::sync::mpsc::channel());
    Late::new(&ctx)?.launch(&mut x, &go)?;
    let x = Arc::new(x);
    for (x, sender) in std::iter::repeat_n((x, sender), 100) {
        ctx.zeros::<u8>(1)?.read()?.on_complete(move |_| sender.send(x.to_vec()).unwrap());
    }
    std::thread::sleep(crate::support::A_WHILE);
    trigger.complete();
    assert_eq!(results.iter().collect::<gpu_graph::Result<Vec<_>>>()?, [[3]; 100]);
    Ok(())
}

#[test]
fn more_host_stages_than_threads_may_block_on_other_work() -> Result {
    let ctx = open();
    let (graph, mut runs) = (Inside::new(&ctx)?, Vec::new());
    for _ in 0..100 {
        let (inner, nested) = (ctx.clone(), graph.clone());
        let code =
            move || nested.launch(&mut inner.zeros(1)?, Arc::new(|| Ok(())))?.wait().map(drop);
        runs.push(graph.launch(&mut ctx.zeros(1)?, Arc::new(code))?);
    }
    eventually(|| runs.iter().all(gpu_graph::Run::is_complete));
    runs.into_iter().try_for_each(|run| run.wait().map(drop))?;
    Ok(())
}

#[test]
fn they_may_also_do_so_through_another_thread() -> Result {
    const STAGES: usize = 100;
    let ctx = open();
    let (graph, mut runs) = (Inside::new(&ctx)?, Vec::new());
    // None goes on until every thread that the library would start by itself is taken.
    let all_have_started = Arc::new(Barrier::new(STAGES));
    for _ in 0..STAGES {
        let (inner, nested, barrier) = (ctx.clone(), graph.clone(), all_have_started.clone());
        let code = move || {
            barrier.wait();
            let run = || nested.launch(&mut inner.zeros(1)?, Arc::new(|| Ok(())))?.wait().map(drop);
            std::thread::scope(|scope| scope.spawn(run).join().unwrap())
        };
        runs.push(graph.launch(&mut ctx.zeros(1)?, Arc::new(code))?);
    }
    eventually(|| runs.iter().all(gpu_graph::Run::is_complete));
    runs.into_iter().try_for_each(|run| run.wait().map(drop))?;
    Ok(())
}

#[test]
fn an_endless_loop_does_not_keep_more_threads_from_them() -> Result {
    const STAGES: usize = 70;
    gpu_graph! {
        graph Poll(is_over: Arc<AtomicBool>) {
            while !is_over.load(SeqCst) {
                let _tick = host() { std::thread::sleep(Duration::from_millis(1)) };
            }
        }

        graph Meet(meeting: Arc<Barrier>) { host() { _ = meeting.wait() }; }
    }
    let (ctx, is_over, meeting) = (open(), Arc::default(), Arc::new(Barrier::new(STAGES)));
    let (polling, graph) = (Poll::new(&ctx)?.launch(Arc::clone(&is_over))?, Meet::new(&ctx)?);
    let launch = |_| graph.launch(meeting.clone());
    let runs = (0..STAGES).map(launch).collect::<gpu_graph::Result<Vec<_>>>()?;
    eventually(|| runs.iter().all(gpu_graph::Run::is_complete));
    is_over.store(true, SeqCst);
    Ok(polling.wait().map(drop)?)
}

#[test]
fn code_clones_only_the_values_that_it_uses() -> Result {
    struct Unique;
    gpu_graph! {
        graph Shadows(text: String) -> (x: [usize; 2]) {
            let [len, item, step] = [Unique, Unique, Unique];
            host(&mut x) {
                let step = x.len();
                x.iter_mut().for_each(|item| *item = step);
                if let Some(len) = text.find('c') {
                    x[1] = len + format!("{text}{len}").len();
                    return Ok(());
                }
                x[1] = 0;
            };
            let _ = [len, item, step];
        }
    }
    assert_eq!(Shadows::new(&open())?.run("abc".into())?.x, [2, 6]);
    Ok(())
}

#[test]
fn a_long_captured_loop_of_two_chains_lets_one_pass_the_other() -> Result {
    gpu_graph! {
        graph Count(x: &mut Buffer<u32>, steps: u32) {
            unsafe kernels "kernels/tests.cl";
            for _ in 0..steps {
                host(&mut x) { x[0] = x[0].wrapping_mul(3) };
                add[1](x, 1);
            }
        }
    }
    const STEPS: u32 = 1000;
    let ctx = open();
    let (stream, (trigger, go)) = (ctx.stream()?, ctx.user_event()?);
    let (graph, mut early, mut late) =
        (Count::new(&ctx)?.on(&stream), ctx.zeros(1)?, ctx.zeros(1)?);
    stream.begin_capture()?;
    GatedSet::new(&ctx)?.on(&stream).launch(&mut late, 0, &go)?;
    graph.launch(&mut late, STEPS)?;
    graph.launch(&mut early, STEPS)?;
    let run = stream.end_capture()?.launch()?;
    let expected = [(0..STEPS).fold(0u32, |x, _| x.wrapping_mul(3).wrapping_add(1))];
    assert_eq!(early.to_vec()?, expected);
    assert!(!run.is_complete());
    trigger.complete();
    assert_eq!(late.to_vec()?, expected);
    Ok(run.wait()?)
}
