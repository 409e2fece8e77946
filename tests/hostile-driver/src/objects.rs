//! The entry points that make objects, build programs and describe kernels.

use std::sync::atomic::Ordering::SeqCst;

use crate::devices::{guise, real_device};
use crate::{
    CONTROLS, Guise, OUT_OF_RESOURCES, P, SUCCESS, capacity, forward, handles, queues, quirks,
    real, should_fail,
};

const DEVICE_NOT_AVAILABLE: i32 = -2;
const KERNEL_ARG_INFO_NOT_AVAILABLE: i32 = -19;

forward! {
    clGetSupportedImageFormats(context: P, flags: u64, kind: u32, room: u32, list: P, count: P);
    clBuildProgram(program: P, count: u32, _devices: *const P, options: P, callback: P, data: P) {
        let _devices = &real_device();
    };
    clGetProgramBuildInfo(program: P, _device: P, name: u32, room: P, value: P, size: P) {
        let _device = real_device();
    };
    clGetMemObjectInfo(memory: P, name: u32, room: P, value: P, size: P);
    clGetProgramInfo(program: P, name: u32, room: P, value: P, size: P);
    clGetKernelInfo(kernel: P, name: u32, room: P, value: P, size: P);
    clGetKernelWorkGroupInfo(kernel: P, _device: P, name: u32, room: P, value: P, size: P) {
        let _device = real_device();
    };
    clGetKernelArgInfo(kernel: P, index: u32, name: u32, room: P, value: P, size: P) {
        if quirks().hides_argument_info {
            return KERNEL_ARG_INFO_NOT_AVAILABLE;
        }
    };
    clSetKernelArg(kernel: P, index: u32, size: P, value: P) {
        CONTROLS.arguments.fetch_add(1, SeqCst);
    };
}

/// Counts the call and the new object. `make` is given where to put its status.
fn create(status: &mut i32, make: impl FnOnce(&mut i32) -> P) -> P {
    if should_fail() {
        return refuse(status, OUT_OF_RESOURCES);
    }
    let handle = make(status);
    if *status == SUCCESS {
        handles::note_reference(handle);
    }
    handle
}

fn refuse(status: &mut i32, code: i32) -> P {
    *status = code;
    0
}

macro_rules! creates {
    ($($name:ident($($argument:ident: $ty:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "system" fn $name($($argument: $ty,)* status: &mut i32) -> P {
            create(status, |status| real!($name($($argument => $ty,)* status => *mut i32) -> P))
        }
    )*};
}

creates! {
    clCreateImage(context: P, flags: u64, format: P, description: P, host: P);
    clCreateSubBuffer(buffer: P, flags: u64, kind: u32, region: P);
    clCreateSampler(context: P, normalized: u32, addressing: u32, filter: u32);
    clCreateProgramWithSource(context: P, count: u32, texts: P, lengths: P);
    clCreateKernel(program: P, name: P);
    clCreateUserEvent(context: P);
}

/// gpu-graph only calls this with one device.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn clCreateContext(
    properties: P,
    count: u32,
    &device: &P,
    callback: P,
    data: P,
    status: &mut i32,
) -> P {
    create(status, |status| {
        if guise(device) == Guise::Unavailable {
            return refuse(status, DEVICE_NOT_AVAILABLE);
        }
        real!(clCreateContext(
            properties => P, count => u32, &real_device() => *const P, callback => P, data => P,
            status => *mut i32
        ) -> P)
    })
}

/// gpu-graph only calls this with one device.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn clCreateProgramWithBinary(
    context: P,
    count: u32,
    _devices: P,
    lengths: P,
    binaries: P,
    statuses: P,
    status: &mut i32,
) -> P {
    create(status, |status| {
        real!(clCreateProgramWithBinary(
            context => P, count => u32, &real_device() => *const P, lengths => P, binaries => P,
            statuses => P, status => *mut i32
        ) -> P)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn clCreateCommandQueue(
    context: P,
    _device: P,
    flags: u64,
    status: &mut i32,
) -> P {
    create(status, |status| {
        let queue = real!(clCreateCommandQueue(context => P, real_device() => P, flags => u64, status => *mut i32) -> P);
        queues::note_created(queue, context);
        queue
    })
}

/// gpu-graph only calls this with the flags and then a priority.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn clCreateCommandQueueWithProperties(
    context: P,
    device: P,
    properties: &[u64; 5],
    status: &mut i32,
) -> P {
    let [0x1093, flags, 0x1096, priority, 0] = *properties else { panic!("unknown properties") };
    // SAFETY: the caller's arguments are valid for this call too.
    let queue = unsafe { clCreateCommandQueue(context, device, flags, status) };
    queues::set_priority(queue, priority);
    queue
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn clCreateBuffer(
    context: P,
    flags: u64,
    size: P,
    host: P,
    status: &mut i32,
) -> P {
    const USE_OR_ALLOC_HOST_PTR: u64 = 1 << 3 | 1 << 4;
    let device_bytes = if flags & USE_OR_ALLOC_HOST_PTR == 0 { size } else { 0 };
    create(status, |status| {
        if !capacity::may_create(device_bytes) {
            return refuse(status, OUT_OF_RESOURCES);
        }
        let buffer = real!(clCreateBuffer(context => P, flags => u64, size => P, host => P, status => *mut i32) -> P);
        capacity::note_created(buffer, device_bytes);
        buffer
    })
}
