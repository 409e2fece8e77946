//! Parameters, results and straight-line statements.

use gpu_graph::ErrorKind::{Build, InvalidArgument};
use gpu_graph::types::f16;
use gpu_graph::{Buffer, Context, Event, HostBuffer, Run, gpu_graph};

use crate::support::{Result, fails, open};

gpu_graph! {
    graph Everything(n: usize, a: &[u32; n], b: HostBuffer<u32>, c: &Buffer<u32>, d: &mut Buffer<u32>)
        -> (sum: [u32; n], doubled: usize)
    {
        unsafe kernels "kernels/tests.cl";
        require b.len() == n && c.len() >= n;

        let doubled = 2 * n;
        copy(a, sum);
        blend[n](b, sum, 0, 0);
        blend[n](c, sum, 1, 0);
        copy(sum, d[..n]);
    }

    graph Ranges(x: &[u32; 6]) -> (y: [u32; 6], triples: [[u8; 3]; 5], halves: [f16; 2]) {
        fill(halves, -0.5);
        fill(y, 9);
        fill(y[4..], 1 + x.len());
        copy(x[1..=2], y[..2]);
        copy(y[..1], y[5..]);
        fill(triples, 0);
        fill(triples[1..4], [1, 2, 3]);
    }

    graph Constants() -> (out: [f32; 3]) {
        unsafe kernels inline r#"
            kernel void show(global float *out) { out[0] = COUNT + OFFSET; out[1] = 1-SCALE; out[2] = TWICE * EXTRA; }
        "# options "-D EXTRA=10";
        const COUNT: usize = 3;
        const OFFSET: i32 = -5;
        const SCALE: f32;
        const TWICE: f32 = 2.0 * SCALE;

        show[COUNT - 2](out);
    }

    graph Explicit() -> (a: [u32; 1], b: [u32; 1], c: [u32; 1]) {
        unsafe kernels "kernels/tests.cl";
        stage first = iota[1](a) after last;
        iota[1](b);
        stage last = iota[1](c) after iota;
    }
}

#[test]
fn every_kind_of_parameter_and_result() -> Result {
    let ctx = open();
    let (mut b, mut d) = (ctx.host_buffer(2)?, ctx.zeros(3)?);
    b.copy_from_slice(&[10, 20]);
    let out = Everything::new(&ctx)?.run(2, &[1, 2], b, &ctx.upload(&[100, 200, 300])?, &mut d)?;
    let want = [(31 + 70) * 31 + 701, (62 + 140) * 31 + 1401];
    assert_eq!((&out.sum[..], out.doubled), (&want[..], 4));
    assert_eq!(d.to_vec()?, [want[0], want[1], 0]);
    Ok(())
}

#[test]
fn a_wrong_length_or_a_false_require_queues_nothing() -> Result {
    let ctx = open();
    let (graph, c, mut d) = (Everything::new(&ctx)?, ctx.zeros(1)?, ctx.upload(&[5])?);
    let before = ctx.stats().commands;
    let short = graph.launch(2, &[1], ctx.host_buffer(2)?, &c, &mut d);
    fails(short, InvalidArgument, &["Everything", "`a` has 1 element", "`n`, which is 2"]);
    let unmet = graph.launch(2, &[1, 2], ctx.host_buffer(2)?, &c, &mut d);
    fails(unmet, InvalidArgument, &["require b.len() == n && c.len() >= n"]);
    assert_eq!((ctx.stats().commands, d.to_vec()?), (before, vec![5]));
    let beyond = graph.launch(2, &[1, 2], ctx.host_buffer(2)?, &ctx.zeros(2)?, &mut d);
    assert_eq!(
        fails(beyond, InvalidArgument, &["0..2 is no range of `d`"]).stage(),
        Some("copy#2")
    );
    Ok(())
}

#[test]
fn a_fill_reaches_exactly_its_range_at_any_alignment() -> Result {
    fn check<T: bytemuck::Pod + PartialEq + std::fmt::Debug>(ctx: &Context, value: T) -> Result {
        for (start, len) in
            [0, 1, 2, 4, 8, 16].into_iter().flat_map(|at| [1, 2, 6, 16, 48].map(|len| (at, len)))
        {
            let mut want = vec![T::zeroed(); 80];
            let mut x = ctx.upload(&want)?;
            x.slice_mut(start..start + len)?.fill(value)?;
            want[start..start + len].fill(value);
            assert_eq!(x.to_vec()?, want, "{len} from {start}");
        }
        Ok(())
    }
    let ctx = open();
    check(&ctx, 7u8)?;
    check(&ctx, 0x0102u16)?;
    check(&ctx, 1.5f32)?;
    check(&ctx, [9u32; 3])?;
    check(&ctx, [1u32, 2, 3])?;
    check(&ctx, [[1u32, 2]; 8])?;
    check(&ctx, [1u64, 2, 3, 4])
}

#[test]
fn fills_and_copies_take_ranges_and_any_element() -> Result {
    let out = Ranges::new(&open())?.run(&[0, 1, 2, 3, 4, 5])?;
    assert_eq!(out.y, [1, 2, 9, 9, 7, 1]);
    assert_eq!(out.halves, [f16::from_f32(-0.5); 2]);
    assert_eq!(out.triples, [[0; 3], [1, 2, 3], [1, 2, 3], [1, 2, 3], [0; 3]]);
    Ok(())
}

#[test]
fn copy_refuses_unequal_and_overlapping_ranges() -> Result {
    gpu_graph! { graph Shift(x: &mut Buffer<u8>, from: usize, to: usize) { copy(x[..from], x[to..]); } }
    let ctx = open();
    let (graph, mut x) = (Shift::new(&ctx)?, ctx.upload(&[1, 2, 3, 4])?);
    fails(graph.run(&mut x, 1, 2), InvalidArgument, &["reads 1 elements", "writes 2"]);
    fails(graph.run(&mut x, 3, 1), InvalidArgument, &["0..3 and 1..4", "overlap"]);
    graph.run(&mut x, 2, 2)?;
    assert_eq!(x.to_vec()?, [1, 2, 1, 2]);
    Ok(())
}

#[test]
fn constants_reach_rust_and_the_kernels() -> Result {
    const SCALE: f32 = -0.25;
    assert_eq!(Constants::new(&open(), SCALE)?.run()?.out, [-2.0, 1.25, -5.0]);
    Ok(())
}

#[test]
fn the_dag_needs_no_device() {
    let dag = Explicit::dag();
    let stages = ["first", "iota", "last", "download a", "download b", "download c"];
    assert_eq!(dag.stages().collect::<Vec<_>>(), stages);
    assert!(dag.depends_on("first", "last") && dag.depends_on("download a", "iota"));
    assert!(!dag.depends_on("last", "first") && !dag.depends_on("download b", "last"));
    assert!(dag.to_dot().contains("n2 -> n0 [label=\"after\""));
    assert!(Everything::dag().to_dot().contains("[label=\"sum\"]"));
}

#[test]
fn after_may_name_a_later_stage() -> Result {
    let out = Explicit::new(&open())?.profiled().run()?;
    let sample = |name| out.profile().stage(name).unwrap().samples[0].clone();
    assert!(sample("last").end.unwrap() <= sample("first").start.unwrap());
    Ok(())
}

macro_rules! scaled {
    ($name:ident, $rust:ty, $opencl:literal, $factor:expr) => {
        gpu_graph! {
            graph $name(x: &[$rust]) -> (y: [$rust; x.len()]) {
                unsafe kernels inline "kernel void scale(global const REAL *x, global REAL *y, REAL a, REAL b) {
                    y[get_global_id(0)] = a * x[get_global_id(0)] + b;
                }" options concat!("-D REAL=", $opencl);
                let k = 1.0;
                scale[x.len()](x, y, $factor, k);
            }
        }
    };
}

#[test]
fn one_graph_serves_f32_and_f64_through_macro_rules() -> Result {
    scaled!(Single, f32, "float", 0.5);
    scaled!(Double, f64, "double", 0.1);
    let ctx = open();
    assert_eq!(Single::new(&ctx)?.run(&[4.0])?.y, [3.0]);
    assert!((Double::new(&ctx)?.run(&[1e-9])?.y[0] - (1.0 + 1e-10)).abs() < 1e-15);
    Ok(())
}

#[test]
fn one_name_with_two_meanings_is_evaluated_twice() -> Result {
    macro_rules! two {
        ($theirs:ident) => {
            gpu_graph! {
                graph Two($theirs: u32, n: u32) -> (x: [u32; 1]) {
                    unsafe kernels "kernels/tests.cl";
                    let mut counter = 0;
                    set[1](x, $theirs, 0);
                    add[1](x, n);
                    add[1](x, { counter += 100; counter });
                    add[1](x, { counter += 100; counter });
                }
            }
        };
    }
    two!(n);
    assert_eq!(Two::new(&open())?.run(1, 20)?.x, [321]);
    Ok(())
}

#[test]
fn a_build_error_shows_the_users_file_and_line() {
    gpu_graph! {
        graph Broken() -> (x: [u32; 1]) {
            unsafe kernels "tests/device/broken.cl";
            broken[1](x);
        }
    }
    fails(Broken::new(&open()), Build, &["Broken", "broken.h:3", "undeclared_name"]);
}

/// The public types cross threads.
const _: () = {
    const fn shared<T: Send + Sync + 'static>() {}
    shared::<(Context, Everything, Buffer<u8>, HostBuffer<u8>, Event, gpu_graph::Trigger)>();
    shared::<(Run<EverythingOutput>, gpu_graph::Stream, gpu_graph::CapturedGraph)>();
    shared::<gpu_graph::Error>();
};

/// Drivers differ: some rename it, some refuse it, and some take it.
#[test]
fn a_kernel_named_like_a_built_in_function_runs_or_the_error_says_why() -> Result {
    gpu_graph! {
        graph Mix() -> (x: [u32; 1]) {
            unsafe kernels inline "kernel void mix(global uint *x) { *x = 4; }";
            mix[1](x);
        }
    }
    match Mix::new(&open()) {
        Ok(graph) => assert_eq!(graph.run()?.x, [4]),
        refused => _ = fails(refused, Build, &["`mix`", "built-in function"]),
    }
    Ok(())
}

#[test]
fn a_stage_of_size_zero_does_not_evaluate_its_arguments() -> Result {
    gpu_graph! {
        graph Last(x: &[u32]) -> (y: [u32; x.len()]) {
            unsafe kernels "kernels/tests.cl";
            set[x.len()](y, x.len() - 1, 0);
        }
    }
    let graph = Last::new(&open())?;
    assert!(graph.run(&[])?.y.is_empty() && graph.run(&[0, 0])?.y == [1, 1]);
    Ok(())
}
