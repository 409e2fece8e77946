//! What depends on the device is unknown, and written if any device might write it.

use gpu_graph_core::opencl_c::Constant;

use crate::{assert_reads, describe, read, summary, try_read};

#[test]
fn a_type_that_differs_between_devices_is_unknown() {
    for condition in ["defined(cl_khr_fp64)", "__OPENCL_VERSION__ >= 200", "__NV_CL_C_VERSION"] {
        let source = format!(
            "#if {condition}\ntypedef double real;\n#else\ntypedef float real;\n#endif
             kernel void k(real a, global real *b, int c) {{}}"
        );
        assert_reads(&source, "k(?, reads ?, int)");
    }
}

#[test]
fn a_write_in_any_branch_counts() {
    assert_reads(
        "kernel void k(global int *a, global int *b, global int *c, global int *d) {
         #ifdef cl_khr_fp16
             a[0] = 1;
         #elif __OPENCL_C_VERSION__ > 120
             b[0] = 1;
         #else
             c[0] = d[0];
         #endif
         }",
        "k(doubt int, doubt int, doubt int, reads int)",
    );
}

#[test]
fn a_write_that_needs_two_conditions_at_once_counts() {
    assert_reads(
        "#ifdef __AMDGPU__\n#define USE(p) p[0] = 1\n#else\n#define USE(p) p[0]\n#endif
         kernel void k(global int *a) {\n#ifdef cl_khr_fp64\nUSE(a);\n#endif\n}",
        "k(doubt int)",
    );
}

#[test]
fn one_condition_has_one_truth() {
    assert_reads(
        "#ifdef cl_khr_fp64\n#define WIDE\n#endif
         kernel void k(global int *a) {\n#if defined(WIDE) && !defined(cl_khr_fp64)\n*a = 1;\n#endif\n}",
        "k(reads int)",
    );
}

#[test]
fn parameters_and_kernels_may_exist_on_some_devices_only() {
    let program = read(
        "kernel void k(int a\n#ifdef cl_khr_fp64\n, double b\n#endif\n) {}
         #ifdef cl_khr_fp16\nkernel void halves() {}\n#endif",
    );
    let signature = |count| program.kernels[0].signature_for(count).as_ref().map(describe);
    assert_eq!(signature(1).unwrap(), "k(int)");
    assert_eq!(signature(2).unwrap(), "k(int, double)");
    assert_eq!(signature(3), None);
    assert_eq!(program.kernels[1].name, "halves");
}

#[test]
fn an_error_directive_rules_out_only_its_own_devices() {
    assert_reads(
        "#ifdef cl_khr_fp64\n#define real double\n#else\n#error needs doubles\n#endif
         kernel void k(real x) {}",
        "k(double)",
    );
}

#[test]
fn a_constant_without_a_value_is_unknown() {
    let constants = [Constant { name: "N".into(), value: None, is_integer: true }];
    let source = "struct S { int a[N]; };
                  kernel void k(struct S s, global int *p) {\n#if N > 4\n*p = 1;\n#endif\n}";
    assert_eq!(summary(&try_read(source, "", &constants).unwrap()), "k(?, doubt int)");
    let pasted =
        "#define P(a, b) a##b\n#define J(a, b) P(a, b)\nkernel void J(k, N)(J(int, N) x) {}";
    let program = try_read(pasted, "", &constants).unwrap();
    assert_eq!((summary(&program).as_str(), program.complete), ("kN(unknown)", false));
}

#[test]
fn with_too_many_configurations_only_const_is_trusted() {
    let group = |n, body| format!("#ifdef cl_vendor_{n}\n{body}\n#endif\n");
    let kernel = "kernel void k(global const int *a, global int *b) {}";
    let program = read(&((0..20).map(|n| group(n, "int x;")).collect::<String>() + kernel));
    assert_eq!((summary(&program).as_str(), program.complete), ("k(reads int, doubt int)", false));

    let enable = "#pragma OPENCL EXTENSION all : enable";
    let program = read(&((0..20).map(|n| group(n, enable)).collect::<String>() + kernel));
    assert_eq!((summary(&program).as_str(), program.complete), ("k(reads int, reads int)", true));
}

#[test]
fn a_pasted_constant_may_make_any_name_that_fits() {
    let constants = [Constant { name: "N".into(), value: None, is_integer: true }];
    let accesses = |body: &str| {
        let source = format!(
            "#define P(a, b) a##b\n#define J(a, b) P(a, b)
             #define GET_0(x) x\n#define GET_1(x) -x\n#define SET_0(x) x\n#define SET_16(x) x = 1
             #define SET_2_NOW(x) x = 1\n#define ON_120(x) x = 1
             void put3(global int *to) {{ *to = 1; }}
             kernel void k(global int *p0, global int *p1) {{ {body}; }}"
        );
        summary(&try_read(&source, "", &constants).unwrap())
    };
    #[rustfmt::skip]
    let stores = [
        "J(SET_, N)(*p0)", "J(J(SET_, N), _NOW)(*p0)", "J(SET_, J(N, _NOW))(*p0)", "J(put, N)((global const int *)p0)",
        "J(ON_, __OPENCL_VERSION__)(*p0)",
    ];
    for body in stores {
        assert_eq!(accesses(body), "k(doubt int, reads int)", "{body}");
    }
    assert_eq!(accesses("*J(p, N) = 1"), "k(doubt int, doubt int)");
    for body in ["J(GET_, N)(*p0)", "J(int, N) v = J(vload, N)(0, p0)", "P(SET_, N)(*p0)"] {
        assert_eq!(accesses(body), "k(reads int, reads int)", "{body}");
    }
}

#[test]
fn a_drivers_macro_may_be_there_until_the_program_removes_it() {
    let kernel = "kernel void k(global int *p) { USE(*p); }";
    let fallback = "#define USE(x) x = 1\n#ifndef DBL_MAX\n#define DBL_MAX\n#undef USE\n#endif\n";
    assert_reads(&format!("{fallback}{kernel}"), "k(doubt int)");
    let removed = "#ifdef NAN\n#undef NAN\n#ifndef NAN\n#define USE(x) x = 1\n#endif\n#endif\n";
    assert_reads(&format!("{removed}{kernel}"), "k(doubt int)");
}

#[test]
fn a_file_that_is_not_followed_leaves_only_const_trusted() {
    assert_reads(
        "#include_next <more.h>\nkernel void k(global const int *a, global int *b) {}",
        "k(reads int, doubt int)",
    );
}
