//! Chooses a device and the settings for it, and opens it.

use std::ffi::c_void;
use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fmt};

use super::Context;
#[cfg(doc)]
use crate::ErrorKind::*;
use crate::build::{Cache, Workshop};
use crate::compile::Compiler;
use crate::device::opencl::{self, Candidate, NVIDIA, OpenCl};
use crate::device::{Description, Device};
use crate::schedule::Engine;
use crate::{Api, DeviceInfo, DeviceKind, Error, ErrorKind, Result, profile};

/// The settings of a [`Context`] that is yet to be opened, from [`Context::builder`]. What is not
/// set comes from the environment.
///
/// ```
/// let ctx = gpu_graph::Context::builder().device(0).optimize(false).cache(None).open()?;
/// # Ok::<(), gpu_graph::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is opened until `open` is called"]
pub struct ContextBuilder {
    device: Option<usize>,
    api: Option<Api>,
    optimizes: Option<bool>,
    cache: Option<Option<PathBuf>>,
}

impl ContextBuilder {
    /// The device with this id; 0 is the first. By default it is the one of [`Context::open`].
    pub fn device(self, id: usize) -> Self {
        Self { device: Some(id), ..self }
    }

    /// The driver that runs the kernels. By default it is what `GPU_GRAPH_API` says, `opencl` or
    /// `cuda`, and else OpenCL. A device has the same id for both.
    pub fn api(self, api: Api) -> Self {
        Self { api: Some(api), ..self }
    }

    /// With `false`, every kernel runs exactly as it is written, by itself and with the sizes of its
    /// stage, which helps in debugging. By default it is `true`, unless `GPU_GRAPH_OPTIMIZE` is 0.
    pub fn optimize(self, enabled: bool) -> Self {
        Self { optimizes: Some(enabled), ..self }
    }

    /// The folder in which to keep binaries and tuning results between runs, or `None` to keep none.
    /// By default it is what `GPU_GRAPH_CACHE` says, a folder or `off`, and else the user's folder for
    /// caches. One that cannot be used only costs time.
    pub fn cache(self, folder: Option<PathBuf>) -> Self {
        Self { cache: Some(folder), ..self }
    }

    /// Opens the device.
    ///
    /// # Errors
    ///
    /// - [`NoLoader`] if OpenCL is not installed, or [`NoDriver`] if no driver has a device or
    ///   CUDA's does not start.
    /// - [`UnknownDevice`] if no device has the id, or matches `GPU_GRAPH_DEVICE`.
    /// - [`Unsupported`] if CUDA is asked for without the feature `cuda`, or for a device that is
    ///   not NVIDIA's. OpenCL never stands in for it.
    /// - [`InvalidArgument`] if one of the library's environment variables makes no sense.
    /// - [`Driver`] if the device cannot be opened.
    pub fn open(self) -> Result<Context> {
        let api = self.api.map_or_else(default_api, Ok)?;
        let open = opener(api)?;
        let device = self.find_device(api)?;
        let info = &device.description.info;
        tracing::debug!(device = %info, %api, "opening a context");
        let opened = open(device.clone()).map_err(|error| {
            let cause = if device.is_available { "" } else { ", which is not available" };
            error.leads_to(error.kind(), format_args!("could not open {}{cause}", info.name))
        });
        self.finish(opened?)
    }

    /// [`Context::from_raw`] with these settings. The handles choose the device, and are OpenCL's
    /// whatever `GPU_GRAPH_API` says.
    ///
    /// # Errors
    ///
    /// As for [`Context::from_raw`], and [`Unsupported`] if another [`api`](Self::api) is set.
    ///
    /// # Safety
    ///
    /// As for [`Context::from_raw`].
    pub unsafe fn adopt(self, context: *mut c_void, device: *mut c_void) -> Result<Context> {
        if let Some(api) = self.api.filter(|&api| api != Api::OpenCl) {
            let message = format!("a `cl_context` cannot be adopted through {api}; use OpenCL");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        // SAFETY: the caller's promise.
        let adopted = unsafe { OpenCl::adopt(context, device) }?;
        tracing::debug!(device = %adopted.description().info, "adopting a context");
        self.finish(Arc::new(adopted))
    }

    fn finish(self, device: Arc<dyn Device>) -> Result<Context> {
        profile::open_trace()?;
        let optimizes = self.optimizes.map_or_else(|| switch("GPU_GRAPH_OPTIMIZE"), Ok)?;
        let fuses = switch("GPU_GRAPH_FUSE")?;
        let cache = self.cache.unwrap_or_else(Cache::default_parent);
        let workshop = Workshop::new(device.clone(), cache.as_deref().map(Cache::inside));
        Ok(Context::around(Engine::new(device)?, Compiler::new(workshop, optimizes, fuses)))
    }

    fn find_device(&self, api: Api) -> Result<Candidate> {
        let mut devices = opencl::discover()?;
        let wanted = env::var_os("GPU_GRAPH_DEVICE").unwrap_or_default();
        let wanted = wanted.to_string_lossy();
        let id = match self.device {
            Some(id) if id < devices.len() => id,
            Some(id) => return Err(unknown(&devices, format_args!("the id {id}"))),
            None if api == Api::Cuda && wanted.trim().is_empty() => choose(&devices, NVIDIA)
                .ok_or_else(|| unknown(&devices, format_args!("CUDA, which needs NVIDIA's")))?,
            None => choose(&devices, wanted.trim())
                .ok_or_else(|| unknown(&devices, format_args!("GPU_GRAPH_DEVICE={wanted}")))?,
        };
        let broken =
            |error: Error| error.leads_to(error.kind(), format_args!("device {id} is broken"));
        let device = devices.swap_remove(id).map_err(broken)?;
        let info = &device.description.info;
        if api == Api::Cuda && info.platform != NVIDIA {
            let message = format!("CUDA needs a device of NVIDIA's, but device {id} is {info}");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(device)
    }
}

type Opener = fn(Candidate) -> Result<Arc<dyn Device>>;

/// It fails if the API cannot be had at all.
fn opener(api: Api) -> Result<Opener> {
    match api {
        Api::OpenCl => Ok(|device| Ok(Arc::new(OpenCl::open(device)?))),
        #[cfg(feature = "cuda")]
        Api::Cuda => {
            use crate::device::cuda::{Cuda, start};
            start()?;
            Ok(|device| Ok(Arc::new(Cuda::open(device)?)))
        }
        #[cfg(not(feature = "cuda"))]
        Api::Cuda => Err(Error::new(
            ErrorKind::Unsupported,
            "CUDA is asked for, but gpu-graph was built without its cargo feature `cuda`",
        )),
    }
}

fn default_api() -> Result<Api> {
    let name = env::var_os("GPU_GRAPH_API").unwrap_or_default();
    match name.to_string_lossy().to_lowercase().trim() {
        "" | "opencl" => Ok(Api::OpenCl),
        "cuda" => Ok(Api::Cuda),
        other => Err(Error::invalid(format!("GPU_GRAPH_API must be opencl or cuda, not {other}"))),
    }
}

/// An environment variable that is on unless it is 0.
fn switch(name: &str) -> Result<bool> {
    match env::var_os(name).unwrap_or_default().to_str() {
        Some("" | "1") => Ok(true),
        Some("0") => Ok(false),
        _ => Err(Error::invalid(format!("{name} must be 0 or 1"))),
    }
}

/// The id of the device that is wanted.
fn choose(devices: &[Result<Candidate>], wanted: &str) -> Option<usize> {
    if let Some(id) = wanted.parse().ok().filter(|&id| id < devices.len()) {
        return Some(id);
    }
    // A small number is a wrong id, but a long one may be a model's.
    if wanted.len() < 3 && wanted.parse::<usize>().is_ok() {
        return None;
    }
    let wanted = wanted.to_lowercase();
    let matches = devices.iter().flatten().filter(|device| {
        let DeviceInfo { name, platform, .. } = &device.description.info;
        [name, platform].iter().any(|name| name.to_lowercase().contains(&wanted))
    });
    let best = matches.rev().max_by_key(|device| {
        let Description { info, limits } = &device.description;
        (
            device.is_available,
            info.kind == DeviceKind::Gpu,
            !limits.shares_host_memory,
            info.compute_units,
        )
    });
    best.map(|device| device.description.info.id)
}

fn unknown(devices: &[Result<Candidate>], wanted: fmt::Arguments) -> Error {
    let sound = devices.iter().flatten().map(|device| &device.description.info);
    let list: Vec<_> = sound.map(|info| format!("{}: {info}", info.id)).collect();
    let message = format!("no OpenCL device matches {wanted}; the devices are {}", list.join("; "));
    Error::new(ErrorKind::UnknownDevice, message)
}
