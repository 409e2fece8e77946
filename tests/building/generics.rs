//! Graphs with type parameters.

use gpu_graph::types::{self, Float2, Int4, f16};
use gpu_graph::{Buffer, Context, ErrorKind, Event, HostBuffer, gpu_graph};

use crate::support::{Result, fails, open};

gpu_graph! {
    pub graph Axpy<REAL in [f32, f64]>(a: REAL, x: &[REAL], y: &mut Buffer<REAL>) {
        unsafe kernels inline "kernel void axpy(REAL a, global const REAL *x, global REAL *y) {
            y[get_global_id(0)] += a * x[get_global_id(0)] + BIAS;
        }";
        const BIAS: REAL;
        require x.len() == y.len();
        axpy[x.len()](a, x, y);
    }

    graph Convert<FROM in [u8, i32, f32], TO_TYPE in [i64, f64]>(x: &[FROM]) -> (y: [TO_TYPE; x.len()]) {
        unsafe kernels inline "kernel void convert(global const FROM *x, global TO_TYPE *y) {
            y[get_global_id(0)] = (TO_TYPE)x[get_global_id(0)] / 2;
        }";
        convert[x.len()](x, y);
    }
}

/// Uses nothing but the generated bound.
fn axpy<R: AxpyReal>(ctx: &Context, a: R, x: &[R]) -> Result<(Vec<R>, R)> {
    let mut y = ctx.upload(&vec![R::from(1); x.len()])?;
    Axpy::new(ctx, -R::from(0.5))?.run(a, x, &mut y)?;
    let y = y.to_vec()?;
    Ok((y.clone(), y.into_iter().sum::<R>() / R::from(2)))
}

#[test]
fn generic_code_computes_in_each_precision() -> Result {
    let (ctx, tiny) = (open(), 2f64.powi(-40));
    assert_eq!(axpy(&ctx, 2.0f32, &[1.0, tiny as f32])?, (vec![2.5, 0.5], 1.5));
    assert_eq!(axpy(&ctx, 2.0f64, &[1.0, tiny])?, (vec![2.5, 0.5 + 2.0 * tiny], 1.5 + tiny));
    Ok(())
}

#[test]
fn every_combination_of_several_parameters_has_its_instance() -> Result {
    fn halve<A: ConvertFrom, B: ConvertToType>(ctx: &Context, x: A) -> Result<B> {
        let out: ConvertOutput<A, B> = Convert::<A, B>::new(ctx)?.run(&[x])?;
        Ok(out.y[0])
    }
    let ctx = open();
    let whole: [i64; 3] = [halve(&ctx, 255u8)?, halve(&ctx, -7i32)?, halve(&ctx, 9.5f32)?];
    let real: [f64; 3] = [halve(&ctx, 255u8)?, halve(&ctx, -7i32)?, halve(&ctx, 9.5f32)?];
    assert_eq!((whole, real), ([127, -3, 4], [127.5, -3.5, 4.75]));
    Ok(())
}

#[test]
fn vectors_and_halves_may_be_listed() -> Result {
    gpu_graph! {
        graph Twice<T in [Float2, Int4, types::Uchar3]>(x: HostBuffer<T>) -> (y: [T; x.len()]) {
            unsafe kernels inline "kernel void twice(global const T *x, global T *y) { *y = *x + *x; }";
            twice[1](x, y);
        }

        graph Load<T in [f16]>(x: &[T]) -> (y: [f32; 1]) {
            unsafe kernels inline "kernel void get(global const T *x, global float *y) { *y = vload_half(1, x); }";
            get[1](x, y);
        }
    }
    fn twice<T: TwiceT>(ctx: &Context, value: T) -> Result<T> {
        let mut x = ctx.host_buffer(1)?;
        x[0] = value;
        Ok(Twice::new(ctx)?.run(x)?.y[0])
    }
    let ctx = open();
    assert_eq!(*twice(&ctx, Float2::new([1.5, -2.0]))?, [3.0, -4.0]);
    assert_eq!(*twice(&ctx, Int4::new([1, 2, 3, 4]))?, [2, 4, 6, 8]);
    assert_eq!(*twice(&ctx, types::Uchar3::new([1, 2, 200]))?, [2, 4, 144]);
    assert_eq!(Load::new(&ctx)?.run(&[f16::ZERO, f16::from_f32(1.5)])?.y, [1.5]);
    Ok(())
}

#[test]
fn a_subgraph_takes_its_types_before_its_constants() -> Result {
    gpu_graph! {
        graph Outer<R in [f32, f64]>(x: &[R], counts: &[u8]) -> (y: [R; x.len()], halves: [f64; counts.len()]) {
            const HALF: R = 0.5;
            fill(y, 1.0);
            Axpy::<R, HALF>(2.0, &x, &mut y);
            self::Convert::<u8, f64>(&counts, &mut halves);
        }
    }
    let ctx = open();
    let out = Outer::<f64>::new(&ctx)?.run(&[1.0, 2.0], &[3])?;
    assert_eq!((&*out.y, &*out.halves), (&[3.5, 5.5][..], &[1.5][..]));
    assert_eq!(Outer::<f32>::new(&ctx)?.run(&[4.0], &[])?.y, [9.5]);
    Ok(())
}

#[test]
fn rust_code_in_the_graph_sees_the_type() -> Result {
    #[allow(non_snake_case)]
    struct Named {
        T: usize,
    }
    gpu_graph! {
        graph Mean<T in [f32, f64]>(x: &[T], named: Named) -> (mean: T, bytes: usize) {
            let total: T = host(&x) { x.iter().sum() };
            let mean = total / x.len() as T + T::from(0u8);
            let bytes = size_of::<T>() + named.T;
        }
    }
    let ctx = open();
    let narrow = Mean::<f32>::new(&ctx)?.run(&[1.0, 2.0], Named { T: 100 })?;
    let wide = Mean::<f64>::new(&ctx)?.profiled().run(&[1.0, 4.0], Named { T: 200 })?;
    assert_eq!((narrow.mean, narrow.bytes, wide.mean, wide.bytes), (1.5, 104, 2.5, 208));
    assert_eq!(format!("{narrow:?}"), "MeanOutput { mean: 1.5, bytes: 104 }");
    assert!(wide.profile().stages().iter().any(|stage| stage.name == "total"));
    Ok(())
}

#[test]
fn only_the_type_that_is_asked_for_is_built() -> Result {
    gpu_graph! {
        graph Mask<T in [u32, f32]>(x: &mut Buffer<T>) {
            unsafe kernels inline "kernel void mask(global T *x) { *x &= 6; }";
            mask[1](x);
        }
    }
    let ctx = open();
    let mut x = ctx.upload(&[3u32])?;
    Mask::new(&ctx)?.run(&mut x)?;
    assert_eq!(x.to_vec()?, [2]);
    let error = fails(Mask::<f32>::new(&ctx), ErrorKind::Build, &["could not build"]);
    assert_eq!(error.graph(), Some("Mask<f32>"));
    Ok(())
}

#[test]
fn the_stages_of_an_instance_are_fused() -> Result {
    gpu_graph! {
        graph Chain<REAL in [f32, f64]>(x: &[REAL]) -> (y: [REAL; x.len()]) {
            unsafe kernels inline "kernel void next(global const REAL *x, global REAL *y) {
                y[get_global_id(0)] = x[get_global_id(0)] + 1;
            }";
            let t: [REAL; x.len()];
            next[x.len()](x, t);
            next[x.len()](t, y);
        }
    }
    let ctx = open();
    assert_eq!(Chain::<f64>::new(&ctx)?.run(&[1e-9, 5.0])?.y, [1e-9 + 1.0 + 1.0, 7.0]);
    assert_eq!(ctx.stats().fused_stages, 2);
    Ok(())
}

#[test]
fn every_form_of_a_graph_may_be_generic() -> Result {
    #[derive(gpu_graph::Buffers)]
    struct Model<T> {
        layers: Vec<Buffer<T>>,
    }
    macro_rules! summing {
        ($name:ident, $parameter:ident, $($ty:ty),*) => {
            gpu_graph! {
                /// Documented.
                pub(crate) unsafe graph $name<$parameter in [$($ty),*]>(
                    m: &Model<$parameter>, scales: [$parameter; LANES], go: &Event,
                ) -> (y: [$parameter; 1]) {
                    unsafe kernels inline concat!(
                        "kernel void add(global const ", stringify!($parameter), " *w, ",
                        stringify!($parameter), " scale, global ", stringify!($parameter), " *y) { *y += scale * *w; }"
                    );
                    const LANES: usize = 2;
                    for l in 0..m.layers.len() {
                        add[1](m.layers[l], scales[l], y) after go;
                    }
                }

                #[cfg(any())]
                graph $name<$parameter in [$($ty),*]>() {}
            }
        };
    }
    summing!(Total, NUMBER, i32, f32);
    gpu_graph! {
        graph Picture<PIXEL in [f32, u32]>(value: PIXEL) -> (y: image2d[[PIXEL; 4]; 1, 1]) {
            fill(y, [value; 4]);
        }
    }
    let ctx = open();
    let model = Model { layers: vec![ctx.upload(&[2])?, ctx.upload(&[3])?] };
    let go = ctx.stream()?.record()?;
    // SAFETY: each layer has an element.
    assert_eq!(unsafe { Total::new(&ctx)?.run(&model, [10, 100], &go) }?.y, [320]);
    assert_eq!(Picture::new(&ctx)?.run(7u32)?.y, [[7; 4]]);
    assert!(Total::<f32>::dag().to_dot().contains("add"));
    Ok(())
}
