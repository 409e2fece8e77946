//! Keeps what a read has fetched from the program until that blocks.

use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;

use crate::progress::{COMPLETE, real_status};
use crate::{CONTROLS, P, SUCCESS, real};

static READS: Mutex<Vec<LateRead>> = Mutex::new(Vec::new());

struct LateRead {
    fetched: Vec<u8>,
    destination: P,
    done: P,
}

/// `read` enqueues a read into the memory that it is given, with an event, and returns the status.
///
/// # Safety
/// `event` is null or writable, and `destination` has room for `bytes` until the read has landed.
pub unsafe fn divert(
    destination: P,
    bytes: usize,
    event: *mut P,
    read: impl FnOnce(P, *mut P) -> i32,
) -> i32 {
    let (mut fetched, mut done) = (vec![0; bytes], 0);
    let status = read(fetched.as_mut_ptr().expose_provenance(), &raw mut done);
    if status != SUCCESS {
        return status;
    }
    if !event.is_null() {
        real!(clRetainEvent(done => P) -> i32);
        // SAFETY: the caller's promise.
        unsafe { event.write(done) };
    }
    READS.lock().unwrap().push(LateRead { fetched, destination, done });
    CONTROLS.late_reads.fetch_add(1, SeqCst);
    SUCCESS
}

/// Hands over the reads that have ended.
pub fn land() {
    let mut reads = READS.lock().unwrap();
    for read in reads.extract_if(.., |read| real_status(read.done) == COMPLETE) {
        let destination = ptr::with_exposed_provenance_mut::<u8>(read.destination);
        // SAFETY: `divert`'s caller vouched for the memory.
        unsafe { destination.copy_from(read.fetched.as_ptr(), read.fetched.len()) };
        real!(clReleaseEvent(read.done => P) -> i32);
    }
}
