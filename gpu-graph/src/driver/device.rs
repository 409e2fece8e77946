//! Finds devices and asks what they can do.

use std::fmt;
use std::sync::{Mutex, PoisonError};

use bytemuck::Pod;
use cl3::platform::CL_PLATFORM_NAME;
use opencl3::device as cl;
use opencl3::error_codes::{CL_DEVICE_NOT_FOUND, CL_PLATFORM_NOT_FOUND_KHR};
use opencl3::platform::get_platforms;

use super::{Failure, Raw, query, query_list, query_text};
use crate::{Error, ErrorKind, Result};

/// What a device is and how much it holds. Prints as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// What [`Context::new`](crate::Context::new) takes.
    pub id: usize,
    /// The driver's name for it.
    pub name: String,
    /// Its class.
    pub kind: DeviceKind,
    /// The driver's name for itself.
    pub platform: String,
    /// The driver's version.
    pub driver_version: String,
    /// In bytes.
    pub total_memory: u64,
    /// The size of the largest buffer, in bytes.
    pub max_allocation: u64,
    /// The `__local` memory of one work-group, in bytes.
    pub local_memory: u64,
    /// The most work-items in one work-group.
    pub max_group_size: usize,
    /// Cores or multiprocessors.
    pub compute_units: u32,
    /// The OpenCL extensions that it has, such as `cl_khr_fp64`.
    pub extensions: Vec<String>,
}

/// The class of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A graphics processor.
    Gpu,
    /// A host processor.
    Cpu,
    /// Any other accelerator.
    Other,
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gibibytes = self.total_memory as f64 / f64::from(1 << 30);
        write!(f, "{} ({}, {gibibytes:.1} GiB)", self.name, self.platform)
    }
}

/// What the library checks or tunes by, beyond [`DeviceInfo`].
#[derive(Clone, Debug)]
pub struct Limits {
    pub group_extent: Vec<usize>,
    pub global_size: u64,
    pub constant_buffer: u64,
    /// The largest 2D and 3D image, if the device has images.
    pub image_extents: Option<[[usize; 3]; 2]>,
    pub shares_host_memory: bool,
    pub priority_hints: bool,
}

#[derive(Clone, Debug)]
pub struct Device {
    pub(super) raw: Raw,
    pub(super) platform: Raw,
    pub info: DeviceInfo,
    pub limits: Limits,
}

// SAFETY: the handles of platforms and root devices are valid on every thread, for good.
unsafe impl Send for Device {}
// SAFETY: as above.
unsafe impl Sync for Device {}

impl Device {
    /// Every device of every platform. Never empty.
    pub fn all() -> Result<Vec<Self>> {
        // PoCL shows no device to a thread that asks while another is starting it up.
        static DISCOVERY: Mutex<()> = Mutex::new(());
        let _alone = DISCOVERY.lock().unwrap_or_else(PoisonError::into_inner);
        if let Err(cause) = cl3::load_library() {
            let message = format!(
                "the OpenCL loader is missing ({cause}); install it (`ocl-icd-libopencl1` on \
                 Debian, `ocl-icd` on Fedora and Arch) and a driver for your device"
            );
            return Err(Error::new(ErrorKind::NoLoader, message));
        }
        let platforms = match get_platforms() {
            Err(error) if error.0 == CL_PLATFORM_NOT_FOUND_KHR => Vec::new(),
            found => found.map_err(|error| Failure { call: "clGetPlatformIDs", code: error.0 })?,
        };
        let (mut devices, mut broken) = (Vec::new(), None);
        for platform in platforms {
            match platform.get_devices(cl::CL_DEVICE_TYPE_ALL) {
                Ok(found) => {
                    for raw in found {
                        devices.push(Self::describe(devices.len(), raw, platform.id())?);
                    }
                }
                Err(error) if error.0 == CL_DEVICE_NOT_FOUND => {}
                // One broken driver must not hide the others.
                Err(error) => broken = Some(Failure { call: "clGetDeviceIDs", code: error.0 }),
            }
        }
        if devices.is_empty() {
            let cause = broken.map(|failure| format!(" ({failure})")).unwrap_or_default();
            let message = format!(
                "no OpenCL driver offers a device{cause}; install your GPU's driver, or PoCL to \
                 run on the CPU (`pocl-opencl-icd` on Debian, `pocl` on Fedora and Arch)"
            );
            return Err(Error::new(ErrorKind::NoDriver, message));
        }
        Ok(devices)
    }

    pub fn raw(&self) -> Raw {
        self.raw
    }

    fn describe(id: usize, raw: Raw, platform: Raw) -> Result<Self, Failure> {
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
        let image_extents = [
            [size(cl::CL_DEVICE_IMAGE2D_MAX_WIDTH)?, size(cl::CL_DEVICE_IMAGE2D_MAX_HEIGHT)?, 1],
            [
                size(cl::CL_DEVICE_IMAGE3D_MAX_WIDTH)?,
                size(cl::CL_DEVICE_IMAGE3D_MAX_HEIGHT)?,
                size(cl::CL_DEVICE_IMAGE3D_MAX_DEPTH)?,
            ],
        ];
        let has = |name| get::<u32>(raw, name).map(|flag| flag != 0);
        let limits = Limits {
            group_extent: query_list(info!(clGetDeviceInfo(
                raw,
                cl::CL_DEVICE_MAX_WORK_ITEM_SIZES
            )))?,
            global_size: u64::MAX
                >> (64 - get::<u32>(raw, cl::CL_DEVICE_ADDRESS_BITS)?.clamp(1, 64)),
            constant_buffer: get(raw, cl::CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE)?,
            image_extents: has(cl::CL_DEVICE_IMAGE_SUPPORT)?.then_some(image_extents),
            // OpenCL 2.0 deprecates the query, so a driver may refuse it.
            shares_host_memory: has(cl::CL_DEVICE_HOST_UNIFIED_MEMORY).unwrap_or(false),
            priority_hints: info.extensions.iter().any(|name| name == "cl_khr_priority_hints"),
        };
        Ok(Self { raw, platform, info, limits })
    }
}
