//! An OpenCL context on one device, and its samplers.

use std::ptr;

use cl3::memory as cl;
use opencl3::context::CL_CONTEXT_PLATFORM;

use super::{Device, Failure, Raw};
use crate::types::{Addressing, Filter};

handle!(Handle, clReleaseContext);
handle!(Sampler, clReleaseSampler);

#[derive(Debug)]
pub struct Context {
    handle: Handle,
    pub device: Device,
}

impl Context {
    pub fn new(device: Device) -> Result<Self, Failure> {
        let properties = [CL_CONTEXT_PLATFORM, device.platform as _, 0];
        let devices = &raw const device.raw;
        let raw = create!(clCreateContext(properties.as_ptr(), 1, devices, None, ptr::null_mut()))?;
        Ok(Self { handle: Handle(raw), device })
    }

    pub fn raw(&self) -> Raw {
        self.handle.0
    }
}

impl Sampler {
    pub fn new(context: &Context, sampler: crate::Sampler) -> Result<Self, Failure> {
        let addressing = match sampler.addressing {
            Addressing::ClampToEdge => cl::CL_ADDRESS_CLAMP_TO_EDGE,
            Addressing::ClampToBorder => cl::CL_ADDRESS_CLAMP,
            Addressing::Repeat => cl::CL_ADDRESS_REPEAT,
            Addressing::Mirror => cl::CL_ADDRESS_MIRRORED_REPEAT,
        };
        let filter = match sampler.filter {
            Filter::Nearest => cl::CL_FILTER_NEAREST,
            Filter::Linear => cl::CL_FILTER_LINEAR,
        };
        create!(clCreateSampler(context.raw(), sampler.normalized.into(), addressing, filter))
            .map(Self)
    }

    /// What a kernel takes as the argument.
    pub fn bytes(&self) -> [u8; size_of::<usize>()] {
        self.0.expose_provenance().to_ne_bytes()
    }
}
