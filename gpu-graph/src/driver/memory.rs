//! Buffers, images and pinned host memory.

use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cl3::memory as cl;

use super::{Context, Failure, Queue, Raw};
use crate::memory::ImageShape;
use crate::types::{ChannelType, Format};

handle!(Handle, clReleaseMemObject);

/// A buffer or an image.
#[derive(Debug)]
pub struct Memory {
    handle: Handle,
    /// Unlike the handle, never used again for other memory.
    pub(super) id: u64,
    pub(super) image: Option<ImageShape>,
}

impl Memory {
    pub fn buffer(context: &Context, bytes: usize) -> Result<Self, Failure> {
        Self::with_flags(context, 0, bytes, ptr::null_mut())
    }

    /// A buffer whose storage is the given host memory.
    ///
    /// # Safety
    /// The memory outlives every command on the buffer, and nothing else uses it until they end.
    pub unsafe fn over(context: &Context, host: *mut u8, bytes: usize) -> Result<Self, Failure> {
        Self::with_flags(context, cl::CL_MEM_USE_HOST_PTR, bytes, host)
    }

    pub fn image(context: &Context, shape: ImageShape) -> Result<Self, Failure> {
        let description = cl::cl_image_desc {
            image_type: image_type(shape.is_3d),
            image_width: shape.extent[0],
            image_height: shape.extent[1],
            image_depth: shape.extent[2],
            image_array_size: 0,
            image_row_pitch: 0,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: ptr::null_mut(),
        };
        let raw = create!(clCreateImage(
            context.raw(),
            cl::CL_MEM_READ_WRITE,
            &encode(shape.format),
            &description,
            ptr::null_mut(),
        ))?;
        Ok(Self::own(raw, Some(shape)))
    }

    /// Those of the library's formats that the device can both read and write.
    pub fn image_formats(context: &Context, is_3d: bool) -> Result<Vec<Format>, Failure> {
        let found = cl::get_supported_image_formats(
            context.raw(),
            cl::CL_MEM_READ_WRITE,
            image_type(is_3d),
        )
        .map_err(|code| Failure { call: "clGetSupportedImageFormats", code })?;
        let codes = |f: &cl::cl_image_format| (f.image_channel_order, f.image_channel_data_type);
        let is_found = |&format: &Format| found.iter().any(|f| codes(f) == codes(&encode(format)));
        Ok(Format::all().filter(is_found).collect())
    }

    pub fn raw(&self) -> Raw {
        self.handle.0
    }

    fn with_flags(cl: &Context, flags: u64, bytes: usize, host: *mut u8) -> Result<Self, Failure> {
        let raw =
            create!(clCreateBuffer(cl.raw(), cl::CL_MEM_READ_WRITE | flags, bytes, host.cast()))?;
        Ok(Self::own(raw, None))
    }

    fn own(raw: Raw, image: Option<ImageShape>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Self { handle: Handle(raw), id: NEXT_ID.fetch_add(1, Ordering::Relaxed), image }
    }
}

fn image_type(is_3d: bool) -> u32 {
    if is_3d { cl::CL_MEM_OBJECT_IMAGE3D } else { cl::CL_MEM_OBJECT_IMAGE2D }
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

/// Page-locked host memory: a buffer that stays mapped and that no command names. Transfers from
/// and to it need no staging in the driver, and overlap with kernels.
#[derive(Debug)]
pub struct Pinned {
    pub start: NonNull<u8>,
    buffer: Memory,
    queue: Arc<Queue>,
}

// SAFETY: a mapping belongs to the process, not to a thread, and this type never accesses it.
unsafe impl Send for Pinned {}
// SAFETY: as above.
unsafe impl Sync for Pinned {}

impl Pinned {
    /// Blocks until `queue` is empty, so that queue should carry no other work.
    pub fn new(context: &Context, queue: Arc<Queue>, bytes: usize) -> Result<Self, Failure> {
        let buffer =
            Memory::with_flags(context, cl::CL_MEM_ALLOC_HOST_PTR, bytes, ptr::null_mut())?;
        let start = create!(clEnqueueMapBuffer(
            queue.raw(),
            buffer.raw(),
            cl::CL_TRUE,
            cl::CL_MAP_READ | cl::CL_MAP_WRITE,
            0,
            bytes,
            0,
            ptr::null(),
            ptr::null_mut(),
        ))?;
        let code = opencl3::error_codes::CL_MAP_FAILURE;
        let start =
            NonNull::new(start.cast()).ok_or(Failure { call: "clEnqueueMapBuffer", code })?;
        Ok(Self { start, buffer, queue })
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        let (queue, buffer, start) = (self.queue.raw(), self.buffer.raw(), self.start.as_ptr());
        let unmapped = call!(clEnqueueUnmapMemObject(
            queue,
            buffer,
            start.cast(),
            0,
            ptr::null(),
            ptr::null_mut()
        ));
        if let Err(failure) = unmapped.and_then(|()| self.queue.flush()) {
            tracing::warn!(%failure, "could not unmap pinned memory");
        }
    }
}
