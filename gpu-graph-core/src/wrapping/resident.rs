//! A kernel of one work-group that runs many small launches, with a barrier between them.
//!
//! It takes some buffers and a *tape* of 32-bit words, by value, so that no transfer comes before
//! it. A *step* of the tape is one launch: which kernel, its size, its values, and which of the
//! buffers it gets. Work-groups never wait for each other, since there is only one.
//!
//! On a device with a [`Fence`], the first step may be a *leader* of many groups. The kernel is then
//! launched over the leader's range, and the group that ends last goes on with the other steps.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;

use super::surround::{Answer, GLOBAL_ID, GLOBAL_SIZE, Surround, body_name};
use super::{Fence, Outline, Role, Sight};

/// The kernel's name.
pub const RESIDENT: &str = "gpu_graph_resident";

/// A launch's sizes fit 16 bits, and 32-bit division is several times faster.
const ANSWERS: [Answer; 6] = [
    GLOBAL_ID,
    GLOBAL_SIZE,
    ("get_local_size", "GPU_GRAPH_PICK(p.group, d, 1)"),
    ("get_local_id", "(uint)gpu_graph_get_global_id(p, d) % (uint)gpu_graph_get_local_size(p, d)"),
    ("get_group_id", "(uint)gpu_graph_get_global_id(p, d) / (uint)gpu_graph_get_local_size(p, d)"),
    (
        "get_num_groups",
        "(uint)gpu_graph_get_global_size(p, d) / (uint)gpu_graph_get_local_size(p, d)",
    ),
];

/// The place of an item, from its number. One dimension needs no division.
const PLACES: &str = "\
GPU_GRAPH_INLINE gpu_graph_place_t gpu_graph_place_of(uint item, uint x, uint y, uint z, uint dimensions, ulong4 group) {
  gpu_graph_place_t p = { (ulong4)(item, 0, 0, 0), (ulong4)(x, y, z, dimensions), group };
  if (z > 1) p.id = (ulong4)(item % x, item / x % y, item / x / y, 0);
  else if (y > 1) p.id = (ulong4)(item % x, item / x, 0, 0);
  return p;
}
GPU_GRAPH_INLINE uint gpu_graph_get_work_dim(gpu_graph_place_t p) { return (uint)p.size.s3; }
#define get_work_dim() (gpu_graph_wrapped ? gpu_graph_get_work_dim(gpu_graph_place) : get_work_dim())
";

/// The kernel's parameters: this many buffers, and then the tape, whose first word is its length.
/// With a leader, the last buffer is a `uint` of zero that no other launch uses meanwhile.
#[derive(Clone, Copy, Debug)]
pub struct TapeLayout {
    /// At most 256.
    pub buffers: usize,
    /// Of the tape.
    pub words: usize,
    /// The bytes of `__local` memory that one step's arguments can have.
    pub local_bytes: usize,
}

/// What a launch is on a tape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// One group runs it.
    Step,
    /// It comes first, and has groups of its own.
    Leader,
}

/// A kernel that steps can name, in one [`Part`]. Its number is its place among the program's.
#[derive(Clone, Copy, Debug)]
pub struct Resident<'a> {
    /// The user's name for it.
    pub name: &'a str,
    /// It has no [opaque](Role::Opaque) parameter.
    pub outline: &'a Outline,
    /// Where its steps have their arguments.
    pub step: &'a StepLayout,
}

/// Where a step has what, in bytes from its start. It starts with 16-bit numbers: the kernel's
/// number plus 256 times the dimensions, the global size, and perhaps the local size. A leader has its
/// global size in the three words after the first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StepLayout {
    /// A kernel has a layout for each.
    pub part: Part,
    /// Whether it has the local size.
    pub has_local_size: bool,
    /// A value's bytes, the one byte that numbers a buffer, or the four of an offset in `__local`
    /// memory.
    pub arguments: Vec<Range<usize>>,
    /// Its length.
    pub words: usize,
}

impl StepLayout {
    /// `value_bytes` gives the size of the value at a position.
    pub fn new(outline: &Outline, part: Part, value_bytes: impl Fn(usize) -> usize) -> Self {
        let has_local_size = part == Part::Step && outline.conduct.sight != Sight::Blind;
        let mut end: usize = match part {
            Part::Leader => 16,
            Part::Step if has_local_size => 14,
            Part::Step => 8,
        };
        let arguments = outline.parameters.iter().enumerate().map(|(position, parameter)| {
            let (alignment, bytes) = match parameter.role {
                Role::RestrictedBuffer | Role::Buffer | Role::Opaque => (1, 1),
                Role::Local => (4, 4),
                Role::Integer(_) | Role::Value => (4, value_bytes(position)),
            };
            end = end.next_multiple_of(alignment) + bytes;
            end - bytes..end
        });
        Self { part, has_local_size, arguments: arguments.collect(), words: end.div_ceil(4) }
    }
}

/// A program with only the resident kernel. `wrappable` names all that could be wrapped. Leaders
/// need a `fence`.
pub fn resident(
    kernels: &[Resident],
    wrappable: &str,
    tape: TapeLayout,
    fence: Option<Fence>,
) -> Surround {
    let mut surround = Surround::answering(&ANSWERS);
    surround.before += PLACES;
    let has_leaders = kernels.iter().any(|kernel| kernel.step.part == Part::Leader);
    surround.before.extend(fence.filter(|_| has_leaders).map(Fence::handover));
    let mut types = BTreeMap::<_, String>::new();
    for (number, kernel) in kernels.iter().enumerate() {
        *types.entry(kernel.name).or_default() += &kernel.value_types(number);
    }
    types.iter().for_each(|(name, types)| surround.demote(name, types));
    surround.drop_others(wrappable, |name| kernels.iter().any(|kernel| kernel.name == name));

    let TapeLayout { buffers, words, local_bytes } = tape;
    let each = |write: fn(usize) -> String| (0..buffers).map(write).collect::<String>();
    let formals = each(|n| format!("__global void *gpu_graph_b{n}, "));
    let stores = each(|n| format!("gpu_graph_buffers[{n}] = gpu_graph_b{n}; "));
    let mut all = kernels.iter().flat_map(|kernel| &*kernel.outline.parameters);
    let pool = if all.any(|parameter| parameter.role == Role::Local) { local_bytes } else { 1 };
    let verdict = if has_leaders { "__local gpu_graph_uint gpu_graph_is_last;" } else { "" };
    let cases = kernels.iter().enumerate().map(|(number, kernel)| kernel.case(number, tape));
    let cases: String = cases.collect();
    _ = write!(
        surround.after,
        "typedef struct {{ gpu_graph_uint gpu_graph_words[{words}]; }} gpu_graph_tape_t;
#define GPU_GRAPH_WORD(n) gpu_graph_tape.gpu_graph_words[gpu_graph_step + (n)]
#define GPU_GRAPH_SHORT(n) (GPU_GRAPH_WORD((n) / 2) >> (n) % 2 * 16 & 0xffff)
#define GPU_GRAPH_BYTE(n) (GPU_GRAPH_WORD((n) / 4) >> (n) % 4 * 8 & 0xff)
__kernel void {RESIDENT}({formals}gpu_graph_tape_t gpu_graph_tape) {{
  __global void *__local gpu_graph_buffers[{buffers}];
  __local gpu_graph_uchar gpu_graph_pool[{pool}] __attribute__((__aligned__(128)));
  {verdict}
  gpu_graph_uint gpu_graph_me = (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
  gpu_graph_uint gpu_graph_all = get_local_size(0) * get_local_size(1) * get_local_size(2);
  if (gpu_graph_me == 0) {{ {stores}}}
  for (gpu_graph_uint gpu_graph_step = 1; gpu_graph_step < gpu_graph_tape.gpu_graph_words[0];) {{
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    gpu_graph_uint gpu_graph_x = GPU_GRAPH_SHORT(1), gpu_graph_y = GPU_GRAPH_SHORT(2), gpu_graph_z = GPU_GRAPH_SHORT(3);
    gpu_graph_uint gpu_graph_dimensions = GPU_GRAPH_BYTE(1);
    switch (GPU_GRAPH_BYTE(0)) {{
{cases}    }}
  }}
}}
"
    );
    surround
}

impl Resident<'_> {
    /// Names the types of its values where the kernel stands, and their words still mean the same.
    fn value_types(&self, number: usize) -> String {
        let parameters = self.outline.parameters.iter().enumerate();
        let values = parameters.filter(|(_, p)| matches!(p.role, Role::Integer(_) | Role::Value));
        let types = values.map(|(position, parameter)| {
            let declaration = parameter.declare(&format!("gpu_graph_t{number}_{position}"));
            let is_kept = |word: &&str| !matches!(*word, "__private" | "private" | "register");
            format!(
                "typedef {}; ",
                declaration.split(' ').filter(is_kept).collect::<Vec<_>>().join(" ")
            )
        });
        types.collect()
    }

    fn case(&self, number: usize, tape: TapeLayout) -> String {
        let (arguments, actuals) = self.arguments(number);
        let work = match self.step.part {
            Part::Step => self.as_a_step(&actuals),
            Part::Leader => self.as_a_leader(&actuals, tape),
        };
        format!("    case {number}: {{\n{arguments}{work}      break;\n    }}\n")
    }

    /// Declarations that take its arguments from the tape, and their names, each after a comma.
    fn arguments(&self, number: usize) -> (String, String) {
        let (mut text, mut actuals) = (String::new(), String::new());
        for (position, (parameter, bytes)) in
            self.outline.parameters.iter().zip(&self.step.arguments).enumerate()
        {
            let (name, first) = (format!("gpu_graph_a{position}"), bytes.start / 4);
            _ = write!(actuals, ", {name}");
            _ = match parameter.role {
                Role::RestrictedBuffer | Role::Buffer | Role::Opaque => writeln!(
                    text,
                    "      __global void *{name} = gpu_graph_buffers[GPU_GRAPH_BYTE({})];",
                    bytes.start
                ),
                Role::Local => writeln!(
                    text,
                    "      __local void *{name} = gpu_graph_pool + GPU_GRAPH_WORD({first});"
                ),
                Role::Integer(_) | Role::Value => {
                    actuals += ".gpu_graph_value";
                    let words =
                        (first..bytes.end.div_ceil(4)).map(|n| format!("GPU_GRAPH_WORD({n})"));
                    let words: Vec<_> = words.collect();
                    writeln!(
                        text,
                        "      union {{ gpu_graph_uint gpu_graph_words[{}]; gpu_graph_t{number}_{position} \
                         gpu_graph_value; }} {name} = {{ {{ {} }} }};",
                        words.len(),
                        words.join(", ")
                    )
                }
            };
        }
        (text, actuals)
    }

    fn as_a_step(&self, actuals: &str) -> String {
        let group = if self.step.has_local_size {
            "GPU_GRAPH_SHORT(4), GPU_GRAPH_SHORT(5), GPU_GRAPH_SHORT(6), 1"
        } else {
            "1"
        };
        let (each, item) = match self.outline.conduct.sight {
            // The launch is one group, as large as this one, so that all come to its barriers.
            Sight::Cooperation => ("", "gpu_graph_me"),
            Sight::Blind | Sight::Shape => (
                "for (gpu_graph_uint gpu_graph_item = gpu_graph_me; \
                 gpu_graph_item < gpu_graph_x * gpu_graph_y * gpu_graph_z; gpu_graph_item += gpu_graph_all) ",
                "gpu_graph_item",
            ),
        };
        let (body, words) = (body_name(self.name), self.step.words);
        format!(
            "      gpu_graph_ulong4 gpu_graph_group = (gpu_graph_ulong4)({group});
      {each}{body}(1, gpu_graph_place_of({item}, gpu_graph_x, gpu_graph_y, gpu_graph_z, gpu_graph_dimensions, gpu_graph_group){actuals});
      gpu_graph_step += {words};
"
        )
    }

    /// The launch is its own, so only one that is padded needs answers from a place. All groups but
    /// the last then step beyond the tape's end.
    fn as_a_leader(&self, actuals: &str, tape: TapeLayout) -> String {
        let (guard, is_wrapped) = match self.outline.conduct.sight {
            Sight::Blind => ("if (gpu_graph_is_inside(gpu_graph_at, 3)) ", 1),
            Sight::Shape | Sight::Cooperation => ("", 0),
        };
        let (body, words, counter) = (body_name(self.name), self.step.words, tape.buffers - 1);
        format!(
            "      gpu_graph_place_t gpu_graph_at = gpu_graph_own_place(
        (gpu_graph_ulong4)(GPU_GRAPH_WORD(1), GPU_GRAPH_WORD(2), GPU_GRAPH_WORD(3), gpu_graph_dimensions));
      {guard}{body}({is_wrapped}, gpu_graph_at{actuals});
      gpu_graph_step += gpu_graph_is_last_group(gpu_graph_b{counter}, gpu_graph_me, &gpu_graph_is_last) ? {words} : {beyond};
",
            beyond = tape.words
        )
    }
}
