//! Buffers, images, samplers and pinned host memory.

use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use cl3::memory as cl;
use gpu_graph_core::opencl_c::ImageKind;

use super::api::{Failure, Raw, call, create, enumerate, handle, raw};
use super::queue::QueueHandle;
use crate::device::objects::Object;
use crate::device::{ImageShape, Layout, Memory, Pinned};
use crate::sync::warn;
use crate::types::{Addressing, ChannelType, Filter, Format, Sampler};
use crate::{Error, Result};

handle!(MemoryHandle, clReleaseMemObject);
handle!(SamplerHandle, clReleaseSampler);

/// Its contents are not initialised.
pub fn create(context: Raw, layout: Layout) -> Result<Memory, Failure> {
    let new_buffer = || buffer(context, 0, layout.bytes, ptr::null_mut());
    let Some(shape) = layout.image else {
        return new_buffer()
            .map(|handle| Memory::new(handle.0.expose_provenance(), layout, handle));
    };
    let storage = (shape.kind == ImageKind::Image1dBuffer).then(new_buffer).transpose()?;
    let handle = image(context, shape, storage.as_ref())?;
    let buffer = storage.as_ref().map(|buffer| buffer.0.expose_provenance());
    Ok(Memory { buffer, ..Memory::new(handle.0.expose_provenance(), layout, (handle, storage)) })
}

/// # Safety
/// As for [`Device::borrow_host_memory`](crate::device::Device::borrow_host_memory).
pub unsafe fn borrow(context: Raw, start: *mut u8, bytes: usize) -> Result<Memory, Failure> {
    let handle = buffer(context, cl::CL_MEM_USE_HOST_PTR, bytes, start)?;
    let memory = Memory::new(handle.0.expose_provenance(), Layout { image: None, bytes }, handle);
    Ok(Memory { borrowed: Some(start.addr()), ..memory })
}

/// It starts at a multiple of the device's alignment.
pub fn sub_buffer(whole: &Memory, bytes: Range<usize>) -> Result<Memory, Failure> {
    let (region, kind) = ([bytes.start, bytes.len()], cl::CL_BUFFER_CREATE_TYPE_REGION);
    let part = create!(clCreateSubBuffer(raw(whole.handle), 0, kind, region.as_ptr().cast()))?;
    let layout = Layout { image: None, bytes: bytes.len() };
    Ok(Memory::new(part.expose_provenance(), layout, MemoryHandle(part)))
}

fn buffer(context: Raw, flags: u64, bytes: usize, host: *mut u8) -> Result<MemoryHandle, Failure> {
    create!(clCreateBuffer(context, cl::CL_MEM_READ_WRITE | flags, bytes, host.cast()))
        .map(MemoryHandle)
}

fn image(
    context: Raw,
    shape: ImageShape,
    storage: Option<&MemoryHandle>,
) -> Result<MemoryHandle, Failure> {
    let [width, height, depth, layers] = match (shape.kind, shape.extent) {
        (ImageKind::Image1dArray, [width, layers, _]) => [width, 1, 1, layers],
        (ImageKind::Image2dArray, [width, height, layers]) => [width, height, 1, layers],
        (_, [width, height, depth]) => [width, height, depth, 0],
    };
    let description = cl::cl_image_desc {
        image_type: image_type(shape.kind),
        image_width: width,
        image_height: height,
        image_depth: depth,
        image_array_size: layers,
        image_row_pitch: 0,
        image_slice_pitch: 0,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: storage.map_or(ptr::null_mut(), |buffer| buffer.0),
    };
    let (flags, format) = (cl::CL_MEM_READ_WRITE, encode(shape.format));
    create!(clCreateImage(context, flags, &format, &description, ptr::null_mut())).map(MemoryHandle)
}

pub fn image_formats(context: Raw, kind: ImageKind) -> Result<Vec<Format>, Failure> {
    let blank = cl::cl_image_format { image_channel_order: 0, image_channel_data_type: 0 };
    let (flags, kind) = (cl::CL_MEM_READ_WRITE, image_type(kind));
    let found = enumerate(blank, |room, list, count| {
        call!(clGetSupportedImageFormats(context, flags, kind, room, list, count))
    })?;
    let codes = |f: &cl::cl_image_format| (f.image_channel_order, f.image_channel_data_type);
    let is_found = |&format: &Format| found.iter().any(|f| codes(f) == codes(&encode(format)));
    Ok(Format::all().filter(is_found).collect())
}

fn image_type(kind: ImageKind) -> u32 {
    match kind {
        ImageKind::Image1d => cl::CL_MEM_OBJECT_IMAGE1D,
        ImageKind::Image1dBuffer => cl::CL_MEM_OBJECT_IMAGE1D_BUFFER,
        ImageKind::Image1dArray => cl::CL_MEM_OBJECT_IMAGE1D_ARRAY,
        ImageKind::Image2d => cl::CL_MEM_OBJECT_IMAGE2D,
        ImageKind::Image2dArray => cl::CL_MEM_OBJECT_IMAGE2D_ARRAY,
        ImageKind::Image3d => cl::CL_MEM_OBJECT_IMAGE3D,
    }
}

fn encode(format: Format) -> cl::cl_image_format {
    cl::cl_image_format {
        image_channel_order: match format.channels {
            1 => cl::CL_R,
            2 => cl::CL_RG,
            _ => cl::CL_RGBA,
        },
        image_channel_data_type: match format.channel {
            ChannelType::Unorm8 => cl::CL_UNORM_INT8,
            ChannelType::Unorm16 => cl::CL_UNORM_INT16,
            ChannelType::Snorm8 => cl::CL_SNORM_INT8,
            ChannelType::Snorm16 => cl::CL_SNORM_INT16,
            ChannelType::U8 => cl::CL_UNSIGNED_INT8,
            ChannelType::U16 => cl::CL_UNSIGNED_INT16,
            ChannelType::U32 => cl::CL_UNSIGNED_INT32,
            ChannelType::I8 => cl::CL_SIGNED_INT8,
            ChannelType::I16 => cl::CL_SIGNED_INT16,
            ChannelType::I32 => cl::CL_SIGNED_INT32,
            ChannelType::F16 => cl::CL_HALF_FLOAT,
            ChannelType::F32 => cl::CL_FLOAT,
        },
    }
}

pub fn sampler(context: Raw, sampler: Sampler) -> Result<SamplerHandle> {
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
    Ok(SamplerHandle(create!(clCreateSampler(context, normalized, addressing, filter))?))
}

/// A buffer that stays mapped and that no command names. Transfers from and to the mapping need no
/// staging in the driver, and overlap with kernels.
#[derive(Debug)]
struct Mapping {
    address: usize,
    buffer: MemoryHandle,
    queue: Arc<QueueHandle>,
}

/// Blocks until `queue` is empty, so that queue should carry no other work.
pub fn pin(context: Raw, queue: &Arc<QueueHandle>, bytes: usize) -> Option<Pinned> {
    let buffer = buffer(context, cl::CL_MEM_ALLOC_HOST_PTR, bytes, ptr::null_mut()).ok()?;
    let (blocks, flags) = (cl::CL_TRUE, cl::CL_MAP_READ | cl::CL_MAP_WRITE);
    let (waits, event) = (ptr::null(), ptr::null_mut());
    let start =
        create!(clEnqueueMapBuffer(queue.0, buffer.0, blocks, flags, 0, bytes, 0, waits, event));
    let start = NonNull::new(start.ok()?.cast::<u8>())?;
    let mapping =
        Mapping { address: start.as_ptr().expose_provenance(), buffer, queue: queue.clone() };
    Some(Pinned { start, _object: Object::new(mapping) })
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let (queue, start) = (self.queue.0, ptr::with_exposed_provenance_mut(self.address));
        let (waits, event) = (ptr::null(), ptr::null_mut());
        let unmapped = call!(clEnqueueUnmapMemObject(queue, self.buffer.0, start, 0, waits, event));
        if let Err(failure) = unmapped.and_then(|()| call!(clFlush(queue))) {
            warn(format!("could not unmap pinned memory: {failure}"));
        }
    }
}
