//! A stage that works as a group may end a fused kernel.

use gpu_graph::{Buffer, gpu_graph};

use super::Twins;
use crate::support::{Result, open};

gpu_graph! {
    graph Reductions(case: &'static str, x: &mut Buffer<f32>, y: &mut Buffer<f32>, z: &mut Buffer<f32>) {
        unsafe kernels "tests/device/fusion/reductions.cl";
        if case == "sum" { let t: [f32; 64]; square[64](x, t, 59); sum[64; 16](t, z, local[f32; 16], 59); }
        if case == "kept" { square[64; 16](x, y, 59); sum[64; 16](y, z, local[f32; 16], 64); }
        if case == "own memory" { square[64](x, y, 64); share[64; 16](y, z); square[64](z, x, 64); }
        if case == "pairs" { square[64](x, y, 64); sum_pairs[64; 16](y, z, local[f32; 16]); }
        if case == "early return" { square[64](x, y, 64); sum_some[64; 16](y, z, local[f32; 16]); }
        if case == "leader" { square[64](x, y, 64); from_leader[64; 16](y, z); }
        if case == "other groups" { square[64; 8](x, y, 64); sum[64; 16](y, z, local[f32; 16], 64); }
        if case == "any groups" { square[1](x, y, 1); sum[1](y, z, local[f32; 1], 1); }
        if case == "over its input" { square[64](x, y, 64); sum[64; 16](y, x, local[f32; 16], 64); }
    }
}

#[test]
fn a_producer_joins_a_reduction_that_reads_only_its_own_element() -> Result {
    let twins = Twins::new(Reductions::new)?;
    let fusing = ["sum", "kept", "own memory"];
    let apart = ["pairs", "early return", "leader", "other groups", "any groups", "over its input"];
    for case in fusing.into_iter().chain(apart) {
        let stages = twins.compare(case, |graph, [x, y, z]| graph.run(case, x, y, z).map(drop))?;
        assert_eq!(stages, if fusing.contains(&case) { 2 } else { 0 }, "{case}");
    }
    let text = Reductions::dag().explain_fusion();
    for reason in ["must come last", "may return before a barrier", "has no local size"] {
        assert!(text.contains(reason), "{text}");
    }
    Ok(())
}

#[test]
fn a_total_that_is_cleared_first_is_no_obstacle() -> Result {
    gpu_graph! {
        graph Count(x: &[f32; 64]) -> (large: [i32; 1]) {
            unsafe kernels "tests/device/fusion/reductions.cl";
            let t: [f32; 64];
            fill(large, 0);
            square[64](x, t, 64);
            count[64; 16](t, large);
        }
    }
    let ctx = open();
    let x: [f32; 64] = std::array::from_fn(|i| if i % 4 == 0 { 1.0 } else { 0.25 });
    assert_eq!((Count::new(&ctx)?.run(&x)?.large[0], ctx.stats().fused_stages), (16, 2));
    Ok(())
}
