//! Gives a kernel the kinds of parameter that CUDA does not have.

use super::syntax::{PtxFunction, Statement, Unknown, words};

/// All `__local` arguments of a launch lie in this.
pub const POOL: &str = ".extern .shared .align 128 .b8 gpu_graph_local_pool[]";

/// What a launch passes for a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PtxParameter {
    /// This many bytes: a value, or an address.
    Bytes(usize),
    /// Eight bytes that give an offset in the launch's dynamic shared memory.
    Local { alignment: usize },
}

impl PtxParameter {
    pub fn bytes(self) -> usize {
        if let Self::Bytes(bytes) = self { bytes } else { size_of::<u64>() }
    }
}

pub fn points_to(declaration: &str, space: &str) -> bool {
    words(declaration).skip_while(|word| *word != ".ptr").nth(1) == Some(space)
}

/// Turns each pointer into a plain number, and says what the kernel takes.
pub fn lower(kernel: &mut PtxFunction) -> Result<Vec<PtxParameter>, Unknown> {
    let mut all = Vec::new();
    for position in 0..kernel.parameters.len() {
        let declaration = kernel.parameters[position].clone();
        let unknown = || format!("the parameter `{declaration}`");
        let parts: Vec<_> = words(&declaration).collect();
        let number = |text: &str| text.parse::<usize>().map_err(|_| unknown());
        all.push(match parts[..] {
            [".param", ".u64", ".ptr", ".global", ".align", _, _] => PtxParameter::Bytes(8),
            [".param", ".u64", ".ptr", space @ (".const" | ".shared"), ".align", align, name] => {
                kernel.parameters[position] = format!(".param .u64 {name}");
                if space == ".const" {
                    PtxParameter::Bytes(8)
                } else {
                    add_pool(kernel, name)?;
                    PtxParameter::Local { alignment: number(align)? }
                }
            }
            [".param", ".align", _, ".b8", _, bytes] => PtxParameter::Bytes(number(bytes)?),
            [".param", scalar, _] => {
                PtxParameter::Bytes(number(scalar.get(2..).unwrap_or(""))? / 8)
            }
            _ => return Err(unknown()),
        });
    }
    Ok(all)
}

/// Makes each load of the parameter `name`, which is an offset, give an address.
fn add_pool(kernel: &mut PtxFunction, name: &str) -> Result<(), Unknown> {
    for statement in kernel.body.iter_mut().flatten() {
        let Some(load) = statement.instruction() else { continue };
        let operands: Vec<_> = words(&load.operands).collect();
        if !operands.contains(&name) {
            continue;
        }
        let (bits, register) = match (load.opcode.strip_prefix("ld.param."), &operands[..]) {
            (Some("u64" | "b64"), &[register, _]) if load.guard.is_empty() => (64, register),
            (Some("u32" | "b32"), &[register, _]) if load.guard.is_empty() => (32, register),
            _ => return Err(format!("`{} {}` of a `__local` pointer", load.opcode, load.operands)),
        };
        // The target may be wider than the load, which `ld` allows and `cvt` does too.
        *statement = Statement::Other(format!(
            "{{ .reg .b64 %pool, %offset; mov.u64 %pool, gpu_graph_local_pool; \
             ld.param.u64 %offset, [{name}]; add.u64 %pool, %pool, %offset; \
             cvt.u{bits}.u64 {register}, %pool; }}"
        ));
    }
    Ok(())
}
