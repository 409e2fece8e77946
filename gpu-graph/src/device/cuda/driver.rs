//! CUDA's driver: loading it, calling it, and the context that calls go to.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::sync::OnceLock;
use std::{fmt, ptr};

use cudarc::driver::sys::{self, CUcontext, CUdevice, CUdevice_attribute, CUresult};

use crate::sync::warn;
use crate::{Error, ErrorKind, Result};

/// It has all that is called here. cudarc would panic on an entry point that is missing.
const OLDEST_VERSION: i32 = 12_040;

/// A call that the driver has refused.
#[derive(Clone, Copy, Debug)]
pub struct Failure {
    pub call: &'static str,
    pub code: CUresult,
}

/// Calls an entry point. It is only for this module's siblings, whose objects own the handles that
/// they pass.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        // SAFETY: the arguments are valid for the call, as CUDA's manual defines it.
        match unsafe { cudarc::driver::sys::$name($($argument),*) } {
            cudarc::driver::sys::CUresult::CUDA_SUCCESS => Ok(()),
            code => Err($crate::device::cuda::driver::Failure { call: stringify!($name), code }),
        }
    };
}

/// Calls an entry point that puts its answer, a number or a handle, where its first argument says.
macro_rules! get {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let mut answer = Default::default();
        call!($name(&raw mut answer, $($argument),*)).map(|()| answer)
    }};
}

pub(super) use {call, get};

/// A handle of the driver's.
#[derive(Debug)]
pub struct Raw<T>(pub *mut T);

// SAFETY: the driver is thread-safe but for graphs, which are only used under a lock.
unsafe impl<T> Send for Raw<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Raw<T> {}

/// Loads and starts the driver, once. Nothing else here may be called before it has succeeded.
pub fn start() -> Result<()> {
    static STARTED: OnceLock<Result<()>> = OnceLock::new();
    let start = || {
        // SAFETY: it is NVIDIA's library, whose initialisers ask nothing of the caller.
        if !unsafe { sys::is_culib_present() } {
            let message = "CUDA's driver (libcuda) is not installed; it comes with NVIDIA's driver";
            return Err(Error::new(ErrorKind::NoDriver, message));
        }
        let unusable = |it| Error::from(it).leads_to(ErrorKind::NoDriver, "CUDA does not start");
        let version: i32 = get!(cuDriverGetVersion()).map_err(unusable)?;
        if version < OLDEST_VERSION {
            let (major, minor) = (version / 1000, version % 1000 / 10);
            let message = format!("the driver has CUDA {major}.{minor}, but 12.4 is needed");
            return Err(Error::new(ErrorKind::NoDriver, message));
        }
        call!(cuInit(0)).map_err(unusable)
    };
    STARTED.get_or_init(start).clone()
}

/// A reference to a device's primary context, which is the one that CUDA's libraries use.
#[derive(Debug)]
pub struct Primary {
    context: Raw<sys::CUctx_st>,
    device: CUdevice,
}

/// While it lives, this thread's calls go to a context. The thread then has its own back.
#[derive(Debug)]
pub struct Entered {
    has_pushed: bool,
    on_this_thread: PhantomData<CUcontext>,
}

impl Primary {
    /// `None` if CUDA does not show a device with that UUID.
    pub fn of(uuid: [u8; 16]) -> Result<Option<Self>, Failure> {
        for ordinal in 0..get!(cuDeviceGetCount())? {
            let (device, mut theirs) =
                (get!(cuDeviceGet(ordinal))?, sys::CUuuid { bytes: [0; 16] });
            // The first form names the card, and the second a partition of it.
            let mut is_it = call!(cuDeviceGetUuid(&raw mut theirs, device))
                .map(|()| bytemuck::bytes_of(&theirs.bytes) == uuid)?;
            is_it |= call!(cuDeviceGetUuid_v2(&raw mut theirs, device))
                .map(|()| bytemuck::bytes_of(&theirs.bytes) == uuid)?;
            if is_it {
                return Ok(Some(Self {
                    context: Raw(get!(cuDevicePrimaryCtxRetain(device))?),
                    device,
                }));
            }
        }
        Ok(None)
    }

    pub fn attribute(&self, name: CUdevice_attribute) -> Result<usize, Failure> {
        get!(cuDeviceGetAttribute(name, self.device)).map(|value: i32| value as usize)
    }

    /// If that fails, so does the next call, which reports it.
    #[inline]
    pub fn enter(&self) -> Entered {
        let is_current = get!(cuCtxGetCurrent()).is_ok_and(|it: CUcontext| it == self.context.0);
        let has_pushed = !is_current && call!(cuCtxPushCurrent_v2(self.context.0)).is_ok();
        Entered { has_pushed, on_this_thread: PhantomData }
    }
}

impl Drop for Primary {
    fn drop(&mut self) {
        released(call!(cuDevicePrimaryCtxRelease_v2(self.device)));
    }
}

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        if self.has_pushed {
            released(get!(cuCtxPopCurrent_v2()).map(|_: CUcontext| ()));
        }
    }
}

/// For a destructor. At the end of the process, the driver may have gone first.
pub fn released(outcome: Result<(), Failure>) {
    if let Err(failure) = outcome
        && failure.code != CUresult::CUDA_ERROR_DEINITIALIZED
    {
        warn(format!("could not release a CUDA object: {failure}"));
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut name = ptr::null();
        let name = match call!(cuGetErrorName(self.code, &raw mut name)) {
            // SAFETY: the driver has given a static string.
            Ok(()) => unsafe { CStr::from_ptr(name) }.to_string_lossy(),
            Err(_) => "an unknown error".into(),
        };
        write!(f, "{} failed with {name} ({})", self.call, self.code as i32)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let kind = match failure.code {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => ErrorKind::OutOfMemory,
            _ => ErrorKind::Driver,
        };
        Self::from_driver(kind, failure.code as i32, failure.to_string())
    }
}
