//! What a wrapper may do with a kernel.

use gpu_graph_core::opencl_c::Constant;
use gpu_graph_core::wrapping::{Outline, Role, Rounding, Sight};

use crate::try_read;

pub fn outline_of(source: &str, options: &str) -> Result<Outline, &'static str> {
    let program = try_read(source, options, &[]).unwrap_or_else(|error| panic!("{error}"));
    program.kernels.into_iter().find(|kernel| kernel.name == "k").unwrap().outline
}

pub fn in_kernel(before: &str, body: &str) -> Result<Outline, &'static str> {
    let parameters = "global float *a, global float *b, global int *c, float s, int n";
    let source =
        format!("{before}\nkernel void k({parameters}) {{ int i = get_global_id(0); {body} }}");
    outline_of(&source, "")
}

#[test]
fn a_group_is_seen_directly_through_a_helper_or_through_a_macro() {
    for (before, body, sight) in [
        ("", "a[i] = get_global_size(0) + get_work_dim();", Sight::Blind),
        ("int me() { return get_global_id(0); }", "a[me()] = 1;", Sight::Blind),
        ("kernel void other(global int *p) { *p = get_local_id(0); }", "a[i] = 1;", Sight::Blind),
        ("", "a[i] = get_local_size(0);", Sight::Shape),
        ("", "a[i] = get_num_groups(n);", Sight::Shape),
        ("#define LANE (get_local_##id(0))", "a[i] = LANE;", Sight::Shape),
        (
            "int f() { return get_group_id(0); } int g() { return f(); }",
            "a[i] = g();",
            Sight::Shape,
        ),
        ("int width() { return get_global_size(0); }", "a[i] = width();", Sight::Shape),
        ("__attribute__((reqd_work_group_size(8, 1, 1)))", "a[i] = 1;", Sight::Shape),
        ("void meet() { barrier(CLK_GLOBAL_MEM_FENCE); }", "meet();", Sight::Cooperation),
    ] {
        assert_eq!(in_kernel(before, body).unwrap().conduct.sight, sight, "{before} {body}");
    }
}

#[test]
fn what_cannot_be_proved_is_not_wrapped() {
    for (before, body, phrase) in [
        ("", "local int t[4]; t[0] = 1;", "`__local`"),
        ("typedef local int shared_t;", "shared_t t; t = 1;", "`__local`"),
        ("", "constant int t = 4; c[i] = t;", "`__constant`"),
        ("", "c[i] = __builtin_amdgcn_workitem_id_x();", "neither"),
        ("int elsewhere(void);", "c[i] = elsewhere();", "neither"),
        ("", "c[i] = (get_local_id)(0);", "without calling"),
        ("", "c[i] = sub_group_reduce_add(1);", "sub-group"),
        ("", "c[i] = get_sub_group_size();", "sub-group"),
        ("", "c[i] = get_local_linear_id();", "linear"),
        ("", "asm(\"mov.u32 %0, %%tid.x;\" : \"=r\"(n));", "assembly"),
        ("", "c[i] = __func__[0];", "own name"),
        ("", "static global int count; count++;", "variables"),
        ("global int count;", "count++;", "variables"),
        ("kernel void k(global float *, global float *, global int *, float, int);", "", "twice"),
        ("kernel void j(global int *c) { *c = 1; }", "j(c);", "another kernel"),
        ("#define get_global_size(d) 7", "", "redefines"),
        ("#ifdef get_global_size\n#endif", "", "tests for"),
        ("#define FIRST (0)", "c[i] = get_global_size FIRST;", "between"),
        ("__attribute__((intel_reqd_sub_group_size(16)))", "", "attribute"),
        (
            "#ifdef cl_khr_fp16\n#define X get_local_id(0)\n#else\n#define X 0\n#endif",
            "c[i] = X;",
            "differs",
        ),
    ] {
        let obstacle = in_kernel(before, body).expect_err(body);
        assert!(obstacle.contains(phrase), "{before} {body}: {obstacle}");
    }
}

#[test]
fn written_buffers_are_not_restricted_across_barriers_atomics_or_volatile() {
    let restricted = |before, body| {
        let parameters = in_kernel(before, body).unwrap().parameters.into_owned().into_iter();
        parameters
            .take(3)
            .map(|parameter| parameter.role == Role::RestrictedBuffer)
            .collect::<Vec<_>>()
    };
    assert_eq!(restricted("", "a[i] = b[i]; c[i] = 1;"), [true; 3]);
    for (before, body) in [
        ("", "a[i] = b[i]; barrier(CLK_GLOBAL_MEM_FENCE); c[i] = 1;"),
        ("", "a[i] = b[i]; write_mem_fence(CLK_GLOBAL_MEM_FENCE); c[i] = 1;"),
        ("void count(global int *c) { atomic_inc(c); }", "a[i] = b[i]; count(c);"),
        ("typedef volatile global int *flag;", "a[i] = b[i]; *(flag)c = 1;"),
    ] {
        assert_eq!(restricted(before, body), [false, true, false], "{body}");
    }
}

#[test]
fn a_kernel_that_may_wait_for_another_item_keeps_its_work_items() {
    let may_take_turns = |body| in_kernel("", body).unwrap().conduct.may_take_turns();
    assert!(may_take_turns("atomic_inc(c);") && may_take_turns("for (; i < n; i++) a[i] = 0;"));
    assert!(!may_take_turns("while (atomic_add(c, 0) != i) {} atomic_inc(c);"));
}

fn rounding(before: &str, body: &str) -> String {
    let Rounding { is_relaxed, contracts, approximates, folds, forwards, .. } =
        in_kernel(before, body).unwrap().rounding;
    let all = [
        (is_relaxed, "relaxed"),
        (contracts, "contracts"),
        (approximates, "approximates"),
        (folds, "folds"),
        (forwards, "forwards"),
    ];
    all.into_iter().filter(|(is_so, _)| *is_so).map(|(_, name)| name).collect::<Vec<_>>().join(" ")
}

#[test]
fn products_that_clang_settles_round_alike() {
    for body in [
        "a[i] = a[i] * s + b[i];",
        "a[i] *= s; for (int j = 0; j < n; j++) a[i] += s * b[i * n + j] * b[j];",
        "a[i] = 0.25f * (b[i - 1] + b[i + 1] + b[i - n] + b[i + n]);",
        "a[i] = 0.5f * b[i] + 0.125f * (b[i - 1] + b[i + 1]) + (i == n ? 1.0f : 0.0f);",
        "float sum = 0; for (int j = 0; j < n; j++) { sum += b[j] * b[j]; } a[i] = sum * s;",
        "int at = i * n + 1, next = at * 2; if (at < n) a[at] -= (b[at] * b[next]);",
        "float4 v = vload4(i, b); vstore4(v * v + (float4)(s, 1, 2, s), i, a);",
        "switch (n) { case 1: a[i] = fmax(s * b[i], 0.0f); break; default: do n--; while (n); }",
        "a[i] = b[i] / s;",
        "a[i] = 0; for (int j = 0; j < n; j++) a[i] += b[j]; a[i] *= s;",
    ] {
        assert_eq!(rounding("", body), "", "{body}");
    }
}

#[test]
fn the_root_of_a_sum_rounds_alike_only_if_that_starts_at_zero() {
    let in_variable = |start: &str, step: &str, root: &str| {
        let sum = format!("float t = {start}; for (int j = 0; j < n; j++) t += {step};");
        rounding("constant float table[2] = { 2, 3 };", &format!("{sum} a[i] = {root};"))
    };
    for zero in ["0", "0.0", "0.f", "(float)0"] {
        assert_eq!(in_variable(zero, "b[j] * b[j]", "sqrt(t)"), "", "{zero}");
    }
    for start in
        ["0.3f", "10", "!0", "~0", "n", "step(0.0f, 0.0f)", "table[n]", "n ? 0 : 2", "c[i]"]
    {
        assert_eq!(in_variable(start, "b[j]", "sqrt(t)"), "folds", "{start}");
    }
    assert_eq!(in_variable("0", "j", "sqrt(t)"), "folds");
    assert_eq!(in_variable("0", "b[j]", "sqrt(t + 2)"), "folds");
    assert_eq!(in_variable("0", "b[j]", "acos(t)"), "approximates folds");

    let in_memory = |start: &str| {
        let sum = format!("a[i] = {start}; for (int j = 0; j < n; j++) a[i] += b[j] * b[j];");
        rounding("", &format!("{sum} a[i] /= s; a[i] = sqrt(a[i]);"))
    };
    assert_eq!([in_memory("0.0"), in_memory("2.0")], ["", "folds forwards"]);
}

#[test]
fn each_choice_that_is_left_to_a_compiler_is_found() {
    for (before, body, want) in [
        ("", "float t = a[i] * s; b[i] = t + 1;", "contracts"),
        ("", "float t = 0; for (; n; n--) { b[i] += t; t = a[n] * s; }", "contracts folds"),
        ("", "a[i] = b[i] * s; a[i] += s;", "contracts"),
        ("", "global float *p = a + i; *p = b[i] * s; b[i] = a[i] + s;", "contracts"),
        ("", "float t[2] = { s * s, 0 }; a[i] = t[n] + b[i];", "contracts folds"),
        ("", "a[i] = -(s * s) + b[i];", "contracts"),
        ("", "a[i] = (n ? s * s : 0) + b[i];", "contracts folds"),
        ("", "a[i] = b[i] / s + s;", "contracts"),
        ("", "a[i] = ((float4)(b[i]) + s * s).x;", "contracts"),
        (
            "float twice(float x, float y) { return x * y; }",
            "a[i] = twice(s, s) + b[i];",
            "contracts",
        ),
        ("float more(float x) { return x + 1; }", "a[i] = more(s * b[i]);", "contracts"),
        (
            "void put(float *to, float x) { *to = x * x; }",
            "float t; put(&t, s); a[i] += t;",
            "contracts",
        ),
        ("typedef struct { float m; } box;", "box t; t.m = s * s; a[i] += t.m;", "contracts"),
        ("", "a[i] = b[i] / n;", "folds"),
        ("", "for (int j = 1; j < n; j++) a[j] = sqrt((float)j);", "folds"),
        ("", "a[i] = 3; b[i] = s / a[i];", "folds forwards"),
        ("", "float t = 0.7f; a[i] = t; b[i] += a[i] * 0.3f;", "folds forwards"),
        ("", "a[i] = b[i] + n * 0.1f;", "folds"),
        ("", "a[i] = mad((float)n, 0.1f, b[i]);", "folds"),
        ("", "c[i] = n * 1.5f;", "folds"),
        ("", "c[i] += (uint)(n * 1.5f);", "folds"),
        ("", "do { b[i] += a[i]; a[i] *= s; } while (--n);", "contracts"),
        ("", "again: b[i] += a[i]; a[i] *= s; if (--n) goto again;", "contracts"),
        ("", "a[i] = sin(b[i]);", "approximates"),
        ("", "a[i] = exp(s * b[i]);", "contracts approximates"),
        (
            "#pragma OPENCL FP_CONTRACT OFF",
            "a[i] = s;",
            "relaxed contracts approximates folds forwards",
        ),
    ] {
        assert_eq!(rounding(before, body), want, "{before} {body}");
    }
    let relaxed = |source| outline_of(source, "-cl-fast-relaxed-math").unwrap().rounding.is_relaxed;
    assert!(
        relaxed("kernel void k(global float *a) {}") && !relaxed("kernel void k(global int *a) {}")
    );
}

#[test]
fn local_memory_is_apart_from_buffers_and_is_all_one() {
    let helpers = "float total(local float *t, float x) { t[0] = x; return t[0] + t[1]; }
        float first(float *anywhere) { return *anywhere; }
        void put(float *anywhere, float x) { *anywhere = x; }";
    for (body, contracts, forwards) in [
        ("float x = 0; if (n) x = a[0]; a[1] = s * sqrt(total(l, x));", false, false),
        ("a[0] = total(l, s * s);", true, false),
        ("l[n] = s * s; a[0] = m[0] + s;", true, false),
        ("l[n] = s * s; a[0] = first(m) + s;", true, false),
        ("put(l, s * s); a[0] = l[0] + s;", true, false),
        ("*((m - l) + a) = s * s; a[1] = a[0] + s;", true, false),
        ("float *p = a; *(n ? l : p) = s * s; a[1] = a[0] + s;", true, false),
        ("a[0] = 3; l[0] = a[0]; a[1] = s / l[0];", false, true),
    ] {
        let parameters = "global float *a, local float *l, local float *m, float s, int n";
        let source = format!("{helpers} kernel void k({parameters}) {{ {body} }}");
        let rounding = outline_of(&source, "-cl-std=CL2.0").unwrap().rounding;
        assert_eq!((rounding.contracts, rounding.forwards), (contracts, forwards), "{body}");
    }
}

#[test]
fn with_barriers_only_its_own_restrict_lets_a_build_follow_a_store() {
    let barrier = "barrier(CLK_LOCAL_MEM_FENCE);";
    for (restrict, barrier, want) in
        [("", barrier, false), ("restrict", barrier, true), ("", "", true)]
    {
        let parameters = format!("global float *{restrict} a, global float *b, local float *l");
        let body = format!("a[0] = 3; b[0] = 1; b[1] /= a[0]; {barrier}");
        let outline = outline_of(&format!("kernel void k({parameters}) {{ {body} }}"), "").unwrap();
        assert_eq!(
            (outline.rounding.forwards, outline.rounding.folds),
            (want, true),
            "{parameters} {body}"
        );
    }
}

#[test]
fn restrict_in_a_typedef_counts_too() {
    let source = "typedef global float *restrict floats;
        kernel void k(floats a, floats b) { a[0] = 3; b[0] = 1; b[1] /= a[0]; barrier(0); }";
    assert!(outline_of(source, "").unwrap().rounding.forwards);
}

#[test]
fn a_group_may_wait_for_another_only_in_a_loop_with_atomics_or_volatile() {
    let may_wait = |body| in_kernel("", body).unwrap().conduct.may_wait_for_a_group();
    assert!(may_wait("if (i == 0) while (atomic_add(c, 0) < n) {} barrier(0);"));
    assert!(!may_wait("atomic_inc(c); barrier(0);") && !may_wait("while (n--) barrier(0);"));
}

#[test]
fn a_helper_may_ask_only_within_its_group() {
    for (question, is_beyond) in [
        ("get_local_id(1) + get_local_size(0)", false),
        ("get_group_id(0)", true),
        ("get_work_dim()", true),
    ] {
        let helper = format!("int f() {{ return {question}; }}");
        let conduct = in_kernel(&helper, "c[i] = f();").unwrap().conduct;
        assert!(conduct.helpers_ask_place && conduct.helpers_ask_beyond_group == is_beyond);
    }
}

#[test]
fn an_index_with_a_constant_of_the_hosts_is_no_product_of_floats() {
    let source =
        "kernel void k(global float *a) { int i = get_global_id(1) * W; a[i + 1] = i + 1; }";
    let rounding = |is_integer| {
        let constants = [Constant { name: "W".into(), value: None, is_integer }];
        try_read(source, "", &constants).unwrap().kernels[0].outline.as_ref().unwrap().rounding
    };
    assert!(!rounding(true).multiplies && rounding(false).multiplies);
}

#[test]
fn a_macro_of_its_name_must_see_the_bracket() {
    for heading in [
        "#define LIST (global int *c)\nkernel void k LIST",
        "kernel void k\n#if 1\n(global int *c)\n#endif\n",
    ] {
        assert!(
            outline_of(&format!("{heading} {{}}"), "").unwrap_err().contains("between"),
            "{heading}"
        );
    }
    let named = "#define KERNEL(name) kernel void name\n#define uchar unsigned char\nKERNEL(k)(global uchar *c) {}";
    assert!(outline_of(named, "").is_ok());
}

#[test]
fn literals_count_as_floats_and_arrays_are_measured() {
    let source = "int f(int n) { static constant int t[1] = {1}; char u[96]; return *t; }
        kernel void k(global int *c, int n) { int t[1000]; *c = f(n) * 1.5f; }";
    let outline = outline_of(source, "").unwrap();
    assert!(outline.rounding.multiplies && outline.conduct.private_bytes >= 4096, "{outline:?}");
}
