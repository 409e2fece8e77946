//! Turns PTX into a module of machine code. The context must have been entered.
//!
//! The driver's loader holds up every other call while it assembles, so launches would wait for
//! builds. Its linker holds up none.

use std::ffi::{CStr, c_void};
use std::ptr::{self, null, null_mut};

use cudarc::driver::sys::CUjit_option::*;
use cudarc::driver::sys::CUjitInputType::CU_JIT_INPUT_PTX;
use cudarc::driver::sys::CUmodule;

use super::driver::{Failure, call, get, released};
use crate::{Error, ErrorKind, Result};

/// The linker would assemble a function apart from its kernel, which may then need more registers
/// than its groups leave it. So a text with calls goes to the loader, as does one that has failed.
pub fn assemble(text: &CStr, has_calls: bool) -> Result<CUmodule> {
    (!has_calls).then(|| link(text).ok()).flatten().map_or_else(|| load(text), Ok)
}

fn link(text: &CStr) -> Result<CUmodule, Failure> {
    let mut linker = null_mut();
    call!(cuLinkCreate_v2(0, null_mut(), null_mut(), &raw mut linker))?;
    let (start, bytes) = (text.as_ptr().cast_mut().cast(), text.count_bytes() + 1);
    let (mut code, mut size) = (null_mut(), 0);
    let added = call!(cuLinkAddData_v2(
        linker,
        CU_JIT_INPUT_PTX,
        start,
        bytes,
        null(),
        0,
        null_mut(),
        null_mut()
    ));
    let linked = added.and_then(|()| call!(cuLinkComplete(linker, &raw mut code, &raw mut size)));
    // The code belongs to the linker.
    let module = linked.and_then(|()| get!(cuModuleLoadData(code)));
    released(call!(cuLinkDestroy(linker)));
    module
}

fn load(text: &CStr) -> Result<CUmodule> {
    let mut log = [0u8; 2048];
    let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values: [*mut c_void; 2] =
        [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
    let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
    get!(cuModuleLoadDataEx(text.as_ptr().cast(), 2, options, values)).map_err(|failure| {
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        Error::from_driver(ErrorKind::Build, failure.code as i32, format!("{failure}:\n{log}"))
    })
}
