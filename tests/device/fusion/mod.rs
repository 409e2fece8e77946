//! Fused runs compute what unfused ones do.

mod programs;
mod reductions;
mod rounding;
mod spellings;

use std::fmt::Debug;

use gpu_graph::{Buffer, Context, Stream, gpu_graph};

use crate::support::{A_WHILE, GatedSet, Result, Watched, is_alone, is_long, open};

/// The floats in each buffer of a [`Twins`] test.
const LEN: usize = 4096;

/// A graph built twice, with fusion and without.
struct Twins<G> {
    ctx: Watched,
    graphs: [G; 2],
}

impl<G> Twins<G> {
    fn new(build: impl Fn(&Context) -> gpu_graph::Result<G>) -> Result<Self> {
        let ctx = open();
        let [fused, apart] = [true, false].map(|fuses| {
            ctx.set_fusion(fuses);
            build(&ctx)
        });
        Ok(Self { graphs: [fused?, apart?], ctx })
    }

    /// Runs both on three buffers of random floats, which must end with the same bits. Returns how
    /// many stages were fused.
    fn compare(
        &self,
        what: impl Debug,
        run: impl Fn(&G, &mut [Buffer<f32>; 3]) -> gpu_graph::Result<()>,
    ) -> Result<u64> {
        let before = self.ctx.stats().fused_stages;
        let mut random = fastrand::Rng::with_seed(before);
        let data = [(); 3].map(|()| (0..LEN).map(|_| random.f32() - 0.5).collect::<Vec<_>>());
        let bits = |floats: &[f32]| floats.iter().map(|float| float.to_bits()).collect::<Vec<_>>();
        let mut results = Vec::new();
        for graph in &self.graphs {
            let [x, y, z] = data.each_ref().map(|floats| self.ctx.upload(floats));
            let mut buffers = [x?, y?, z?];
            run(graph, &mut buffers)?;
            let [x, y, z] = buffers.map(|buffer| buffer.to_vec().map(|floats| bits(&floats)));
            results.push([x?, y?, z?]);
        }
        assert!(results[0] == results[1], "{what:?} gives other bits when fused");
        assert!(results[0] != data.map(|floats| bits(&floats)), "{what:?} does nothing");
        Ok(self.ctx.stats().fused_stages - before)
    }
}

gpu_graph! {
    graph Pipeline(x: &[u32], n: u32) -> (y: [u32; x.len()]) {
        unsafe kernels "tests/device/fusion/chains.cl";
        require n <= x.len();
        let a: [u32; x.len()];
        let b: [u32; x.len()];
        let c: [u32; x.len()];
        fill(y, 0);
        stage first = gather[x.len()](x, a, n);
        stage left = guarded[x.len()](a, b, n);
        stage right = early_return[x.len()](a, c, n);
        stage both = in_place[x.len()](b, c, n);
        stage shifted = gather[x.len()](c, y, n);
    }

    graph Pair(x: &Buffer<u32>, y: &mut Buffer<u32>, z: &mut Buffer<u32>) {
        unsafe kernels "tests/device/fusion/chains.cl";
        require x.len() == y.len() && y.len() == z.len();
        guarded[y.len()](x, y, y.len());
        in_place[y.len()](y, z, y.len());
    }
}

#[test]
fn the_plan_says_what_is_fused_and_why_not() {
    let (dag, text) = (Pipeline::dag(), Pipeline::dag().explain_fusion());
    assert_eq!(dag.fused(), [["first", "left", "right", "both"]]);
    assert!(text.contains("with `a`, `b` in registers"), "{text}");
    assert!(text.contains("`shifted` may use `c` at another work-item's index"), "{text}");
}

#[test]
fn fused_stages_are_one_kernel_and_their_scratch_is_never_allocated() -> Result {
    let data: Vec<_> = (0..1000).collect();
    let [fused, apart] = [true, false].map(|fuses| {
        let ctx = open();
        ctx.set_fusion(fuses);
        let graph = Pipeline::new(&ctx).unwrap();
        let (y, stats) = (graph.run(&data, 1000).unwrap().y, ctx.stats());
        let out = graph.profiled().run(&data, 1000).unwrap();
        assert!(out.y == y && out.profile().stages().iter().all(|stage| stage.count == 1));
        (y, stats)
    });
    assert_eq!(fused.0, apart.0);
    assert_eq!((fused.1.kernels, fused.1.fused_stages, apart.1.kernels), (2, 4, 5));
    assert!(
        fused.1.device_allocations <= 3 && fused.1.device_allocations < apart.1.device_allocations
    );
    Ok(())
}

#[test]
fn an_enum_keeps_the_sign_that_the_driver_gives_it() -> Result {
    gpu_graph! {
        graph Turns() -> (y: [i32; 3]) {
            unsafe kernels inline "typedef enum { LEFT, AHEAD, RIGHT } Turn;
                kernel void pick(global Turn *t) { int i = get_global_id(0); t[i] = i; }
                kernel void halve(global const Turn *t, global int *y) {
                    int i = get_global_id(0);
                    y[i] = (t[i] - 1) / 2;
                }";
            let t: [i32; 3];
            pick[3](t);
            halve[3](t, y);
        }
    }
    let ctx = open();
    let graph = Turns::new(&ctx)?;
    assert_eq!(Turns::dag().fused(), [["pick", "halve"]]);
    assert_eq!(graph.run()?.y, graph.profiled().run()?.y);
    Ok(())
}

#[test]
fn the_environment_switches_fusion_off() -> Result {
    if is_alone(&[("GPU_GRAPH_FUSE", "0")]) {
        let ctx = open();
        Pipeline::new(&ctx)?.run(&[1, 2], 2)?;
        assert_eq!(ctx.stats().kernels, 5);
    }
    Ok(())
}

#[test]
fn fusion_does_not_hold_a_free_stage_back() -> Result {
    let ctx = open();
    let ((trigger, go), x, mut y, mut z) =
        (ctx.user_event()?, ctx.upload(&[1])?, ctx.zeros(1)?, ctx.zeros(1)?);
    GatedSet::new(&ctx)?.launch(&mut z, 0, &go)?;
    let mut run = Pair::new(&ctx)?.launch(&x, &mut y, &mut z)?;
    assert_eq!(y.to_vec()?, [4]);
    assert!(run.wait_timeout(A_WHILE)?.is_none());
    trigger.complete();
    assert_eq!((z.to_vec()?, Pair::dag().fused().len()), (vec![4], 1));
    Ok(())
}

#[test]
fn a_stage_that_went_ahead_of_its_group_runs_once() -> Result {
    gpu_graph! {
        graph Siblings(x: &mut Buffer<u32>, y: &mut Buffer<u32>) {
            unsafe kernels "kernels/tests.cl";
            add[1](x, 1);
            add[1](y, 1);
        }
    }
    let ctx = open();
    let ((trigger, go), mut x, mut y) = (ctx.user_event()?, ctx.zeros(1)?, ctx.zeros(1)?);
    GatedSet::new(&ctx)?.launch(&mut x, 5, &go)?;
    let run = Siblings::new(&ctx)?.launch(&mut x, &mut y)?;
    trigger.complete();
    run.wait()?;
    assert_eq!(
        ([x.to_vec()?, y.to_vec()?], Siblings::dag().fused().len()),
        ([vec![6], vec![1]], 1)
    );
    Ok(())
}

#[test]
fn a_program_with_variables_is_not_fused() {
    gpu_graph! {
        graph Biased(x: &mut Buffer<f32>) {
            unsafe kernels inline "global float bias; kernel void add(global float *x) { x[get_global_id(0)] += bias; }";
            add[1](x);
            add[1](x);
        }
    }
    assert!(Biased::dag().explain_fusion().contains("variables"));
}

#[test]
fn long_branches_stay_side_by_side() {
    gpu_graph! {
        graph Branches(x: &mut Buffer<u32>, y: &mut Buffer<u32>) {
            unsafe kernels "kernels/tests.cl";
            stage x1 = set[1](x, 1, 1000);
            stage y1 = set[1](y, 1, 1000);
            stage x2 = add[1](x, 1);
            stage y2 = add[1](y, 1);
        }
    }
    assert_eq!(Branches::dag().fused(), [["x1", "x2"], ["y1", "y2"]]);
    assert!(Branches::dag().explain_fusion().contains("side by side"));
}

#[test]
fn sizes_or_values_that_change_between_stages_are_respected() -> Result {
    gpu_graph! {
        graph Growing() -> (x: [u32; 3]) {
            unsafe kernels "kernels/tests.cl";
            let mut n = 2;
            fill(x, 0);
            add[n](x, n);
            n += 1;
            add[n](x, n);
        }
    }
    assert_eq!(Growing::new(&open())?.run()?.x, [5, 5, 3]);
    Ok(())
}

#[test]
fn stages_run_apart_if_their_fused_kernel_does_not_build() -> Result {
    gpu_graph! {
        graph Clash() -> (x: [u32; 1]) {
            unsafe kernels inline "
                #define gpu_graph_a0 1
                kernel void one(global uint *x) { x[get_global_id(0)] = gpu_graph_a0; }
                kernel void more(global uint *x) { x[get_global_id(0)]++; }";
            one[1](x);
            more[1](x);
        }
    }
    let ctx = open();
    assert_eq!(
        (Clash::new(&ctx)?.run()?.x[0], Clash::dag().fused().len(), ctx.stats().kernels),
        (2, 1, 2)
    );
    Ok(())
}

#[test]
fn millions_of_items_run_once_each_and_know_their_place() -> Result {
    gpu_graph! {
        graph Large(n: u32, m: u32, x: &Buffer<u32>, y: &mut Buffer<u32>) {
            unsafe kernels "tests/device/fusion/chains.cl";
            require n.max(m) <= x.len().min(y.len());
            { let t: [u32; n]; guarded[n](x, t, n); in_place[n](t, y, n - 1); unguarded[n](x, y, n); }
            { unguarded[m; 16](x, y, m); unguarded[m; 16](x, y, m); }
            { unguarded[n](x, y, n); asks_size[n](x, y, n); }
            { unguarded[n](x, y, n); asks_in_helper[n](x, y, n); }
        }
    }
    let (ctx, n, m) = (open(), (1 << 22) + 1031, (1 << 22) + 16);
    let data: Vec<u32> = (0..n + 2000).collect();
    let mut y = ctx.zeros(data.len())?;
    let graph = Large::new(&ctx)?;
    graph.run(n, m, &ctx.upload(&data)?, &mut y)?;
    assert!(graph.explain().contains("from 4194304 items on, a second kernel runs in its place"));
    let below = |i: u32, end: u32, value: u32| if i < end { value } else { 0 };
    let want = data
        .iter()
        .map(|&i| below(i, n - 1, 3 * i + 1) + below(i, m, 2 * i) + below(i, n, 4 * i + n));
    assert_eq!(want.zip(y.to_vec()?.iter()).position(|(want, &got)| want != got), None);
    assert_eq!(ctx.stats().fused_stages, 9);
    Ok(())
}

/// One graph that calls whichever kernel it is told to, so that all share a program.
macro_rules! any_of {
    ($($number:literal $kernel:ident)*) => {
        const KERNELS: usize = [$($number),*].len();
        gpu_graph! {
            graph AnyOf(which: usize, from: &Buffer<u32>, to: &mut Buffer<u32>, n: usize) {
                unsafe kernels "tests/device/fusion/chains.cl";
                $(if which == $number { $kernel[to.len()](from, to, n); })*
            }
        }
    };
}

any_of!(0 guarded 1 early_return 2 in_place 3 looping 4 gather 5 moved_index 6 moved_pointer 7 by_helper
        8 by_address 9 shadowed 10 narrow_index 11 scatter);

fn random_chain(ctx: &Context, graph: &AnyOf, stream: &Stream, seed: u64) -> Result<Vec<Vec<u32>>> {
    const ITEMS: usize = 1031;
    let mut random = fastrand::Rng::with_seed(seed);
    let buffers =
        (0..3).map(|_| ctx.upload(&(0..ITEMS).map(|_| random.u32(..)).collect::<Vec<_>>()));
    let mut buffers = buffers.collect::<gpu_graph::Result<Vec<_>>>()?;
    stream.begin_capture()?;
    for _ in 0..16 {
        buffers.rotate_left(random.usize(1..3));
        let (which, (from, to)) = (
            random.usize(..if random.clone().bool() { 4 } else { KERNELS }),
            buffers.split_at_mut(1),
        );
        graph.launch(which, &from[0], &mut to[random.usize(..2)], ITEMS - random.usize(..2))?;
    }
    stream.end_capture()?.run()?;
    Ok(buffers.iter().map(Buffer::to_vec).collect::<gpu_graph::Result<_>>()?)
}

#[test]
fn random_chains_with_near_misses_agree_fused_and_not() -> Result {
    let ctx = open();
    let stream = ctx.stream()?;
    let graph = AnyOf::new(&ctx)?.on(&stream);
    for seed in 0..if is_long() { 100 } else { 8 } {
        let [fused, apart] = [true, false].map(|fuses| {
            ctx.set_fusion(fuses);
            random_chain(&ctx, &graph, &stream, seed)
        });
        assert!(fused? == apart?, "seed {seed}");
    }
    assert!(ctx.stats().fused_stages > 30, "{:?}", ctx.stats());
    Ok(())
}
