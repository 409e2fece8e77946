//! Every kind of parameter and result, and every place where a graph may stand.

use gpu_graph::ErrorKind::InvalidArgument;
use gpu_graph::{Buffer, HostBuffer, Image2d, Image3d, gpu_graph};

use crate::support::{Result, kind_of, open};

#[test]
fn values_slices_and_buffers() -> Result {
    gpu_graph! {
        /// A graph takes documentation and lints.
        #[allow(unused_variables)]
        pub(crate) graph Gather(
            n: usize,
            mut name: String,
            sized: &[u32; n],
            open: &[u32],
            pinned: HostBuffer<u32>,
            resident: &Buffer<u32>,
            target: &mut Buffer<u32>,
        ) -> (
            /// So does a result.
            all: [u32; n + 3],
            late: [u32],
            name: String,
            pair: ([usize; 2]),
        ) {
            copy(sized, all[..n]);
            copy(open, all[n..n + 1]);
            copy(pinned, all[n + 1..n + 2]);
            copy(resident, all[n + 2..]);
            copy(all[..1], target);
            let count = all.len() - n;
            let late: [u32; count];
            fill(late, 9);
            name.push('!');
            let pair = [late.len(), usize::from(open.is_empty())];
        }

        #[cfg(any())]
        graph Gather() {}
    }
    let ctx = open();
    let graph = Gather::new(&ctx)?;
    let (mut pinned, resident, mut target) =
        (ctx.host_buffer(1)?, ctx.upload(&[5])?, ctx.zeros(1)?);
    pinned[0] = 4;
    let GatherOutput { all, late, name, pair, .. } =
        graph.run(2, "hi".into(), &[1, 2], &[3], pinned, &resident, &mut target)?;
    assert_eq!((&*all, &*late, &*name, pair), (&[1, 2, 3, 4, 5][..], &[9; 3][..], "hi!", [3, 0]));
    assert_eq!(target.to_vec()?, [1]);
    let short = graph.launch(2, name, &[1], &[3], ctx.host_buffer(1)?, &resident, &mut target);
    assert_eq!(kind_of(short), InvalidArgument);
    Ok(())
}

#[test]
fn a_slice_is_copied_before_launch_returns() -> Result {
    gpu_graph! {
        graph Later(x: &[u8; 2], go: &gpu_graph::Event) -> (y: [u8; 2]) { copy(x, y) after go; }
    }
    let (ctx, mut x) = (open(), vec![1, 2]);
    let (trigger, go) = ctx.user_event()?;
    let run = Later::new(&ctx)?.launch(&x, &go)?;
    x.fill(0);
    trigger.complete();
    assert_eq!(run.wait()?.y, [1, 2]);
    Ok(())
}

#[test]
fn images_of_two_and_three_dimensions() -> Result {
    type Rgba = [u8; 4];
    gpu_graph! {
        graph Flat(w: u32, x: &image2d[Rgba; w, 1], given: &Image2d<Rgba>, kept: &mut Image2d<Rgba>)
            -> (y: image2d[Rgba; w, 1], row: [Rgba; w], size: (usize, usize))
        {
            let between: image2d[Rgba; x.width(), x.height()];
            copy(x, between);
            copy(between, kept);
            copy(given, row);
            copy(row, y);
            let size = (given.width(), kept.len());
        }

        graph Deep(x: &image3d[Rgba; 1, 1, 2], given: &Image3d<Rgba>, kept: &mut Image3d<Rgba>)
            -> (y: image3d[Rgba; 1, 1, given.depth()])
        {
            let between: image3d[Rgba; 1, 1, 2];
            copy(x, between);
            copy(between, kept);
            copy(given, y);
        }
    }
    let (ctx, pixels) = (open(), [[1, 2, 3, 4], [5, 6, 7, 8]]);
    let (mut given, mut kept) = (ctx.image([2, 1])?, ctx.image([2, 1])?);
    given.fill([9; 4])?;
    let out = Flat::new(&ctx)?.run(2, &pixels, &given, &mut kept)?;
    assert_eq!((&*out.y, &*out.row, out.size), (&[[9; 4]; 2][..], &[[9; 4]; 2][..], (2, 2)));
    assert_eq!(kept.to_vec()?, pixels);

    let (given, mut kept) = (ctx.image([1, 1, 2])?, ctx.image([1, 1, 2])?);
    assert_eq!(Deep::new(&ctx)?.run(&pixels, &given, &mut kept)?.y, [[0; 4]; 2]);
    assert_eq!(kept.to_vec()?, pixels);
    Ok(())
}

#[test]
fn a_graph_in_macro_rules() -> Result {
    macro_rules! scaled {
        ($visibility:vis $name:ident, $rust:ty, $opencl:ident, $factor:expr, $($more:tt)*) => {
            gpu_graph! {
                $visibility graph $name(x: &[$rust]) -> (y: [$rust; x.len()]) {
                    unsafe kernels inline "kernel void scale(global const T *x, T by, global T *y) {
                        y[get_global_id(0)] = by * x[get_global_id(0)];
                    }" options concat!("-D T=", stringify!($opencl));
                    $($more)*
                    scale[x.len()](x, $factor, y);
                }
            }
        };
    }
    scaled!(pub Halve, f32, float, 0.5,);
    scaled!(Negate, i16, short, SIGN, const SIGN: i16 = -1;);
    let ctx = open();
    assert_eq!(Halve::new(&ctx)?.run(&[3.0])?.y, [1.5]);
    assert_eq!(Negate::new(&ctx)?.run(&[3])?.y, [-3]);
    Ok(())
}

#[test]
fn an_unsafe_graph() -> Result {
    gpu_graph! {
        /// `place` must be within `x`.
        unsafe graph Poke(x: &mut Buffer<i64>, place: u32) {
            unsafe kernels "tests/release-0.1/kernels/basic.cl";
            put[1](x, place, 7);
        }

        graph PokeLast() -> (x: [i64; 2]) {
            fill(x, 0);
            unsafe Poke(&mut x, 1);
        }
    }
    let ctx = open();
    let (graph, mut x) = (Poke::new(&ctx)?, ctx.zeros(3)?);
    // SAFETY: both places are within `x`.
    unsafe {
        graph.run(&mut x, 0)?;
        graph.launch(&mut x, 2)?.wait()?;
    }
    assert_eq!(x.to_vec()?, [7, 0, 7]);
    assert_eq!(PokeLast::new(&ctx)?.run()?.x, [0, 7]);
    Ok(())
}
