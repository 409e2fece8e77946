//! Choosing between OpenCL and CUDA, as far as that needs no NVIDIA GPU.

use std::env;
use std::process::Command;

use gpu_graph::{Api, Buffer, Context, ErrorKind, gpu_graph};

use crate::support::Result;

fn cuda(n: usize) -> usize {
    n + 1
}

/// It only has to compile, with these types.
unsafe fn takes_handles(_stream: *mut std::ffi::c_void, _buffer: u64) {}

gpu_graph! {
    graph ForCuda(x: &mut Buffer<u32>) {
        stage theirs = unsafe cuda(stream, &mut x) {
            takes_handles(stream, x);
        };
    }

    graph OwnFunction(n: usize) -> (x: [u32; cuda(n)]) {
        let more = cuda(n);
        cuda(more);
        fill(x, more as u32);
    }
}

fn opencl() -> Result<Context> {
    Ok(Context::builder().api(Api::OpenCl).open()?)
}

#[test]
fn cuda_is_given_or_refused_but_never_replaced() -> Result {
    for device in Context::devices()? {
        match Context::builder().device(device.id).api(Api::Cuda).open() {
            Ok(ctx) => assert_eq!((ctx.api(), &*device.platform), (Api::Cuda, "NVIDIA CUDA")),
            Err(error) if cfg!(feature = "cuda") => {
                assert!(matches!(error.kind(), ErrorKind::NoDriver | ErrorKind::Unsupported));
                assert!(error.to_string().contains("NVIDIA's") || error.driver_code().is_some());
            }
            Err(error) => assert!(error.to_string().contains("feature `cuda`"), "{error}"),
        }
    }
    assert_eq!(opencl()?.api(), Api::OpenCl);
    Ok(())
}

#[test]
fn a_cuda_stage_is_refused_through_opencl() -> Result {
    let error = ForCuda::new(&opencl()?).unwrap_err();
    assert_eq!((error.kind(), error.stage()), (ErrorKind::Unsupported, Some("theirs")));
    assert!(error.to_string().ends_with("use CUDA"), "{error}");
    Ok(())
}

#[test]
fn cuda_may_still_be_the_name_of_a_function() -> Result {
    assert_eq!(OwnFunction::new(&opencl()?)?.run(1)?.x, [2, 2]);
    Ok(())
}

#[test]
fn handles_are_only_adopted_through_opencl() -> Result {
    let theirs = opencl()?;
    // SAFETY: the handles are those of a live context.
    let adopted =
        unsafe { Context::builder().api(Api::Cuda).adopt(theirs.as_raw(), theirs.raw_device()) };
    assert_eq!(adopted.unwrap_err().kind(), ErrorKind::Unsupported);
    Ok(())
}

#[test]
fn an_unknown_api_in_the_environment_is_an_error() -> Result {
    const NAME: &str = "apis::an_unknown_api_in_the_environment_is_an_error";
    if env::var_os("GPU_GRAPH_API").is_some_and(|api| api == "metal") {
        println!("{}", Context::open().unwrap_err());
        return opencl().map(drop);
    }
    let mut again = Command::new(env::current_exe()?);
    let output = again.args([NAME, "--nocapture"]).env("GPU_GRAPH_API", "metal").output()?;
    assert!(output.status.success());
    assert!(String::from_utf8(output.stdout)?.contains("must be opencl or cuda, not metal"));
    Ok(())
}
