//! Host memory for moving data to and from a device.

mod host_buffer;
mod host_pool;
mod slices;

pub use host_buffer::HostBuffer;
pub use host_pool::{HostBlock, HostPool};
pub use slices::Slices;
