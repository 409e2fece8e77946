//! Kernels on which some variant would give another answer, or none.

use gpu_graph::__private::{finish_builds, try_everything};
use gpu_graph::{Buffer, Context, gpu_graph};

use super::optimizing;
use crate::support::Result;

/// Each kernel takes `a`, `out` and `m`. Every launch must give the bits of the plain one.
macro_rules! near_misses {
    ($($name:ident[$($size:tt)*] $source:literal)*) => {$(
        #[test]
        fn $name() -> Result {
            gpu_graph! {
                graph Case(a: &Buffer<u32>, out: &mut Buffer<u32>, m: i32) {
                    unsafe kernels inline $source;
                    fill(out, 0);
                    k[$($size)*](a, out, m);
                }
            }
            let (plain, eager) = (Context::builder().optimize(false).open()?, optimizing()?);
            try_everything(&eager);
            let data: Vec<_> = (0..4096).map(|i| (i as f32 * 0.013 - 0.7).to_bits()).collect();
            let mut want = None;
            for (ctx, runs) in [(&plain, 1), (&eager, 24)] {
                let (graph, a, mut out) = (Case::new(ctx)?, ctx.upload(&data)?, ctx.zeros(4096)?);
                for run in 0..runs {
                    graph.run(&a, &mut out, -7)?;
                    finish_builds(ctx);
                    let got = out.to_vec()?;
                    assert!(got == *want.get_or_insert_with(|| got.clone()), "run {run}: {}", graph.explain());
                }
            }
            Ok(())
        }
    )*};
}

near_misses! {
    a_product_of_constants_is_not_rounded_by_itself[101]
        "kernel void k(global uint *a, global uint *out, int m) {
            out[get_global_id(0)] = as_uint(as_float(a[get_global_id(0)]) + m * 0.1f);
        }"
    a_conversion_that_is_out_of_range_loses_nothing_else[101]
        "kernel void k(global uint *a, global uint *out, int m) {
            out[get_global_id(0)] = a[get_global_id(0)] + (uint)(m * 1.5f);
        }"
    a_kernel_may_have_restrict_itself_and_macros_for_common_words[7, 13]
        "#define s1 s0
        typedef long wide;
        #define long int
        kernel void k(global const uint *restrict a, global uint *out, wide m) {
            long s1 = get_global_id(0) + 7 * get_global_id(1);
            out[s1] += a[s1] + (m >> 40);
        }"
    a_macro_may_stand_before_a_bracket[101]
        "#define FIRST (0)
        kernel void k(global uint *a, global uint *out, int m) { out[get_global_id FIRST] += *a + get_global_size FIRST; }"
    a_test_for_a_work_item_function_finds_no_macro[101]
        "kernel void k(global uint *a, global uint *out, int m) {
        #ifndef get_global_size
            out[get_global_id(0)] = *a + get_global_size(0);
        #endif
        }"
}

#[test]
fn private_arrays_of_millions_of_bytes_in_all_do_not_overflow_a_stack() -> Result {
    gpu_graph! {
        graph Tables(out: &mut Buffer<u32>, m: u32) {
            unsafe kernels inline "kernel void k(global uint *out, uint m) {
                uint i = get_global_id(0), table[4096];
                for (uint j = 0; j < 4096; j++) table[j] = j + i;
                out[i] = table[(out[i] + m) % 4096] - out[i] % 4096;
            }";
            k[out.len(); 16](out, m);
        }
    }
    let ctx = optimizing()?;
    try_everything(&ctx);
    let (graph, mut out) = (Tables::new(&ctx)?, ctx.zeros(2048)?);
    for _ in 0..12 {
        graph.run(&mut out, 0)?;
        finish_builds(&ctx);
        assert!(out.to_vec()?.into_iter().eq(0..2048));
    }
    Ok(())
}

#[test]
fn a_graph_and_its_subgraph_may_have_read_one_text_differently() -> Result {
    gpu_graph! {
        graph Child(x: &mut Buffer<u32>) {
            const LANES: u32;
            unsafe kernels "tests/device/tuning/lanes.cl";
            mark[4](x);
        }

        graph Parent(x: &mut Buffer<u32>) {
            const LANES: u32 = 16;
            unsafe kernels "tests/device/tuning/lanes.cl";
            mark[4](x);
            Child::<LANES>(&mut x);
        }
    }
    let ctx = optimizing()?;
    let mut x = ctx.zeros(4)?;
    Parent::new(&ctx)?.run(&mut x)?;
    assert_eq!(x.to_vec()?, [32; 4]);
    Ok(())
}
