//! Writes the OpenCL C of a fused kernel.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use super::{Group, INDEX_MACRO, MISREAD, OWN_ID, Operand, Role, Step};

/// How many work-items one of a wide kernel stands in for. With several loads in flight for each,
/// a GPU comes close to its memory's bandwidth.
pub const ITEMS_PER_WIDE_ITEM: usize = 4;
/// Longer groups are not bound by memory, and a wide copy would only cost build time.
const MOST_WIDE_MEMBERS: usize = 16;

/// An argument of one of a group's members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    /// The member's place in the plan.
    pub step: usize,
    /// The argument's position.
    pub argument: usize,
}

/// A group as one kernel.
#[derive(Clone, Debug, Default)]
pub struct FusedKernel {
    text: String,
    /// Where each of its arguments comes from.
    pub arguments: Vec<Origin>,
    /// Values that it takes once, and that must therefore be equal. A compiler can only merge the
    /// members' bounds checks if they test the same variable.
    pub merged: Vec<[Origin; 2]>,
    /// Whether there is a second kernel, with `_wide` after its name. It takes the stages' global
    /// size as a last `uint` argument.
    pub has_wide: bool,
}

impl FusedKernel {
    const NAME: &str = "GPU_GRAPH_FUSED";

    /// The text to put after the members' program. Its helpers' names start with `name`.
    pub fn named(&self, name: &str) -> String {
        self.text.replace(Self::NAME, name)
    }

    /// Each stage runs for all items before the next, so that their loads overlap.
    fn write_entry(
        &mut self,
        suffix: &str,
        parameters: &[String],
        registers: &BTreeMap<usize, &str>,
        calls: &[String],
        items: usize,
    ) {
        let text = &mut self.text;
        _ = writeln!(text, "__kernel void {}{suffix}({}) {{", Self::NAME, parameters.join(", "));
        for item in 0..items {
            _ = writeln!(
                text,
                "  size_t {OWN_ID}{item} = get_global_id(0) + {item} * get_global_size(0);"
            );
            for (number, element) in registers {
                _ = writeln!(text, "  {element} gpu_graph_r{number}_{item} = ({element})(0);");
            }
        }
        for (call, item) in calls.iter().flat_map(|call| (0..items).map(move |item| (call, item))) {
            let id = format!("{OWN_ID}{item}");
            let guard =
                if items > 1 { format!("if ({id} < gpu_graph_items) ") } else { String::new() };
            _ = writeln!(
                text,
                "  {guard}{}",
                call.replace(ID, &id).replace(ITEM, &item.to_string())
            );
        }
        text.push_str("}\n");
    }
}

/// In a member's call, these stand for the id to work on, and for its number among a work-item's.
const ID: &str = "$id";
const ITEM: &str = "$item";

#[derive(PartialEq, Eq, Hash)]
enum Shared {
    Buffer(usize),
    Value(u64, &'static str),
    Alone(usize, usize),
}

impl Group {
    /// The kernel that runs the group. `steps` are those that it was found in.
    pub fn kernel(&self, steps: &[Step]) -> FusedKernel {
        let body = |step: usize| steps[step].launch().and_then(|launch| launch.body.ok());
        let is_plain = |&step: &usize| body(step).is_some_and(|b| !b.has_loops && !b.asks_place);
        let has_wide = self.members.len() <= MOST_WIDE_MEMBERS && self.members.iter().all(is_plain);
        let cause = "this driver defines a macro that may change what these kernels mean";
        let text = format!("#ifdef {MISREAD}\n#error {cause}\n#endif\n");
        let mut kernel = FusedKernel { text, has_wide, ..FusedKernel::default() };
        let (mut parameters, mut registers, mut calls) = (Vec::new(), BTreeMap::new(), Vec::new());
        let mut positions = HashMap::new();
        for (member, &step) in self.members.iter().enumerate() {
            let (mut formals, mut actuals) = (vec![format!("size_t {OWN_ID}")], vec![ID.into()]);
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
                    registers.insert(number, element);
                    formals.push(format!("{element} *{}", formal.name));
                    actuals.push(format!("&gpu_graph_r{number}_{ITEM}"));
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
            let (helper, formals) = (format!("{}_{member}", FusedKernel::NAME), formals.join(", "));
            let body = body(step).map_or("", |body| body.text);
            _ = writeln!(
                kernel.text,
                "__attribute__((always_inline)) void {helper}({formals}) {{ {body}}}"
            );
            calls.push(format!("{helper}({});", actuals.join(", ")));
        }
        kernel.write_entry("", &parameters, &registers, &calls, 1);
        if has_wide {
            parameters.push("unsigned gpu_graph_items".into());
            kernel.write_entry("_wide", &parameters, &registers, &calls, ITEMS_PER_WIDE_ITEM);
        }
        kernel
    }
}
