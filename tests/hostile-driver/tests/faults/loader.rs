//! Which OpenCL library a program gets.

use std::env;
use std::process::Command;

use gpu_graph::ErrorKind::NoLoader;
use gpu_graph::{Context, Result};

use crate::graphs::{Walk, walk};
use crate::support::{fails, is_rerun_by, this_program, without_settings};

#[test]
fn a_mistyped_path_is_an_error_that_names_it() {
    if is_rerun_by(this_program().env("OPENCL_DYLIB_PATH", "libOpneCL.so.1")) {
        fails(Context::open(), NoLoader, &["OPENCL_DYLIB_PATH=libOpneCL.so.1"]);
    }
}

#[test]
fn a_library_that_is_not_opencl_is_an_error_that_names_it() {
    if is_rerun_by(this_program().env("OPENCL_DYLIB_PATH", "libm.so.6")) {
        fails(
            Context::open(),
            NoLoader,
            &["OPENCL_DYLIB_PATH", "libm.so.6 has no OpenCL functions"],
        );
    }
}

#[test]
fn a_program_runs_under_the_oclgrind_command() -> Result<()> {
    if is_rerun_by(without_settings(Command::new("oclgrind")).arg(env::current_exe().unwrap())) {
        let ctx = Context::open()?;
        assert!(ctx.info().name.contains("Oclgrind"), "{}", ctx.info());
        walk(&Walk::new(&ctx)?, &mut ctx.zeros(1)?, 5)?;
    }
    Ok(())
}
