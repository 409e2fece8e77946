//! Finds devices and asks what they can do.

use std::sync::Mutex;
use std::{env, ptr};

use bytemuck::Pod;
use cl3::device::CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV;
use cl3::platform::CL_PLATFORM_NAME;
use gpu_graph_core::opencl_c::ImageKind;
use gpu_graph_core::wrapping::Fence;
use opencl3::device as cl;
use opencl3::error_codes::{CL_DEVICE_NOT_FOUND, CL_PLATFORM_NOT_FOUND_KHR};

use super::api::{
    ENTRY_POINTS, Failure, Raw, call, enumerate, info, query, query_list, query_text,
};
use crate::device::{Contraction, Description, DeviceInfo, DeviceKind, Limits};
use crate::sync::lock;
use crate::{Error, ErrorKind, Result};

/// The name of its platform.
pub const NVIDIA: &str = "NVIDIA CUDA";

/// A device that could be opened.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub(super) raw: Raw,
    pub(super) platform: Raw,
    pub description: Description,
    pub is_available: bool,
}

// SAFETY: the handles of platforms and devices are valid on every thread.
unsafe impl Send for Candidate {}
// SAFETY: as above.
unsafe impl Sync for Candidate {}

/// The devices of every platform, by id. One that cannot be described keeps its id, and does not
/// hide the others. At least one is sound.
pub fn discover() -> Result<Vec<Result<Candidate>>> {
    // PoCL shows no device to a thread that asks while another is starting it up.
    static DISCOVERY: Mutex<()> = Mutex::new(());
    let _alone = lock(&DISCOVERY);
    ENTRY_POINTS.as_ref().map_err(Error::clone)?;
    let platforms =
        enumerate(ptr::null_mut(), |room, list, count| call!(clGetPlatformIDs(room, list, count)));
    let platforms = match platforms {
        Err(failure) if failure.code == CL_PLATFORM_NOT_FOUND_KHR => Vec::new(),
        found => found?,
    };
    let (mut devices, mut last_failure) = (Vec::new(), None);
    for platform in platforms {
        let found = enumerate(ptr::null_mut(), |room, list, count| {
            call!(clGetDeviceIDs(platform, cl::CL_DEVICE_TYPE_ALL, room, list, count))
        });
        last_failure = found
            .as_ref()
            .err()
            .filter(|f| f.code != CL_DEVICE_NOT_FOUND)
            .copied()
            .or(last_failure);
        for raw in found.unwrap_or_default() {
            let described = Candidate::describe(devices.len(), raw, platform);
            last_failure = described.as_ref().err().copied().or(last_failure);
            devices.push(described.map_err(Error::from));
        }
    }
    if !devices.iter().any(Result::is_ok) {
        let cause = last_failure.map(|failure| format!(" ({failure})")).unwrap_or_default();
        let message = format!(
            "no OpenCL driver offers a device{cause}; install your GPU's driver, or PoCL to run \
             on the CPU (`pocl-opencl-icd` on Debian, `pocl` on Fedora and Arch)"
        );
        return Err(match last_failure {
            Some(failure) => Error::from_driver(ErrorKind::NoDriver, failure.code, message),
            None => Error::new(ErrorKind::NoDriver, message),
        });
    }
    Ok(devices)
}

impl Candidate {
    /// What other APIs know the device by, from `cl_khr_device_uuid`.
    #[cfg(feature = "cuda")]
    pub fn uuid(&self) -> Result<[u8; 16]> {
        Ok(query(info!(clGetDeviceInfo(self.raw, cl::CL_DEVICE_UUID_KHR)))?)
    }

    pub(super) fn describe(id: usize, raw: Raw, platform: Raw) -> Result<Self, Failure> {
        fn get<T: Pod>(device: Raw, name: u32) -> Result<T, Failure> {
            query(info!(clGetDeviceInfo(device, name)))
        }
        let text = |name| query_text(info!(clGetDeviceInfo(raw, name)));
        let size = |name| get::<usize>(raw, name);
        let class: u64 = get(raw, cl::CL_DEVICE_TYPE)?;
        let info = DeviceInfo {
            id,
            name: text(cl::CL_DEVICE_NAME)?,
            // A simulator claims every class.
            kind: match (class & cl::CL_DEVICE_TYPE_CPU, class & cl::CL_DEVICE_TYPE_GPU) {
                (1.., 0) => DeviceKind::Cpu,
                (0, 1..) => DeviceKind::Gpu,
                _ => DeviceKind::Other,
            },
            platform: query_text(info!(clGetPlatformInfo(platform, CL_PLATFORM_NAME)))?,
            driver_version: text(cl::CL_DRIVER_VERSION)?,
            total_memory: get(raw, cl::CL_DEVICE_GLOBAL_MEM_SIZE)?,
            max_allocation: get(raw, cl::CL_DEVICE_MAX_MEM_ALLOC_SIZE)?,
            local_memory: get(raw, cl::CL_DEVICE_LOCAL_MEM_SIZE)?,
            max_group_size: size(cl::CL_DEVICE_MAX_WORK_GROUP_SIZE)?,
            compute_units: get(raw, cl::CL_DEVICE_MAX_COMPUTE_UNITS)?,
            extensions: text(cl::CL_DEVICE_EXTENSIONS)?
                .split_whitespace()
                .map(Into::into)
                .collect(),
        };
        let (width, height) =
            (size(cl::CL_DEVICE_IMAGE2D_MAX_WIDTH)?, size(cl::CL_DEVICE_IMAGE2D_MAX_HEIGHT)?);
        let volume = [
            size(cl::CL_DEVICE_IMAGE3D_MAX_WIDTH)?,
            size(cl::CL_DEVICE_IMAGE3D_MAX_HEIGHT)?,
            size(cl::CL_DEVICE_IMAGE3D_MAX_DEPTH)?,
        ];
        let in_buffer = size(cl::CL_DEVICE_IMAGE_MAX_BUFFER_SIZE)?;
        let layers = size(cl::CL_DEVICE_IMAGE_MAX_ARRAY_SIZE)?;
        let image_extents = ImageKind::ALL.map(|kind| match kind {
            ImageKind::Image1d => [width, 1, 1],
            ImageKind::Image1dBuffer => [in_buffer, 1, 1],
            ImageKind::Image1dArray => [width, layers, 1],
            ImageKind::Image2d => [width, height, 1],
            ImageKind::Image2dArray => [width, height, layers],
            ImageKind::Image3d => volume,
        });
        let has = |name| get::<u32>(raw, name).map(|flag| flag != 0);
        let is_pocl = info.platform == "Portable Computing Language";
        let is_simulator = info.platform == "Oclgrind";
        let generation = || get::<u32>(raw, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV);
        let limits = Limits {
            is_simulator,
            group_extent: query_list(info!(clGetDeviceInfo(
                raw,
                cl::CL_DEVICE_MAX_WORK_ITEM_SIZES
            )))?,
            global_size: u64::MAX
                >> (64 - get::<u32>(raw, cl::CL_DEVICE_ADDRESS_BITS)?.clamp(1, 64)),
            // NVIDIA's driver silently keeps 32 bits, with a sign. Other GPUs may too.
            first_id: if info.kind == DeviceKind::Cpu { u64::MAX } else { i32::MAX as u64 },
            sub_buffer_alignment: (get::<u32>(raw, cl::CL_DEVICE_MEM_BASE_ADDR_ALIGN)? / 8).max(1)
                as usize,
            constant_buffer: get(raw, cl::CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE)?,
            image_extents: has(cl::CL_DEVICE_IMAGE_SUPPORT)?.then_some(image_extents),
            // OpenCL 2.0 deprecates the query, so a driver may refuse it.
            shares_host_memory: has(cl::CL_DEVICE_HOST_UNIFIED_MEMORY).unwrap_or(false),
            priority_hints: info.extensions.iter().any(|name| name == "cl_khr_priority_hints"),
            argument_bytes: size(cl::CL_DEVICE_MAX_PARAMETER_SIZE)?,
            contraction: match info.kind {
                _ if is_simulator => Contraction::WithinExpressions,
                DeviceKind::Cpu if is_pocl => Contraction::WithinExpressions,
                // As Intel's runtime for CPUs does.
                DeviceKind::Cpu => Contraction::Rewriting,
                // As NVIDIA's driver does.
                _ => Contraction::AcrossStatements,
            },
            fence: match info.kind {
                DeviceKind::Cpu if is_pocl => Some(Fence::Clang),
                _ if info.platform == NVIDIA && generation().is_ok_and(|it| it >= 7) => {
                    Some(Fence::Ptx)
                }
                _ => None,
            },
            // To give a binary, PoCL compiles every kernel once more.
            has_own_cache: is_pocl
                && env::var_os("POCL_KERNEL_CACHE").is_none_or(|value| value != "0"),
        };
        let is_available = has(cl::CL_DEVICE_AVAILABLE)?;
        Ok(Self { raw, platform, description: Description { info, limits }, is_available })
    }
}
