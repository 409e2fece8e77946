//! The entry points that put commands into queues.

use std::slice;
use std::sync::atomic::Ordering::SeqCst;

use crate::{
    CONTROLS, OUT_OF_RESOURCES, P, SUCCESS, capacity, handles, late_reads, losses, queues, quirks,
    real, should_fail,
};

const INVALID_GLOBAL_WORK_SIZE: i32 = -63;

/// What all commands have in common. `send` calls the real library, and returns the status.
///
/// # Safety
/// The first four arguments are those of a valid call.
unsafe fn enqueue(
    queue: P,
    count: u32,
    waits: *const P,
    event: *mut P,
    send: impl FnOnce() -> i32,
) -> i32 {
    if should_fail() {
        return OUT_OF_RESOURCES;
    }
    queues::hold(queue);
    let status = send();
    if status == SUCCESS {
        // SAFETY: there are that many events to wait for, and the command has given its own.
        let (waits, event) = unsafe {
            let waits = (count > 0).then(|| slice::from_raw_parts(waits, count as usize));
            (waits.unwrap_or_default(), event.as_ref().copied())
        };
        event.into_iter().for_each(handles::note_reference);
        losses::note_command(queue, waits, event);
    }
    status
}

/// Declares commands that are passed on as they are, if their condition holds. gpu-graph never has
/// one of these block.
macro_rules! commands {
    ($($name:ident($($argument:ident: $ty:ty),*) $(if $fits:expr)?;)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "system" fn $name(queue: P, $($argument: $ty,)* count: u32, waits: *const P, event: *mut P) -> i32 {
            let send = || {
                $(if !$fits { return OUT_OF_RESOURCES })?
                real!($name(queue => P, $($argument => $ty,)* count => u32, waits => *const P, event => *mut P) -> i32)
            };
            // SAFETY: the caller's promise.
            unsafe { enqueue(queue, count, waits, event, send) }
        }
    )*};
}

commands! {
    clEnqueueBarrierWithWaitList();
    clEnqueueWriteBuffer(buffer: P, blocks: u32, offset: P, size: P, host: P);
    clEnqueueCopyBuffer(from: P, to: P, from_offset: P, to_offset: P, size: P);
    clEnqueueFillBuffer(buffer: P, pattern: P, pattern_size: P, offset: P, size: P)
        if capacity::make_resident(buffer);
    clEnqueueWriteImage(image: P, blocks: u32, origin: P, region: P, row: P, slice: P, host: P);
    clEnqueueReadImage(image: P, blocks: u32, origin: P, region: P, row: P, slice: P, host: P);
    clEnqueueFillImage(image: P, colour: P, origin: P, region: P);
    clEnqueueUnmapMemObject(buffer: P, host: P);
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn clEnqueueReadBuffer(
    queue: P,
    buffer: P,
    blocks: u32,
    offset: P,
    size: P,
    host: P,
    count: u32,
    waits: *const P,
    event: *mut P,
) -> i32 {
    let read = |host, event| {
        real!(clEnqueueReadBuffer(
            queue => P, buffer => P, blocks => u32, offset => P, size => P, host => P,
            count => u32, waits => *const P, event => *mut P
        ) -> i32)
    };
    // SAFETY: the caller's promise.
    unsafe {
        enqueue(queue, count, waits, event, || match quirks().reads_land_at_waits {
            true => late_reads::divert(host, size, event, read),
            false => read(host, event),
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn clEnqueueMapBuffer(
    queue: P,
    buffer: P,
    blocks: u32,
    flags: u64,
    offset: P,
    size: P,
    count: u32,
    waits: *const P,
    event: *mut P,
    status: &mut i32,
) -> P {
    let mut start = 0;
    let send = || {
        if blocks != 0 {
            queues::let_go(queue);
        }
        let mut status = SUCCESS;
        start = real!(clEnqueueMapBuffer(
            queue => P, buffer => P, blocks => u32, flags => u64, offset => P, size => P,
            count => u32, waits => *const P, event => *mut P, &mut status => *mut i32
        ) -> P);
        status
    };
    // SAFETY: the caller's promise.
    *status = unsafe { enqueue(queue, count, waits, event, send) };
    start
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn clEnqueueNDRangeKernel(
    queue: P,
    kernel: P,
    dimensions: u32,
    offset: P,
    global: *const P,
    local: P,
    count: u32,
    waits: *const P,
    event: *mut P,
) -> i32 {
    // SAFETY: there is a size for each dimension.
    let global = unsafe { slice::from_raw_parts(global, dimensions as usize) };
    let send = || {
        let priorities = CONTROLS.priorities.load(SeqCst) << 4 | queues::priority(queue);
        CONTROLS.priorities.store(priorities, SeqCst);
        if CONTROLS.kernels.fetch_add(1, SeqCst) + 1 == CONTROLS.lost_kernel.load(SeqCst) {
            losses::note_loss(queue);
            return real!(clEnqueueBarrierWithWaitList(
                queue => P, count => u32, waits => *const P, event => *mut P
            ) -> i32);
        }
        let narrow = |&size: &P| if quirks().has_32_bit_sizes { size as u32 as P } else { size };
        let narrowed: Vec<_> = global.iter().map(narrow).collect();
        if local != 0 && narrowed != global {
            return INVALID_GLOBAL_WORK_SIZE;
        }
        real!(clEnqueueNDRangeKernel(
            queue => P, kernel => P, dimensions => u32, offset => P, narrowed.as_ptr() => *const P,
            local => P, count => u32, waits => *const P, event => *mut P
        ) -> i32)
    };
    // SAFETY: the caller's promise.
    unsafe { enqueue(queue, count, waits, event, send) }
}
