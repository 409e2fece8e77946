//! Runs, events and failure.

use std::error::Error as _;
use std::sync::mpsc;
use std::time::Duration;
use std::{fmt, thread};

use gpu_graph::{Buffer, ErrorKind, Event, gpu_graph};

use crate::support::{Add, Chain, Gated, Result, kind_of, open};

const LONG_ENOUGH: Duration = Duration::from_secs(240);

#[test]
fn every_way_to_wait() -> Result {
    let ctx = open();
    let graph = Chain::new(&ctx)?;
    assert_eq!(graph.launch(&[1])?.wait()?.y, [6]);
    assert_eq!(graph.launch(&[2])?.wait_timeout(LONG_ENOUGH)?.ok_or("no result")?.y, [12]);
    assert_eq!(pollster::block_on(graph.launch(&[3])?)?.y, [18]);

    let (sender, results) = mpsc::channel();
    graph.launch(&[4])?.on_complete(move |out| sender.send(out).unwrap());
    assert_eq!(results.recv_timeout(LONG_ENOUGH)??.y, [24]);

    let runs = [graph.launch(&[5])?, graph.launch(&[6])?];
    runs[0].event().wait()?;
    ctx.synchronize()?;
    assert!(runs.iter().all(|run| run.is_complete()));
    let run = graph.launch(&[7])?;
    pollster::block_on(ctx.synchronize_async())?;
    assert!(run.is_complete());
    Ok(())
}

#[test]
fn an_event_holds_a_run_and_what_follows_it() -> Result {
    let ctx = open();
    let ((trigger, go), mut x) = (ctx.user_event()?, ctx.zeros(1)?);
    let mut run = Gated::new(&ctx)?.launch(&mut x, 5, &go)?;
    drop(Add::new(&ctx)?.launch(&mut x, 1)?);
    assert!(run.wait_timeout(Duration::from_millis(10))?.is_none());
    assert!(!run.is_complete() && !go.is_complete());
    assert_eq!(Chain::new(&ctx)?.run(&[1])?.y, [6]);
    thread::spawn(|| trigger.complete());
    assert_eq!(x.to_vec()?, [6]);
    assert!(go.is_complete());
    Ok(())
}

#[test]
fn a_failure_poisons_only_what_depends_on_it() -> Result {
    gpu_graph! {
        graph Partly(held: &mut Buffer<u32>, free: &mut Buffer<u32>, go: &Event) {
            fill(held, 1) after go;
            fill(free, 2);
        }
    }
    let ctx = open();
    let (graph, mut held, mut free) = (Partly::new(&ctx)?, ctx.zeros(1)?, ctx.zeros(1)?);
    let (trigger, go) = ctx.user_event()?;
    let run = graph.launch(&mut held, &mut free, &go)?;
    trigger.fail(fmt::Error);
    let error = run.wait().unwrap_err();
    assert_eq!((error.kind(), error.graph()), (ErrorKind::Event, Some("Partly")));
    assert!(error.source().is_some_and(|source| source.is::<fmt::Error>()));
    assert_eq!((kind_of(held.to_vec()), free.to_vec()?), (ErrorKind::Poisoned, vec![2]));
    held.clear_error();
    assert_eq!(held.to_vec()?, [0]);

    let (trigger, go) = ctx.user_event()?;
    let run = graph.launch(&mut held, &mut free, &go)?;
    drop(trigger);
    assert_eq!([kind_of(run.wait()), kind_of(go.wait())], [ErrorKind::Event; 2]);
    held.fill(3)?;
    assert_eq!(held.to_vec()?, [3]);
    Ok(())
}

#[test]
fn cancel_skips_what_is_still_on_the_host() -> Result {
    let ctx = open();
    let ((_trigger, go), mut x) = (ctx.user_event()?, ctx.zeros(1)?);
    let run = Gated::new(&ctx)?.launch(&mut x, 5, &go)?;
    run.cancel();
    assert_eq!(kind_of(run.wait()), ErrorKind::Cancelled);
    assert_eq!(kind_of(x.to_vec()), ErrorKind::Poisoned);
    Ok(())
}

#[test]
fn waiting_for_ones_own_run_is_a_deadlock() -> Result {
    gpu_graph! {
        graph Stuck(ctx: gpu_graph::Context) -> (refusal: Option<ErrorKind>) {
            let refusal = host() { ctx.synchronize().err().map(|error| error.kind()) };
        }
    }
    let ctx = open();
    assert_eq!(Stuck::new(&ctx)?.run(ctx.clone())?.refusal, Some(ErrorKind::Deadlock));
    Ok(())
}

#[test]
fn events_are_exported_and_imported() -> Result {
    let ctx = open();
    let ((trigger, ours), mut x) = (ctx.user_event()?, ctx.zeros(1)?);
    let raw = ours.export()?;
    // SAFETY: `export` gave a valid event, and one reference to release.
    let imported = unsafe {
        let imported = ctx.import_event(raw)?;
        cl3::event::release_event(raw).map_err(|code| code.to_string())?;
        imported
    };
    let run = Gated::new(&ctx)?.launch(&mut x, 5, &imported)?;
    assert!(!run.is_complete());
    trigger.complete();
    assert_eq!(x.to_vec()?, [5]);
    Ok(())
}
