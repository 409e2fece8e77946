//! What one `new` has chosen for a graph, or for one call of a subgraph.

use gpu_graph_core::opencl_c::{Number, Scalar};

use super::Node;
use crate::device::DeviceInfo;
use crate::{Error, ErrorKind, Result};

#[derive(Debug)]
pub struct Settings<'a> {
    /// Each with its spelling, unless it is left undefined.
    pub constants: &'a [(&'a str, Option<String>)],
    /// The type parameters.
    pub types: &'a [(&'a str, Number)],
    pub texts: &'a [LateText<'a>],
    /// The blocks that depend on the constants, each with whether these let it run.
    pub guards: &'a [(usize, bool)],
}

/// What text constants give one of the definition's programs.
#[derive(Debug)]
pub struct LateText<'a> {
    pub program: usize,
    pub source: Option<&'a str>,
    pub options: Option<&'a str>,
}

impl Settings<'_> {
    /// The macros of every program.
    pub(super) fn defines(&self) -> Vec<(&str, String)> {
        let types = self.types.iter().map(|&(name, number)| (name, number.to_string()));
        let defined = self.constants.iter().filter_map(|(name, it)| Some((*name, it.clone()?)));
        defined.chain(types).collect()
    }

    /// Whether no launch can reach the node.
    pub(super) fn rules_out(&self, node: &Node) -> bool {
        self.guards.iter().any(|(block, can_run)| !can_run && node.blocks.contains(block))
    }

    /// What stands before every program.
    pub(super) fn prelude(&self) -> String {
        let extensions = self.types.iter().filter_map(|(_, number)| extension_for(number.scalar));
        let extensions = extensions.map(|name| {
            format!("#ifdef {name}\n#pragma OPENCL EXTENSION {name} : enable\n#endif\n")
        });
        let defines = self.defines().into_iter();
        extensions.chain(defines.map(|(name, value)| format!("#define {name} {value}\n"))).collect()
    }

    /// Builds a kernel, and blames a type that the device lacks where that is the cause.
    pub(super) fn with_types_on<T>(
        &self,
        device: &DeviceInfo,
        build: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        // Some drivers would build it, with `float` in its place.
        if let Some(lack) = self.lack(device, Scalar::Double) {
            return Err(Error::new(ErrorKind::Unsupported, lack));
        }
        // Any device can load and store `half`, which may be all that the kernels do.
        build().map_err(|error| match self.lack(device, Scalar::Half) {
            Some(lack) if error.kind() == ErrorKind::Build => {
                error.leads_to(ErrorKind::Unsupported, lack)
            }
            _ => error,
        })
    }

    /// Says so, if one of the types is made of this scalar and the device cannot compute in that.
    fn lack(&self, device: &DeviceInfo, scalar: Scalar) -> Option<String> {
        let (name, number) = self.types.iter().find(|(_, number)| number.scalar == scalar)?;
        let (extension, rust_name) = (extension_for(scalar)?, scalar.rust_name());
        (!device.extensions.iter().any(|it| it == extension)).then(|| {
            format!(
                "`{name}` is `{number}`, but {} cannot compute in `{rust_name}`: it lacks `{extension}`",
                device.name
            )
        })
    }
}

fn extension_for(scalar: Scalar) -> Option<&'static str> {
    match scalar {
        Scalar::Half => Some("cl_khr_fp16"),
        Scalar::Double => Some("cl_khr_fp64"),
        _ => None,
    }
}
