//! Images and samplers.

use gpu_graph::types::{Addressing, Filter, Sampler, Snorm8, Snorm16, Unorm8, f16};
use gpu_graph::{Context, ErrorKind, Image2d, Image3d, gpu_graph};

use crate::support::{Result, fails, open};

type Rgba = [f32; 4];

gpu_graph! {
    graph Look(image: &Image2d<Rgba>, sampler: Sampler, x: f32) -> (seen: [f32; 1]) {
        unsafe kernels inline "kernel void look(read_only image2d_t image, sampler_t s, float x, global float *seen) {
            *seen = read_imagef(image, s, (float2)(x, 0.5f)).x;
        }";
        look[1](image, sampler, x, seen);
    }

    graph Volume(voxels: &image3d[[u32; 4]; 2, 3, 4], kept: &mut Image3d<[u32; 4]>) -> (corner: [u32; 1], flat: [[u32; 4]; 24]) {
        unsafe kernels inline "kernel void peek(read_only image3d_t image, int z, global uint *out) {
            *out = read_imageui(image, (int4)(1, 2, z, 0)).y;
        }";
        let scratch: image3d[[u32; 4]; voxels.width(), voxels.height(), voxels.depth()];
        copy(voxels, flat);
        copy(flat, scratch);
        copy(scratch, kept);
        peek[1](kept, kept.depth() - 1, corner);
    }
}

#[test]
fn samplers_filter_and_address_as_asked() -> Result {
    let ctx = open();
    let (graph, mut image) = (Look::new(&ctx)?, ctx.image([2, 1])?);
    image.write(&[[10.0; 4], [20.0; 4]])?;
    for (sampler, x, want) in [
        (Sampler::pixels(Filter::Nearest, Addressing::ClampToEdge), 9.0, 20.0),
        (Sampler::pixels(Filter::Linear, Addressing::ClampToEdge), 1.0, 15.0),
        (Sampler::pixels(Filter::Nearest, Addressing::ClampToBorder), 9.0, 0.0),
        (Sampler::normalized(Filter::Nearest, Addressing::Repeat), 1.25, 10.0),
        (Sampler::normalized(Filter::Nearest, Addressing::Mirror), 1.25, 20.0),
    ] {
        assert_eq!(graph.run(&image, sampler, x)?.seen, [want], "{sampler:?}");
    }
    let invalid = Sampler::pixels(Filter::Nearest, Addressing::Repeat);
    fails(graph.launch(&image, invalid, 0.0), ErrorKind::InvalidArgument, &["normalized"]);
    Ok(())
}

#[test]
fn volumes_upload_copy_and_download() -> Result {
    let ctx = open();
    let (graph, voxels) = (Volume::new(&ctx)?, (0..24).map(|n| [0, n, 0, 0]).collect::<Vec<_>>());
    let mut kept = ctx.image([2, 3, 4])?;
    let out = graph.run(&voxels, &mut kept)?;
    assert_eq!((out.corner[0], &out.flat[..], kept.size()), (23, &voxels[..], [2, 3, 4]));
    assert_eq!(kept.to_vec()?, voxels);
    let turned = graph.launch(&voxels, &mut ctx.image([4, 3, 2])?);
    fails(turned, ErrorKind::InvalidArgument, &["2 x 3 x 4", "4 x 3 x 2"]);
    Ok(())
}

fn filled<P: gpu_graph::types::Pixel + PartialEq + std::fmt::Debug>(
    ctx: &Context,
    pixel: P,
) -> gpu_graph::Result<()> {
    let mut image = ctx.image([3, 2])?;
    assert_eq!(image.to_vec()?, [P::zeroed(); 6]);
    image.fill(pixel)?;
    assert_eq!(image.read()?.wait()?, [pixel; 6]);
    Ok(())
}

#[test]
fn fill_works_for_every_class_of_channel() -> Result {
    gpu_graph! { graph Paint() -> (image: image2d[[Unorm8; 4]; 2, 1]) { fill(image, [1, 2, 128, 255].map(Unorm8)); } }
    let ctx = open();
    assert_eq!(Paint::new(&ctx)?.run()?.image, [[1, 2, 128, 255].map(Unorm8); 2]);
    filled(&ctx, [1u8, 2, 3, 255])?;
    filled(&ctx, [-1i16, 2, -300, 4])?;
    filled(&ctx, [0.5, -2.0, 3.0, 4.0].map(f16::from_f32))?;
    Ok(filled(&ctx, [0.25f32, 1.0, -7.0, 9.0])?)
}

#[test]
fn a_format_works_or_the_error_lists_those_that_do() {
    let ctx = open();
    let rare = [
        filled(&ctx, [Snorm8(-127), Snorm8(127)]),
        filled(&ctx, Snorm16(32767)),
        filled(&ctx, [1u16, 2]),
    ];
    for refused in rare.into_iter().filter(|result| result.is_err()) {
        fails(refused, ErrorKind::Unsupported, &["has no images of", "[f32; 4]", "[Unorm8; 4]"]);
    }
    fails(ctx.image::<Rgba, 2>([1 << 20, 1]), ErrorKind::Unsupported, &["1048576 x 1", "exceeds"]);
}

#[test]
fn an_image_that_a_kernel_reads_and_writes_acts_as_two() -> Result {
    gpu_graph! {
        graph Shift(image: &mut Image2d<Rgba>, passes: u32) {
            unsafe kernels inline "kernel void shift(read_only image2d_t from, write_only image2d_t to) {
                int x = get_global_id(0);
                write_imagef(to, (int2)(x, 0), read_imagef(from, (int2)(max(x - 1, 0), 0)));
            }";
            for _ in 0..passes {
                shift[image.width()](image, image);
            }
        }
    }
    let (ctx, pixel) = (open(), |x: usize| [x as f32; 4]);
    let (graph, mut image) = (Shift::new(&ctx)?, ctx.image([512, 1])?);
    image.write(&(0..512).map(pixel).collect::<Vec<_>>())?;
    graph.run(&mut image, 39)?;
    graph.profiled().run(&mut image, 1)?;
    assert_eq!(
        image.to_vec()?,
        (0..512usize).map(|x| pixel(x.saturating_sub(40))).collect::<Vec<_>>()
    );
    Ok(())
}
