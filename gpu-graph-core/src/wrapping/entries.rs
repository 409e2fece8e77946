//! Wrappers that stand in for one launch of one kernel.
//!
//! Each takes the kernel's own arguments, and then a `ulong4` with the global size that the stage
//! declared. So a launch can change from one to another, and may be larger than that size.

use std::fmt::Write;

use super::surround::{GLOBAL_ID, GLOBAL_SIZE, Surround, body_name};
use super::{Outline, Role, Sight, SplitParameter};

/// The user of a [`guarded`] program defines this as `restrict`, or as nothing.
const RESTRICT: &str = "GPU_GRAPH_RESTRICT";

/// A wrapper of a [`specialised`] program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// The kernel as it is written: no guard, no `restrict` and no constants.
    Plain,
    /// For a launch of exactly the declared size.
    Exact,
    /// Each work-item does this many items, spread over the last dimension, behind a guard.
    Guarded(u8),
}

/// What a [`specialised`] program knows about its launches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Specialisation {
    /// How many they have.
    pub dimensions: usize,
    /// The position and the bits of each integer argument that is always the same.
    pub integers: Vec<(usize, u64)>,
}

impl Entry {
    /// The kernel's name in its program.
    pub fn name(self, kernel: &str) -> String {
        match self {
            Self::Plain => format!("{kernel}_gpu_graph_plain"),
            Self::Exact => format!("{kernel}_gpu_graph_exact"),
            Self::Guarded(items) => format!("{kernel}_gpu_graph_x{items}"),
        }
    }

    /// How many items a work-item does.
    pub fn items(self) -> usize {
        if let Self::Guarded(items) = self { items.into() } else { 1 }
    }
}

/// The name of a kernel's wrapper in a [`guarded`] program.
pub fn guarded_name(kernel: &str) -> String {
    format!("{kernel}_gpu_graph")
}

/// Puts a guard around each kernel that cannot see its group, in place of that kernel. The result
/// is for [`Surround::guarding`]; it is empty if there is no such kernel.
pub fn guarded<'a>(kernels: impl Iterator<Item = (&'a str, &'a Outline)>) -> String {
    let blind: Vec<_> =
        kernels.filter(|(_, kernel)| kernel.conduct.sight == Sight::Blind).collect();
    if blind.is_empty() {
        return String::new();
    }
    let asks_size = blind.iter().any(|(_, kernel)| kernel.conduct.asks_size);
    let mut surround = Surround::answering(if asks_size { &[GLOBAL_SIZE] } else { &[] });
    let anything = Specialisation { dimensions: 3, integers: Vec::new() };
    for (name, kernel) in blind {
        let wrapper = Wrapper { kernel: name, parameters: &kernel.parameters, known: &anything };
        surround.demote(name, &wrapper.write(&guarded_name(name), Entry::Guarded(1)));
    }
    surround.before
}

/// A program with only these wrappers of one kernel. `wrappable` names all that could be wrapped.
pub fn specialised(
    (kernel, outline): (&str, &Outline),
    wrappable: &str,
    known: &Specialisation,
    entries: &[Entry],
    restricts: bool,
) -> Surround {
    let mut surround = Surround::answering(&[GLOBAL_SIZE, GLOBAL_ID]);
    let wrapper = Wrapper { kernel, parameters: &outline.parameters, known };
    let wrappers = entries.iter().map(|&entry| wrapper.write(&entry.name(kernel), entry));
    surround.demote(kernel, &wrappers.collect::<String>());
    surround.drop_others(wrappable, |name| name == kernel);
    Surround::guarding(&surround.before, restricts)
}

impl Surround {
    /// Around the text that [`guarded`] gave. It `restricts` pointers for calls that pass no written
    /// buffer twice.
    pub fn guarding(wrappers: &str, restricts: bool) -> Self {
        let meaning = if restricts { "__restrict__" } else { "" };
        Self::of(format!("#define {RESTRICT} {meaning}\n{wrappers}"))
    }

    /// The same, for a build that can do without the blank-separated kernels `unwanted`.
    pub fn guarding_only(wrappers: &str, unwanted: &str, restricts: bool) -> Self {
        let place = if wrappers.is_empty() { Self::answering(&[]).before } else { wrappers.into() };
        let mut surround = Self::guarding(&place, restricts);
        surround.drop_others(unwanted, |_| false);
        surround
    }
}

struct Wrapper<'a> {
    kernel: &'a str,
    parameters: &'a [SplitParameter],
    known: &'a Specialisation,
}

impl Wrapper<'_> {
    /// On one line, since it goes into a macro.
    fn write(&self, name: &str, entry: Entry) -> String {
        let (mut formals, mut actuals) = (String::new(), String::new());
        for (position, parameter) in self.parameters.iter().enumerate() {
            let argument = format!("gpu_graph_a{position}");
            let restricts = parameter.role == Role::RestrictedBuffer && entry != Entry::Plain;
            let qualifier = if restricts { RESTRICT } else { "" };
            _ = write!(formals, "{}, ", parameter.declare(&format!("{qualifier} {argument}")));
            let known = self.known.integers.iter().find(|(at, _)| *at == position);
            _ = match (known, parameter.role) {
                (Some((_, bits)), Role::Integer(scalar)) if entry != Entry::Plain => {
                    write!(actuals, ", (gpu_graph_{}){bits}UL", scalar.name())
                }
                _ => write!(actuals, ", {argument}"),
            };
        }
        let mut text = format!(
            "__kernel void {name}({formals}gpu_graph_ulong4 gpu_graph_items) {{ \
             gpu_graph_place_t gpu_graph_at = gpu_graph_own_place(gpu_graph_items); "
        );
        let place = format!("gpu_graph_at, {}", self.known.dimensions);
        for item in 0..entry.items() {
            if item > 0 {
                _ = write!(text, "gpu_graph_at = gpu_graph_next_place({place}); ");
            }
            if let Entry::Guarded(_) = entry {
                _ = write!(text, "if (gpu_graph_is_inside({place})) ");
            }
            _ = write!(text, "{}(1, gpu_graph_at{actuals}); ", body_name(self.kernel));
        }
        text + "} "
    }
}
