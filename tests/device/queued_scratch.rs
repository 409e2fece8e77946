//! Queued launches that cannot finish at once do not each take scratch, and all finish anyway.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};

use gpu_graph::{Buffer, Context, ErrorKind, Event, gpu_graph};

use crate::support::{Result, eventually, fails, open};

/// Of 8 MiB.
const SCRATCH: usize = 2 << 20;
const LAUNCHES: u32 = 200;
/// They hold 64 MiB where nothing stalls, and 1,600 MiB if each has its own. A stall of 20 s fits.
const MOST_BYTES: u64 = 640 << 20;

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

    graph Hosted(sum: &mut Buffer<u32>, amount: u32, meeting: Arc<Barrier>) {
        let t: [u32; SCRATCH];
        fill(t[..1], amount);
        host(&t[..1], &mut sum) {
            meeting.wait();
            sum[0] += t[0];
        };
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
    let (ctx, alone) = (open(), Arc::new(Barrier::new(1)));
    [1, LAUNCHES].into_iter().try_for_each(|sums| {
        let graph = Hosted::new(&ctx)?;
        queue(&ctx, sums, |sum, amount| graph.launch(sum, amount, alone.clone()), || {})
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
fn with_a_last_stage_that_waits_for_an_event() -> Result {
    let ctx = open();
    [1, LAUNCHES].into_iter().try_for_each(|sums| {
        let (graph, (trigger, go)) = (Gated::new(&ctx)?, ctx.user_event()?);
        queue(&ctx, sums, |sum, amount| graph.launch(sum, amount, &go), || trigger.complete())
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
fn the_last_may_get_its_event_first() -> Result {
    let ctx = open();
    let (graph, mut queued) = (Gated::new(&ctx)?, Vec::new());
    for amount in 0..LAUNCHES {
        let (mut sum, (trigger, go)) = (ctx.zeros(1)?, ctx.user_event()?);
        graph.launch(&mut sum, amount, &go)?;
        queued.push((amount, sum, trigger));
    }
    for (amount, sum, trigger) in queued.into_iter().rev() {
        trigger.complete();
        assert_eq!(sum.to_vec()?, [amount]);
        assert!(ctx.stats().device_bytes <= MOST_BYTES, "{:?}", ctx.stats());
    }
    Ok(())
}

#[test]
fn launches_that_wait_for_one_another_all_get_in() -> Result {
    let ctx = open();
    let (graph, meeting) = (Hosted::new(&ctx)?, Arc::new(Barrier::new(20)));
    let mut sums = (0..20).map(|_| ctx.zeros(1)).collect::<gpu_graph::Result<Vec<_>>>()?;
    for _ in 0..3 {
        sums.iter_mut().try_for_each(|sum| graph.launch(sum, 5, meeting.clone()).map(drop))?;
    }
    sums.iter().try_for_each(|sum| sum.to_vec().map(|sum| assert_eq!(sum, [15])))?;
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
    let ctx = open();
    let (graph, (trigger, go), mut queued) = (Gated::new(&ctx)?, ctx.user_event()?, Vec::new());
    for amount in 0..40 {
        let mut sum = ctx.zeros(1)?;
        queued.push((amount, graph.launch(&mut sum, amount, &go)?, sum));
    }
    for (_, run, _) in queued.extract_if(.., |(amount, ..)| *amount % 3 != 0) {
        run.cancel();
        fails(run.wait(), ErrorKind::Cancelled, &[]);
    }
    trigger.complete();
    for (amount, _, sum) in queued {
        assert_eq!(sum.to_vec()?, [amount]);
    }
    ctx.synchronize()?;
    ctx.trim();
    assert_eq!(ctx.stats().device_bytes, 0);
    Ok(())
}
