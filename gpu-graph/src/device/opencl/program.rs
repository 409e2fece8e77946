//! Builds programs, from text or from a binary.

use std::ffi::CString;
use std::ptr;

use gpu_graph_core::opencl_c::relocate;
use opencl3::program::{CL_PROGRAM_BINARIES, CL_PROGRAM_BINARY_SIZES, CL_PROGRAM_BUILD_LOG};

use super::api::{Failure, Raw, call, create, handle, info, query, query_text};
use crate::{Error, ErrorKind, Result};

handle!(ProgramHandle, clReleaseProgram);

pub fn build(context: Raw, device: Raw, text: &str, options: &str) -> Result<ProgramHandle> {
    // Some drivers crash on empty text, and some ignore a length, so none is given.
    let terminated = c_string(&format!("{}\n", text.replace('\0', " ")))?;
    let raw = create!(clCreateProgramWithSource(context, 1, &terminated.as_ptr(), ptr::null()))?;
    finish(ProgramHandle(raw), device, text, options)
}

pub fn load(context: Raw, device: Raw, binary: &[u8], options: &str) -> Result<ProgramHandle> {
    let (len, start) = (binary.len(), binary.as_ptr());
    let raw =
        create!(clCreateProgramWithBinary(context, 1, &device, &len, &start, ptr::null_mut()))?;
    finish(ProgramHandle(raw), device, "", options)
}

pub fn binary(program: &ProgramHandle) -> Result<Vec<u8>, Failure> {
    let mut binary = vec![0; query(info!(clGetProgramInfo(program.0, CL_PROGRAM_BINARY_SIZES)))?];
    let mut start = binary.as_mut_ptr();
    let (room, list) = (size_of::<*mut u8>(), (&raw mut start).cast());
    call!(clGetProgramInfo(program.0, CL_PROGRAM_BINARIES, room, list, ptr::null_mut()))?;
    Ok(binary)
}

/// `text` is only for the log.
fn finish(program: ProgramHandle, device: Raw, text: &str, options: &str) -> Result<ProgramHandle> {
    let options = c_string(&format!("{options} -cl-kernel-arg-info"))?;
    let (raw, none) = (program.0, ptr::null_mut());
    let Err(failure) = call!(clBuildProgram(raw, 1, &device, options.as_ptr(), none, none)) else {
        return Ok(program);
    };
    let log = query_text(info!(clGetProgramBuildInfo(raw, device, CL_PROGRAM_BUILD_LOG)));
    let log = relocate(&log.unwrap_or_default(), text);
    Err(Error::from_driver(ErrorKind::Build, failure.code, format!("{failure}:\n{log}")))
}

pub fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::invalid(format!("{text:?} holds a NUL character")))
}
