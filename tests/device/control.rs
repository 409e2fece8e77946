//! Values, loops, branches and subgraphs.

use std::sync::mpsc::{self, Sender};

use gpu_graph::{Buffer, ErrorKind, Event, gpu_graph};

use crate::support::{A_WHILE, Result, fails, open, slow};

mod library {
    use gpu_graph::{Buffer, gpu_graph};

    gpu_graph! {
        pub graph Offset(x: &[u32], extra: u32) -> (y: [u32; x.len()], first: u32) {
            unsafe kernels "kernels/tests.cl";
            const BASE: u32;
            copy(x, y);
            add[y.len()](y, BASE + extra);
            let first = host(&y[..1]) { y[0] };
        }

        pub graph Rotate(x: &mut Buffer<u32>, delay: u32) {
            unsafe kernels "kernels/tests.cl";
            let next: [u32; x.len()];
            set[1](next, 0, delay);
            rotate_left[x.len()](x, next);
            swap(x, next);
        }
    }
}

gpu_graph! {
    graph Collatz(start: u32) -> (steps: u32, history: Vec<u32>, x: [u32; 1]) {
        unsafe kernels "kernels/tests.cl";
        let (mut steps, mut history, mut now) = (0, Vec::new(), start);
        fill(x, start);
        'all: loop {
            history.push(now);
            if now == 1 {
                break 'all;
            } else if now.is_multiple_of(2) {
                set[1](x, now / 2, 0);
            } else {
                add[1](x, 2 * now + 1);
            }
            now = host(&x) { x[0] };
            steps += 1;
        }
    }

    graph Count(x: &mut Buffer<u32>, passes: u64) {
        unsafe kernels "kernels/tests.cl";
        for _ in 0..passes {
            let scratch: [u32; 1];
            iota[1](scratch);
            add[1](x, 1);
        }
    }

    graph Outer(x: &[u32; 3]) -> (y: [u32; 3], first: u32) {
        const BASE: u32;
        let mut first = 0;
        stage offset = library::Offset::<BASE>(&x, 1, &mut y, &mut first);
        for _ in 0..2 {
            stage turn = library::Rotate(&mut y, 0);
        }
    }
}

#[test]
fn values_that_are_read_back_steer_loops_and_branches() -> Result {
    let out = Collatz::new(&open())?.run(6)?;
    assert_eq!((out.steps, &out.history[..], out.x[0]), (8, &[6, 3, 10, 5, 16, 8, 4, 2, 1][..], 1));
    Ok(())
}

#[test]
fn a_result_may_have_a_length_that_depends_on_the_data() -> Result {
    gpu_graph! {
        graph Prefix(x: &[u32]) -> (kept: [u32]) {
            let count = host(&x) { x.iter().take_while(|&&value| value < 10).count() };
            let kept: [u32; count];
            copy(x[..count], kept);
        }
    }
    let ctx = open();
    let graph = Prefix::new(&ctx)?;
    assert_eq!(graph.run(&[3, 4, 50, 5])?.kept, [3, 4]);
    assert!(graph.run(&[50])?.kept.is_empty());
    Ok(())
}

#[test]
fn the_one_rule_holds_from_pass_to_pass() -> Result {
    gpu_graph! {
        graph Lagging(delay: u32) -> (sum: [u32; 1]) {
            unsafe kernels "kernels/tests.cl";
            let x: [u32; 1];
            fill(sum, 0);
            for round in 1..5 {
                if round == 3 {
                    continue;
                }
                fill(x, round);
                blend[1](x, sum, 0, delay);
            }
        }
    }
    let ctx = open();
    assert_eq!(Lagging::new(&ctx)?.run(slow(&ctx))?.sum, [(7 * 31 + 14) * 31 + 28]);
    Ok(())
}

#[test]
fn an_endless_loop_launches_at_once_and_can_be_cancelled() -> Result {
    let ctx = open();
    let mut x = ctx.zeros(1)?;
    let mut run = Count::new(&ctx)?.launch(&mut x, u64::MAX)?;
    let behind = x.read()?;
    assert!(run.wait_timeout(A_WHILE)?.is_none());
    run.cancel();
    fails(run.wait(), ErrorKind::Cancelled, &[]);
    fails(behind.wait(), ErrorKind::Poisoned, &[]);
    x.clear_error();
    assert!(x.to_vec()?[0] > 0);
    Ok(())
}

#[test]
fn a_failure_ends_its_loop() -> Result {
    gpu_graph! {
        graph Feed(x: &mut Buffer<u32>, done: &mut Buffer<u32>, to: Sender<u32>) {
            fill(done, 1);
            for round in 0.. {
                host() { to.send(round)? };
            }
            fill(x, 1);
        }
    }
    let ctx = open();
    let ((to, rounds), mut x, mut done) = (mpsc::channel(), ctx.zeros(1)?, ctx.zeros(1)?);
    let run = Feed::new(&ctx)?.launch(&mut x, &mut done, to)?;
    assert!(rounds.into_iter().take(500).eq(0..500));
    fails(run.wait(), ErrorKind::Host, &["closed channel"]);
    fails(x.to_vec(), ErrorKind::Poisoned, &[]);
    assert_eq!(done.to_vec()?, [1]);
    Ok(())
}

#[test]
fn an_error_after_a_read_back_arrives_through_the_run() -> Result {
    gpu_graph! {
        graph Late(x: &[u32; 1]) -> (share: u32) {
            let n = host(&x) { x[0] };
            require n != 1;
            let share = 10 / n;
        }
    }
    let ctx = open();
    let graph = Late::new(&ctx)?;
    fails(graph.launch(&[1])?.wait(), ErrorKind::InvalidArgument, &["Late", "require n != 1"]);
    fails(graph.launch(&[0])?.wait(), ErrorKind::Host, &["panicked", "divide by zero"]);
    assert_eq!(graph.run(&[5])?.share, 2);
    Ok(())
}

#[test]
fn swap_exchanges_without_copying() -> Result {
    gpu_graph! { graph Swap(a: &mut Buffer<u8>, b: &mut Buffer<u8>) { swap(a, b); } }
    let ctx = open();
    let (graph, mut a, mut b, mut long) =
        (Swap::new(&ctx)?, ctx.upload(&[1])?, ctx.upload(&[2])?, ctx.zeros(2)?);
    let commands = ctx.stats().commands;
    graph.run(&mut a, &mut b)?;
    assert_eq!(ctx.stats().commands, commands);
    assert_eq!([a.to_vec()?, b.to_vec()?], [[2], [1]]);
    fails(graph.launch(&mut a, &mut long), ErrorKind::InvalidArgument, &["`a` has 1", "`b` has 2"]);
    Ok(())
}

#[test]
fn subgraphs_take_constants_buffers_and_values() -> Result {
    let out = Outer::new(&open(), 100)?.profiled().run(&[1, 2, 3])?;
    assert_eq!((&out.y[..], out.first), (&[104, 102, 103][..], 102));
    assert_eq!(out.profile().stage("turn/rotate_left").unwrap().count, 2);
    assert!(out.profile().stage("offset/upload x").is_none());
    Ok(())
}

#[test]
fn the_dag_shows_blocks_and_subgraphs() {
    let (dag, dot) = (Outer::dag(), Outer::dag().to_dot());
    assert!(dag.depends_on("turn", "offset") && dag.depends_on("download y", "offset/add"));
    assert!(!dag.depends_on("turn/set", "offset") && !dag.depends_on("offset", "turn"));
    assert!(
        dot.contains("label=\"for _ in 0..2\"") && dot.contains("label=\"turn = Rotate\""),
        "{dot}"
    );
}

#[test]
fn a_subgraph_checks_the_lengths_that_it_is_given() -> Result {
    gpu_graph! {
        graph Short(x: &[u32; 3]) -> (y: [u32; 2]) {
            let mut first = 0;
            stage inner = library::Offset::<0>(&x, 0, &mut y, &mut first);
        }
    }
    let error =
        fails(Short::new(&open())?.launch(&[1, 2, 3]), ErrorKind::InvalidArgument, &["`y` has 2"]);
    assert_eq!(error.stage(), Some("inner"));
    Ok(())
}

#[test]
fn after_reaches_into_and_out_of_subgraphs_and_loops() -> Result {
    gpu_graph! {
        graph Fenced(x: &mut Buffer<u32>, go: &Event, delay: u32) -> (y: [u32; 1]) {
            unsafe kernels "kernels/tests.cl";
            for _ in 0..2 {
                stage turn = library::Rotate(&mut x, delay) after go;
            }
            stage last = iota[1](y) after turn;
        }
    }
    let ctx = open();
    let ((trigger, go), mut x, delay) = (ctx.user_event()?, ctx.upload(&[1, 2, 3])?, slow(&ctx));
    let kernels = ctx.stats().kernels;
    let mut run = Fenced::new(&ctx)?.profiled().launch(&mut x, &go, delay)?;
    assert!(run.wait_timeout(A_WHILE)?.is_none() && ctx.stats().kernels == kernels);
    trigger.complete();
    let out = run.wait()?;
    let samples = |name| &out.profile().stage(name).unwrap().samples;
    assert!(samples("turn/rotate_left")[1].end.unwrap() <= samples("last")[0].start.unwrap());
    assert_eq!(x.to_vec()?, [3, 1, 2]);
    Ok(())
}

#[test]
fn match_chooses_stages() -> Result {
    gpu_graph! {
        #[allow(clippy::needless_late_init)]
        graph Choose(choice: Option<u32>) -> (x: [u32; 1], arms: ([u32; 1])) {
            unsafe kernels "kernels/tests.cl";
            let arm;
            fill(x, 1);
            match choice {
                Some(0) => add[1; 1](x, 10),
                Some(times) if times < 4 => for _ in 0..times {
                    add[1](x, times);
                }
                Some(value) => {
                    host(&mut x) { x[0] = value };
                    add[1](x, 1);
                }
                #[cfg(test)]
                None => (),
            }
            match choice {
                Some(_) => arm = 1,
                None => { add[1](x, 1); arm = 2; }
            }
            let arms = [arm];
        }
    }
    let graph = Choose::new(&open())?;
    for (choice, want) in
        [(Some(0), [11, 1]), (Some(3), [10, 1]), (Some(7), [8, 1]), (None, [2, 2])]
    {
        let out = graph.run(choice)?;
        assert_eq!([out.x[0], out.arms[0]], want);
    }
    Ok(())
}

#[test]
fn a_match_without_stages_is_plain_rust() -> Result {
    gpu_graph! {
        graph Parse(text: &'static str) -> (x: [u32; 1]) {
            unsafe kernels "kernels/tests.cl";
            let mut amounts = [0, 0];
            iota[1](x);
            match text.parse::<u32>() {
                Ok(amount) => amounts = [amount; 2],
                Err(_) if text.is_empty() => {}
                Err(error) => Err(error)?,
            }
            add[1](x, amounts[1]);
        }
    }
    let graph = Parse::new(&open())?;
    assert_eq!((graph.run("7")?.x[0] - graph.run("")?.x[0], Parse::dag().fused().len()), (7, 1));
    fails(graph.run("seven"), gpu_graph::ErrorKind::Host, &["invalid digit"]);
    Ok(())
}
