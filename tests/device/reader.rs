//! The reader's view of a program holds on a real driver, or is found out.

use gpu_graph::{Buffer, Context, Event, gpu_graph};

use crate::support::{A_WHILE, Result, open};

/// Runs two stages that pass -5 on through scratch, the second of which stores `$value`. Gives the
/// result, which must be the same fused and apart, and whether the stages did fuse.
macro_rules! two_stages {
    ($before:literal, $value:literal) => {{
        gpu_graph! {
            graph Pair(x: &[i32; 1]) -> (y: [i32; 1]) {
                unsafe kernels inline concat!($before, "
                    kernel void pass(global const int *x, global int *t) { int i = get_global_id(0); t[i] = x[i]; }
                    kernel void last(global const int *t, global int *y) { int i = get_global_id(0); y[i] = ", $value, "; }");
                let t: [i32; 1];
                pass[1](x, t);
                last[1](t, y);
            }
        }
        fused_and_apart(|ctx| Ok(Pair::new(ctx)?.run(&[-5])?.y[0]))?
    }};
}

fn fused_and_apart(run: impl Fn(&Context) -> Result<i32>) -> Result<(i32, bool)> {
    let ctx = open();
    ctx.set_fusion(false);
    let apart = run(&ctx)?;
    ctx.set_fusion(true);
    assert_eq!(run(&ctx)?, apart);
    Ok((apart, ctx.stats().fused_stages > 0))
}

#[test]
fn a_fallback_for_a_drivers_macro_means_the_same_fused() -> Result {
    let epsilon = two_stages!(
        "#ifndef FLT_EPSILON\n#define FLT_EPSILON 1e-3f\n#endif",
        "1e-5f > FLT_EPSILON"
    );
    assert_eq!(epsilon.0, 1);
    // Only some drivers have `round` as a macro.
    let rounded = two_stages!(
        "#ifndef round\n#define round(x) floor((x) + 0.5f)\n#endif",
        "round(t[i] * 0.5f)"
    );
    assert!(matches!(rounded.0, -3 | -2));
    Ok(())
}

#[test]
fn saved_macros_and_line_numbers_mean_the_same_fused() -> Result {
    let restored = two_stages!(
        "#define K 2\n#pragma push_macro(\"K\")\n#undef K\n#define K 5\n#pragma pop_macro(\"K\")",
        "t[i] * K"
    );
    assert_eq!((restored, two_stages!("#line 500", "t[i] + __LINE__").0), ((-10, true), 496));
    Ok(())
}

#[test]
fn stages_run_apart_if_the_driver_has_a_macro_that_the_reader_ruled_out() -> Result {
    // These look like include guards, but every driver that is built on clang defines the first.
    let defined = two_stages!(
        "#define K 1\n#ifndef __llvm__\n#define __llvm__\n#undef K\n#define K 2\n#endif",
        "t[i] * K"
    );
    let undefined = two_stages!(
        "#define K 1\n#ifndef __mine__\n#define __mine__\n#undef K\n#define K 2\n#endif",
        "t[i] * K"
    );
    assert_eq!((defined, undefined), ((-5, false), (-10, true)));
    Ok(())
}

#[test]
fn a_stored_float_is_rounded_under_relaxed_rules() -> Result {
    gpu_graph! {
        graph Rounded(x: &[f32; 1]) -> (y: [i32; 1]) {
            unsafe kernels inline "
                kernel void up(global const float *x, global float *t) { int i = get_global_id(0); t[i] = x[i] + 0x1p24f; }
                kernel void down(global const float *t, global int *y) { int i = get_global_id(0); y[i] = 4 * (t[i] - 0x1p24f); }"
                options "-cl-fast-relaxed-math";
            let t: [f32; 1];
            up[1](x, t);
            down[1](t, y);
        }
    }
    assert_eq!(fused_and_apart(|ctx| Ok(Rounded::new(ctx)?.run(&[0.75])?.y[0]))?.0, 0);
    assert!(Rounded::dag().explain_fusion().contains("relaxed floating-point rules"));
    Ok(())
}

#[test]
fn a_store_that_a_constant_selects_keeps_its_order() -> Result {
    gpu_graph! {
        graph Twice(go: &Event, x: &mut Buffer<i32>) {
            const MODE: u32;
            unsafe kernels inline "
                #define PASTE(a, b) a##b
                #define JOIN(a, b) PASTE(a, b)
                #define PUT_0(place, value) place = value
                #define PUT_1(place, value) place = 10 * place + value
                kernel void put(global int *x, int value) { JOIN(PUT_, MODE)(x[0], value); }";
            put[1](x, 1) after go;
            put[1](x, 2);
        }
    }
    let ctx = open();
    let ((trigger, go), mut x) = (ctx.user_event()?, ctx.zeros(1)?);
    let mut run = Twice::new(&ctx, 1)?.launch(&go, &mut x)?;
    assert!(run.wait_timeout(A_WHILE)?.is_none());
    trigger.complete();
    assert_eq!(x.to_vec()?, [12]);
    Ok(())
}

#[test]
fn a_packed_struct_has_the_drivers_layout() -> Result {
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C, packed)]
    struct Tagged(u8, u32);
    gpu_graph! {
        graph Second(x: &[Tagged; 2]) -> (y: [u32; 1]) {
            unsafe kernels inline "
                #pragma pack(push, 1)
                typedef struct { uchar tag; uint value; } Tagged;
                #pragma pack(pop)
                kernel void second(global const Tagged *x, global uint *y) { *y = x[1].value; }";
            second[1](x, y);
        }
    }
    assert_eq!(Second::new(&open())?.run(&[Tagged(1, 2), Tagged(3, 4)])?.y[0], 4);
    Ok(())
}
