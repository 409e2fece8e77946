//! Run-time source, slices, adopted objects and the rarer images, with every call failing in turn.

use std::ffi::c_void;
use std::{env, ptr};

use gpu_graph::{Buffer, Context, ErrorKind, Result, gpu_graph};

use crate::controls::Quirks;
use crate::support::{Driver, fails, with_driver};

const OUT_OF_RESOURCES: i32 = -5;

/// The second has `__local` variables, so it gets its slices as sub-buffers and copies.
const SOURCE: &str = "
    typedef uint word;
    kernel void add(global const word *from, global word *to, uchar n) {
        to[get_global_id(0)] = from[get_global_id(0)] + n;
    }
    kernel void twice(global const uint *from, global uint *to) {
        volatile local uint two;
        two = 2;
        *to = *from * two;
    }";

gpu_graph! {
    graph Turn(x: &mut Buffer<u32>) {
        let t: [u32; x.len()];
        fill(t, 7);
        swap(x, t);
    }
}

/// Whatever fails, `work` either gives the driver's error or passes its own checks.
fn fail_each_call(driver: Driver, work: impl Fn() -> Result<()>) {
    let mut errors = 0;
    for call in 1.. {
        let (outcome, has_failed) = driver.with_failing_call(call, &work);
        if let Err(error) = outcome {
            assert!(has_failed && error.driver_code() == Some(OUT_OF_RESOURCES), "{call}: {error}");
            errors += 1;
        }
        if !has_failed {
            // Most calls only serve wrappers or release something, and the work does without those.
            return assert!(errors > call / 8, "{errors} of {call}");
        }
    }
}

fn calls_on_slices(ctx: &Context) -> Result<()> {
    let mut x = ctx.zeros::<u32>(300)?;
    x.slice_mut(256..258)?.write(&[1, 2])?;
    // SAFETY: each slice has an element for each work-item.
    unsafe {
        let program = ctx.program(SOURCE, "")?;
        let add = program.kernel("add")?.call().arg(x.slice(256..)?).arg(x.slice_mut(1..3)?);
        add.arg(10).global([2]).launch()?.wait()?;
        let twice = program.kernel("twice")?.call().arg(x.slice(256..)?).arg(x.slice_mut(3..4)?);
        twice.global([1]).launch()?.wait()?;
    }
    let mut out = [0; 4];
    x.try_clone()?.slice(..4)?.read_into(&mut out)?;
    assert_eq!(out, [0, 11, 12, 2]);
    Ok(())
}

#[test]
fn in_calls_on_slices() -> Result<()> {
    with_driver(Quirks::GPU, |driver| {
        let ctx = Context::open()?;
        fail_each_call(driver, || calls_on_slices(&ctx));
        Ok(())
    })
}

#[test]
fn calls_are_checked_without_argument_information() -> Result<()> {
    with_driver(Quirks { hides_argument_info: true, ..Quirks::CPU }, |_| {
        let ctx = Context::open()?;
        calls_on_slices(&ctx)?;
        let (x, mut y) = (ctx.zeros::<f32>(1)?, ctx.zeros::<u32>(1)?);
        // SAFETY: the call is refused.
        let wrong = unsafe {
            let add = ctx.program(SOURCE, "")?.kernel("add")?;
            add.call().arg(&x).arg(&mut y).arg(1).global([1]).launch()
        };
        fails(wrong, ErrorKind::InvalidArgument, &["add: ", "`f32`", "`word* from`"]);
        Ok(())
    })
}

#[test]
fn in_the_rarer_images() -> Result<()> {
    with_driver(Quirks::CPU, |driver| {
        fail_each_call(driver, || {
            let ctx = Context::open()?;
            let (mut table, mut stack) = (ctx.image_buffer(3)?, ctx.image_array([1, 1, 3])?);
            table.fill(5u32)?;
            stack.write(&table.try_clone()?.to_vec()?)?;
            assert_eq!(stack.to_vec()?, [5; 3]);
            Ok(())
        });
        Ok(())
    })
}

#[test]
fn in_adopting_a_context_and_swapping_its_buffer() -> Result<()> {
    type Raw = *mut c_void;
    type Create = unsafe extern "system" fn(Raw, u64, usize, Raw, &mut i32) -> Raw;
    type Release = unsafe extern "system" fn(Raw) -> i32;
    with_driver(Quirks::CPU, |driver| {
        let owner = Context::open()?;
        // SAFETY: the driver is loaded already, and these are OpenCL's signatures. Nothing but the
        // adopted buffer uses the memory.
        unsafe {
            let library =
                libloading::Library::new(env::var_os("OPENCL_DYLIB_PATH").unwrap()).unwrap();
            let create = library.get::<Create>(b"clCreateBuffer").unwrap();
            let memory = create(owner.as_raw(), 0, 12, ptr::null_mut(), &mut 0);
            fail_each_call(driver, || {
                let ctx = Context::from_raw(owner.as_raw(), owner.raw_device())?;
                let mut x = ctx.buffer_from_raw(memory)?;
                x.fill(1)?;
                Turn::new(&ctx)?.run(&mut x)?;
                assert_eq!((x.to_vec()?, x.as_raw()), (vec![7; 3], memory));
                Ok(())
            });
            library.get::<Release>(b"clReleaseMemObject").unwrap()(memory);
        }
        Ok(())
    })
}
