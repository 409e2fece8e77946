//! Programs of which a part is only settled later: optional constants, options and bodies.

use std::path::Path;

use gpu_graph_core::opencl_c::{self, Constant, Error, Location, Program, Request, Source, Unseen};

use crate::summary;

const OPTIONS: Unseen = Unseen { optional_constants: &[], options: true, bodies: false };
const BODIES: Unseen = Unseen { optional_constants: &[], options: false, bodies: true };

fn try_read(source: &str, unseen: Unseen) -> Result<Program, Error> {
    let constant = |name: &String| Constant { name: name.clone(), value: None, is_integer: true };
    let constants: Vec<_> = unseen.optional_constants.iter().map(constant).collect();
    let (start, root) = (Location { file: "test.cl".into(), line: 1 }, Path::new(""));
    let source = Source::Inline(source, &start);
    opencl_c::read_in_part(&Request { source, root, options: "", constants: &constants }, unseen)
}

fn with_optional(source: &str) -> Result<String, Error> {
    let unseen = Unseen { optional_constants: &["N".into()], ..Unseen::default() };
    try_read(source, unseen).map(|program| summary(&program))
}

fn storing_if(condition: &str) -> String {
    format!("kernel void k(global int *p) {{\n{condition}\n*p = 1;\n#endif\n}}")
}

#[test]
fn an_optional_constant_is_followed_both_ways() {
    for (condition, access) in [
        ("#ifdef N", "doubt"),
        ("#ifndef N", "doubt"),
        ("#if N > 3", "doubt"),
        ("#if !defined(N) && N", "reads"),
        ("#if defined(N) || N == 0", "writes"),
        ("#ifndef N\n#define N\n#endif\n#ifdef N", "writes"),
    ] {
        assert_eq!(
            with_optional(&storing_if(condition)).unwrap(),
            format!("k({access} int)"),
            "{condition}"
        );
    }
}

#[test]
fn an_optional_constant_may_have_a_default_and_nothing_else() {
    assert!(with_optional("#ifndef N\n#define N 1\n#undef N\n#endif").is_ok());
    for source in
        ["#define N 1", "#ifdef N\n#undef N\n#endif", "#ifdef cl_khr_fp64\n#define N 1\n#endif"]
    {
        assert!(with_optional(source).unwrap_err().message.contains("redefines `N`"), "{source}");
    }
}

#[test]
fn unseen_options_may_define_any_macro_that_is_tested() {
    for (condition, access) in [
        ("#ifdef ANY", "doubt"),
        ("#if LEVEL == 2", "doubt"),
        ("#ifndef SIZE\n#error give it\n#endif\n#ifdef SIZE", "writes"),
        ("#undef OWN\n#ifdef OWN", "reads"),
        ("#ifdef __cplusplus", "reads"),
    ] {
        let program = try_read(&storing_if(condition), OPTIONS).unwrap();
        assert_eq!(summary(&program), format!("k({access} int)"), "{condition}");
    }
}

#[test]
fn unseen_options_leave_no_pointer_unused_and_no_kernel_wrapped() {
    let program = try_read("kernel void k(global int *p) { BODY; }", OPTIONS).unwrap();
    let (kernel, parameter) =
        (&program.kernels[0], &program.kernels[0].signatures[0].parameters[0]);
    assert!(
        !parameter.is_unused
            && parameter.may_load
            && kernel.body.is_err()
            && kernel.outline.is_err()
    );
    let pasted = "#define P(a, b) a##b\n#define J(a, b) P(a, b)\nkernel void J(k_, TYPE)() {}";
    assert!(program.complete && !try_read(pasted, OPTIONS).unwrap().complete);
}

#[test]
fn a_prototype_may_write_whatever_is_not_const() {
    let source = "
        typedef struct { int a, b; } Pair;
        float helper(float x);
        __kernel void a(global const Pair *x, global float *y, constant int *z, local int *l);
        kernel __attribute__((reqd_work_group_size(8, 1, 1))) void b(read_only image2d_t i, write_only image2d_t o);
        kernel void defined_here(global int *p) { *p = helper(1); }
        kernel void last(uint n)";
    let program = try_read(source, BODIES).unwrap();
    assert_eq!(
        summary(&program),
        "a(reads 8 bytes, doubt float, reads int, local int) b(reads image, writes image) \
         defined_here(writes int) last(uint)"
    );
    let b = &program.kernels[1].signatures[0];
    assert_eq!((b.required_group, b.location.line, program.complete), (Some([8, 1, 1]), 5, true));
}

#[test]
fn a_line_of_embedded_text_leads_back_to_its_file() {
    let text = try_read("one\n\nthree", OPTIONS).unwrap().text;
    let line = text.lines().position(|line| line == "three").unwrap() as u32 + 1;
    assert_eq!(opencl_c::original_location(&text, line).unwrap().to_string(), "test.cl:3");
}
