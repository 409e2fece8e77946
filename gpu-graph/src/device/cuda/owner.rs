//! Owns what the driver has made for a device, and [retires](super::retirement) what is dropped.

use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use cudarc::driver::sys::{self, CUdeviceptr, CUresult};

use super::driver::{Entered, Primary, Raw, call, released};
use super::retirement::{Releaser, Retired};
use crate::sync::lock;

#[derive(Debug)]
pub enum Resource {
    Memory(CUdeviceptr),
    Pinned(Raw<c_void>),
    Module(Raw<sys::CUmod_st>),
    Stream(Raw<sys::CUstream_st>),
}

#[derive(Debug)]
pub struct Owner {
    /// Retired ones too, since they may still have work.
    streams: Mutex<Vec<Raw<sys::CUstream_st>>>,
    retired: Retired<Resource>,
    /// Untimed ones, to be recorded again.
    pub spare_events: Mutex<Vec<Raw<sys::CUevent_st>>>,
    pub primary: Primary,
}

/// Retires a resource when it is dropped.
#[derive(Debug)]
pub struct Owned {
    resource: Option<Resource>,
    bytes: usize,
    owner: Arc<Owner>,
}

impl Owner {
    pub fn new(primary: Primary) -> Arc<Self> {
        let (streams, retired, spare_events) = Default::default();
        Arc::new(Self { streams, retired, spare_events, primary })
    }

    #[inline]
    pub fn enter(&self) -> Entered {
        self.primary.enter()
    }

    pub fn own(self: &Arc<Self>, resource: Resource, bytes: usize) -> Owned {
        if let Resource::Stream(stream) = &resource {
            lock(&self.streams).push(Raw(stream.0));
        }
        Owned { resource: Some(resource), bytes, owner: self.clone() }
    }
}

impl Releaser for Owner {
    type Resource = Resource;

    fn retired(&self) -> &Retired<Resource> {
        &self.retired
    }

    fn is_idle(&self) -> bool {
        let _entered = self.enter();
        !lock(&self.streams).iter().any(|stream| {
            call!(cuStreamQuery(stream.0))
                .is_err_and(|it| it.code == CUresult::CUDA_ERROR_NOT_READY)
        })
    }

    fn release(&self, resources: Vec<Resource>) {
        let _entered = self.enter();
        // Freeing would wait too, but may hold up other threads' calls meanwhile. A fault stays with
        // the context, and so is reported to whoever asks next.
        _ = call!(cuCtxSynchronize());
        for resource in resources {
            released(match resource {
                Resource::Memory(address) => call!(cuMemFree_v2(address)),
                Resource::Pinned(start) => call!(cuMemFreeHost(start.0)),
                Resource::Module(module) => call!(cuModuleUnload(module.0)),
                Resource::Stream(gone) => {
                    lock(&self.streams).retain(|stream| stream.0 != gone.0);
                    call!(cuStreamDestroy_v2(gone.0))
                }
            });
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        // Something is only left if no thread could be had for it.
        self.release_now();
        let _entered = self.enter();
        lock(&self.spare_events).drain(..).for_each(|it| released(call!(cuEventDestroy_v2(it.0))));
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        if let Some(resource) = self.resource.take() {
            self.owner.retire(resource, self.bytes);
        }
    }
}
