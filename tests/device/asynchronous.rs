//! Runs as futures, and completion callbacks.

use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::task::{self, Wake, Waker};

use gpu_graph::ErrorKind;
use tokio::time::{sleep, timeout};

use crate::support::{A_WHILE, GatedSet, Result, Set, fails, is_alone, open, process_figure, slow};

async fn launch_and_await() -> Result {
    let ctx = open();
    let mut x = ctx.zeros(1)?;
    Set::new(&ctx)?.launch(&mut x, 3, slow(&ctx))?.await?;
    assert_eq!(x.read()?.await?, [3]);
    let (trigger, go) = ctx.user_event()?;
    let run = GatedSet::new(&ctx)?.launch(&mut x, 4, &go)?;
    std::thread::spawn(move || (std::thread::sleep(A_WHILE), trigger.fail("no")));
    fails(run.await, ErrorKind::Event, &["no"]);
    Ok(())
}

#[test]
fn a_bare_executor_is_enough() -> Result {
    pollster::block_on(launch_and_await())
}

#[tokio::test(flavor = "current_thread")]
async fn a_run_completes_on_one_thread_of_tokio() -> Result {
    launch_and_await().await
}

#[tokio::test(flavor = "multi_thread")]
async fn runs_work_with_select_timeout_and_spawn() -> Result {
    let ctx = open();
    let ((trigger, go), mut x) = (ctx.user_event()?, ctx.zeros(1)?);
    let mut run = GatedSet::new(&ctx)?.launch(&mut x, 1, &go)?;
    assert!(timeout(A_WHILE, &mut run).await.is_err());
    assert!(timeout(A_WHILE, ctx.synchronize_async()).await.is_err());
    tokio::select! {
        _ = &mut run => panic!("the event is open"),
        () = sleep(A_WHILE) => {}
    }
    let (task, all) = (tokio::spawn(run), tokio::spawn(ctx.synchronize_async()));
    trigger.complete();
    task.await??;
    all.await??;
    tokio::spawn(launch_and_await()).await?
}

struct Counter(AtomicUsize);

impl Wake for Counter {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

#[test]
fn dropping_a_future_cancels_the_wait_and_not_the_work() -> Result {
    let ctx = open();
    let (stream, (trigger, go), mut x) = (ctx.stream()?, ctx.user_event()?, ctx.zeros(1)?);
    GatedSet::new(&ctx)?.on(&stream).launch(&mut x, 1, &go)?;
    let counter = Arc::new(Counter(AtomicUsize::new(0)));
    {
        let waker = Waker::from(counter.clone());
        let context = &mut task::Context::from_waker(&waker);
        assert!(pin!(x.read()?).poll(context).is_pending());
        assert!(pin!(stream.synchronize_async()).poll(context).is_pending());
        assert!(pin!(ctx.synchronize_async()).poll(context).is_pending());
    }
    assert_eq!(Arc::strong_count(&counter), 1);
    trigger.complete();
    assert_eq!((x.to_vec()?, counter.0.load(Relaxed)), (vec![1], 0));
    Ok(())
}

#[test]
fn a_callback_gets_the_result_with_nobody_waiting() -> Result {
    let ctx = open();
    let ((sender, results), mut x) = (mpsc::channel(), ctx.zeros(1)?);
    Set::new(&ctx)?.launch(&mut x, 8, slow(&ctx))?;
    let (early, late) = (x.read()?, x.read()?);
    let other = sender.clone();
    early.on_complete(move |result| other.send(result).unwrap());
    assert_eq!(results.recv()??, [8]);
    late.event().wait()?;
    late.on_complete(move |result| sender.send(result).unwrap());
    assert_eq!(results.recv()??, [8]);
    Ok(())
}

#[tokio::test(flavor = "current_thread")]
async fn ten_thousand_runs_in_flight_need_no_thread_each() -> Result {
    if is_alone(&[]) {
        let ctx = open();
        let (graph, (trigger, go), threads) =
            (GatedSet::new(&ctx)?, ctx.user_event()?, process_figure("Threads"));
        let mut tasks = tokio::task::JoinSet::new();
        for value in 0..10_000 {
            let mut x = ctx.zeros(1)?;
            graph.launch(&mut x, value, &go)?;
            let read = x.read()?;
            tasks.spawn(async move { read.await.map(|x| assert_eq!(x, [value])) });
        }
        sleep(A_WHILE).await;
        assert!(process_figure("Threads") < threads + 100);
        trigger.complete();
        tasks.join_all().await.into_iter().collect::<gpu_graph::Result<()>>()?;
    }
    Ok(())
}

/// A CPU device's kernels count for the process, so this looks at the waiting thread.
#[test]
fn waiting_leaves_the_core_alone() -> Result {
    if is_alone(&[]) {
        let ctx = open();
        let (graph, mut x, delay) = (Set::new(&ctx)?, ctx.zeros(1)?, slow(&ctx));
        graph.run(&mut x, 1, 0)?;
        let runs = (0..40)
            .map(|_| graph.launch(&mut x, 1, delay))
            .collect::<gpu_graph::Result<Vec<_>>>()?;
        let (used, start) = (cpu_time::ThreadTime::now(), std::time::Instant::now());
        runs.into_iter().next_back().unwrap().wait()?;
        assert!(used.elapsed() < start.elapsed() / 10 + A_WHILE / 10);
    }
    Ok(())
}
