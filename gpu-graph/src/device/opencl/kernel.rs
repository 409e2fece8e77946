//! Takes a kernel from a program, and asks what it takes and allows.

use std::sync::Arc;

use gpu_graph_core::opencl_c::Space;
use opencl3::error_codes::{
    CL_INVALID_KERNEL_NAME, CL_INVALID_PROGRAM_EXECUTABLE, CL_KERNEL_ARG_INFO_NOT_AVAILABLE,
};
use opencl3::kernel as cl;
use qcell::QCellOwnerID;

use super::api::{Failure, Raw, call, create, info, query, query_text};
use super::arguments::{Instances, KernelHandle};
use super::program::{ProgramHandle, c_string};
use crate::Result;
use crate::device::objects::Object;
use crate::device::{Declared, Kernel};

/// Only `owner` may set the kernel's arguments.
pub fn find(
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
