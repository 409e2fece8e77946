//! A body is only offered for fusion if a copy of it means the same, and stages only fuse where
//! each work-item keeps to its own elements.

use gpu_graph_core::fusion::{
    self, AccessType, Body, FusedKernel, FusionStep, GroupUse, Launch, Numbers, Operand, Origin,
    SizeKey, Work,
};
use gpu_graph_core::opencl_c::Number;

use crate::{read, try_read};

/// Why the kernel that stores this value cannot be fused, or nothing.
fn obstacle(before: &str, value: &str, after: &str, options: &str) -> &'static str {
    let kernel = format!("kernel void k(global int *p) {{ p[get_global_id(0)] = {value}; }}");
    let program = try_read(&format!("{before}\n{kernel}\n{after}"), options, &[]).unwrap();
    program.kernels[0].body.as_ref().err().copied().unwrap_or_default()
}

#[test]
fn a_body_that_could_change_its_meaning_is_not_copied() {
    let contract = "#ifdef cl_khr_fp64\n#pragma OPENCL FP_CONTRACT OFF\n#endif";
    let overload = "__attribute__((overloadable)) int max(int a, char b) { return 0; }";
    let cases = [
        ("", "__LINE__", "", "`__LINE__`"),
        ("", "sizeof(__func__)", "", "`__LINE__`"),
        ("#if __COUNTER__\n#endif", "1", "", "`__LINE__`"),
        ("#ifndef round\n#define round(x) x\n#endif", "round(1.5f)", "", "device to device"),
        ("", "INT_MAX", "#undef INT_MAX", "macro elsewhere"),
        ("", "1", "#define get_global_size(d) 1", "work-item function"),
        ("", "max(1, (char)2)", overload, "overloaded further down"),
        ("", "sizeof(struct { char c; int i; })", "#pragma pack(1)", "`#pragma pack`"),
        ("_Pragma(\"clang fp reassociate(on)\")", "1", "", "pragma"),
        ("#pragma float_control(precise, off)", "1", "", "pragma"),
        (contract, "1", "", "device to device"),
    ];
    for (before, value, after, cause) in cases {
        let found = obstacle(before, value, after, "");
        assert!(found.contains(cause), "{before} {value} {after}: {found:?}");
    }
}

#[test]
fn everyday_preprocessing_is_no_obstacle() {
    let preludes = [
        "#ifndef SCALE\n#define SCALE 2\n#endif",
        "#ifndef min\n#define min(a, b) a\n#endif",
        "#ifdef cl_khr_fp64\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#endif",
        "#pragma pack(1)\nint line(void) { return __LINE__; }",
    ];
    for prelude in preludes {
        assert_eq!(obstacle(prelude, "sqrt((float)2)", "", "-cl-std=CL1.2 -w"), "", "{prelude}");
    }
}

#[test]
fn relaxed_rules_keep_only_floats_from_fusing() {
    let options = "-cl-fast-relaxed-math -cl-unsafe-math-optimizations -cl-mad-enable \
                   -cl-finite-math-only -cl-no-signed-zeros -cl-denorms-are-zero";
    for option in options.split(' ') {
        assert!(obstacle("", "as_float(1)", "", option).contains("relaxed"), "{option}");
        assert_eq!(obstacle("", "1", "", option), "", "{option}");
    }
}

fn body(source: &str) -> Result<Body, &'static str> {
    read(source).kernels.pop().unwrap().body
}

/// The type as which a kernel with these statements uses `global T *p`, if every use is known.
fn element(types: &str, statements: &str) -> Option<AccessType> {
    let body = body(&format!("{types} kernel void k(global T *p) {{ {statements} }}")).unwrap();
    match &body.formals[0].role {
        fusion::ParameterUse::Traced(footprint) => Some(footprint.element.clone()),
        _ => None,
    }
}

#[test]
fn only_a_built_in_type_may_stand_in_for_an_element() {
    let named = Some(AccessType::Named("T".into()));
    let cases = [
        ("typedef int T;", Number::named("int").map(AccessType::Number)),
        // Clang makes these unsigned.
        ("typedef enum { A, B } T;", named.clone()),
        ("typedef enum E T; enum E { A, B };", named),
        ("typedef int T __attribute__((ext_vector_type(4)));", None),
        ("typedef int T __attribute__((vector_size(16)));", None),
        ("typedef int T __attribute__((mode(QI)));", None),
    ];
    for (types, expected) in cases {
        assert_eq!(element(types, "p[get_global_id(0)] = 1;"), expected, "{types}");
    }
}

#[test]
fn an_array_in_a_struct_is_as_good_as_a_pointer() {
    let types = "typedef struct { int n, all[2]; } T; void f(global int *);";
    let is_traced = |rest| element(types, &format!("p += get_global_id(0); {rest}")).is_some();
    assert!(is_traced("p->n = (*p).all[1];"));
    assert!(!is_traced("global int *q = p->all; q[5] = 1;"));
    assert!(!is_traced("global int *q = &p->n; q[5] = 1;"));
}

/// A launch of two stages `(global float *p, global float *q, int w, int h)` on the same buffers.
#[derive(Clone, Copy, Debug)]
struct Trial {
    dimensions: usize,
    global: [usize; 3],
    local: Option<[usize; 3]>,
    /// Each stage's `w` and `h`.
    values: [[i32; 2]; 2],
    /// Whether `p` ends with the second stage.
    is_scratch: bool,
}

/// 16 items, or 16 by 4, with `w` = 16 and `h` = 4.
const LINE: Trial = Trial {
    dimensions: 1,
    global: [16, 1, 1],
    local: None,
    values: [[16, 4]; 2],
    is_scratch: false,
};
const GRID: Trial = Trial { dimensions: 2, global: [16, 4, 1], ..LINE };
const GROUPS: Trial = Trial { local: Some([4, 1, 1]), ..LINE };

impl Numbers for Trial {
    fn global_size(&self) -> [usize; 3] {
        self.global
    }

    fn local_size(&self) -> Option<[usize; 3]> {
        self.local
    }

    fn argument(&self, origin: Origin) -> Option<u64> {
        Some(self.values[origin.step][origin.argument - 2].cast_unsigned().into())
    }

    fn constant(&self, _: &str) -> Option<u64> {
        None
    }
}

impl Trial {
    fn with(self, w: i32, h: i32) -> Self {
        Self { values: [[w, h]; 2], ..self }
    }

    /// The stages' statements may use `x` and `y`, which are their ids.
    fn kernel(&self, stages: [&str; 2]) -> Option<FusedKernel> {
        let steps = [0, 1].map(|place| {
            let source = format!(
                "typedef uint Byte __attribute__((mode(QI)));
                void touch(global float *p) {{ p[1] = 0; }} void bump(int *i) {{ ++*i; }}
                kernel void k(global float *p, global float *q, int w, int h) {{
                    int x = get_global_id(0), y = get_global_id(1); {} }}",
                stages[place]
            );
            let buffer = |id, name| Operand::Buffer { id, name, writes: id == 0 };
            let values = [0, 1].map(|n| Operand::Value(2 * place as u64 + n));
            let launch = Launch {
                is_restricted: false,
                program: 0,
                settings: ["", ""],
                body: Ok(Box::leak(body(&source).unwrap().into())),
                size: SizeKey {
                    dimensions: self.dimensions,
                    global: 0,
                    local: self.local.map(|_| 1),
                },
                arguments: [[buffer(0, "p"), buffer(1, "q")], values].concat(),
            };
            let (predecessors, work) = ((0..place).collect(), Work::Kernel(launch));
            FusionStep { label: "k", node: place, predecessors, buffers: vec![0, 1], work }
        });
        let grouping = fusion::group(&steps, |buffer| buffer == 0 && self.is_scratch);
        grouping.groups.first().map(|group| group.kernel(&steps))
    }

    fn fuses(&self, stages: [&str; 2]) -> bool {
        self.kernel(stages).is_some_and(|kernel| kernel.ownership.holds(self))
    }
}

const OWN: &str = "p[x] = 1;";
const OWN_IN_GRID: &str = "if (x < w) p[y * w + x] = 1;";

#[test]
fn these_keep_to_their_own_element() {
    let cases = [
        "int i; i = x; p[i]++;",
        "float k = 1; for (;;) { p[x] = k; break; };",
        "long i = 0; i += x; i++; p[i - 1] = 2;",
        "size_t i = get_local_size(0) * get_group_id(0) + get_local_id(0); p[i] = 2;",
        "p += x; *p = 2; p[0]++;",
        "global float *r; r = &p[x]; (*r)++;",
        "*(global float *)((global char *)p + x * sizeof(float)) = 2;",
        "(x + p)[0] = x & p[x] > 0;",
        "int i = x; if (w) { i = 0; return; } p[i] = 2;",
        "switch (h) { case 1: p[x] = 1; break; default: p[x] = 2; }",
        "do { p[x] += 1; } while (p[x] < 3);",
        "for (int z = 0; z < h; z++) p[z * w + x] = 2;",
        "int z; for (z = 0; z <= h; z = z + 1, p += w) p[x] = 2;",
        "for (int i = x; i < 1000; i += get_global_size(0)) { if (i % 2) continue; p[i] = 2; }",
        "while (x < 1000) { p[x] = 2; x += get_local_size(0) * get_num_groups(0); }",
    ];
    for statements in cases {
        assert!(GROUPS.fuses([OWN, statements]), "{statements}");
    }
}

#[test]
fn these_may_not() {
    let cases = [
        "p[x + 1] = 2;",
        "p[2 * x] = 2;",
        "p[15 - x] = 2;",
        "p[x * x] = 2;",
        "p[x / 2] = 2;",
        "p[get_local_id(0)] = 2;",
        "p[get_group_id(0) * 8 + get_local_id(0)] = 2;",
        "Byte i = x; p[i] = 2;",
        "p[(short)x] = 2;",
        "p[(int)(x * 1e0)] = 2;",
        "p[(int)(float)x] = 2;",
        "{ enum { i, x }; p[x] = 2; }",
        "{ Unknown x; x = get_global_id(0); } x++; p[x] = 2;",
        "int i = 0; { __typeof__(i) i; i = x; } p[i] = 2;",
        "if (w) x++; p[x] = 2;",
        "w && x++; p[x] = 2;",
        "bump(&x); p[x] = 2;",
        "int *alias = &(x); *alias = 0; p[x] = 2;",
        "again: p[x] = 2; if (x--) goto again;",
        "for (int k = 0; k < 2; k++) { p[x] = 2; x ^= 1; }",
        "for (int k = 0; k < 2; k++) p[x + k] = 2;",
        "for (int k = 0; k < 2; k++) x++; p[x] = 2;",
        "for (int i = x; i < 99; i += 16) { p[i] = 2; i++; }",
        "for (int i = x; i < 99; i += 15) p[i] = 2;",
        "for (int i = x; p[i] > 0; i++) {}",
        "switch (h) { case 1: x = 0; default: p[x] = 2; }",
        "global float *r = q; for (int k = 0; k < 2; k++) { r[0] = 2; r = p; }",
        "global float *r = q + x; if (w) r = p; *r = 2;",
        "global float *r; if (w) r = p + x; else r = p; *r = 2;",
        "touch(p + x);",
        "(&p[x])[1] = 2;",
        "p += x; *p++ = 1; *p = 2;",
        "global float *all[] = { p }; all[0][0] = 2;",
        "((global int *)p)[x] = 2;",
        "((global float2 *)p)[x] = 2;",
        "vstore2((float2)2, 0, p + x);",
        "local int i; i = x; barrier(CLK_LOCAL_MEM_FENCE); p[i] = 2;",
    ];
    for statements in cases {
        assert!(!GROUPS.fuses([OWN, statements]), "{statements}");
    }
}

#[test]
fn a_guard_counts_only_where_it_holds() {
    let (padded, store) = (GRID.with(13, 4), "p[y * w + x] = 2;");
    let cases = [
        ("if (y < h && w > x) $", true),
        ("if (!(x < w) || y == 9) return; $", true),
        ("if (x > w - 1) {} else $", true),
        ("float v = x < w ? p[y * w + x] : 0;", true),
        ("for (int k = 0; k < 2; k++) { if (x >= w) continue; $ }", true),
        ("$", false),
        ("if (x <= w) $", false),
        ("if (x < w || h) $", false),
        ("if (x < w) {} $", false),
        ("if (x < w) {} else $", false),
        ("if (x >= w && h) return; $", false),
        ("if (x >= w) { if (h) return; } $", false),
        ("if (x < w, h) $", false),
        ("if (x < w == 0) $", false),
        ("if (!x < w) $", false),
        ("if (x - 3 < w) $", false),
        ("if ((uint)x < (uint)h - 5) $", false),
        ("if (x + 2147483647u + 2147483647u < w) $", false),
        ("float v = x < w ? 0 : p[y * w + x];", false),
        ("for (int k = 0; k < 2; k++) { if (x >= w) break; } $", false),
    ];
    for (statements, fuses) in cases {
        let statements = statements.replace('$', store);
        assert_eq!(padded.fuses([OWN_IN_GRID, &statements]), fuses, "{statements}");
    }
}

#[test]
fn numbers_that_may_overflow_prove_nothing() {
    let planes = "for (int z = 0; z < h; z++) p[z * w + x] = 1;";
    let strides = "for (int i = x; i < h; i += w) p[i] = 1;";
    let short = "p[mad24(y, w, x)] = 1;";
    let cases = [
        (planes, LINE.with(1 << 20, 1 << 10), LINE.with(1 << 20, (1 << 12) + 1)),
        (planes, LINE.with(16, 0), LINE.with(-16, 4)),
        (strides, LINE.with(1 << 20, 1 << 30), LINE.with(1 << 30, (1 << 30) + 100)),
        (short, GRID.with((1 << 23) - 1, 0), GRID.with(1 << 24, 0)),
    ];
    for (statements, safe, risky) in cases {
        assert!(safe.fuses([statements; 2]) && !risky.fuses([statements; 2]), "{risky:?}");
    }
}

#[test]
fn a_register_holds_one_element() {
    let far = "p[get_group_id(0) * w + get_local_id(0)] = 1;";
    let trial = Trial { global: [8, 1, 1], ..GROUPS }.with(12, 0);
    assert!(trial.fuses([OWN, far]) && !Trial { is_scratch: true, ..trial }.fuses([OWN, far]));
}

/// Compares the proof with a list of every element that each work-item touches.
#[test]
fn no_launch_passes_in_which_two_work_items_meet() {
    let (mut random, mut passed) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..150 {
        let (pixel, offset) = (random.i32(1..4), [0, 0, 1, 24, 48][random.usize(..5)]);
        let statements = |offset| {
            let index = format!("y * w + {pixel} * x + k * h + {offset}");
            format!("if (x < 3) for (int k = 0; k < 2; k++) p[{index}] += 1;")
        };
        let Some(kernel) = GRID.kernel([&statements(0), &statements(offset)]) else { continue };
        for _ in 0..200 {
            let (w, h) = (random.i32(0..14), [0, 1, 2, 3, 12, 24, 36][random.usize(..7)]);
            let values = [[w, h], [w + random.i32(0..4) / 3, h * random.i32(1..3)]];
            let global = [random.usize(1..5), random.usize(1..4), 1];
            if !kernel.ownership.holds(&Trial { global, values, ..GRID }) {
                continue;
            }
            passed += 1;
            let mut owners = std::collections::HashMap::new();
            let items = (0..global[0].min(3) as i32)
                .flat_map(|x| (0..global[1] as i32).map(move |y| (x, y)));
            for (x, y) in items {
                for ([w, h], offset) in values.into_iter().zip([0, offset]) {
                    for index in [0, h].map(|by| y * w + pixel * x + by + offset) {
                        assert_eq!(*owners.entry(index).or_insert((x, y)), (x, y), "{values:?}");
                    }
                }
            }
        }
    }
    assert!(passed > 1000, "{passed}");
}

#[test]
fn what_a_kernel_makes_of_its_group_is_known() {
    let helpers = "typedef local int *Shared; typedef local int Tile[4];
        size_t lane(void) { return get_local_id(0); } size_t id(void) { return get_global_id(0); }";
    let cases = [
        ("", "get_global_size(1)", GroupUse::None, false),
        ("", "id()", GroupUse::None, true),
        ("", "get_global_id(n)", GroupUse::None, true),
        (
            "int i = get_group_id(0) * get_local_size(0) + get_local_id(0);",
            "i",
            GroupUse::ForGlobalId,
            false,
        ),
        ("", "get_local_id(0)", GroupUse::Shape, false),
        ("vstore2((int2)get_local_id(0), 0, p);", "1", GroupUse::Shape, false),
        ("", "get_num_groups(n)", GroupUse::Shape, true),
        ("", "lane()", GroupUse::Shape, true),
        ("Shared s;", "1", GroupUse::Cooperation, false),
        ("Tile t;", "t[0]", GroupUse::Cooperation, false),
        ("barrier(0);", "1", GroupUse::Cooperation, false),
    ];
    for (start, value, group_use, asks_elsewhere) in cases {
        let kernel = format!("kernel void k(global int *p, int n) {{ {start} *p = {value}; }}");
        let body = body(&format!("{helpers} {kernel}")).unwrap();
        assert_eq!((body.group_use, body.asks_elsewhere), (group_use, asks_elsewhere), "{kernel}");
    }
}

#[test]
fn some_cooperation_cannot_be_copied() {
    let cases = [
        ("if (n) return; barrier(0);", "before a barrier"),
        ("while (n) { barrier(0); if (n--) return; }", "before a barrier"),
        ("n = sub_group_reduce_add(n);", "sub-groups"),
        ("const int size = 4; local int tile[size];", "cannot be moved"),
        ("typedef char T; local T tile[4];", "cannot be moved"),
    ];
    for (statements, cause) in cases {
        let found = body(&format!("kernel void k(int n) {{ {statements} }}")).unwrap_err();
        assert!(found.contains(cause), "{statements}: {found}");
    }
    assert!(body("kernel void k(int n) { barrier(0); if (n) return; }").is_ok());
}

#[test]
fn support_is_what_a_kernel_needs_and_no_more() {
    let source = "typedef int A; typedef int B; enum { C, D }; A f(void) { return D; }
        B g(void) { return 1; } kernel void k(global int *p) { *p = f(); }";
    let support = body(source).unwrap().support.unwrap();
    assert_eq!(support.text, "typedef int A ; enum { C , D } ; A f ( void ) { return D ; } ");
    assert_eq!(*support.names, ["A", "C", "D", "f"]);

    let by_device =
        "#ifdef cl_khr_fp64\nint f(void) { return 1; }\n#else\nint f(void) { return 2; }\n#endif
        kernel void k(global int *p) { *p = f(); }";
    assert_eq!(body(by_device).unwrap().support, None);
}

/// Only some compilers merge arithmetic across statements, so not every device shows this.
#[test]
fn whatever_passes_between_stages_is_hidden_from_the_compiler() {
    let text = |trial: Trial, first| trial.kernel([first, "p[x] += 1;"]).unwrap().named("k");
    let in_register = text(Trial { is_scratch: true, ..LINE }, "p[x] = q[x] * 3;");
    assert!(in_register.contains("gpu_graph_r0_0 = as_float((uint)(as_uint(gpu_graph_r0_0) ^"));
    let in_memory = text(LINE, "p[x] *= 3;");
    assert!(in_memory.contains("*= 3 , GPU_GRAPH_SEAL_0 ( p [ x ] ) ;"), "{in_memory}");
    assert!(in_memory.contains("#define GPU_GRAPH_SEAL_0(e) (e) = as_float("), "{in_memory}");
    let moved = "(__global char *)gpu_graph_a0 + gpu_graph_zero";
    assert!(text(LINE, "p[x] *= 3; p[x] *= 5;").contains(moved) && !in_memory.contains(moved));
}

#[test]
fn only_the_entry_calls_work_item_functions() {
    let kernel = GRID.kernel([OWN_IN_GRID, "p[y * get_global_size(0) + x] = 2;"]).unwrap();
    let (entry, text) = (kernel.entry("k"), kernel.named("k"));
    assert!(!entry.sees_group && !entry.asks_elsewhere);
    assert!(text.contains(&format!("k({}) {{\n{}}}", entry.parameters.join(", "), entry.body)));
    assert_eq!([&text, &entry.body].map(|text| text.matches("get_").count()), [3, 3]);
}
