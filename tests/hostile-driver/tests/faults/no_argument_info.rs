//! The driver does not describe kernels' parameters.

use gpu_graph::types::{Addressing, Filter, Sampler};
use gpu_graph::{Context, ErrorKind, Result, gpu_graph};

use crate::controls::Quirks;
use crate::graphs::{Mixed, run};
use crate::support::{fails, with_driver};

const SECRETIVE: Quirks = Quirks { hides_argument_info: true, ..Quirks::CPU };

#[test]
fn a_graph_with_a_bit_of_everything_runs_fused() -> Result<()> {
    with_driver(SECRETIVE, |_| {
        let ctx = Context::open()?;
        run(&Mixed::new(&ctx)?, &mut ctx.zeros(3)?)?;
        assert!(ctx.stats().fused_stages > 0);
        Ok(())
    })
}

#[test]
fn every_kind_of_parameter_gets_its_argument() -> Result<()> {
    gpu_graph! {
        graph Echo(pair: [f32; 2], table: &[f32; 1], pairs: &[[f32; 2]; 1]) -> (out: [f32; 8]) {
            unsafe kernels inline "
                typedef float real;
                typedef global real *Reals;
                typedef struct { float a, b; } Pair;
                struct Tagged { float a, b; };
                kernel void echo(uchar small, float4 vector, real named, Pair pair, constant float *table,
                                 global const struct Tagged *pairs, local float *shared,
                                 read_only image2d_t image, sampler_t lens, Reals out) {
                    shared[1] = 7;
                    barrier(CLK_LOCAL_MEM_FENCE);
                    float pixel = read_imagef(image, lens, (int2)(9)).x;
                    vstore8((float8)(small, vector.w, named, pair.b, *table, pairs->b, shared[1], pixel), 0, out);
                }";
            let picture: image2d[[f32; 4]; 1, 1];
            fill(picture, [8.0; 4]);
            echo[1](
                1, [0.0, 0.0, 0.0, 2.0], 3.0, pair, table, pairs, local[f32; 2],
                picture, Sampler::pixels(Filter::Nearest, Addressing::ClampToEdge), out
            );
        }
    }
    with_driver(SECRETIVE, |_| {
        let out = Echo::new(&Context::open()?)?.run([0.0, 4.0], &[5.0], &[[0.0, 6.0]])?.out;
        assert_eq!(out, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]);
        Ok(())
    })
}

#[test]
fn a_typedef_that_depends_on_the_device_is_measured() -> Result<()> {
    gpu_graph! {
        graph Widen(n: u32) -> (y: [u32; 1]) {
            unsafe kernels inline "
                #if WIDE
                typedef ulong count;
                #else
                typedef uchar count;
                #endif
                kernel void put(global uint *y, count n) { *y = n; }";
            const WIDE: bool;
            put[1](y, n);
        }
    }
    with_driver(SECRETIVE, |_| {
        let ctx = Context::open()?;
        let run = |is_wide, n| Widen::new(&ctx, is_wide)?.run(n).map(|out| out.y[0]);
        assert_eq!((run(true, 300)?, run(false, 200)?), (300, 200));
        fails(run(false, 300), ErrorKind::InvalidArgument, &["300"]);
        Ok(())
    })
}

#[test]
fn a_signature_that_depends_on_the_device_is_an_error() -> Result<()> {
    gpu_graph! {
        graph Either() -> (y: [u32; 1]) {
            unsafe kernels inline "
                kernel void put(global uint *y,
                #if WIDE
                    ulong n
                #else
                    uchar n
                #endif
                ) { *y = n; }";
            const WIDE: bool;
            put[1](y, 5);
        }
    }
    with_driver(SECRETIVE, |_| {
        let built = Either::new(&Context::open()?, true);
        fails(built, ErrorKind::Build, &["`put`", "depend on the device", "does not describe"]);
        Ok(())
    })
}
