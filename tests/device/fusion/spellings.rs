//! The ways in which kernels say "my own element", and those that only seem to.

use gpu_graph::{Buffer, gpu_graph};

use super::Twins;
use crate::support::{Result, is_long};

/// A launch: its global size, each stage's `w`, and their `h`.
#[derive(Clone, Copy, Debug)]
struct Shape([usize; 2], [i32; 2], i32);

gpu_graph! {
    graph Spellings(case: &'static str, shape: Shape, x: &Buffer<f32>, y: &mut Buffer<f32>, z: &mut Buffer<f32>) {
        const WIDTH: u32;
        unsafe kernels "tests/device/fusion/spellings.cl";
        let (n, m, w, v, h) = (shape.0[0], shape.0[1], shape.1[0], shape.1[1], shape.2);
        if case == "group" { plain[n](x, y, w, h); by_group[n](y, z, v, h); }
        if case == "block" { by_block[n; m](x, y, w, h); plain[n; m](y, z, v, h); }
        if case == "later" { later[n](x, y, w, h); moved[n](y, z, v, h); }
        if case == "registers" { let t: [f32; n]; moved[n](x, t, w, h); moved[n](t, z, v, h); }
        if case == "in place" { plain[n](x, y, w, h); moved[n](y, y, w, h); later[n](y, z, v, h); }
        if case == "vectors" { in_fours[n](x, y, w, h); interleaved[n](y, z, v, h); }
        if case == "planes" { planes[n](x, y, w, h); planes[n](y, z, v, h); }
        if case == "walking" { two_planes[n](x, y, w, h); walking[n](y, z, v, h); }
        if case == "striding" { striding[n](x, y, w, h); striding_while[n](y, z, v, h); }
        if case == "steps" { striding[n](x, y, w, h); striding_by[n](y, z, v, h); }
        if case == "guards" { guarded[n, m](x, y, w, h); returning[n, m](y, z, v, h); }
        if case == "tiles" { let t: [f32; w * h]; guarded[n, m; 8, 2](x, t, w, h); by_bytes[n, m; 8, 2](t, z, v, h); }
        if case == "bytes" { by_bytes[n, m](x, y, w, h); guarded[n, m](y, z, v, h); }
        if case == "unguarded" { unguarded[n, m](x, y, w, h); unguarded[n, m](y, z, v, h); }
        if case == "size" { by_size[n, m](x, y, w, h); unguarded[n, m](y, z, v, h); }
        if case == "constants" { by_literal[n, m](x, y, w, h); by_constant[n, m](y, z, v, h); }
        if case == "volume" { volume[n, m, 3](x, y, w, h); volume[n, m, 3](y, z, v, h); }
        if case == "transposed" { guarded[n, m](x, y, w, h); transposed[n, m](y, z, v, h); }
        if case == "row below" { guarded[n, m](x, y, w, h); row_below[n, m](y, z, v, h); }
        if case == "only x" { only_x[n, m](x, y, w, h); only_x[n, m](y, z, v, h); }
        if case == "changed" { plain[n](x, y, w, h); changed[n](y, z, v, h); }
        if case == "window" { plain[n](x, y, w, h); window[n](y, z, v, h); }
        if case == "wrapping" { wrapping[n](x, y, w, h); wrapping[n](y, z, v, h); }
        if case == "vain guard" { vain_guard[n, m](x, y, w, h); vain_guard[n, m](y, z, v, h); }
    }
}

impl Twins<Spellings> {
    fn with_width(width: u32) -> Result<Self> {
        Self::new(|ctx| Spellings::new(ctx, width))
    }

    fn fused_in(&self, case: &'static str, shape: Shape) -> Result<u64> {
        self.compare((case, shape), |graph, [x, y, z]| graph.run(case, shape, x, y, z).map(drop))
    }
}

#[test]
fn everyday_spellings_fuse() -> Result {
    let twins = Twins::with_width(16)?;
    let cases = [
        ("group", Shape([96, 1], [0, 0], 0), 2),
        ("block", Shape([96, 16], [0, 0], 0), 2),
        ("later", Shape([97, 1], [0, 0], 0), 2),
        ("registers", Shape([97, 1], [0, 0], 0), 2),
        ("in place", Shape([97, 1], [0, 0], 0), 3),
        ("vectors", Shape([50, 1], [4, 4], 3), 2),
        ("planes", Shape([64, 1], [50, 50], 5), 2),
        ("walking", Shape([50, 1], [50, 50], 5), 2),
        ("striding", Shape([64, 1], [100, 90], 10), 2),
        ("steps", Shape([64, 1], [100, 64], 10), 2),
        ("guards", Shape([32, 16], [29, 29], 13), 2),
        ("tiles", Shape([32, 12], [29, 29], 12), 2),
        ("bytes", Shape([32, 16], [29, 29], 13), 2),
        ("unguarded", Shape([20, 7], [24, 24], 0), 2),
        ("size", Shape([20, 7], [0, 20], 0), 2),
        ("constants", Shape([16, 9], [0, 0], 0), 2),
        ("volume", Shape([16, 8], [13, 13], 7), 2),
    ];
    for (case, shape, stages) in cases {
        assert_eq!(twins.fused_in(case, shape)?, stages, "{case}");
    }
    Ok(())
}

#[test]
fn near_misses_run_apart() -> Result {
    let twins = Twins::with_width(17)?;
    let cases = [
        ("block", Shape([96, 8], [0, 0], 0)),
        ("vectors", Shape([50, 1], [4, 4], 5)),
        ("vectors", Shape([50, 1], [4, 3], 3)),
        ("planes", Shape([64, 1], [50, 49], 5)),
        ("walking", Shape([64, 1], [50, 50], 5)),
        ("steps", Shape([64, 1], [100, 65], 10)),
        ("guards", Shape([32, 16], [29, 28], 13)),
        ("bytes", Shape([32, 16], [28, 29], 13)),
        ("unguarded", Shape([20, 7], [19, 19], 0)),
        ("size", Shape([20, 7], [0, 21], 0)),
        ("constants", Shape([16, 9], [0, 0], 0)),
        ("transposed", Shape([16, 16], [16, 16], 16)),
        ("row below", Shape([16, 16], [16, 16], 16)),
        ("only x", Shape([16, 4], [0, 0], 0)),
        ("changed", Shape([96, 1], [0, 0], 0)),
        ("window", Shape([96, 1], [0, 0], 0)),
        ("wrapping", Shape([96, 1], [1 << 16, 1 << 16], 1 << 16)),
        ("vain guard", Shape([20, 7], [10, 10], 0)),
    ];
    for (case, shape) in cases {
        assert_eq!(twins.fused_in(case, shape)?, 0, "{case} {shape:?}");
    }
    Ok(())
}

#[test]
fn random_shapes_fuse_when_their_rows_agree_and_do_not_overlap() -> Result {
    let (twins, mut random) = (Twins::with_width(16)?, fastrand::Rng::with_seed(5));
    for _ in 0..if is_long() { 500 } else { 25 } {
        let (w, h) = (random.i32(6..12), random.i32(2..6));
        let v = w + random.i32(0..3) / 2;
        let shape = Shape([8, 4], [w, v], h);
        let fuses = |case| twins.fused_in(case, shape).map(|stages| stages > 0);
        assert_eq!([fuses("guards")?, fuses("volume")?], [w == v; 2], "{shape:?}");
        assert_eq!(fuses("unguarded")?, w == v && w >= 8, "{shape:?}");
        assert_eq!(fuses("planes")?, w == v, "{shape:?}");
    }
    Ok(())
}

#[test]
fn a_fallback_for_a_standard_macro_is_no_obstacle() {
    gpu_graph! {
        graph Clamped(x: &mut Buffer<f32>) {
            unsafe kernels inline "
                #ifndef FLT_MAX
                #define FLT_MAX 3.40282347e+38
                #endif
                kernel void k(global float *x) { int i = get_global_id(0); x[i] = fmin(x[i], FLT_MAX); }";
            k[256](x);
            k[256](x);
        }
    }
    assert_eq!(Clamped::dag().fused().len(), 1);
}
