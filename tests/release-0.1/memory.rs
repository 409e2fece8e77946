//! Contexts, buffers, images and the types of their elements.

use gpu_graph::types::{Int3, Snorm8, Snorm16, Unorm8, Unorm16};
use gpu_graph::{Context, ErrorKind};

use crate::support::{Add, Chain, Result, kind_of, open};

#[test]
fn devices_are_listed_and_opened_by_id() -> Result {
    let (ctx, devices) = (open(), Context::devices()?);
    let info = ctx.info();
    assert!(devices.iter().map(|device| device.id).eq(0..devices.len()));
    assert_eq!(devices[info.id].name, info.name);
    assert_eq!(Context::new(info.id)?.info().name, info.name);
    assert_eq!(kind_of(Context::new(devices.len())), ErrorKind::UnknownDevice);
    assert_eq!(info.to_string().lines().count(), 1);
    assert!(info.max_allocation > 0 && info.max_group_size > 0 && info.compute_units > 0);
    let has_hints = info.extensions.iter().any(|name| name == "cl_khr_priority_hints");
    assert_eq!(ctx.priorities_supported(), has_hints);
    assert!(!ctx.as_raw().is_null() && !ctx.raw_device().is_null());
    assert_eq!(ctx.clone().as_raw(), ctx.as_raw());
    Ok(())
}

#[test]
fn a_buffers_methods_take_effect_in_order_with_launches() -> Result {
    let ctx = open();
    let (add, mut x, mut y) = (Add::new(&ctx)?, ctx.upload(&[1, 2])?, ctx.zeros::<u32>(2)?);
    assert_eq!((y.len(), y.is_empty(), y.to_vec()?), (2, false, vec![0, 0]));
    drop(add.launch(&mut x, 10)?);
    y.copy_from(&x)?;
    x.fill(5)?;
    let filled = x.read()?;
    x.write(&[7, 8])?;
    assert_eq!(filled.wait()?, [5, 5]);
    assert_eq!((x.to_vec()?, y.to_vec()?), (vec![7, 8], vec![11, 12]));
    assert_eq!(kind_of(x.write(&[1])), ErrorKind::InvalidArgument);
    assert!(!x.as_raw().is_null() && ctx.zeros::<u8>(0)?.as_raw().is_null());
    let too_many = ctx.info().max_allocation as usize + 1;
    assert_eq!(kind_of(ctx.zeros::<u8>(too_many)), ErrorKind::OutOfMemory);
    Ok(())
}

#[test]
fn data_crosses_contexts_only_by_copy() -> Result {
    let (here, there) = (open(), open());
    let (from, mut to) = (here.upload(&[1, 2])?, there.zeros(2)?);
    to.copy_from(&from)?;
    assert_eq!(kind_of(Add::new(&here)?.run(&mut to, 1)), ErrorKind::InvalidArgument);
    assert_eq!(to.to_vec()?, [1, 2]);
    Ok(())
}

#[test]
fn a_host_buffer_is_a_slice_that_outlives_its_context() -> Result {
    let mut x = open().host_buffer::<u16>(3)?;
    x[0] = 1;
    x.as_mut()[1] = 2;
    assert_eq!((x.as_ref(), (&x).into_iter().sum::<u16>()), (&[1, 2, 0][..], 3));
    assert!(x == [1, 2, 0] && x == vec![1, 2, 0] && x != [1, 2]);
    Ok(())
}

#[test]
fn images_are_written_filled_and_read() -> Result {
    let mut image = open().image::<[f32; 4], 2>([1, 2])?;
    assert_eq!((image.size(), image.to_vec()?), ([1, 2], vec![[0.0; 4]; 2]));
    image.write(&[[1.0; 4], [2.0; 4]])?;
    let written = image.read()?;
    image.fill([3.0; 4])?;
    image.clear_error();
    assert_eq!(written.wait()?, [[1.0; 4], [2.0; 4]]);
    assert_eq!(image.to_vec()?, [[3.0; 4]; 2]);
    assert!(!image.as_raw().is_null());
    Ok(())
}

#[test]
fn vectors_and_channels_convert() {
    let mut vector = Int3::from([1, 2, 3]);
    vector[2] = 4;
    assert_eq!((<[i32; 3]>::from(vector), *Int3::default()), ([1, 2, 4], [0; 3]));
    assert_eq!([f32::from(Unorm8(255)), Unorm16(0).into()], [1.0, 0.0]);
    assert_eq!([f32::from(Snorm8(-128)), Snorm16(i16::MAX).into()], [-1.0, 1.0]);
}

#[test]
fn stats_count_what_was_done() -> Result {
    let ctx = open();
    let (graph, before) = (Chain::new(&ctx)?, ctx.stats());
    graph.run(&[1; 4096])?;
    let after = ctx.stats();
    assert!(after.runs > before.runs && after.kernels > before.kernels);
    assert!(after.commands >= after.kernels && after.lanes > 0 && after.device_allocations > 0);
    Ok(())
}
