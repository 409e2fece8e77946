//! Two names that turn out to be one buffer.

use gpu_graph::__private::finish_builds;
use gpu_graph::ErrorKind::{Build, InvalidArgument};
use gpu_graph::{Buffer, gpu_graph};

use crate::both_contexts;
use crate::support::{Result, fails, open};

gpu_graph! {
    graph Reload(ws: &mut [Buffer<u32>], i: usize, j: usize) {
        unsafe kernels "tests/applications/kernels.cl";
        reload[ws[j].len()](ws[i], ws[j]);
    }

    graph Chain(x: &Buffer<u32>, y: &mut Buffer<u32>, z: &mut Buffer<u32>) {
        unsafe kernels "tests/applications/kernels.cl";
        add[z.len()](z, 1);
        twice[z.len()](z, y);
        accumulate[z.len()](x, z);
    }
}

#[test]
fn entries_that_may_be_the_same_get_no_restrict() -> Result {
    let [_, ctx] = both_contexts()?;
    let graph = Reload::new(&ctx)?;
    for (i, expected) in [(0, 5), (1, 12)].into_iter().cycle().take(30) {
        let mut ws = [ctx.upload(&[1; 100])?, ctx.upload(&[2; 100])?];
        graph.run(&mut ws, i, 1)?;
        assert_eq!(ws[1].to_vec()?, [expected; 100]);
        finish_builds(&ctx);
    }
    assert!(graph.explain().contains("no `restrict`"), "{}", graph.explain());
    Ok(())
}

#[test]
fn neighbours_and_different_fields_are_known_to_be_distinct() {
    #[derive(gpu_graph::Buffers)]
    struct Cache {
        keys: Buffer<u32>,
        values: Buffer<u32>,
    }
    gpu_graph! {
        graph Distinct(ws: &mut [Buffer<u32>], caches: &mut Vec<Cache>, l: usize, other: usize) {
            unsafe kernels "tests/applications/kernels.cl";
            stage a = twice[4](ws[l - 1], ws[l]);
            stage b = twice[4](ws[l], ws[1 + l]);
            for cache in caches {
                stage c = twice[4](cache.keys, cache.values);
                stage d = twice[4](cache.values, cache.keys);
            }
            stage e = twice[4](ws[l - 1], ws[l]);
            stage f = twice[4](ws[l], ws[other]);
        }
    }
    let dag = Distinct::dag();
    assert_eq!(dag.fused(), [["a", "b"], ["c", "d"]], "{}", dag.explain_fusion());
    assert!(dag.explain_fusion().contains("another name"), "{}", dag.explain_fusion());
}

#[test]
fn a_subgraph_keeps_the_order_of_its_text_when_its_arguments_overlap() -> Result {
    gpu_graph! {
        graph Overlapping(ws: &mut [Buffer<u32>], i: usize) {
            Chain(&ws[i], &mut ws[1], &mut ws[2]);
        }
    }
    for ctx in both_contexts()? {
        let graph = Overlapping::new(&ctx)?;
        for (i, expected) in [(0, 5), (1, 13), (2, 8)] {
            let mut ws = [1, 2, 3].map(|value| ctx.upload(&[value; 50]).unwrap());
            graph.run(&mut ws, i)?;
            assert_eq!((ws[1].to_vec()?, ws[2].to_vec()?), (vec![9; 50], vec![expected; 50]));
        }
    }
    Ok(())
}

#[test]
fn swaps_and_copies_of_entries_that_may_be_the_same() -> Result {
    gpu_graph! {
        graph Shuffle(ws: &mut [Buffer<u32>], i: usize, j: usize, k: usize) {
            unsafe kernels "tests/applications/kernels.cl";
            swap(ws[i], ws[j]);
            add[2](ws[k], 10);
            copy(ws[i][..1], ws[k][1..]);
        }

        graph Duplicate(ws: &mut [Buffer<u32>], i: usize) {
            copy(ws[i], ws[0]);
        }
    }
    let ctx = open();
    let (graph, mut expected) = (Shuffle::new(&ctx)?, [[1, 2], [3, 4]]);
    let mut ws = expected.map(|values| ctx.upload(&values).unwrap());
    for [i, j, k] in (0..8).map(|bits| [bits & 1, bits >> 1 & 1, bits >> 2]) {
        graph.launch(&mut ws, i, j, k)?;
        expected.swap(i, j);
        expected[k] = expected[k].map(|value| value + 10);
        expected[k][1] = expected[i][0];
    }
    assert_eq!([ws[0].to_vec()?, ws[1].to_vec()?], expected);
    fails(Duplicate::new(&ctx)?.run(&mut ws, 0), InvalidArgument, &["overlap in one buffer"]);
    Ok(())
}

#[test]
fn an_after_cannot_undo_an_order_that_may_be_needed() {
    gpu_graph! {
        graph Backwards(ws: &mut [Buffer<u32>], i: usize) {
            stage first = fill(ws[i], 1) after second;
            stage second = fill(ws[0], 2);
        }
    }
    fails(Backwards::new(&open()), Build, &["first", "second", "wait for one another"]);
}

#[test]
fn a_variable_that_refers_into_a_group_is_lent_without_a_borrow() -> Result {
    #[derive(gpu_graph::Buffers)]
    struct Layer {
        w: Buffer<u32>,
    }
    gpu_graph! {
        graph Inner(layer: &Layer, y: &mut Buffer<u32>, count: usize) {
            unsafe kernels "tests/applications/kernels.cl";
            reload[count](layer.w, y);
        }

        graph First(list: &[Buffer<u32>], y: &mut Buffer<u32>) {
            copy(list[0], y);
        }

        graph Bare(layers: &mut [Layer]) -> (y: [u32; 1]) {
            for layer in layers {
                let count = layer.w.len();
                Inner(layer, &mut layers[0].w, count);
            }
            let scratch: [[u32; 1] for _ in 0..1];
            fill(scratch[0], 10);
            let chosen = scratch;
            First(chosen, &mut y);
        }
    }
    let [_, ctx] = both_contexts()?;
    let mut layers = [Layer { w: ctx.upload(&[2; 100])? }];
    assert_eq!(Bare::new(&ctx)?.run(&mut layers)?.y, [10]);
    assert_eq!(layers[0].w.to_vec()?, [12; 100]);
    Ok(())
}

#[test]
fn unwritten_scratch_starts_at_zero_after_a_swap_by_copies() -> Result {
    gpu_graph! {
        graph Swapped(i: usize, j: usize) -> (y: [u32; 64]) {
            unsafe kernels "tests/applications/kernels.cl";
            let list: [[u32; 64] for _ in 0..2];
            set[64](list[i], 5);
            swap(list[i], list[j]);
            add[64](list[i], 1);
            copy(list[i], y);
        }
    }
    let graph = Swapped::new(&open())?;
    for _ in 0..4 {
        assert_eq!(graph.run(0, 1)?.y, [1; 64]);
    }
    Ok(())
}

#[test]
fn a_host_stage_cannot_change_one_range_under_two_names() -> Result {
    gpu_graph! {
        graph Both(ws: &mut [Buffer<u32>], i: usize, from: usize) {
            let (a, b) = (&mut ws[0], &mut ws[i]);
            host(&mut a[..1], &mut b[from..]) { a[0] += 1; b[0] += 10; };
        }
    }
    let ctx = open();
    let (graph, mut ws) = (Both::new(&ctx)?, [ctx.zeros(2)?, ctx.zeros(2)?]);
    graph.run(&mut ws, 1, 0).and(graph.run(&mut ws, 0, 1))?;
    fails(graph.run(&mut ws, 0, 0), InvalidArgument, &["`a` and `b` are both `&mut`"]);
    assert_eq!([ws[0].to_vec()?, ws[1].to_vec()?], [[2, 10], [10, 0]]);
    Ok(())
}

#[test]
fn a_variable_that_names_a_buffer_is_that_buffer_to_a_subgraph() -> Result {
    gpu_graph! {
        graph Twice(x: &Buffer<u32>, y: &mut Buffer<u32>) {
            unsafe kernels inline "kernel void again(global const uint *x, global uint *y) {
                int i = get_global_id(0);
                y[i] = x[i] + 1;
                y[i] += x[i];
            }";
            again[x.len()](x, y);
        }

        graph InPlace(y: &mut Buffer<u32>) {
            let source = y;
            Twice(source, &mut y);
        }

        graph Either(takes_b: bool, y: &mut Buffer<u32>) {
            let a: [u32; 64];
            let b: [u32; 64];
            fill(a, 1);
            fill(b, 2);
            let mut sources = (a, 0);
            if takes_b { sources.0 = b; }
            let between: [u32; 64];
            fill(between, 9);
            Twice(sources.0, &mut y);
        }

        graph Chosen(takes_b: bool, y: &mut Buffer<u32>) {
            let a: [u32; 64];
            let b: [u32; 64];
            fill(a, 1);
            fill(b, 2);
            let between: [u32; 64];
            fill(between, 9);
            Twice(if takes_b { b } else { a }, &mut y);
        }

        graph Late(y: &mut Buffer<u32>) {
            let mut source = y;
            for _ in 0..1 {
                let t: [u32; 64];
                fill(t, 1);
                source = t;
            }
            Twice(source, &mut y);
        }
    }
    for ctx in both_contexts()? {
        let (in_place, either) = (InPlace::new(&ctx)?, Either::new(&ctx)?);
        let chosen = Chosen::new(&ctx)?;
        for _ in 0..4 {
            let mut y = ctx.upload(&[1; 64])?;
            in_place.run(&mut y)?;
            assert_eq!(y.to_vec()?, [4; 64]);
            for (takes_b, want) in [(false, 3), (true, 5)] {
                either.run(takes_b, &mut y)?;
                assert_eq!(y.to_vec()?, [want; 64]);
                y.fill(0)?;
                chosen.run(takes_b, &mut y)?;
                assert_eq!(y.to_vec()?, [want; 64]);
            }
            finish_builds(&ctx);
        }
        let late = Late::new(&ctx)?.run(&mut ctx.zeros(64)?);
        fails(late, InvalidArgument, &["`t`", "out of scope"]);
    }
    Ok(())
}
