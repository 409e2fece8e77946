//! Writes the OpenCL C of a fused kernel.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::Write;

use super::calls::{CallWriter, Calls, ITEM, MemberCall, NAME};
use super::ownership::Uses;
use super::sealing::ZERO;
use super::{
    Body, Footprint, Formal, FusionStep, Group, GroupUse, MISREAD, Operand, Origin, Ownership,
    ParameterUse, Query,
};

/// How many work-items one of a wide kernel stands in for. With several loads in flight for each,
/// a GPU comes close to its memory's bandwidth.
pub const ITEMS_PER_WIDE_ITEM: usize = 4;
/// Longer groups are not bound by memory, and a wide copy would only cost build time.
const MOST_WIDE_MEMBERS: usize = 16;
/// A wide kernel's parameter for the stages' global size.
const ITEMS: &str = "gpu_graph_items";

/// A group as one kernel.
#[derive(Clone, Debug)]
pub struct FusedKernel {
    /// The functions that it calls.
    copies: String,
    entry: FusedEntry,
    wide_body: Option<String>,
    /// Where each of its arguments comes from.
    pub arguments: Vec<Origin>,
    /// Whether a `uint` follows those, which must be zero.
    pub takes_zero: bool,
    /// Integers that it takes once, and that must therefore be equal. A compiler can only merge the
    /// members' bounds checks if they test the same variable.
    pub merged: Vec<[Origin; 2]>,
    /// What else each launch must prove.
    pub ownership: Ownership,
    /// Whether its members come from several programs, so that it is built after none of them.
    pub stands_alone: bool,
}

/// The `__kernel` function of a [`FusedKernel`], in pieces from which others can be made.
#[derive(Clone, Debug)]
pub struct FusedEntry {
    /// Their declarations.
    pub parameters: Vec<String>,
    /// Its statements, without braces. They call work-item functions only with literal axes, and
    /// never `return`.
    pub body: String,
    /// Whether a member asks about its work-group, or has `__local` memory or barriers.
    pub sees_group: bool,
    /// Whether anything but `body` itself calls a work-item function.
    pub asks_elsewhere: bool,
}

/// Text that, after a program, fails to build if the driver has read that otherwise than the reader.
pub fn misreading_check() -> String {
    let cause = "this driver defines a macro that may change what these kernels mean";
    format!("#ifdef {MISREAD}\n#error {cause}\n#endif\n")
}

/// Directives that enable, where the device has them, the extensions that these programs name.
pub fn extensions_of<'p>(programs: impl Iterator<Item = &'p str>) -> String {
    let names = programs.flat_map(|text| text.split("EXTENSION").skip(1)).filter_map(|rest| {
        let name = rest.trim_start().split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next();
        name.filter(|name| name.starts_with("cl_"))
    });
    let enable =
        |name| format!("#ifdef {name}\n#pragma OPENCL EXTENSION {name} : enable\n#endif\n");
    names.collect::<BTreeSet<_>>().into_iter().map(enable).collect()
}

impl FusedKernel {
    /// The text to put after the members' program. Its helpers' names start with `name`.
    pub fn named(&self, name: &str) -> String {
        let (parameters, body) = (&self.entry.parameters, &self.entry.body);
        let mut text = misreading_check() + &self.copies;
        _ = writeln!(text, "__kernel void {NAME}({}) {{\n{body}}}", parameters.join(", "));
        if let Some(body) = &self.wide_body {
            let parameters = [&parameters[..], &[format!("unsigned {ITEMS}")]].concat().join(", ");
            _ = writeln!(text, "__kernel void {NAME}_wide({parameters}) {{\n{body}}}");
        }
        text.replace(NAME, name)
    }

    /// The plain kernel of [`named`](Self::named), for text that comes after that.
    pub fn entry(&self, name: &str) -> FusedEntry {
        let parameters = self.entry.parameters.iter().map(|text| text.replace(NAME, name));
        let body = self.entry.body.replace(NAME, name);
        FusedEntry { parameters: parameters.collect(), body, ..self.entry }
    }

    /// Whether there is a second kernel, with `_wide` after its name. It takes the stages' global
    /// size as one more `uint` argument.
    pub fn has_wide(&self) -> bool {
        self.wide_body.is_some()
    }
}

impl Group {
    /// The kernel that runs the group. `steps` are those that it was found in.
    pub fn kernel(&self, steps: &[FusionStep]) -> FusedKernel {
        let launches = || self.members.iter().filter_map(|&member| steps[member].launch());
        let bodies = || launches().filter_map(|launch| launch.body.ok());
        let is_flat = launches().all(|launch| launch.size.dimensions == 1);
        let stands_alone = launches().zip(launches().skip(1)).any(|(a, b)| a.program != b.program);
        let takes_zero = bodies().any(|body| body.names_floats);
        let has_wide =
            is_flat && self.members.len() <= MOST_WIDE_MEMBERS && bodies().all(can_widen);

        let calls = CallWriter::new(self, steps, takes_zero, stands_alone).write();
        let wide_body = has_wide.then(|| entry_body(&calls, ITEMS_PER_WIDE_ITEM));
        let body = entry_body(&calls, 1);
        let Calls { copies, mut parameters, arguments, merged, .. } = calls;
        parameters.extend(takes_zero.then(|| format!("unsigned {ZERO}")));
        let entry = FusedEntry {
            parameters,
            body,
            sees_group: bodies().any(|body| body.group_use != GroupUse::None),
            asks_elsewhere: bodies().any(|body| body.asks_elsewhere),
        };
        let ownership = self.ownership(steps, is_flat);
        FusedKernel {
            copies,
            entry,
            wide_body,
            arguments,
            takes_zero,
            merged,
            ownership,
            stands_alone,
        }
    }

    fn ownership(&self, steps: &[FusionStep], is_flat: bool) -> Ownership {
        let mut uses = BTreeMap::<usize, Vec<(usize, Option<&Footprint>, bool)>>::new();
        for &step in &self.members {
            for (operand, formal) in steps[step].bindings() {
                if let Operand::Buffer { id, writes, .. } = operand {
                    uses.entry(id).or_default().push((step, formal.role.footprint(), writes));
                }
            }
        }
        let buffers = uses.into_iter().filter_map(|(buffer, uses)| {
            let is_shared = uses.iter().any(|&(step, ..)| step != uses[0].0);
            let is_contested = is_shared && uses.iter().any(|&(.., writes)| writes);
            let is_register = self.in_registers.contains(&buffer);
            let matters = is_contested || is_register;
            debug_assert!(!matters || uses.iter().all(|(_, footprint, _)| footprint.is_some()));
            let users = uses.iter().filter_map(|&(step, footprint, _)| Some((step, footprint?)));
            // A chain is often one kernel over and over, and equal integers are checked anyway.
            let mut seen = HashSet::new();
            let is_new = |&(step, footprint): &(usize, &Footprint)| {
                seen.insert((std::ptr::from_ref(footprint), integer_keys(&steps[step])))
            };
            let footprints: Vec<_> =
                users.filter(is_new).map(|(step, it)| (step, it.clone())).collect();
            // The commonest case holds for any numbers, and so costs a launch nothing.
            let is_evident = is_flat && footprints.iter().all(|(_, each)| each.is_at_first_id());
            (matters && !is_evident).then_some(Uses { footprints, is_register })
        });
        Ownership { buffers: buffers.collect() }
    }
}

fn integer_keys(step: &FusionStep) -> Vec<u64> {
    let keys = step.bindings().filter_map(|binding| match binding {
        (Operand::Value(key), Formal { role: ParameterUse::Integer(_), .. }) => Some(key),
        _ => None,
    });
    keys.collect()
}

fn can_widen(body: &Body) -> bool {
    !body.has_loops
        && !body.asks_elsewhere
        && body.group_use == GroupUse::None
        && body.queries.iter().all(|&query| query == Query::FIRST_ID)
}

/// Each stage runs for all items before the next, so that their loads overlap.
fn entry_body(calls: &Calls, items: usize) -> String {
    let mut lines: Vec<_> = calls.locals.iter().map(|local| format!("{local};")).collect();
    let id = Query::FIRST_ID.parameter();
    for item in 0..items {
        if items > 1 {
            // A group's items lie together, which memory serves faster than far-apart runs.
            let start = format!("(get_global_id(0) - get_local_id(0)) * {items}");
            lines.push(format!(
                "size_t {id}_{item} = {start} + get_local_id(0) + {item} * get_local_size(0);"
            ));
        } else {
            lines.extend(calls.queries.iter().map(|query @ Query(function, axis)| {
                format!("size_t {}_{item} = {}({axis});", query.parameter(), function.name())
            }));
        }
        let registers = calls.registers.iter();
        lines.extend(registers.map(|(stem, ty)| format!("{ty} {stem}_{item} = ({ty})(0);")));
    }
    for MemberCall { seals, call } in &calls.statements {
        // With the seals inside the guards, NVIDIA's compiler keeps a branch for each call.
        let statement = match items {
            1 => format!("{seals}{call}"),
            _ => format!("{seals}if ({id}_{ITEM} < {ITEMS}) {{ {call} }}"),
        };
        lines.extend((0..items).map(|item| statement.replace(ITEM, &item.to_string())));
    }
    lines.iter().map(|line| format!("  {line}\n")).collect()
}
