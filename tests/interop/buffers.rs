//! Parts of buffers, and what whole buffers and images can do.

use gpu_graph::{Buffer, Context, ErrorKind, Image2d};

use crate::support::{Add, GatedSet, Result, Set, fails, open, slow};

const INVALID: ErrorKind = ErrorKind::InvalidArgument;

fn counting(ctx: &Context, len: u32) -> Result<Buffer<u32>> {
    Ok(ctx.upload(&Vec::from_iter(0..len))?)
}

fn poisoned(ctx: &Context, len: usize) -> Result<Buffer<u32>> {
    let (mut x, (trigger, go)) = (ctx.zeros(len)?, ctx.user_event()?);
    let run = GatedSet::new(ctx)?.launch(&mut x, 1, &go)?;
    trigger.fail("closed");
    fails(run.wait(), ErrorKind::Event, &["closed"]);
    Ok(x)
}

#[test]
fn a_slice_moves_only_its_elements() -> Result {
    let ctx = open();
    let mut x = counting(&ctx, 1009)?;
    let before = ctx.stats();
    x.slice_mut(3..5)?.write(&[30, 40])?;
    x.slice_mut(6..=7)?.fill(9)?;
    let mut last = [0; 2];
    x.slice(1007..)?.read_into(&mut last)?;
    assert_eq!((x.slice(2..9)?.to_vec()?, last), (vec![2, 30, 40, 5, 9, 9, 8], [1007, 1008]));
    assert_eq!(x.slice(..1)?.read()?.wait()?, [0]);
    let after = ctx.stats();
    assert_eq!(after.bytes_uploaded - before.bytes_uploaded, 4 * 2);
    assert_eq!(after.bytes_downloaded - before.bytes_downloaded, 4 * (2 + 7 + 1));

    x.slice_mut(1009..)?.fill(1)?;
    assert!(x.slice(1009..)?.to_vec()?.is_empty() && ctx.zeros::<u8>(0)?.slice(..)?.is_empty());
    Ok(())
}

#[test]
fn elements_of_an_odd_size_are_filled_at_any_offset() -> Result {
    let ctx = open();
    let mut x = ctx.zeros::<[u8; 3]>(9)?;
    x.slice_mut(1..8)?.fill([1, 2, 3])?;
    assert_eq!(x.to_vec()?, [&[[0; 3]][..], &[[1, 2, 3]; 7], &[[0; 3]]].concat());
    Ok(())
}

#[test]
fn a_large_write_at_an_offset_waits_for_its_own_copy() -> Result {
    const LEN: u32 = 5 << 20;
    let ctx = open();
    let (mut x, data) = (ctx.zeros::<u32>(LEN as usize + 4)?, Vec::from_iter(1..=LEN));
    x.slice_mut(3..LEN as usize + 3)?.write(&data)?;
    assert!(x.to_vec()? == [&[0; 3], &data[..], &[0]].concat());
    Ok(())
}

#[test]
fn slices_are_copied_within_a_context_and_across() -> Result {
    let ctx = open();
    for other in [(*ctx).clone(), Context::open()?] {
        let (mut from, mut to) = (counting(&ctx, 7)?, other.zeros(5)?);
        Add::new(&ctx)?.launch(&mut from, 10)?;
        to.slice_mut(1..4)?.copy_from(&from.slice(4..)?)?;
        from.fill(0)?;
        assert_eq!(to.to_vec()?, [0, 14, 15, 16, 0]);
        let unequal = to.slice_mut(1..4)?.copy_from(&from.slice(..2)?);
        fails(unequal, INVALID, &["the 2 at 0..2 of 7 elements", "the 3 at 1..4 of 5 elements"]);
    }
    Ok(())
}

#[test]
#[expect(clippy::reversed_empty_ranges)]
fn wrong_ranges_and_lengths_name_the_numbers() -> Result {
    let ctx = open();
    let mut x = counting(&ctx, 7)?;
    fails(x.slice(3..8), INVALID, &["3..8 is no range of 7 elements"]);
    fails(x.slice(8..), INVALID, &["8..7"]);
    fails(x.slice_mut(5..2), INVALID, &["5..2"]);
    fails(x.slice(..=usize::MAX), INVALID, &["0..18446744073709551616"]);
    fails(x.slice_mut(1..3)?.write(&[1]), INVALID, &["1 elements", "the 2 at 1..3"]);
    fails(x.slice(1..3)?.read_into(&mut [0; 3]), INVALID, &["the 2 at 1..3", "a slice of 3"]);
    fails(x.read_into(&mut [0; 8]), INVALID, &["7 elements", "a slice of 8"]);
    Ok(())
}

#[test]
fn only_all_of_a_buffer_cures_its_poison() -> Result {
    let ctx = open();
    let (mut x, mut out) = (poisoned(&ctx, 4)?, [7; 4]);
    fails(x.slice_mut(1..)?.fill(2), ErrorKind::Poisoned, &["closed"]);
    fails(x.slice(..1)?.to_vec(), ErrorKind::Poisoned, &["closed"]);
    fails(x.read_into(&mut out), ErrorKind::Poisoned, &["closed"]);
    fails(x.try_clone(), ErrorKind::Poisoned, &["closed"]);
    assert_eq!(out, [7; 4]);
    x.slice_mut(..)?.fill(2)?;
    x.read_into(&mut out)?;
    assert_eq!(out, [2; 4]);
    Ok(())
}

#[test]
fn a_clone_has_the_contents_of_its_moment() -> Result {
    let ctx = open();
    let mut x = ctx.zeros(1)?;
    Set::new(&ctx)?.launch(&mut x, 5, slow(&ctx))?;
    let clone = x.try_clone()?;
    x.fill(6)?;
    assert_eq!((clone.to_vec()?, x.to_vec()?), (vec![5], vec![6]));
    assert!(ctx.zeros::<u8>(0)?.try_clone()?.is_empty());
    Ok(())
}

#[test]
fn a_cast_keeps_the_memory_the_order_and_the_captures() -> Result {
    let ctx = open();
    let (mut x, stream) = (ctx.zeros::<u32>(2)?, ctx.stream()?);
    stream.begin_capture()?;
    Add::new(&ctx)?.on(&stream).launch(&mut x, 0x0101_0101)?;
    let (add, raw) = (stream.end_capture()?, x.as_raw());
    Set::new(&ctx)?.launch(&mut x, 0x0202_0202, slow(&ctx))?;
    let bytes = x.cast::<u8>()?;
    add.launch()?;
    drop(add);
    assert_eq!((bytes.to_vec()?, bytes.as_raw()), (vec![3; 8], raw));
    let pairs = bytes.cast::<[u16; 2]>()?;
    ctx.zeros::<u32>(2)?.fill(9)?;
    assert_eq!(pairs.to_vec()?, [[0x0303; 2]; 2]);
    fails(pairs.cast::<[u8; 3]>(), INVALID, &["8 bytes", "`[u8; 3]`, which has 3"]);
    fails(ctx.zeros::<u8>(1)?.cast::<()>(), INVALID, &["`()`, which has 0"]);
    fails(poisoned(&ctx, 1)?.cast::<f32>()?.to_vec(), ErrorKind::Poisoned, &["closed"]);
    Ok(())
}

#[test]
fn a_buffer_knows_its_context_when_no_other_handle_is_left() -> Result {
    let mut x = Context::open()?.upload(&[1])?;
    Add::new(&x.context())?.run(&mut x, 2)?;
    assert_eq!(x.to_vec()?, [3]);
    assert!(x.context() == x.try_clone()?.context() && x.context() != Context::open()?);
    Ok(())
}

#[test]
fn images_do_what_buffers_do() -> Result {
    let (ctx, other) = (open(), Context::open()?);
    let (mut image, pixels): (Image2d<f32>, _) = (ctx.image([3, 2])?, [1., 2., 3., 4., 5., 6.]);
    image.write(&pixels)?;
    let (clone, mut far, mut out) = (image.try_clone()?, other.image([3, 2])?, [0.0; 6]);
    image.fill(0.0)?;
    far.copy_from(&clone)?;
    far.read_into(&mut out)?;
    assert_eq!((out, far.len(), far.is_empty(), far.context()), (pixels, 6, false, other));
    fails(ctx.image([2, 3])?.copy_from(&image), INVALID, &["3 x 2 pixels", "2 x 3 pixels"]);

    let (stream, mut second) = (ctx.stream()?, ctx.image([3, 2])?);
    stream.upload_image(&mut image, &pixels)?;
    stream.copy_image(&image, &mut second)?;
    stream.fill_image(&mut image, 7.0)?;
    assert_eq!(stream.read_image(&second)?.wait()?, pixels);
    assert_eq!(stream.read_image(&image)?.wait()?, [7.0; 6]);
    Ok(())
}
