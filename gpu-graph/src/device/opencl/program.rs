//! Builds programs, and asks about their kernels.

use std::ffi::CString;
use std::ptr;
use std::sync::Arc;

use gpu_graph_core::opencl_c::{Space, relocate};
use opencl3::error_codes::{
    CL_INVALID_KERNEL_NAME, CL_INVALID_PROGRAM_EXECUTABLE, CL_KERNEL_ARG_INFO_NOT_AVAILABLE,
};
use opencl3::kernel as cl;
use opencl3::program::{CL_PROGRAM_BINARIES, CL_PROGRAM_BINARY_SIZES, CL_PROGRAM_BUILD_LOG};
use qcell::QCellOwnerID;

use super::api::{Failure, Raw, call, create, handle, info, query, query_text};
use super::arguments::{Instances, KernelHandle};
use crate::device::objects::Object;
use crate::device::{Declared, Kernel};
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

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::invalid(format!("{text:?} holds a NUL character")))
}

/// Only `owner` may set the kernel's arguments.
pub fn kernel(
    program: &Arc<ProgramHandle>,
    device: Raw,
    name: &str,
    owner: QCellOwnerID,
) -> Result<Option<Kernel>> {
    let name = c_string(name)?;
    let handle = match create!(clCreateKernel(program.0, name.as_ptr())) {
        // rusticl gives the second code for a program that has no kernel at all.
        Err(Failure { code: CL_INVALID_KERNEL_NAME | CL_INVALID_PROGRAM_EXECUTABLE, .. }) => {
            return Ok(None);
        }
        created => KernelHandle(created?),
    };
    let raw = handle.0;
    let group = |name| info!(clGetKernelWorkGroupInfo(raw, device, name));
    let count = query::<u32>(info!(clGetKernelInfo(raw, cl::CL_KERNEL_NUM_ARGS)))? as usize;
    let required: [usize; 3] = query(group(cl::CL_KERNEL_COMPILE_WORK_GROUP_SIZE))?;
    let max_group_size = query(group(cl::CL_KERNEL_WORK_GROUP_SIZE))?;
    Ok(Some(Kernel {
        max_group_size,
        stated_group_size: max_group_size,
        preferred_group_multiple: query(group(cl::CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE))?,
        private_memory: query(group(cl::CL_KERNEL_PRIVATE_MEM_SIZE))?,
        own_local_memory: query(group(cl::CL_KERNEL_LOCAL_MEM_SIZE))?,
        required_group: Some(required).filter(|group| group[0] != 0),
        parameter_count: count,
        tuner: None,
        object: Object::new(Instances::new(program.clone(), name, handle, count, owner)),
    }))
}

pub fn parameters(kernel: &Kernel) -> Result<Option<Vec<Declared>>, Failure> {
    let raw = kernel.object.open::<Instances>().first();
    match (0..kernel.parameter_count as u32).map(|index| describe(raw, index)).collect() {
        Err(Failure { code: CL_KERNEL_ARG_INFO_NOT_AVAILABLE, .. }) => Ok(None),
        described => described.map(Some),
    }
}

fn describe(kernel: Raw, index: u32) -> Result<Declared, Failure> {
    let about = |name| info!(clGetKernelArgInfo(kernel, index, name));
    let access: u32 = query(about(cl::CL_KERNEL_ARG_ACCESS_QUALIFIER))?;
    let type_name = query_text(about(cl::CL_KERNEL_ARG_TYPE_NAME))?;
    Ok(Declared {
        name: query_text(about(cl::CL_KERNEL_ARG_NAME))?,
        space: match query(about(cl::CL_KERNEL_ARG_ADDRESS_QUALIFIER))? {
            cl::CL_KERNEL_ARG_ADDRESS_GLOBAL => Some(Space::Global),
            cl::CL_KERNEL_ARG_ADDRESS_CONSTANT => Some(Space::Constant),
            cl::CL_KERNEL_ARG_ADDRESS_LOCAL => Some(Space::Local),
            _ => None,
        },
        is_image: access != cl::CL_KERNEL_ARG_ACCESS_NONE && !type_name.ends_with('*'),
        type_name,
    })
}
