//! What CUDA lacks is an error that says to use OpenCL.

use gpu_graph::{Buffer, Error, ErrorKind, Image2d, gpu_graph};

use crate::{Result, cuda};

gpu_graph! {
    graph Raw(x: &mut Buffer<u32>) {
        stage theirs = unsafe raw(queue, &mut x) { cl3::command_queue::retain_command_queue(queue).map_err(|code| code.to_string())? };
    }

    graph Samples(from: &Image2d<f32>) -> (x: [f32; 1]) {
        unsafe kernels inline "
            kernel void first(read_only image2d_t from, global float *x) {
                x[0] = read_imagef(from, (int2)0).x;
            }";
        stage reads = first[1](from, x);
    }

    graph BesideImages() -> (x: [f32; 1]) {
        unsafe kernels inline "
            kernel void blank(write_only image2d_t to) { write_imagef(to, (int2)0, (float4)0); }
            kernel void seven(global float *x) { x[0] = 7; }";
        seven[1](x);
    }
}

#[track_caller]
fn assert_sends_to_opencl(error: Error, stage: Option<&str>) {
    assert_eq!((error.kind(), error.stage()), (ErrorKind::Unsupported, stage), "{error}");
    assert!(error.to_string().ends_with("use OpenCL"), "{error}");
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn images_and_handles_are_refused() -> Result {
    let ctx = cuda()?;
    assert_sends_to_opencl(Raw::new(&ctx).unwrap_err(), Some("theirs"));
    assert_sends_to_opencl(Samples::new(&ctx).unwrap_err(), Some("reads"));
    assert_sends_to_opencl(ctx.image::<f32, 2>([4, 4]).unwrap_err(), None);
    assert_sends_to_opencl(ctx.user_event()?.1.export().unwrap_err(), None);
    // SAFETY: a null handle is allowed.
    let adopted = unsafe { ctx.buffer_from_raw::<u8>(std::ptr::null_mut()) };
    assert_sends_to_opencl(adopted.unwrap_err(), None);
    assert!(ctx.as_raw().is_null() && ctx.upload(&[1])?.as_raw().is_null());
    assert_eq!(BesideImages::new(&ctx)?.run()?.x, [7.0]);
    Ok(())
}
