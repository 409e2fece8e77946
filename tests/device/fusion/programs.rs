//! Stages from several programs become one kernel, whatever names those have in common.

use gpu_graph::{Buffer, gpu_graph};

use super::Twins;
use crate::support::Result;

#[test]
fn names_and_macros_keep_the_meanings_of_their_own_programs() -> Result {
    gpu_graph! {
        graph Clashing(x: &Buffer<f32>, y: &mut Buffer<f32>, z: &mut Buffer<f32>) {
            const SHIFT: f32;
            unsafe kernels inline "
                #define GAIN 3
                #define offset 100
                typedef float real;
                enum { FIRST, SECOND };
                struct pair { real a, b; };
                constant real TABLE[] = { 0.25f, 0.75f };
                real adjust(real value);
                kernel void first(global const real *x, global real *y, real scale) {
                    struct pair p = { TABLE[SECOND], scale };
                    y[get_global_id(0)] = (adjust(x[get_global_id(0)]) + p.a + SHIFT) * p.b;
                }
                real adjust(real value) { return value * GAIN + offset; }";
            unsafe kernels inline "
                #ifndef GAIN
                #define GAIN 5
                #endif
                typedef int real;
                enum { SECOND, FIRST };
                struct pair { real b, a; };
                constant float TABLE[] = { 7, 11 };
                static inline float adjust(float value) { return value + GAIN * BIAS; }
                kernel void second(global const float *y, global float *z, real scale) {
                    struct pair offset = { scale / 2, 1 };
                    z[get_global_id(0)] = adjust(y[get_global_id(0)]) + TABLE[SECOND] * offset.b;
                }" options "-D BIAS=2";
            let t: [f32; 100];
            first[100](x, t, 3.0);
            second[100](t, y, 3);
            first[100](y, z, 0.5);
        }
    }
    let twins = Twins::new(|ctx| Clashing::new(ctx, 0.125))?;
    assert_eq!(twins.compare("clashing", |graph, [x, y, z]| graph.run(x, y, z).map(drop))?, 3);
    Ok(())
}

#[test]
fn programs_that_cannot_share_a_build_run_apart() -> Result {
    gpu_graph! {
        graph Unequal(case: &'static str, x: &mut Buffer<f32>) {
            unsafe kernels inline "kernel void plain(global float *x) { x[get_global_id(0)] *= 3; }";
            unsafe kernels inline "kernel void single(global float *x) { x[get_global_id(0)] += 0.1f; }"
                options "-cl-single-precision-constant";
            unsafe kernels inline "
                __attribute__((overloadable)) float fabs(float a, float b) { return a - b; }
                kernel void overloaded(global float *x) { x[get_global_id(0)] = fabs(x[get_global_id(0)], 1.0f); }";
            // This looks like an include guard, but every driver that is built on clang defines it.
            unsafe kernels inline "
                #define K 1
                #ifndef __llvm__
                #define __llvm__
                #undef K
                #define K 2
                #endif
                kernel void misread(global float *x) { x[get_global_id(0)] += K; }";
            if case == "options" { plain[64](x); single[64](x); }
            if case == "overload" { plain[64](x); overloaded[64](x); }
            if case == "misread" { plain[64](x); misread[64](x); }
        }
    }
    let twins = Twins::new(Unequal::new)?;
    for case in ["options", "overload", "misread"] {
        assert_eq!(
            twins.compare(case, |graph, [x, ..]| graph.run(case, x).map(drop))?,
            0,
            "{case}"
        );
    }
    Ok(())
}
