//! A built kernel, and what the driver says about it.

use std::fmt;
use std::sync::Arc;

use gpu_graph_core::fusion::StaticBody;
use gpu_graph_core::opencl_c::{Data, Form};
use qcell::QCell;

use crate::driver::{self, WorkSize};
use crate::{Context, Error, Result};

/// What a program was built from.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct ProgramText {
    /// Its file, for messages.
    pub name: &'static str,
    /// The graph's constants, as `#define`s.
    pub prelude: String,
    pub text: &'static str,
    pub options: &'static str,
}

impl ProgramText {
    /// Builds it with more kernels at its end.
    pub fn build(&self, context: &Context, appendix: &str) -> Result<driver::Program> {
        let text = [&self.prelude, self.text, appendix].concat();
        driver::Program::build(context.driver(), &text, self.options).map_err(|error| {
            error.leads_to(error.kind(), format_args!("could not build {}", self.name))
        })
    }
}

/// A parameter on this device, with nothing left unknown.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub type_name: String,
    pub form: Form,
    pub data: Data,
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{} {}`", self.type_name, self.name)
    }
}

pub struct Kernel {
    pub name: String,
    /// Only the scheduler can open the cell.
    pub handle: QCell<driver::Kernel>,
    pub parameters: Vec<Parameter>,
    pub program: Arc<ProgramText>,
    pub body: Result<&'static StaticBody, &'static str>,
    pub max_group_size: usize,
    pub own_local_memory: u64,
    pub required_group: Option<[usize; 3]>,
}

impl Kernel {
    /// A kernel that takes no part in fusion, and whose parameters nobody checks.
    pub fn new(
        context: &Context,
        name: &str,
        handle: driver::Kernel,
        program: Arc<ProgramText>,
    ) -> Self {
        let driver::Kernel { max_group_size, own_local_memory, required_group, .. } = handle;
        Self {
            name: name.into(),
            handle: QCell::new(context.engine().kernel_owner, handle),
            parameters: Vec::new(),
            program,
            body: Err("is fused already"),
            max_group_size,
            own_local_memory,
            required_group,
        }
    }

    /// Checks a launch that is not empty, and gives it the group size that the kernel requires.
    #[inline(always)]
    pub fn fit(&self, mut size: WorkSize, device: &driver::Device) -> Result<WorkSize> {
        let items = size.global.iter().try_fold(1, |all: u64, &size| all.checked_mul(size as u64));
        if items.is_none_or(|items| items > device.limits.global_size) {
            let global = show(&size.global, size.dimensions);
            return Err(Error::invalid(format!("the global size {global} is beyond the device")));
        }
        size.local = size.local.or(self.required_group);
        size.local.map_or(Ok(()), |local| self.check_group(&size, local, device)).map(|()| size)
    }

    #[inline]
    fn check_group(
        &self,
        size: &WorkSize,
        local: [usize; 3],
        device: &driver::Device,
    ) -> Result<()> {
        let items = local.iter().fold(1, |all: usize, &size| all.saturating_mul(size));
        let extent = &device.limits.group_extent;
        let dimensions =
            || size.dimensions.max(local.iter().rposition(|&n| n > 1).unwrap_or(0) as u32 + 1);
        let problem = match self.required_group {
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
            _ if items > self.max_group_size => format!(
                "is {items} work-items, but `{}` can have {} on this device",
                self.name, self.max_group_size
            ),
            _ if local.iter().zip(extent).any(|(size, limit)| size > limit) => {
                format!("exceeds the device's largest, {}", show(extent, 3))
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("the local size {} {problem}", show(&local, dimensions()))))
    }
}

fn show(sizes: &[usize], dimensions: u32) -> String {
    let sizes = sizes.iter().take(dimensions as usize).map(usize::to_string);
    sizes.collect::<Vec<_>>().join(" x ")
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.name).finish()
    }
}
