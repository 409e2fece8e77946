//! Makes a twin of a kernel that may be launched before the kernel ahead of it has ended.
//!
//! The twin first lets its own successor be launched. Then it works out what it can from its arguments,
//! and waits until its predecessor has ended and all that wrote is visible. No work-item touches memory
//! or ends before it has waited, so a chain of twins computes what the kernels would.
//!
//! A twin with a loop only lets its successor be launched after that wait. It lasts long enough to hide
//! one launch, and the groups of any later ones would only be in its way.
//!
//! A load through the read-only cache (`ld.global.nc`) promises that nothing writes the memory while
//! the kernel lives, so the assembler may move it above the wait. The twin has plain loads instead,
//! and exists only where those can change neither its speed nor its rounding.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use super::syntax::{PtxFunction, PtxInstruction, Statement, words};

/// The first that has `griddepcontrol`.
pub const FIRST_ARCHITECTURE: u32 = 90;
/// A twin doubles the time to assemble its kernel, and only a short one gains from it.
const MOST_INSTRUCTIONS: usize = 3000;
const WAIT: &str = "griddepcontrol.wait";
const LAUNCH_NEXT: &str = "griddepcontrol.launch_dependents";

pub fn twin(kernel: &PtxFunction) -> Option<PtxFunction> {
    let is_plain =
        |it: &PtxInstruction| !matches!(it.verb(), "call" | "brx" | "ldu" | "griddepcontrol");
    let needs_read_only_loads = kernel.instructions().any(|it| it.has("nc"))
        && (loads_after_a_store(kernel) || may_contract(kernel));
    if kernel.instructions().count() > MOST_INSTRUCTIONS
        || !kernel.instructions().all(is_plain)
        || needs_read_only_loads
    {
        return None;
    }
    let mut twin =
        PtxFunction { name: format!("{}_gpu_graph_early", kernel.name), ..kernel.clone() };
    twin.instructions_mut().for_each(|instruction| instruction.replace("nc", ""));
    if loops(kernel).is_empty() {
        twin.body = twin.body.map(|body| with_waits(body, &[WAIT]));
        twin.prepend(format!("{LAUNCH_NEXT};"));
    } else {
        twin.body = twin.body.map(|body| with_waits(body, &[WAIT, LAUNCH_NEXT]));
    }
    Some(twin)
}

/// Puts a wait on every way out of the arithmetic that a body starts with. That then fetches the
/// arguments meanwhile, which takes a guarded kernel about as long as all the rest.
fn with_waits(body: Vec<Statement>, opcodes: &[&str]) -> Vec<Statement> {
    let wait = |guard: &str| {
        Statement::Other(opcodes.iter().map(|opcode| format!("{guard} {opcode};\n")).collect())
    };
    let (mut start, mut rest) = (Vec::new(), body.into_iter().peekable());
    while let Some(statement) = rest.next_if(may_precede_the_wait) {
        start.extend(statement.instruction().filter(|it| may_leave(it)).map(|it| wait(&it.guard)));
        start.push(statement);
    }
    start.into_iter().chain([wait("")]).chain(rest).collect()
}

fn may_precede_the_wait(statement: &Statement) -> bool {
    const ARITHMETIC: [&str; 20] = [
        "add", "and", "cvt", "cvta", "div", "mad", "max", "min", "mov", "mul", "mul24", "neg",
        "not", "or", "rem", "selp", "setp", "shl", "shr", "sub",
    ];
    match statement {
        Statement::Label(_) => false,
        Statement::Other(_) => true,
        Statement::Instruction(it) if it.verb() == "ld" => it.has("param"),
        Statement::Instruction(it) => ARITHMETIC.contains(&it.verb()) || may_leave(it),
    }
}

fn may_leave(instruction: &PtxInstruction) -> bool {
    matches!(instruction.verb(), "bra" | "ret") && !instruction.guard.is_empty()
}

/// The statements from a label to a branch back to it.
pub fn loops(function: &PtxFunction) -> Vec<RangeInclusive<usize>> {
    let (mut labels, mut found) = (HashMap::new(), Vec::new());
    for (place, statement) in function.body.iter().flatten().enumerate() {
        match statement {
            Statement::Label(name) => _ = labels.insert(name, place),
            Statement::Instruction(branch) if branch.verb() == "bra" => {
                found.extend(labels.get(&branch.operands).map(|&start| start..=place));
            }
            _ => {}
        }
    }
    found
}

/// Whether a read-only load can follow a store to global memory, which a plain one could not pass.
fn loads_after_a_store(kernel: &PtxFunction) -> bool {
    let stores = |it: &PtxInstruction| {
        matches!(it.verb(), "st" | "atom" | "red") && !it.has("shared") && !it.has("local")
    };
    let (body, loops) = (kernel.body.as_deref().unwrap_or_default(), loops(kernel));
    let Some(mut reached) = body.iter().position(|it| it.instruction().is_some_and(stores)) else {
        return false;
    };
    while let Some(around) = loops.iter().find(|it| *it.start() < reached && reached <= *it.end()) {
        reached = *around.start();
    }
    body[reached..].iter().filter_map(Statement::instruction).any(|it| it.has("nc"))
}

/// Whether a product is left that the assembler may fuse with a sum, or not, as the code suits it.
fn may_contract(kernel: &PtxFunction) -> bool {
    let is_open = |it: &&PtxInstruction| {
        let is_float = it.opcode.split('.').any(|part| part.starts_with('f') && part != "ftz");
        // A quotient that need not be exact is a product with a reciprocal.
        matches!(it.verb(), "mul" | "div")
            && is_float
            && !["rn", "rz", "rm", "rp"].iter().any(|mode| it.has(mode))
    };
    let products =
        kernel.instructions().filter(is_open).filter_map(|it| words(&it.operands).next());
    let products: HashSet<_> = products.collect();
    let mut others = kernel.instructions().filter(|it| !matches!(it.verb(), "mul" | "fma" | "st"));
    others.any(|it| words(&it.operands).skip(1).any(|register| products.contains(register)))
}
