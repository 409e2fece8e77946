//! Where the library meets other code: source that is made at run time, parts of buffers, adopted
//! OpenCL objects and the standard traits. With no device, every test fails.

mod adoption;
mod apis;
mod buffers;
mod calls;
mod extensions;
mod images;
mod limits;
mod programs;
#[allow(dead_code, reason = "the other tests of devices use the rest")]
#[path = "../device/support.rs"]
mod support;
mod traits;
