//! Releases what has been dropped, on a thread that only exists while there is some.
//!
//! Freeing memory or unloading a module waits for all work on the device, other libraries' too, but
//! dropping must not block. So what is dropped is *retired*, and released once our streams are idle,
//! or there is much of it, or the device is full.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crate::sync::lock;

/// With more, a device that is never idle is waited for.
const MOST_RESOURCES: usize = 64;
const MOST_BYTES: usize = 256 << 20;
/// Between two looks at a busy device.
const PAUSE: Duration = Duration::from_millis(4);

static BUSY_THREADS: AtomicUsize = AtomicUsize::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// Releases nothing more, and waits for what is under way, since the driver is about to go.
pub fn wind_down(deadline: Instant) {
    IS_EXITING.store(true, SeqCst);
    while BUSY_THREADS.load(SeqCst) > 0 && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(1));
    }
}

#[derive(Debug)]
pub struct Retired<Resource> {
    /// Held while any are being released, so that a full device can wait for them.
    turn: Mutex<()>,
    waiting: Mutex<Waiting<Resource>>,
}

#[derive(Debug)]
struct Waiting<Resource> {
    /// The oldest first, each with its bytes.
    resources: Vec<(Resource, usize)>,
    has_thread: bool,
}

impl<Resource> Default for Retired<Resource> {
    fn default() -> Self {
        let waiting = Waiting { resources: Vec::new(), has_thread: false };
        Self { turn: Mutex::default(), waiting: waiting.into() }
    }
}

pub trait Releaser: Send + Sync + Sized + 'static {
    type Resource;

    fn retired(&self) -> &Retired<Self::Resource>;

    /// Whether all work that we have given the device has ended.
    fn is_idle(&self) -> bool;

    /// It waits for the device first.
    fn release(&self, resources: Vec<Self::Resource>);

    /// It never waits for the device. If no thread can be had, the resource goes with the next.
    fn retire(self: &Arc<Self>, resource: Self::Resource, bytes: usize) {
        let mut waiting = lock(&self.retired().waiting);
        waiting.resources.push((resource, bytes));
        if !waiting.has_thread {
            let this = self.clone();
            BUSY_THREADS.fetch_add(1, SeqCst);
            let spawned = thread::Builder::new().name("gpu-graph-free".into()).spawn(|| work(this));
            waiting.has_thread = spawned.is_ok();
            BUSY_THREADS.fetch_sub(usize::from(spawned.is_err()), SeqCst);
        }
    }

    /// Afterwards all is gone that was retired before, whichever thread has released it.
    fn release_now(&self) {
        let _turn = lock(&self.retired().turn);
        let count = lock(&self.retired().waiting).resources.len();
        release_oldest(self, count);
    }
}

fn work(releaser: Arc<impl Releaser>) {
    let Retired { turn, waiting } = releaser.retired();
    while !IS_EXITING.load(SeqCst) {
        let turn = lock(turn);
        let (count, bytes) = {
            let Waiting { resources, has_thread } = &mut *lock(waiting);
            *has_thread = !resources.is_empty();
            (resources.len(), resources.iter().map(|&(_, bytes)| bytes).sum::<usize>())
        };
        if count == 0 {
            break;
        }
        if count > MOST_RESOURCES || bytes > MOST_BYTES || releaser.is_idle() {
            release_oldest(&*releaser, count);
        } else {
            drop(turn);
            thread::sleep(PAUSE);
        }
    }
    // The last reference releases the context, which is too late once the driver is going.
    if IS_EXITING.load(SeqCst) {
        std::mem::forget(releaser)
    } else {
        drop(releaser)
    }
    BUSY_THREADS.fetch_sub(1, SeqCst);
}

/// The caller has the turn.
fn release_oldest(releaser: &impl Releaser, count: usize) {
    if count > 0 {
        let mut waiting = lock(&releaser.retired().waiting);
        let resources = waiting.resources.drain(..count).map(|(resource, _)| resource).collect();
        drop(waiting);
        releaser.release(resources);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{Receiver, Sender, channel};

    use super::*;

    /// A release says that it has begun, and then blocks while the gate is held.
    struct Model {
        retired: Retired<usize>,
        is_idle: AtomicBool,
        begun: Sender<Vec<usize>>,
        gate: Mutex<()>,
        released: AtomicUsize,
    }

    impl Releaser for Model {
        type Resource = usize;

        fn retired(&self) -> &Retired<usize> {
            &self.retired
        }

        fn is_idle(&self) -> bool {
            self.is_idle.load(SeqCst)
        }

        fn release(&self, resources: Vec<usize>) {
            let count = resources.len();
            _ = self.begun.send(resources);
            drop(lock(&self.gate));
            self.released.fetch_add(count, SeqCst);
        }
    }

    fn model(is_idle: bool) -> (Arc<Model>, Receiver<Vec<usize>>) {
        let ((begun, releases), (retired, gate, released)) = (channel(), Default::default());
        (Arc::new(Model { retired, is_idle: is_idle.into(), begun, gate, released }), releases)
    }

    const FOR_EVER: Duration = Duration::from_secs(60);

    #[test]
    fn a_little_stays_until_the_device_is_idle() {
        let (model, releases) = model(false);
        model.retire(1, MOST_BYTES);
        assert!(releases.recv_timeout(10 * PAUSE).is_err());
        model.is_idle.store(true, SeqCst);
        assert_eq!(releases.recv_timeout(FOR_EVER), Ok(vec![1]));
    }

    #[test]
    fn many_bytes_or_many_resources_go_from_a_device_that_is_never_idle() {
        let (model, releases) = model(false);
        for (count, bytes) in [(2, MOST_BYTES / 2 + 1), (MOST_RESOURCES + 1, 0)] {
            (0..count).for_each(|resource| model.retire(resource, bytes));
            assert_eq!(releases.recv_timeout(FOR_EVER), Ok((0..count).collect()));
        }
    }

    #[test]
    fn a_release_that_blocks_holds_up_a_full_device_but_no_drop() {
        let (model, releases) = model(true);
        let gate = lock(&model.gate);
        model.retire(1, 0);
        releases.recv_timeout(FOR_EVER).unwrap();
        thread::scope(|scope| {
            let full = scope.spawn(|| (model.release_now(), model.released.load(SeqCst)).1);
            thread::sleep(10 * PAUSE);
            model.retire(2, 0);
            drop(gate);
            assert_eq!(full.join().unwrap(), 2);
        });
    }
}
