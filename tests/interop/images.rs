//! Images of one dimension, and arrays of images.

use cl3::memory::{CL_IMAGE_WIDTH, get_image_info};
use gpu_graph::{ErrorKind, Image1d, Image1dArray, Image1dBuffer, Image2dArray, gpu_graph};

use crate::calls::{kernel, launch};
use crate::support::{Result, fails, open};

type Pixel = [u32; 4];

/// For each kind, a graph that does all that can be done with an image, and a test of it.
macro_rules! kinds {
    ($($test:ident: $image:ident, $keyword:ident[$($size:literal),*], $at:literal, $make:ident($sizes:expr), $layer:expr;)*) => {$(
        #[test]
        fn $test() -> Result {
            gpu_graph! {
                #[allow(unused_unsafe)]
                graph Tour(given: &$keyword[Pixel; $($size),*], kept: &mut $image<Pixel>)
                    -> (result: $keyword[Pixel; $($size),*], flat: [Pixel; given.len()], layer: ([usize; 3]))
                {
                    unsafe kernels inline concat!("
                        #define I(axis) (int)get_global_id(axis)
                        kernel void twice(read_only ", stringify!($keyword), "_t from, write_only ", stringify!($keyword), "_t to) {
                            write_imageui(to, ", $at, ", 2 * read_imageui(from, ", $at, "));
                        }");
                    let layer = [kept.width(), kept.height(), kept.depth()];
                    let t: $keyword[Pixel; $($size),*];
                    twice[$($size),*](given, t);
                    twice[$($size),*](t, t);
                    host(&mut t) { t[t.len() - 1][1] += 1; };
                    swap(t, kept);
                    copy(kept, flat);
                    copy(flat, t);
                    copy(t, result);
                    let width = t.width();
                    unsafe raw(_queue, &t) {
                        let told = get_image_info(t, CL_IMAGE_WIDTH).map_err(|code| code.to_string())?;
                        assert_eq!(told.to_size(), width);
                    };
                    fill(kept, [1, 2, 3, 4]);
                }
            }
            let ctx = open();
            let mut kept: $image<Pixel> = ctx.$make($sizes)?;
            assert_eq!((kept.size(), kept.to_vec()?), ([$($size),*], vec![[0; 4]; kept.len()]));
            let given: Vec<_> = (0..kept.len() as u32).map(|n| [n, 0, 0, 1]).collect();
            let mut want: Vec<_> = given.iter().map(|pixel| pixel.map(|n| 4 * n)).collect();
            want[given.len() - 1][1] += 1;

            let out = Tour::new(&ctx)?.run(&given, &mut kept)?;
            assert_eq!((&out.result[..], &out.flat[..], out.layer), (&want[..], &want[..], $layer));
            assert_eq!(kept.to_vec()?, vec![[1, 2, 3, 4]; given.len()]);
            kept.write(&given)?;
            assert_eq!(kept.try_clone()?.to_vec()?, given);
            Ok(())
        }
    )*};
}

kinds! {
    a_row: Image1d, image1d[7], "I(0)", image([7]), [7, 1, 1];
    a_row_in_a_buffer: Image1dBuffer, image1d_buffer[67], "I(0)", image_buffer(67), [67, 1, 1];
    an_array_of_rows: Image1dArray, image1d_array[7, 3], "(int2)(I(0), I(1))", image_array([7, 3]), [7, 1, 1];
    an_array_of_pictures: Image2dArray, image2d_array[7, 5, 3], "(int4)(I(0), I(1), I(2), 0)",
        image_array([7, 5, 3]), [7, 5, 1];
}

#[test]
fn an_array_knows_its_layers() -> Result {
    gpu_graph! {
        graph Count(rows: &Image1dArray<f32>, pictures: &Image2dArray<f32>) -> (layers: ([usize; 2])) {
            let layers = [rows.layers(), pictures.layers()];
        }
    }
    let ctx = open();
    let out = Count::new(&ctx)?.run(&ctx.image_array([2, 3])?, &ctx.image_array([4, 5, 6])?)?;
    assert_eq!(out.layers, [3, 6]);
    Ok(())
}

#[test]
fn each_kind_has_its_own_limits_and_parameters() -> Result {
    let ctx = open();
    let unsupported = ErrorKind::Unsupported;
    fails(ctx.image::<u8, 1>([1 << 24]), unsupported, &["16777216 exceeds"]);
    fails(ctx.image_array::<u8, 2>([1, 1 << 24]), unsupported, &["1 x 16777216 exceeds"]);
    fails(ctx.image_array::<u8, 3>([1, 1, 1 << 24]), unsupported, &["1 x 1 x 16777216 exceeds"]);
    assert!(ctx.image_buffer::<f32>(0)?.to_vec()?.is_empty());

    let source = "kernel void last(read_only image1d_array_t rows, global float *out) {
        *out = read_imagef(rows, (int2)(1, 2)).x; }";
    let (last, mut out) = (kernel(&ctx, source, "last")?, ctx.zeros::<f32>(1)?);
    let flat = last.call().arg(&ctx.image::<f32, 2>([2, 3])?).arg(&mut out).global([1]);
    fails(launch(flat), ErrorKind::InvalidArgument, &["a 2D image, but", "image1d_array_t rows"]);
    let mut rows = ctx.image_array([2, 3])?;
    rows.write(&[0.0f32, 1.0, 2.0, 3.0, 4.0, 5.0])?;
    launch(last.call().arg(&rows).arg(&mut out).global([1]))?;
    assert_eq!(out.to_vec()?, [5.0]);
    Ok(())
}

#[test]
fn lists_have_them_too() -> Result {
    gpu_graph! {
        graph Spread(from: &Image1dArray<f32>, stacks: &mut [Image1dArray<f32>]) {
            let copies: [image1d_array[f32; from.width(), from.layers()] for _ in 0..stacks.len()];
            for l in 0..stacks.len() {
                require stacks[l].layers() == 2;
                copy(from, copies[l]);
                swap(copies[l], stacks[l]);
            }
        }
    }
    let ctx = open();
    let (mut from, mut stacks) = (ctx.image_array([1, 2])?, [ctx.image_array([1, 2])?]);
    from.write(&[1.0, 2.0])?;
    Spread::new(&ctx)?.run(&from, &mut stacks)?;
    assert_eq!(stacks[0].to_vec()?, [1.0, 2.0]);
    Ok(())
}
