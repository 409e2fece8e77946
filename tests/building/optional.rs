//! Constants that `None` leaves undefined.

use gpu_graph::gpu_graph;

use crate::support::{Result, open};

#[test]
fn none_leaves_the_macro_undefined() -> Result {
    gpu_graph! {
        graph Which() -> (y: [i32; 4], width: u32) {
            unsafe kernels inline "kernel void k(global int *y) {
                y[0] = y[1] = y[2] = y[3] = -1;
                #ifdef GIVEN
                y[0] = GIVEN;
                #endif
                #ifdef ON
                y[1] = ON;
                #endif
                #ifdef OFF
                y[2] = OFF;
                #endif
                #if defined(HALF)
                y[3] = HALF * 4;
                #endif
            }";
            const GIVEN: Option<u32>;
            const ON: Option<u8> = Some(0);
            const OFF: Option<i64> = None;
            const HALF: Option<f32> = GIVEN.map(|given| given as f32 / 2.0);
            k[1](y);
            let width = GIVEN.unwrap_or(9);
        }
    }
    let ctx = open();
    let (some, none) = (Which::new(&ctx, Some(3))?.run()?, Which::new(&ctx, None)?.run()?);
    assert_eq!((&*some.y, some.width), (&[3, 0, -1, 6][..], 3));
    assert_eq!((&*none.y, none.width), (&[-1, 0, -1, -1][..], 9));
    Ok(())
}

#[test]
fn the_source_may_give_a_default() -> Result {
    gpu_graph! {
        graph Step(x: &[i32; 1]) -> (y: [i32; 1]) {
            unsafe kernels "tests/building/step.cl";
            const STEP: Option<i32>;
            advance[1](x, y);
        }

        graph Caller(x: &[i32; 1]) -> (y: [i32; 1], z: [i32; 1]) {
            Step::<None>(&x, &mut y);
            Step::<{ Some(-4) }>(&x, &mut z);
        }
    }
    let out = Caller::new(&open())?.run(&[10])?;
    assert_eq!((out.y[0], out.z[0]), (11, 6));
    Ok(())
}

#[test]
fn a_store_that_only_one_way_makes_is_ordered() -> Result {
    gpu_graph! {
        graph Maybe() -> (y: [u32; 1]) {
            unsafe kernels inline "kernel void k(global uint *y) {
                #ifndef SKIP
                *y = 5;
                #endif
            }";
            const SKIP: Option<bool>;
            fill(y, 1);
            k[1](y);
        }
    }
    let ctx = open();
    assert_eq!(Maybe::new(&ctx, None)?.run()?.y, [5]);
    assert_eq!(Maybe::new(&ctx, Some(false))?.run()?.y, [1]);
    Ok(())
}

#[test]
fn a_default_does_not_change_which_header_is_embedded() -> Result {
    gpu_graph! {
        graph Header() -> (y: [i32; 1]) {
            unsafe kernels inline "
                #ifdef MODE
                #define HEADER \"tests/building/sabotage.h\"
                #else
                #define MODE 0
                #define HEADER \"tests/building/step.h\"
                #endif
                #include HEADER
                kernel void k(global int *y) {
                #ifdef STEP
                    *y = STEP;
                #else
                    SPOIL(y);
                #endif
                }";
            const MODE: Option<u32>;
            k[1](y);
        }
    }
    let ctx = open();
    assert_eq!(Header::new(&ctx, None)?.run()?.y, [1]);
    assert_eq!(Header::new(&ctx, Some(1))?.run()?.y, [0]);
    Ok(())
}
