//! Recording a stream, and replaying it.

use gpu_graph::ErrorKind::Capture;
use gpu_graph::{Buffer, gpu_graph};

use crate::support::{Add, Move, Result, Set, fails, open};

#[test]
fn captured_work_runs_at_each_replay_and_not_before() -> Result {
    let ctx = open();
    let (stream, other, mut x, mut sum, mut y) =
        (ctx.stream()?, ctx.stream()?, ctx.upload(&[1])?, ctx.zeros(1)?, ctx.zeros(2)?);
    stream.begin_capture()?;
    assert!(stream.is_capturing());
    stream.copy(&x, &mut sum)?;
    Add::new(&ctx)?.on(&stream).launch(&mut sum, 10)?;
    stream.upload(&mut y, &[4, 5])?;
    let graph = stream.end_capture()?;
    assert!(!stream.is_capturing());
    assert_eq!(sum.to_vec()?, [0]);
    graph.run()?;
    assert_eq!([sum.to_vec()?, y.to_vec()?], [vec![11], vec![4, 5]]);
    x.write(&[2])?;
    drop(x);
    graph.on(&other).launch()?;
    assert_eq!(other.read(&sum)?.wait()?, [12]);
    assert_eq!((ctx.stats().captures, ctx.stats().replays), (1, 2));
    Ok(())
}

#[test]
fn independent_captured_work_gets_lanes_and_can_be_drawn() -> Result {
    let ctx = open();
    let (stream, mut x, mut y) = (ctx.stream()?, ctx.zeros(1)?, ctx.zeros(1)?);
    let set = Set::new(&ctx)?.on(&stream);
    stream.begin_capture()?;
    set.launch(&mut x, 1, 0).and(set.launch(&mut y, 2, 0))?;
    Move::new(&ctx)?.on(&stream).launch(&x, &mut y, 0)?;
    let graph = stream.end_capture()?;
    let (dag, profile) = (graph.dag(), ctx.synchronize().and(graph.profiled().run())?);
    assert!(!dag.depends_on("Set/set#2", "Set/set") && dag.depends_on("Move/pass", "Set/set#2"));
    assert!(dag.to_dot().contains("Move/pass"));
    let lane = |name| profile.stage(name).unwrap().samples[0].lane;
    assert_ne!(lane("Set/set"), lane("Set/set#2"));
    Ok(())
}

#[test]
fn loops_scratch_host_stages_and_replays_can_be_captured() -> Result {
    gpu_graph! {
        graph Busy(x: &mut Buffer<u32>, start: &[u32; 1]) {
            unsafe kernels "kernels/tests.cl";
            for round in 0..300 {
                let copy_of: [u32; 1];
                pass_without_const[1](start, copy_of);
                if round == 7 {
                    host(&copy_of, &mut x) { x[0] += copy_of[0] };
                }
                add[1](x, 1);
            }
        }
    }
    let ctx = open();
    ctx.set_fusion(false);
    let (stream, mut x) = (ctx.stream()?, ctx.zeros(1)?);
    stream.begin_capture()?;
    Busy::new(&ctx)?.on(&stream).launch(&mut x, &[700])?;
    let once = stream.end_capture()?.on(&stream);
    stream.begin_capture()?;
    once.launch().and(once.launch())?;
    let twice = stream.end_capture()?;
    twice.launch().and(twice.launch())?;
    assert_eq!(x.to_vec()?, [4000]);
    Ok(())
}

#[test]
fn what_would_wait_for_captured_work_is_an_error() -> Result {
    gpu_graph! {
        graph WithResult() -> (y: [u32; 1]) { fill(y, 0); }
        graph ReadsBack(x: &Buffer<u32>) -> (first: u32) { let first = host(&x) { x[0] }; }
        graph Endless() { loop {} }
    }
    let ctx = open();
    let (stream, (_trigger, go), mut x) = (ctx.stream()?, ctx.user_event()?, ctx.zeros(1)?);
    fails(stream.end_capture(), Capture, &["begin_capture"]);
    stream.begin_capture()?;
    fails(stream.begin_capture(), Capture, &["capturing"]);
    fails(stream.synchronize(), Capture, &["end_capture"]);
    fails(stream.read(&x), Capture, &["read"]);
    fails(stream.record(), Capture, &["record"]);
    fails(stream.wait(&go), Capture, &["event"]);
    fails(stream.callback(|| ()), Capture, &["callback"]);
    fails(WithResult::new(&ctx)?.on(&stream).launch(), Capture, &["WithResult", "results"]);
    fails(ReadsBack::new(&ctx)?.on(&stream).launch(&x), Capture, &["reads a value back"]);
    fails(Endless::new(&ctx)?.on(&stream).launch(), Capture, &["million"]);
    fails(Add::new(&ctx)?.on(&stream).launch(&mut x, 1)?.wait(), Capture, &["recorded"]);
    stream.end_capture()?.run()?;
    assert_eq!(x.to_vec()?, [1]);
    Ok(())
}
