//! Which OpenCL library a program gets.

use gpu_graph::Context;
use gpu_graph::ErrorKind::NoLoader;

use crate::support::{fails, is_rerun_by, this_program};

#[test]
fn a_mistyped_path_is_an_error_that_names_it() {
    if is_rerun_by(this_program().env("OPENCL_DYLIB_PATH", "libOpneCL.so.1")) {
        fails(Context::open(), NoLoader, &["OPENCL_DYLIB_PATH=libOpneCL.so.1"]);
    }
}

#[test]
fn a_library_that_is_not_opencl_is_an_error_that_names_it() {
    let library = if cfg!(windows) { "kernel32.dll" } else { "libm.so.6" };
    if is_rerun_by(this_program().env("OPENCL_DYLIB_PATH", library)) {
        let cause = format!("{library} has no OpenCL functions");
        fails(Context::open(), NoLoader, &["OPENCL_DYLIB_PATH", &cause]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_program_runs_under_the_oclgrind_command() -> gpu_graph::Result<()> {
    use std::{env, process::Command};

    use crate::graphs::{Walk, walk};
    use crate::support::without_settings;

    if is_rerun_by(without_settings(Command::new("oclgrind")).arg(env::current_exe().unwrap())) {
        let ctx = Context::open()?;
        assert!(ctx.info().name.contains("Oclgrind"), "{}", ctx.info());
        walk(&Walk::new(&ctx)?, &mut ctx.zeros(1)?, 5)?;
    }
    Ok(())
}
