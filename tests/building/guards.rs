//! Branches that the constants rule out are neither built nor checked.

use std::sync::{LazyLock, OnceLock};

use gpu_graph::{Buffer, ErrorKind, gpu_graph};

use crate::support::{Result, fails, open};

gpu_graph! {
    graph Unbuildable(y: &mut Buffer<u32>) {
        unsafe kernels inline "kernel void broken(global uint *y) { *y = undeclared; }";
        broken[1](y);
    }
}

#[test]
fn each_value_has_the_call_that_fits_it() -> Result {
    gpu_graph! {
        graph Either(passes: u32) -> (y: [u32; 1]) {
            unsafe kernels inline "kernel void k(global uint *y
                #ifdef BIAS
                , uint amount) { *y += amount + BIAS; }
                #else
                ) { *y += 1; }
                #endif";
            const BIAS: Option<u32>;
            fill(y, 0);
            for _ in 0..passes {
                if let Some(bias) = BIAS { k[1](y, 10 * bias); } else { k[1](y); }
                match BIAS {
                    None => k[1](y),
                    Some(0..5) => k[1](y, 100),
                    Some(bias) if bias % 2 == 0 => k[1](y, 1000),
                    _ => k[1](y, 10_000),
                }
                if BIAS.is_some() && passes > 1 { k[1](y, 100_000); }
            }
        }
    }
    let ctx = open();
    let run = |bias, passes| Either::new(&ctx, bias)?.run(passes).map(|out| out.y[0]);
    assert_eq!(run(None, 2)?, 4);
    assert_eq!(run(Some(3), 1)?, 33 + 103);
    assert_eq!(run(Some(6), 1)?, 66 + 1006);
    assert_eq!(run(Some(7), 2)?, 2 * (77 + 10_007 + 100_007));
    Ok(())
}

#[test]
fn a_guard_that_the_macro_could_settle_allows_the_other_call_too() -> Result {
    macro_rules! run_with {
        ($ctx:expr, $mode:literal) => {{
            gpu_graph! {
                graph Fixed() -> (y: [f32; 1]) {
                    unsafe kernels inline "
                        #if MODE == 0
                        kernel void k(global float *y, int n) { *y = n; }
                        #elif MODE == 1
                        kernel void k(global float *y, float x) { *y = x; }
                        #else
                        kernel void k(global float *y) { *y = 3; }
                        kernel void twice(global float *y) { *y *= 2; }
                        #endif";
                    const MODE: u32 = $mode;
                    const IS_LAST: bool = MODE > 1;
                    if MODE == 0 { k[1](y, 7); } else if IS_LAST { k[1](y); twice[1](y); } else { k[1](y, 0.5); }
                }
            }
            Fixed::new($ctx)?.run()?.y[0]
        }};
    }
    let ctx = open();
    assert_eq!([run_with!(&ctx, 0), run_with!(&ctx, 1), run_with!(&ctx, 2)], [7.0, 0.5, 6.0]);
    Ok(())
}

#[test]
fn a_guard_may_test_the_size_of_a_type() -> Result {
    gpu_graph! {
        graph Special<REAL in [f32, f64]>() -> (y: [REAL; 1]) {
            unsafe kernels inline "kernel void narrow(global float *y) { *y = 4; }";
            if size_of::<REAL>() == 4 { narrow[1](y); } else { fill(y, 8.0); }
        }
    }
    let ctx = open();
    assert_eq!(Special::<f32>::new(&ctx)?.run()?.y, [4.0]);
    assert_eq!(Special::<f64>::new(&ctx)?.run()?.y, [8.0]);
    Ok(())
}

#[test]
fn a_subgraph_that_is_ruled_out_is_not_built() -> Result {
    const WANTED: u32 = 2;
    gpu_graph! {
        graph Caller(late: bool) -> (y: [u32; 1]) {
            const MODE: u32;
            stage first = fill(y, 1);
            if late {
                fill(y, 2);
            } else if MODE != WANTED {
                let t: [u32; 1];
                fill(t, 3);
                copy(t, y);
            } else {
                let t: [u32; 1];
                stage call = Unbuildable(&mut t) after first;
                let value = host(&t) { t[0] } after call;
                fill(y, value);
            }
        }
    }
    let ctx = open();
    let graph = Caller::new(&ctx, 1)?.profiled();
    let (late, early) = (graph.run(true)?, graph.run(false)?);
    assert_eq!((late.y[0], early.y[0], ctx.stats().builds), (2, 3, 0));
    assert_eq!(early.profile().stage("call/broken").map(|stage| stage.count), Some(0));
    fails(Caller::new(&ctx, WANTED), ErrorKind::Build, &["call/broken", "undeclared"]);
    Ok(())
}

#[test]
fn a_call_that_can_run_must_fit() {
    gpu_graph! {
        graph Wrong() -> (y: [u32; 1]) {
            unsafe kernels inline "kernel void k(global uint *y
                #if MODE
                , uint n
                #endif
                ) { *y = 1; }";
            const MODE: u32 = 1;
            if MODE == 1 { k[1](y); }
        }
    }
    fails(Wrong::new(&open()), ErrorKind::Build, &["the call has 1 arguments"]);
}

#[test]
fn a_test_that_could_panic_or_that_a_variable_hides_is_left_to_the_launch() -> Result {
    gpu_graph! {
        graph Careful(divides: bool) -> (y: [u32; 2]) {
            const N: u32;
            const M: u32;
            fill(y, 0);
            if divides {
                if 6 / N == 2 { fill(y[..1], 1); }
            }
            let M = M + 1;
            if M == 1 { fill(y[1..], 2); }
        }
    }
    let ctx = open();
    assert_eq!(Careful::new(&ctx, 0, 0)?.run(false)?.y, [0, 2]);
    assert_eq!(Careful::new(&ctx, 3, 1)?.run(true)?.y, [1, 0]);
    Ok(())
}

#[test]
fn a_variable_with_a_capital_name_is_no_constant() -> Result {
    macro_rules! declare {
        ($name:ident = $value:expr) => {
            let $name = $value;
        };
    }
    gpu_graph! {
        graph Capitals(n: u32) -> (y: [u32; 2]) {
            fill(y, 0);
            let N = n + 1;
            declare!(M = n + 2);
            if N == 2 { fill(y[..1], 1); }
            if M == 2 { fill(y[1..], 1); }
        }

        graph Hidden() -> (y: [u32; 1]) {
            const ON: bool;
            fill(y, 0);
            declare!(ON = !ON);
            if ON { fill(y, 1); }
        }
    }
    let ctx = open();
    let graph = Capitals::new(&ctx)?;
    assert_eq!((&*graph.run(1)?.y, &*graph.run(0)?.y), (&[1, 0][..], &[0, 1][..]));
    fails(Hidden::new(&ctx, false)?.run(), ErrorKind::InvalidArgument, &["ruled out in `new`"]);
    Ok(())
}

#[test]
fn a_test_that_only_looks_constant_is_left_to_the_launch() -> Result {
    static GIVEN: OnceLock<u32> = OnceLock::new();
    static LIMIT: LazyLock<Option<u32>> = LazyLock::new(|| GIVEN.get().copied());
    gpu_graph! {
        graph Lazy() -> (y: [u32; 2]) {
            fill(y, 0);
            if LIMIT.is_some() { fill(y[..1], 1); }
            if let Some(value) = None {
                let value: u32 = value;
                fill(y[1..], value);
            }
        }

        graph Narrowed() -> (y: [u32; 1]) {
            const N: u32;
            type Byte = u8;
            if N as Byte == 0 { fill(y, 1); } else { fill(y, 2); }
        }
    }
    let ctx = open();
    let lazy = Lazy::new(&ctx)?;
    GIVEN.get_or_init(|| 1);
    assert_eq!(*lazy.run()?.y, [1, 0]);
    assert_eq!(*Narrowed::new(&ctx, 256)?.run()?.y, [1]);
    Ok(())
}
