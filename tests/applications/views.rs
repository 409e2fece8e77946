//! Parts of buffers, and buffers that are seen as another type.

use gpu_graph::__private::finish_builds;
use gpu_graph::ErrorKind::{Build, InvalidArgument};
use gpu_graph::{Api, Buffer, gpu_graph};

use crate::support::{Result, fails, open};
use crate::{both_contexts, counting};

gpu_graph! {
    graph Twice(arena: &mut Buffer<u32>, from: usize, to: usize, n: usize) {
        unsafe kernels "tests/applications/kernels.cl";
        twice[n](arena[from..from + n], arena[to..]);
    }

    graph Reverse(arena: &mut Buffer<u32>, from: usize, to: usize, n: usize) {
        unsafe kernels "tests/applications/kernels.cl";
        reverse_eights[n](arena[from..from + n], arena[to..to + n]);
    }

    graph ReverseThrough(arena: &mut Buffer<u32>, from: usize, to: usize, n: usize) {
        unsafe kernels "tests/applications/kernels.cl";
        reverse_through[n](arena[from..], arena[to..=to + n - 1], local[u32; 8]);
    }
}

/// Aligned for every device, and for none.
const OFFSETS: [(usize, usize); 5] = [(0, 1024), (1024, 2048), (1, 1027), (2047, 0), (5, 5)];

#[test]
fn views_start_at_any_element_in_every_variant() -> Result {
    for ctx in both_contexts()? {
        let (graph, mut expected) = (Twice::new(&ctx)?, counting(3100));
        let mut arena = ctx.upload(&expected)?;
        for (from, to) in OFFSETS.into_iter().cycle().take(40) {
            graph.run(&mut arena, from, to, 1009)?;
            (0..1009).for_each(|i| expected[to + i] = expected[from + i].wrapping_mul(2) | 1);
            assert_eq!(arena.to_vec()?, expected, "from {from} to {to}");
            finish_builds(&ctx);
        }
    }
    Ok(())
}

#[test]
fn kernels_with_groups_and_local_memory_take_views_too() -> Result {
    for ctx in both_contexts()? {
        let (declared, passed) = (Reverse::new(&ctx)?, ReverseThrough::new(&ctx)?);
        let mut expected = counting(3100);
        let mut arena = ctx.upload(&expected)?;
        for (round, (from, to)) in OFFSETS.into_iter().cycle().take(10).enumerate() {
            match round % 2 {
                0 => _ = declared.launch(&mut arena, from, to, 1000)?,
                _ => _ = passed.launch(&mut arena, from, to, 1000)?,
            }
            expected.copy_within(from..from + 1000, to);
            expected[to..to + 1000].chunks_mut(8).for_each(<[u32]>::reverse);
        }
        assert_eq!(arena.to_vec()?, expected);
        let may_copy = declared.explain().contains("a view is copied unless");
        assert_eq!(may_copy, ctx.api() == Api::OpenCl, "{}", declared.explain());
        assert!(!passed.explain().contains("copied"), "{}", passed.explain());
    }
    Ok(())
}

#[test]
fn sub_buffers_that_overlap_are_the_same_memory() -> Result {
    gpu_graph! {
        graph Ahead(x: &mut Buffer<u32>) {
            unsafe kernels "tests/applications/kernels.cl";
            store_then_load[1; 1](x[1024..], x[2048..]);
        }
    }
    let ctx = open();
    let mut x = ctx.zeros(2050)?;
    Ahead::new(&ctx)?.run(&mut x)?;
    assert_eq!(x.slice(2048..)?.to_vec()?, [7, 8]);
    Ok(())
}

#[test]
fn a_view_that_must_be_copied_cannot_overlap_a_written_one() -> Result {
    let ctx = open();
    let mut arena = ctx.upload(&counting(64))?;
    let result = Reverse::new(&ctx)?.run(&mut arena, 1, 3, 8);
    fails(result, InvalidArgument, &["reverse_eights", "overlaps argument 2"]);
    arena.clear_error();
    assert_eq!(arena.to_vec()?, counting(64));
    Ok(())
}

#[test]
fn a_range_out_of_bounds_names_the_stage_and_queues_nothing() -> Result {
    let ctx = open();
    let (graph, mut arena) = (Twice::new(&ctx)?, ctx.upload(&counting(10))?);
    let commands = ctx.stats().commands;
    let phrases = ["twice", "7..11 is no range of `arena`, which has 10 elements"];
    fails(graph.launch(&mut arena, 7, 0, 4), InvalidArgument, &phrases);
    fails(graph.launch(&mut arena, 0, 11, 4), InvalidArgument, &["11..10"]);
    assert_eq!(ctx.stats().commands, commands);
    graph.run(&mut arena, 99, 99, 0)?;
    assert_eq!(arena.to_vec()?, counting(10));
    Ok(())
}

#[test]
fn a_buffer_is_whatever_the_kernel_points_to() -> Result {
    gpu_graph! {
        graph Casts(x: &[f32], at: usize) -> (y: [f32; x.len()], z: [u32; 2]) {
            unsafe kernels "tests/applications/kernels.cl";
            let arena: [u8; 4 * x.len() + 8];
            bytes[4 * x.len()](x as _, arena[at..] as _);
            halve[x.len()](arena[at..] as _);
            bytes[4 * x.len()](&arena[at..] as _, &mut y as _);
            set[2](z, 5);
            negate[2](z as _);
        }
    }
    for ctx in both_contexts()? {
        let graph = Casts::new(&ctx)?;
        let out = graph.run(&[2.0, 5.0, 8.0], 4)?;
        assert_eq!((&out.y[..], &out.z[..]), (&[1.0, 2.5, 4.0][..], &[-5i32 as u32; 2][..]));
        let phrases = ["halve", "`arena`", "starts at byte 3, which is no multiple of 4"];
        fails(graph.run(&[1.0], 3), InvalidArgument, &phrases);
    }
    Ok(())
}

#[test]
fn a_view_of_scalars_must_line_up_with_the_kernels_vectors() -> Result {
    gpu_graph! {
        graph Four(x: &mut Buffer<u32>, at: u8) {
            unsafe kernels "tests/applications/kernels.cl";
            add_four[1](x[at..]);
        }
    }
    let ctx = open();
    let (graph, mut x) = (Four::new(&ctx)?, ctx.zeros(9)?);
    graph.run(&mut x, 4)?;
    fails(graph.run(&mut x, 2), InvalidArgument, &["byte 8, which is no multiple of 16"]);
    assert_eq!(x.to_vec()?, [0, 0, 0, 0, 1, 2, 3, 4, 0]);
    Ok(())
}

#[test]
fn constant_memory_takes_a_small_view_of_a_huge_buffer() -> Result {
    gpu_graph! {
        graph LookUp(table: &Buffer<u32>, at: usize) -> (y: [u32; 4]) {
            unsafe kernels "tests/applications/kernels.cl";
            fill(y, 9);
            look_up[3](table[at..at + 3], y[1..]);
        }
    }
    let ctx = open();
    let (graph, table) = (LookUp::new(&ctx)?, ctx.upload(&counting(1 << 22))?);
    for at in [0, 1, 4096, (1 << 22) - 3] {
        assert_eq!(graph.run(&table, at as usize)?.y, [9, at, at + 1, at + 2]);
    }
    Ok(())
}

gpu_graph! {
    graph Everything(x: &Buffer<u32>, y: &mut Buffer<u32>) -> (total: u32) {
        unsafe kernels "tests/applications/kernels.cl";
        require x.len() == y.len();
        fill(y, 100);
        accumulate[y.len()](x, y);
        copy(x[..1], y[1..2]);
        host(&mut y[2..]) { y[0] = 7; };
        add[1](y[3..], 1000);
        let total = host(&y) { y.iter().sum::<u32>() };
    }

    graph Exchange(a: &mut Buffer<u32>, b: &mut Buffer<u32>) {
        swap(a, b);
    }

    graph Nested(x: &mut Buffer<u32>) -> (total: u32) {
        let mut total = 0;
        Everything(&x[..4], &mut x[5..], &mut total);
    }
}

#[test]
fn a_subgraph_sees_a_view_as_a_whole_buffer() -> Result {
    gpu_graph! {
        graph Outer(arena: &mut Buffer<u8>) -> (total: u32) {
            let mut total = 0;
            Nested(&mut arena[4..40] as _, &mut total);
        }
    }
    for ctx in both_contexts()? {
        let mut arena = ctx.upload(&counting(11))?.cast::<u8>()?;
        assert_eq!(Outer::new(&ctx)?.run(&mut arena)?.total, 101 + 1 + 7 + 1104);
        assert_eq!(arena.cast::<u32>()?.to_vec()?, [0, 1, 2, 3, 4, 5, 101, 1, 7, 1104, 10]);
    }
    Ok(())
}

#[test]
fn a_subgraph_swaps_the_contents_of_views() -> Result {
    gpu_graph! {
        graph Halves(x: &mut Buffer<u32>, a: usize, b: usize) {
            Exchange(&mut x[a..a + 2], &mut x[b..b + 2]);
        }
    }
    let ctx = open();
    let (graph, mut x) = (Halves::new(&ctx)?, ctx.upload(&counting(6))?);
    graph.run(&mut x, 1, 4).and(graph.run(&mut x, 2, 2))?;
    fails(graph.run(&mut x, 1, 2), InvalidArgument, &["Exchange/swap", "overlap"]);
    let phrases = ["Exchange", "`x`", "5..7 is no range of the buffer, which has 6 elements"];
    fails(graph.run(&mut x, 0, 5), InvalidArgument, &phrases);
    assert_eq!(x.to_vec()?, [0, 4, 5, 3, 1, 2]);
    Ok(())
}

#[test]
fn scratch_starts_at_zero_where_a_kernel_adds_into_any_view_of_it() -> Result {
    gpu_graph! {
        graph AddOne(x: &mut Buffer<u32>) {
            unsafe kernels "tests/applications/kernels.cl";
            add[x.len()](x, 1);
        }

        graph Arenas() -> (own: [u32; 4], lent: [u32; 4]) {
            unsafe kernels "tests/applications/kernels.cl";
            let arena: [u32; 4];
            set[2](arena, 7);
            add[2](arena[2..], 1);
            copy(arena, own);
            fill(lent[..2], 7);
            AddOne(&mut lent[2..]);
        }
    }
    let graph = Arenas::new(&open())?;
    for _ in 0..4 {
        let out = graph.run()?;
        assert_eq!([&out.own[..], &out.lent[..]], [[7, 7, 1, 1]; 2]);
    }
    Ok(())
}

#[test]
fn a_raw_stage_refuses_a_view_from_its_caller() {
    gpu_graph! {
        #[allow(unused_unsafe)]
        graph Foreign(x: &mut Buffer<u32>) {
            unsafe raw(queue, &mut x) { assert!(!queue.is_null() && !x.is_null()) };
        }

        graph Caller(x: &mut Buffer<u32>) {
            Foreign(&mut x[1..]);
        }
    }
    fails(Caller::new(&open()), Build, &["Foreign/raw", "`x` is a view"]);
}

#[test]
fn a_capture_replays_views() -> Result {
    let ctx = open();
    let (stream, mut arena) = (ctx.stream()?, ctx.upload(&counting(20))?);
    stream.begin_capture()?;
    Twice::new(&ctx)?.on(&stream).launch(&mut arena, 1, 3, 2)?;
    Reverse::new(&ctx)?.on(&stream).launch(&mut arena, 3, 11, 8)?;
    stream.end_capture()?.run()?;
    assert_eq!(arena.to_vec()?, [0, 1, 2, 3, 5, 5, 6, 7, 8, 9, 10, 10, 9, 8, 7, 6, 5, 5, 3, 19]);
    Ok(())
}

#[test]
fn a_loop_over_small_views_runs_in_a_resident_group() -> Result {
    gpu_graph! {
        graph Rows(x: &mut Buffer<u32>) {
            unsafe kernels "tests/applications/kernels.cl";
            for row in 1..x.len() / 3 {
                accumulate[3](x[3 * row - 3..], x[3 * row..]);
                add[1](x, 1);
            }
        }
    }
    let [_, ctx] = both_contexts()?;
    let (graph, mut expected) = (Rows::new(&ctx)?, counting(600));
    let mut x = ctx.upload(&expected)?;
    for _ in 0..4 {
        graph.run(&mut x)?;
        finish_builds(&ctx);
        for row in 1..200 {
            (3 * row..3 * row + 3)
                .for_each(|i| expected[i] = expected[i].wrapping_add(expected[i - 3]));
            expected[0] += 1;
        }
    }
    assert_eq!(x.to_vec()?, expected);
    assert!(ctx.stats().resident_stages > 300, "{}", graph.explain());
    Ok(())
}
