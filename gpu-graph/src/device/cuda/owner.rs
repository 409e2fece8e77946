//! Owns what the driver has made for a device, and releases it at a good moment.
//!
//! Freeing memory or unloading a module waits for all work on the device, but dropping must not
//! block. So what is dropped is *retired*, and released once every stream is idle, or when a call
//! that may block needs the room.

use std::ffi::c_void;
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use cudarc::driver::sys::{self, CUdeviceptr, CUresult};

use super::driver::{Entered, Primary, Raw, call, released};
use crate::sync::lock;

/// With more, a device that is never idle is waited for by the next call that may block.
const MOST_RETIRED: usize = 64;

#[derive(Debug)]
pub enum Resource {
    Memory(CUdeviceptr),
    Pinned(Raw<c_void>),
    Module(Raw<sys::CUmod_st>),
    Stream(Raw<sys::CUstream_st>),
}

#[derive(Debug)]
pub struct Owner {
    state: Mutex<State>,
    has_retired: AtomicBool,
    pub primary: Primary,
}

#[derive(Debug, Default)]
struct State {
    /// Retired ones too, since they may still have work.
    streams: Vec<Raw<sys::CUstream_st>>,
    retired: Vec<Resource>,
}

/// Retires a resource when it is dropped.
#[derive(Debug)]
pub struct Owned {
    resource: Option<Resource>,
    owner: Arc<Owner>,
}

impl Owner {
    pub fn new(primary: Primary) -> Arc<Self> {
        Arc::new(Self { state: Mutex::default(), has_retired: false.into(), primary })
    }

    #[inline]
    pub fn enter(&self) -> Entered {
        self.primary.enter()
    }

    pub fn own(self: &Arc<Self>, resource: Resource) -> Owned {
        if let Resource::Stream(stream) = &resource {
            lock(&self.state).streams.push(Raw(stream.0));
        }
        Owned { resource: Some(resource), owner: self.clone() }
    }

    #[inline]
    pub fn release_if_idle(&self) {
        if !self.has_retired.load(Relaxed) {
            return;
        }
        let _entered = self.enter();
        let is_busy = |stream: &Raw<_>| {
            call!(cuStreamQuery(stream.0))
                .is_err_and(|it| it.code == CUresult::CUDA_ERROR_NOT_READY)
        };
        let mut state = lock(&self.state);
        if !state.streams.iter().any(is_busy) {
            let retired = self.take_retired(&mut state);
            drop(state);
            retired.into_iter().for_each(Resource::release);
        }
    }

    /// It may block.
    pub fn release_if_many(&self) {
        if lock(&self.state).retired.len() > MOST_RETIRED {
            self.release_now();
        }
    }

    /// Waits for the device if anything is retired, and says whether it was.
    pub fn release_now(&self) -> bool {
        let retired = self.take_retired(&mut lock(&self.state));
        if retired.is_empty() {
            return false;
        }
        let _entered = self.enter();
        // A fault stays with the context, and so is reported to whoever asks next.
        _ = call!(cuCtxSynchronize());
        retired.into_iter().for_each(Resource::release);
        true
    }

    fn take_retired(&self, State { streams, retired }: &mut State) -> Vec<Resource> {
        self.has_retired.store(false, Relaxed);
        for resource in &*retired {
            if let Resource::Stream(gone) = resource {
                streams.retain(|stream| stream.0 != gone.0);
            }
        }
        mem::take(retired)
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.release_now();
    }
}

impl Resource {
    fn release(self) {
        released(match self {
            Self::Memory(address) => call!(cuMemFree_v2(address)),
            Self::Pinned(start) => call!(cuMemFreeHost(start.0)),
            Self::Module(module) => call!(cuModuleUnload(module.0)),
            Self::Stream(stream) => call!(cuStreamDestroy_v2(stream.0)),
        });
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let mut state = lock(&self.owner.state);
        state.retired.extend(self.resource.take());
        self.owner.has_retired.store(true, Relaxed);
        drop(state);
        self.owner.release_if_idle();
    }
}
