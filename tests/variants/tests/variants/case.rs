//! What every generated graph looks like from outside.

use gpu_graph::{Buffer, Context, Result};

pub const BUFFER_NAMES: [&str; 4] = ["a", "b", "c", "tally"];

pub type Buffers<T> = [Buffer<T>; 4];

/// A graph's other parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Values {
    /// Kernels touch only this many items, at the start of each buffer.
    pub size: [usize; 3],
    pub passes: i32,
    /// At least 2, and with `passes` at most 14, which keeps floats between -1 and 1.
    pub knob: i32,
    pub scale: f32,
}

pub trait Graph<T> {
    fn run(&self, values: Values, buffers: &mut Buffers<T>) -> Result<()>;

    fn explanation(&self) -> String;
}

pub type New<T> = fn(&Context) -> Result<Box<dyn Graph<T>>>;

pub struct Case<T> {
    /// The declaration, with its kernels.
    pub text: &'static str,
    /// The usual size, and another.
    pub sizes: [[usize; 3]; 2],
    pub new: New<T>,
}
