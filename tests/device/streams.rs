//! Streams and their pool.

use std::sync::{Arc, mpsc};

use gpu_graph::{Api, ErrorKind, Priority};

use crate::support::{A_WHILE, Add, GatedSet, Result, Set, eventually, fails, open, slow};

#[test]
fn the_pool_has_a_limit_and_takes_streams_back() -> Result {
    let ctx = open();
    let mut streams = (0..32).map(|_| ctx.stream()).collect::<gpu_graph::Result<Vec<_>>>()?;
    fails(ctx.stream(), ErrorKind::StreamLimit, &["32", "stream 31", "set_stream_limit"]);
    streams.truncate(30);
    let named = ctx.stream_with("video", Priority::High)?;
    assert_eq!((named.name(), named.priority()), ("video", Priority::High));
    let stats = ctx.stats();
    assert_eq!((stats.streams_created, stats.streams_reused, stats.streams_active), (32, 1, 31));
    ctx.set_stream_limit(31);
    fails(ctx.stream(), ErrorKind::StreamLimit, &["video"]);
    Ok(())
}

#[test]
fn a_reused_stream_does_not_wait_for_its_last_user() -> Result {
    let ctx = open();
    let (_trigger, go) = ctx.user_event()?;
    ctx.stream()?.wait(&go)?;
    ctx.stream()?.synchronize()?;
    assert_eq!(ctx.stats().streams_reused, 1);
    Ok(())
}

#[test]
fn commands_run_in_order_even_with_no_buffer_in_common() -> Result {
    let ctx = open();
    let (stream, mut x, mut y, mut z) =
        (ctx.stream()?, ctx.zeros(2)?, ctx.zeros(2)?, ctx.zeros(1)?);
    let first = Set::new(&ctx)?.on(&stream).launch(&mut z, 1, slow(&ctx))?;
    stream.upload(&mut x, &[1, 2])?;
    stream.copy(&x, &mut y)?;
    stream.fill(&mut x, 9)?;
    Add::new(&ctx)?.on(&stream).launch(&mut y, 10)?;
    assert_eq!(stream.read(&y)?.wait()?, [11, 12]);
    assert!(first.is_complete() && stream.is_complete());
    assert_eq!(x.to_vec()?, [9, 9]);
    fails(stream.upload(&mut x, &[1]), ErrorKind::InvalidArgument, &["1 elements over 2"]);
    Ok(())
}

#[test]
fn one_stream_waits_for_anothers_record() -> Result {
    let ctx = open();
    let (a, b, (trigger, go), mut x) =
        (ctx.stream()?, ctx.stream()?, ctx.user_event()?, ctx.zeros(1)?);
    a.wait(&go)?;
    b.wait(&a.record()?)?;
    b.fill(&mut x, 1)?;
    assert!(x.read()?.wait_timeout(A_WHILE)?.is_none() && !a.is_complete() && !b.is_complete());
    trigger.complete();
    ctx.synchronize()?;
    assert!(a.is_complete() && b.is_complete());
    pollster::block_on(b.synchronize_async())?;
    Ok(())
}

#[test]
fn a_callback_runs_between_its_neighbours() -> Result {
    let ctx = open();
    let (stream, mut x, mut y, (sender, seen)) =
        (ctx.stream()?, ctx.zeros(1)?, ctx.zeros(1)?, mpsc::channel());
    let before = Set::new(&ctx)?.on(&stream).launch(&mut x, 1, slow(&ctx))?;
    let (resume, paused) = mpsc::channel();
    stream
        .callback(move || (sender.send(before.is_complete()).unwrap(), paused.recv().unwrap()).1)?;
    stream.fill(&mut y, 1)?;
    assert!(seen.recv()?);
    assert!(y.read()?.wait_timeout(A_WHILE)?.is_none());
    resume.send(())?;
    stream.synchronize()?;
    assert_eq!(ctx.stats().callbacks, 1);
    Ok(())
}

#[test]
fn a_failure_stops_the_stream_until_it_is_reported() -> Result {
    let ctx = open();
    let (stream, mut x) = (ctx.stream()?, ctx.zeros(1)?);
    stream.callback(|| panic!("on purpose"))?;
    stream.fill(&mut x, 1)?;
    fails(stream.record()?.wait(), ErrorKind::Poisoned, &["on purpose"]);
    drop(stream.synchronize_async());
    fails(stream.synchronize(), ErrorKind::Host, &["callback", "panicked"]);
    fails(x.to_vec(), ErrorKind::Poisoned, &[]);
    stream.fill(&mut x, 2)?;
    assert_eq!(stream.synchronize().and(x.to_vec())?, [2]);
    Ok(())
}

#[test]
fn a_callback_cannot_wait_for_its_own_stream() -> Result {
    let ctx = open();
    let (stream, (sender, result)) = (Arc::new(ctx.stream()?), mpsc::channel());
    let own = stream.clone();
    stream.callback(move || sender.send(own.synchronize()).unwrap())?;
    fails(result.recv_timeout(1000 * A_WHILE)?, ErrorKind::Deadlock, &["callback"]);
    Ok(stream.synchronize()?)
}

#[test]
fn a_stream_is_not_complete_because_its_last_run_was_cancelled() -> Result {
    let ctx = open();
    let (stream, (trigger, go), mut x) = (ctx.stream()?, ctx.user_event()?, ctx.zeros(1)?);
    stream.wait(&go)?;
    GatedSet::new(&ctx)?.on(&stream).launch(&mut x, 1, &go)?.cancel();
    assert!(!stream.is_complete());
    trigger.complete();
    eventually(|| stream.is_complete());
    Ok(())
}

#[test]
fn priorities_supported_tells_the_truth() {
    let ctx = open();
    let has_hints = ctx.info().extensions.iter().any(|name| name == "cl_khr_priority_hints");
    assert_eq!(ctx.priorities_supported(), has_hints || ctx.api() == Api::Cuda);
}
