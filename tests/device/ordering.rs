//! Stages and launches compute what running them one at a time would.

use std::thread;

use gpu_graph::{Buffer, gpu_graph};

use crate::support::{Add, Move, Result, Set, open, slow};

gpu_graph! {
    graph Overwrite(delay: u32) -> (x: [u32; 1], seen: [u32; 1]) {
        unsafe kernels "kernels/tests.cl";
        stage a = set[1](x, 1, delay);
        stage b = pass[1](x, seen, delay);
        stage c = fill(x, 2);
    }

    graph Readers(x: &Buffer<u32>) -> (y: [u32; 1], z: [u32; 1]) {
        unsafe kernels "kernels/tests.cl";
        stage b = pass[1](x, y, 0);
        stage c = pass_without_const[1](x, z);
    }

    graph TwoEnds(x: &mut Buffer<u32>, y: &mut Buffer<u32>, delay: u32) {
        unsafe kernels "kernels/tests.cl";
        stage slower = set[1](x, 1, delay);
        stage quicker = set[1](y, 2, 0);
    }

    graph Diamond(delay: u32) -> (left: [u32; 1]) {
        unsafe kernels "kernels/tests.cl";
        let top: [u32; 1];
        let right: [u32; 1];
        set[1](top, 3, delay);
        copy(top, left);
        pass[1](top, right, delay);
        blend[1](right, left, 0, 0);
    }
}

#[test]
fn a_write_waits_for_an_earlier_read() -> Result {
    let ctx = open();
    let out = Overwrite::new(&ctx)?.run(slow(&ctx))?;
    assert_eq!((out.seen[0], out.x[0]), (1, 2));
    Ok(())
}

#[test]
fn a_write_waits_for_the_reads_of_earlier_launches() -> Result {
    let ctx = open();
    let (set, pass, delay) = (Set::new(&ctx)?, Move::new(&ctx)?, slow(&ctx));
    let (mut x, mut quick, mut seen) = (ctx.zeros(1)?, ctx.zeros(1)?, ctx.zeros(1)?);
    for round in 1..4 {
        set.launch(&mut x, round, delay)?;
        pass.launch(&x, &mut quick, 0)?;
        pass.launch(&x, &mut seen, delay)?;
        x.write(&[0])?;
        assert_eq!([seen.to_vec()?, quick.to_vec()?, x.to_vec()?], [[round], [round], [0]]);
    }
    Ok(())
}

#[test]
fn readers_have_no_edge_with_or_without_const() {
    assert!(!Readers::dag().depends_on("c", "b") && !Readers::dag().depends_on("b", "c"));
    assert!(Overwrite::dag().depends_on("c", "b"));
}

#[test]
fn a_wait_covers_every_final_stage() -> Result {
    let ctx = open();
    let (mut x, mut y) = (ctx.zeros(1)?, ctx.zeros(1)?);
    let out = TwoEnds::new(&ctx)?.profiled().run(&mut x, &mut y, slow(&ctx))?;
    // A driver has no times for a command that has not ended.
    assert!(out.profile().stages().iter().all(|stage| stage.duration.is_some()));
    assert_eq!([x.to_vec()?, y.to_vec()?], [[1], [2]]);
    Ok(())
}

#[test]
fn a_join_waits_for_the_other_lane() -> Result {
    let ctx = open();
    let (graph, delay) = (Diamond::new(&ctx)?, slow(&ctx));
    // Scratch is reused, so the first run is the one that stale data cannot save.
    assert_eq!(graph.run(delay)?.left, [3 * 31 + 3 * 7]);
    Ok(())
}

#[test]
fn one_buffer_in_two_parameters_loses_no_edge() -> Result {
    gpu_graph! {
        graph Twice(delay: u32) -> (x: [u32; 1], y: [u32; 1]) {
            unsafe kernels "kernels/tests.cl";
            stage start = fill(x, 1);
            stage both = blend[1](x, x, 0, delay);
            stage end = copy(x, y);
        }
    }
    let (ctx, dag) = (open(), Twice::dag());
    assert!(
        dag.depends_on("both", "start")
            && dag.depends_on("end", "both")
            && !dag.depends_on("both", "both")
    );
    assert_eq!(Twice::new(&ctx)?.run(slow(&ctx))?.y, [38]);
    Ok(())
}

#[test]
fn a_stage_of_size_zero_passes_its_ordering_on() -> Result {
    gpu_graph! {
        graph Through(delay: u32) -> (a: [u32; 1], b: [u32; 1]) {
            unsafe kernels "kernels/tests.cl";
            let idle: [u32; 0];
            stage first = set[1](a, 1, delay);
            stage empty = iota[0](idle) after first;
            stage last = set[1](b, 1, 0) after empty;
        }
    }
    let ctx = open();
    let out = Through::new(&ctx)?.profiled().run(slow(&ctx))?;
    let stage = |name| out.profile().stage(name).unwrap();
    assert!(stage("first").samples[0].end.unwrap() <= stage("last").samples[0].start.unwrap());
    assert_eq!((stage("empty").duration, stage("empty").count), (None, 0));
    Ok(())
}

#[test]
fn a_library_stage_follows_its_inputs_and_precedes_its_successors() -> Result {
    gpu_graph! {
        graph Foreign(delay: u32) -> (out: [u32; 4]) {
            unsafe kernels "kernels/tests.cl";
            let x: [u32; 1];
            let y: [u32; 4];
            set[1](x, 6, delay);
            unsafe raw(queue, &x, &mut y) {
                for offset in [0, 4, 8, 12] {
                    let event = cl3::command_queue::enqueue_copy_buffer(queue, x, y, 0, offset, 4, 0, std::ptr::null());
                    event.and_then(|event| cl3::event::release_event(event)).map_err(|code| code.to_string())?;
                }
            };
            pass[4](y, out, 0);
        }
    }
    let ctx = open();
    assert_eq!(Foreign::new(&ctx)?.run(slow(&ctx))?.out, [6; 4]);
    Ok(())
}

#[test]
fn a_chain_needs_one_lane_and_one_event() -> Result {
    let ctx = open();
    ctx.set_fusion(false);
    gpu_graph! {
        graph Chain() -> (x: [u32; 1]) {
            unsafe kernels "kernels/tests.cl";
            iota[1](x);
            add[1](x, 1);
            add[1](x, 2);
        }
    }
    assert_eq!(Chain::new(&ctx)?.run()?.x, [3]);
    assert_eq!((ctx.stats().kernels, ctx.stats().lanes, ctx.stats().events), (3, 1, 1));
    Ok(())
}

#[test]
fn threads_that_share_a_graph_get_their_own_results() -> Result {
    let ctx = open();
    let graph = Add::new(&ctx)?;
    let work = |amount: u32| -> Result {
        let mut x = ctx.zeros(8)?;
        for round in 1..=200 {
            graph.launch(&mut x, amount)?;
            graph.run(&mut x, round)?;
        }
        assert_eq!(x.to_vec()?, [200 * amount + 20_100; 8]);
        Ok(())
    };
    thread::scope(|scope| {
        [1, 2, 3, 4, 5, 6, 7, 8]
            .map(|n| scope.spawn(move || work(n)))
            .into_iter()
            .try_for_each(|t| t.join().unwrap())
    })
}
