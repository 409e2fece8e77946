//! Makes the device smaller than it claims to be.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;

use crate::{CONTROLS, Capacity, P, quirks};

static BUFFERS: Mutex<BTreeMap<P, Buffer>> = Mutex::new(BTreeMap::new());

struct Buffer {
    bytes: usize,
    is_resident: bool,
}

pub fn may_create(bytes: usize) -> bool {
    let Capacity::CheckedAtCreation(capacity) = quirks().capacity else { return true };
    has_room(&BUFFERS.lock().unwrap(), bytes, capacity)
}

pub fn note_created(buffer: P, bytes: usize) {
    let is_resident = matches!(quirks().capacity, Capacity::CheckedAtCreation(_));
    BUFFERS.lock().unwrap().insert(buffer, Buffer { bytes, is_resident });
}

/// Returns whether the buffer fits.
pub fn make_resident(buffer: P) -> bool {
    let Capacity::CheckedAtFirstUse(capacity) = quirks().capacity else { return true };
    let mut buffers = BUFFERS.lock().unwrap();
    let Some(&Buffer { bytes, is_resident: false }) = buffers.get(&buffer) else { return true };
    let fits = has_room(&buffers, bytes, capacity);
    buffers.insert(buffer, Buffer { bytes, is_resident: fits });
    fits
}

pub fn forget(buffer: P) {
    BUFFERS.lock().unwrap().remove(&buffer);
}

fn has_room(buffers: &BTreeMap<P, Buffer>, bytes: usize, capacity: usize) -> bool {
    let resident = buffers.values().filter(|buffer| buffer.is_resident);
    let fits = resident.map(|buffer| buffer.bytes).sum::<usize>() + bytes <= capacity;
    CONTROLS.refused_allocations.fetch_add(u64::from(!fits), SeqCst);
    fits
}
