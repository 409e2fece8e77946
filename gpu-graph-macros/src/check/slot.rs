//! A parameter of a kernel, for messages about its argument.

use gpu_graph_core::opencl_c::{Parameter, Signature};

use super::catalogue::describe;

#[derive(Clone, Copy)]
pub struct Slot<'s> {
    pub signature: &'s Signature,
    pub parameter: &'s Parameter,
}

impl Slot<'_> {
    pub fn takes(&self) -> String {
        let position =
            self.signature.parameters.iter().position(|p| std::ptr::eq(p, self.parameter));
        let (kernel, declaration) = (&self.signature.name, &self.parameter.declaration);
        format!("argument {} of `{kernel}` is `{declaration}`", position.unwrap_or(0) + 1)
    }

    pub fn mismatch(&self, problem: &str) -> String {
        format!("{}, but {problem}\nnote: {}", self.takes(), describe(self.signature))
    }
}
