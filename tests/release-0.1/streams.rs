//! Streams and capture.

use std::sync::mpsc;

use gpu_graph::{ErrorKind, Priority};

use crate::support::{Add, Chain, Result, kind_of, open};

#[test]
fn a_stream_runs_its_work_in_order() -> Result {
    let ctx = open();
    let (stream, mut x, mut y) = (ctx.stream()?, ctx.zeros(2)?, ctx.zeros(2)?);
    stream.upload(&mut x, &[1, 2])?;
    drop(Add::new(&ctx)?.on(&stream).launch(&mut x, 10)?);
    stream.copy(&x, &mut y)?;
    stream.fill(&mut x, 7)?;
    let read = stream.read(&y)?;
    stream.synchronize()?;
    assert!(stream.is_complete() && read.is_complete());
    assert_eq!((read.wait()?.to_vec(), x.to_vec()?), (vec![11, 12], vec![7, 7]));
    Ok(())
}

#[test]
fn events_order_two_streams() -> Result {
    let ctx = open();
    let (first, second) = (ctx.stream()?, ctx.stream_with("urgent", Priority::High)?);
    assert_eq!((second.name(), second.priority()), ("urgent", Priority::High));
    assert_eq!([first.priority(), Priority::default()], [Priority::Normal; 2]);
    assert!(Priority::High < Priority::Normal && Priority::Normal < Priority::Low);
    let ((trigger, go), (early, log)) = (ctx.user_event()?, mpsc::channel());
    let late = early.clone();
    first.wait(&go)?;
    first.callback(move || early.send(1).unwrap())?;
    second.wait(&first.record()?)?;
    second.callback(move || late.send(2).unwrap())?;
    assert!(!second.is_complete());
    trigger.complete();
    pollster::block_on(second.synchronize_async())?;
    assert_eq!((log.try_iter().collect::<Vec<_>>(), ctx.stats().callbacks), (vec![1, 2], 2));
    Ok(())
}

#[test]
fn a_failed_stream_skips_work_until_it_is_synchronized() -> Result {
    let ctx = open();
    let (stream, (sender, log)) = (ctx.stream()?, mpsc::channel());
    let skipped = sender.clone();
    stream.callback(|| panic!("on purpose"))?;
    stream.callback(move || skipped.send(1).unwrap())?;
    ctx.synchronize()?;
    assert!(stream.synchronize().is_err());
    stream.callback(move || sender.send(2).unwrap())?;
    stream.synchronize()?;
    assert_eq!(log.try_iter().collect::<Vec<_>>(), [2]);
    Ok(())
}

#[test]
fn streams_come_from_a_pool() -> Result {
    let ctx = open();
    let mut streams = (0..32).map(|_| ctx.stream()).collect::<gpu_graph::Result<Vec<_>>>()?;
    assert_eq!(kind_of(ctx.stream()), ErrorKind::StreamLimit);
    ctx.set_stream_limit(33);
    drop(ctx.stream()?);
    streams.push(ctx.stream()?);
    let stats = ctx.stats();
    assert_eq!([stats.streams_created, stats.streams_reused, stats.streams_active], [33, 1, 33]);
    Ok(())
}

#[test]
fn a_capture_is_replayed_on_current_contents() -> Result {
    let ctx = open();
    let (stream, mut x, mut y) = (ctx.stream()?, ctx.upload(&[1])?, ctx.zeros(1)?);
    let (mut filled, mut uploaded) = (ctx.zeros(1)?, ctx.zeros(1)?);
    stream.begin_capture()?;
    drop(Add::new(&ctx)?.on(&stream).launch(&mut x, 10)?);
    stream.copy(&x, &mut y)?;
    stream.fill(&mut filled, 3u8)?;
    stream.upload(&mut uploaded, &[4u8])?;
    assert!(stream.is_capturing());
    let captured = stream.end_capture()?;
    assert_eq!((x.to_vec()?, stream.is_capturing()), (vec![1], false));

    captured.run()?;
    assert_eq!((y.to_vec()?, filled.to_vec()?, uploaded.to_vec()?), (vec![11], vec![3], vec![4]));
    x.fill(100)?;
    captured.on(&stream).launch()?.wait()?;
    let profile = captured.profiled().run()?;
    assert_eq!(y.to_vec()?, [120]);
    assert_eq!(profile.stage("Add/add").map(|stage| stage.count), Some(1));
    assert!(captured.dag().stages().any(|stage| stage == "Add/add"));
    assert_eq!([ctx.stats().captures, ctx.stats().replays], [1, 3]);
    Ok(())
}

#[test]
fn waiting_for_recorded_work_is_refused() -> Result {
    let ctx = open();
    let (stream, mut x, (_trigger, go)) = (ctx.stream()?, ctx.zeros(1)?, ctx.user_event()?);
    assert_eq!(kind_of(stream.end_capture()), ErrorKind::Capture);
    stream.begin_capture()?;
    let refusals = [
        kind_of(stream.read(&x)),
        kind_of(stream.record()),
        kind_of(stream.wait(&go)),
        kind_of(stream.callback(|| ())),
        kind_of(stream.synchronize()),
        kind_of(Add::new(&ctx)?.on(&stream).launch(&mut x, 1)?.wait()),
        kind_of(Chain::new(&ctx)?.on(&stream).launch(&[1])),
    ];
    assert_eq!(refusals, [ErrorKind::Capture; 7]);
    stream.end_capture()?.run()?;
    assert_eq!(x.to_vec()?, [1]);
    Ok(())
}
