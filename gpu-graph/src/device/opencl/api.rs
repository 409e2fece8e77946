//! Finds the OpenCL library and its entry points, and calls them.
//!
//! opencl3's own loader does not serve: it calls with Rust's convention where Windows has the
//! system's, ignores a wrong `OPENCL_DYLIB_PATH`, and does not see a preloaded library. Its
//! wrappers also create an event for every command, which doubles the cost of a launch.

#![allow(non_snake_case, reason = "the names are OpenCL's")]

use std::ffi::{c_char, c_void};
use std::sync::LazyLock;
use std::{env, ptr};

use bytemuck::Pod;
use cl3::memory::{cl_image_desc, cl_image_format};
use libloading::Library;
use opencl3::error_codes::{
    CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_SUCCESS,
    DLOPEN_FUNCTION_NOT_AVAILABLE, error_text,
};

use crate::{Error, ErrorKind, Result};

/// Any OpenCL handle.
pub type Raw = *mut c_void;
type StatusOut = *mut i32;
type SizeArray = *const usize;

/// Each group names the arguments that all its entry points end with, and what they return.
macro_rules! entry_points {
    ($($last:tt -> $result:ty { $($name:ident $first:tt;)* })*) => {
        /// One that the library lacks is only an error once it is called.
        pub struct EntryPoints {
            $($(pub $name: Option<entry_points!(@ $first $last $result)>,)*)*
        }

        impl EntryPoints {
            fn of(library: &'static Library) -> Self {
                Self {$($(
                    // SAFETY: the signatures are the specification's.
                    $name: unsafe { library.get(stringify!($name).as_bytes()) }.ok().map(|f| *f),
                )*)*}
            }
        }
    };
    (@ ($($first:ty),*) ($($last:ty),*) $result:ty) => {
        unsafe extern "system" fn($($first,)* $($last),*) -> $result
    };
}

entry_points! {
    () -> i32 {
        clGetPlatformIDs(u32, *mut Raw, *mut u32);
        clGetDeviceIDs(Raw, u64, u32, *mut Raw, *mut u32);
        clGetSupportedImageFormats(Raw, u64, u32, u32, *mut cl_image_format, *mut u32);
        clBuildProgram(Raw, u32, *const Raw, *const c_char, Raw, Raw);
        clSetKernelArg(Raw, u32, usize, *const c_void);
        clSetUserEventStatus(Raw, i32);
        clWaitForEvents(u32, *const Raw);
        clFlush(Raw);
        clFinish(Raw);
        clRetainContext(Raw);
        clRetainDevice(Raw);
        clRetainEvent(Raw);
        clRetainMemObject(Raw);
        clReleaseCommandQueue(Raw);
        clReleaseContext(Raw);
        clReleaseDevice(Raw);
        clReleaseEvent(Raw);
        clReleaseKernel(Raw);
        clReleaseMemObject(Raw);
        clReleaseProgram(Raw);
        clReleaseSampler(Raw);
    }
    (u32, usize, *mut c_void, *mut usize) -> i32 {
        clGetPlatformInfo(Raw);
        clGetDeviceInfo(Raw);
        clGetContextInfo(Raw);
        clGetMemObjectInfo(Raw);
        clGetProgramInfo(Raw);
        clGetProgramBuildInfo(Raw, Raw);
        clGetKernelInfo(Raw);
        clGetKernelArgInfo(Raw, u32);
        clGetKernelWorkGroupInfo(Raw, Raw);
        clGetEventInfo(Raw);
        clGetEventProfilingInfo(Raw);
    }
    (StatusOut) -> Raw {
        clCreateContext(*const isize, u32, *const Raw, Raw, Raw);
        clCreateCommandQueue(Raw, Raw, u64);
        clCreateCommandQueueWithProperties(Raw, Raw, *const u64);
        clCreateBuffer(Raw, u64, usize, *mut c_void);
        clCreateSubBuffer(Raw, u64, u32, *const c_void);
        clCreateImage(Raw, u64, *const cl_image_format, *const cl_image_desc, *mut c_void);
        clCreateSampler(Raw, u32, u32, u32);
        clCreateProgramWithSource(Raw, u32, *const *const c_char, SizeArray);
        clCreateProgramWithBinary(Raw, u32, *const Raw, SizeArray, *const *const u8, StatusOut);
        clCreateKernel(Raw, *const c_char);
        clCreateUserEvent(Raw);
        clEnqueueMapBuffer(Raw, Raw, u32, u64, usize, usize, u32, *const Raw, *mut Raw);
    }
    (u32, *const Raw, *mut Raw) -> i32 {
        clEnqueueNDRangeKernel(Raw, Raw, u32, SizeArray, SizeArray, SizeArray);
        clEnqueueBarrierWithWaitList(Raw);
        clEnqueueWriteBuffer(Raw, Raw, u32, usize, usize, *const c_void);
        clEnqueueReadBuffer(Raw, Raw, u32, usize, usize, *mut c_void);
        clEnqueueCopyBuffer(Raw, Raw, Raw, usize, usize, usize);
        clEnqueueFillBuffer(Raw, Raw, *const c_void, usize, usize, usize);
        clEnqueueWriteImage(Raw, Raw, u32, SizeArray, SizeArray, usize, usize, *const c_void);
        clEnqueueReadImage(Raw, Raw, u32, SizeArray, SizeArray, usize, usize, *mut c_void);
        clEnqueueCopyImage(Raw, Raw, Raw, SizeArray, SizeArray, SizeArray);
        clEnqueueCopyImageToBuffer(Raw, Raw, Raw, SizeArray, SizeArray, usize);
        clEnqueueCopyBufferToImage(Raw, Raw, Raw, usize, SizeArray, SizeArray);
        clEnqueueFillImage(Raw, Raw, *const c_void, SizeArray, SizeArray);
        clEnqueueUnmapMemObject(Raw, Raw, *mut c_void);
    }
}

// Only 32-bit Windows would crash with C's calling convention, so every build checks for it.
const _: fn(EntryPoints) -> Option<unsafe extern "system" fn(Raw) -> i32> = |all| all.clFinish;

pub static ENTRY_POINTS: LazyLock<Result<EntryPoints>> = LazyLock::new(|| {
    // Drivers leave threads and exit handlers behind, so the library stays for good.
    find_library().map(|library| EntryPoints::of(Box::leak(Box::new(library))))
});

fn find_library() -> Result<Library> {
    const USUAL_NAME: &str = if cfg!(windows) {
        "OpenCL.dll"
    } else if cfg!(target_os = "macos") {
        "/System/Library/Frameworks/OpenCL.framework/OpenCL"
    } else {
        "libOpenCL.so.1"
    };
    let missing = |message| Error::new(ErrorKind::NoLoader, message);
    let wanted = env::var_os("OPENCL_DYLIB_PATH").unwrap_or_default();
    if !wanted.is_empty() {
        let (wanted, mut causes) = (wanted.to_string_lossy(), Vec::new());
        let paths = wanted.split(';').filter(|path| !path.is_empty());
        let found = paths.map(open).find_map(|tried| tried.map_err(|e| causes.push(e)).ok());
        return found.ok_or_else(|| {
            let causes = causes.join("; ");
            missing(format!("OPENCL_DYLIB_PATH={wanted} names no OpenCL library ({causes})"))
        });
    }
    already_loaded().map_or_else(|| open(USUAL_NAME), Ok).map_err(|cause| {
        missing(format!(
            "the OpenCL loader is missing ({cause}); install it (`ocl-icd-libopencl1` on Debian, \
             `ocl-icd` on Fedora and Arch) and a driver for your device"
        ))
    })
}

fn open(path: &str) -> Result<Library, String> {
    // SAFETY: loading an OpenCL library has no precondition.
    let library = unsafe { Library::new(path) }.map_err(|cause| cause.to_string())?;
    is_opencl(&library).then_some(library).ok_or_else(|| format!("{path} has no OpenCL functions"))
}

/// What the program was linked against, or what a tool such as `oclgrind` has put in front of that.
fn already_loaded() -> Option<Library> {
    #[cfg(unix)]
    return Some(libloading::os::unix::Library::this().into()).filter(is_opencl);
    #[cfg(not(unix))]
    None
}

fn is_opencl(library: &Library) -> bool {
    // SAFETY: the symbol is not used.
    unsafe { library.get::<Raw>(b"clGetPlatformIDs") }.is_ok()
}

/// An error code, with the call or command that gave it.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{call} failed with {} ({code})", error_text(*code))]
pub struct Failure {
    pub call: &'static str,
    pub code: i32,
}

impl Failure {
    #[inline]
    pub fn check(call: &'static str, status: Option<i32>) -> Result<(), Self> {
        match status.unwrap_or(DLOPEN_FUNCTION_NOT_AVAILABLE) {
            CL_SUCCESS => Ok(()),
            code => Err(Self { call, code }),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let kind = match failure.code {
            CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY => ErrorKind::OutOfMemory,
            _ => ErrorKind::Driver,
        };
        Self::from_driver(kind, failure.code, failure.to_string())
    }
}

/// Calls an entry point that returns a status.
///
/// This and the macros below are only for this module's siblings, whose objects own the handles
/// that they pass.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        use $crate::device::opencl::api::{ENTRY_POINTS, Failure};
        let function = ENTRY_POINTS.as_ref().ok().and_then(|all| all.$name);
        // SAFETY: the arguments are valid for the call, as the specification defines it.
        Failure::check(stringify!($name), function.map(|function| unsafe { function($($argument),*) }))
    }};
}

/// Calls an entry point that returns an object and reports its status through a last argument.
macro_rules! create {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        use $crate::device::opencl::api::{ENTRY_POINTS, Failure};
        let (function, mut status) = (ENTRY_POINTS.as_ref().ok().and_then(|all| all.$name), 0);
        // SAFETY: the arguments are valid for the call, as the specification defines it.
        let object = function.map(|function| unsafe { function($($argument,)* &raw mut status) });
        Failure::check(stringify!($name), object.map(|_| status))
            .map(|()| object.unwrap_or(std::ptr::null_mut()))
    }};
}

/// A `clGet..Info` entry point, ready for [`query`] and [`query_list`].
macro_rules! info {
    ($name:ident($($argument:expr),*)) => {
        move |size, value, needed| call!($name($($argument,)* size, value, needed))
    };
}

/// Declares a type that owns one reference to an OpenCL object.
macro_rules! handle {
    ($name:ident, $release:ident) => {
        #[derive(Debug)]
        pub struct $name(pub $crate::device::opencl::api::Raw);

        // SAFETY: every OpenCL call is thread-safe but `clSetKernelArg`, which takes `&mut` here.
        unsafe impl Send for $name {}
        // SAFETY: as above.
        unsafe impl Sync for $name {}

        impl Drop for $name {
            fn drop(&mut self) {
                if let Err(failure) = call!($release(self.0)) {
                    $crate::sync::warn(format!("could not release an OpenCL object: {failure}"));
                }
            }
        }
    };
}

pub(super) use {call, create, handle, info};

/// Takes the room for an answer, where to put it, and where to put the room that it needs.
pub trait Info: Fn(usize, *mut c_void, *mut usize) -> Result<(), Failure> {}

impl<F: Fn(usize, *mut c_void, *mut usize) -> Result<(), Failure>> Info for F {}

pub fn query<T: Pod>(info: impl Info) -> Result<T, Failure> {
    let mut value = T::zeroed();
    info(size_of::<T>(), (&raw mut value).cast(), ptr::null_mut())?;
    Ok(value)
}

pub fn query_list<T: Pod>(info: impl Info) -> Result<Vec<T>, Failure> {
    let mut size = 0;
    info(0, ptr::null_mut(), &raw mut size)?;
    let mut list = vec![T::zeroed(); size.div_ceil(size_of::<T>())];
    if size > 0 {
        info(size, list.as_mut_ptr().cast(), ptr::null_mut())?;
    }
    Ok(list)
}

pub fn query_text(info: impl Info) -> Result<String, Failure> {
    let bytes = query_list::<u8>(info)?;
    Ok(String::from_utf8_lossy(&bytes).trim_matches(['\0', ' ', '\n']).into())
}

/// For an entry point that takes the room in a list, the list, and where to put its length.
pub fn enumerate<T: Copy>(
    blank: T,
    list: impl Fn(u32, *mut T, *mut u32) -> Result<(), Failure>,
) -> Result<Vec<T>, Failure> {
    let mut count = 0;
    list(0, ptr::null_mut(), &raw mut count)?;
    let mut all = vec![blank; count as usize];
    if count > 0 {
        list(count, all.as_mut_ptr(), ptr::null_mut())?;
    }
    Ok(all)
}

/// The handle behind the number that the rest of the library knows an object by.
#[inline]
pub fn raw(handle: usize) -> Raw {
    ptr::with_exposed_provenance_mut(handle)
}
