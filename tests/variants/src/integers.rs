//! What integer kernels do. Each hashes all that it sees into `v`, and that into its item.

use crate::deck::pick;
use crate::kernel::{Guard, Kernel, Position};
use crate::space::{Range, list};

/// The main thing that sets a kernel apart.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    /// Nothing, except that it reads other items and so does not fuse.
    Plain,
    Unguarded,
    GridStride,
    Atomics,
    Volatile,
    Aliased,
    /// It asks about the range, which a variant may pad or shorten.
    SeesRange,
    /// It calls this function, which tells one group shape from another.
    SeesGroup(&'static str),
    /// It finds its item by way of a group that the driver picks.
    CountsGroups,
    GlobalBarrier,
    LocalParameter,
    LocalVariable,
    RequiredGroup,
}

/// Any group shape suits these.
pub const BLIND: &[Subject] = &[
    Subject::Unguarded,
    Subject::GridStride,
    Subject::Atomics,
    Subject::Volatile,
    Subject::Aliased,
    Subject::SeesRange,
];

/// These need the group that their stage declares.
pub const BOUND: &[Subject] = &[
    Subject::SeesGroup("local_size"),
    Subject::SeesGroup("local_id"),
    Subject::SeesGroup("group_id"),
    Subject::SeesGroup("num_groups"),
    Subject::GlobalBarrier,
    Subject::LocalParameter,
    Subject::LocalVariable,
    Subject::RequiredGroup,
];

/// How a kernel gets to a work-item function.
#[derive(Clone, Copy)]
pub enum Route {
    Direct,
    Helper,
    Macro,
    VariableAxis,
}

pub const ROUTES: &[Route] = &[Route::Direct, Route::Helper, Route::Macro, Route::VariableAxis];

/// Something that goes with any subject, and forbids nothing.
pub type Detail = fn(&mut Kernel);

pub const DETAILS: &[Detail] = &[
    returns_early,
    changes_its_arguments,
    loops_by_an_argument,
    divides_by_an_argument,
    takes_a_struct,
    takes_a_vector,
    takes_narrow_integers,
    takes_wide_integers,
];

pub fn write(
    kernel: &mut Kernel,
    subject: Subject,
    route: impl FnMut() -> Route,
    details: [Detail; 2],
) {
    match subject {
        Subject::Plain => kernel.is_element_wise = false,
        Subject::Aliased => kernel.is_element_wise = true,
        _ => {}
    }
    kernel.qualifiers[0] = pick(&mut kernel.random, &["", "const "]);
    let load = kernel.load();
    kernel.state(format!("uint v = {load} + knob;"));
    // The subject comes first, so that no work-item returns before a barrier.
    write_subject(kernel, subject, route);
    details.iter().for_each(|detail| detail(kernel));
    kernel.state("out[i] = out[i] * 31 + (v ^ v >> 15);");
}

fn write_subject(kernel: &mut Kernel, subject: Subject, mut route: impl FnMut() -> Route) {
    match subject {
        Subject::Plain => {}
        Subject::Unguarded => {
            (kernel.range, kernel.guard) = (Range::Exact, Guard::None);
            kernel.position = Position::GlobalIdAndSize;
        }
        Subject::GridStride => kernel.position = Position::GridStride,
        Subject::Atomics => {
            // Each cell sees one kind of operation, so that their order does not matter.
            kernel.take("global uint *tally", "tally");
            kernel.state("atomic_inc(tally);");
            kernel.state("atomic_add(&tally[1 + v % 7], v);");
            kernel.state("atomic_xor(&tally[8 + i % 5], v);");
        }
        Subject::Volatile => {
            kernel.qualifiers = ["volatile "; 2];
            kernel.state("for (int k = 0; k < 3; k++) out[i] += in[i] + k;");
        }
        Subject::Aliased => {
            // Under `restrict`, a compiler would load `in[i]` only once.
            kernel.is_aliased = true;
            kernel.state("for (int k = 0; k < knob; k++) out[i] += (in[i] >> 3) + 1;");
            hash(kernel, "in[i]");
        }
        Subject::SeesRange => {
            hash(kernel, "get_work_dim()");
            for function in ["global_size", "global_id", "global_offset"] {
                ask(kernel, function, route());
            }
            ask(kernel, "global_size", Route::VariableAxis);
        }
        Subject::SeesGroup(function) => ask(kernel, function, route()),
        Subject::CountsGroups => {
            kernel.position = Position::GroupAndLocalId;
            hash(kernel, "get_num_groups(0) * get_local_size(0)");
        }
        Subject::GlobalBarrier => {
            // Only the barriers say that the group matters.
            let width = kernel.group[0];
            let neighbour = format!("out[i - x % {width} + (x + 1) % {width}]");
            exchange(kernel, "out[i] += v", &neighbour, "CLK_GLOBAL_MEM_FENCE");
        }
        Subject::LocalParameter | Subject::LocalVariable => {
            let items: usize = kernel.group.iter().product();
            if subject == Subject::LocalParameter {
                kernel.take("local uint *shared", format!("local[u32; {items}]"));
            } else {
                kernel.state(format!("local uint shared[{items}];"));
            }
            kernel.state(
                "int me = (get_local_id(2) * get_local_size(1) + get_local_id(1)) \
                 * get_local_size(0) + get_local_id(0);",
            );
            let neighbour = format!("shared[(me + 1) % {items}]");
            exchange(kernel, "shared[me] = v", &neighbour, "CLK_LOCAL_MEM_FENCE");
        }
        Subject::RequiredGroup => {
            let mut group = kernel.group.to_vec();
            group.resize(3, 1);
            kernel.attribute = format!("__attribute__((reqd_work_group_size({}))) ", list(&group));
        }
    }
}

fn hash(kernel: &mut Kernel, value: &str) {
    kernel.state(format!("v = v * 33 + (uint)({value});"));
}

/// Hashes what `get_{function}` says of every axis, also of those that the range lacks.
fn ask(kernel: &mut Kernel, function: &str, route: Route) {
    let name = format!("{}_{}", kernel.name, kernel.statements.len());
    let callee = match route {
        Route::Direct => format!("get_{function}"),
        Route::Helper => {
            kernel.declare(format_args!(
                "size_t inner_{name}(uint axis) {{ return get_{function}(axis); }}"
            ));
            kernel.declare(format_args!(
                "size_t outer_{name}(uint axis) {{ return inner_{name}(axis); }}"
            ));
            format!("outer_{name}")
        }
        Route::Macro => {
            // The function's name is nowhere in the text.
            kernel.declare(format_args!("#define ASK_{name}(axis) get_ ## {function}(axis)"));
            format!("ASK_{name}")
        }
        Route::VariableAxis => {
            return hash(kernel, &format!("get_{function}((knob + i) % 3)"));
        }
    };
    hash(kernel, &format!("{callee}(0) + 101 * {callee}(1) + 10007 * {callee}(2)"));
}

/// Passes values round the group a few times.
fn exchange(kernel: &mut Kernel, store: &str, neighbour: &str, fence: &str) {
    // Every work-item must reach the barriers.
    kernel.guard = Guard::None;
    if kernel.range == Range::RoundedUp {
        kernel.range = Range::RoundedDown;
    }
    kernel.state(format!(
        "for (int k = 0; k < 3; k++) {{ {store}; barrier({fence}); v = v * 33 + {neighbour}; barrier({fence}); }}"
    ));
}

fn returns_early(kernel: &mut Kernel) {
    kernel.state("if (v % 5 == 0) return;");
    kernel.state("if (v % 7 == 0) { out[i] += 1; return; }");
}

/// The next item of the same work-item, or the next pass, must get them unchanged.
fn changes_its_arguments(kernel: &mut Kernel) {
    kernel.take("uint left", "knob + 2");
    kernel.state("for (left += i % 3; left > 2; left--) v = v * 33 + left;");
    kernel.state("in += i; v += *in; in -= i;");
    kernel.state("knob += i % 2;");
    hash(kernel, "knob");
}

fn loops_by_an_argument(kernel: &mut Kernel) {
    kernel.state("for (int k = 0; k < knob; k++) out[i] += v >> k % 8;");
}

fn divides_by_an_argument(kernel: &mut Kernel) {
    kernel.take("int divisor", "-knob");
    hash(kernel, "(i - 500) / divisor + (i - 500) % divisor + v % w");
}

/// It is left unchanged, since the work-items of a group share one copy on PoCL 3.1.
fn takes_a_struct(kernel: &mut Kernel) {
    let name = format!("Record_{}", kernel.name);
    kernel.declare(format_args!(
        "typedef struct {{ int first; short low, high; int last; }} {name};"
    ));
    kernel.take(format!("{name} record"), "[knob, -70_000, 9]");
    hash(kernel, "record.first + 3 * record.low + 5 * record.high + 7 * record.last");
}

fn takes_a_vector(kernel: &mut Kernel) {
    kernel.take("int4 lanes", "[1, knob, -3, 4]");
    hash(kernel, "lanes.x + 3 * lanes.y + 5 * lanes.z + 7 * lanes.w");
}

/// As constants, they must keep their signs.
fn takes_narrow_integers(kernel: &mut Kernel) {
    kernel.take("char tiny", "-knob");
    kernel.take("uchar byte", "255");
    kernel.take("short small", "-32_768");
    kernel.take("ushort word", "65_535 - knob");
    hash(kernel, "tiny + 3 * byte + 5 * small + 7 * word");
}

/// As constants, they must keep their widths. The least `long` has no literal.
fn takes_wide_integers(kernel: &mut Kernel) {
    kernel.take("long least", "i64::MIN");
    kernel.take("ulong most", "u64::MAX - knob");
    kernel.take("long few", "knob");
    hash(kernel, "(least >> 40) + (most >> 33) + most % 1009 + (few << 35 >> 34)");
}
