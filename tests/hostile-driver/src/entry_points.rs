//! The part of OpenCL that gpu-graph calls.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;

use crate::{
    CONTROLS, OUT_OF_RESOURCES, P, hold, let_go, note_enqueued, note_reference, note_release, real,
    should_fail, state,
};

/// By queue.
static PRIORITIES: Mutex<BTreeMap<P, u64>> = Mutex::new(BTreeMap::new());

macro_rules! plain {
    ($($name:ident($($argument:ident: $ty:ty),*) $(then $then:expr)?;)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($argument: $ty),*) -> i32 {
            if should_fail() {
                return OUT_OF_RESOURCES;
            }
            $($then;)?
            real!($name($($argument => $ty),*) -> i32)
        }
    )*};
}

plain! {
    clGetPlatformIDs(room: u32, list: P, count: P);
    clGetDeviceIDs(platform: P, class: u64, room: u32, list: P, count: P);
    clGetPlatformInfo(platform: P, name: u32, room: P, value: P, size: P);
    clGetProgramBuildInfo(program: P, device: P, name: u32, room: P, value: P, size: P);
    clGetKernelInfo(kernel: P, name: u32, room: P, value: P, size: P);
    clGetKernelArgInfo(kernel: P, index: u32, name: u32, room: P, value: P, size: P);
    clGetKernelWorkGroupInfo(kernel: P, device: P, name: u32, room: P, value: P, size: P);
    clGetEventProfilingInfo(event: P, name: u32, room: P, value: P, size: P);
    clGetSupportedImageFormats(context: P, flags: u64, kind: u32, room: u32, list: P, count: P);
    clBuildProgram(program: P, count: u32, devices: P, options: P, callback: P, data: P);
    clSetKernelArg(kernel: P, index: u32, size: P, value: P) then CONTROLS.arguments.fetch_add(1, SeqCst);
    clSetUserEventStatus(event: P, status: i32);
    clWaitForEvents(count: u32, events: P);
    clRetainEvent(event: P) then note_reference(event);
    clFlush(queue: P) then let_go(queue);
    clFinish(queue: P) then let_go(queue);
}

macro_rules! creates {
    ($($name:ident($($argument:ident: $ty:ty),*) $(then $then:expr)?;)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($argument: $ty,)* status: &mut i32) -> P {
            if should_fail() {
                *status = OUT_OF_RESOURCES;
                return 0;
            }
            let handle = real!($name($($argument => $ty,)* status => *mut i32) -> P);
            if *status == 0 {
                note_reference(handle);
                $($then(handle);)?
            }
            handle
        }
    )*};
}

creates! {
    clCreateContext(properties: P, count: u32, devices: P, callback: P, data: P);
    clCreateCommandQueue(context: P, device: P, flags: u64) then |queue| note_queue(queue, context);
    clCreateBuffer(context: P, flags: u64, size: P, host: P);
    clCreateImage(context: P, flags: u64, format: P, description: P, host: P);
    clCreateSampler(context: P, normalized: u32, addressing: u32, filter: u32);
    clCreateProgramWithSource(context: P, count: u32, texts: P, lengths: P);
    clCreateKernel(program: P, name: P);
    clCreateUserEvent(context: P);
}

fn note_queue(queue: P, context: P) {
    state().contexts_of_queues.insert(queue, context);
    PRIORITIES.lock().unwrap().remove(&queue);
}

/// gpu-graph only calls this with the flags and then a priority.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clCreateCommandQueueWithProperties(
    context: P,
    device: P,
    properties: &[u64; 5],
    status: &mut i32,
) -> P {
    let [0x1093, flags, 0x1096, priority, 0] = *properties else { panic!("unknown properties") };
    // SAFETY: the caller's arguments are valid for this call too.
    let queue = unsafe { clCreateCommandQueue(context, device, flags, status) };
    PRIORITIES.lock().unwrap().insert(queue, priority);
    queue
}

macro_rules! releases {
    ($($name:ident)*) => {$(
        /// A release that fails has still happened.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(handle: P) -> i32 {
            let_go(handle);
            let status = if note_release(handle) { real!($name(handle => P) -> i32) } else { OUT_OF_RESOURCES };
            if should_fail() { OUT_OF_RESOURCES } else { status }
        }
    )*};
}

releases!(clReleaseContext clReleaseCommandQueue clReleaseMemObject clReleaseSampler);
releases!(clReleaseProgram clReleaseKernel clReleaseEvent);

macro_rules! enqueues {
    ($($name:ident($($argument:ident: $ty:ty),*) $(unless $blocks:ident)?;)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(queue: P, $($argument: $ty,)* count: u32, waits: P, event: *mut P) -> i32 {
            if should_fail() {
                return OUT_OF_RESOURCES;
            }
            hold(queue);
            $(if $blocks != 0 { let_go(queue) })?
            let status = real!($name(queue => P, $($argument => $ty,)* count => u32, waits => P, event => *mut P) -> i32);
            if status == 0 {
                // SAFETY: the command was enqueued.
                unsafe { note_enqueued(queue, event) };
            }
            status
        }
    )*};
}

enqueues! {
    clEnqueueBarrierWithWaitList();
    clEnqueueReadBuffer(buffer: P, blocks: u32, offset: P, size: P, host: P) unless blocks;
    clEnqueueWriteBuffer(buffer: P, blocks: u32, offset: P, size: P, host: P) unless blocks;
    clEnqueueCopyBuffer(from: P, to: P, from_offset: P, to_offset: P, size: P);
    clEnqueueFillBuffer(buffer: P, pattern: P, pattern_size: P, offset: P, size: P);
    clEnqueueReadImage(image: P, blocks: u32, origin: P, region: P, row: P, slice: P, host: P);
    clEnqueueFillImage(image: P, colour: P, origin: P, region: P);
    clEnqueueUnmapMemObject(buffer: P, host: P);
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn clEnqueueMapBuffer(
    queue: P,
    buffer: P,
    blocks: u32,
    flags: u64,
    offset: P,
    size: P,
    count: u32,
    waits: P,
    event: P,
    status: &mut i32,
) -> P {
    if should_fail() {
        *status = OUT_OF_RESOURCES;
        return 0;
    }
    if blocks == 0 {
        hold(queue)
    } else {
        let_go(queue)
    }
    real!(clEnqueueMapBuffer(
        queue => P, buffer => P, blocks => u32, flags => u64, offset => P, size => P,
        count => u32, waits => P, event => P, status => *mut i32
    ) -> P)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn clEnqueueNDRangeKernel(
    queue: P,
    kernel: P,
    dimensions: u32,
    offset: P,
    global: P,
    local: P,
    count: u32,
    waits: P,
    event: *mut P,
) -> i32 {
    if should_fail() {
        return OUT_OF_RESOURCES;
    }
    hold(queue);
    let priority = PRIORITIES.lock().unwrap().get(&queue).copied().unwrap_or(2);
    CONTROLS.priorities.store(CONTROLS.priorities.load(SeqCst) << 4 | priority, SeqCst);
    let status = if CONTROLS.kernels.fetch_add(1, SeqCst) + 1 == CONTROLS.lost_kernel.load(SeqCst) {
        state().lossy_queues.insert(queue);
        real!(clEnqueueBarrierWithWaitList(queue => P, count => u32, waits => P, event => *mut P) -> i32)
    } else {
        real!(clEnqueueNDRangeKernel(
            queue => P, kernel => P, dimensions => u32, offset => P, global => P, local => P,
            count => u32, waits => P, event => *mut P
        ) -> i32)
    };
    if status == 0 {
        // SAFETY: the command was enqueued.
        unsafe { note_enqueued(queue, event) };
    }
    status
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetEventInfo(
    event: P,
    name: u32,
    room: P,
    value: *mut i32,
    size: P,
) -> i32 {
    const EXECUTION_STATUS: u32 = 0x11D3;
    let status = real!(clGetEventInfo(event => P, name => u32, room => P, value => *mut i32, size => P) -> i32);
    // SAFETY: a status is one integer.
    let Some(value) = (name == EXECUTION_STATUS).then(|| unsafe { &mut *value }) else {
        return status;
    };
    if *value == 0 && state().failed_events.contains(&event) {
        *value = OUT_OF_RESOURCES;
    }
    // Only the last poll of an event counts, or the numbering would depend on timing.
    if *value <= 0 && should_fail() { OUT_OF_RESOURCES } else { status }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetDeviceInfo(
    device: P,
    name: u32,
    room: P,
    value: *mut u8,
    size: *mut P,
) -> i32 {
    const EXTENSIONS: u32 = 0x1030;
    const CLAIMED: &[u8] = b"cl_khr_priority_hints\0";
    if should_fail() {
        return OUT_OF_RESOURCES;
    }
    if name != EXTENSIONS {
        return real!(clGetDeviceInfo(device => P, name => u32, room => P, value => *mut u8, size => *mut P) -> i32);
    }
    // SAFETY: gpu-graph asks for the size, and then passes that much room.
    unsafe {
        if value.is_null() {
            size.write(CLAIMED.len())
        } else {
            value.copy_from(CLAIMED.as_ptr(), room)
        }
    };
    0
}
