//! Checks and retains the objects that other code has made.

use cl3::context::CL_CONTEXT_DEVICES;
use cl3::memory as cl;
use opencl3::device::CL_DEVICE_PARENT_DEVICE;

use super::api::{Failure, Raw, call, handle, info, query, query_list, raw};
use super::discovery::{Candidate, discover};
use super::memory::MemoryHandle;
use crate::device::{Layout, Memory, Origin};
use crate::{Error, Result};

handle!(ContextHandle, clReleaseContext);
handle!(SubDeviceHandle, clReleaseDevice);

/// A context, one of its devices, and a reference to that if it is a part of another.
///
/// # Safety
/// Each handle is null or valid.
pub unsafe fn context(
    context: Raw,
    device: Raw,
) -> Result<(ContextHandle, Candidate, Option<SubDeviceHandle>)> {
    refuse_null(context, "cl_context")?;
    refuse_null(device, "cl_device_id")?;
    let whole = whole_device(device)?;
    let members = query_list::<usize>(info!(clGetContextInfo(context, CL_CONTEXT_DEVICES)))?;
    // Some drivers list the whole device for a part of it.
    if !members.contains(&device.addr()) && !members.contains(&whole.raw.addr()) {
        let name = &whole.description.info.name;
        return Err(Error::invalid(format!("{name} is not a device of that `cl_context`")));
    }
    let (described, part) = if whole.raw == device {
        (whole, None)
    } else {
        let part = call!(clRetainDevice(device)).map(|()| SubDeviceHandle(device))?;
        (Candidate::describe(whole.description.info.id, device, whole.platform)?, Some(part))
    };
    call!(clRetainContext(context))?;
    Ok((ContextHandle(context), described, part))
}

/// The device that is listed for this one, which may be a sub-device of it.
fn whole_device(mut device: Raw) -> Result<Candidate> {
    let listed = discover()?;
    while !device.is_null() {
        if let Some(found) = listed.iter().flatten().find(|candidate| candidate.raw == device) {
            return Ok(found.clone());
        }
        device = raw(query(info!(clGetDeviceInfo(device, CL_DEVICE_PARENT_DEVICE)))?);
    }
    Err(Error::invalid("the `cl_device_id` is none of the devices that the OpenCL loader lists"))
}

/// # Safety
/// `buffer` is null or a valid `cl_mem`.
pub unsafe fn buffer(context: Raw, buffer: Raw) -> Result<Memory> {
    refuse_null(buffer, "cl_mem")?;
    let about = |name| info!(clGetMemObjectInfo(buffer, name));
    let number = |name| -> Result<usize, Failure> { query(about(name)) };
    if query::<u32>(about(cl::CL_MEM_TYPE))? != cl::CL_MEM_OBJECT_BUFFER {
        return Err(Error::invalid("the `cl_mem` is an image or a pipe, and not a buffer"));
    }
    if number(cl::CL_MEM_CONTEXT)? != context.addr() {
        return Err(Error::invalid(
            "the `cl_mem` belongs to another `cl_context`; adopt that with `Context::from_raw`",
        ));
    }
    let (handle, bytes) = (buffer.expose_provenance(), number(cl::CL_MEM_SIZE)?);
    let origin = match number(cl::CL_MEM_ASSOCIATED_MEMOBJECT)? {
        0 => Origin { parent: handle, offset: 0 },
        parent => Origin { parent, offset: number(cl::CL_MEM_OFFSET)? },
    };
    call!(clRetainMemObject(buffer))?;
    let memory = Memory::new(handle, Layout { image: None, bytes }, MemoryHandle(buffer));
    Ok(Memory { adopted: Some(origin), ..memory })
}

fn refuse_null(handle: Raw, name: &str) -> Result<()> {
    if handle.is_null() { Err(Error::invalid(format!("the `{name}` is null"))) } else { Ok(()) }
}
