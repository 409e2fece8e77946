//! The only module that talks to OpenCL.
//!
//! It calls the entry points that opencl3 loads, and not opencl3's wrappers: those create an event
//! for every command, which doubles the cost of a launch, and panic when a release fails.

/// Calls an entry point that returns a status.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let status = cl3::load_library().as_ref().ok().and_then(|cl| cl.$name($($argument),*));
        $crate::driver::Failure::check(stringify!($name), status)
    }};
}

/// Calls an entry point that returns an object and reports its status through a last argument.
macro_rules! create {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let mut status = 0;
        let library = cl3::load_library().as_ref().ok();
        let object = library.and_then(|cl| cl.$name($($argument,)* &raw mut status));
        $crate::driver::Failure::check(stringify!($name), object.map(|_| status))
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
    ($(#[$doc:meta])* $name:ident, $release:ident) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name($crate::driver::Raw);

        // SAFETY: every OpenCL call is thread-safe but `clSetKernelArg`, which takes `&mut` here.
        unsafe impl Send for $name {}
        // SAFETY: as above.
        unsafe impl Sync for $name {}

        impl Drop for $name {
            fn drop(&mut self) {
                if let Err(failure) = call!($release(self.0)) {
                    tracing::warn!(%failure, "could not release an OpenCL object");
                }
            }
        }
    };
}

mod context;
mod device;
mod event;
mod memory;
mod program;
mod queue;

use std::ffi::c_void;
use std::ptr;

use bytemuck::Pod;
use opencl3::error_codes::{
    CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_SUCCESS,
    DLOPEN_FUNCTION_NOT_AVAILABLE, error_text,
};

pub use context::Context;
pub use device::{Device, DeviceInfo, DeviceKind};
pub use event::{Event, Status};
pub use memory::{Memory, Pinned};
pub use program::{Declared, Kernel, Program};
pub use queue::{Command, Place, Queue, WorkSize};

use crate::{Error, ErrorKind};

/// Any OpenCL handle.
pub type Raw = *mut c_void;

/// An error code, with the call or command that gave it.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{call} failed with {} ({code})", error_text(*code))]
pub struct Failure {
    call: &'static str,
    code: i32,
}

impl Failure {
    #[inline]
    fn check(call: &'static str, status: Option<i32>) -> Result<(), Self> {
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
        Self::new(kind, failure.to_string())
    }
}

/// Takes the room for an answer, where to put it, and where to put the room that it needs.
trait Info: Fn(usize, *mut c_void, *mut usize) -> Result<(), Failure> {}

impl<F: Fn(usize, *mut c_void, *mut usize) -> Result<(), Failure>> Info for F {}

fn query<T: Pod>(info: impl Info) -> Result<T, Failure> {
    let mut value = T::zeroed();
    info(size_of::<T>(), (&raw mut value).cast(), ptr::null_mut())?;
    Ok(value)
}

fn query_list<T: Pod>(info: impl Info) -> Result<Vec<T>, Failure> {
    let mut size = 0;
    info(0, ptr::null_mut(), &raw mut size)?;
    let mut list = vec![T::zeroed(); size.div_ceil(size_of::<T>())];
    if size > 0 {
        info(size, list.as_mut_ptr().cast(), ptr::null_mut())?;
    }
    Ok(list)
}

fn query_text(info: impl Info) -> Result<String, Failure> {
    let bytes = query_list::<u8>(info)?;
    Ok(String::from_utf8_lossy(&bytes).trim_matches(['\0', ' ', '\n']).into())
}
