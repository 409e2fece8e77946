//! Buffers that nothing has written yet, and those that a kernel never looks at.

use gpu_graph::{Buffer, gpu_graph};

use crate::support::{Result, open};

gpu_graph! {
    /// Leaves the pool's memory of this size full of rubbish.
    pub graph Soil(n: usize) -> (a: [u32; n], b: [u32; n], c: [u32; n], d: [u32; n]) {
        fill(a, 99);
        fill(b, 99);
        fill(c, 99);
        fill(d, 99);
    }

    graph Bump(x: &mut Buffer<u32>) {
        unsafe kernels "kernels/tests.cl";
        add[x.len()](x, 1);
    }
}

#[test]
fn a_result_that_a_kernel_adds_into_starts_at_zero_in_every_run() -> Result {
    gpu_graph! {
        graph Histogram(x: &[u32], n: usize) -> (bins: [u32; n]) {
            unsafe kernels inline "kernel void count(global const uint *x, global uint *bins) {
                atomic_inc(&bins[x[get_global_id(0)]]);
            }";
            count[x.len()](x, bins);
        }
    }
    let ctx = open();
    let (soil, graph) = (Soil::new(&ctx)?, Histogram::new(&ctx)?);
    // A CPU device works in the larger one directly.
    for n in [4, 4, 1 << 17, 1 << 17] {
        soil.run(n)?;
        let bins = graph.run(&[1, 1, 3], n)?.bins;
        assert_eq!((&bins[..4], bins.iter().sum::<u32>()), (&[0, 2, 0, 1][..], 3));
        assert!(graph.run(&[], n)?.bins.iter().all(|&bin| bin == 0));
    }
    Ok(())
}

#[test]
fn a_subgraphs_result_keeps_what_its_caller_has_written() -> Result {
    gpu_graph! {
        graph Five() -> (y: [u32; 1]) {
            unsafe kernels "kernels/tests.cl";
            add[1](y, 5);
        }

        graph Calls(given: &mut Buffer<u32>) -> (once: [u32; 1], twice: [u32; 1]) {
            Five(&mut given);
            Five(&mut once);
            for _ in 0..2 {
                Five(&mut twice);
            }
        }
    }
    let ctx = open();
    let (soil, graph, mut given) = (Soil::new(&ctx)?, Calls::new(&ctx)?, ctx.upload(&[100])?);
    soil.run(1)?;
    let out = graph.run(&mut given)?;
    assert_eq!([given.to_vec()?[0], out.once[0], out.twice[0]], [105, 5, 10]);
    Ok(())
}

#[test]
fn a_resize_to_the_same_size_only_renews_a_result_that_is_not_a_callers() -> Result {
    gpu_graph! {
        graph Again() -> (y: [u32]) {
            unsafe kernels "kernels/tests.cl";
            let y: [u32; 1];
            fill(y, 7);
            resize(y, 1);
            add[1](y, 1);
        }

        graph Calls() -> (y: [u32; 1]) { Again(&mut y); }
    }
    let ctx = open();
    assert_eq!([Again::new(&ctx)?.run()?.y[0], Calls::new(&ctx)?.run()?.y[0]], [1, 8]);
    Ok(())
}

#[test]
fn scratch_starts_at_zero_whichever_way_the_first_stage_reaches_it() -> Result {
    gpu_graph! {
        graph Ways(skips: bool, out: &mut Buffer<u32>) {
            unsafe kernels "kernels/tests.cl";
            let first: [u32; 1];
            let fused: [u32; 1];
            set[1](first, 5, 0);
            add[1](fused, 1);
            add[1](fused, 1);
            copy(fused, out[0..1]);

            let lent: [u32; 1];
            Bump(&mut lent);
            copy(lent, out[1..2]);

            let sometimes: [u32; 1];
            if !skips {
                fill(sometimes, 10);
            }
            add[1](sometimes, 1);
            copy(sometimes, out[2..3]);

            let swapped: [u32; 1];
            swap(first, swapped);
            add[1](first, 1);
            copy(first, out[3..4]);

            let total: [u32; 1];
            for _ in 0..50 {
                let each: [u32; 1];
                add[1](each, 1);
                add[1](total, 2);
                copy(each, out[4..5]);
            }
            copy(total, out[5..6]);
        }
    }
    let ctx = open();
    let (soil, graph, stream, mut out) =
        (Soil::new(&ctx)?, Ways::new(&ctx)?, ctx.stream()?, ctx.zeros(6)?);
    stream.begin_capture()?;
    graph.on(&stream).launch(true, &mut out)?;
    let captured = stream.end_capture()?;
    for skips in [true, false, true] {
        soil.run(1)?;
        graph.run(skips, &mut out)?;
        assert_eq!(out.to_vec()?, [2, 1, if skips { 1 } else { 11 }, 1, 1, 100]);
        captured.run()?;
        assert_eq!(out.to_vec()?, [2, 1, 1, 1, 1, 100]);
    }
    Ok(())
}

#[test]
fn a_kernel_that_only_stores_costs_no_fill() -> Result {
    gpu_graph! { graph Count() -> (x: [u32; 3]) { unsafe kernels "kernels/tests.cl"; iota[3](x); } }
    let ctx = open();
    assert_eq!(Count::new(&ctx)?.run()?.x, [0, 1, 2]);
    assert_eq!(ctx.stats().commands, 2);
    Ok(())
}

#[test]
fn a_pointer_that_the_kernel_never_mentions_needs_no_edge_and_no_earlier_write() -> Result {
    gpu_graph! {
        graph Halves(kept: &Buffer<u32>) -> (a: [u32; 1], b: [u32; 1]) {
            unsafe kernels inline "
                kernel void first(global uint *a, global uint *b, constant uint *c) { *a = 1; }
                kernel void second(global uint *a, global uint *b, global uint *c) { (void)a; *b = 2; }";
            let never: [u32; 7];
            first[1](a, b, never);
            second[1](a, b, kept);
        }
    }
    let (ctx, dag) = (open(), Halves::dag());
    assert!(!dag.depends_on("second", "first") && !dag.depends_on("first", "second"));
    let out = Halves::new(&ctx)?.run(&ctx.zeros(1)?)?;
    assert_eq!((out.a[0], out.b[0]), (1, 2));
    Ok(())
}

#[test]
fn nor_does_empty_scratch_which_is_a_null_pointer() -> Result {
    gpu_graph! {
        graph Optional() -> (a: [u32; 1], b: [u32; 1]) {
            unsafe kernels inline "kernel void maybe(global const uint *bias, global uint *log, global uint *x) {
                *x = bias ? *bias : 3;
                if (log) *log = 1;
            }";
            let none: [u32; 0];
            stage first = maybe[1](none, none, a);
            stage second = maybe[1](none, none, b);
        }
    }
    assert!(!Optional::dag().depends_on("second", "first"));
    let out = Optional::new(&open())?.run()?;
    assert_eq!((out.a[0], out.b[0]), (3, 3));
    Ok(())
}

#[test]
fn scratch_that_turns_out_empty_is_null_even_where_it_shares_storage() -> Result {
    gpu_graph! {
        #[allow(unused_unsafe)]
        graph Sometimes(lengths: Vec<usize>, found: &mut Buffer<u32>) {
            unsafe kernels inline "
                kernel void touch(global uint *found, global uint *t) { if (t) *t = 0; *found += 0; }
                kernel void test(global uint *found, global uint *t) { if (t) *t = 0; *found += t != 0; }";
            for n in lengths {
                let a: [u32; 1];
                let b: [u32; 2];
                let c: [u32; 3];
                let t: [u32; n];
                touch[1](found, a);
                touch[1](found, b);
                touch[1](found, c);
                test[1](found, t);
                unsafe raw(_queue, &t) { assert_eq!(t.is_null(), n == 0) };
            }
            for n in (0..60).map(|pass| pass % 3) {
                let kept: [u32; n];
                test[1](found, kept);
            }
        }
    }
    let ctx = open();
    let (graph, stream, mut found) = (Sometimes::new(&ctx)?, ctx.stream()?, ctx.zeros(1)?);
    graph.run(vec![0, 5, 0, 5], &mut found)?;
    assert_eq!(found.to_vec()?, [2 + 40]);
    stream.begin_capture()?;
    graph.on(&stream).launch(vec![0, 5, 0, 5], &mut found)?;
    stream.end_capture()?.run()?;
    assert_eq!(found.to_vec()?, [2 * (2 + 40)]);
    Ok(())
}

#[test]
fn what_a_stage_wrote_is_never_taken_for_unwritten() -> Result {
    gpu_graph! {
        graph Take(x: &mut Buffer<u32>, taken: &mut Buffer<u32>) {
            let t: [u32; x.len()];
            swap(x, t);
            copy(t, taken);
        }

        graph Refill(x: &mut Buffer<u32>, taken: &mut Buffer<u32>) -> (y: [u32; 1]) {
            unsafe kernels "kernels/tests.cl";
            Take(&mut x, &mut taken);
            fill(x, 5);
            if x.len() == 1 {
                swap(x, y);
            }
            add[1](y, 1);
        }
    }
    let ctx = open();
    assert_eq!(Refill::new(&ctx)?.run(&mut ctx.zeros(1)?, &mut ctx.zeros(1)?)?.y, [6]);
    Ok(())
}
