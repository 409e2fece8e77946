//! Takes `__local` variables out of a kernel's copy. Only a kernel may declare them, so the fused
//! one does, and passes their addresses.

use std::ops::Range;

use super::super::unit::{Function, Unit};
use super::FusionObstacle;
use super::behaviour::is_local_memory;
use super::copy::Copy;
use crate::fusion::Declaration;

const UNMOVABLE: FusionObstacle = "declares `__local` memory in a way that cannot be moved";

pub fn hoist(
    unit: &Unit,
    kernel: &Function,
    copy: &mut Copy,
) -> Result<Vec<Declaration>, FusionObstacle> {
    let (tokens, variables) = (&unit.tokens, &kernel.variables);
    let own = &variables.all[kernel.parameters.len()..];
    let count = own.iter().filter(|variable| is_local_memory(&variable.ty)).count();
    if count == 0 {
        return Ok(Vec::new());
    }
    // A declaration might depend on such a type, which the fused kernel does not see.
    let names_type = |at| matches!(tokens.text(at), "typedef" | "enum" | "struct" | "union");
    if kernel.body.clone().any(names_type) {
        return Err(UNMOVABLE);
    }
    let local_at = |end: usize| {
        let variable = &variables.all[*variables.initialised_at.get(&end)?];
        is_local_memory(&variable.ty).then_some(variable)
    };
    let mut hoisted = Vec::new();
    for statement in outermost_statements(unit, kernel) {
        let parts = tokens.split(statement.clone(), ",");
        let Some(first) = parts.first().filter(|first| local_at(first.end).is_some()) else {
            continue;
        };
        let name_in = |part: &Range<usize>| tokens.find(part.clone(), |text| text == "[") - 1;
        let ty = first.start..name_in(first);
        let is_simple = ty.clone().all(|at| tokens.is_identifier(at))
            && parts[1..].iter().all(|part| name_in(part) == part.start)
            && statement.clone().all(|at| {
                !variables.named_at.contains_key(&at) && !tokens.text(at).starts_with("__attribute")
            });
        for part in &parts {
            let variable = local_at(part.end).filter(|_| is_simple).ok_or(UNMOVABLE)?;
            let name = format!("gpu_graph_local{}", hoisted.len());
            variable.uses.iter().for_each(|&at| copy.replace(at..at + 1, format!("( * {name} )")));
            hoisted.push(copy.declaration(ty.clone(), name, name_in(part) + 1..part.end));
        }
        copy.replace(statement, String::new());
    }
    if hoisted.len() == count { Ok(hoisted) } else { Err(UNMOVABLE) }
}

/// What stands between the semicolons and blocks of the body itself.
fn outermost_statements(unit: &Unit, kernel: &Function) -> Vec<Range<usize>> {
    let (mut statements, mut start) = (Vec::new(), kernel.body.start);
    while start < kernel.body.end {
        let end = unit.tokens.find(start..kernel.body.end, |text| matches!(text, ";" | "{"));
        statements.push(start..end);
        start = unit.tokens.skip(end);
    }
    statements
}
