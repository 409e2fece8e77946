//! Holds each queue's commands until it is flushed, and notes its priority.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::{P, real};

/// Between `CL_QUEUE_PRIORITY_HIGH_KHR` and `CL_QUEUE_PRIORITY_LOW_KHR`.
const NO_PRIORITY: u64 = 2;

static QUEUES: Mutex<BTreeMap<P, Queue>> = Mutex::new(BTreeMap::new());

struct Queue {
    context: P,
    priority: u64,
    /// The user event behind which its unflushed commands wait.
    gate: Option<P>,
}

pub fn note_created(queue: P, context: P) {
    QUEUES.lock().unwrap().insert(queue, Queue { context, priority: NO_PRIORITY, gate: None });
}

pub fn set_priority(queue: P, priority: u64) {
    QUEUES.lock().unwrap().entry(queue).and_modify(|queue| queue.priority = priority);
}

pub fn priority(queue: P) -> u64 {
    QUEUES.lock().unwrap()[&queue].priority
}

/// Puts a closed gate in front of the next command, unless one is there.
pub fn hold(queue: P) {
    let mut queues = QUEUES.lock().unwrap();
    let Queue { context, gate, .. } = queues.get_mut(&queue).expect("it was created here");
    gate.get_or_insert_with(|| {
        let gate = real!(clCreateUserEvent(*context => P, 0 => P) -> P);
        real!(clEnqueueBarrierWithWaitList(queue => P, 1 => u32, &gate => *const P, 0 => P) -> i32);
        gate
    });
}

pub fn let_go(queue: P) {
    let gate = QUEUES.lock().unwrap().get_mut(&queue).and_then(|queue| queue.gate.take());
    if let Some(gate) = gate {
        real!(clSetUserEventStatus(gate => P, 0 => i32) -> i32);
        real!(clReleaseEvent(gate => P) -> i32);
    }
}
