//! Writes the OpenCL C of a fused kernel.

use std::collections::HashMap;
use std::fmt::Write;

use super::{Group, INDEX_MACRO, Operand, Role, Step};

/// An argument of one of a group's members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    /// The member's place in the plan.
    pub step: usize,
    /// The argument's position.
    pub argument: usize,
}

/// A group as one kernel.
#[derive(Clone, Debug)]
pub struct FusedKernel {
    text: String,
    /// Where each of its arguments comes from.
    pub arguments: Vec<Origin>,
    /// Values that it takes once, and that must therefore be equal. A compiler can only merge the
    /// members' bounds checks if they test the same variable.
    pub merged: Vec<[Origin; 2]>,
}

impl FusedKernel {
    const NAME: &str = "GPU_GRAPH_FUSED";

    /// The text to put after the members' program. Its helpers' names start with `name`.
    pub fn named(&self, name: &str) -> String {
        self.text.replace(Self::NAME, name)
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Shared {
    Buffer(usize),
    Value(u64, &'static str),
    Alone(usize, usize),
}

impl Group {
    /// The kernel that runs the group. `steps` are those that it was found in.
    pub fn kernel(&self, steps: &[Step]) -> FusedKernel {
        let mut kernel =
            FusedKernel { text: String::new(), arguments: Vec::new(), merged: Vec::new() };
        let (mut parameters, mut registers, mut calls) = (Vec::new(), Vec::new(), String::new());
        let mut positions = HashMap::new();
        for (member, &step) in self.members.iter().enumerate() {
            let (mut formals, mut actuals) = (Vec::new(), Vec::new());
            for (argument, (operand, formal)) in steps[step].bindings().enumerate() {
                let declare = |name: &str| format!("{} {name} {}", formal.before, formal.after);
                let register = match (operand, formal.role) {
                    (Operand::Buffer { id, .. }, Role::OwnNumber(element)) => {
                        self.in_registers.iter().position(|&other| other == id).zip(Some(element))
                    }
                    _ => None,
                };
                let index = if register.is_some() { "0" } else { "i" };
                _ = writeln!(kernel.text, "#undef {INDEX_MACRO}{argument}");
                _ = writeln!(kernel.text, "#define {INDEX_MACRO}{argument}(i) {index}");
                if let Some((number, element)) = register {
                    registers.push(format!("  {element} gpu_graph_r{number} = ({element})(0);\n"));
                    formals.push(format!("{element} *{}", formal.name));
                    actuals.push(format!("&gpu_graph_r{number}"));
                    continue;
                }
                let shared = match (operand, formal.role) {
                    (Operand::Value(key), _) => Shared::Value(key, formal.before),
                    (Operand::Buffer { .. }, Role::Other(_)) => Shared::Alone(step, argument),
                    (Operand::Buffer { id, .. }, _) => Shared::Buffer(id),
                };
                let is_buffer = matches!(shared, Shared::Buffer(_));
                let position = *positions.entry(shared).or_insert(parameters.len());
                let (name, origin) = (format!("gpu_graph_a{position}"), Origin { step, argument });
                if position == parameters.len() {
                    // Distinct buffers never overlap, unless nothing writes them.
                    parameters.push(if is_buffer {
                        format!("__global void *restrict {name}")
                    } else {
                        declare(&name)
                    });
                    kernel.arguments.push(origin);
                } else if !is_buffer {
                    kernel.merged.push([kernel.arguments[position], origin]);
                }
                formals.push(declare(formal.name));
                actuals.push(name);
            }
            let body =
                steps[step].launch().and_then(|launch| launch.body.ok()).map_or("", |b| b.text);
            let helper = format!("{}_{member}", FusedKernel::NAME);
            let formals = if formals.is_empty() { "void".into() } else { formals.join(", ") };
            _ = writeln!(
                kernel.text,
                "__attribute__((always_inline)) void {helper}({formals}) {{ {body}}}"
            );
            _ = writeln!(calls, "  {helper}({});", actuals.join(", "));
        }
        registers.sort();
        registers.dedup();
        let (name, parameters, registers) =
            (FusedKernel::NAME, parameters.join(", "), registers.concat());
        _ = writeln!(kernel.text, "__kernel void {name}({parameters}) {{\n{registers}{calls}}}");
        kernel
    }
}
