//! `unsafe kernels`, `options` and `const`.

use gpu_graph::{Buffer, ErrorKind, gpu_graph};

use crate::support::{Result, kind_of, open};

#[test]
fn several_programs_with_includes_and_options() -> Result {
    gpu_graph! {
        graph Both() -> (x: [u32; 2]) {
            unsafe kernels "tests/release-0.1/kernels/basic.cl";
            unsafe kernels inline r#"
                #include "far.h"
                kernel void offset(global uint *x) { x[get_global_id(0)] += FROM_HEADER + N + FLAG; }
            "# options "-D N=40 -DFLAG -I tests/release-0.1/kernels/include -cl-std=CL1.2";
            iota[2](x);
            offset[2](x);
        }
    }
    assert_eq!(Both::new(&open())?.run()?.x, [341, 342]);
    Ok(())
}

#[test]
fn a_program_that_the_driver_refuses() {
    gpu_graph! {
        graph Broken() -> (x: [u32; 1]) {
            unsafe kernels inline "kernel void k(global uint *x) { *x = undeclared; }";
            k[1](x);
        }
    }
    assert_eq!(kind_of(Broken::new(&open())), ErrorKind::Build);
}

#[test]
fn constants_of_every_type_reach_rust_and_the_kernels() -> Result {
    gpu_graph! {
        graph Show() -> (whole: [i64; 12], real: [f32; 3], in_rust: u32) {
            unsafe kernels inline "kernel void show(global long *whole, global float *real) {
                long all[] = {A, B, C, D, E, 1-F, G, H, I, J, ON, TWICE};
                for (int i = 0; i < 12; i++) whole[i] = all[i];
                real[0] = 1-SINGLE; real[1] = DOUBLE;
                #if ON && !OFF && A == 200 && F < 0
                real[2] = 1;
                #endif
            }";
            const A: u8 = 200;
            const B: u16 = 60_000;
            const C: u32 = 4_000_000_000;
            const D: u64 = 1 << 40;
            const E: usize = 5;
            const F: i8 = -128;
            const G: i16 = -300;
            const H: i32 = i32::MIN;
            const I: i64 = i64::MIN;
            const J: isize = -7;
            const ON: bool = true;
            const OFF: bool;
            const SINGLE: f32 = -0.25;
            const DOUBLE: f64 = 1.5;
            const GIVEN: u32;
            const TWICE: u32 = 2 * GIVEN;
            show[1](whole, real);
            let in_rust = TWICE + u32::from(A);
        }
    }
    let out = Show::new(&open(), false, 21)?.run()?;
    assert_eq!(out.whole[..6], [200, 60_000, 4_000_000_000, 1 << 40, 5, 129]);
    assert_eq!(out.whole[6..], [-300, i32::MIN.into(), i64::MIN, -7, 1, 42]);
    assert_eq!((&*out.real, out.in_rust), (&[1.25, 1.5, 1.0][..], 242));
    Ok(())
}

#[test]
fn small_constants_are_plain_ints() -> Result {
    gpu_graph! {
        graph Tiled() -> (y: [i32; 6]) {
            unsafe kernels inline "
                #define PASTE(a, b) a##b
                #define VECTOR(n) PASTE(int, n)
                kernel void k(global int *y) {
                    int i = get_global_id(0);
                    local int tile[TILE];
                    VECTOR(TILE) lanes = 1;
                    y[0] = min(i, TILE); y[1] = i - TILE < 0;
                    y[2] = max(i, WIDTH); y[3] = i - WIDTH < 0;
                    y[4] = sizeof(tile); y[5] = sizeof(lanes);
                }";
            const TILE: u32 = 4;
            const WIDTH: usize;
            k[1](y);
        }
    }
    assert_eq!(Tiled::new(&open(), 9)?.run()?.y, [0, 1, 9, 1, 16, 16]);
    Ok(())
}

#[test]
fn a_constant_of_new_may_choose_a_type() -> Result {
    gpu_graph! {
        graph Chosen() -> (y: [f32; 1]) {
            unsafe kernels inline "
                #if WHOLE
                typedef int number;
                #else
                typedef float number;
                #endif
                kernel void k(global number *y, number value) { *y = value; }";
            const WHOLE: bool;
            k[1](y, 2.5);
        }
    }
    let ctx = open();
    assert_eq!(Chosen::new(&ctx, false)?.run()?.y, [2.5]);
    assert_eq!(kind_of(Chosen::new(&ctx, true)), ErrorKind::Build);
    Ok(())
}

#[test]
fn reads_are_found_and_can_be_overridden() -> Result {
    gpu_graph! {
        graph Readers(x: &Buffer<u32>) -> (a: [u32; 1], b: [u32; 1], c: [u32; 1]) {
            unsafe kernels inline "
                uint load(global uint *p) { return p[0]; }
                kernel void plain(global uint *x, global uint *y) { *y = load(x + 1); }
                kernel void hidden(global uint *x, global uint *y) { *y = *(global uint *)((size_t)x ^ 0); }";
            stage first = plain[1](x, a);
            stage second = hidden[1](&x, &mut b);
            let t: [u32; 2];
            fill(t, 3);
            stage reader = plain[1](t, c);
            stage writer = plain[1](&mut t, b);
        }
    }
    let (ctx, dag) = (open(), Readers::dag());
    assert!(!dag.depends_on("second", "first") && dag.depends_on("writer", "reader"));
    let out = Readers::new(&ctx)?.run(&ctx.upload(&[1, 2])?)?;
    assert_eq!([out.a[0], out.b[0], out.c[0]], [2, 3, 3]);
    Ok(())
}
