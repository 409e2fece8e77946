//! An OpenCL context on one device, and its samplers.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ptr;
use std::sync::Mutex;

use cl3::context::CL_CONTEXT_PLATFORM;
use cl3::memory as cl;

use super::{Device, Failure, Raw};
use crate::sync::lock;
use crate::types::{Addressing, Filter, Sampler};
use crate::{Error, Result};

handle!(Handle, clReleaseContext);
handle!(SamplerHandle, clReleaseSampler);

#[derive(Debug)]
pub struct Context {
    samplers: Mutex<HashMap<Sampler, SamplerHandle>>,
    handle: Handle,
    pub device: Device,
}

impl Context {
    pub fn new(device: Device) -> Result<Self, Failure> {
        let properties = [CL_CONTEXT_PLATFORM, device.platform as _, 0];
        let devices = &raw const device.raw;
        let raw = create!(clCreateContext(properties.as_ptr(), 1, devices, None, ptr::null_mut()))?;
        Ok(Self { samplers: Mutex::default(), handle: Handle(raw), device })
    }

    pub fn raw(&self) -> Raw {
        self.handle.0
    }

    /// The bytes to pass for a sampler, which then lives as long as the context.
    pub fn sampler(&self, sampler: Sampler) -> Result<[u8; size_of::<Raw>()]> {
        let addressing = match (sampler.addressing, sampler.normalized) {
            (Addressing::ClampToEdge, _) => cl::CL_ADDRESS_CLAMP_TO_EDGE,
            (Addressing::ClampToBorder, _) => cl::CL_ADDRESS_CLAMP,
            (Addressing::Repeat, true) => cl::CL_ADDRESS_REPEAT,
            (Addressing::Mirror, true) => cl::CL_ADDRESS_MIRRORED_REPEAT,
            _ => return Err(Error::invalid("only `Sampler::normalized` can repeat or mirror")),
        };
        let filter = match sampler.filter {
            Filter::Nearest => cl::CL_FILTER_NEAREST,
            Filter::Linear => cl::CL_FILTER_LINEAR,
        };
        let normalized = sampler.normalized.into();
        let raw = match lock(&self.samplers).entry(sampler) {
            Entry::Occupied(known) => known.get().0,
            Entry::Vacant(place) => {
                let raw = create!(clCreateSampler(self.raw(), normalized, addressing, filter))?;
                place.insert(SamplerHandle(raw)).0
            }
        };
        Ok(raw.expose_provenance().to_ne_bytes())
    }
}
