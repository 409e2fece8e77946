//! Replaces the registers through which OpenCL's driver tells a kernel about its range.
//!
//! CUDA leaves `%envreg0` to `%envreg9` unset. They become one more parameter of each kernel, which
//! lies in the same constant memory as they did, and so costs the same.

use std::fmt::Write;

use bytemuck::{Pod, Zeroable};

use super::syntax::{PtxFunction, Unknown, words};

/// The registers' values, in their order. Kernels take each as a signed number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Range {
    /// Of this launch, where a range takes several.
    pub first_group: [u32; 3],
    /// The global id of this launch's first work-item.
    pub first_item: [u32; 3],
    /// Of the whole range.
    pub groups: [u32; 3],
    pub dimensions: u32,
}

// SAFETY: it is made of nothing but `u32`s.
unsafe impl Zeroable for Range {}
// SAFETY: as above.
unsafe impl Pod for Range {}

const REGISTERS: usize = size_of::<Range>() / size_of::<u32>();

pub fn is_read_by(function: &PtxFunction) -> bool {
    function.instructions().any(|instruction| instruction.operands.contains("%envreg"))
}

/// Renames the registers, and has a kernel load them from its new last parameter.
pub fn rename(function: &mut PtxFunction) -> Result<(), Unknown> {
    for instruction in function.instructions_mut() {
        let unknown = words(&instruction.operands)
            .filter_map(|word| word.strip_prefix("%envreg"))
            .find(|number| !number.parse().is_ok_and(|number: usize| number < REGISTERS));
        if let Some(number) = unknown {
            return Err(format!("the register `%envreg{number}`"));
        }
        instruction.operands = instruction.operands.replace("%envreg", "%gpu_graph_range");
    }
    if function.is_kernel {
        let mut loads = format!(".reg .b32 %gpu_graph_range<{REGISTERS}>;");
        for n in 0..REGISTERS {
            _ = write!(loads, "\nld.param.u32 %gpu_graph_range{n}, [gpu_graph_range+{}];", 4 * n);
        }
        function.prepend(loads);
        function.parameters.push(format!(".param .align 4 .b8 gpu_graph_range[{}]", 4 * REGISTERS));
    }
    Ok(())
}

/// Hands the registers down through every call of a function that `is_defined` here.
pub fn pass_on(function: &mut PtxFunction, is_defined: impl Fn(&str) -> bool) {
    let registers = || (0..REGISTERS).map(|n| format!("%gpu_graph_range{n}"));
    if !function.is_kernel && is_defined(&function.name) {
        function.parameters.extend(registers().map(|name| format!(".reg .b32 {name}")));
    }
    let more = registers().collect::<Vec<_>>().join(", ");
    for call in function.instructions_mut().filter(|it| it.callee().is_some_and(&is_defined)) {
        call.operands = match call.operands.strip_suffix(')').map(str::trim_end) {
            Some(start) if start.ends_with('(') => format!("{start}{more})"),
            Some(start) => format!("{start}, {more})"),
            None => format!("{}, ({more})", call.operands),
        };
    }
}
