//! Macros and conditions.

use gpu_graph_core::opencl_c::Constant;

use crate::{assert_reads, read, summary, try_read};

#[test]
fn macros_make_parameters_and_whole_kernels() {
    assert_reads(
        "#define SOURCE(type, name) global const type *name
         #define TAIL , uint count
         #define SCALE(T) kernel void scale_##T(SOURCE(T, x), global T##4 *y TAIL) { *y = *x; }
         SCALE(float) SCALE
         (short)",
        "scale_float(reads float, writes float4, uint) scale_short(reads short, writes short4, uint)",
    );
}

#[test]
fn arguments_expand_first_unless_they_are_pasted() {
    assert_reads(
        "#define WIDTH 4
         #define PASTE(a, b) a ## b
         #define JOIN(a, b) PASTE(a, b)
         #define THREE(a, b, c) a ## b ## c
         kernel void PASTE(k, WIDTH)(JOIN(int, WIDTH) a, THREE(u, , int) b, THREE(, , long) c) {}",
        "kWIDTH(int4, uint, long)",
    );
}

#[test]
fn variadic_macros() {
    assert_reads(
        "#define K(name, ...) kernel void name(int first, ## __VA_ARGS__) {}
         #define NAMED(name, rest...) kernel void name(rest) {}
         K(a) K(b, float x, char y) NAMED(c, long x, short y) NAMED(d)",
        "a(int) b(int, float, char) c(long, short) d()",
    );
}

#[test]
fn a_macro_does_not_expand_inside_itself() {
    assert_reads(
        "#define a b
         #define b a
         #define twice(x) twice_##x twice
         #define same(x) x
         #define k k
         kernel void same(same(k))(int a, int same) {}",
        "k(int, int)",
    );
}

#[test]
fn continuations_and_comments_may_split_anything() {
    assert_reads(
        "#def\\\nine T /* over\n two lines */ flo\\  \nat\n // still a comment \\\n kernel void no() {}\n\
         ker\\\nnel void/**/k(T x) {} _Pragma(\"unroll\") # \n",
        "k(float)",
    );
}

#[test]
fn directives_may_stand_inside_parameters_and_macro_arguments() {
    let source = "#define K(...) kernel void k(__VA_ARGS__) {}
                  K(int a
                  #if WIDE > 1
                    , long b
                  #elif defined WIDE
                    , short b
                  #endif
                  )";
    let with = |options| summary(&try_read(source, options, &[]).unwrap());
    assert_eq!(with(""), "k(int)");
    assert_eq!(with("-DWIDE"), "k(int, short)");
    assert_eq!(with("-cl-mad-enable -D WIDE=2"), "k(int, long)");
    assert_eq!(with("-D \"WIDE=(1 + 1)\""), "k(int, long)");
    assert_eq!(with("-D WIDE -U WIDE"), "k(int)");
}

#[test]
fn conditions_follow_the_arithmetic_of_c() {
    #[rustfmt::skip]
    let conditions = [
        "1 + 2 * 3 == 7", "(1 << 4 | 3) == 0x13", "-7 / 2 == -3 && -7 % 2 == -1", "-1 < 0 && -1 > 0u",
        "010 == 8 && 0b11 == 3 && 1UL", "'a' == 97", "!0 && ~0 == -1", "1 ? 2 : 1 / 0", "1 || 1 / 0",
        "!(0 && 1 / 0)", "UNDEFINED == 0", "defined(ONE) && !defined TWO", "HAS_ONE", "NEXT(ONE) == 2",
        "__LINE__ == 4", "CL_VERSION_1_2 == 120", "0xFFFFFFFFFFFFFFFF > 0", "3 - 1 - 1 == 1",
    ];
    for condition in conditions {
        let source = format!(
            "#define ONE 1\n#define HAS_ONE defined(ONE)\n#define NEXT(x) (x + 1)
             #if {condition}\nkernel void yes() {{}}\n#else\nkernel void no() {{}}\n#endif"
        );
        assert_reads(&source, "yes()");
    }
}

#[test]
fn skipped_text_need_not_be_code() {
    assert_reads(
        "#if 0\nit's prose { \n#if 1 / 0\n#error no\n#else\n#include <none>\n#endif\n#endif\nkernel void k() {}",
        "k()",
    );
}

#[test]
fn other_options_are_left_for_the_driver() {
    let program = try_read("", "-D A=1 -cl-fast-relaxed-math -I src -w", &[]).unwrap();
    assert_eq!(program.options, "-cl-fast-relaxed-math -w");
    assert!(program.text.contains("#define A 1\n"));
}

#[test]
fn a_constant_is_a_macro_that_the_source_may_not_redefine() {
    let constants = [Constant { name: "N".into(), value: Some("3".into()), is_integer: true }];
    let defaulted =
        "#ifndef N\n#define N 9\n#endif\nstruct S { int a[N]; }; kernel void k(struct S s) {}";
    assert_eq!(summary(&try_read(defaulted, "", &constants).unwrap()), "k(12 bytes)");
    let error = try_read("\n#define N 9", "", &constants).unwrap_err().to_string();
    assert!(error.starts_with("test.cl:2: this redefines `N`"), "{error}");
}

#[test]
fn what_no_driver_could_build_is_named_with_its_line() {
    let cases = [
        ("\n#error unsupported size", "test.cl:2: #error unsupported size"),
        ("#if 1\n", "test.cl:1: this `#if` has no `#endif`"),
        ("#ifdef A\n#else\n", "test.cl:1: this `#ifdef` has no `#endif`"),
        ("#endif", "test.cl:1: `#endif` has no `#if`"),
        ("#if 1 +\n#endif", "test.cl:1: in `#if`: expected a value"),
        ("#define F(a) a\nF(1, 2)", "test.cl:2: macro `F` takes 1 arguments, not 2"),
        ("#define F(a) a\nF(1", "test.cl:2: the arguments of macro `F` are never closed"),
    ];
    for (source, expected) in cases {
        assert_eq!(try_read(source, "", &[]).unwrap_err().to_string(), expected);
    }
    assert!(read("").kernels.is_empty());
}
