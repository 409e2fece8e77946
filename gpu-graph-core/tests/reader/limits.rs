//! Runaway sources hit a stated limit; large honest ones do not.

use crate::files::read_files;
use crate::{assert_reads, read, try_read};

#[track_caller]
fn assert_refused(source: &str, cause: &str) {
    let error = try_read(source, "", &[]).unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}

fn doubling(first: &str, next: impl Fn(usize) -> String) -> String {
    let levels = (1..=60).map(|level| format!("#define M{level}{}\n", next(level - 1)));
    format!("#define M0{first}\n{}", levels.collect::<String>())
}

#[test]
fn an_include_cycle_is_shown() {
    let files =
        [("a.cl", "#include \"b.h\""), ("b.h", "#include \"c.h\""), ("c.h", "#include \"b.h\"")];
    let error = read_files(&files, "").unwrap_err().to_string();
    assert!(error.contains("more than 200 deep, in the cycle b.h -> c.h -> b.h"), "{error}");
}

#[test]
fn includes_that_multiply_are_refused() {
    let names: Vec<_> = (0..40).map(|level| format!("{level}.h")).collect();
    let twice =
        |level: usize| names.get(level + 1).map(|next| format!("#include \"{next}\"\n").repeat(2));
    let files: Vec<_> = (0..40).map(|at| (&*names[at], twice(at).unwrap_or_default())).collect();
    let error = read_files(&files, "").unwrap_err().to_string();
    assert!(error.contains("more than 20000 files"), "{error}");
}

#[test]
fn runaway_expansion_is_refused() {
    let cause = "macros expand to more than 1000000 tokens";
    assert_refused(&(doubling(" x", |n| format!(" M{n} M{n}")) + "M60"), cause);
    assert_refused(&(doubling("", |n| format!(" M{n} M{n}")) + "#if M60\n#endif"), cause);
    assert_refused(&(doubling("(x) x", |n| format!("(x) M{n}(x x)")) + "M60(1)"), cause);
    assert_refused(&(doubling("(x) x", |n| format!("(x) M{n}(x##x)")) + "M60(a)"), cause);
    assert_refused(&(doubling("(x) x", |n| format!("(x) M{n}(#x)")) + "M60(a)"), cause);
}

#[test]
fn extreme_nesting_is_refused() {
    let nest =
        |open: &str, close: &str| format!("{}1{}", open.repeat(20_000), close.repeat(20_000));
    assert_refused(&format!("void f() {{ {}; }}", nest("(", ")")), "more than 256 deep");
    assert_refused(&nest("struct {", "};"), "more than 256 deep");
    assert_refused(&format!("#define F(x) x\n{}", nest("F(", ")")), "more than 256 deep");
    assert_refused(&format!("#if {}\n#endif", nest("(", ")")), "more than 256 deep");
    assert_refused(&format!("#if {}\n#endif", nest("!", "")), "more than 256 deep");
}

#[test]
fn long_chains_do_not_overflow_the_stack() {
    let chain = |link: &dyn Fn(usize) -> String| (0..5_000).map(link).collect::<String>();
    let calls = chain(&|n| format!("void f{}(global int *p) {{ f{n}(p); }}", n + 1));
    let kernel = "kernel void k(global int *p) { f5000(p); }";
    assert_reads(&format!("void f0(global int *p) {{ *p = 1; }} {calls} {kernel}"), "k(doubt int)");

    let types = chain(&|n| format!("typedef T{n} T{}[1];", n + 1));
    assert_eq!(
        read(&format!("typedef int T0; {types} kernel void k(global T5000 *p) {{}}")).kernels.len(),
        1
    );

    let (branches, stars) = (chain(&|_| "if (i) ".into()), chain(&|_| "*".into()));
    let body = format!("int {stars} q; for (int i;;) {branches} *p = 1;");
    assert_reads(&format!("kernel void k(global int *p) {{ {body} }}"), "k(writes int)");

    let (open, close) = (chain(&|_| "#ifndef A\n".into()), chain(&|_| "#endif\n".into()));
    assert_reads(&format!("{open}kernel void k() {{}}\n{close}"), "k()");
}

#[test]
fn work_that_leaves_no_tokens_ends_the_search_too() {
    let conditions: String =
        (0..7).map(|n| format!("#ifdef cl_{n}\n#define ON_{n}\n#endif\n")).collect();
    let macros = doubling("", |n| format!(" M{n} M{n}"));
    let program = |use_of_macro| {
        read(&format!("{conditions}{macros}kernel void k(global int *p) {{ {use_of_macro} }}"))
    };
    assert!(program("M4").complete && !program("M16").complete);
}

#[test]
fn a_header_that_is_read_over_and_over_is_refused() {
    let files =
        [("a.cl", "#include \"b.h\"\n".repeat(10_000)), ("b.h", "// text\n".repeat(10_000))];
    let error = read_files(&files, "").unwrap_err().to_string();
    assert!(
        error.contains("8 MiB of headers are included again; add `#pragma once` to `b.h`"),
        "{error}"
    );
}

#[test]
fn an_analysis_that_outgrows_its_program_is_refused() {
    for body in [format!("f({}p);", "p, ".repeat(4_000)), "for (int i;;)".repeat(4_000) + ";"] {
        assert_refused(
            &format!("kernel void k(global int *p) {{ {body} }}"),
            "more than 100 times",
        );
    }
}
