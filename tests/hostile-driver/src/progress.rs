//! The entry points that start commands and tell how far they have come.

use std::slice;

use crate::{
    Loss, OUT_OF_RESOURCES, P, forward, late_reads, losses, queues, quirks, real, should_fail,
};

pub const COMPLETE: i32 = 0;
const SUBMITTED: i32 = 2;
const EXECUTION_STATUS: u32 = 0x11D3;
const EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST: i32 = -14;

forward! {
    clGetEventProfilingInfo(event: P, name: u32, room: P, value: P, size: P);
    clSetUserEventStatus(event: P, status: i32);
    clFlush(queue: P) { queues::let_go(queue); };
}

pub fn real_status(event: P) -> i32 {
    let mut status = OUT_OF_RESOURCES;
    real!(clGetEventInfo(
        event => P, EXECUTION_STATUS => u32, size_of::<i32>() => P, &mut status => *mut i32, 0 => P
    ) -> i32);
    status
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn clGetEventInfo(
    event: P,
    name: u32,
    room: P,
    value: *mut i32,
    size: P,
) -> i32 {
    let outcome = real!(clGetEventInfo(event => P, name => u32, room => P, value => *mut i32, size => P) -> i32);
    if name != EXECUTION_STATUS {
        return outcome;
    }
    // SAFETY: a status is one integer.
    let status = unsafe { &mut *value };
    if *status == COMPLETE && losses::has_affected(event) {
        *status = if quirks().loss == Loss::Hangs { SUBMITTED } else { OUT_OF_RESOURCES };
    }
    // Only the last poll of an event counts, or the numbering would depend on timing.
    if *status <= COMPLETE && should_fail() { OUT_OF_RESOURCES } else { outcome }
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn clWaitForEvents(count: u32, events: *const P) -> i32 {
    if should_fail() {
        return OUT_OF_RESOURCES;
    }
    let outcome = real!(clWaitForEvents(count => u32, events => *const P) -> i32);
    late_reads::land();
    // SAFETY: there are that many.
    let events = unsafe { slice::from_raw_parts(events, count as usize) };
    match events.iter().copied().any(losses::has_affected) {
        true => EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
        false => outcome,
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn clFinish(queue: P) -> i32 {
    if should_fail() {
        return OUT_OF_RESOURCES;
    }
    queues::let_go(queue);
    let outcome = real!(clFinish(queue => P) -> i32);
    late_reads::land();
    if quirks().loss == Loss::Hangs && losses::forget(queue) { OUT_OF_RESOURCES } else { outcome }
}
