//! Queued launches that cannot finish at once do not each take scratch, and all finish anyway.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex};

use gpu_graph::{Buffer, Context, ErrorKind, Event, Run, gpu_graph};

use crate::support::{GatedSet, Result, eventually, fails, open};

/// Of 8 MiB.
const SCRATCH: usize = 2 << 20;
const LAUNCHES: u32 = 400;
/// Less than half of what they would hold if each had its own. That leaves room for stalls.
const MOST_BYTES: u64 = 1400 << 20;

gpu_graph! {
    /// Adds `amount` to `sum` in each pass, by way of its scratch.
    graph Looping(sum: &mut Buffer<u32>, amount: u32, passes: u32) {
        unsafe kernels inline "kernel void take(global const uint *t, global uint *sum) { *sum += *t; }";
        let t: [u32; SCRATCH];
        fill(t[..1], amount);
        for _ in 0..passes {
            take[1](t, sum);
        }
    }

    graph Gated(sum: &mut Buffer<u32>, amount: u32, go: &Event) {
        unsafe kernels inline "kernel void take(global const uint *t, global uint *sum) { *sum += *t; }";
        let t: [u32; SCRATCH];
        fill(t[..1], amount);
        take[1](t, sum) after go;
    }

    graph Hosted(sum: &mut Buffer<u32>, amount: u32) {
        let t: [u32; SCRATCH];
        fill(t[..1], amount);
        host(&t[..1], &mut sum) { sum[0] += t[0] };
    }

    /// Its large scratch only comes after a read-back.
    graph Late(sum: &mut Buffer<u32>, amount: u32) {
        let small: [u32; SCRATCH / 64];
        fill(small[..1], amount);
        let read = host(&small[..1]) { small[0] };
        Looping(&mut sum, read / 20, 20);
        fill(small[..1], 0);
    }
}

/// Launches with the amounts 20, 40 and so on, which add into that many sums in turn.
fn queue<T>(
    ctx: &Context,
    sums: u32,
    mut launch: impl FnMut(&mut Buffer<u32>, u32) -> gpu_graph::Result<T>,
    then: impl FnOnce(),
) -> Result {
    let mut all = (0..sums).map(|_| ctx.zeros(1)).collect::<gpu_graph::Result<Vec<_>>>()?;
    let (mut want, mut most) = (vec![0; all.len()], 0);
    let mut watch = || most = ctx.stats().device_bytes.max(most);
    for number in 0..LAUNCHES {
        let (place, amount) = ((number % sums) as usize, 20 * (number + 1));
        launch(&mut all[place], amount)?;
        want[place] += amount;
        watch();
    }
    then();
    let end = ctx.synchronize_async();
    while !end.is_complete() {
        watch();
        std::thread::yield_now();
    }
    for (sum, want) in all.iter().zip(want) {
        assert_eq!(sum.to_vec()?, [want]);
    }
    println!("into {sums} sums, at most {} MiB", most >> 20);
    assert!((8 << 20..=MOST_BYTES).contains(&most), "{} MiB", most >> 20);
    Ok(())
}

#[test]
fn with_a_loop() -> Result {
    let ctx = open();
    [1, LAUNCHES].into_iter().try_for_each(|sums| {
        let graph = Looping::new(&ctx)?;
        queue(&ctx, sums, |sum, amount| graph.launch(sum, amount / 20, 20), || {})
    })
}

#[test]
fn with_a_host_stage() -> Result {
    let ctx = open();
    [1, LAUNCHES].into_iter().try_for_each(|sums| {
        let graph = Hosted::new(&ctx)?;
        queue(&ctx, sums, |sum, amount| graph.launch(sum, amount), || {})
    })
}

#[test]
fn with_scratch_that_comes_late() -> Result {
    let ctx = open();
    [1, LAUNCHES].into_iter().try_for_each(|sums| {
        let graph = Late::new(&ctx)?;
        queue(&ctx, sums, |sum, amount| graph.launch(sum, amount), || {})
    })
}

#[test]
fn with_scratch_that_follows_the_last_use_of_an_input() -> Result {
    gpu_graph! {
        graph Released(x: &Buffer<u32>, sum: &mut Buffer<u32>, amount: u32, arrived: Arc<AtomicUsize>) {
            let zero = host(&x) { x[0] };
            let read = host() { zero + amount };
            let again = host() { arrived.fetch_add(1, SeqCst); read };
            let t: [u32; SCRATCH];
            fill(t[..1], again);
            host(&t[..1], &mut sum) { sum[0] += t[0] };
        }
    }
    let ctx = open();
    let (gated, graph, (trigger, go)) =
        (Gated::new(&ctx)?, Released::new(&ctx)?, ctx.user_event()?);
    let (x, arrived) = (ctx.zeros(1)?, Arc::<AtomicUsize>::default());
    let launch = |sum: &mut _, amount| match amount {
        20 => gated.launch(sum, amount, &go).map(drop),
        _ => graph.launch(&x, sum, amount, arrived.clone()).map(drop),
    };
    queue(&ctx, 1, launch, || {
        eventually(|| arrived.load(SeqCst) + 1 == LAUNCHES as usize);
        trigger.complete();
    })
}

#[test]
fn behind_a_launch_of_another_graph() -> Result {
    let ctx = open();
    let (gated, graph, (trigger, go)) = (Gated::new(&ctx)?, Looping::new(&ctx)?, ctx.user_event()?);
    let launch = |sum: &mut _, amount| match amount {
        20 => gated.launch(sum, amount, &go).map(drop),
        _ => graph.launch(sum, amount, 1).map(drop),
    };
    queue(&ctx, 1, launch, || trigger.complete())
}

#[test]
fn stages_that_need_not_wait_for_an_event_go_ahead_in_every_launch() -> Result {
    let ctx = open();
    let (graph, (trigger, go), mut sum) = (Gated::new(&ctx)?, ctx.user_event()?, ctx.zeros(1)?);
    for amount in 0..20 {
        let before = ctx.stats().commands;
        graph.launch(&mut sum, amount, &go)?;
        assert_eq!(ctx.stats().commands - before, 1, "launch {amount} was held back");
    }
    trigger.complete();
    assert_eq!(sum.to_vec()?, [190]);
    Ok(())
}

#[test]
fn a_small_launch_and_one_from_a_host_stage_do_not_stand_in_line() -> Result {
    gpu_graph! {
        graph OfSize(sum: &mut Buffer<u32>, len: usize) {
            let t: [u32; len];
            fill(t[..1], 1);
            copy(t[..1], sum);
        }

        graph Calling(code: Arc<dyn Fn() + Send + Sync>) { host() { code() }; }
    }
    let ctx = open();
    let (graph, (trigger, go), mut sum) = (OfSize::new(&ctx)?, ctx.user_event()?, ctx.zeros(1)?);
    GatedSet::new(&ctx)?.launch(&mut sum, 0, &go)?;
    (0..LAUNCHES).try_for_each(|_| graph.launch(&mut sum, SCRATCH).map(drop))?;
    let (context, sum) = (ctx.clone(), Mutex::new(sum));
    // Each size is new to the pool, so the launch has gone ahead if that has been allocated.
    let goes_ahead = move |len: usize| {
        let bytes = || context.stats().device_bytes as usize % (4 * SCRATCH);
        let before = bytes();
        graph.launch(&mut sum.lock().unwrap(), len).unwrap();
        bytes() != before
    };
    assert!(!goes_ahead(SCRATCH / 4) && goes_ahead(4096));
    Calling::new(&ctx)?.run(Arc::new(move || assert!(goes_ahead(SCRATCH / 2))))?;
    trigger.complete();
    Ok(ctx.synchronize()?)
}

#[test]
fn launches_that_wait_for_one_another_all_get_in() -> Result {
    /// More than may be in a host stage at first.
    const MEMBERS: usize = 70;
    gpu_graph! {
        graph Meet(meeting: Arc<Barrier>) -> (last: [u32; 1]) {
            let t: [u32; SCRATCH];
            host(&mut t[..1]) { t[0] = u32::from(meeting.wait().is_leader()) };
            copy(t[..1], last);
        }
    }
    let ctx = open();
    let (graph, meeting) = (Meet::new(&ctx)?, Arc::new(Barrier::new(MEMBERS)));
    let launch = |_| graph.launch(meeting.clone());
    let runs = (0..MEMBERS).map(launch).collect::<gpu_graph::Result<Vec<_>>>()?;
    // Then a stage that is woken has no host memory, and must not lose its place over that.
    eventually(|| {
        ctx.trim();
        runs.iter().all(Run::is_complete)
    });
    let leaders = runs.into_iter().map(|run| Ok(run.wait()?.last[0]));
    assert_eq!(leaders.sum::<gpu_graph::Result<u32>>()?, 1);
    Ok(())
}

#[test]
fn endless_loops_keep_no_launch_from_starting() -> Result {
    gpu_graph! {
        graph Serve(started: Arc<AtomicUsize>, is_over: Arc<AtomicBool>) {
            let t: [u32; SCRATCH];
            fill(t[..1], 1);
            let _before = host(&t[..1]) { started.fetch_add(t[0] as usize, SeqCst) };
            while !is_over.load(SeqCst) {
                fill(t[..1], 1);
            }
        }
    }
    let ctx = open();
    let (graph, started, is_over) = (Serve::new(&ctx)?, Arc::default(), Arc::default());
    let launch = |_| graph.launch(Arc::clone(&started), Arc::clone(&is_over));
    let runs = (0..12).map(launch).collect::<gpu_graph::Result<Vec<_>>>()?;
    eventually(|| started.load(SeqCst) == 12);
    is_over.store(true, SeqCst);
    Ok(runs.into_iter().try_for_each(|run| run.wait().map(drop))?)
}

#[test]
fn a_launch_that_is_cancelled_gives_up_its_place() -> Result {
    gpu_graph! {
        graph Reading(source: &Buffer<u32>, value: u32) -> (both: [u32; 2]) {
            let t: [u32; SCRATCH];
            fill(t[..2], value);
            copy(source, t[..1]);
            copy(t[..2], both);
        }
    }
    let ctx = open();
    let (graph, (trigger, go), mut source) =
        (Reading::new(&ctx)?, ctx.user_event()?, ctx.zeros(1)?);
    Gated::new(&ctx)?.launch(&mut source, 7, &go)?;
    let launch = |value| Ok((value, graph.launch(&source, value)?));
    let mut queued = (0..40).map(launch).collect::<gpu_graph::Result<Vec<_>>>()?;
    for (_, run) in queued.extract_if(.., |(value, _)| *value % 3 != 0) {
        run.cancel();
        fails(run.wait(), ErrorKind::Cancelled, &[]);
    }
    trigger.complete();
    for (value, run) in queued {
        assert_eq!(run.wait()?.both, [7, value]);
    }
    drop(source);
    ctx.synchronize()?;
    ctx.trim();
    assert_eq!(ctx.stats().device_bytes, 0);
    Ok(())
}
