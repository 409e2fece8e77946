//! Ranges of global ids that do not start at zero.

use gpu_graph::__private::finish_builds;
use gpu_graph::ErrorKind::InvalidArgument;
use gpu_graph::{Buffer, gpu_graph};

use crate::both_contexts;
use crate::support::{Result, fails, open};

gpu_graph! {
    graph Interior(w: u32, h: u32, left: i32) -> (x: [u32; w * h]) {
        unsafe kernels "tests/applications/kernels.cl";
        fill(x, 0);
        describe[left..w - 1, 1..=h - 2](x, w);
    }
}

#[test]
fn a_kernel_runs_for_exactly_its_ids_in_every_variant() -> Result {
    let (w, h) = (71, 13);
    let inside = |at: u32| (3..w - 1).contains(&(at % w)) && (1..h - 1).contains(&(at / w));
    let expected: Vec<_> = (0..w * h).map(|at| u32::from(inside(at)) * 1_167_031).collect();
    for ctx in both_contexts()? {
        let graph = Interior::new(&ctx)?;
        for _ in 0..40 {
            assert_eq!(graph.run(w, h, 3)?.x[..], expected);
            finish_builds(&ctx);
        }
    }
    Ok(())
}

#[test]
fn a_range_that_ends_before_it_starts_is_empty() -> Result {
    let graph = Interior::new(&open())?;
    assert_eq!(graph.run(1, 1, 1)?.x, [0]);
    fails(graph.run(4, 4, -1), InvalidArgument, &["describe", "`left` is -1"]);
    Ok(())
}

#[test]
fn groups_count_from_the_first_id_and_such_stages_are_not_fused() -> Result {
    gpu_graph! {
        graph Groups(x: &mut Buffer<u32>, first: usize) {
            unsafe kernels "tests/applications/kernels.cl";
            number_groups[first..first + 4; 2](x);
            add[first..first + 4](x, 10);
            add[0..4](x, 100);
        }
    }
    for ctx in both_contexts()? {
        let mut x = ctx.zeros(8)?;
        Groups::new(&ctx)?.run(&mut x, 3)?;
        assert_eq!(x.to_vec()?, [100, 100, 100, 111, 11, 12, 12, 0]);
    }
    assert!(Groups::dag().fused().is_empty());
    Ok(())
}

#[test]
fn a_huge_first_id_is_right_or_refused() -> Result {
    gpu_graph! {
        graph First(first: u64) -> (id: [u64; 1]) {
            unsafe kernels "tests/applications/kernels.cl";
            first_id[first..=first](id);
        }
    }
    let ctx = open();
    let graph = First::new(&ctx)?;
    assert_eq!(graph.run((1 << 31) - 1)?.id, [(1 << 31) - 1]);
    for first in [1 << 31, (1 << 32) + 5] {
        match ctx.info().kind {
            gpu_graph::DeviceKind::Cpu => assert_eq!(graph.run(first)?.id, [first]),
            _ => _ = fails(graph.run(first), InvalidArgument, &["beyond the device"]),
        }
    }
    Ok(())
}
