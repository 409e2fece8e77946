//! Memory on the device, and host memory for moving data to and from it.

mod buffer;
mod handle;
mod host_buffer;
mod host_pool;
mod image;
mod shape;

pub use buffer::Buffer;
pub use handle::Handle;
pub use host_buffer::HostBuffer;
pub use host_pool::{HostBlock, HostPool};
pub use image::{Image, Image2d, Image3d};
pub use shape::{ImageShape, Shape, size_class};
