//! A body is only offered for fusion if a copy of it means the same.

use gpu_graph_core::fusion::Role;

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

/// How a kernel that starts with these statements uses `global T *p` in `p[i] = 1`.
fn role(types: &str, start: &str) -> Result<Role, &'static str> {
    let source = format!("{types} kernel void k(global T *p) {{ {start} {{ p[i] = 1; }} }}");
    read(&source).kernels.remove(0).body.map(|mut body| body.formals.remove(0).role)
}

const ID: &str = "int i = get_global_id(0);";

#[test]
fn only_a_built_in_type_may_stand_in_for_an_element() {
    let cases = [
        ("typedef int T;", Role::OwnNumber("int".into())),
        // Clang makes these unsigned.
        ("typedef enum { A, B } T;", Role::Own("T".into())),
        ("typedef enum E T; enum E { A, B };", Role::Own("T".into())),
        ("typedef int T __attribute__((ext_vector_type(4)));", Role::Global),
        ("typedef int T __attribute__((vector_size(16)));", Role::Global),
        ("typedef int T __attribute__((mode(QI)));", Role::Global),
    ];
    for (types, expected) in cases {
        assert_eq!(role(types, ID), Ok(expected), "{types}");
    }
}

#[test]
fn an_index_that_is_narrowed_or_hidden_is_not_the_id() {
    let types = "typedef int T; typedef uint Byte __attribute__((mode(QI)));";
    for start in ["Byte i = get_global_id(0);", "int i = (Byte)get_global_id(0);"] {
        assert_eq!(role(types, start), Ok(Role::Global), "{start}");
    }
    for tag in ["", "E"] {
        let body = format!("{ID} {{ enum {tag} {{ h, i }}; p[i] = 1; }}");
        assert_eq!(role(types, &body), Ok(Role::Global), "{body}");
    }
}

#[test]
fn a_typedef_does_not_hide_local_memory() {
    for source in [
        "typedef local int *Shared; kernel void k(Shared s) { s[get_local_id(0)] = 1; }",
        "typedef local int Tile[4]; kernel void k() { Tile s; s[get_local_id(0)] = 1; }",
    ] {
        assert_eq!(read(source).kernels[0].body, Err("uses `__local` memory"), "{source}");
    }
}
