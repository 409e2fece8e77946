//! Finds the failures that polling a marker would miss.
//!
//! OpenCL only promises that a failure shows on the command that failed, and a hang in a blocking
//! wait. AMD's driver completes the next marker as if nothing had happened, and Intel's GPU driver
//! reports a hung command as submitted for ever. So every command gets an event, and a marker that
//! is long in coming gets a thread that blocks on it.
//!
//! Both cost time, so drivers that are known to do without are spared.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use super::api::{Failure, Raw};
use super::discovery::NVIDIA;
use super::event::{EventHandle, Polled};
use crate::device::{DeviceInfo, DeviceKind};
use crate::sync::lock;

/// How long a marker may be polled in vain before a thread blocks on it.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Vigil {
    /// If not, it only looks at the events that commands have anyway.
    pub is_thorough: bool,
    /// By queue, the commands that are not known to have succeeded, oldest first.
    unconfirmed: Mutex<HashMap<usize, VecDeque<Arc<EventHandle>>>>,
}

impl Vigil {
    /// A fault stays with NVIDIA's context and fails all that follows. On a CPU, it ends the process.
    pub fn of(device: &DeviceInfo) -> Option<Self> {
        let (is_thorough, unconfirmed) = (device.kind != DeviceKind::Cpu, Mutex::default());
        (device.platform != NVIDIA).then_some(Self { is_thorough, unconfirmed })
    }

    pub fn watch(&self, queue: Raw, command: Arc<EventHandle>) {
        lock(&self.unconfirmed).entry(queue.addr()).or_default().push_back(command);
    }

    /// For a queue that has failed. A hung command never ends, so it would hide all that follow it.
    pub fn give_up_on(&self, queue: Raw) {
        lock(&self.unconfirmed).remove(&queue.addr());
    }

    /// Looks at every command that has ended, on any queue, since a marker may have waited for it.
    /// Each failure is reported once.
    pub fn check(&self) -> Result<(), Failure> {
        let mut outcome = Ok(());
        for commands in lock(&self.unconfirmed).values_mut() {
            while let Some(oldest) = commands.front() {
                match oldest.poll() {
                    Ok(Polled::Pending) => break,
                    Ok(Polled::Complete) => {}
                    Ok(Polled::Failed(failure)) | Err(failure) => {
                        outcome = outcome.and(Err(failure))
                    }
                }
                commands.pop_front();
            }
        }
        outcome
    }
}

/// Watches one marker for a hang.
#[derive(Debug, Default)]
pub struct Sentinel {
    first_polled: OnceLock<Instant>,
    verdict: OnceLock<Arc<OnceLock<Failure>>>,
}

impl Sentinel {
    /// Call it whenever the marker is found pending. It does not block.
    pub fn check(&self, marker: &EventHandle) -> Result<(), Failure> {
        if self.first_polled.get_or_init(Instant::now).elapsed() < PATIENCE {
            return Ok(());
        }
        let verdict = match self.verdict.get() {
            Some(verdict) => verdict,
            None => {
                let (marker, verdict) = (marker.share()?, Arc::<OnceLock<_>>::default());
                let theirs = verdict.clone();
                let wait = move || marker.wait().map_err(|failure| theirs.set(failure));
                // If no thread can be had, the next poll tries again.
                if thread::Builder::new().name("gpu-graph-wait".into()).spawn(wait).is_err() {
                    return Ok(());
                }
                self.verdict.get_or_init(|| verdict)
            }
        };
        verdict.get().map_or(Ok(()), |&failure| Err(failure))
    }
}
