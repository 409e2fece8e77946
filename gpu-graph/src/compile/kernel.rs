//! A built kernel, with all that is known of it on this device.

use std::fmt;
use std::sync::Arc;

use gpu_graph_core::fusion::Body;
use gpu_graph_core::opencl_c::{Data, Form, ImageKind, Space};
use gpu_graph_core::wrapping::Outline;

use crate::build::Source;
use crate::device::{self, Limits, WorkSize};
use crate::{Error, Result};

/// A parameter on this device, with nothing left unknown.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub type_name: String,
    pub form: Form,
    pub data: Data,
    /// False if a reading at run time has proved that the kernel only stores through it.
    pub may_load: bool,
}

impl Parameter {
    pub fn takes_image(&self, kind: ImageKind) -> bool {
        self.form == Form::Image && kind.suits(&self.type_name)
    }

    /// What is wrong with the size of a buffer or an image that it is given, if anything is.
    pub fn objects_to(&self, bytes: usize, limits: &Limits) -> Option<String> {
        let limit = limits.constant_buffer;
        match self.form {
            Form::Image if bytes == 0 => Some("is an empty image".into()),
            Form::Pointer(Space::Constant) if bytes as u64 > limit => {
                Some(format!("has {bytes} bytes, but `__constant` memory holds {limit}"))
            }
            _ => None,
        }
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{} {}`", self.type_name, self.name)
    }
}

pub struct KnownKernel {
    pub name: String,
    pub built: Arc<device::Kernel>,
    pub parameters: Vec<Parameter>,
    pub source: Arc<Source>,
    /// What a fused kernel needs of it, or why there can be none.
    pub body: Result<Body, &'static str>,
    /// What a wrapper needs of it, or why it runs as it is written.
    pub outline: Result<Outline, &'static str>,
    /// Whether its wrapper has `restrict` on all buffers.
    pub is_restricted: bool,
    pub(super) views: ViewPassing,
}

/// How a kernel gets the views among its arguments.
#[derive(Clone, Debug, Default)]
pub struct ViewPassing {
    /// The arguments that need a span.
    pub(super) positions: Vec<usize>,
    /// Those of them that its wrapper moves.
    pub(super) shifted: Vec<usize>,
}

impl KnownKernel {
    /// Checks a launch that is not empty. `local` is what the stage asks for, or the kernel requires.
    pub fn check(&self, size: &WorkSize, local: Option<[usize; 3]>, limits: &Limits) -> Result<()> {
        let items = size.global.iter().try_fold(1, |all: u64, &size| all.checked_mul(size as u64));
        if items.is_none_or(|items| items > limits.global_size) {
            let global = show(&size.global, size.dimensions);
            return Err(Error::invalid(format!("the global size {global} is beyond the device")));
        }
        let reaches =
            |axis: usize| (size.origin[axis] as u64).checked_add(size.global[axis] as u64);
        if size.origin.iter().any(|&first| first as u64 > limits.first_id)
            || (0..3).any(|axis| reaches(axis).is_none_or(|end| end > limits.global_size))
        {
            let first = show(&size.origin, size.dimensions);
            return Err(Error::invalid(format!("the ids from {first} on are beyond the device")));
        }
        local.map_or(Ok(()), |local| self.check_group(size, local, limits))
    }

    #[inline]
    fn check_group(&self, size: &WorkSize, local: [usize; 3], limits: &Limits) -> Result<()> {
        let items = local.iter().fold(1, |all: usize, &size| all.saturating_mul(size));
        let extent = &limits.group_extent;
        let dimensions =
            || size.dimensions.max(local.iter().rposition(|&n| n > 1).unwrap_or(0) + 1);
        let problem = match self.built.required_group {
            _ if items == 0 => "is zero".into(),
            Some(required) if required != local => {
                format!("contradicts the kernel's `reqd_work_group_size` of {}", show(&required, 3))
            }
            _ if size
                .global
                .iter()
                .zip(local)
                .any(|(global, local)| local > 1 && global % local != 0) =>
            {
                format!(
                    "does not divide the global size {}; round that up with `next_multiple_of`, and \
                 have the kernel check its bounds",
                    show(&size.global, dimensions())
                )
            }
            _ if items > self.built.max_group_size => format!(
                "is {items} work-items, but `{}` can have {} on this device",
                self.name, self.built.max_group_size
            ),
            _ if local.iter().zip(extent).any(|(size, limit)| size > limit) => {
                format!("exceeds the device's largest, {}", show(extent, 3))
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("the local size {} {problem}", show(&local, dimensions()))))
    }
}

fn show(sizes: &[usize], dimensions: usize) -> String {
    let sizes = sizes.iter().take(dimensions).map(usize::to_string);
    sizes.collect::<Vec<_>>().join(" x ")
}

impl fmt::Debug for KnownKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.name).finish()
    }
}
