//! Options that `new` is given, for source that the macro has read without them.

use gpu_graph::{Buffer, Context, ErrorKind, gpu_graph};

use crate::support::{Result, fails, open};

gpu_graph! {
    graph Advance(x: &Buffer<i32>) -> (y: [i32; x.len()]) {
        unsafe kernels "tests/building/configurable.cl" options FLAGS;
        const FLAGS: &str;
        const SCALE: Option<i32>;
        if let Some(scale) = SCALE {
            advance[x.len()](x, y, scale);
        } else {
            let t: [i32; x.len()];
            advance[x.len()](x, t);
            advance[x.len()](t, y);
        }
    }
}

fn build(ctx: &Context, flags: &str, scale: Option<i32>) -> gpu_graph::Result<Advance> {
    // SAFETY: with these tests' options, each work-item keeps to its own element.
    unsafe { Advance::new(ctx, flags, scale) }
}

#[test]
fn options_choose_types_values_and_signatures() -> Result {
    let ctx = open();
    let x = ctx.upload(&[1, 2])?;
    let run = |flags, scale| build(&ctx, flags, scale)?.run(&x).map(|out| out.y.to_vec());
    assert_eq!(run("-D EXTRA=", None)?, [3, 4]);
    assert_eq!(ctx.stats().fused_stages, 2);
    assert_eq!(run("-DEXTRA=value++ -DSTEP=10 -w", None)?, [23, 24]);
    assert_eq!(run("-D EXTRA= -D SCALED", Some(5))?, [10, 15]);
    Ok(())
}

#[test]
fn what_the_options_break_is_an_error_at_the_line_of_the_file() {
    let ctx = open();
    let refused =
        |flags, phrases: &[&str]| fails(build(&ctx, flags, None), ErrorKind::Build, phrases);
    refused("", &["tests/building/configurable.cl:6: #error define EXTRA"]);
    refused("-D EXTRA=*x=0", &["configurable.cl:23: `advance` writes `global TYPE *x`", "`&mut`"]);
    refused("-D EXTRA= -D SCALED", &["configurable.cl:14", "has 3 parameters, but the call has 2"]);
    refused("-D FLOATS -D EXTRA=", &["`advance` takes `TYPE* x`", "a buffer of `i32`"]);
    refused("-D EXTRA=typo", &["could not build", "configurable.cl:23"]);
    refused("-D \"EXTRA", &["unclosed quote"]);
}

#[test]
fn a_pointer_that_only_some_options_use_is_passed_with_their_header() -> Result {
    gpu_graph! {
        graph Spoil() -> (y: [i32; 1]) {
            unsafe kernels "tests/building/configurable.cl" options "-D EXTRA=", FLAGS;
            const FLAGS: &str;
            fill(y, 7);
            spoil[1](y);
        }
    }
    let ctx = open();
    // SAFETY: the kernel writes the first element at most.
    let run = |flags| unsafe { Spoil::new(&ctx, flags) }?.run().map(|out| out.y[0]);
    assert_eq!((run("")?, run("-D SPOILS")?), (7, 0));
    Ok(())
}

#[test]
fn a_mutable_borrow_allows_a_store_that_the_macro_cannot_see() -> Result {
    gpu_graph! {
        graph Hidden() -> (y: [i32; 1]) {
            unsafe kernels inline "kernel void k(global int *y) { BODY; }" options FLAGS;
            const VALUE: i32;
            const FLAGS: &str = if VALUE > 0 { "-D BODY=*y+=VALUE" } else { "-D BODY=*y=-1" };
            k[1](&mut y);
        }
    }
    let ctx = open();
    assert_eq!(Hidden::new(&ctx, 4)?.run()?.y, [4]);
    assert_eq!(Hidden::new(&ctx, 0)?.run()?.y, [-1]);
    Ok(())
}

#[test]
fn options_that_relax_floats_keep_stages_apart() -> Result {
    gpu_graph! {
        graph Chain(x: &[f32; 1]) -> (y: [f32; 1]) {
            unsafe kernels inline "kernel void k(global const float *x, global float *y) {
                y[get_global_id(0)] = x[get_global_id(0)] + 1;
            }" options FLAGS;
            const FLAGS: &str;
            let t: [f32; 1];
            k[1](x, t);
            k[1](t, y);
        }
    }
    let ctx = open();
    for (flags, fused_so_far) in [("-cl-fast-relaxed-math", 0), ("", 2)] {
        // SAFETY: these options change no access.
        assert_eq!(unsafe { Chain::new(&ctx, flags) }?.run(&[1.0])?.y, [3.0]);
        assert_eq!(ctx.stats().fused_stages, fused_so_far, "{flags}");
    }
    Ok(())
}

#[test]
fn options_of_new_follow_the_fixed_ones() -> Result {
    gpu_graph! {
        graph Report() -> (y: [u32; 1]) {
            unsafe kernels inline "
                #ifndef A
                #define A 9
                #endif
                kernel void report(global uint *y) { *y = A; }" options "-D A=1", FLAGS;
            const FLAGS: &str;
            report[1](y);
        }
    }
    let ctx = open();
    for (flags, want) in [("", 1), ("-U A", 9), ("-U A -D A=3", 3), ("-w -D A=2", 2)] {
        // SAFETY: it writes one element.
        assert_eq!(unsafe { Report::new(&ctx, flags) }?.run()?.y[0], want, "{flags}");
    }
    Ok(())
}
