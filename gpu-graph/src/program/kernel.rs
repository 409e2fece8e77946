//! A kernel that was chosen by name at run time.

use std::fmt;
use std::sync::Arc;

use super::built::BuiltKernel;
use super::call::Call;
use crate::KernelLimits;

/// A kernel of a [`Program`](crate::Program). A clone is another handle to it, and any number of
/// threads may call it at once. [`Call`] has an example.
#[derive(Clone)]
pub struct Kernel(pub(super) Arc<BuiltKernel>);

impl Kernel {
    /// Its name in the source.
    pub fn name(&self) -> &str {
        &self.0.usual.name
    }

    /// A call that has no arguments and no sizes yet.
    pub fn call(&self) -> Call {
        Call::new(self.0.clone())
    }

    /// What it allows and uses on this device.
    pub fn limits(&self) -> KernelLimits {
        self.0.usual.limits()
    }

    /// Short for [`limits().max_group_size()`](KernelLimits::max_group_size).
    pub fn max_group_size(&self) -> usize {
        self.limits().max_group_size()
    }

    /// For each way in which it has been called, what runs now, and why not something faster. The
    /// wording may change.
    #[must_use]
    pub fn explain(&self) -> String {
        self.0.explain()
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.usual.fmt(f)
    }
}
