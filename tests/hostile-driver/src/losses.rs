//! Decides which events tell of a lost kernel.

use std::collections::BTreeSet;
use std::sync::Mutex;

use crate::{Loss, P, quirks};

/// The queues and events that a loss has reached.
static AFFECTED: Mutex<BTreeSet<P>> = Mutex::new(BTreeSet::new());

/// The queue's next command stands for a kernel that will not run.
pub fn note_loss(queue: P) {
    AFFECTED.lock().unwrap().insert(queue);
}

pub fn note_command(queue: P, waits: &[P], event: Option<P>) {
    let (mut affected, loss) = (AFFECTED.lock().unwrap(), quirks().loss);
    if loss == Loss::Hangs && waits.iter().any(|event| affected.contains(event)) {
        affected.insert(queue);
    }
    if affected.contains(&queue) {
        affected.extend(event);
    }
    match (loss, event) {
        (Loss::FailsNextEvent, None) | (Loss::Hangs, _) => {}
        (Loss::FailsNextEvent, Some(_)) | (Loss::FailsOwnEvent, _) => _ = affected.remove(&queue),
    }
}

pub fn has_affected(handle: P) -> bool {
    AFFECTED.lock().unwrap().contains(&handle)
}

/// Returns whether a loss had reached it.
pub fn forget(handle: P) -> bool {
    AFFECTED.lock().unwrap().remove(&handle)
}
